"""The visits of one door, as the log has them."""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.tables.audit import Event
from app.policy.outcomes import REMOTE_UNLOCK
from app.policy.visit_results import LoggedVisit
from app.services.audit.names import first_event_of

REPORT_DAYS = 30


def latest_visits(
    db: Session, door_id: str, now: datetime, most: int, *, days: int = REPORT_DAYS, after: int = 0
) -> list[tuple[datetime, LoggedVisit]]:
    """Newest first, and only those whose event's number is above `after`."""
    columns = Event.time, Event.decision, Event.reason, Event.details, Event.id, Event.challenge_id
    query = select(*columns).filter_by(door_id=door_id, kind="decision")
    query = query.where(Event.number >= first_event_of(door_id), Event.number > after)
    query = query.where(Event.reason != REMOTE_UNLOCK.reason).order_by(Event.number.desc())
    since, rows = now - timedelta(days), []
    # Stop here and not in SQL, which would read all of a quiet door's older events.
    for row in db.execute(query.limit(most)).all():
        if row.time < since:
            break
        rows.append(row)
    # A challenge that has an event of its own is one visit with its answer.
    answered = {row.challenge_id for row in rows}
    reasons = {row.id: row.reason for row in rows}
    return [
        (at, LoggedVisit(str(decision), reason, _with_challenge(details, reasons.get(asked))))
        for at, decision, reason, details, id, asked in rows
        if id not in answered
    ]


def _with_challenge(details: dict[str, Any], reason: str | None) -> dict[str, Any]:
    return (
        details | {"visit": {"challenge": reason} | details.get("visit", {})} if reason else details
    )
