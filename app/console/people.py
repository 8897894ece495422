"""The list of people, and one person's page."""

from typing import Annotated

from fastapi import APIRouter, Request, Response

from app.api.callers import TheSite
from app.api.downloads import download
from app.console.forms import filled_in, form_of
from app.console.guards import Admin, Enroller, Staff
from app.console.pages import HEADERS, next_page, render, saved
from app.policy import roles
from app.services import employees, enrolment, events, pictures, privacy
from app.services.doors import all_doors
from app.services.employees import EmployeeChanges, EmployeeFilter
from app.services.events import EventFilter
from app.services.fields import parse_fields
from app.services.groups import list_groups

router = APIRouter(prefix="/people")


@router.get("")
def people_page(request: Request, site: TheSite, _: Staff) -> Response:
    fields = filled_in(request)
    cursor, only = fields.pop("cursor", None), fields.pop("only", None)
    wanted = parse_fields(fields | ({only: "true"} if only else {}), EmployeeFilter)
    page = employees.list_employees(site, wanted, cursor, 50)
    more, groups = next_page(request, page.next), list_groups(site)
    return render(request, "people.html", people=page.items, more=more, groups=groups)


@router.get("/{employee_id}")
def person_page(request: Request, site: TheSite, user: Staff, employee_id: str) -> Response:
    person, history = employees.get_employee(site, employee_id), []
    if user.role in roles.AUDITORS:
        theirs = EventFilter(kind="all", employee_id=person.id)
        history = events.list_events(site, theirs, None, 10).items
    shown = {"groups": list_groups(site), "doors": {one.id: one.name for one in all_doors(site)}}
    return render(request, "person.html", 200, person=person, history=history, **shown)


@router.post("/{employee_id}")
def change_person(
    request: Request,
    site: TheSite,
    user: Enroller,
    employee_id: str,
    changes: Annotated[EmployeeChanges, form_of(EmployeeChanges)],
) -> Response:
    employees.update_employee(site, user, employee_id, changes)
    return saved(request)


@router.delete("/{employee_id}")
def erase(request: Request, site: TheSite, user: Admin, employee_id: str) -> Response:
    privacy.erase_employee(site, user, employee_id)
    return saved(request, "/console/people")


@router.get("/{employee_id}/photos/{photo_id}")
def photo(site: TheSite, _: Enroller, employee_id: str, photo_id: str) -> Response:
    png = pictures.enrolled_photo(site, employee_id, photo_id)
    return Response(png, media_type="image/png", headers=HEADERS)


@router.delete("/{employee_id}/photos/{photo_id}")
def delete_photo(
    request: Request, site: TheSite, user: Admin, employee_id: str, photo_id: str
) -> Response:
    enrolment.delete_photo(site, user, employee_id, photo_id)
    return saved(request)


@router.post("/{employee_id}/lost-badge")
def report_badge_lost(request: Request, site: TheSite, user: Admin, employee_id: str) -> Response:
    employees.report_badge_lost(site, user, employee_id)
    return saved(request)


@router.delete("/{employee_id}/lockout")
def reset_lockout(request: Request, site: TheSite, user: Admin, employee_id: str) -> Response:
    employees.reset_lockout(site, user, employee_id)
    return saved(request)


@router.delete("/{employee_id}/consent")
def withdraw_consent(request: Request, site: TheSite, user: Admin, employee_id: str) -> Response:
    privacy.withdraw_consent(site, user, employee_id)
    return saved(request)


@router.get("/{employee_id}/export")
def export(site: TheSite, user: Admin, employee_id: str) -> Response:
    return download([pictures.export_employee(site, user, employee_id)], "person.zip")
