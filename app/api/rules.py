"""/v1/groups and /v1/schedules"""

from typing import Annotated

from fastapi import APIRouter

from app.api.bodies import Route, json_of
from app.api.callers import Admin, Auditor, Staff, TheSite
from app.api.lists import Listing
from app.services import groups, schedules
from app.services.groups import GroupChanges, GroupInfo, NewGroup
from app.services.schedules import NamedHours, ScheduleInfo

router = APIRouter(prefix="/v1", tags=["Groups and schedules"], route_class=Route)


@router.get("/groups")
def list_groups(site: TheSite, _: Staff) -> Listing[GroupInfo]:
    return Listing(items=groups.list_groups(site))


@router.post("/groups", status_code=201)
def create_group(
    site: TheSite, caller: Admin, group: Annotated[NewGroup, json_of(NewGroup)]
) -> GroupInfo:
    """Put people in it through each employee's `groups`."""
    return groups.create_group(site, caller, group)


@router.patch("/groups/{group_id}")
def rename_group(
    site: TheSite,
    caller: Admin,
    group_id: str,
    changes: Annotated[GroupChanges, json_of(GroupChanges)],
) -> GroupInfo:
    return groups.rename_group(site, caller, group_id, changes)


@router.delete("/groups/{group_id}", status_code=204)
def delete_group(site: TheSite, caller: Admin, group_id: str) -> None:
    groups.delete_group(site, caller, group_id)


@router.get("/schedules")
def list_schedules(site: TheSite, _: Auditor) -> Listing[ScheduleInfo]:
    return Listing(items=schedules.list_schedules(site))


@router.post("/schedules", status_code=201)
def create_schedule(
    site: TheSite, caller: Admin, schedule: Annotated[ScheduleInfo, json_of(ScheduleInfo)]
) -> ScheduleInfo:
    return schedules.create_schedule(site, caller, schedule)


@router.get("/schedules/{schedule_id}")
def get_schedule(site: TheSite, _: Auditor, schedule_id: str) -> ScheduleInfo:
    return schedules.get_schedule(site, schedule_id)


@router.put("/schedules/{schedule_id}")
def replace_schedule(
    site: TheSite,
    caller: Admin,
    schedule_id: str,
    hours: Annotated[NamedHours, json_of(NamedHours)],
) -> ScheduleInfo:
    return schedules.replace_schedule(site, caller, schedule_id, hours)


@router.delete("/schedules/{schedule_id}", status_code=204)
def delete_schedule(site: TheSite, caller: Admin, schedule_id: str) -> None:
    schedules.delete_schedule(site, caller, schedule_id)
