"""Named weekly hours, which door rules share."""

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.tables.doors import Schedule
from app.policy.roles import Caller
from app.policy.schedules import Hours
from app.services.audit.chain import record_change
from app.services.core.edits import FormDigests, merge
from app.services.core.errors import Conflict, NotFound
from app.services.core.fields import Id, Name
from app.services.doors.rights import require_unused
from app.services.storage.store import Store


class NamedHours(Hours):
    name: Name = Field(examples=["Office hours"])


class ScheduleInfo(NamedHours):
    id: Id = Field(examples=["office"])


def list_schedules(store: Store) -> list[ScheduleInfo]:
    with store.database.reading() as db:
        rows = db.scalars(select(Schedule).order_by(Schedule.id))
        return [ScheduleInfo.model_validate(row) for row in rows]


def get_schedule(store: Store, schedule_id: str) -> ScheduleInfo:
    with store.database.reading() as db:
        return ScheduleInfo.model_validate(_find(db, schedule_id))


def create_schedule(store: Store, caller: Caller, wanted: ScheduleInfo) -> ScheduleInfo:
    with store.writing() as write:
        if write.db.get(Schedule, wanted.id):
            raise Conflict("schedule_exists", "a schedule already has this id.", field="id")
        write.db.add(Schedule(**(stored := wanted.model_dump(mode="json"))))
        record_change(write, caller, "schedule_created", to=stored)
    return wanted


def replace_schedule(
    store: Store,
    caller: Caller,
    schedule_id: str,
    hours: NamedHours,
    seen: FormDigests | None = None,
) -> ScheduleInfo:
    with store.writing() as write:
        was = ScheduleInfo.model_validate(_find(write.db, schedule_id)).model_dump(mode="json")
        stored = merge(hours, seen, was).model_dump(mode="json") | {"id": was["id"]}
        write.db.merge(Schedule(**stored))
        record_change(write, caller, "schedule_changed", to=stored, was=was)
    return ScheduleInfo.model_validate(stored)


def delete_schedule(store: Store, caller: Caller, schedule_id: str) -> None:
    with store.writing() as write:
        schedule = _find(write.db, schedule_id)
        require_unused(write.db, "schedule", schedule_id)
        write.db.delete(schedule)
        record_change(write, caller, "schedule_deleted", schedule=schedule_id)


def _find(db: Session, schedule_id: str) -> Schedule:
    if schedule := db.get(Schedule, schedule_id):
        return schedule
    raise NotFound("schedule_not_found", "No schedule has this id.")
