"""/v1/imports"""

import io
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import APIRouter, Header, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from app.api.bodies import documented, form_content, read_form
from app.api.callers import Admin, TheSite
from app.api.queues import Queued
from app.policy.roles import Caller
from app.services.imports.albums import Album
from app.services.imports.run import Import, ImportOptions, RowVerdict
from app.services.site import Site
from app.services.uploads import Upload

router = APIRouter(prefix="/v1/imports", tags=["Employees"])
FILES = {"roster": range(2), "photos": range(2)}
FILE_BYTES = 256 * 2**20
_LINES = "application/x-ndjson"


class Report(BaseModel):
    dry_run: bool
    counts: dict[str, int]
    ignored_columns: list[str]
    rows: list[RowVerdict]


def prepare(
    site: Site, caller: Caller, options: ImportOptions, uploads: dict[str, list[Upload]]
) -> Import:
    # A browser sends a file field that was left empty as a part with no name and no bytes.
    sent = {name: one.data for name in FILES for one in uploads[name] if one.data or one.filename}
    album = Album.of_zip(io.BytesIO(sent["photos"])) if "photos" in sent else Album.empty()
    return Import(site, caller, options, sent.get("roster"), album)


@router.post(
    "", response_model=Report, openapi_extra=documented(form_content(ImportOptions, FILES))
)
async def import_people(
    request: Request,
    site: TheSite,
    caller: Admin,
    _: Queued,
    accept: Annotated[str, Header(include_in_schema=False)] = "",
) -> Any:
    """A CSV or xlsx `roster`, a zip of `photos`, or both.

    With `Accept: application/x-ndjson`, each verdict is sent as it is reached, then the report.
    """
    options, uploads = await read_form(request, ImportOptions, FILES, FILE_BYTES)
    job = await run_in_threadpool(prepare, site, caller, options, uploads)

    def report(verdicts: list[RowVerdict]) -> Report:
        return Report(
            dry_run=options.dry_run,
            counts=Counter(verdict.result for verdict in verdicts),
            ignored_columns=job.roster.ignored_columns,
            rows=verdicts,
        )

    def lines() -> Iterator[str]:
        verdicts = []
        for verdict in job:
            verdicts.append(verdict)
            yield verdict.model_dump_json() + "\n"
        yield report(verdicts).model_dump_json(exclude={"rows"}) + "\n"

    if _LINES in accept:
        return StreamingResponse(lines(), media_type=_LINES)
    return report(await run_in_threadpool(lambda: list(job)))
