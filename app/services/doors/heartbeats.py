"""A controller's heartbeat, which brings its health and takes back its orders."""

from datetime import datetime, timedelta

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.tables.audit import Event
from app.db.tables.doors import Door
from app.db.tables.people import Employee
from app.db.tables.site import SiteState
from app.policy.clock import is_running
from app.policy.roles import Caller
from app.services.audit.chain import record_change
from app.services.audit.events import COLLECTED, Person
from app.services.doors.doors import find_door
from app.services.doors.health import Report, faults_after, set_faults
from app.services.doors.held_open import is_held_open
from app.services.doors.remote_unlock import GRANT_WINDOW, Unlock
from app.services.doors.rights import is_locked_down, ruling_for
from app.services.storage.store import Store, Write

_HEARTBEAT_PRECISION = timedelta(seconds=20)  # so that most heartbeats write nothing
CAMERA_CHECK_LASTS = timedelta(seconds=20)


class Orders(BaseModel):
    lockdown: bool
    unlock: Unlock | None = Field(description="A grant made elsewhere. It is handed over once.")
    held_open: bool = Field(description="Keep it unlocked, and lock it if heartbeats fail.")
    check_camera: bool = Field(description="An installer waits for frames at `camera-check`.")


def heartbeat(store: Store, caller: Caller, door_id: str, report: Report) -> Orders:
    with store.database.reading() as db:
        door, now = find_door(db, door_id), store.now()
        last = door.last_heartbeat_at
        has_news = door.waiting_grant or faults_after(door, report) != set(door.faults)
        if not has_news and last and abs(now - last) < _HEARTBEAT_PRECISION:
            return _orders(db, db.get_one(SiteState, 1), door, now)
    with store.writing() as write:
        door = find_door(write.db, door_id)
        set_faults(write, caller, door, faults_after(door, report))
        orders = _orders(write.db, write.state, door, write.now)
        orders.unlock = grant = None if orders.lockdown else _still_good(write, door)
        if grant and not grant.employee:
            record_change(write, caller, COLLECTED, door_id=door_id, event=grant.event_id)
        door.last_heartbeat_at, door.waiting_grant = write.now, None
        return orders


def _orders(db: Session, state: SiteState, door: Door, now: datetime) -> Orders:
    asked_at = door.camera_check_at
    return Orders(
        lockdown=is_locked_down(state, door),
        unlock=None,
        held_open=is_held_open(db, state, door, now),
        check_camera=bool(asked_at and is_running(asked_at, CAMERA_CHECK_LASTS, now)),
    )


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
