"""The page on which an installer sees a camera's verdicts live."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from app.console.guards import Admin
from app.console.rendering import render
from app.policy import camera_check as limits
from app.services.core.fields import Input
from app.services.doors import camera_check
from app.services.doors.doors import get_door
from app.web.bodies import read_form
from app.web.dependencies import TheEngine, TheStore
from app.web.queues import Queued

router = APIRouter(prefix="/doors/{door_id}/camera-check")


@router.get("")
def camera_page(request: Request, store: TheStore, _: Admin, door_id: str) -> Response:
    return render(request, "doors/camera_check.html", door=get_door(store, door_id))


@router.post("")
def controllers_camera(request: Request, store: TheStore, _: Admin, door_id: str) -> Response:
    sample = camera_check.watch(store, door_id)
    return render(request, "parts/camera_sample.html", sample=sample, limits=limits)


@router.post("/frame")
async def own_camera(request: Request, engine: TheEngine, user: Admin, _: Queued) -> Response:
    """For a kiosk, whose camera is that of the tablet on which this page is open."""
    [frame] = (await read_form(request, Input, {"frame": range(1, 2)}))[1]["frame"]
    sample = await run_in_threadpool(camera_check.judge_frame, engine, frame)
    return render(request, "parts/camera_sample.html", sample=sample, limits=limits)
