"""Wiegand lines: out to a panel, and in from a reader and its keypad."""

import gc
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from queue import Empty, Queue

from gpiozero import DigitalOutputDevice, InputDevice

from postern_door.faults import log
from postern_door.wiring.cards import CardFormat
from postern_door.worker import Worker

# Panels take pulses of 20 to 100 µs. Setting a pin can only lengthen one, so aim low.
_PULSE, _GAP = 40e-6, 2e-3
_BETWEEN_CARDS = 0.25  # so that a panel does not read two cards as one
_END_OF_MESSAGE = 0.05  # readers leave at most 20 ms between bits
_PIN_WAITS = 10.0  # for its next key
_KEYS = "0123456789*#"


class WiegandPanel:
    """Acts as a panel's card reader. Both lines idle high unless `inverted`."""

    is_online = None  # the lines run one way

    def __init__(self, pins: tuple[int, int], *, inverted: bool) -> None:
        self._lines = [DigitalOutputDevice(pin, active_high=inverted) for pin in pins]
        self._active, self._free_at, self._sending = inverted, 0.0, threading.Lock()

    def send(self, bits: str) -> None:
        with self._sending, _undisturbed():
            time.sleep(max(0, self._free_at - time.monotonic()))
            for bit in bits:
                time.sleep(_GAP)
                pin = self._lines[int(bit)].pin
                pin.state = self._active
                until = time.perf_counter() + _PULSE
                while time.perf_counter() < until:  # sleeping would overshoot the pulse
                    pass
                pin.state = not self._active
            self._free_at = time.monotonic() + _BETWEEN_CARDS

    def close(self) -> None:
        for line in self._lines:
            line.close()


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Keep the garbage collector from stretching a pulse, and where allowed, other programs."""
    before = os.sched_getscheduler(0), os.sched_getparam(0)
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        os.sched_setscheduler(0, *before)


class WiegandReader(Worker):
    """Gives `present` each card as a badge, and each PIN, which # ends, after a star."""

    def __init__(
        self, pins: tuple[int, int], cards: CardFormat, present: Callable[[str], None]
    ) -> None:
        super().__init__("The reader", pause=0)
        self._cards, self._present = cards, present
        self._edges = Queue[tuple[float, str]]()
        self._keys, self._last_key = "", 0.0
        self._lines = [InputDevice(pin, pull_up=True) for pin in pins]
        # A pulse is over before Python wakes, so listen to the pin's edges and not to its level.
        # gpiozero holds callbacks weakly.
        self._callbacks = [partial(self._on_edge, bit) for bit in "01"]
        for line, callback in zip(self._lines, self._callbacks, strict=True):
            line.pin.edges, line.pin.when_changed = "falling", callback

    def _on_edge(self, bit: str, ticks: float, _state: int) -> None:
        self._edges.put((ticks, bit))

    def work(self) -> None:
        """Edges are ordered and grouped by the kernel's times, since they may reach us late."""
        edges: list[tuple[float, str]] = []
        with suppress(Empty):
            while not self._stop.is_set() and len(edges) < 1000:
                edges.append(self._edges.get(timeout=2 * _END_OF_MESSAGE))
        messages, last = list[str](), None
        for ticks, bit in sorted(edges):
            if last is None or self._lines[0].pin_factory.ticks_diff(ticks, last) > _END_OF_MESSAGE:
                messages.append("")
            messages[-1], last = messages[-1] + bit, ticks
        for bits in messages:
            self._read(bits)

    def _read(self, bits: str) -> None:
        if key := _key_of(bits):
            self._press(key)
        elif badge := self._cards.badge_of(bits):
            self._keys = ""
            self._present(badge)
        else:
            text = "The reader sent %d bits, which are no key and no %d-bit card."
            log.warning(text, len(bits), self._cards.length)

    def _press(self, key: str) -> None:
        now = time.monotonic()
        keys = self._keys if now - self._last_key < _PIN_WAITS else ""
        self._keys, self._last_key = (keys + key)[:64] if key.isdigit() else "", now
        if key == "#" and keys:
            self._present(f"*{keys}")

    def __exit__(self, *details: object) -> None:
        super().__exit__(*details)
        for line in self._lines:
            line.close()


def _key_of(bits: str) -> str | None:
    """A key is four bits, alone or after their complement."""
    if len(bits) == 4 or (len(bits) == 8 and int(bits[:4], 2) ^ int(bits[4:], 2) == 15):
        return _KEYS[code] if (code := int(bits[-4:], 2)) < len(_KEYS) else None
    return None
