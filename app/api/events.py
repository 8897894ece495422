"""/v1/events"""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.api.callers import Auditor, BearerKey
from app.api.lists import Listing, Paging
from app.services.audit import events, kept_frames
from app.services.auth import keys
from app.web.csv_exports import events_csv
from app.web.dependencies import TheStore
from app.web.downloads import NO_STORE
from app.web.event_stream import LastEventId, live_events

router = APIRouter(prefix="/v1/events", tags=["Events"])
_Filter = Annotated[events.EventFilter, Query()]


class EventQuery(Paging, events.EventFilter):
    pass


@router.get("")
def list_events(
    store: TheStore, _: Auditor, query: Annotated[EventQuery, Query()]
) -> Listing[events.Entry]:
    """The audit log, newest first."""
    return Listing(**vars(events.list_events(store, query, query.cursor, query.limit)))


@router.get("/export", response_class=Response)
def export_events(request: Request, _: Auditor, wanted: _Filter) -> Response:
    """As CSV, oldest first."""
    return events_csv(request, wanted)


@router.get("/stream", response_class=Response)
def stream_events(
    request: Request,
    store: TheStore,
    _: Auditor,
    key: BearerKey,
    wanted: _Filter,
    last_event_id: LastEventId = None,
) -> Response:
    """Server-sent events: from now, or from after the `number` in Last-Event-ID."""
    after = events.newest_number(store) if last_event_id is None else last_event_id
    check = partial(keys.authenticate, store, key)
    return live_events(request, wanted, after, check, _as_json)


def _as_json(entry: events.Entry) -> str:
    return entry.model_dump_json(ensure_ascii=True)  # some Unicode characters count as line breaks


@router.get("/{event_id}")
def get_event(store: TheStore, _: Auditor, event_id: str) -> events.Entry:
    return events.get_event(store, event_id)


@router.get("/{event_id}/frame", response_class=Response)
def get_frame(store: TheStore, caller: Auditor, event_id: str) -> Response:
    """The JPEG behind a decision, if the site keeps frames. Looking at one is recorded."""
    jpeg = kept_frames.kept_frame(store, caller, event_id)
    return Response(jpeg, media_type="image/jpeg", headers=NO_STORE)
