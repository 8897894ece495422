"""Frames and requests that were seen before."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from sqlalchemy import bindparam, delete, insert, select

from app.db.tables import Door, Employee, Event, GrantedFrame
from app.services.errors import Conflict
from app.services.site import Site, Transaction
from ml.vision.fingerprint import same_frames

FRAME_MEMORY = timedelta(days=7)
FRAMES_A_PERSON = 100
IDEMPOTENCY_WINDOW = timedelta(seconds=10)

# Built once: on a door's path, building a statement costs more than running it.
_THEIRS = select(GrantedFrame.uid, GrantedFrame.event_id, GrantedFrame.sealed).filter_by(
    employee_uid=bindparam("who")
)
_NEWEST_FIRST = _THEIRS.with_only_columns(GrantedFrame.uid).order_by(GrantedFrame.seen_at.desc())
_FORGET_OLDEST = delete(GrantedFrame).where(
    GrantedFrame.uid.in_(_NEWEST_FIRST.offset(bindparam("keep")))
)
_REMEMBER = insert(GrantedFrame)


@dataclass(frozen=True)
class RequestIdentity:
    key: str
    digest: str


def identify_request(site: Site, key: str | None, *body: bytes) -> RequestIdentity | None:
    if not key:
        return None
    # The key salts the body, which may be no more than a badge and a PIN.
    salt = key.encode()
    return RequestIdentity(site.secret.digest(salt), site.secret.digest(salt, *body))


def earlier_answer(tx: Transaction, door: Door, request: RequestIdentity | None) -> Event | None:
    """The first answer to this request, if the controller is repeating it."""
    if request is None:
        return None
    recent = select(Event).where(Event.time >= tx.now - IDEMPOTENCY_WINDOW)
    event = tx.db.scalar(recent.filter_by(request_key=request.key, door_id=door.id))
    if event and event.request_digest != request.digest:
        raise Conflict("idempotency_mismatch", "This Idempotency-Key came with another body.")
    return event


def was_granted(
    site: Site, tx: Transaction, employee: Employee, fingerprints: list[bytes], repeat: Event | None
) -> bool:
    """Whether one of these frames has opened any door for this person before."""
    rows = tx.db.connection().execute(_THEIRS, {"who": employee.uid}).all()
    rows = [row for row in rows if not repeat or row.event_id != repeat.id]
    cipher = site.vault.cipher(employee)
    known = [cipher.open(row.sealed, "fingerprint", employee.uid) for row in rows]
    repeated = np.flatnonzero(np.any([same_frames(known, one) for one in fingerprints], axis=0))
    for index in repeated:  # a stuck camera's frame is remembered for as long as it keeps coming
        tx.db.get_one(GrantedFrame, rows[int(index)].uid).seen_at = tx.now
    return bool(len(repeated))


def remember_granted(
    site: Site, tx: Transaction, employee: Employee, fingerprints: list[bytes], event: Event
) -> None:
    db, cipher = tx.db.connection(), site.vault.cipher(employee)
    db.execute(_FORGET_OLDEST, {"who": employee.uid, "keep": FRAMES_A_PERSON - len(fingerprints)})
    row = {"employee_uid": employee.uid, "event_id": event.id, "seen_at": tx.now}
    sealed = (cipher.seal(one, "fingerprint", employee.uid) for one in fingerprints)
    db.execute(_REMEMBER, [row | {"sealed": one} for one in sealed])
