"""The alarms of doors and kiosks."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from urllib.parse import quote

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.tables.audit import Event
from app.db.tables.doors import Door
from app.policy.alarms import Alarm
from app.policy.doors import LivenessMode
from app.policy.explanations import explain
from app.policy.health import (
    EVACUATION_BEGAN,
    EVACUATION_IGNORED,
    FORCED,
    SILENT,
    has_gone_silent,
)
from app.policy.roles import Caller
from app.services.audit.chain import record_change
from app.services.audit.visits import latest_visits
from app.services.doors.doors import find_door
from app.services.doors.kiosks import list_kiosks
from app.services.storage.store import Store

WAS_FORCED = "door_was_forced"
_ACKNOWLEDGED = "alarm_acknowledged"
_FORCED_SHOWS_FOR = timedelta(days=1)
_SINGLE_FRAME_VISITS = 3  # in a row, before they are an alarm
_OF_PROOF = ("needs_more_frames", "no_proof_of_life")
_TEXTS = {
    WAS_FORCED: "It was forced open, and is closed again.",
    "door_held_open": "It has stood open for too long.",
    "hold_impossible": "It should stand open, but its controller has no relay. Nobody gets in.",
    EVACUATION_BEGAN: "An evacuation is under way.",
    EVACUATION_IGNORED: "Its controller has an evacuation contact, which its settings ignore.",
    "needs_more_frames": (
        "Its requests carry too few frames for proof of life, so no face opens it. "
        "Send the frames of a visit, or choose another liveness level."
    ),
}


def door_alarms(store: Store) -> Iterator[Alarm]:
    with store.database.reading() as db:
        forced = _unacknowledged_forcings(db, store.now())
        for door in db.scalars(select(Door).order_by(Door.name)).all():
            for kind, since in _faults(db, door, forced.get(door.id), store.now()).items():
                yield _alarm(kind, _TEXTS.get(kind) or explain(kind), since, door.id, door.name)


def _faults(
    db: Session, door: Door, forced_at: datetime | None, now: datetime
) -> dict[str, datetime | None]:
    faults: dict[str, datetime | None] = {EVACUATION_BEGAN: None} if door.evacuation else {}
    faults |= {fault: datetime.fromisoformat(since) for fault, since in door.faults.items()}
    if has_gone_silent(door.last_heartbeat_at, now):  # at once, without waiting for its event
        faults[SILENT] = door.last_heartbeat_at
    if forced_at and FORCED not in faults:  # it is usually shut again long before anyone looks
        faults[WAS_FORCED] = forced_at
    if door.liveness == LivenessMode.ENFORCE and _sends_single_frames(db, door, now):
        faults["needs_more_frames"] = None
    return faults


def _unacknowledged_forcings(db: Session, now: datetime) -> dict[str | None, datetime | None]:
    events = select(Event.number, Event.door_id, Event.reason, Event.time).where(
        Event.reason.in_([FORCED, _ACKNOWLEDGED, "door_created"]),
        Event.time >= now - _FORCED_SHOWS_FOR,
    )
    rows = sorted(db.execute(events))
    return {door_id: at if reason == FORCED else None for _, door_id, reason, at in rows}


def _sends_single_frames(db: Session, door: Door, now: datetime) -> bool:
    """Whether each of its latest visits that came as far as proof of life lacked the frames."""
    visits = [visit for _, visit in latest_visits(db, door.id, now, 4 * _SINGLE_FRAME_VISITS)]
    causes = [one.cause for one in visits if one.reason == "matched" or one.cause in _OF_PROOF]
    return causes[:_SINGLE_FRAME_VISITS] == ["needs_more_frames"] * _SINGLE_FRAME_VISITS


def kiosk_alarms(store: Store) -> Iterator[Alarm]:
    for kiosk in list_kiosks(store):
        if kiosk.is_silent:
            text = "This kiosk has stopped reporting."
            yield _alarm("kiosk_silent", text, kiosk.last_seen_at, kiosk.door_id, kiosk.name)
        elif not kiosk.has_camera:
            text = "This kiosk's camera gives no frames."
            yield _alarm("kiosk_camera_dead", text, None, kiosk.door_id, kiosk.name)


def acknowledge(store: Store, caller: Caller, door_id: str) -> None:
    """End the alarm of a door that was forced, and is closed again."""
    with store.writing() as write:
        record_change(write, caller, _ACKNOWLEDGED, door_id=find_door(write.db, door_id).id)


def _alarm(kind: str, text: str, since: datetime | None, door_id: str, subject: str) -> Alarm:
    link = f"/console/doors/{quote(door_id, safe='')}"
    return Alarm(kind=kind, text=text, link=link, since=since, door_id=door_id, subject=subject)
