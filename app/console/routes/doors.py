"""Doors: their settings and rules, their keys, and acting on them."""

import shlex
from urllib.parse import quote

from fastapi import APIRouter, Request, Response

from app.console.forms import Form, Sent, SentDigests, filled_in
from app.console.guards import Admin, Auditor
from app.console.lookup import person_meant
from app.console.questions import Question, is_agreed
from app.console.rendering import PageRoute, render, saved
from app.policy.roles import Role
from app.services.access import dry_run
from app.services.access.calibration import ENOUGH_VISITS, trade_off
from app.services.access.dry_run import CheckQuery
from app.services.audit.descriptions import Describer
from app.services.auth import keys
from app.services.core.errors import Invalid
from app.services.core.fields import parse_fields, time_zones
from app.services.doors import alarms, doors, kiosks, lockdown, remote_unlock
from app.services.doors.building_limits import is_limited, only_building
from app.services.doors.doors import DoorChanges, NewDoor, Rule
from app.services.doors.schedules import list_schedules
from app.services.operations.alarms import current_alarms
from app.services.people.groups import list_groups
from app.services.storage.store import Store
from app.web.dependencies import TheEngine, TheStore

router = APIRouter(route_class=PageRoute)
_RATES = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
_REMOVED = "/"  # no group can have this id


def show_key(request: Request, key: str, door_id: str | None, *, is_new: bool = False) -> Response:
    address = f"{request.url.replace(path='', query='')}/v1/"
    command = ["curl", "-H", f"Authorization: Bearer {key}"]
    if door_id:
        command += ["--data-binary", "@frame.jpg"]
    path = f"doors/{quote(door_id, safe='')}/access" if door_id else "employees"
    command.append(address + path)
    # A CompreFace key is a bare UUID, and goes into that client's settings.
    curl = shlex.join(command) if key.startswith("postern_") else None
    new_door = door_id if is_new else None
    return render(request, "parts/key.html", key=key, curl=curl, new_door=new_door)


@router.get("/doors")
def doors_page(request: Request, store: TheStore, user: Auditor, building: str = "") -> Response:
    is_a_part = bool(building) or is_limited(user)
    with only_building(store, building):
        found, on = doors.all_doors(store), current_alarms(store, doors_only=is_a_part)
    return render(
        request, "doors/doors.html", doors=found, alarms=on, kiosks=kiosks.list_kiosks(store)
    )


@router.get("/new-door")
def new_door_page(request: Request, store: TheStore, _: Admin) -> Response:
    zones = time_zones().values()
    return render(request, "doors/new_door.html", zones=zones)


@router.post("/new-door")
def create_door(request: Request, store: TheStore, user: Admin, door: Form[NewDoor]) -> Response:
    created = doors.create_door(store, user, door)
    return show_key(request, created.key, created.id, is_new=True)


@router.get("/doors/{door_id}")
def door_page(request: Request, engine: TheEngine, user: Auditor, door_id: str) -> Response:
    door, on = (
        doors.get_door(engine.store, door_id),
        current_alarms(engine.store, doors_only=is_limited(user)),
    )
    return render(
        request,
        "doors/door.html",
        door=door,
        alarms=[one for one in on if one.door_id in (door_id, None)],
        covered=_covered(engine.store, door.rules),
        removed=_REMOVED,
        now=engine.store.now(),
        enough_visits=ENOUGH_VISITS,
        costs=trade_off(engine, door_id, sorted({*_RATES, door.false_accept_rate}, reverse=True)),
        kiosks=[one for one in kiosks.list_kiosks(engine.store) if one.door_id == door_id],
        groups=list_groups(engine.store),
        schedules={schedule.id: schedule for schedule in list_schedules(engine.store)},
        zones=time_zones().values(),
    )


@router.post("/doors/{door_id}")
def change_door(
    store: TheStore, user: Admin, door_id: str, changes: Form[DoorChanges], seen: SentDigests
) -> None:
    doors.update_door(store, user, door_id, changes, seen)


@router.post("/doors/{door_id}/rules")
def set_rules(store: TheStore, user: Admin, door_id: str, sent: Sent, seen: SentDigests) -> None:
    rows = dict.fromkeys(zip(sent.get("group", []), sent.get("schedule", []), strict=False))
    if any(schedule and not group for group, schedule in rows):
        raise Invalid("invalid_field", "choose the group that these hours are for.", field="rules")
    rules = [
        {"group": group, "schedule": schedule or None}
        for group, schedule in rows
        if group not in ("", _REMOVED)
    ]
    changes = parse_fields({"rules": rules}, DoorChanges)
    _ask_if_covered(store, sent, doors.get_door(store, door_id).rules, changes.rules or [])
    doors.update_door(store, user, door_id, changes, seen)


def _covered(store: Store, rules: list[Rule]) -> list[Rule]:
    return doors.covered_rules(rules, {one.id for one in list_groups(store) if one.for_visitors})


def _ask_if_covered(store: Store, sent: Sent, before: list[Rule], rules: list[Rule]) -> None:
    old = _covered(store, before)
    new = [rule.model_dump() for rule in _covered(store, rules) if rule not in old]
    if new and not is_agreed(sent, new):
        text = (
            f"The rule for {Describer(store).value('rules', new)} keeps nobody out, because a "
            "wider rule admits them too. To narrow the door, change or remove the wider rule"
        )
        raise Question(text, "Keep both rules", new)


@router.delete("/doors/{door_id}/alarm")
def acknowledge(store: TheStore, user: Admin, door_id: str) -> None:
    alarms.acknowledge(store, user, door_id)


@router.post("/doors/{door_id}/hold")
def hold_open(
    store: TheStore, user: Admin, door_id: str, hold: Form[remote_unlock.NewHold]
) -> None:
    remote_unlock.hold_open(store, user, door_id, hold)


@router.delete("/doors/{door_id}/hold")
def end_hold(store: TheStore, user: Admin, door_id: str) -> None:
    remote_unlock.hold_open(store, user, door_id, None)


@router.delete("/doors/{door_id}")
def delete_door(request: Request, store: TheStore, user: Admin, door_id: str) -> Response:
    doors.delete_door(store, user, door_id)
    return saved(request, "/console/doors")


@router.get("/doors/{door_id}/check")
def check(request: Request, store: TheStore, _: Auditor, door_id: str) -> Response:
    asked = parse_fields(filled_in(request), CheckQuery)
    answer = dry_run.check(store, door_id, person_meant(store, asked.employee_id), asked.at)
    return render(request, "parts/check.html", answer=answer)


@router.post("/doors/{door_id}/key")
def add_key(request: Request, store: TheStore, user: Admin, door_id: str) -> Response:
    wanted = keys.NewKey(name=doors.get_door(store, door_id).name, role=Role.DOOR, door_id=door_id)
    return show_key(request, keys.create_key(store, user, wanted).key, door_id)


@router.post("/doors/{door_id}/unlock")
def unlock(request: Request, store: TheStore, user: Admin, door_id: str) -> Response:
    remote_unlock.unlock(store, user, door_id)
    return render(request, "parts/unlocked.html")


@router.api_route("/doors/{door_id}/lockdown", methods=["POST", "DELETE"])
def door_lockdown(request: Request, store: TheStore, user: Admin, door_id: str) -> None:
    lockdown.set_lockdown(store, user, door_id, active=request.method == "POST")


@router.api_route("/lockdown", methods=["POST", "DELETE"])
def site_lockdown(request: Request, store: TheStore, user: Admin) -> None:
    lockdown.set_lockdown(store, user, None, active=request.method == "POST")
