"""/v1/doors, /v1/lockdown and /v1/calibration"""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from app.api.bodies import Route, json_of
from app.api.callers import Admin, Auditor, TheSite
from app.api.lists import Cursor, Limit, Listing
from app.services import control, doors
from app.services.calibration import DoorCalibration, calibration_report
from app.services.control import Lockdown
from app.services.doors import CreatedDoor, DoorChanges, DoorInfo, NewDoor
from app.services.fields import Id, Input, Moment

router = APIRouter(prefix="/v1", tags=["Doors"], route_class=Route)


class Question(Input):
    employee_id: Id
    at: Moment = Field(None, description="By default now. Without an offset, the door's time.")


@router.post("/doors", status_code=201)
def create_door(
    site: TheSite, caller: Admin, door: Annotated[NewDoor, json_of(NewDoor)]
) -> CreatedDoor:
    return doors.create_door(site, caller, door)


@router.get("/doors")
def list_doors(
    site: TheSite, _: Auditor, cursor: Cursor = None, limit: Limit = 100
) -> Listing[DoorInfo]:
    return Listing(**vars(doors.list_doors(site, cursor, limit)))


@router.get("/doors/{door_id}")
def get_door(site: TheSite, _: Auditor, door_id: str) -> DoorInfo:
    return doors.get_door(site, door_id)


@router.patch("/doors/{door_id}")
def change_door(
    site: TheSite,
    caller: Admin,
    door_id: str,
    changes: Annotated[DoorChanges, json_of(DoorChanges)],
) -> DoorInfo:
    return doors.update_door(site, caller, door_id, changes)


@router.delete("/doors/{door_id}", status_code=204)
def delete_door(site: TheSite, caller: Admin, door_id: str) -> None:
    """Its keys stop working. Its events stay."""
    doors.delete_door(site, caller, door_id)


@router.get("/doors/{door_id}/check")
def check(
    site: TheSite, _: Auditor, door_id: str, question: Annotated[Question, Query()]
) -> control.Check:
    """A dry run: could this person enter here then, and why?"""
    return control.check(site, door_id, question.employee_id, question.at)


@router.post("/doors/{door_id}/unlock")
def unlock(site: TheSite, caller: Admin, door_id: str) -> control.Unlock:
    """Record a grant, for the door's controller to collect within 10 seconds."""
    return control.unlock(site, caller, door_id)


@router.post("/doors/{door_id}/lockdown")
def lock_door_down(site: TheSite, caller: Admin, door_id: str) -> Lockdown:
    return control.set_lockdown(site, caller, door_id, active=True)


@router.delete("/doors/{door_id}/lockdown")
def end_door_lockdown(site: TheSite, caller: Admin, door_id: str) -> Lockdown:
    return control.set_lockdown(site, caller, door_id, active=False)


@router.get("/lockdown")
def get_lockdown(site: TheSite, _: Auditor) -> Lockdown:
    return control.get_lockdown(site)


@router.post("/lockdown")
def lock_site_down(site: TheSite, caller: Admin) -> Lockdown:
    """Every door denies everyone, until it is ended."""
    return control.set_lockdown(site, caller, None, active=True)


@router.delete("/lockdown")
def end_site_lockdown(site: TheSite, caller: Admin) -> Lockdown:
    return control.set_lockdown(site, caller, None, active=False)


@router.get("/calibration")
def calibration(site: TheSite, _: Auditor) -> Listing[DoorCalibration]:
    """For each door, the estimated shares of strangers admitted and of staff not granted."""
    return Listing(items=calibration_report(site))
