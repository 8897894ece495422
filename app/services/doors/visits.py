"""Visits in the database, so that any replica can take the next frame."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from pydantic import ConfigDict, TypeAdapter
from sqlalchemy import Connection, Row, bindparam, delete, insert, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from app.db.crypto import DAMAGED, Cipher
from app.db.tables.access import VisitRow
from app.db.tables.audit import Event
from app.policy.visits.evidence import Evidence
from app.policy.visits.state import ID_LIFETIME, End, Stage, Visit
from app.services.audit import chain, kept_frames
from app.services.storage.store import Store, Write

_BASE64 = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
# In tuples, since a dataclass on its own takes no configuration.
_STATE = TypeAdapter(tuple[Visit], config=_BASE64)
_EVIDENCE = TypeAdapter(tuple[Evidence], config=_BASE64)
_LONG_AGO = datetime.fromtimestamp(0, UTC)

# Built once, because building these statements costs more than running them.
_ROWS = select(VisitRow.key, VisitRow.door_uid, VisitRow.version, VisitRow.state, VisitRow.sealed)
_UNDER_WAY = _ROWS.where(VisitRow.ended_at.is_(None))
_BY_KEY = _ROWS.where(VisitRow.key == bindparam("key"))
_AS_READ = (VisitRow.key == bindparam("old_key"), VisitRow.version == bindparam("old_version"))
_INSERT, _UPDATE = insert(VisitRow), update(VisitRow).where(*_AS_READ)
_DELETE = delete(VisitRow).where(*_AS_READ)


class VisitChanged(Exception):
    """Another request has written the visit since it was read."""


@dataclass(frozen=True)
class StoredVisit:
    key: str
    door_uid: str
    version: int  # 0 if it has no row
    visit: Visit


def load(db: Session, secret: Cipher, key: str) -> StoredVisit | None:
    row = db.connection().execute(_BY_KEY, {"key": key}).first()
    return _opened(secret, row) if row else None


def load_challenged(db: Session, secret: Cipher, door_uid: str, event: str) -> StoredVisit | None:
    is_asked = (VisitRow.event_id == event) | (VisitRow.answered_id == event)
    row = db.execute(_ROWS.where(VisitRow.door_uid == door_uid, is_asked)).first()
    return _opened(secret, row) if row else None


def _opened(secret: Cipher, row: Row[*tuple[Any, ...]]) -> StoredVisit:
    """A damaged visit has ended, so its door starts another."""
    try:
        visit = _STATE.validate_json(row.state)[0]
    except ValueError:
        visit = Visit("", _LONG_AGO, _LONG_AGO, _LONG_AGO, stage=Stage.ENDED, evidence=None)
    with suppress(*DAMAGED):
        visit.evidence = _EVIDENCE.validate_json(secret.open(row.sealed or b"", "visit", row.key))[
            0
        ]
    return StoredVisit(row.key, row.door_uid, row.version, visit)


def check_row(secret: Cipher, row: Row[*tuple[Any, ...]]) -> None:
    """Raises one of DAMAGED if the row is."""
    _STATE.validate_json(row.state)
    if row.sealed:
        secret.open(row.sealed, "visit", row.key)


def is_worth_keeping(visit: Visit) -> bool:
    if visit.is_single:
        return visit.stage is Stage.CHALLENGED or bool(visit.replies)
    return visit.stage is not Stage.WAITING or visit.place is not None


def save(db: Connection, secret: Cipher, stored: StoredVisit, visit: Visit) -> None:
    """It needs no lock: it raises VisitChanged unless the row is still as it was read."""
    as_read = {"old_key": stored.key, "old_version": stored.version}
    if not is_worth_keeping(visit):
        if stored.version and not db.execute(_DELETE, as_read).rowcount:
            raise VisitChanged
        return
    plain = visit.evidence and _EVIDENCE.dump_json((visit.evidence,))
    values = {
        "version": stored.version + 1,
        "event_id": visit.event_id,
        "answered_id": visit.answered_id,
        "ended_at": visit.heard_at if visit.stage is Stage.ENDED and not visit.is_single else None,
        "state": _STATE.dump_json((replace(visit, evidence=None),)).decode(),
        "sealed": plain and secret.seal(plain, "visit", stored.key),
    }
    if stored.version:
        if not db.execute(_UPDATE, values | as_read).rowcount:
            raise VisitChanged
        return
    try:
        db.execute(_INSERT, values | {"key": stored.key, "door_uid": stored.door_uid})
    except IntegrityError:
        raise VisitChanged from None


def log_event(write: Write, fields: dict[str, Any], picture: bytes | None) -> Event:
    event = chain.append(write, Event(**fields))
    if picture:
        kept_frames.keep_frame(write, event, picture)
    return event


def forget_faces(db: Session) -> None:
    """Wipe every visit's evidence. Someone who was granted is then followed by their template."""
    wiped = {"sealed": None, "version": VisitRow.version + 1}
    db.execute(update(VisitRow).where(VisitRow.sealed.is_not(None)).values(wiped))


def end_visits_at(write: Write, door_uid: str) -> None:
    """Log the visits under way at a door that is about to be deleted."""
    rows = write.db.execute(_UNDER_WAY.filter_by(door_uid=door_uid).with_for_update()).all()
    for row in rows:
        _end(write, _opened(write.secret, row))


def end_abandoned(store: Store) -> list[Event]:
    """Log the visits whose door has stopped sending, and delete their evidence."""
    with store.database.reading() as db:
        visits = [_opened(store.secret, row) for row in db.execute(_UNDER_WAY)]
    events = []
    for stored in sorted(visits, key=lambda stored: stored.visit.heard_at):
        if stored.visit.is_abandoned(store.now()):
            with suppress(VisitChanged), store.writing() as write:
                events += _end(write, stored)
    return events


def _end(write: Write, stored: StoredVisit) -> list[Event]:
    visit = stored.visit
    ended = replace(visit, evidence=None, pending_event=None, place=None, replies=[])
    if visit.stage is not Stage.WAITING:
        ended.stage = Stage.ENDED
    save(write.db.connection(), write.secret, stored, ended)
    event, picture = visit.event_for(End.ABANDONED), visit.evidence and visit.evidence.picture
    return [log_event(write, event, picture or None)] if event else []


def forget_old_ids(store: Store) -> None:
    with store.writing() as write:
        write.db.execute(delete(VisitRow).where(VisitRow.ended_at < write.now - ID_LIFETIME))
