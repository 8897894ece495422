"""The CompreFace subjects' gallery, in memory. Any thread may read it."""

import logging
from collections import defaultdict
from functools import partial

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.crypto import DAMAGED, Cipher
from app.db.tables.subjects import Subject, SubjectFace
from app.services.recognition.stored_population import StoredPopulation
from ml.matching.cohort import COHORT_PEOPLE
from ml.matching.templates import Embeddings
from ml.models.model_file import Model
from ml.types import Floats


def cipher_of(secret: Cipher, subject: Subject) -> Cipher:
    return secret.unwrap(subject.wrapped_key, subject.uid)


def embedding_of(secret: Cipher, face: SubjectFace) -> Floats:
    return cipher_of(secret, face.subject).open_array(face.sealed, face.uid, face.model_id)


class SubjectGallery:
    def __init__(self, model: Model, shape: tuple[int, ...]) -> None:
        self.people = StoredPopulation(model.scorer, model.calibration, shape)
        self._model_id, self.revision = model.id, 0
        self._revisions: dict[str, int] = {}

    def catch_up(self, db: Session, secret: Cipher, revision: int) -> None:
        """Only under the site's lock."""
        if revision != self.revision:
            has_face = Subject.faces.any(SubjectFace.model_id == self._model_id)
            now = dict(db.execute(select(Subject.uid, Subject.revision).where(has_face)).all())
            changed = [uid for uid, own in now.items() if self._revisions.get(uid) != own]
            removed, load = self._revisions.keys() - now.keys(), partial(self._load, db, secret)
            self.people.update(removed, changed, sorted(now)[:COHORT_PEOPLE], load)
            self.revision, self._revisions = revision, now

    def _load(self, db: Session, secret: Cipher, uids: list[str]) -> dict[str, Embeddings]:
        faces = select(SubjectFace).filter_by(model_id=self._model_id).order_by(SubjectFace.number)
        found = defaultdict(list)
        for face in db.scalars(faces.where(SubjectFace.subject_uid.in_(uids))):
            try:
                embedding = embedding_of(secret, face)
            except DAMAGED:
                logging.getLogger("postern").error("The subject image %s is damaged.", face.uid)
            else:
                found[face.subject_uid].append(embedding)
        return {uid: Embeddings(np.array(own), np.empty(0)) for uid, own in found.items()}
