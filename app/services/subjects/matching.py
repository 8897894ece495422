"""Similarities, calibrated so that 0.60 is where Postern would accept."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.crypto import DAMAGED
from app.db.tables.site import SiteState
from app.db.tables.subjects import Subject
from app.policy.doors import DEFAULT_RATES, Mode
from app.policy.matching import face_threshold, identify
from app.policy.outcomes import MATCHED
from app.policy.similarity import similarity
from app.services.core.errors import Busy
from app.services.core.uploads import Upload
from app.services.recognition.engine import Engine
from app.services.recognition.gallery import LoadedGallery
from app.services.recognition.subject_gallery import embedding_of
from app.services.subjects.detection import DetectedFace, DetectionOptions, all_faces, only_face
from app.services.subjects.faces import find_face, no_such_image, stored_crop
from ml.matching.calibration import ONE_TO_ONE_RATE
from ml.matching.scores import lower_bound, score_table
from ml.recognition.recogniser import Reading
from ml.types import Floats

_RATE = DEFAULT_RATES[Mode.FACE]


@dataclass(frozen=True)
class SubjectMatch:
    subject: str
    similarity: float


def _embedded(
    engine: Engine, loaded: LoadedGallery, photo: Upload, options: DetectionOptions
) -> list[tuple[DetectedFace, Reading]]:
    found, read = all_faces(engine, loaded.recogniser, photo, options), loaded.recogniser.read_face
    return [(one, engine.workers.run(partial(read, one.face))) for one in found]


def _caught_up(engine: Engine) -> LoadedGallery:
    """The model, with every committed subject. It takes the site's lock only after a change."""
    with engine.store.database.reading() as db:
        latest = db.execute(select(SiteState.model_checksum, SiteState.subjects_revision)).one()
    if tuple(latest) == ((loaded := engine.loaded).checksum, loaded.subjects.revision):
        return loaded
    with engine.transaction() as tx:
        tx.loaded.subjects.catch_up(tx.db, tx.secret, tx.state.subjects_revision)
        return tx.loaded


def detect(engine: Engine, photo: Upload, options: DetectionOptions) -> list[DetectedFace]:
    return all_faces(engine, engine.loaded.recogniser, photo, options)


def recognise(
    engine: Engine, photo: Upload, options: DetectionOptions
) -> list[tuple[DetectedFace, list[SubjectMatch]]]:
    """Each face with its closest subjects, best first, at a `face` door's default rate."""
    loaded = _caught_up(engine)
    faces = _embedded(engine, loaded, photo, options)
    # The rate is for the photo, and each face in it is another chance of a false match.
    rate = _RATE / max(len(faces), 1)
    with engine.store.database.reading() as db:
        return [(detected, _closest(db, loaded, reading, rate)) for detected, reading in faces]


def _closest(
    db: Session, loaded: LoadedGallery, reading: Reading, rate: float
) -> list[SubjectMatch]:
    subjects, model = loaded.subjects.people, loaded.model
    gallery, impostors = subjects.gallery, subjects.cohort.impostors
    probe = model.scorer.probes(reading.embedding[None])
    found, threshold = gallery.search(probe), face_threshold(impostors, rate, len(gallery))
    outcome = identify(probe, gallery, impostors, rate).outcome
    is_refused = bool(reading.door_fault) or outcome != MATCHED
    named = select(Subject.uid, Subject.name).where(Subject.uid.in_(found.people))
    names = dict(db.execute(named).all())
    return [
        SubjectMatch(names[uid], similarity(score - threshold, model.calibration, is_refused))
        for uid, score in zip(found.people, lower_bound(found.scores).tolist(), strict=True)
        if uid in names  # the others were deleted meanwhile
    ]


def verify_against(
    engine: Engine, image_id: str, photo: Upload, options: DetectionOptions
) -> list[tuple[DetectedFace, SubjectMatch]]:
    """Each face against one stored photo."""
    loaded = _caught_up(engine)
    with engine.store.database.snapshot() as db:
        face = find_face(db, image_id)
        if face.model_id != loaded.model.id:
            if not stored_crop(engine.store, image_id):
                raise no_such_image(is_damaged=True)
            raise Busy("busy", "This photo is still being embedded for a new model.")
        try:
            known, name = embedding_of(engine.store.secret, face), face.subject.name
        except DAMAGED:
            raise no_such_image(is_damaged=True) from None
    threshold = loaded.subjects.people.cohort.impostors.threshold(ONE_TO_ONE_RATE)
    found = _compared(loaded, known, _embedded(engine, loaded, photo, options), threshold)
    return [(detected, SubjectMatch(name, value)) for detected, value in found]


def verify_pair(
    engine: Engine, source: Upload, target: Upload, options: DetectionOptions
) -> tuple[DetectedFace, list[tuple[DetectedFace, float]]]:
    """The source's one face, and each of the target's against it."""
    loaded = _caught_up(engine)
    first = only_face(engine, loaded.recogniser, source, options)
    reading = engine.workers.run(partial(loaded.recogniser.read_face, first.face))
    if reading.door_fault:
        raise source.refusal(reading.door_fault)
    known = reading.embedding
    threshold = loaded.model.calibration.threshold(ONE_TO_ONE_RATE)
    return first, _compared(loaded, known, _embedded(engine, loaded, target, options), threshold)


def _compared(
    loaded: LoadedGallery,
    known: Floats,
    faces: list[tuple[DetectedFace, Reading]],
    threshold: float,
) -> list[tuple[DetectedFace, float]]:
    rows = loaded.model.scorer.probes(np.stack([known, *(one.embedding for _, one in faces)]))
    margins = (score_table(rows[1:], rows[:1])[:, 0] - threshold).tolist()
    return [
        (detected, similarity(margin, loaded.model.calibration, bool(reading.door_fault)))
        for (detected, reading), margin in zip(faces, margins, strict=True)
    ]
