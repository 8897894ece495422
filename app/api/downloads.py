"""Replies that are files or streams."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable

from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from app.services import events
from app.services.errors import Refusal
from app.services.site import Site

_TYPES = {"zip": "application/zip", "csv": "text/csv"}
_POLL, _POLLS_A_PING = 0.25, 40
NO_STORE = {"Cache-Control": "no-store"}


def download(content: Iterable[str | bytes], name: str) -> StreamingResponse:
    headers = {"Content-Disposition": f'attachment; filename="{name}"', **NO_STORE}
    return StreamingResponse(content, headers=headers, media_type=_TYPES[name.rpartition(".")[2]])


def live_events(
    site: Site,
    wanted: events.EventFilter,
    after: int,
    check_caller: Callable[[], object],
    render: Callable[[events.Entry], str],
) -> StreamingResponse:
    """Server-sent events, for as long as the caller's key or sign-in holds."""

    def poll(number: int) -> tuple[list[events.Entry], int]:
        found = events.events_after(site, wanted, number)
        check_caller()
        return found

    async def stream() -> AsyncIterator[str]:
        number, polls = after, 0
        while True:
            try:
                entries, number = await run_in_threadpool(poll, number)
            except Refusal:
                return
            for entry in entries:
                data = "".join(f"data: {line}\n" for line in render(entry).splitlines())
                yield f"id: {entry.number}\n{data}\n"
            if polls % _POLLS_A_PING == 0:
                yield ": alive\n\n"
            polls += 1
            await asyncio.sleep(0 if entries else _POLL)

    headers = {"X-Accel-Buffering": "no", **NO_STORE}
    return StreamingResponse(stream(), media_type="text/event-stream", headers=headers)
