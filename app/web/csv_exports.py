"""The CSV exports. They are read in batches, so that doors do not wait for them."""

import csv
import io
from collections.abc import AsyncIterator, Iterable, Sequence
from functools import partial

from fastapi import Request
from fastapi.responses import StreamingResponse

from app.policy.roles import Caller
from app.services.access import reports
from app.services.audit import events, export, oversight
from app.services.audit.descriptions import Describer
from app.web.downloads import download

_RIGHTS_HEADER = "\ufeff" + ",".join([*reports.Right.model_fields, "admitted_as"]) + "\r\n"


def events_csv(
    request: Request,
    caller: Caller,
    wanted: events.EventFilter,
    columns: Sequence[str] = export.COLUMNS,
) -> StreamingResponse:
    oversight.record_export(request.app.state.store, caller, wanted)
    batches = export.as_csv(request.app.state.store, wanted, columns)

    async def paced() -> AsyncIterator[str]:
        while text := await request.app.state.backlogs.read(partial(next, batches, "")):
            yield text

    return download(paced(), "events.csv")


def door_rights_csv(request: Request, door_id: str) -> StreamingResponse:
    read = partial(reports.rights_at_door, request.app.state.store, door_id, limit=500)
    words = Describer(request.app.state.store)
    first = read(None)  # an unknown door is refused before the reply begins

    async def paced() -> AsyncIterator[str]:
        yield _RIGHTS_HEADER + _rights_rows(words, (page := first).items)
        while page.next:
            page = await request.app.state.backlogs.read(partial(read, page.next))
            yield _rights_rows(words, page.items)

    return download(paced(), f"people-at-{door_id[:60]}.csv")


def person_rights_csv(request: Request, employee_id: str) -> StreamingResponse:
    store = request.app.state.store
    rows = _rights_rows(Describer(store), reports.rights_of_person(store, employee_id))
    return download([_RIGHTS_HEADER + rows], f"doors-of-{employee_id[:60]}.csv")


def _rights_rows(words: Describer, rights: Iterable[reports.Right]) -> str:
    buffer = io.StringIO()
    for right in rights:
        rules = (f"{one.group} ({one.schedule or 'all hours'})" for one in right.rules)
        cells = dict(right) | {"rules": ", ".join(rules)}
        cells["admitted_as"] = words.value("rules", [one.model_dump() for one in right.rules])
        csv.writer(buffer).writerow(export.as_text(cells.values()))
    return buffer.getvalue()
