"""The live feed, and why one event went as it did."""

from datetime import tzinfo
from functools import partial
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Header, Query, Request, Response

from app.api.callers import TheSite
from app.api.downloads import download, live_events
from app.console.forms import filled_in
from app.console.guards import SIGN_IN_COOKIE, Auditor
from app.console.pages import HEADERS, html, next_page, render
from app.policy import roles
from app.policy.rights import end_of, start_of
from app.services import events, pictures, sign_ins
from app.services.doors import all_doors
from app.services.errors import Forbidden
from app.services.events import EventFilter
from app.services.fields import Input, Moment, parse_fields
from app.services.groups import list_groups
from app.services.overview import actor_name
from app.services.schedules import list_schedules
from app.services.site import Site
from ml.vision.quality import DOOR

router = APIRouter(prefix="/events")


class _Days(Input):
    first_day: Moment = None
    last_day: Moment = None


def _filters(request: Request) -> dict[str, str]:
    return {k: text for k, text in filled_in(request).items() if k not in ("cursor", "after")}


def _wanted(request: Request, zone: tzinfo) -> EventFilter:
    fields = _filters(request)
    days = parse_fields({name: fields.pop(name, None) for name in _Days.model_fields}, _Days)
    since = days.first_day and start_of(days.first_day, zone)
    until = days.last_day and end_of(days.last_day, zone)
    return parse_fields({"since": since, "until": until, **fields}, EventFilter)


def _door_names(site: Site) -> dict[str, str]:
    return {door.id: door.name for door in all_doors(site)}


@router.get("")
def events_page(
    request: Request, site: TheSite, user: Auditor, cursor: str | None = None
) -> Response:
    newest = events.newest_number(site)  # first, so that the feed misses nothing
    page = events.list_events(site, _wanted(request, user.zone), cursor, 50)
    return render(
        request,
        "events.html",
        entries=page.items,
        more=next_page(request, page.next),
        doors=_door_names(site),
        filters=urlencode(_filters(request)),
        newest=None if cursor else max([newest, *(entry.number for entry in page.items)]),
    )


@router.get("/stream")
def stream(
    request: Request,
    site: TheSite,
    user: Auditor,
    after: Annotated[int, Query(ge=0, lt=2**63)],
    last_event_id: Annotated[int | None, Header(ge=0, lt=2**63)] = None,
) -> Response:
    def still_allowed() -> None:
        if sign_ins.user_of(site, request.cookies[SIGN_IN_COOKIE]).role not in roles.AUDITORS:
            raise Forbidden("forbidden", "This account may no longer read events.")

    row = partial(html, request, "parts/event_row.html", doors=_door_names(site))
    wanted, start = _wanted(request, user.zone), last_event_id or after
    return live_events(site, wanted, start, still_allowed, lambda entry: row(entry=entry))


@router.get("/export")
def export(request: Request, site: TheSite, user: Auditor) -> Response:
    return download(events.as_csv(site, _wanted(request, user.zone)), "events.csv")


@router.get("/{event_id}")
def event_page(request: Request, site: TheSite, _: Auditor, event_id: str) -> Response:
    entry = events.get_event(site, event_id)
    return render(
        request,
        "event.html",
        entry=entry,
        actor=actor_name(site, entry.actor),
        doors=_door_names(site),
        groups={group.id: group.name for group in list_groups(site)},
        schedules={schedule.id: schedule.name for schedule in list_schedules(site)},
        limits=DOOR,
    )


@router.get("/{event_id}/frame")
def frame(site: TheSite, user: Auditor, event_id: str) -> Response:
    jpeg = pictures.kept_frame(site, user, event_id)
    return Response(jpeg, media_type="image/jpeg", headers=HEADERS)
