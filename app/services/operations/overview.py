"""The figures on the console's home page."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo

from sqlalchemy import func, select

from app.db.tables.audit import Event
from app.db.tables.people import Employee
from app.db.tables.site import SiteState
from app.policy.doors import LivenessMode
from app.policy.health import has_gone_silent
from app.policy.outcomes import REMOTE_UNLOCK
from app.services.audit.names import first_event_of
from app.services.doors.doors import DoorInfo, all_doors
from app.services.doors.health import door_faults
from app.services.storage.models import upgrade_advice
from app.services.storage.store import Store

DAYS = 14


@dataclass(frozen=True)
class Overview:
    people: int
    doors: list[DoorInfo]
    faults: dict[str, dict[str, datetime]]  # by door, since when each has lasted
    forced: dict[str | None, datetime]  # by door, the latest time in the past day
    has_granted: bool
    by_day: dict[date, Counter[str]]  # of decisions
    by_door: dict[str, Counter[str]]
    model_advice: str | None
    unguarded: list[DoorInfo]  # doors that could enforce liveness, and do not


def overview(store: Store, zone: tzinfo) -> Overview:
    today, doors = store.now().astimezone(zone).date(), all_doors(store)
    by_day = {today - timedelta(ago): Counter[str]() for ago in reversed(range(DAYS))}
    by_door = defaultdict[str, Counter[str]](Counter)
    # concat() stops SQLite from scanning the whole log through the door's index.
    counts = select(Event.door_id.concat(""), Event.decision, func.count())
    counts = counts.where(Event.decision.is_not(None)).group_by(*counts.selected_columns[:2])
    with store.database.reading() as db:
        for day, decisions in by_day.items():
            start, end = (datetime.combine(day + timedelta(n), time(), zone) for n in (0, 1))
            that_day = counts.where(Event.time >= start, Event.time < end)
            for door, decision, n in db.execute(that_day):
                decisions[str(decision)] += n
                by_door[door][str(decision)] += n
        recent = Event.time >= datetime.combine(min(by_day), time(), zone)
        # A remote unlock is no attempt, and may never have reached its door.
        unlocks = select(Event.time, Event.door_id).filter_by(reason=REMOTE_UNLOCK.reason)
        for when, door_id in db.execute(unlocks.where(recent)):
            if (day := when.astimezone(zone).date()) in by_day:
                by_day[day] -= Counter(grant=1)
                by_door[str(door_id)] -= Counter(grant=1)
        # A door does not inherit the figures of a deleted one that had its id.
        for id in db.scalars(select(Event.door_id).filter_by(reason="door_deleted").where(recent)):
            its_own = (Event.door_id == id) & (Event.number >= first_event_of(str(id)))
            attempts = counts.where(recent, its_own, Event.reason != REMOTE_UNLOCK.reason)
            by_door[str(id)] = Counter({str(kind): n for _, kind, n in db.execute(attempts)})
        people = db.scalars(select(func.count(Employee.uid))).one()
        granted = db.scalar(select(Event.number).filter_by(reason="matched").limit(1))
        # A forced door is usually shut again long before anyone looks.
        is_recent = Event.time >= store.now() - timedelta(days=1)
        break_ins = select(Event.door_id, Event.time).filter_by(reason="door_forced")
        forced = dict(db.execute(break_ins.where(is_recent).order_by(Event.number)).all())
        advice = upgrade_advice(db.get_one(SiteState, 1))
    faults = door_faults(store)
    unguarded = [d for d in doors if d.liveness != LivenessMode.ENFORCE]
    has_granted = granted is not None
    return Overview(people, doors, faults, forced, has_granted, by_day, by_door, advice, unguarded)


def is_silent(door: DoorInfo, now: datetime) -> bool:
    return has_gone_silent(door.last_heartbeat_at, now)
