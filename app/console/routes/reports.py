"""An auditor's questions: who may enter where, who is stopped, and how a door does."""

from fastapi import APIRouter, Request, Response

from app.console.forms import filled_in
from app.console.guards import Auditor
from app.console.rendering import neighbours, render
from app.policy.visit_results import WAIT_SECONDS
from app.services.access import reports
from app.services.access.door_report import door_report
from app.services.access.stopped import most_stopped
from app.services.audit.visits import REPORT_DAYS
from app.services.doors.doors import get_door
from app.services.doors.schedules import list_schedules
from app.services.people.employees import get_employee
from app.services.people.groups import list_groups
from app.web.csv_exports import door_rights_csv, person_rights_csv
from app.web.dependencies import TheStore

router = APIRouter()


def _rights_page(request: Request, store: TheStore, **shown: object) -> Response:
    names = {"groups": list_groups(store), "schedules": list_schedules(store)}
    return render(request, "doors/rights.html", 200, **names, **shown)


@router.get("/doors/{door_id}/people")
def people_at_door(request: Request, store: TheStore, _: Auditor, door_id: str) -> Response:
    page = reports.rights_at_door(store, door_id, filled_in(request).get("cursor"), 50)
    door, links = get_door(store, door_id), neighbours(request, page)
    return _rights_page(request, store, of="doors", subject=door, rights=page.items, links=links)


@router.get("/doors/{door_id}/people/export")
def export_people_at_door(request: Request, _: Auditor, door_id: str) -> Response:
    return door_rights_csv(request, door_id)


@router.get("/people/{employee_id}/doors")
def doors_of_person(request: Request, store: TheStore, _: Auditor, employee_id: str) -> Response:
    person, rights = get_employee(store, employee_id), reports.rights_of_person(store, employee_id)
    return _rights_page(request, store, of="people", subject=person, rights=rights, links=[])


@router.get("/people/{employee_id}/doors/export")
def export_doors_of_person(request: Request, _: Auditor, employee_id: str) -> Response:
    return person_rights_csv(request, employee_id)


@router.get("/refusals")
def stopped_page(request: Request, store: TheStore, user: Auditor, building: str = "") -> Response:
    found = most_stopped(store, user, building or None, 50)
    return render(request, "people/refusals.html", stopped=found, days=REPORT_DAYS)


@router.get("/doors/{door_id}/report")
def report_page(request: Request, store: TheStore, _: Auditor, door_id: str) -> Response:
    door, report = get_door(store, door_id), door_report(store, door_id)
    return render(request, "doors/report.html", door=door, report=report, wait_seconds=WAIT_SECONDS)
