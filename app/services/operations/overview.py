"""The figures on the console's home page."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo

from sqlalchemy import func, select

from app.db.tables.audit import Event
from app.db.tables.people import Employee
from app.db.tables.site import SiteState
from app.policy.outcomes import REMOTE_UNLOCK
from app.services.audit.names import first_event_of
from app.services.doors.doors import DoorInfo, all_doors
from app.services.storage.models import upgrade_advice
from app.services.storage.store import Store

DAYS = 14


@dataclass(frozen=True)
class Overview:
    people: int
    doors: list[DoorInfo]
    has_granted: bool
    by_day: dict[date, Counter[str]]  # of decisions
    by_door: dict[str, Counter[str]]
    model_advice: str | None

    @property
    def warnings(self) -> dict[str, list[DoorInfo]]:
        """Each warning once, with the doors that have it."""
        found = defaultdict(list)
        for door in self.doors:
            for warning in door.warnings:
                found[warning].append(door)
        return found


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
        advice = upgrade_advice(db.get_one(SiteState, 1))
    has_granted = granted is not None
    return Overview(people, doors, has_granted, by_day, by_door, advice)
