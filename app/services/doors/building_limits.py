"""Limiting an auditor or an enroller to some buildings.

They see those buildings' doors and events. They do not see a person or a group that only other
doors admit. The limit is added to every query of their request, so no route has to remember it.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from sqlalchemy import ColumnElement, false, or_, select
from sqlalchemy.orm import with_loader_criteria
from sqlalchemy.orm.util import LoaderCriteriaOption

from app.db.tables.audit import Event
from app.db.tables.auth import Account, Key
from app.db.tables.doors import Building, Door
from app.db.tables.invitations import Invitation, Submission
from app.db.tables.people import Employee, Group, Membership
from app.db.visibility import visible_rows
from app.policy.rights import EVERYONE
from app.policy.roles import LIMITABLE, Caller
from app.services.audit.chain import record_change
from app.services.audit.events import about_buildings
from app.services.audit.names import first_event_of
from app.services.auth.limits import checked_limit
from app.services.core.errors import NotFound
from app.services.core.fields import Id, Input
from app.services.doors.buildings import get_building
from app.services.storage.store import Store

# By the name that a route gives an id: what it is an id of, and where to look it up.
_IDS = {
    "building_id": ("building", Building.id),
    "door_id": ("door", Door.id),
    "employee_id": ("employee", Employee.id),
    "visitor_id": ("employee", Employee.id),
    "group_id": ("group", Group.id),
    "submission_id": ("submission", Submission.uid),
    "event_id": ("event", Event.id),
}


class Limit(Input):
    buildings: list[Id] | None  # None for all


def is_limited(caller: Caller) -> bool:
    return caller.buildings is not None and caller.role in LIMITABLE


def criteria_for(store: Store, caller: Caller) -> list[LoaderCriteriaOption]:
    return _criteria(store, caller.buildings or ()) if is_limited(caller) else []


@contextmanager
def only_building(store: Store, building_id: str | None) -> Iterator[None]:
    """Filter a list or a report by building, as if the caller were limited to it."""
    narrower = _criteria(store, [get_building(store, building_id).id]) if building_id else []
    token = visible_rows.set([*visible_rows.get(), *narrower])
    try:
        yield
    finally:
        visible_rows.reset(token)


def _criteria(store: Store, own: Sequence[str]) -> list[LoaderCriteriaOption]:
    with store.database.engine.connect() as db:
        doors = db.execute(select(Door.id, Door.building, Door.rules)).all()
        # An earlier door with the same id may have been in another building.
        starts = {
            door.id: db.scalar(select(first_event_of(door.id)))
            for door in doors
            if door.building in own
        }
    here = {rule["group"] for door in doors if door.id in starts for rule in door.rules}
    anywhere = {rule["group"] for door in doors for rule in door.rules}
    people = _is_named(here) | ~_is_named(anywhere)
    at_doors = ((Event.door_id == id) & (Event.number >= start) for id, start in starts.items())
    visible = {
        Building: Building.id.in_(own),
        Door: Door.building.in_(own),
        Event: or_(about_buildings(own), *at_doors),
        Group: Group.id.not_in(anywhere - here),
        Employee: people,
        Invitation: Invitation.employee_uid.in_(select(Employee.uid).where(people)),
        Submission: Submission.employee_uid.in_(select(Employee.uid).where(people)),
    }
    return [with_loader_criteria(*each, include_aliases=True) for each in visible.items()]


def _is_named(groups: set[str]) -> ColumnElement[bool]:
    members = select(Membership.employee_uid).where(Membership.group_id.in_(groups))
    return or_(Employee.uid.in_(members), ~Employee.is_visitor if EVERYONE in groups else false())


def require_visible(store: Store, caller: Caller, ids: Mapping[str, str | None]) -> None:
    """A write sees every row, so the ids that it is given are looked up here first."""
    if not is_limited(caller):
        return
    with store.database.reading() as db:
        for name in ids.keys() & _IDS.keys():
            kind, column = _IDS[name]
            if ids[name] and not db.scalar(select(column).where(column == ids[name])):
                raise NotFound(f"{kind}_not_found", f"No {kind} has this id.")


def set_limit(store: Store, caller: Caller, holder_id: str, limit: Limit) -> Limit:
    """For a key or an account, by its id."""
    with store.writing() as write:
        holder = write.db.get(Key, holder_id) or write.db.get(Account, holder_id)
        if not holder:
            raise NotFound("key_not_found", "No key or account has this id.")
        was, holder.buildings = (
            holder.buildings,
            checked_limit(write.db, holder.role, limit.buildings),
        )
        subject = {"key" if isinstance(holder, Key) else "account": holder.uid}
        change = {"to": {"buildings": holder.buildings}, "was": {"buildings": was}}
        record_change(
            write,
            caller,
            "limit_changed",
            employee=None,
            door_id=None,
            **subject,
            **change,
        )
        return Limit(buildings=holder.buildings)
