"""Buildings, which group doors for lockdown, evacuation and reports."""

from pydantic import BaseModel, Field
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from app.db.tables.doors import Building, Door
from app.policy.roles import Caller
from app.services.audit.chain import record_change
from app.services.core.edits import FormDigests, merge
from app.services.core.errors import Conflict, NotFound
from app.services.core.fields import Id, Input, Name, ZoneName
from app.services.storage.store import Store


class BuildingChanges(Input):
    """Null leaves a setting as it is."""

    name: Name | None = Field(None, examples=["North"])
    time_zone: ZoneName | None = Field(None, description="Its doors follow.", examples=["UTC"])


class NewBuilding(Input):
    id: Id = Field(examples=["north"])
    name: Name = Field(examples=["North"])
    time_zone: ZoneName = Field("UTC", description="A door takes it when it joins.")


class BuildingInfo(BaseModel, from_attributes=True):
    id: str
    name: str
    time_zone: str
    lockdown: bool


def find_building(db: Session, building_id: str) -> Building:
    if building := db.get(Building, building_id):
        return building
    raise NotFound("building_not_found", "No building has this id.")


def list_buildings(store: Store) -> list[BuildingInfo]:
    with store.database.reading() as db:
        rows = db.scalars(select(Building).order_by(Building.name, Building.id))
        return [BuildingInfo.model_validate(row) for row in rows]


def get_building(store: Store, building_id: str) -> BuildingInfo:
    with store.database.reading() as db:
        return BuildingInfo.model_validate(find_building(db, building_id))


def create_building(store: Store, caller: Caller, wanted: NewBuilding) -> BuildingInfo:
    with store.writing() as write:
        if write.db.get(Building, wanted.id):
            raise Conflict("building_exists", "a building already has this id.", field="id")
        write.db.add(building := Building(**dict(wanted), lockdown=False))
        settings = wanted.model_dump(exclude={"id"})
        record_change(write, caller, "building_created", building=wanted.id, to=settings)
        return BuildingInfo.model_validate(building)


def update_building(
    store: Store,
    caller: Caller,
    building_id: str,
    changes: BuildingChanges,
    seen: FormDigests | None = None,
) -> BuildingInfo:
    with store.writing() as write:
        building = find_building(write.db, building_id)
        was = {"name": building.name, "time_zone": building.time_zone}
        to = was | merge(changes, seen, was).model_dump(exclude_none=True)
        building.name, building.time_zone = to["name"], to["time_zone"]
        in_its_zone = update(Door).filter_by(building=building.id, time_zone=was["time_zone"])
        write.db.execute(in_its_zone.values(time_zone=building.time_zone))
        record_change(write, caller, "building_changed", building=building.id, to=to, was=was)
        return BuildingInfo.model_validate(building)


def delete_building(store: Store, caller: Caller, building_id: str) -> None:
    with store.writing() as write:
        building = find_building(write.db, building_id)
        its_doors = select(Door.id).filter_by(building=building.id).order_by(Door.id)
        if doors := write.db.scalars(its_doors).all():
            detail = f"These doors are in it: {', '.join(doors)}. Move them first."
            raise Conflict("in_use", detail, doors=doors)
        write.db.delete(building)
        record_change(write, caller, "building_deleted", building=building.id, name=building.name)
