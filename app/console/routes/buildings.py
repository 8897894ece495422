"""Buildings, who is limited to them, and evacuation."""

from dataclasses import replace
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Request, Response

from app.console.forms import Form, Sent, SentDigests
from app.console.guards import Admin, Auditor
from app.console.rendering import PageRoute, render
from app.policy.roles import LIMITABLE, Role
from app.services.auth import accounts, keys
from app.services.auth.sign_ins import User
from app.services.core.fields import parse_fields, time_zones
from app.services.doors import building_limits, buildings, doors, evacuation, lockdown
from app.services.doors.buildings import BuildingChanges, NewBuilding
from app.services.storage.store import Store
from app.web.dependencies import TheStore

router = APIRouter(route_class=PageRoute)


@router.get("/buildings")
def buildings_page(request: Request, store: TheStore, user: Auditor) -> Response:
    holders: list[tuple[str, str, Role, list[str] | None]] = []
    if user.role is Role.ADMIN:
        holders += [(a.uid, a.username, a.role, a.buildings) for a in accounts.list_accounts(store)]
        live = (key for key in keys.list_keys(store) if not key.revoked_at)
        holders += [(key.id, f"{key.name} (key)", key.role, key.buildings) for key in live]
    return render(
        request,
        "doors/buildings.html",
        doors=doors.all_doors(store),
        zones=time_zones().values(),
        holders=[holder for holder in holders if holder[2] in LIMITABLE],
    )


@router.post("/buildings")
def create_building(store: TheStore, user: Admin, building: Form[NewBuilding]) -> None:
    buildings.create_building(store, user, building)


@router.post("/buildings/{building_id}")
def change_building(
    store: TheStore,
    user: Admin,
    building_id: str,
    changes: Form[BuildingChanges],
    seen: SentDigests,
) -> None:
    buildings.update_building(store, user, building_id, changes, seen)


@router.delete("/buildings/{building_id}")
def delete_building(store: TheStore, user: Admin, building_id: str) -> None:
    buildings.delete_building(store, user, building_id)


@router.api_route("/buildings/{building_id}/lockdown", methods=["POST", "DELETE"])
def building_lockdown(request: Request, store: TheStore, user: Admin, building_id: str) -> None:
    lockdown.set_building_lockdown(store, user, building_id, active=request.method == "POST")


@router.post("/limits/{holder_id}")
def set_limit(store: TheStore, user: Admin, holder_id: str, sent: Sent) -> None:
    ticked = [one for one in sent.get("buildings", []) if one]
    limit = parse_fields({"buildings": ticked or None}, building_limits.Limit)
    building_limits.set_limit(store, user, holder_id, limit)


@router.get("/evacuation")
def evacuation_page(request: Request, store: TheStore, user: Auditor) -> Response:
    return _roll_call(request, store, user, None)


@router.get("/buildings/{building_id}/evacuation")
def building_evacuation_page(
    request: Request, store: TheStore, user: Auditor, building_id: str
) -> Response:
    return _roll_call(request, store, user, building_id)


def _roll_call(request: Request, store: Store, user: User, building_id: str | None) -> Response:
    found = evacuation.roll_call(store, user, building_id)
    building = buildings.get_building(store, building_id) if building_id else None
    viewer = replace(user, zone=ZoneInfo(building.time_zone)) if building else user
    shown = {"roll": found, "building": building, "user": viewer, "now": store.now()}
    return render(request, "doors/evacuation.html", 200, **shown)


@router.api_route("/evacuation", methods=["POST", "DELETE"])
def evacuate(request: Request, store: TheStore, user: Admin) -> None:
    evacuation.set_evacuation(store, user, None, active=request.method == "POST")


@router.api_route("/buildings/{building_id}/evacuation", methods=["POST", "DELETE"])
def evacuate_building(request: Request, store: TheStore, user: Admin, building_id: str) -> None:
    evacuation.set_evacuation(store, user, building_id, active=request.method == "POST")
