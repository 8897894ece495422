"""Whether a door stands open: for an evacuation, for a time that an admin set, or by schedule."""

from datetime import datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.tables.audit import Event
from app.db.tables.doors import Door
from app.db.tables.people import Employee
from app.db.tables.site import SiteState
from app.policy.clock import is_running
from app.policy.outcomes import Decision
from app.services.doors.rights import hours_of, is_locked_down

LONGEST_HOLD = timedelta(hours=24)
Hold = Literal["evacuation", "admin", "schedule"]


def is_held_open(db: Session, state: SiteState, door: Door, now: datetime) -> bool:
    return why_held_open(db, state, door, now) is not None


def why_held_open(db: Session, state: SiteState, door: Door, now: datetime) -> Hold | None:
    """A lockdown overrides all three, or pulling a fire alarm would end it."""
    if not (door.evacuation or door.open_until or door.open_schedule):
        return None
    if is_locked_down(state, door):
        return None
    if door.evacuation:
        return "evacuation"
    if door.open_until and is_running(door.open_until - LONGEST_HOLD, LONGEST_HOLD, now):
        return "admin"
    return "schedule" if _is_scheduled(db, door, now) else None


def _is_scheduled(db: Session, door: Door, now: datetime) -> bool:
    if not door.open_schedule:
        return False
    hours = hours_of(db, door.open_schedule)
    if not (start := hours.open_since(now.astimezone(ZoneInfo(door.time_zone)))):
        return False
    if not door.open_after_entry:
        return True
    staff = select(Event.number).join(Employee, Employee.uid == Event.employee_uid)
    # concat() makes SQLite use the index of times, and not read all of the door's events.
    entries = staff.where(Event.time.between(start, now), Event.door_id.concat("") == door.id)
    entries = entries.where(Event.decision == Decision.GRANT, ~Employee.is_visitor)
    return db.scalar(entries.limit(1)) is not None
