"""Counting failed attempts, for app.policy.lockout."""

from datetime import datetime

from app.db.tables.doors import Door
from app.db.tables.people import Employee
from app.policy.lockout import LOCK_FACE_AFTER, LOCK_PIN_AFTER, StrangerRun
from app.policy.roles import Caller
from app.services.audit.chain import record_change
from app.services.storage.store import Write


def count_failure(write: Write, caller: Caller, door: Door, uid: str) -> None:
    who = write.db.get_one(Employee, uid)
    who.failures, who.last_failure_at = who.failures + 1, write.now
    if who.failures >= LOCK_FACE_AFTER and who.consented_at and not who.face_locked:
        who.face_locked = True
        record_change(write, caller, "lockout_began", employee=who, door_id=door.id)


def count_stranger(write: Write, caller: Caller, door: Door) -> None:
    before = StrangerRun(door.stranger_times)
    if not before.asks_for_badges(write.now):
        after = before.and_one_at(write.now)
        door.stranger_times = after.times
        if after.asks_for_badges(write.now):
            record_change(write, caller, "run_of_strangers", door_id=door.id)


def clear_failures(door: Door, who: Employee, stranger_at: datetime | None) -> None:
    """After a grant. `stranger_at` is when their face was counted as a stranger's."""
    # Assigning a zero again would cost the grant a flush.
    if 0 < who.failures < LOCK_PIN_AFTER:  # only an admin ends a lockout
        who.failures = 0
    if stranger_at:
        door.stranger_times = StrangerRun(door.stranger_times).without(stranger_at).times
