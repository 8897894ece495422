"""Reading people's movements is itself an event, which says who read what."""

import json
from datetime import timedelta

from sqlalchemy import select

from app.db.tables.audit import Event
from app.db.tables.people import Employee
from app.policy.clock import is_running
from app.policy.roles import Caller
from app.services.audit import events
from app.services.audit.chain import append
from app.services.audit.events import Entry, EventFilter
from app.services.core.paging import Page
from app.services.storage.store import Store

_ONE_LOOK = timedelta(minutes=15)  # so that paging, reloading and polling do not flood the log


def read_events(
    store: Store, caller: Caller, wanted: EventFilter, cursor: str | None, limit: int
) -> Page[Entry]:
    page = events.list_events(store, wanted, cursor, limit)
    if wanted.employee_id:
        record_view(store, caller, "history_viewed", employee_id=wanted.employee_id)
    elif any(map(_is_movement, page.items)):
        record_view(store, caller, "events_viewed", door=wanted.door_id, building=wanted.building)
    return page


def read_event(store: Store, caller: Caller, event_id: str) -> Entry:
    entry = events.get_event(store, event_id)
    if entry.employee and _is_movement(entry):
        record_view(store, caller, "event_viewed", employee_id=entry.employee.id, event=entry.id)
    return entry


def record_stream(store: Store, caller: Caller, wanted: EventFilter) -> None:
    place = {"door": wanted.door_id, "building": wanted.building}
    record_view(store, caller, "events_followed", employee_id=wanted.employee_id, **place)


def record_export(store: Store, caller: Caller, wanted: EventFilter) -> None:
    """Every export is recorded, with its filter."""
    asked = wanted.model_dump(mode="json", exclude={"employee_id"}, exclude_defaults=True)
    _record(store, caller, "events_exported", wanted.employee_id, asked, None)


def record_view(
    store: Store, caller: Caller, what: str, *, employee_id: str | None = None, **details: object
) -> None:
    """Record a look, unless this caller's same look is on record from the last 15 minutes."""
    key = store.secret.digest(json.dumps([what, caller.id, employee_id, details]).encode())
    same = select(Event.time).filter_by(request_key=key).order_by(Event.number.desc()).limit(1)
    with store.database.engine.connect() as db:  # a limited caller's session would not find it
        last = db.scalar(same)
    if not (last and is_running(last, _ONE_LOOK, store.now())):
        _record(store, caller, what, employee_id, details, key)


def _record(
    store: Store,
    caller: Caller,
    what: str,
    employee_id: str | None,
    details: dict[str, object],
    key: str | None,
) -> None:
    event = Event(kind="change", reason=what, actor=caller.id, request_key=key)
    event.details = {name: value for name, value in details.items() if value is not None}
    with store.writing() as write:
        event.employee_uid = write.db.scalar(select(Employee.uid).filter_by(id=employee_id))
        append(write, event)


def _is_movement(entry: Entry) -> bool:
    return bool(entry.employee and entry.door_id)
