"""The first page."""

from collections import Counter

from fastapi import APIRouter, Request, Response

from app.api.callers import TheSite
from app.console.guards import Staff
from app.console.pages import go, render
from app.policy import roles
from app.services.employees import EmployeeFilter, list_employees
from app.services.overview import overview

router = APIRouter()
_NAMED = 5


@router.get("/")
def overview_page(request: Request, site: TheSite, user: Staff) -> Response:
    if user.role not in roles.AUDITORS:
        return go(request, "/console/people")
    found = overview(site, user.zone)
    return render(
        request,
        "overview.html",
        site=found,
        totals=sum(found.by_day.values(), Counter[str]()),
        struggling=list_employees(site, EmployeeFilter(needs_new_photos=True), None, _NAMED),
        lookalikes=list_employees(site, EmployeeFilter(has_lookalike=True), None, _NAMED),
    )
