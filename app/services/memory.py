"""One model's view of the site, in memory: the gallery and its calibration.

Not thread-safe: use it inside `Site.transaction`, which brings it up to date first.
"""

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.tables import ConfirmedFrame, Door, Employee, Erasure, Membership
from app.policy.rights import EVERYONE
from app.services.vault import Vault
from ml.matching.gallery import Gallery
from ml.matching.panel import PANEL_PEOPLE, Frames, Panel
from ml.matching.stranger_tail import StrangerTail
from ml.matching.templates import build_template
from ml.recogniser import Recogniser
from ml.types import Floats

_PEOPLE_A_QUERY = 500
_WITH_FACES = select(Employee.uid).where(Employee.consented_at.is_not(None))


class Memory:
    def __init__(self, recogniser: Recogniser, checksum: str, vault: Vault) -> None:
        self.recogniser, self.model, self.checksum = recogniser, recogniser.model, checksum
        self.gallery = Gallery(*recogniser.embed.warm_up().shape)
        self.panel = Panel({}, self.model.scorer, self.model.calibration)
        self._vault, self._revision = vault, 0
        self._members: dict[str, Floats] = {}
        self._door_tails: dict[str, tuple[int, StrangerTail]] = {}
        self._admitted: dict[frozenset[str], set[str]] = {}

    def catch_up(self, db: Session, revision: int) -> None:
        if revision == self._revision:
            return
        for uid in db.scalars(
            select(Erasure.employee_uid).where(Erasure.revision > self._revision)
        ):
            self.gallery.remove(uid)
        changed = list(db.scalars(select(Employee.uid).where(Employee.revision > self._revision)))
        for at in range(0, len(changed), _PEOPLE_A_QUERY):
            people = self._vault.embeddings(db, changed[at : at + _PEOPLE_A_QUERY], self.model.id)
            for uid, own in people.items():
                self.gallery.put(uid, build_template(self.model.scorer, own.enrolled, own.learned))
        self._refresh_panel(db, set(changed))
        self._door_tails.clear()
        self._admitted.clear()
        self._revision = revision

    def _refresh_panel(self, db: Session, changed: set[str]) -> None:
        """Uids are random, so the lowest are a fair sample, and every process draws the same."""
        members = list(db.scalars(_WITH_FACES.order_by(Employee.uid).limit(PANEL_PEOPLE)))
        stale = [uid for uid in members if uid in changed or uid not in self._members]
        if stale or len(members) != len(self._members):
            loaded = self._vault.embeddings(db, stale, self.model.id)
            known = self._members | {uid: own.enrolled for uid, own in loaded.items()}
            people = {uid: known[uid] for uid in members}
            self.panel = Panel(people, self.model.scorer, self.model.calibration)
            self._members = people

    def tail(self, db: Session, door: Door) -> StrangerTail:
        known = self._door_tails.get(door.uid)
        if not known or known[0] != door.frames_revision:
            known = door.frames_revision, self.panel.tail_with(self.frames(db, door))
            self._door_tails[door.uid] = known
        return known[1]

    def admitted(self, db: Session, door: Door) -> set[str] | None:
        """The faces that a door's rules admit at any hour. None for everyone."""
        groups = frozenset(rule["group"] for rule in door.rules)
        if EVERYONE in groups:
            return None
        if groups not in self._admitted:
            members = _WITH_FACES.join(Membership).where(Membership.group_id.in_(groups))
            self._admitted[groups] = set(db.scalars(members))
        return self._admitted[groups]

    def frames(self, db: Session, door: Door) -> Frames:
        rows = db.execute(
            select(Employee, ConfirmedFrame.sealed)
            .join(ConfirmedFrame)
            .where(ConfirmedFrame.door_uid == door.uid)
        ).all()
        embeddings = [
            self._vault.cipher(who).open_array(sealed, "frame", who.uid, door.uid, self.model.id)
            for who, sealed in rows
        ]
        return Frames(np.array(embeddings), [who.uid for who, _ in rows])
