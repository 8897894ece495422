"""/v1/doors, /v1/lockdown, who may enter where, and /v1/calibration"""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.api.callers import Admin, Auditor
from app.api.lists import Cursor, Limit, Listing
from app.services.access import door_report, dry_run, reports, stopped
from app.services.access.calibration import DoorCalibration, calibration_report
from app.services.doors import alarms, doors, lockdown, remote_unlock
from app.services.doors.building_limits import only_building
from app.web.bodies import Json, NoInput, Route
from app.web.csv_exports import door_rights_csv, person_rights_csv
from app.web.dependencies import TheEngine, TheStore

router = APIRouter(prefix="/v1", tags=["Doors"], route_class=Route)


@router.post("/doors", status_code=201)
def create_door(store: TheStore, caller: Admin, door: Json[doors.NewDoor]) -> doors.CreatedDoor:
    return doors.create_door(store, caller, door)


@router.get("/doors")
def list_doors(
    store: TheStore,
    _: Auditor,
    cursor: Cursor = None,
    limit: Limit = 100,
    building: str | None = None,
) -> Listing[doors.DoorInfo]:
    return Listing(**vars(doors.list_doors(store, cursor, limit, building)))


@router.get("/doors/{door_id}")
def get_door(store: TheStore, _: Auditor, door_id: str) -> doors.DoorInfo:
    return doors.get_door(store, door_id)


@router.patch("/doors/{door_id}")
def change_door(
    store: TheStore, caller: Admin, door_id: str, changes: Json[doors.DoorChanges]
) -> doors.DoorInfo:
    return doors.update_door(store, caller, door_id, changes)


@router.delete("/doors/{door_id}", status_code=204)
def delete_door(store: TheStore, caller: Admin, door_id: str) -> None:
    """Its keys stop working. Its events stay."""
    doors.delete_door(store, caller, door_id)


@router.get("/doors/{door_id}/check")
def check(
    store: TheStore, _: Auditor, door_id: str, question: Annotated[dry_run.CheckQuery, Query()]
) -> dry_run.Check:
    """A dry run: could this person enter here then, and why?"""
    return dry_run.check(store, door_id, question.employee_id, question.at)


@router.get("/doors/{door_id}/people")
def people_at_door(
    store: TheStore, _: Auditor, door_id: str, cursor: Cursor = None, limit: Limit = 100
) -> Listing[reports.Right]:
    """Everyone whom its rules name, and whether their rights count now."""
    return Listing(**vars(reports.rights_at_door(store, door_id, cursor, limit)))


@router.get("/doors/{door_id}/people/export", response_class=Response)
def export_people_at_door(request: Request, _: Auditor, door_id: str) -> Response:
    return door_rights_csv(request, door_id)


@router.get("/employees/{employee_id}/doors")
def doors_of_person(store: TheStore, _: Auditor, employee_id: str) -> Listing[reports.Right]:
    return Listing(items=reports.rights_of_person(store, employee_id))


@router.get("/employees/{employee_id}/doors/export", response_class=Response)
def export_doors_of_person(request: Request, _: Auditor, employee_id: str) -> Response:
    return person_rights_csv(request, employee_id)


@router.get("/doors/{door_id}/report")
def report(
    store: TheStore, _: Auditor, door_id: str, days: Annotated[int, Query(ge=1, le=366)] = 30
) -> door_report.DoorReport:
    """How its real visits went, and what is wrong with its camera."""
    return door_report.door_report(store, door_id, days)


@router.get("/refusals")
def most_stopped(
    store: TheStore, caller: Auditor, limit: Limit = 50, building: str | None = None
) -> Listing[stopped.Stopped]:
    """The staff who were stopped on the largest share of their attempts in the last 30 days."""
    return Listing(items=stopped.most_stopped(store, caller, building, limit))


@router.post("/doors/{door_id}/unlock")
def unlock(store: TheStore, caller: Admin, door_id: str, _: NoInput) -> remote_unlock.Unlock:
    """Record a grant, for the door's controller to collect within 10 seconds."""
    return remote_unlock.unlock(store, caller, door_id)


@router.delete("/doors/{door_id}/alarm", status_code=204)
def acknowledge(store: TheStore, caller: Admin, door_id: str) -> None:
    """End the alarm of a door that was forced, and is closed again."""
    alarms.acknowledge(store, caller, door_id)


@router.post("/doors/{door_id}/hold")
def hold_open(
    store: TheStore, caller: Admin, door_id: str, hold: Json[remote_unlock.NewHold]
) -> remote_unlock.HeldOpen:
    """Keep it unlocked for a time. No faces are processed meanwhile."""
    return remote_unlock.hold_open(store, caller, door_id, hold)


@router.delete("/doors/{door_id}/hold")
def end_hold(store: TheStore, caller: Admin, door_id: str) -> remote_unlock.HeldOpen:
    return remote_unlock.hold_open(store, caller, door_id, None)


@router.post("/doors/{door_id}/lockdown")
def lock_door_down(store: TheStore, caller: Admin, door_id: str) -> lockdown.Lockdown:
    return lockdown.set_lockdown(store, caller, door_id, active=True)


@router.delete("/doors/{door_id}/lockdown")
def end_door_lockdown(
    store: TheStore, caller: Admin, door_id: str, _: NoInput
) -> lockdown.Lockdown:
    return lockdown.set_lockdown(store, caller, door_id, active=False)


@router.get("/lockdown")
def get_lockdown(store: TheStore, _: Auditor) -> lockdown.Lockdown:
    return lockdown.get_lockdown(store)


@router.post("/lockdown")
def lock_site_down(store: TheStore, caller: Admin) -> lockdown.Lockdown:
    """Every door denies everyone, until it is ended."""
    return lockdown.set_lockdown(store, caller, None, active=True)


@router.delete("/lockdown")
def end_site_lockdown(store: TheStore, caller: Admin, _: NoInput) -> lockdown.Lockdown:
    return lockdown.set_lockdown(store, caller, None, active=False)


@router.get("/calibration")
def calibration(
    engine: TheEngine, _: Auditor, building: str | None = None
) -> Listing[DoorCalibration]:
    """For each door, the shares of strangers admitted and of staff not granted."""
    with only_building(engine.store, building):
        return Listing(items=calibration_report(engine))
