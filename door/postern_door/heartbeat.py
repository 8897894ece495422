"""The heartbeat reports the door's health, and collects the server's orders."""

import time
from queue import Queue

from postern_door.cameras.camera import Camera
from postern_door.faults import log
from postern_door.outages import OutageJournal
from postern_door.server import Server, Unreachable
from postern_door.wiring.entrance import Entrance
from postern_door.worker import Worker

_INTERVAL = 1.0
_MISSES = 2  # one missed heartbeat is not an outage
_LONGEST_BEAT = 30.0
_HOLD_LASTS = 5.0  # seconds after the last order to stand open, so it locks if the server is lost


class Heartbeat(Worker):
    def __init__(
        self, server: Server, camera: Camera, entrance: Entrance, journal: OutageJournal
    ) -> None:
        super().__init__("The heartbeat", pause=_INTERVAL)
        self._server, self._camera = server, camera
        self._entrance, self._journal = entrance, journal
        self._misses, self._first_miss = 0, 0.0
        self._waiting: list[Queue[bool]] = []  # for the result of the next heartbeat
        self._is_told_to_hold = False
        self.wants_sample = False  # while an installer checks the camera
        self.sample: bytes | None = None

    @property
    def is_server_down(self) -> bool:
        return self._misses >= _MISSES

    def next_one_fails(self) -> bool:
        """Wait for a heartbeat that begins after now, and tell if it cannot reach the server."""
        self._waiting.append(result := Queue[bool]())
        return result.get(timeout=_LONGEST_BEAT)

    def work(self) -> None:
        waiting = [self._waiting.pop() for _ in range(len(self._waiting))]
        try:
            self._beat()
        finally:
            for result in waiting:
                result.put(self._misses > 0)

    def _beat(self) -> None:
        began, was_down = time.monotonic(), self.is_server_down
        try:
            orders = self._server.post("heartbeat", json=self._health())
        except Unreachable:
            self._first_miss = self._first_miss if self._misses else began
            self._misses += 1
            raise
        except Exception:
            self._misses = 0  # it is there, and refuses us
            raise
        if self._entrance.contact:
            self._entrance.contact.mark_reported()
        try:
            self._journal.note_lockdown(orders["lockdown"])
        finally:  # a full disk must not stop the door
            self._misses, self.wants_sample = 0, orders["check_camera"]
            self._is_told_to_hold = orders["held_open"]
            self._entrance.hold_open(_HOLD_LASTS if self._is_told_to_hold else 0)
            if grant := orders["unlock"]:
                log.info("grant (made elsewhere, event %s)", grant["event_id"])
                self._entrance.open(grant["employee"] and grant["employee"]["badge"])
        if was_down:
            log.info("The server is back.")
            self._journal.note_unreachable(began - self._first_miss)
        self._journal.deliver(self._server)
        sample, self.sample = self.sample, None
        if sample:
            rate = {"frame_rate": round(self._camera.frame_rate, 1)}
            self._server.post("camera-check", content=sample, params=rate)

    def _health(self) -> dict[str, str]:
        health = {"camera": "dead" if self._camera.is_dead else "ok"}
        if online := {panel.is_online for panel in self._entrance.panels} - {None}:
            health["panel"] = "ok" if all(online) else "lost"
        if self._entrance.contact:
            health["contact"] = self._entrance.contact.state()
        if self._is_told_to_hold and not self._entrance.relay:
            health["relay"] = "missing"
        if switch := self._entrance.evacuation_switch:
            health["evacuation"] = "active" if switch.is_active else "idle"
        return health
