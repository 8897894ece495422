"""The list of people, and one person's page."""

from fastapi import APIRouter, Request, Response

from app.console.forms import Form, Sent, SentDigests, filled_in, text
from app.console.guards import Admin, Enroller, Staff
from app.console.questions import ask_if_past
from app.console.rendering import HEADERS, PageRoute, neighbours, render, saved
from app.policy import roles
from app.services.audit import events
from app.services.core.edits import merge
from app.services.core.fields import parse_fields
from app.services.people import changes, employees, enrolment, erasure, export
from app.services.people.changes import EmployeeChanges
from app.services.people.groups import list_groups
from app.services.people.invitations.approvals import list_submissions
from app.services.people.invitations.links import list_invitations
from app.services.people.visitors import visit_is_over
from app.web.dependencies import Hasher, TheEngine, TheStore
from app.web.downloads import person_zip

router = APIRouter(prefix="/people", route_class=PageRoute)


@router.get("")
def people_page(request: Request, store: TheStore, _: Staff) -> Response:
    fields = filled_in(request)
    cursor, only = fields.pop("cursor", None), fields.pop("only", None)
    wanted = parse_fields(fields | ({only: "true"} if only else {}), employees.EmployeeFilter)
    page = employees.list_employees(store, wanted, cursor, 50)
    links, groups = neighbours(request, page), list_groups(store)
    return render(request, "people/people.html", people=page.items, links=links, groups=groups)


@router.get("/{employee_id}")
def person_page(request: Request, store: TheStore, user: Staff, employee_id: str) -> Response:
    person, history = employees.get_employee(store, employee_id), []
    if user.role in roles.AUDITORS:
        theirs = events.EventFilter(kind="all", employee_id=person.id)
        history = events.list_events(store, theirs, None, 10).items
    shown = {
        "history": history,
        "groups": list_groups(store),
        "invitations": list_invitations(store, employee_id),
        "is_waiting": bool(list_submissions(store, None, 1, employee_id).items),
        "visit_is_over": person.is_visitor and visit_is_over(store, person.valid_until),
    }
    return render(request, "people/person.html", 200, person=person, **shown)


@router.post("/{employee_id}")
def change_person(
    store: TheStore,
    hasher: Hasher,
    user: Enroller,
    employee_id: str,
    wanted: Form[EmployeeChanges],
    sent: Sent,
    seen: SentDigests,
) -> None:
    if wanted.valid_until and user.role in roles.ADMINS:
        person = employees.get_employee(store, employee_id)
        if merge(wanted, seen, person.model_dump(mode="json")).valid_until != person.valid_until:
            ask_if_past(
                store,
                sent,
                wanted.valid_until,
                has_face=bool(person.photos),
                is_visitor=person.is_visitor,
            )
    changes.update_employee(store, hasher, user, employee_id, wanted, seen)


@router.delete("/{employee_id}")
def erase(request: Request, engine: TheEngine, user: Admin, employee_id: str) -> Response:
    erasure.erase_employee(engine, user, employee_id)
    return saved(request, "/console/people")


@router.get("/{employee_id}/photos/{photo_id}")
def photo(store: TheStore, _: Enroller, employee_id: str, photo_id: str) -> Response:
    png = export.enrolled_photo(store, employee_id, photo_id)
    return Response(png, media_type="image/png", headers=HEADERS)


@router.delete("/{employee_id}/photos/{photo_id}")
def delete_photo(engine: TheEngine, user: Admin, employee_id: str, photo_id: str) -> None:
    enrolment.delete_photo(engine, user, employee_id, photo_id)


@router.post("/{employee_id}/lost-badge")
def report_badge_lost(store: TheStore, user: Admin, employee_id: str, sent: Sent) -> None:
    changes.report_badge_lost(store, user, employee_id, text(sent, "badge") or None)


@router.delete("/{employee_id}/lockout")
def reset_lockout(store: TheStore, user: Admin, employee_id: str) -> None:
    changes.reset_lockout(store, user, employee_id)


@router.delete("/{employee_id}/consent")
def withdraw_consent(engine: TheEngine, user: Admin, employee_id: str) -> None:
    erasure.withdraw_consent(engine, user, employee_id)


@router.get("/{employee_id}/export")
def export_person(engine: TheEngine, user: Admin, employee_id: str) -> Response:
    return person_zip(export.export_employee(engine, user, employee_id), employee_id)
