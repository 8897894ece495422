"""The audit log: decisions, and changes to people, doors and the model."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.tables import Employee, Event
from app.policy.outcomes import Decision
from app.services.paging import Page, page_of, read_cursor
from app.services.site import Site


@dataclass(frozen=True)
class EventFilter:
    kind: Literal["decision", "change", "all"] = "decision"
    door_id: str | None = None
    employee_id: str | None = None
    decision: Decision | None = None
    reason: str | None = None
    since: datetime | None = None
    until: datetime | None = None


@dataclass(frozen=True)
class Entry:
    event: Event
    employee: Employee | None


def record_change(
    db: Session,
    now: datetime,
    actor: str,
    what: str,
    *,
    employee_uid: str | None = None,
    door_id: str | None = None,
) -> None:
    event = Event(time=now, kind="change", reason=what, actor=actor)
    event.employee_uid, event.door_id = employee_uid, door_id
    db.add(event)


def list_events(site: Site, wanted: EventFilter, cursor: str | None, limit: int) -> Page[Entry]:
    """Newest first."""
    query = select(Event, Employee).outerjoin(Employee, Employee.uid == Event.employee_uid)
    equal = (
        (Event.kind, None if wanted.kind == "all" else wanted.kind),
        (Event.door_id, wanted.door_id),
        (Employee.id, wanted.employee_id),
        (Event.decision, wanted.decision),
        (Event.reason, wanted.reason),
    )
    query = query.where(*(column == value for column, value in equal if value is not None))
    if wanted.since:
        query = query.where(Event.time >= wanted.since)
    if wanted.until:
        query = query.where(Event.time < wanted.until)
    if cursor:
        query = query.where(Event.number < read_cursor(cursor, _event_number))
    with site.database.reading() as db:
        rows = db.execute(query.order_by(Event.number.desc()).limit(limit + 1))
        return page_of([Entry(*row) for row in rows], limit, lambda entry: entry.event.number)


def _event_number(text: str) -> int:
    if not 0 <= int(text) < 2**63:
        raise ValueError(text)
    return int(text)
