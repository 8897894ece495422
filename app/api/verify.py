"""Comparing two photos."""

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool

from app.api.callers import Enroller
from app.services.core.fields import Input
from app.services.recognition.verification import compare_photos
from app.web.bodies import Route, documented, form_content, read_form
from app.web.dependencies import TheEngine
from app.web.queues import Queued
from ml.recognition.verification import Verification

router = APIRouter(prefix="/v1", tags=["Access"], route_class=Route)
_PAIR = {"first": range(1, 2), "second": range(1, 2)}


@router.post("/verify", openapi_extra=documented(form_content(Input, _PAIR)))
async def verify(request: Request, engine: TheEngine, caller: Enroller, _: Queued) -> Verification:
    """Whether two photos show one person, at one false match in 10,000."""
    sent = (await read_form(request, Input, _PAIR))[1]
    return await run_in_threadpool(compare_photos, engine, *sent["first"], *sent["second"])
