"""Each door's faults. They are stored with the door, so every replica raises a change once."""

from collections.abc import Set
from datetime import datetime
from typing import Literal

from pydantic import Field
from sqlalchemy import select

from app.db.tables.doors import Door
from app.policy.health import (
    EVACUATION_BEGAN,
    EVACUATION_IGNORED,
    FAULTS,
    RECOVERIES,
    SILENT,
    SILENT_AFTER,
    has_gone_silent,
)
from app.policy.roles import HOST, Caller
from app.services.audit.chain import record_change
from app.services.core.fields import Input
from app.services.doors.evacuation import follow_contacts
from app.services.storage.store import Store, Write

_OF_THE_CONTACT = {fault for (part, _), fault in FAULTS.items() if part == "contact"}


class Report(Input):
    """The present state of each part that the door has."""

    camera: Literal["ok", "dead"] | None = None
    panel: Literal["ok", "lost"] | None = None
    contact: Literal["closed", "open", "forced", "held"] | None = Field(
        None, description="`forced` if it opened while locked, `held` if it stayed open too long."
    )
    relay: Literal["ok", "missing"] | None = Field(None, description="`missing` to hold it open.")
    evacuation: Literal["idle", "active"] | None = None


def faults_after(door: Door, report: Report) -> set[str]:
    """The door's faults, once it has been heard from."""
    if not report.model_fields_set:
        return set(door.faults) - {SILENT}
    faults = {FAULTS[state] for state in report if state in FAULTS}
    if report.contact not in (None, "closed"):  # an alarm lasts until the door shuts
        faults |= _OF_THE_CONTACT & set(door.faults)
    # Any door key can send this, a kiosk's too, so an admin must have allowed it here.
    if report.evacuation and not door.evacuation_contact:
        faults = faults - {EVACUATION_BEGAN} | {EVACUATION_IGNORED}
    return faults


def set_faults(write: Write, caller: Caller, door: Door, faults: Set[str]) -> None:
    ended = {RECOVERIES[fault] for fault in door.faults.keys() - faults}
    for reason in sorted(ended) + sorted(faults - door.faults.keys()):
        record_change(write, caller, reason, door_id=door.id)
    has_switched = EVACUATION_BEGAN in door.faults.keys() ^ faults
    door.faults = {one: door.faults.get(one, write.now.isoformat()) for one in sorted(faults)}
    if has_switched:
        follow_contacts(write.db, door.building)


class SilenceWatch:
    """Raises an event for each door whose heartbeats have stopped."""

    def __init__(self, store: Store) -> None:
        self._store, self._started_at = store, store.now()

    def run(self) -> None:
        store = self._store
        # While the server was down, no door could be heard.
        if abs(store.now() - self._started_at) <= SILENT_AFTER:
            return
        with store.database.reading() as db:
            if not any(
                _is_newly_silent(one, store.now()) for one in db.scalars(select(Door)).all()
            ):
                return
        with store.writing() as write:
            for door in write.db.scalars(select(Door).order_by(Door.id)).all():
                if _is_newly_silent(door, write.now):
                    set_faults(write, HOST, door, {*door.faults, SILENT})


def _is_newly_silent(door: Door, now: datetime) -> bool:
    return SILENT not in door.faults and has_gone_silent(door.last_heartbeat_at, now)
