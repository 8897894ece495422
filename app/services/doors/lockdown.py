"""Lockdown, of one door, one building or the whole site."""

from pydantic import BaseModel, Field
from sqlalchemy import select

from app.db.tables.doors import Building, Door
from app.db.tables.site import SiteState
from app.policy.roles import Caller
from app.services.audit.chain import record_change
from app.services.doors.buildings import find_building
from app.services.doors.doors import find_door
from app.services.storage.store import Store

_REASONS = {True: "lockdown_on", False: "lockdown_off"}


class Lockdown(BaseModel):
    site: bool
    buildings: list[str]
    doors: list[str] = Field(description="Those in a lockdown of their own.")


def get_lockdown(store: Store) -> Lockdown:
    with store.database.reading() as db:
        doors = db.scalars(select(Door.id).where(Door.lockdown).order_by(Door.id)).all()
        locked = db.scalars(select(Building.id).where(Building.lockdown).order_by(Building.id))
        site = db.get_one(SiteState, 1).lockdown
        return Lockdown(site=site, buildings=list(locked), doors=list(doors))


def set_lockdown(store: Store, caller: Caller, door_id: str | None, *, active: bool) -> Lockdown:
    """Set one door's lockdown, or with None the site's. All kinds are independent."""
    with store.writing() as write:
        target = write.state if door_id is None else find_door(write.db, door_id)
        target.lockdown = active
        record_change(write, caller, _REASONS[active], door_id=door_id)
    return get_lockdown(store)


def set_building_lockdown(
    store: Store, caller: Caller, building_id: str, *, active: bool
) -> Lockdown:
    with store.writing() as write:
        find_building(write.db, building_id).lockdown = active
        record_change(write, caller, _REASONS[active], building=building_id)
    return get_lockdown(store)
