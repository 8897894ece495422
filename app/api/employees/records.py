"""/v1/employees"""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from app.api.callers import Admin, Enroller, Staff
from app.api.lists import Listing, Paging
from app.services.core.errors import Invalid
from app.services.directory import users
from app.services.doors.building_limits import only_building
from app.services.people import changes, employees, enrolment, erasure, export
from app.services.people.changes import RecordChanges
from app.services.people.employees import EmployeeFilter, Profile
from app.services.people.enrolment import Enrolment, MorePhotos, NewEmployee, NewFace
from app.web.bodies import Json, Route, documented, form_content, read_form
from app.web.dependencies import Hasher, TheEngine, TheStore
from app.web.downloads import person_zip
from app.web.queues import Queued

router = APIRouter(prefix="/v1/employees", tags=["Employees"], route_class=Route)
PHOTOS = {"photos": range(1, enrolment.MAX_PHOTOS + 1)}
_MORE_PHOTOS = documented(form_content(MorePhotos, PHOTOS))
ANY_PHOTOS = {"photos": range(enrolment.MAX_PHOTOS + 1)}


class EmployeeQuery(Paging, EmployeeFilter):
    building: str | None = Field(None, description="Without those whom only other buildings admit.")


@router.post("", status_code=201, openapi_extra=documented(form_content(NewEmployee, ANY_PHOTOS)))
async def enrol(request: Request, engine: TheEngine, caller: Enroller, _: Queued) -> Enrolment:
    """From 1 to 10 photos, with consent; from a badge and a PIN; or from just an id and a name."""
    person, uploads = await read_form(request, NewEmployee, ANY_PHOTOS)
    # Half of a way in is a mistake, unless an invitation can bring the rest.
    if bool(person.badge) != bool(person.pin) and not (uploads["photos"] or person.email):
        detail = "send 1 to 10; or both a badge and a PIN; or an email, to invite them."
        raise Invalid("missing_photo", detail, field="photos")
    return await run_in_threadpool(enrolment.enrol, engine, caller, person, uploads["photos"])


@router.get("")
def list_employees(
    store: TheStore, _: Staff, query: Annotated[EmployeeQuery, Query()]
) -> Listing[Profile]:
    with only_building(store, query.building):
        return Listing(**vars(employees.list_employees(store, query, query.cursor, query.limit)))


@router.get("/{employee_id}")
def get_employee(store: TheStore, _: Staff, employee_id: str) -> Profile:
    return employees.get_employee(store, employee_id)


@router.patch("/{employee_id}")
def change_employee(
    store: TheStore, hasher: Hasher, caller: Enroller, employee_id: str, body: Json[RecordChanges]
) -> Profile:
    """An enroller may change the name and email, and give their own new people a badge or PIN."""
    return changes.update_employee(store, hasher, caller, employee_id, body)


@router.delete("/{employee_id}", status_code=204)
def erase_employee(engine: TheEngine, caller: Admin, employee_id: str) -> None:
    """Erase the person and all their biometrics. Their events stay, and name nobody."""
    erasure.erase_employee(engine, caller, employee_id)


@router.post("/{employee_id}/photos", status_code=201, openapi_extra=_MORE_PHOTOS)
async def add_photos(
    request: Request, engine: TheEngine, caller: Enroller, _: Queued, employee_id: str
) -> Enrolment:
    """Each photo must match those already enrolled."""
    more, uploads = await read_form(request, MorePhotos, PHOTOS)
    arguments = (engine, caller, employee_id, more, uploads["photos"])
    return await run_in_threadpool(enrolment.add_photos, *arguments)


@router.put("/{employee_id}/photos", openapi_extra=documented(form_content(NewFace, PHOTOS)))
async def replace_face(
    request: Request, engine: TheEngine, caller: Admin, _: Queued, employee_id: str
) -> Enrolment:
    """Erase their face, if they have one, and enrol these photos instead."""
    face, uploads = await read_form(request, NewFace, PHOTOS)
    arguments = (engine, caller, employee_id, face, uploads["photos"])
    return await run_in_threadpool(enrolment.replace_face, *arguments)


@router.delete("/{employee_id}/photos/{photo_id}", status_code=204)
def delete_photo(engine: TheEngine, caller: Admin, employee_id: str, photo_id: str) -> None:
    enrolment.delete_photo(engine, caller, employee_id, photo_id)


@router.delete("/{employee_id}/learned", status_code=204)
def forget_learned(engine: TheEngine, caller: Admin, employee_id: str) -> None:
    """Delete the photos that their template has learned at doors."""
    enrolment.forget_learned(engine, caller, employee_id)


@router.post("/{employee_id}/lost-badge")
def report_badge_lost(store: TheStore, caller: Admin, employee_id: str) -> Profile:
    """Their badge stops working, and is denied as `badge_lost`."""
    return changes.report_badge_lost(store, caller, employee_id)


@router.post("/{employee_id}/match")
def decide_match(
    engine: TheEngine, caller: Admin, employee_id: str, match: Json[users.Match]
) -> Profile:
    """Say whether this person from the directory is the earlier one in their `may_be`."""
    return users.decide_match(engine, caller, employee_id, match)


@router.delete("/{employee_id}/lockout", status_code=204)
def reset_lockout(store: TheStore, caller: Admin, employee_id: str) -> None:
    changes.reset_lockout(store, caller, employee_id)


@router.delete("/{employee_id}/consent", status_code=204)
def withdraw_consent(engine: TheEngine, caller: Admin, employee_id: str) -> None:
    """Erase their biometrics. They stay on the staff, and enter with badge and PIN."""
    erasure.withdraw_consent(engine, caller, employee_id)


@router.get("/{employee_id}/export", response_class=Response)
def export_employee(engine: TheEngine, caller: Admin, employee_id: str) -> Response:
    """A zip of what is held about them."""
    return person_zip(export.export_employee(engine, caller, employee_id), employee_id)
