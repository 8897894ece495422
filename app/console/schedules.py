"""Weekly schedules."""

import re

from fastapi import APIRouter, Request, Response

from app.api.bodies import Fields
from app.api.callers import TheSite
from app.console.forms import Sent, text
from app.console.guards import Admin, Auditor
from app.console.hours import as_typed, read_periods
from app.console.pages import render, saved
from app.policy.schedules import DAYS
from app.services import schedules
from app.services.errors import Invalid
from app.services.fields import parse_fields
from app.services.imports.dates import iso_moment
from app.services.schedules import NamedHours, ScheduleInfo

router = APIRouter()


def _hours(sent: Fields) -> dict[str, object]:
    lines = map(str.strip, re.split(r"[\n;]|,(?= *\d{4}-)", text(sent, "holidays")))
    try:
        holidays = sorted({iso_moment(line, None) for line in lines if line})
    except ValueError as error:
        why = str(error).partition(". ")[0]
        raise Invalid("invalid_field", f"holidays: {why}. Write it as 2027-03-31.") from None
    periods = read_periods({day: text(sent, day) for day in DAYS})
    return {"name": text(sent, "name"), "periods": periods, "holidays": holidays}


@router.get("/schedules")
def schedules_page(request: Request, site: TheSite, _: Auditor) -> Response:
    return render(request, "schedules.html", schedules=schedules.list_schedules(site))


@router.get("/new-schedule")
def new_schedule_page(request: Request, _: Admin) -> Response:
    typed = as_typed([]) | dict.fromkeys(DAYS[:5], "08:00-18:00")
    return render(request, "schedule.html", schedule=None, typed=typed)


@router.post("/new-schedule")
def create_schedule(request: Request, site: TheSite, user: Admin, sent: Sent) -> Response:
    wanted = parse_fields(_hours(sent) | {"id": text(sent, "id")}, ScheduleInfo)
    schedules.create_schedule(site, user, wanted)
    return saved(request, "/console/schedules")


@router.get("/schedules/{schedule_id}")
def schedule_page(request: Request, site: TheSite, _: Admin, schedule_id: str) -> Response:
    schedule = schedules.get_schedule(site, schedule_id)
    return render(request, "schedule.html", schedule=schedule, typed=as_typed(schedule.periods))


@router.post("/schedules/{schedule_id}")
def replace_schedule(
    request: Request, site: TheSite, user: Admin, schedule_id: str, sent: Sent
) -> Response:
    schedules.replace_schedule(site, user, schedule_id, parse_fields(_hours(sent), NamedHours))
    return saved(request, "/console/schedules")


@router.delete("/schedules/{schedule_id}")
def delete_schedule(request: Request, site: TheSite, user: Admin, schedule_id: str) -> Response:
    schedules.delete_schedule(site, user, schedule_id)
    return saved(request, "/console/schedules")
