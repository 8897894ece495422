"""An evacuation holds a building's doors open. `None` stands for the doors in no building."""

from datetime import datetime, time
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.db.tables.audit import Event
from app.db.tables.doors import Door
from app.db.tables.people import Employee
from app.policy.health import BADGE_PASSED, EVACUATION_BEGAN, EVACUATION_ENDED
from app.policy.outcomes import Decision
from app.policy.roles import Caller
from app.services.audit import oversight
from app.services.audit.chain import record_change
from app.services.audit.local_time import site_zone
from app.services.doors.buildings import find_building
from app.services.storage.store import Store


class Entrant(BaseModel):
    employee_id: str
    name: str
    is_visitor: bool
    host: str | None = Field(description="A visitor's host, by name.")
    door_name: str
    entered_at: datetime = Field(description="Their latest entry.")


class Evacuation(BaseModel):
    active: bool


class RollCall(Evacuation):
    """Who entered today. Postern does not see anyone leave, or come in behind someone else."""

    since: datetime
    people: list[Entrant]
    erased: int = Field(description="People who entered, and whose records are erased.")


def set_evacuation(
    store: Store, caller: Caller, building_id: str | None, *, active: bool
) -> Evacuation:
    with store.writing() as write:
        for door in _doors(write.db, building_id):
            door.evacuation = "button" if active else None
            if not active:  # a contact that is still active begins it again
                door.faults = {k: v for k, v in door.faults.items() if k != EVACUATION_BEGAN}
        what = EVACUATION_BEGAN if active else EVACUATION_ENDED
        record_change(write, caller, what, building=building_id)
    return Evacuation(active=active)


def follow_contacts(db: Session, building_id: str | None) -> None:
    """Hold the doors open while any of the building's contacts is active."""
    doors = _doors(db, building_id)
    is_active = any(EVACUATION_BEGAN in door.faults for door in doors)
    for door in doors:
        if door.evacuation != "button":
            door.evacuation = "contact" if is_active else None


def roll_call(store: Store, caller: Caller, building_id: str | None) -> RollCall:
    zone = site_zone(store) or ZoneInfo("UTC")
    with store.database.reading() as db:
        doors = {door.id: door for door in _doors(db, building_id)}
        zone = ZoneInfo(find_building(db, building_id).time_zone) if building_id else zone
        since = datetime.combine(store.now().astimezone(zone), time(), zone)
        entered = (Event.decision == Decision.GRANT) | (Event.reason == BADGE_PASSED)
        # concat() makes SQLite use the index of times, and not read the whole log.
        latest = select(func.max(Event.number)).group_by(Event.employee_uid.concat(""))
        latest = latest.where(Event.time >= since, Event.door_id.concat("").in_(doors), entered)
        entries = select(Event.employee_uid, Event.door_id, Event.time).where(
            Event.number.in_(latest), Event.employee_uid.is_not(None)
        )
        rows = db.execute(entries).all()
        # On the connection, so that a limited caller also gets those whose rights have changed.
        people = select(
            Employee.uid, Employee.id, Employee.name, Employee.is_visitor, Employee.host_uid
        )
        known = {one.uid: one for one in db.connection().execute(people)}
    entrants = [
        Entrant(
            employee_id=who.id,
            name=who.name,
            is_visitor=who.is_visitor,
            host=known[who.host_uid].name if who.host_uid in known else None,
            door_name=doors[str(door_id)].name,
            entered_at=at,
        )
        for uid, door_id, at in rows
        if (who := known.get(str(uid)))
    ]
    oversight.record_view(store, caller, "roll_call_viewed", building=building_id)
    return RollCall(
        active=any(door.evacuation for door in doors.values()),
        since=since,
        people=sorted(entrants, key=lambda one: one.name.casefold()),
        erased=len(rows) - len(entrants),
    )


def _doors(db: Session, building_id: str | None) -> list[Door]:
    if building_id:
        find_building(db, building_id)
    return list(db.scalars(select(Door).filter_by(building=building_id)))
