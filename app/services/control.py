"""Acting on doors from afar: lockdown, unlocking, heartbeats, and asking what would happen."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field
from sqlalchemy import select

from app.db.tables import Door, Employee, Event, SiteState
from app.policy import outcomes
from app.policy.explanations import explain
from app.policy.lockout import barrier
from app.policy.rights import start_of
from app.policy.roles import Caller
from app.services.audit import append, record_change
from app.services.doors import Rule, find_door
from app.services.employees import find_employee
from app.services.errors import Conflict
from app.services.events import Person
from app.services.rights import ruling_for
from app.services.site import Site, Write

GRANT_WINDOW = timedelta(seconds=10)
_HEARTBEAT_PRECISION = timedelta(seconds=20)  # so that most heartbeats write nothing


class Lockdown(BaseModel):
    site: bool
    doors: list[str] = Field(description="Those in a lockdown of their own.")


class Unlock(BaseModel):
    event_id: str
    employee: Person | None


class Orders(BaseModel):
    lockdown: bool
    unlock: Unlock | None = Field(description="A grant made elsewhere. It is handed over once.")


class Check(BaseModel):
    allowed: bool
    reason: str
    explanation: str
    local_time: datetime
    rule: Rule | None


def get_lockdown(site: Site) -> Lockdown:
    with site.database.reading() as db:
        doors = db.scalars(select(Door.id).where(Door.lockdown).order_by(Door.id)).all()
        return Lockdown(site=db.get_one(SiteState, 1).lockdown, doors=list(doors))


def set_lockdown(site: Site, caller: Caller, door_id: str | None, *, active: bool) -> Lockdown:
    """Of one door, or with None of them all. Ending the site's leaves each door's own."""
    with site.writing() as write:
        target = write.state if door_id is None else find_door(write.db, door_id)
        target.lockdown = active
        record_change(write, caller, "lockdown_" + ("on" if active else "off"), door_id=door_id)
    return get_lockdown(site)


def unlock(site: Site, caller: Caller, door_id: str) -> Unlock:
    with site.writing() as write:
        door = find_door(write.db, door_id)
        event = Event(kind="decision", actor=caller.id, door_id=door.id, details={})
        is_barred = write.state.lockdown or door.lockdown
        event.decision, event.reason = outcomes.LOCKDOWN if is_barred else outcomes.REMOTE_UNLOCK
        append(write, event)
        if not is_barred:
            door.waiting_grant = event.id
    if is_barred:  # after the commit, so that the attempt is on record
        raise Conflict("lockdown", "This door is in lockdown. End that first.")
    return Unlock(event_id=event.id, employee=None)


def heartbeat(site: Site, door_id: str) -> Orders:
    with site.database.reading() as db:
        door = find_door(db, door_id)
        is_barred = door.lockdown or db.scalars(select(SiteState.lockdown)).one()
    last = door.last_heartbeat_at
    if not door.waiting_grant and last and abs(site.now() - last) < _HEARTBEAT_PRECISION:
        return Orders(lockdown=is_barred, unlock=None)
    with site.writing() as write:
        door = find_door(write.db, door_id)
        is_barred = door.lockdown or write.state.lockdown
        grant = None if is_barred else _still_good(write, door)
        door.last_heartbeat_at, door.waiting_grant = write.now, None
        return Orders(lockdown=is_barred, unlock=grant)


def _still_good(write: Write, door: Door) -> Unlock | None:
    event = write.db.scalar(select(Event).where(Event.id == door.waiting_grant))
    if event is None or abs(write.now - event.time) > GRANT_WINDOW:
        return None
    if event.employee_uid is None:
        return Unlock(event_id=event.id, employee=None)
    who = write.db.get(Employee, event.employee_uid)
    if who is None or ruling_for(write.db, write.state, door, who, write.now).refusal:
        return None
    return Unlock(event_id=event.id, employee=Person.model_validate(who))


def check(site: Site, door_id: str, employee_id: str, at: str | None) -> Check:
    """Could this person enter here then, once recognised? It changes and records nothing."""
    with site.database.reading() as db:
        door, who = find_door(db, door_id), find_employee(db, employee_id)
        zone = ZoneInfo(door.time_zone)
        when = start_of(at, zone) if at else site.now()
        ruling = ruling_for(db, db.get_one(SiteState, 1), door, who, when)
    refusal, is_locked = ruling.refusal, door.lockout and who.face_locked
    if not refusal and (is_locked or not who.consented_at):
        if not (who.pin_hash and who.badge):
            refusal = outcomes.FACE_LOCKED if is_locked else outcomes.PIN_NOT_SET
        elif door.lockout:
            refusal = barrier(who.failures, who.last_failure_at, when)
    reason = refusal.reason if refusal else "allowed"
    return Check(
        allowed=refusal is None,
        reason=reason,
        explanation=explain(reason),
        local_time=when.astimezone(zone),
        rule=Rule(group=ruling.rule[0], schedule=ruling.rule[1]) if ruling.rule else None,
    )
