"""/v1/buildings and /v1/evacuation"""

from fastapi import APIRouter

from app.api.callers import Admin, Auditor, Staff
from app.api.lists import Listing
from app.services.doors import building_limits, buildings, evacuation, lockdown
from app.services.doors.building_limits import Limit
from app.services.doors.buildings import BuildingChanges, BuildingInfo, NewBuilding
from app.services.doors.evacuation import Evacuation, RollCall
from app.services.doors.lockdown import Lockdown
from app.web.bodies import Json, NoInput, Route
from app.web.dependencies import TheStore

router = APIRouter(prefix="/v1", tags=["Buildings"], route_class=Route)


@router.get("/buildings")
def list_buildings(store: TheStore, _: Staff) -> Listing[BuildingInfo]:
    return Listing(items=buildings.list_buildings(store))


@router.post("/buildings", status_code=201)
def create_building(store: TheStore, caller: Admin, building: Json[NewBuilding]) -> BuildingInfo:
    """Put a door in it through the door's `building`."""
    return buildings.create_building(store, caller, building)


@router.get("/buildings/{building_id}")
def get_building(store: TheStore, _: Staff, building_id: str) -> BuildingInfo:
    return buildings.get_building(store, building_id)


@router.patch("/buildings/{building_id}")
def change_building(
    store: TheStore, caller: Admin, building_id: str, changes: Json[BuildingChanges]
) -> BuildingInfo:
    return buildings.update_building(store, caller, building_id, changes)


@router.delete("/buildings/{building_id}", status_code=204)
def delete_building(store: TheStore, caller: Admin, building_id: str) -> None:
    buildings.delete_building(store, caller, building_id)


@router.post("/buildings/{building_id}/lockdown")
def lock_building_down(store: TheStore, caller: Admin, building_id: str) -> Lockdown:
    return lockdown.set_building_lockdown(store, caller, building_id, active=True)


@router.delete("/buildings/{building_id}/lockdown")
def end_building_lockdown(store: TheStore, caller: Admin, building_id: str, _: NoInput) -> Lockdown:
    return lockdown.set_building_lockdown(store, caller, building_id, active=False)


@router.get("/buildings/{building_id}/evacuation")
def building_roll_call(store: TheStore, caller: Auditor, building_id: str) -> RollCall:
    return evacuation.roll_call(store, caller, building_id)


@router.post("/buildings/{building_id}/evacuation")
def evacuate_building(store: TheStore, caller: Admin, building_id: str, _: NoInput) -> Evacuation:
    """Hold its doors open until this is ended. A door in lockdown stays locked."""
    return evacuation.set_evacuation(store, caller, building_id, active=True)


@router.delete("/buildings/{building_id}/evacuation")
def end_building_evacuation(store: TheStore, caller: Admin, building_id: str) -> Evacuation:
    return evacuation.set_evacuation(store, caller, building_id, active=False)


@router.get("/evacuation")
def roll_call(store: TheStore, caller: Auditor) -> RollCall:
    """For the doors that are in no building."""
    return evacuation.roll_call(store, caller, None)


@router.post("/evacuation")
def evacuate(store: TheStore, caller: Admin, _: NoInput) -> Evacuation:
    """Hold open the doors that are in no building."""
    return evacuation.set_evacuation(store, caller, None, active=True)


@router.delete("/evacuation")
def end_evacuation(store: TheStore, caller: Admin) -> Evacuation:
    return evacuation.set_evacuation(store, caller, None, active=False)


@router.put("/keys/{key_id}/buildings")
def limit_key(store: TheStore, caller: Admin, key_id: str, limit: Json[Limit]) -> Limit:
    """Limit an auditor's or an enroller's key to some buildings. Null lifts the limit."""
    return building_limits.set_limit(store, caller, key_id, limit)
