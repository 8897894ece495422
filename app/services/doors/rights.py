"""Loading a door's stored rules, and applying app.policy.rights to them."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.tables.doors import Door, Schedule
from app.db.tables.people import Employee
from app.db.tables.site import SiteState
from app.policy.rights import EVERYONE, Cardholder, DoorRules, Ruling, end_of, rule_on
from app.policy.schedules import Hours
from app.services.core.errors import Conflict

LockdownScope = Literal["site", "building", "door"]


def lockdown_scope(state: SiteState, door: Door) -> LockdownScope | None:
    """The widest lockdown that the door is under."""
    if state.lockdown:
        return "site"
    if door.building_row and door.building_row.lockdown:
        return "building"
    return "door" if door.lockdown else None


def is_locked_down(state: SiteState, door: Door) -> bool:
    return lockdown_scope(state, door) is not None


def hours_of(db: Session, schedule_id: str) -> Hours:
    """A damaged schedule is never open."""
    if (stored := db.get(Schedule, schedule_id)) and not stored.unreadable_columns():
        with suppress(ValidationError):
            return Hours.model_validate(stored)
    return Hours(periods=[])


def rules_of(db: Session, state: SiteState, door: Door) -> DoorRules:
    rules = [(rule["group"], rule["schedule"]) for rule in door.rules]
    names = {schedule for _, schedule in rules if schedule}
    hours = {name: hours_of(db, name) for name in names}
    return DoorRules(rules, hours, ZoneInfo(door.time_zone), is_locked_down(state, door))


def cardholder(who: Employee, groups: set[str]) -> Cardholder:
    return Cardholder(groups, who.suspended, who.valid_from, who.valid_until, who.is_visitor)


def ruling_for(db: Session, state: SiteState, door: Door, who: Employee, at: datetime) -> Ruling:
    stored = rules_of(db, state, door)
    names_groups = any(group != EVERYONE for group, _ in stored.rules)  # if not, skip the query
    groups = {one.group_id for one in who.memberships} if names_groups else set()
    return rule_on(cardholder(who, groups), stored, at)


def has_ended(db: Session, valid_until: str | None, now: datetime) -> bool:
    """Whether it has passed at every door, since each reads it in its own zone."""
    if not valid_until:
        return False
    if abs(ahead := end_of(valid_until, UTC) - now) > timedelta(days=1):  # then no zone matters
        return ahead < timedelta()
    zones = db.scalars(select(Door.time_zone).distinct()).all() or ["UTC"]
    return all(now >= end_of(valid_until, ZoneInfo(zone)) for zone in zones)


def require_unused(db: Session, kind: str, id: str) -> None:
    """Refuse to delete a group or schedule that a rule uses: the rule's meaning would change."""
    doors = [
        door.id
        for door in db.scalars(select(Door).order_by(Door.id))
        if any(rule[kind] == id for rule in door.rules)
        or (kind == "schedule" and door.open_schedule == id)
    ]
    if doors:
        detail = f"This {kind} is in the rules of: {', '.join(doors)}. Change those first."
        raise Conflict("in_use", detail, doors=doors)
