"""The list of events with its live feed, and the page that explains one event."""

from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.console.forms import filled_in
from app.console.guards import SIGN_IN_COOKIE, Auditor
from app.console.lookup import person_meant
from app.console.rendering import HEADERS, html, neighbours, render
from app.policy import roles
from app.policy.rights import end_of, start_of
from app.services.audit import events, export, kept_frames, oversight
from app.services.audit.local_time import door_zones
from app.services.audit.names import deleted_doors
from app.services.auth import sign_ins
from app.services.core.errors import Forbidden, Invalid
from app.services.core.fields import Input, Moment, parse_fields
from app.services.core.paging import Page
from app.services.storage.store import Store
from app.web.csv_exports import events_csv
from app.web.dependencies import TheStore
from app.web.event_stream import LastEventId, live_events
from ml.vision.quality import DOOR

router = APIRouter(prefix="/events")
_Number = Annotated[int, Query(ge=0, lt=2**63)]
# What a person looks for comes first.
_LEADING = (
    "local_time",
    "time_zone",
    "employee_name",
    "badge_owner",
    "door_name",
    "decision",
    "explanation",
    "actor_name",
)
_COLUMNS = tuple(dict.fromkeys([*_LEADING, *export.COLUMNS]))


class _Days(Input):
    first_day: Moment = None
    last_day: Moment = None


def _filters(request: Request) -> dict[str, str]:
    return {k: text for k, text in filled_in(request).items() if k not in ("cursor", "after")}


def _wanted(request: Request, store: Store, user: sign_ins.User) -> events.EventFilter:
    fields = {"time_zone": user.zone.key} | _filters(request)
    days = parse_fields({name: fields.pop(name, None) for name in _Days.model_fields}, _Days)
    # A deleted door is named with the number of its deletion, as another may have its id now.
    door_id, is_deleted, number = fields.get("door_id", "").partition("/")
    if is_deleted:
        ends = {str(one.number): one.time for one in deleted_doors(store) if one.door_id == door_id}
        fields |= {"door_id": door_id, "earlier_doors": "true"}
    wanted = parse_fields(fields, events.EventFilter)
    zone = events.zone_of(store, wanted)
    if days.first_day:
        wanted.since = start_of(days.first_day, zone)
    if days.last_day:
        wanted.until = end_of(days.last_day, zone)
    if wanted.since and wanted.until and wanted.since >= wanted.until:
        raise Invalid("invalid_field", "it is before the first day.", field="last_day")
    if is_deleted and (end := ends.get(number)):
        wanted.until = min(filter(None, [wanted.until, end + timedelta(microseconds=1)]))
    if wanted.employee_id:
        wanted.employee_id = person_meant(store, wanted.employee_id)
    return wanted


@router.get("")
def events_page(
    request: Request, store: TheStore, user: Auditor, cursor: str | None = None
) -> Response:
    newest = events.newest_number(store)  # read before the page, so the feed misses nothing
    page, zone, refusal = Page[events.Entry]([], None, None), user.zone, None
    try:
        zone = events.zone_of(store, wanted := _wanted(request, store, user))
        page = oversight.read_events(store, user, wanted, cursor, 50)
    except Invalid as error:  # shown beside the filter, so that it can be corrected
        refusal = error
    return render(
        request,
        "events/events.html",
        user=replace(user, zone=zone),
        zones=sorted(
            {
                zone.key,
                user.zone.key,
                request.state.own_zone.key,
                *door_zones(store),
            }
        ),
        entries=page.items,
        links=neighbours(request, page),
        deleted_doors=deleted_doors(store),
        refusal=refusal,
        filters=_filters(request),
        newest=None
        if page.previous or refusal
        else max([newest, *(entry.number for entry in page.items)]),
    )


@router.get("/stream")
def stream(
    request: Request,
    store: TheStore,
    user: Auditor,
    after: _Number,
    last_event_id: LastEventId = None,
) -> Response:
    def still_allowed() -> roles.Caller:
        now = sign_ins.user_of(store, request.cookies[SIGN_IN_COOKIE])
        if now.role not in roles.AUDITORS:
            raise Forbidden("forbidden", "This account may no longer read events.")
        return now

    wanted, start = _wanted(request, store, user), last_event_id or after
    oversight.record_stream(store, user, wanted)
    viewer = replace(user, zone=events.zone_of(store, wanted))
    row = partial(html, request, "parts/event_row.html", user=viewer, filters=_filters(request))
    return live_events(request, wanted, start, still_allowed, lambda entry: row(entry=entry))


@router.get("/export")
def export_events(request: Request, store: TheStore, user: Auditor) -> Response:
    return events_csv(request, user, _wanted(request, store, user), _COLUMNS)


@router.get("/{event_id}")
def event_page(
    request: Request, store: TheStore, user: Auditor, event_id: str, list_query: str = ""
) -> Response:
    entry = oversight.read_event(store, user, event_id)
    return render(
        request,
        "events/event.html",
        entry=entry,
        list_query=list_query,
        limits=DOOR,
    )


@router.get("/{event_id}/frame")
def frame(store: TheStore, user: Auditor, event_id: str) -> Response:
    jpeg = kept_frames.kept_frame(store, user, event_id)
    return Response(jpeg, media_type="image/jpeg", headers=HEADERS)
