"""Writing the audit log as an HMAC chain.

An event's `mac` covers its fields and a link, which is an HMAC of the previous event's `mac`. Links
are not stored with events, so splicing or truncating the chain needs the site's secret.
"""

import json
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import delete, func, insert, select
from sqlalchemy.orm import Session

from app.db.crypto import Cipher
from app.db.tables.audit import Event
from app.db.tables.base import new_uid
from app.db.tables.people import Employee
from app.policy.roles import HOST, Caller
from app.services.storage.store import Write

PURGED = "audit_purged"
_PURGE_BATCH = 20_000  # doors wait while a batch is deleted
_COVERED = [column.name for column in Event.__table__.columns if column.name != "mac"]
_INSERT = insert(Event)


def append(write: Write, event: Event) -> Event:
    state = write.state
    event.id, event.number, event.time = event.id or new_uid(), state.head_number + 1, write.now
    event.mac = mac_of(write.secret, state.head_link, event)
    write.db.connection().execute(_INSERT, _fields(event) | {"mac": event.mac})
    link = link_after(write.secret, event.mac)
    write.update_quickly(state, head_number=event.number, head_link=link)
    return event


def record_change(
    write: Write,
    caller: Caller,
    what: str,
    *,
    employee: Employee | None = None,
    door_id: str | None = None,
    building: Any = None,
    **details: object,
) -> Event:
    """Append a change to the audit log. `details` survive erasure, so they name no employee.

    New values go in `to`, and those that they replace in `was`.
    """
    event = Event(kind="change", reason=what, actor=caller.id, door_id=door_id, details=details)
    event.employee_uid, event.building = employee.uid if employee else None, building
    return append(write, event)


def last_expired(db: Session, now: datetime, days: int) -> int:
    """The number of the last event that retention may delete, or 0."""
    before = now - timedelta(days)
    # Stop at the first event to keep, so that a wrong timestamp later on cannot delete more. An
    # event dated in the future does not stop it, or it would keep all that follow it for years.
    is_kept = Event.time.between(before, now + timedelta(days=1))
    kept = db.scalar(select(Event.number).where(is_kept).order_by(Event.number).limit(1))
    expired = select(func.max(Event.number)).where(Event.time < before)
    return db.scalar(expired.where(Event.number < kept) if kept else expired) or 0


def purge(write: Write, last_number: int) -> bool:
    """Delete a batch of the oldest events. False once none is left up to `last_number`."""
    state = write.state
    through = min(last_number, state.anchor_number + _PURGE_BATCH)
    if through <= state.anchor_number or not (last := write.db.get(Event, through)):
        return False
    state.anchor_number, state.anchor_link = through, link_after(write.secret, last.mac)
    write.db.execute(delete(Event).where(Event.number <= through))
    record_change(write, HOST, PURGED, through=through)
    return True


def mac_of(secret: Cipher, link: str, event: Event) -> str:
    """Null fields are left out, so that adding a column does not change old events' MACs."""
    canonical = {name: _canonical(value) for name, value in _fields(event).items()}
    return secret.digest(b"event", link.encode(), json.dumps(canonical, sort_keys=True).encode())


def link_after(secret: Cipher, mac: str) -> str:
    return secret.digest(b"link", mac.encode())


def _fields(event: Event) -> dict[str, object]:
    return {name: value for name in _COVERED if (value := getattr(event, name)) is not None}


def _canonical(value: object) -> object:
    if isinstance(value, datetime):
        return value.timestamp()
    return value + 0.0 if isinstance(value, float) else value  # SQLite drops the sign of -0.0
