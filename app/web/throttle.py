"""Rate limits, counted in this process."""

import math
import threading
import time
from collections import OrderedDict

from fastapi import Request

from app.policy.roles import Caller
from app.services.core.errors import TooMany


class Throttle:
    """A caller's minute starts at their first request."""

    def __init__(self, a_minute: int) -> None:
        self._limit, self._lock = a_minute, threading.Lock()
        self._windows: OrderedDict[str, tuple[float, int]] = OrderedDict()  # its end, and a count

    def count(self, who: str) -> None:
        with self._lock:
            now, windows = time.monotonic(), self._windows
            while windows and next(iter(windows.values()))[0] <= now:
                windows.popitem(last=False)
            ends, count = windows.get(who, (now + 60, 0))
            windows[who] = ends, count + 1
        if count >= self._limit:
            wait = math.ceil(ends - now)
            detail = f"Over {self._limit} requests a minute. Wait {wait} seconds."
            raise TooMany("rate_limited", detail, retry_after=wait)


def admit(request: Request, caller: Caller) -> None:
    """Count a request against its caller's rate limit, and name the caller for the queues."""
    request.app.state.throttle.count(caller.id)
    request.state.caller_id = caller.id
