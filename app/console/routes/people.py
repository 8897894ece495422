"""The list of people, and one person's page."""

from fastapi import APIRouter, Request, Response

from app.console.forms import Form, Sent, SentDigests, filled_in, text
from app.console.guards import Admin, Enroller, Staff
from app.console.moments import on_clock, with_zone
from app.console.questions import ask_if_past
from app.console.rendering import HEADERS, PageRoute, neighbours, render, saved, url
from app.policy import roles
from app.services.audit import events, oversight
from app.services.core.edits import merge
from app.services.core.fields import parse_fields
from app.services.directory import users
from app.services.doors.building_limits import only_building
from app.services.people import changes, employees, enrolment, erasure, export, reception
from app.services.people.changes import RecordChanges
from app.services.people.groups import list_groups
from app.services.people.invitations.approvals import list_submissions
from app.services.people.invitations.links import list_invitations
from app.services.people.visitors import visit_is_over
from app.web.dependencies import Hasher, TheEngine, TheStore
from app.web.downloads import person_zip

router = APIRouter(prefix="/people", route_class=PageRoute)
_MOMENTS = ("valid_from", "valid_until", "face_exempt_until")


@router.get("")
def people_page(request: Request, store: TheStore, _: Staff) -> Response:
    fields = filled_in(request)
    cursor, only = fields.pop("cursor", None), fields.pop("only", None)
    building = fields.pop("building", None)
    wanted = parse_fields(fields | ({only: "true"} if only else {}), employees.EmployeeFilter)
    with only_building(store, building):
        page = employees.list_employees(store, wanted, cursor, 50)
    links, groups = neighbours(request, page), list_groups(store)
    return render(
        request,
        "people/people.html",
        people=page.items,
        links=links,
        groups=groups,
        is_filtered=bool(wanted.model_fields_set or building),
    )


@router.get("/{employee_id}")
def person_page(request: Request, store: TheStore, user: Staff, employee_id: str) -> Response:
    person, history = employees.get_employee(store, employee_id), []
    if user.role in roles.AUDITORS:
        theirs = events.EventFilter(kind="all", employee_id=person.id)
        history = oversight.read_events(store, user, theirs, None, 10).items
    shown = {
        "history": history,
        "groups": list_groups(store),
        "invitations": list_invitations(store, employee_id),
        "waiting": list_submissions(store, None, 1, employee_id).items,
        "may_equip": reception.may_equip(store, user, employee_id),
        "host": person.host and employees.get_employee(store, person.host),
        "namesake": person.may_be and employees.get_employee(store, person.may_be),
        "moments": {name: on_clock(getattr(person, name), user.zone) for name in _MOMENTS},
        "visit_is_over": person.is_visitor and visit_is_over(store, person.valid_until),
    }
    return render(request, "people/person.html", 200, person=person, **shown)


@router.post("/{employee_id}")
def change_person(
    store: TheStore,
    hasher: Hasher,
    user: Enroller,
    employee_id: str,
    wanted: Form[RecordChanges],
    sent: Sent,
    seen: SentDigests,
) -> None:
    person = employees.get_employee(store, employee_id)
    for name in wanted.model_fields_set.intersection(_MOMENTS):
        stored, typed = getattr(person, name), getattr(wanted, name)
        is_untouched = with_zone(typed, user.zone) == with_zone(
            on_clock(stored, user.zone), user.zone
        )
        setattr(wanted, name, stored if is_untouched else with_zone(typed, user.zone))
    is_new_end = (
        merge(wanted, seen, person.model_dump(mode="json")).valid_until != person.valid_until
    )
    if is_new_end and user.role in roles.ADMINS:
        ask_if_past(
            store,
            sent,
            wanted.valid_until,
            user.zone,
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


@router.post("/{employee_id}/match")
def decide_match(
    request: Request, engine: TheEngine, user: Admin, employee_id: str, match: Form[users.Match]
) -> Response:
    return saved(request, url("people", users.decide_match(engine, user, employee_id, match).id))


@router.delete("/{employee_id}/lockout")
def reset_lockout(store: TheStore, user: Admin, employee_id: str) -> None:
    changes.reset_lockout(store, user, employee_id)


@router.delete("/{employee_id}/consent")
def withdraw_consent(engine: TheEngine, user: Admin, employee_id: str) -> None:
    erasure.withdraw_consent(engine, user, employee_id)


@router.get("/{employee_id}/export")
def export_person(engine: TheEngine, user: Admin, employee_id: str) -> Response:
    return person_zip(export.export_employee(engine, user, employee_id), employee_id)
