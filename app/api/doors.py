"""/v1/doors and /v1/calibration"""

from typing import Annotated, Self

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from app.api.bodies import documented, json_content, read_json
from app.api.callers import Admin, TheSite
from app.api.fields import Cursor, Id, Input, Limit, Listing, Name
from app.db.tables import Door
from app.policy.doors import LivenessMode, Mode
from app.services import doors
from app.services.calibration import DoorCalibration, calibration_report
from app.services.site import Site

router = APIRouter(prefix="/v1", tags=["Doors"])


class DoorSettings(Input):
    mode: Mode | None = None
    false_accept_rate: Annotated[float, Field(ge=1e-8, le=0.1)] | None = Field(
        None, description="The share of strangers' attempts to admit.", examples=[0.001]
    )
    liveness: LivenessMode | None = Field(None, examples=["off"])
    lockout: bool | None = Field(None, description="Only false, for now.", examples=[False])
    learn_templates: bool | None = Field(None, examples=[False])


class NewDoor(DoorSettings):
    id: Id = Field(examples=["front"])
    name: Name = Field(examples=["Front door"])


class DoorChanges(DoorSettings):
    name: Name | None = Field(None, examples=["Front door"])


class DoorOut(BaseModel):
    id: str = Field(examples=["front"])
    name: str = Field(examples=["Front door"])
    mode: Mode
    false_accept_rate: float = Field(examples=[0.001])
    liveness: LivenessMode
    lockout: bool = False
    learn_templates: bool
    warnings: list[str]

    @classmethod
    def of(cls, site: Site, door: Door, **more: object) -> Self:
        stored = {name: getattr(door, name) for name in cls.model_fields if hasattr(door, name)}
        return cls.model_validate(stored | more | {"warnings": doors.warnings_for(site, door)})


class NewDoorOut(DoorOut):
    key: str = Field(description="Shown only here.")


@router.post("/doors", status_code=201, openapi_extra=documented(json_content(NewDoor)))
async def create_door(request: Request, site: TheSite, actor: Admin) -> NewDoorOut:
    body = await read_json(request, NewDoor)
    changes = doors.DoorChanges(**body.model_dump(exclude={"id"}))
    door, key = await run_in_threadpool(doors.create_door, site, actor, body.id, changes)
    return NewDoorOut.of(site, door, key=key)


@router.get("/doors")
def list_doors(
    site: TheSite, _: Admin, cursor: Cursor = None, limit: Limit = 100
) -> Listing[DoorOut]:
    page = doors.list_doors(site, cursor, limit)
    return Listing(items=[DoorOut.of(site, door) for door in page.items], next=page.next)


@router.get("/doors/{door_id}")
def get_door(site: TheSite, _: Admin, door_id: str) -> DoorOut:
    return DoorOut.of(site, doors.get_door(site, door_id))


@router.patch("/doors/{door_id}", openapi_extra=documented(json_content(DoorChanges)))
async def change_door(request: Request, site: TheSite, actor: Admin, door_id: str) -> DoorOut:
    changes = doors.DoorChanges(**(await read_json(request, DoorChanges)).model_dump())
    door = await run_in_threadpool(doors.update_door, site, actor, door_id, changes)
    return DoorOut.of(site, door)


@router.delete("/doors/{door_id}", status_code=204)
def delete_door(site: TheSite, actor: Admin, door_id: str) -> None:
    """Its key stops working. Its events stay."""
    doors.delete_door(site, actor, door_id)


@router.get("/calibration")
def calibration(site: TheSite, _: Admin) -> Listing[DoorCalibration]:
    """For each door, the estimated shares of strangers admitted and of staff not granted."""
    return Listing(items=calibration_report(site), next=None)
