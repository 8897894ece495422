"""The live stream of events, as server-sent events."""

import asyncio
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Annotated

from fastapi import Header, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from fastapi.sse import EventSourceResponse, format_sse_event

from app.db.visibility import visible_rows
from app.policy.roles import Caller
from app.services.audit import events
from app.services.core.errors import Refusal
from app.services.doors.building_limits import criteria_for
from app.web.downloads import NO_STORE

_POLL, _POLLS_A_PING, _BATCH = 0.25, 40, 100
LastEventId = Annotated[int | None, Header(ge=0, lt=2**63)]


def live_events(
    request: Request,
    wanted: events.EventFilter,
    after: int,
    check_caller: Callable[[], Caller],
    render: Callable[[events.Entry], str],
) -> StreamingResponse:
    """Stream events until `check_caller` refuses, as it does once a key or sign-in ends."""

    state = request.app.state

    def poll(number: int) -> tuple[list[bytes], int]:
        visible_rows.set(criteria_for(state.store, check_caller()))  # their limit may have changed
        entries, number = events.events_after(state.store, wanted, number, _BATCH)
        check_caller()
        return [format_sse_event(data_str=render(e), id=str(e.number)) for e in entries], number

    async def stream() -> AsyncIterator[bytes]:
        number, polls, is_behind = after, 0, True
        while True:
            run = state.backlogs.read if is_behind else run_in_threadpool
            try:
                messages, number = await run(partial(poll, number))
            except Refusal:
                return
            is_behind = len(messages) == _BATCH
            if messages:
                yield b"".join(messages)
            if polls % _POLLS_A_PING == 0:
                yield format_sse_event(comment="alive")
            polls += 1
            await asyncio.sleep(0 if is_behind else _POLL)

    headers = {"X-Accel-Buffering": "no", **NO_STORE}
    return EventSourceResponse(stream(), headers=headers)
