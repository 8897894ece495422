"""Doors: their settings and rules, their keys, and acting on them."""

import shlex
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Request, Response

from app.api.callers import TheSite
from app.api.doors import Question
from app.console.forms import Sent, filled_in, form_of
from app.console.guards import Admin, Auditor
from app.console.pages import render, saved
from app.policy.roles import Role
from app.services import control, doors, keys, kiosks
from app.services.calibration import trade_off
from app.services.doors import DoorChanges, NewDoor
from app.services.fields import parse_fields
from app.services.groups import list_groups
from app.services.keys import NewKey
from app.services.overview import is_silent
from app.services.schedules import list_schedules

router = APIRouter()
_RATES = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)


def show_key(request: Request, key: str, door_id: str | None, *, is_new: bool = False) -> Response:
    address = f"{request.url.replace(path='', query='')}/v1/"
    command = ["curl", "-H", f"Authorization: Bearer {key}"]
    if door_id:
        command += [
            "--data-binary",
            "@frame.jpg",
            f"{address}doors/{quote(door_id, safe='')}/access",
        ]
    else:
        command.append(f"{address}employees")
    # A CompreFace key is a bare UUID, and goes into that client's settings.
    curl = shlex.join(command) if key.startswith("postern_") else None
    new_door = door_id if is_new else None
    return render(request, "parts/key.html", key=key, curl=curl, new_door=new_door)


@router.get("/doors")
def doors_page(request: Request, site: TheSite, _: Auditor) -> Response:
    found = doors.all_doors(site)
    silent = {door.id for door in found if is_silent(door, site.now())}
    return render(request, "doors.html", doors=found, silent=silent)


@router.get("/new-door")
def new_door_page(request: Request, site: TheSite, _: Admin) -> Response:
    zones = doors.time_zones().values()
    return render(request, "new_door.html", zones=zones, has_liveness=bool(site.liveness))


@router.post("/new-door")
def create_door(
    request: Request, site: TheSite, user: Admin, door: Annotated[NewDoor, form_of(NewDoor)]
) -> Response:
    created = doors.create_door(site, user, door)
    return show_key(request, created.key, created.id, is_new=True)


@router.get("/doors/{door_id}")
def door_page(request: Request, site: TheSite, _: Auditor, door_id: str) -> Response:
    door = doors.get_door(site, door_id)
    return render(
        request,
        "door.html",
        door=door,
        is_silent=is_silent(door, site.now()),
        costs=trade_off(site, door_id, sorted({*_RATES, door.false_accept_rate}, reverse=True)),
        groups=list_groups(site),
        schedules={schedule.id: schedule for schedule in list_schedules(site)},
        zones=doors.time_zones().values(),
        has_liveness=bool(site.liveness),
    )


@router.post("/doors/{door_id}")
def change_door(
    request: Request,
    site: TheSite,
    user: Admin,
    door_id: str,
    changes: Annotated[DoorChanges, form_of(DoorChanges)],
) -> Response:
    doors.update_door(site, user, door_id, changes)
    return saved(request)


@router.post("/doors/{door_id}/rules")
def set_rules(request: Request, site: TheSite, user: Admin, door_id: str, sent: Sent) -> Response:
    rows = dict.fromkeys(zip(sent.get("group", []), sent.get("schedule", []), strict=False))
    rules = [{"group": group, "schedule": schedule or None} for group, schedule in rows if group]
    doors.update_door(site, user, door_id, parse_fields({"rules": rules}, DoorChanges))
    return saved(request)


@router.delete("/doors/{door_id}")
def delete_door(request: Request, site: TheSite, user: Admin, door_id: str) -> Response:
    doors.delete_door(site, user, door_id)
    return saved(request, "/console/doors")


@router.get("/doors/{door_id}/check")
def check(request: Request, site: TheSite, _: Auditor, door_id: str) -> Response:
    asked = parse_fields(filled_in(request), Question)
    answer = control.check(site, door_id, asked.employee_id, asked.at)
    return render(request, "parts/check.html", answer=answer)


@router.post("/doors/{door_id}/key")
def add_key(request: Request, site: TheSite, user: Admin, door_id: str) -> Response:
    wanted = NewKey(name=doors.get_door(site, door_id).name, role=Role.DOOR, door_id=door_id)
    return show_key(request, keys.create_key(site, user, wanted).key, door_id)


@router.post("/doors/{door_id}/kiosk")
def kiosk_code(request: Request, site: TheSite, user: Admin, door_id: str) -> Response:
    return render(request, "parts/kiosk_code.html", code=kiosks.pairing_code(site, user, door_id))


@router.post("/doors/{door_id}/unlock")
def unlock(request: Request, site: TheSite, user: Admin, door_id: str) -> Response:
    control.unlock(site, user, door_id)
    return render(request, "parts/unlocked.html")


@router.api_route("/doors/{door_id}/lockdown", methods=["POST", "DELETE"])
def door_lockdown(request: Request, site: TheSite, user: Admin, door_id: str) -> Response:
    control.set_lockdown(site, user, door_id, active=request.method == "POST")
    return saved(request)


@router.api_route("/lockdown", methods=["POST", "DELETE"])
def site_lockdown(request: Request, site: TheSite, user: Admin) -> Response:
    control.set_lockdown(site, user, None, active=request.method == "POST")
    return saved(request)
