"""Reading the audit log."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, time
from functools import partial
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, Field
from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.orm import Session

from app.db.tables.audit import Event, KeptFrame
from app.db.tables.doors import Door
from app.db.tables.people import Employee
from app.db.tables.site import SiteState
from app.policy.outcomes import Decision
from app.services.audit.identification import AFTER_IDENTIFYING, IDENTIFIED
from app.services.audit.local_time import in_hours, site_zone
from app.services.audit.names import Names, first_event_of
from app.services.core.errors import NotFound
from app.services.core.fields import Id, Input, Time, ZoneName
from app.services.core.paging import Order, Page
from app.services.storage.store import Store

COLLECTED = "unlock_collected"
_LOCKDOWNS = ("lockdown_on", "lockdown_off")
_Query = Select[Event, Employee, str, bool]


def _without_offset(clock: time) -> time:
    if clock.tzinfo:
        raise ValueError("write it without an offset, and name the zone in time_zone")
    return clock


_TimeOfDay = Annotated[time, AfterValidator(_without_offset)]


class EventFilter(Input):
    kind: Literal["decision", "change", "all"] = "decision"
    building: Id | None = None
    door_id: Id | None = None
    earlier_doors: bool = Field(False, description="Also deleted doors that had this `door_id`.")
    employee_id: Id | None = None
    identified: bool | None = Field(None, description="With `employee_id`, true by default.")
    decision: Decision | None = None
    reason: Id | None = None
    actor: Id | None = None
    since: Time | None = None
    until: Time | None = None
    from_time: _TimeOfDay | None = Field(None, description="On each day, as in 22:00.")
    to_time: _TimeOfDay | None = Field(
        None, description="Through this minute. It may be past midnight."
    )
    time_zone: ZoneName | None = Field(None, description="By default, that of most doors.")


class Person(BaseModel, from_attributes=True):
    id: str
    name: str
    badge: str | None


class Entry(BaseModel):
    id: str
    number: int
    time: datetime
    kind: Literal["decision", "change"]
    actor: str = Field(description="The id of the key or account that asked, or `host`.")
    actor_name: str | None
    door_id: str | None
    building: str | None = Field(description="Only for a change to a whole building.")
    door_name: str | None
    door_deleted: bool = Field(description="If so, a door that has this id now is another one.")
    decision: Decision | None
    reason: str
    employee: Person | None = Field(description="The closest match, whatever the decision.")
    identified: bool = Field(description="The face or the badge was really that employee's.")
    collected: bool | None = Field(description="Whether a controller took this remote unlock.")
    probability: float | None
    score: float | None
    threshold: float | None
    liveness: float | None
    model_id: str | None
    challenge_id: str | None
    details: dict[str, Any]
    has_frame: bool

    @property
    def badge_only(self) -> bool:
        """Whether only a badge names the employee, so that anyone may have been holding it."""
        shown = set(self.details.get("shown", ()))
        is_proven = self.decision == Decision.GRANT or (
            self.reason in AFTER_IDENTIFYING and shown & {"face", "pin"}
        )
        return "badge" in shown and not is_proven


def list_events(store: Store, wanted: EventFilter, cursor: str | None, limit: int) -> Page[Entry]:
    """Newest first."""
    order, query = Order(Event.number, _event_number, is_descending=True), _matching(store, wanted)
    with store.database.reading() as db:
        return order.page(query, cursor, limit, partial(_entries, db))


def events_after(
    store: Store, wanted: EventFilter, number: int, most: int = 500
) -> tuple[list[Entry], int]:
    """A batch of the events after `number`, oldest first, and the number to continue from."""
    if (head := newest_number(store)) <= number:
        return [], number
    query = _matching(store, wanted).where(Event.number > number, Event.number <= head)
    with store.database.reading() as db:
        entries = _entries(db, query.order_by(Event.number).limit(most))
    return entries, entries[-1].number if len(entries) == most else head


def all_events(store: Store, wanted: EventFilter) -> Iterator[list[Entry]]:
    """Oldest first, in batches."""
    entries, number = events_after(store, wanted, 0)
    while entries:
        yield entries
        entries, number = events_after(store, wanted, number)


def newest_number(store: Store) -> int:
    with store.database.reading() as db:
        return db.scalars(select(SiteState.head_number)).one()


def get_event(store: Store, event_id: str) -> Entry:
    with store.database.reading() as db:
        found = _entries(db, _matching(store, EventFilter(kind="all")).where(Event.id == event_id))
    if not found:
        raise NotFound("event_not_found", "No event has this id.")
    return found[0]


def zone_of(store: Store, wanted: EventFilter) -> ZoneInfo:
    return ZoneInfo(wanted.time_zone) if wanted.time_zone else site_zone(store) or ZoneInfo("UTC")


def _matching(store: Store, wanted: EventFilter) -> _Query:
    owner = select(Employee.uid).where(Employee.id == wanted.employee_id).scalar_subquery()
    identified = True if wanted.identified is None and wanted.employee_id else wanted.identified
    tests: list[tuple[object, ColumnElement[bool]]] = [
        (wanted.kind != "all", Event.kind == wanted.kind),
        (wanted.employee_id, Event.employee_uid == owner),
        (identified is not None, IDENTIFIED if identified else ~IDENTIFIED),
        (wanted.decision, Event.decision == wanted.decision),
        (wanted.reason, Event.reason == wanted.reason),
        (wanted.actor, Event.actor == wanted.actor),
    ]
    query = select(Event, Employee, KeptFrame.event_id, IDENTIFIED)
    query = query.outerjoin(Employee, Employee.uid == Event.employee_uid)
    query = query.outerjoin(KeptFrame, KeptFrame.event_id == Event.id)
    # A door's changes include those of its building, and the site's lockdowns.
    has_changes = wanted.kind != "decision"
    if wanted.building:
        here = Event.door_id.in_(select(Door.id).filter_by(building=wanted.building))
        query = query.where(here | about_buildings([wanted.building]) if has_changes else here)
    if wanted.door_id:
        here_too = about_buildings(select(Door.building).filter_by(id=wanted.door_id))
        at_door = Event.door_id == wanted.door_id
        query = query.where(at_door | here_too if has_changes else at_door)
    if wanted.door_id and not wanted.earlier_doors:
        query = query.where(Event.number >= first_event_of(wanted.door_id))
    if wanted.since:
        query = query.where(Event.time >= wanted.since)
    if wanted.until:
        query = query.where(Event.time < wanted.until)
    if wanted.from_time or wanted.to_time:
        hours = (wanted.from_time or time.min, wanted.to_time or time.max)
        query = query.where(in_hours(*hours, zone_of(store, wanted), store.now()))
    return query.where(*(test for applies, test in tests if applies))


def about_buildings(ids: Iterable[str] | Select[str | None]) -> ColumnElement[bool]:
    """The changes to these buildings, and the lockdowns of the whole site."""
    is_of_the_site = Event.door_id.is_(None) & Event.building.is_(None)
    return Event.building.in_(ids) | (is_of_the_site & Event.reason.in_(_LOCKDOWNS))


def _entries(db: Session, query: _Query) -> list[Entry]:
    if not (rows := db.execute(query).all()):
        return []
    events = [event for event, *_ in rows]
    names, collected = Names(db, events), _collected(db, events)
    return [
        Entry.model_validate(
            vars(event)
            | names.of(event)
            | {"employee": who, "identified": identified, "has_frame": frame is not None}
            | {"collected": collected.get(event.id)}
        )
        for event, who, frame, identified in rows
    ]


def _collected(db: Session, events: Sequence[Event]) -> dict[str, bool]:
    """By the id of each remote unlock whose collection would have been recorded."""
    if not (unlocks := [one for one in events if one.details.get("awaits_collection")]):
        return {}
    later = Event.number > min(one.number for one in unlocks)
    receipts = db.scalars(select(Event.details).where(Event.reason == COLLECTED, later))
    taken = {details["event"] for details in receipts}
    return {one.id: one.id in taken for one in unlocks}


def _event_number(text: str) -> int:
    if not 0 <= int(text) < 2**63:
        raise ValueError(text)
    return int(text)
