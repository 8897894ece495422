"""Concurrent callers share one run of a network, so that a GPU is kept busy."""

import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future

import numpy as np

from ml.runtime.session import Network
from ml.types import Floats

MAX_BATCH = 64


class Batcher:
    """A batch is the calls that arrived while the last one ran, so none waits for it to fill."""

    def __init__(self, network: Network) -> None:
        self._network, self._running = network, threading.Lock()
        self._waiting: deque[tuple[Floats, Future[Sequence[Floats]]]] = deque()

    def __call__(self, views: Floats) -> Sequence[Floats]:
        self._waiting.append((views, mine := Future[Sequence[Floats]]()))
        while not mine.done():
            with self._running:
                if not mine.done():
                    self._run_batch()
        return mine.result()

    def _run_batch(self) -> None:
        batch = [self._waiting.popleft() for _ in range(min(len(self._waiting), MAX_BATCH))]
        try:
            results = self._network(np.stack([views for views, _ in batch]))
        except Exception as error:
            for _, future in batch:
                future.set_exception(error)
        else:
            for (_, future), *outputs in zip(batch, *results, strict=True):
                future.set_result(outputs)
