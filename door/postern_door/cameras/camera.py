"""What every camera shares: the newest frame, and whether frames still come."""

import io
import time
from collections import deque
from collections.abc import Callable

from PIL import Image, UnidentifiedImageError

from postern_door.worker import Worker

MAX_AGE = 1.0  # seconds: an older frame may show someone who has gone
MAX_BYTES = 20 * 2**20  # the server's limit


class Camera(Worker):
    def __init__(self, timeout: float, pause: float) -> None:
        super().__init__("The camera", pause)
        self._timeout = timeout
        self._newest: deque[tuple[float, Callable[[], bytes]]] = deque(maxlen=1)
        self._times: deque[float] = deque(maxlen=10)  # of the latest frames
        self._dead_at = time.monotonic() + 2 * timeout  # connecting takes longer than reading

    @property
    def is_dead(self) -> bool:
        return time.monotonic() > self._dead_at

    @property
    def frame_rate(self) -> float:
        times = self._times.copy()
        return len(times) / max(time.monotonic() - times[0], 0.1) if times else 0

    def frame(self) -> bytes | None:
        """The newest frame, once, if it is fresh. It never waits."""
        if not self._newest:
            return None
        taken_at, encode = self._newest.pop()
        return encode() if time.monotonic() - taken_at <= MAX_AGE else None

    def _offer(self, encode: Callable[[], bytes], age: float = 0) -> None:
        """Most frames are never sent, so one is encoded only when it is taken."""
        self._newest.append((time.monotonic() - age, encode))
        self._times.append(time.monotonic())
        self._mark_alive()

    def _mark_alive(self) -> None:
        self._dead_at = time.monotonic() + self._timeout
        self._faults.clear()


def is_picture(data: bytes) -> bool:
    try:
        Image.open(io.BytesIO(data))
    except UnidentifiedImageError:
        return False
    return True
