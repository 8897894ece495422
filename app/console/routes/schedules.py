"""Weekly schedules."""

from fastapi import APIRouter, Request, Response

from app.console.forms import Sent, SentDigests, text
from app.console.guards import Admin, Auditor
from app.console.hours import as_typed, read_holidays, read_periods
from app.console.rendering import render, saved
from app.policy.schedules import DAYS
from app.services.core.fields import parse_fields
from app.services.doors import schedules
from app.services.doors.schedules import NamedHours, ScheduleInfo
from app.web.bodies import Fields
from app.web.dependencies import TheStore

router = APIRouter()


def _hours(sent: Fields) -> dict[str, object]:
    holidays = read_holidays(text(sent, "holidays"))
    periods = read_periods({day: text(sent, day) for day in DAYS})
    return {"name": text(sent, "name"), "periods": periods, "holidays": holidays}


@router.get("/schedules")
def schedules_page(request: Request, store: TheStore, _: Auditor) -> Response:
    return render(request, "doors/schedules.html", schedules=schedules.list_schedules(store))


@router.get("/new-schedule")
def new_schedule_page(request: Request, _: Admin) -> Response:
    typed = as_typed([]) | dict.fromkeys(DAYS[:5], "08:00-18:00")
    return render(request, "doors/schedule.html", schedule=None, typed=typed)


@router.post("/new-schedule")
def create_schedule(request: Request, store: TheStore, user: Admin, sent: Sent) -> Response:
    wanted = parse_fields(_hours(sent) | {"id": text(sent, "id")}, ScheduleInfo)
    schedules.create_schedule(store, user, wanted)
    return saved(request, "/console/schedules")


@router.get("/schedules/{schedule_id}")
def schedule_page(request: Request, store: TheStore, _: Admin, schedule_id: str) -> Response:
    found = schedules.get_schedule(store, schedule_id)
    return render(request, "doors/schedule.html", schedule=found, typed=as_typed(found.periods))


@router.post("/schedules/{schedule_id}")
def replace_schedule(
    request: Request, store: TheStore, user: Admin, schedule_id: str, sent: Sent, seen: SentDigests
) -> Response:
    schedules.replace_schedule(
        store, user, schedule_id, parse_fields(_hours(sent), NamedHours), seen
    )
    return saved(request, "/console/schedules")


@router.delete("/schedules/{schedule_id}")
def delete_schedule(request: Request, store: TheStore, user: Admin, schedule_id: str) -> Response:
    schedules.delete_schedule(store, user, schedule_id)
    return saved(request, "/console/schedules")
