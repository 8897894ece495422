"""The console's home page."""

from collections import Counter

from fastapi import APIRouter, Request, Response

from app.console.guards import Staff
from app.console.rendering import go, render
from app.policy import roles
from app.services.doors.building_limits import is_limited, only_building
from app.services.operations.alarms import current_alarms
from app.services.operations.overview import overview
from app.services.operations.retention import get_retention
from app.services.people.employees import EmployeeFilter, list_employees
from app.web.dependencies import TheStore

router = APIRouter()
_NAMED = 5


@router.get("/")
def overview_page(request: Request, store: TheStore, user: Staff, building: str = "") -> Response:
    if user.role not in roles.AUDITORS:
        return go(request, "/console/people")
    is_a_part = bool(building) or is_limited(user)
    with only_building(store, building):
        found = overview(store, user.zone)
        shown = {
            "alarms": current_alarms(store, doors_only=is_a_part),
            "held": None if is_a_part else get_retention(store).held,
            "totals": sum(found.by_day.values(), Counter[str]()),
            "struggling": list_employees(
                store, EmployeeFilter(needs_new_photos=True), None, _NAMED
            ),
            "lookalikes": list_employees(store, EmployeeFilter(has_lookalike=True), None, _NAMED),
        }
    return render(request, "overview.html", 200, site=found, **shown)
