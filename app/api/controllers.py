"""What a door controller reports: its health and its outages."""

from fastapi import APIRouter

from app.api.callers import ThisDoor
from app.services.access import outages
from app.services.doors import health, heartbeats
from app.web.bodies import Json, OptionalJson, Route
from app.web.dependencies import TheStore

router = APIRouter(prefix="/v1", tags=["Access"], route_class=Route)


@router.post("/doors/{door_id}/heartbeat")
def heartbeat(
    store: TheStore, caller: ThisDoor, door_id: str, report: OptionalJson[health.Report]
) -> heartbeats.Orders:
    """A controller calls this every second or so, and unlocks if `unlock` is not null."""
    return heartbeats.heartbeat(store, caller, door_id, report)


@router.post("/doors/{door_id}/outages")
def report_outage(
    store: TheStore, caller: ThisDoor, door_id: str, report: Json[outages.OutageReport]
) -> outages.Logged:
    """Log the badges that went straight to the panel, and the times the server was out of reach."""
    return outages.report_outage(store, caller, door_id, report)
