"""The door's contact and its exit button, which tell a door that is forced or held open."""

import math
import threading
import time

from gpiozero import DigitalInputDevice

_BOUNCE = 0.02
_GRACE = 2.0  # seconds after the lock's pulse, for a door that was already moving


class Contact:
    """Both switches close to ground: the contact while the door is shut, the button when pressed.

    So a cut wire reads as an open door. The button only explains an opening, and never unlocks.
    """

    def __init__(self, pin: int, exit_pin: int | None, unlocked: float, held_after: float) -> None:
        self._window, self._held_after = unlocked + _GRACE, held_after
        self._changing = threading.Lock()
        self._allowed_until, self._is_forced = 0.0, False
        self._forcings = self._forcings_read = self._forcings_reported = 0
        self._button = None if exit_pin is None else switch(exit_pin)
        if self._button:
            self._button.when_activated = self._button.when_deactivated = self.expect_opening
        self._shut = switch(pin)
        self._opened_at = math.inf if self._shut.is_active else time.monotonic()
        self._shut.when_activated, self._shut.when_deactivated = self._on_shut, self._on_open

    def expect_opening(self) -> None:
        self._allowed_until = time.monotonic() + self._window

    def excuse_standing_open(self) -> None:
        """While it is held open on purpose, it is neither forced nor open for too long."""
        self.expect_opening()
        with self._changing:
            if self._opened_at != math.inf:
                self._opened_at = time.monotonic()

    def _on_open(self) -> None:
        with self._changing:
            self._opened_at = time.monotonic()
            is_leaving = self._button is not None and self._button.is_active
            self._is_forced = not is_leaving and self._opened_at > self._allowed_until
            self._forcings += self._is_forced

    def _on_shut(self) -> None:
        with self._changing:
            self._opened_at, self._is_forced = math.inf, False

    def state(self) -> str:
        """A door that was forced and shut again stays `forced` until that has been reported."""
        with self._changing:
            self._forcings_read = self._forcings
            if self._is_forced or self._forcings > self._forcings_reported:
                return "forced"
            if self._opened_at == math.inf:
                return "closed"
            return "held" if time.monotonic() - self._opened_at > self._held_after else "open"

    def mark_reported(self) -> None:
        """The server has the last `state`."""
        self._forcings_reported = self._forcings_read

    def close(self) -> None:
        self._shut.close()
        if self._button:
            self._button.close()


def switch(pin: int) -> DigitalInputDevice:
    return DigitalInputDevice(pin, pull_up=True, bounce_time=_BOUNCE)
