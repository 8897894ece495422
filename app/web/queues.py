"""Limits on concurrent requests with photos, which are held in memory. Doors have their own."""

from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from fastapi import Depends, Request
from prometheus_client import Gauge

from app.services.core.errors import Busy
from app.services.core.metrics import Metrics


class Queue:
    def __init__(self, places: int, gauge: Gauge) -> None:
        self.places, self.taken = places, 0
        self.held = Counter[str]()  # by caller
        gauge.set_function(lambda: self.taken)


def make_queues(size: int, metrics: Metrics) -> dict[str, Queue]:
    places = {"doors": size, "other": max(size // 2, 1)}
    return {name: Queue(n, metrics.waiting.labels(name)) for name, n in places.items()}


@contextmanager
def place_in(name: str, request: Request) -> Iterator[None]:
    """Take it on the event loop, once the caller is known."""
    queue, caller = request.app.state.queues[name], request.state.caller_id
    # Nobody may hold more places than are free: one caller gets half, the next a quarter.
    if queue.held[caller] >= queue.places - queue.taken:
        raise Busy("busy", "Too many photos are waiting. Try again in a second.")
    queue.taken += 1
    queue.held[caller] += 1
    try:
        yield
    finally:
        queue.taken -= 1
        queue.held -= Counter([caller])


def _queued_in(name: str) -> Any:
    """Put it after the caller in a route's signature."""

    async def hold(request: Request) -> AsyncIterator[None]:
        with place_in(name, request):
            yield

    return Depends(hold)


DoorQueued = Annotated[None, _queued_in("doors")]
Queued = Annotated[None, _queued_in("other")]
