"""Photos wait in memory, so only so many requests may hold them. Doors have their own places."""

from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import Depends, Request
from prometheus_client import Gauge

from app.services.errors import Busy
from app.services.site import Site


class Queue:
    def __init__(self, places: int, gauge: Gauge) -> None:
        self.places, self.taken = places, 0
        gauge.set_function(lambda: self.taken)


def make_queues(site: Site) -> dict[str, Queue]:
    places = {"doors": site.settings.queue, "other": max(site.settings.queue // 2, 1)}
    return {name: Queue(n, site.metrics.waiting.labels(name)) for name, n in places.items()}


def _place_in(name: str) -> Any:
    async def hold(request: Request) -> AsyncIterator[None]:
        queue = request.app.state.queues[name]
        if queue.taken >= queue.places:
            raise Busy("busy", "Too many photos are waiting. Try again in a second.")
        queue.taken += 1
        try:
            yield
        finally:
            queue.taken -= 1

    return Depends(hold)


DoorQueued = Annotated[None, _place_in("doors")]
Queued = Annotated[None, _place_in("other")]
