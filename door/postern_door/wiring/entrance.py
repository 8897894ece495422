"""Everything that a grant, or an order to stand open, sets off."""

import threading
import time
from dataclasses import dataclass, field
from typing import Protocol

from gpiozero import DigitalInputDevice

from postern_door.faults import log
from postern_door.wiring.cards import CardFormat
from postern_door.wiring.contact import Contact
from postern_door.wiring.relay import Relay


class Panel(Protocol):
    @property
    def is_online(self) -> bool | None:
        """None if there is no telling."""

    def send(self, bits: str) -> None: ...


@dataclass
class Entrance:
    relay: Relay | None = None
    panels: list[Panel] = field(default_factory=list)
    cards: CardFormat = CardFormat()
    contact: Contact | None = None
    evacuation_switch: DigitalInputDevice | None = None
    _opening: threading.Lock = field(default_factory=threading.Lock)
    _pulse_ends: float = 0
    _holds: dict[str, float] = field(default_factory=lambda: {"server": 0, "contact": 0})

    @property
    def is_held_open(self) -> bool:
        return time.monotonic() < max(self._holds.values())

    def hold_open(self, seconds: float, cause: str = "server") -> None:
        """Stand open for so long from now. 0 ends the hold that had this cause."""
        if not self.relay:  # a panel works the lock, and takes only cards
            return
        with self._opening:
            was_held, self._holds[cause] = self.is_held_open, time.monotonic() + seconds
            if was_held != self.is_held_open:
                log.info("The hold has ended." if was_held else "Held open.")
            if was_held or self.is_held_open:
                self._set_relay()
                if self.contact:
                    self.contact.excuse_standing_open()

    def _set_relay(self) -> None:
        if self.relay:
            self.relay.unlock_for(max(self._pulse_ends, *self._holds.values()) - time.monotonic())

    def open(self, badge: str | None) -> None:
        with self._opening:  # grants come from the heartbeat's thread too
            if self.relay:
                self._expect_opening()
                self._pulse_ends = time.monotonic() + self.relay.pulse_seconds
                self._set_relay()
            if self.panels:
                self.tell_panels(badge)

    def can_tell_panels(self, badge: str) -> bool:
        is_heard = any(panel.is_online is not False for panel in self.panels)
        return is_heard and self.cards.bits_of(badge) is not None

    def tell_panels(self, badge: str | None) -> None:
        if not (bits := self.cards.bits_of(badge or "")):
            log.warning("Not sent to the panel: no badge that fits %d bits.", self.cards.length)
            return
        self._expect_opening()
        for panel in self.panels:
            panel.send(bits)

    def _expect_opening(self) -> None:
        if self.contact:
            self.contact.expect_opening()
