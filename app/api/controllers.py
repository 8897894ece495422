"""What a door controller reports: its health and its outages."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request

from app.api.callers import ThisDoor
from app.services.access import outages
from app.services.doors import health, heartbeats
from app.web import bodies
from app.web.bodies import Json, Route
from app.web.dependencies import TheStore

router = APIRouter(prefix="/v1", tags=["Access"], route_class=Route)


async def _read_health(request: Request) -> health.Report | None:
    """Released controllers send no body, and any that was not JSON has always been ignored."""
    body = await bodies.read_bytes(request, bodies.FIELD_BYTES)
    return bodies.parse_json(body, health.Report) if body.lstrip().startswith(b"{") else None


_Health = Annotated[health.Report | None, Depends(_read_health)]
_HEALTH_BODY = {"requestBody": {"content": bodies.json_content(health.Report)}}


@router.post("/doors/{door_id}/heartbeat", openapi_extra=_HEALTH_BODY)
def heartbeat(
    store: TheStore, caller: ThisDoor, door_id: str, report: _Health
) -> heartbeats.Orders:
    """A controller calls this every second or so, and unlocks if `unlock` is not null."""
    return heartbeats.heartbeat(store, caller, door_id, report)


@router.post("/doors/{door_id}/outages")
def report_outage(
    store: TheStore, caller: ThisDoor, door_id: str, report: Json[outages.OutageReport]
) -> outages.Logged:
    """Log the badges that went straight to the panel, and the times the server was out of reach."""
    return outages.report_outage(store, caller, door_id, report)
