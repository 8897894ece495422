"""An admin unlocks a door, or holds it open. Its controller learns of that with a heartbeat."""

from datetime import datetime, timedelta

from pydantic import BaseModel, Field

from app.db.tables.audit import Event
from app.policy import outcomes
from app.policy.roles import Caller
from app.services.audit.chain import append, record_change
from app.services.audit.events import Person
from app.services.core.errors import Conflict
from app.services.core.fields import Input
from app.services.doors.doors import find_door
from app.services.doors.held_open import LONGEST_HOLD
from app.services.doors.rights import is_locked_down
from app.services.storage.store import Store

GRANT_WINDOW = timedelta(seconds=10)


class Unlock(BaseModel):
    event_id: str
    employee: Person | None


class NewHold(Input):
    minutes: int = Field(ge=1, le=LONGEST_HOLD // timedelta(minutes=1), examples=[30])


class HeldOpen(BaseModel):
    open_until: datetime | None


def unlock(store: Store, caller: Caller, door_id: str) -> Unlock:
    with store.writing() as write:
        door = find_door(write.db, door_id)
        event = Event(kind="decision", actor=caller.id, door_id=door.id, details={})
        is_barred = is_locked_down(write.state, door)
        event.decision, event.reason = outcomes.LOCKDOWN if is_barred else outcomes.REMOTE_UNLOCK
        if not is_barred:
            event.details = {"awaits_collection": True}
        append(write, event)
        if not is_barred:
            door.waiting_grant = event.id
    if is_barred:  # after the commit, so that the attempt is on record
        raise _in_lockdown()
    return Unlock(event_id=event.id, employee=None)


def hold_open(store: Store, caller: Caller, door_id: str, hold: NewHold | None) -> HeldOpen:
    """None ends the hold."""
    with store.writing() as write:
        door = find_door(write.db, door_id)
        if hold is None:
            door.open_until = None
            record_change(write, caller, "hold_ended", door_id=door.id)
        elif is_locked_down(write.state, door):
            raise _in_lockdown()
        else:
            door.open_until = write.now + timedelta(minutes=hold.minutes)
            record_change(write, caller, "hold_began", door_id=door.id, minutes=hold.minutes)
        return HeldOpen(open_until=door.open_until)


def _in_lockdown() -> Conflict:
    return Conflict("lockdown", "This door is in lockdown. End that first.")
