"""Creating, changing and removing doors."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import BaseModel, Field
from sqlalchemy import Select, bindparam, select
from sqlalchemy.orm import Session, load_only

from app.db.tables.auth import Key
from app.db.tables.doors import Building, Door, Schedule
from app.db.tables.people import Group
from app.db.tables.site import SiteState
from app.policy.doors import DEFAULT_RATES, LivenessMode, Mode
from app.policy.lockout import StrangerRun
from app.policy.rights import EVERYONE
from app.policy.roles import Caller, Role
from app.services.audit.chain import record_change
from app.services.audit.names import key_name
from app.services.auth.keys import NewKey, issue_key
from app.services.core.edits import FormDigests, merge
from app.services.core.errors import Conflict, Invalid, NotFound
from app.services.core.fields import Id, Input, Name, OptionalId, ZoneName
from app.services.core.paging import Order, Page
from app.services.doors import liveness, visits
from app.services.doors.buildings import find_building
from app.services.doors.camera_warnings import camera_warnings
from app.services.doors.held_open import Hold, why_held_open
from app.services.doors.rights import LockdownScope, lockdown_scope
from app.services.storage.store import Store, Write

_BY_ID = select(Door).where(Door.id == bindparam("id"))
_CLEARABLE = {"building", "open_schedule"}


class Rule(Input):
    group: Id = Field(examples=[EVERYONE])
    schedule: Id | None = Field(None, description="Null for all hours.", examples=[None])


class DoorChanges(Input):
    """Null clears `building` and `open_schedule`, and leaves any other setting as it is."""

    name: Name | None = Field(None, examples=["Front door"])
    mode: Mode | None = None
    false_accept_rate: Annotated[float, Field(ge=1e-8, le=0.1)] | None = Field(
        None, description="The share of strangers' attempts to admit.", examples=[0.001]
    )
    liveness: LivenessMode | None = Field(None, examples=["off"])
    allow_badge_and_pin: bool | None = Field(
        None, description="At a `badge_and_face` door, for a face that fails.", examples=[False]
    )
    lockout: bool | None = Field(None, examples=[True])
    learn_templates: bool | None = Field(None, examples=[False])
    time_zone: ZoneName | None = Field(None, examples=["UTC"])
    rules: list[Rule] | None = Field(None, max_length=200, description="Any one admits.")
    building: OptionalId = Field(None, examples=[None])
    open_schedule: OptionalId = Field(None, description="It stands open then.", examples=[None])
    open_after_entry: bool | None = Field(None, description="Only once an employee has entered.")
    evacuation_contact: bool | None = Field(
        None, description="Its controller's contact may open every door of its building."
    )


class NewDoor(DoorChanges):
    id: Id = Field(examples=["front"])
    name: Name = Field(examples=["Front door"])


class DoorInfo(BaseModel):
    id: str = Field(examples=["front"])
    name: str = Field(examples=["Front door"])
    mode: Mode
    false_accept_rate: float = Field(examples=[0.001])
    liveness: LivenessMode
    allow_badge_and_pin: bool
    lockout: bool
    learn_templates: bool
    time_zone: str
    rules: list[Rule]
    building: str | None
    open_schedule: str | None
    open_after_entry: bool
    open_until: datetime | None
    evacuation_contact: bool
    held_open: Hold | None = Field(description="Why it stands open now, if it does.")
    lockdown: bool = Field(description="This door's own.")
    lockdown_scope: LockdownScope | None = Field(description="The widest that it is under.")
    asks_for_badges: bool = Field(description="For now, after a run of strangers.")
    last_heartbeat_at: datetime | None
    warnings: list[str]

    @classmethod
    def of(cls, store: Store, db: Session, door: Door, **more: object) -> Self:
        stored = {name: getattr(door, name) for name in cls.model_fields if hasattr(door, name)}
        warnings = warnings_for(store, db, door)
        derived = {"warnings": warnings, "asks_for_badges": asks_for_badges(door, store.now())}
        state = db.get_one(SiteState, 1)
        stored["held_open"] = why_held_open(db, state, door, store.now())
        stored["lockdown_scope"] = lockdown_scope(state, door)
        return cls.model_validate(stored | derived | more)


class CreatedDoor(DoorInfo):
    key: str = Field(description="Shown only here.")


def find_door(db: Session, door_id: str) -> Door:
    if door := db.scalar(_BY_ID, {"id": door_id}):
        return door
    raise NotFound("door_not_found", "No door has this id.")


def asks_for_badges(door: Door, now: datetime) -> bool:
    return door.lockout and StrangerRun(door.stranger_times).asks_for_badges(now)


def get_door(store: Store, door_id: str) -> DoorInfo:
    with store.database.reading() as db:
        return DoorInfo.of(store, db, find_door(db, door_id))


def list_doors(
    store: Store, cursor: str | None, limit: int, building: str | None = None
) -> Page[DoorInfo]:
    with store.database.reading() as db:
        return Order(Door.id).page(
            _doors_in(db, building),
            cursor,
            limit,
            lambda page: [DoorInfo.of(store, db, one) for one in db.scalars(page)],
        )


def all_doors(store: Store, building: str | None = None) -> list[DoorInfo]:
    with store.database.reading() as db:
        return [
            DoorInfo.of(store, db, door)
            for door in db.scalars(_doors_in(db, building).order_by(Door.name))
        ]


def door_names(store: Store) -> list[Door]:
    """Their ids and names alone, without the cost of their warnings."""
    with store.database.reading() as db:
        return list(
            db.scalars(select(Door).options(load_only(Door.id, Door.name)).order_by(Door.name))
        )


def _doors_in(db: Session, building: str | None) -> Select[Door]:
    every = select(Door)
    return every.filter_by(building=find_building(db, building).id) if building else every


def create_door(store: Store, caller: Caller, wanted: NewDoor) -> CreatedDoor:
    door = Door(id=wanted.id, mode=Mode.FACE, false_accept_rate=DEFAULT_RATES[Mode.FACE])
    door.liveness, door.allow_badge_and_pin = LivenessMode.ENFORCE, False
    door.learn_templates, door.lockout, door.is_rate_chosen = False, True, False
    door.time_zone, door.rules = "UTC", [Rule(group=EVERYONE).model_dump()]
    with store.writing() as write:
        settings = _apply(store, write.db, door, wanted)
        if write.db.scalar(select(Door.uid).where(Door.id == door.id)):
            raise Conflict("door_exists", "a door already has this id.", field="id")
        write.db.add(door)
        write.db.flush()
        record_change(write, caller, "door_created", door_id=door.id, to=settings)
        issued = issue_key(write, caller, NewKey(name=door.name, role=Role.DOOR, door_id=door.id))
        return CreatedDoor.of(store, write.db, door, key=issued.key)


def update_door(
    store: Store,
    caller: Caller,
    door_id: str,
    changes: DoorChanges,
    seen: FormDigests | None = None,
) -> DoorInfo:
    with store.writing() as write:
        door = find_door(write.db, door_id)
        before = {name: getattr(door, name) for name in DoorChanges.model_fields}
        settings = _apply(store, write.db, door, merge(changes, seen, before))
        write.db.expire(door, ["building_row"])
        was = {name: before[name] for name in settings}
        record_change(write, caller, "door_changed", door_id=door_id, to=settings, was=was)
        return DoorInfo.of(store, write.db, door)


def delete_door(store: Store, caller: Caller, door_id: str) -> None:
    with store.writing() as write:
        remove_door(write, caller, find_door(write.db, door_id))


def remove_door(write: Write, caller: Caller, door: Door) -> None:
    """Its keys go with it. The event keeps their names and its own, for their earlier events."""
    own_keys = write.db.scalars(select(Key).filter_by(door_uid=door.uid))
    keys = {key.uid: key_name(key) for key in own_keys}
    visits.end_visits_at(write, door.uid)
    write.db.delete(door)
    record_change(write, caller, "door_deleted", door_id=door.id, name=door.name, keys=keys)


def warnings_for(store: Store, db: Session, door: Door) -> list[str]:
    warnings = liveness.warnings_for(store, door)
    if door.time_zone == "UTC" and any(
        [door.open_schedule, *(rule["schedule"] for rule in door.rules)]
    ):
        warnings.append("Its schedules are read in UTC. Set its time zone to use local time.")
    if not door.rules:
        warnings.append("It has no rules, so it admits nobody.")
    rules = [Rule(**rule) for rule in door.rules]
    for_visitors = select(Group.id).filter_by(for_visitors=True)
    if len(rules) > 1 and covered_rules(rules, set(db.scalars(for_visitors))):
        warnings.append("One of its rules keeps nobody out, because a wider rule admits them too.")
    return warnings + list(camera_warnings(db, door.id, store.now()).values())


def covered_rules(rules: list[Rule], for_visitors: set[str]) -> list[Rule]:
    """The rules that make no difference, because another admits their people at those hours."""

    def covers(wider: Rule, rule: Rule) -> bool:
        has_them = wider.group == EVERYONE and rule.group not in for_visitors
        return (has_them or wider.group == rule.group) and wider.schedule in (None, rule.schedule)

    return [rule for rule in rules if any(one != rule and covers(one, rule) for one in rules)]


def _apply(store: Store, db: Session, door: Door, changes: DoorChanges) -> dict[str, object]:
    if changes.liveness and changes.liveness != door.liveness:
        liveness.require_weights(store, changes.liveness)
    for rule in changes.rules or []:
        if rule.group != EVERYONE and not db.get(Group, rule.group):
            raise Invalid("unknown_group", f"no group is '{rule.group}'.", field="rules")
        if rule.schedule and not db.get(Schedule, rule.schedule):
            detail = f"no schedule is '{rule.schedule}'."
            raise Invalid("unknown_schedule", detail, field="rules")
    given = changes.model_dump(mode="json", exclude={"id"})
    settings = {name: value for name, value in given.items() if value is not None}
    settings |= {name: given[name] for name in _CLEARABLE & changes.model_fields_set}
    if changes.open_schedule and not db.get(Schedule, changes.open_schedule):
        detail = f"no schedule is '{changes.open_schedule}'."
        raise Invalid("unknown_schedule", detail, field="open_schedule")
    if settings.get("building", door.building) != door.building:
        door.evacuation = None
        settings = _building_defaults(db, changes.building) | settings
    door.is_rate_chosen |= changes.false_accept_rate is not None
    if changes.mode and changes.mode != door.mode and not door.is_rate_chosen:
        settings["false_accept_rate"] = DEFAULT_RATES[changes.mode]
    for name, value in settings.items():
        setattr(door, name, value)
    if door.learn_templates and door.liveness == LivenessMode.OFF:
        detail = "templates learn only from live frames, so liveness must be on."
        raise Invalid("liveness_required", detail, field="learn_templates")
    return settings


def _building_defaults(db: Session, building_id: str | None) -> dict[str, object]:
    if not building_id:
        return {}
    if not (building := db.get(Building, building_id)):
        raise Invalid("unknown_building", f"no building is '{building_id}'.", field="building")
    return {"time_zone": building.time_zone}
