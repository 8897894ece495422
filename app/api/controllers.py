"""What a door controller reports: its health, its outages, and frames for the camera check."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from app.api.callers import ThisDoor
from app.services.access import outages
from app.services.core.uploads import Upload
from app.services.doors import camera_check, health, heartbeats
from app.web.bodies import Json, OptionalJson, Route, documented, read_bytes
from app.web.dependencies import TheEngine, TheStore
from app.web.queues import Queued
from ml.vision.decode import MAX_PHOTO_BYTES

router = APIRouter(prefix="/v1", tags=["Access"], route_class=Route)
_A_FRAME = documented({"image/jpeg": {"schema": {"type": "string", "format": "binary"}}})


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


@router.post("/doors/{door_id}/camera-check", openapi_extra=_A_FRAME)
async def check_camera(
    request: Request,
    engine: TheEngine,
    caller: ThisDoor,
    _: Queued,
    door_id: str,
    frame_rate: Annotated[float | None, Query(ge=0, le=1000)] = None,
) -> camera_check.CameraSample:
    """Is this frame good enough for a door? It matches nobody, and is no attempt."""
    frame = Upload(await read_bytes(request, MAX_PHOTO_BYTES), "body")
    return await run_in_threadpool(camera_check.take_sample, engine, door_id, frame, frame_rate)
