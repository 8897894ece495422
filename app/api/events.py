"""/v1/events"""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.api.callers import Auditor, BearerKey
from app.api.lists import Listing, Paging
from app.services.audit import events, kept_frames, oversight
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
    store: TheStore, caller: Auditor, query: Annotated[EventQuery, Query()]
) -> Listing[events.Entry]:
    """The audit log, newest first. Reading people's movements is recorded, on every route."""
    return Listing(**vars(oversight.read_events(store, caller, query, query.cursor, query.limit)))


@router.get("/export", response_class=Response)
def export_events(request: Request, caller: Auditor, wanted: _Filter) -> Response:
    """As CSV, oldest first."""
    return events_csv(request, caller, wanted)


@router.get("/stream", response_class=Response)
def stream_events(
    request: Request,
    store: TheStore,
    caller: Auditor,
    key: BearerKey,
    wanted: _Filter,
    last_event_id: LastEventId = None,
) -> Response:
    """Server-sent events: from now, or from after the `number` in Last-Event-ID."""
    after = events.newest_number(store) if last_event_id is None else last_event_id
    oversight.record_stream(store, caller, wanted)
    check = partial(keys.authenticate, store, key)
    return live_events(request, wanted, after, check, _as_json)


def _as_json(entry: events.Entry) -> str:
    return entry.model_dump_json(ensure_ascii=True)  # some Unicode characters count as line breaks


@router.get("/{event_id}")
def get_event(store: TheStore, caller: Auditor, event_id: str) -> events.Entry:
    return oversight.read_event(store, caller, event_id)


@router.get("/{event_id}/frame", response_class=Response)
def get_frame(store: TheStore, caller: Auditor, event_id: str) -> Response:
    """The JPEG behind a decision, if the site keeps frames. Looking at one is recorded."""
    jpeg = kept_frames.kept_frame(store, caller, event_id)
    return Response(jpeg, media_type="image/jpeg", headers=NO_STORE)
