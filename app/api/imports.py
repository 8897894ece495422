"""/v1/imports"""

from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import APIRouter, Header, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from app.api.callers import Admin
from app.api.lists import Listing
from app.services.imports.options import ImportOptions
from app.services.imports.running import reports
from app.services.imports.running.reports import Report, Summary
from app.services.imports.running.run import Import
from app.services.people import suspensions
from app.web.bodies import documented, form_content, read_form
from app.web.dependencies import TheEngine, TheStore
from app.web.imports import FILE_BYTES, FILES, TheRunner, make_plan
from app.web.queues import Queued

router = APIRouter(prefix="/v1/imports", tags=["Employees"])
_FORM = documented(form_content(ImportOptions, FILES))
_LINES = "application/x-ndjson"


class Reinstated(BaseModel):
    reinstated: int


@router.post("", response_model=Report, openapi_extra=_FORM)
async def import_people(
    request: Request,
    engine: TheEngine,
    runner: TheRunner,
    caller: Admin,
    _: Queued,
    accept: Annotated[str, Header(include_in_schema=False)] = "",
) -> Any:
    """A CSV or xlsx `roster`, a zip of `photos`, or both. It goes on if the connection is lost.

    With `Accept: application/x-ndjson`, each verdict is sent as it is reached, then the report.
    """
    options, uploads = await read_form(request, ImportOptions, FILES, FILE_BYTES)
    job = Import(engine, caller, await run_in_threadpool(make_plan, engine.store, options, uploads))
    running = await run_in_threadpool(runner.start, job)

    def lines() -> Iterator[str]:
        for verdict in running:
            yield verdict.model_dump_json() + "\n"
        yield reports.get_summary(engine.store, job.id).model_dump_json() + "\n"

    def report() -> Report:
        # Not the stored rows, which leave out the ids of people who were erased.
        rows = sorted(running, key=lambda one: (one.row is None, one.row or 0, one.id))
        return Report(**dict(reports.get_summary(engine.store, job.id)), rows=rows)

    if _LINES in accept:
        return StreamingResponse(lines(), media_type=_LINES)
    return await run_in_threadpool(report)


@router.get("")
def list_imports(store: TheStore, _: Admin) -> Listing[Summary]:
    """The latest 50, newest first."""
    return Listing(items=reports.list_imports(store))


@router.get("/{import_id}")
def get_import(import_id: str, store: TheStore, _: Admin) -> Report:
    return reports.get_report(store, import_id)


@router.post("/{import_id}/reinstate")
def reinstate(import_id: str, store: TheStore, caller: Admin) -> Reinstated:
    """Lift the suspensions that this import made."""
    found = reports.get_summary(store, import_id)
    return Reinstated(reinstated=suspensions.reinstate(store, caller, found.id))
