"""/v1/events"""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Header, Query, Response

from app.api.callers import Auditor, BearerKey, TheSite
from app.api.downloads import NO_STORE, download, live_events
from app.api.lists import Listing, Paging
from app.services import events, keys, pictures
from app.services.events import Entry, EventFilter

router = APIRouter(prefix="/v1/events", tags=["Events"])
_Filter = Annotated[EventFilter, Query()]


class EventQuery(Paging, EventFilter):
    pass


@router.get("")
def list_events(site: TheSite, _: Auditor, query: Annotated[EventQuery, Query()]) -> Listing[Entry]:
    """The audit log, newest first."""
    return Listing(**vars(events.list_events(site, query, query.cursor, query.limit)))


@router.get("/export", response_class=Response)
def export_events(site: TheSite, _: Auditor, wanted: _Filter) -> Response:
    """As CSV, oldest first."""
    return download(events.as_csv(site, wanted), "events.csv")


@router.get("/stream", response_class=Response)
def stream_events(
    site: TheSite,
    _: Auditor,
    key: BearerKey,
    wanted: _Filter,
    last_event_id: Annotated[int | None, Header(ge=0, lt=2**63)] = None,
) -> Response:
    """Server-sent events: from now, or from after the `number` in Last-Event-ID."""
    after = events.newest_number(site) if last_event_id is None else last_event_id
    check = partial(keys.authenticate, site, key)
    return live_events(site, wanted, after, check, _as_json)


def _as_json(entry: Entry) -> str:
    return entry.model_dump_json(ensure_ascii=True)  # some Unicode characters count as line breaks


@router.get("/{event_id}")
def get_event(site: TheSite, _: Auditor, event_id: str) -> Entry:
    return events.get_event(site, event_id)


@router.get("/{event_id}/frame", response_class=Response)
def get_frame(site: TheSite, caller: Auditor, event_id: str) -> Response:
    """The JPEG behind a decision, if the site keeps frames. Looking at one is recorded."""
    jpeg = pictures.kept_frame(site, caller, event_id)
    return Response(jpeg, media_type="image/jpeg", headers=NO_STORE)
