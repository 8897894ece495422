"""The controller's loop. It sends frames and badges as visits, and opens only on a grant."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, Queue
from typing import Any
from uuid import uuid4

from postern_door.cameras.camera import Camera
from postern_door.cameras.motion import Motion
from postern_door.faults import FaultLog, log
from postern_door.heartbeat import Heartbeat
from postern_door.outages import OutageJournal
from postern_door.server import Server, Unreachable
from postern_door.wiring.entrance import Entrance

_TICK = 0.02
_FRAME_INTERVAL = 0.2  # seconds, until the server names another
_PIN_FOLLOWS = 20.0  # seconds for which a PIN goes with the last badge
_LINE_WAITS = 5.0  # after that, whoever gave a badge or a PIN may have gone


@dataclass
class _Visit:
    id: str = field(default_factory=lambda: uuid4().hex)
    state: str = "waiting"
    challenge: str | None = None
    frame_interval: float = _FRAME_INTERVAL


@dataclass
class Controller:
    server: Server
    camera: Camera
    entrance: Entrance
    heartbeat: Heartbeat
    journal: OutageJournal
    near: float
    pass_through: bool

    def __post_init__(self) -> None:
        # Not a SimpleQueue: on Python 3.11 a signal can make its timed `get` wait for ever.
        self._lines = Queue[tuple[float, str]]()
        self._visit, self._motion, self._next_look = _Visit(), Motion(), 0.0
        self._faults = FaultLog("Staying locked")
        self._swipe: tuple[float, str] | None = None  # the last badge, until it is let in

    def present(self, line: str) -> None:
        """A badge, or a PIN after a star. Any thread may call it."""
        if line.strip():
            self._lines.put((time.monotonic(), line.strip()))

    def step(self) -> None:
        with self._faults.catching(), suppress(Empty):
            given_at, line = self._lines.get(timeout=_TICK)
            if time.monotonic() - given_at > _LINE_WAITS:
                return
            if line.startswith("*"):
                self._give_pin(line[1:].rstrip("#"))
            else:
                self._show_badge(line)
        if self._lines.empty() and time.monotonic() >= self._next_look:
            with self._faults.catching():
                self._look()

    def _look(self) -> None:
        began, frame = time.monotonic(), self.camera.frame()
        if self.heartbeat.is_server_down:  # a frame's timeout would hold up a badge
            return
        if frame and self.heartbeat.wants_sample:
            self.heartbeat.sample = frame
        if self.entrance.is_held_open:  # no face is processed meanwhile
            return
        has_visitor = self._visit.state != "waiting"
        # Without a frame, a request says that nobody is seen, which lets an open visit end. A
        # decided one is kept, or staying through a camera's hiccup would earn a second pulse.
        if frame or (self._visit.state == "open" and self.camera.is_dead):
            self._next_look = began + self._visit.frame_interval
            if (frame and self._motion.is_in(frame)) or has_visitor:
                self._ask(frame)
                self._next_look = began + self._visit.frame_interval

    def _show_badge(self, badge: str) -> None:
        if self.pass_through and self.heartbeat.is_server_down:
            self._pass(badge, "server")
            return
        self._swipe = time.monotonic(), badge
        try:
            reply = self._ask(self.camera.frame(), badge)
        except Unreachable:
            # One failed request is no outage: the server may have refused this badge.
            if not (self.pass_through and self.heartbeat.next_one_fails()):
                raise
            self._pass(badge, "server")
            return
        if self.pass_through and self.camera.is_dead and reply["reason"] == "face_required":
            self._pass(badge, "camera")

    def _give_pin(self, pin: str) -> None:
        challenge, self._visit.challenge = self._visit.challenge, None
        if challenge:
            self._act(self.server.post(f"challenges/{challenge}", json={"pin": pin}))
        elif self._swipe and time.monotonic() - self._swipe[0] < _PIN_FOLLOWS:
            self._ask(self.camera.frame(), self._swipe[1], pin)  # typed early, or typed again

    def _ask(self, frame: bytes | None, badge: str = "", pin: str = "") -> dict[str, Any]:
        reply = self._send(frame, badge, pin)
        if reply["reason"] == "visit_ended":  # so the frame and the badge belong to the next one
            return self._send(frame, badge, pin) if frame or badge else reply
        return reply

    def _send(self, frame: bytes | None, badge: str, pin: str) -> dict[str, Any]:
        fields = {"visit": self._visit.id, "near": str(self.near), "badge": badge, "pin": pin}
        parts: dict[str, Any] = {name: (None, value) for name, value in fields.items()}
        parts |= {"frames": ("frame.jpg", frame)} if frame else {}
        try:
            reply = self.server.post("access", files=parts)
        except Unreachable:
            if self._visit.state != "decided":  # its one grant may have been lost with the reply
                self._visit = _Visit()
                self._motion.wake()
            raise
        if reply["reason"] == "not_facing":  # a turn of the head is too small to count as motion
            self._motion.wake()
        self._act(reply)
        return reply

    def _act(self, reply: dict[str, Any]) -> None:
        self._faults.clear()
        decision, visit = reply["decision"], self._visit
        visit.state = reply.get("visit") or visit.state
        visit.frame_interval = reply.get("frame_interval") or _FRAME_INTERVAL
        if visit.state == "ended":
            self._visit = _Visit()
        if decision == "retry":
            return
        visit.challenge = reply["event_id"] if decision == "challenge" else None
        if decision == "grant":
            self._swipe = None
            self.entrance.open(reply["employee"]["badge"])
        log.info("%s (%s)", decision, reply["reason"])
        if reply["reason"] == "lockdown":
            self.journal.note_lockdown(True)

    def _pass(self, badge: str, cause: str) -> None:
        """Leave the decision to the panel. The relay is never pulsed, as nobody has decided."""
        if self.journal.is_locked_down:
            log.info("A badge was not passed to the panel: lockdown.")
        elif not self.entrance.can_tell_panels(badge):
            log.warning("A badge was not passed: the panel is lost, or the badge does not fit.")
        else:
            self.journal.note_passed(badge, cause)  # first: what cannot be logged must not pass
            self.entrance.tell_panels(badge)
            self._visit, self._swipe = _Visit(), None
            log.info("A badge was passed to the panel, as the %s is down.", cause)
