"""Detecting a frame that has opened a door before."""

from contextlib import suppress
from datetime import timedelta

import numpy as np
from sqlalchemy import bindparam, delete, insert, select, update
from sqlalchemy.orm import Session

from app.db.crypto import DAMAGED
from app.db.tables.access import GrantedFrame
from app.db.tables.people import Employee
from app.policy.visits.verdicts import Credentials
from app.services.storage.store import Write
from app.services.storage.vault import Vault
from ml.vision.fingerprint import same_frames

FINGERPRINT_LIFETIME = timedelta(days=7)
FRAMES_A_PERSON = 100

# Built once, because building these statements costs more than running them.
_IS_THEIRS = GrantedFrame.employee_uid == bindparam("who")
_THEIRS = select(GrantedFrame.uid, GrantedFrame.event_id, GrantedFrame.sealed).where(_IS_THEIRS)
_NEWEST_FIRST = _THEIRS.with_only_columns(GrantedFrame.uid).order_by(GrantedFrame.seen_at.desc())
_SURPLUS = _NEWEST_FIRST.offset(bindparam("keep"))
_FORGET_OLDEST = delete(GrantedFrame).where(GrantedFrame.uid.in_(_SURPLUS))
_REMEMBER = insert(GrantedFrame)


def _fingerprints(shown: Credentials) -> list[bytes]:
    frames = [*shown.frames, *([shown.proof.frame] if shown.proof else [])]
    return list(dict.fromkeys(frame.fingerprint for frame in frames))


def granted_before(db: Session, vault: Vault, who: Employee, shown: Credentials) -> tuple[str, ...]:
    """The stored fingerprints that these frames repeat, from this person's grants at any door."""
    rows, known = db.connection().execute(_THEIRS, {"who": who.uid}).all(), {}
    cipher = vault.cipher(who)
    for row in (row for row in rows if row.event_id != shown.repeat_of):
        with suppress(*DAMAGED):  # one lost fingerprint must not shut them out for a week
            known[row.uid] = cipher.open(row.sealed, "fingerprint", who.uid)
    if not known:
        return ()
    uids, prints = list(known), list(known.values())
    is_same = np.any([same_frames(prints, one) for one in _fingerprints(shown)], axis=0)
    return tuple(uids[index] for index in np.flatnonzero(is_same))


def renew(write: Write, uids: tuple[str, ...]) -> None:
    """So that a stuck camera's frame never expires."""
    repeated = update(GrantedFrame).where(GrantedFrame.uid.in_(uids))
    write.db.execute(repeated.values(seen_at=write.now))


def remember_granted(write: Write, who: Employee, shown: Credentials, event_id: str) -> None:
    db, cipher, fingerprints = write.db.connection(), write.vault.cipher(who), _fingerprints(shown)
    db.execute(_FORGET_OLDEST, {"who": who.uid, "keep": FRAMES_A_PERSON - len(fingerprints)})
    row = {"employee_uid": who.uid, "event_id": event_id, "seen_at": write.now}
    sealed = (cipher.seal(one, "fingerprint", who.uid) for one in fingerprints)
    db.execute(_REMEMBER, [row | {"sealed": one} for one in sealed])
