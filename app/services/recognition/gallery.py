"""A loaded model, with the site's templates and calibration decrypted into memory.

Not thread-safe: use it inside `Engine.transaction`, which brings it up to date first.
"""

from contextlib import suppress
from functools import partial

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.crypto import DAMAGED
from app.db.tables.access import ConfirmedFrame
from app.db.tables.doors import Door
from app.db.tables.people import Employee, Erasure, Membership
from app.policy.rights import EVERYONE
from app.services.recognition.stored_population import StoredPopulation
from app.services.recognition.stored_templates import StoredTemplates
from app.services.recognition.subject_gallery import SubjectGallery
from app.services.storage.vault import Vault
from ml.matching.cohort import COHORT_PEOPLE, CalibrationCohort, Frames
from ml.matching.impostors import ImpostorDistribution
from ml.matching.population import Load
from ml.recognition.recogniser import Recogniser

_PEOPLE_A_CHECK = 100  # doors wait meanwhile
_WITH_FACES = select(Employee.uid).where(Employee.consented_at.is_not(None))


class LoadedGallery:
    def __init__(self, recogniser: Recogniser, checksum: str, vault: Vault) -> None:
        self.recogniser, self.model, self.checksum = recogniser, recogniser.model, checksum
        shape = recogniser.embed.warm_up().shape
        self._staff = StoredPopulation(self.model.scorer, self.model.calibration, shape)
        self.gallery, self.subjects = self._staff.gallery, SubjectGallery(self.model, shape)
        self._vault, self.revision = vault, 0
        self._stored = StoredTemplates(vault, self.model.scorer, checksum, shape)
        self.unchecked: set[str] = set()  # the uids that wait for `store_templates`
        self._door_impostors: dict[str, tuple[int, ImpostorDistribution]] = {}
        self._admitted: dict[frozenset[str], set[str]] = {}

    @property
    def cohort(self) -> CalibrationCohort:
        return self._staff.cohort

    @property
    def damaged(self) -> set[str]:
        """The uids of people whose stored template does not open."""
        return self._staff.damaged

    def catch_up(self, db: Session, revision: int) -> None:
        if revision == (known := self.revision):
            return
        removed = list(db.scalars(select(Erasure.employee_uid).where(Erasure.revision > known)))
        changed = list(db.scalars(_WITH_FACES.where(Employee.revision > known)))
        # Uids are random, so the lowest are a random sample, and the same in every process.
        members = list(db.scalars(_WITH_FACES.order_by(Employee.uid).limit(COHORT_PEOPLE)))
        # The cohort needs its members' embeddings, so storing their templates would save nothing.
        in_cohort = set(members)
        others = [uid for uid in changed if uid not in in_cohort]
        if not self.gallery:  # at a start
            self._stored.load(db, others, self.gallery)
            removed = [uid for uid in removed if uid not in self.gallery]  # or enrolled again
            changed = [uid for uid in changed if uid not in self.gallery]
        self._staff.update(removed, changed, members, self._loader(db))
        self.unchecked.difference_update(removed)
        self.unchecked.update(others)
        self._door_impostors.clear()
        self._admitted.clear()
        self.revision = revision

    def store_templates(self, db: Session) -> None:
        """For a few unchecked people, find damaged embeddings and store any missing template."""
        people = [self.unchecked.pop() for _ in range(min(_PEOPLE_A_CHECK, len(self.unchecked)))]
        self._stored.save(db, self._staff.read(self._loader(db), people))

    def _loader(self, db: Session) -> Load:
        return partial(self._vault.embeddings, db, model_id=self.model.id)

    def impostors(self, db: Session, door: Door) -> ImpostorDistribution:
        known = self._door_impostors.get(door.uid)
        if not known or known[0] != door.frames_revision:
            at_door = self.cohort.impostors_with(self.frames(db, door), door.carried_shift)
            known = door.frames_revision, at_door
            self._door_impostors[door.uid] = known
        return known[1]

    def admitted(self, db: Session, door: Door) -> set[str] | None:
        """The uids of enrolled people whom a door's rules ever admit. None for everyone."""
        groups = frozenset(rule["group"] for rule in door.rules)
        if EVERYONE in groups:
            return None
        if groups not in self._admitted:
            members = _WITH_FACES.join(Membership).where(Membership.group_id.in_(groups))
            self._admitted[groups] = set(db.scalars(members))
        return self._admitted[groups]

    def frames(self, db: Session, door: Door) -> Frames:
        confirmed = select(Employee, ConfirmedFrame.sealed).join(ConfirmedFrame)
        rows = db.execute(confirmed.where(ConfirmedFrame.door_uid == door.uid)).all()
        embeddings, people = [], []
        for who, sealed in rows:
            with suppress(*DAMAGED):  # the door is calibrated by the rest
                context = ("frame", who.uid, door.uid, self.model.id)
                embeddings.append(self._vault.cipher(who).open_array(sealed, *context))
                people.append(who.uid)
        return Frames(np.array(embeddings), people)
