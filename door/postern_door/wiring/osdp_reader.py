"""Acting as an OSDP reader on a panel's RS-485 bus. Cards travel only over Secure Channel."""

import math
import os
import re
import threading
import time
from collections import deque
from pathlib import Path

import osdp
from osdp import Capability, LibFlag, StatusReportType, commands, events

from postern_door.faults import SetupError, log
from postern_door.worker import Worker

_CARD_WAITS = 2.0  # seconds for the panel's poll; after that its holder may have gone
_PANEL_SILENCE = 8.0  # the standard's limit between polls
_CAPABILITIES = [
    (Capability.CardDataFormat, 1, 0),
    # Panels work a reader's lamp and buzzer, and some give up on one that refuses.
    (Capability.LEDControl, 1, 1),
    (Capability.AudibleControl, 1, 1),
]


class OsdpPanel(Worker):
    def __init__(self, port: str, baud: int, address: int, key_file: Path, install: bool) -> None:
        """With `install` and no key yet, the panel may set one, which goes into `key_file`."""
        super().__init__("The OSDP port", pause=1)
        self._port, self._baud, self._address, self._key_file = port, baud, address, key_file
        self._key = None if install and not key_file.exists() else _read_key(key_file)
        self._cards: deque[tuple[float, str]] = deque()  # each with its deadline
        self._is_secure, self._expected_by = False, time.monotonic() + _PANEL_SILENCE

    @property
    def is_online(self) -> bool | None:
        """None while the panel has yet to find a controller that has just started."""
        return None if time.monotonic() < self._expected_by else self._is_secure

    def send(self, bits: str) -> None:
        if self._is_secure:
            self._cards.append((time.monotonic() + _CARD_WAITS, bits))
        else:
            log.warning("Not sent: the panel has no secure channel to us.")

    def work(self) -> None:
        with osdp.SerialChannel(self._port, self._baud) as channel:
            while not self._stop.is_set():
                channel.flush()
                try:
                    self._serve(channel)
                finally:
                    self._is_secure = False

    def _serve(self, channel: osdp.Channel) -> None:
        """Answer polls, and offer one card at a time until its deadline.

        The library would keep a queued card for ever. It also sends its last reply again when
        asked, so if the panel goes quiet right after a card, the session is given up with it.
        """
        device, deadline, is_sent = self._new_device(channel), math.inf, threading.Event()
        device.set_event_completion_handler(lambda *_: is_sent.set())
        while not self._stop.wait(0.01):
            if deadline < math.inf and (time.monotonic() > deadline or not self._is_secure):
                log.warning("The panel did not take a card in time, so it is dropped.")
                if not device.flush_events():
                    return
                deadline = math.inf
            if deadline == math.inf and (card := self._next_card()):
                is_sent.clear()
                deadline = card[0]
                device.submit_event(_card_read(card[1]))
            was_sent = is_sent.is_set()
            device.ctx.refresh()
            metrics = device.get_metrics()  # since the last call
            if was_sent and metrics and metrics.packets_sent:
                deadline = math.inf
            while device.get_command(timeout=-1):  # it would keep every command
                pass
            self._is_secure = self._key is not None and device.is_sc_active()
            if self._is_secure:
                self._expected_by = 0
                self._faults.clear()

    def _next_card(self) -> tuple[float, str] | None:
        while self._cards:
            if (card := self._cards.popleft())[0] > time.monotonic() and self._is_secure:
                return card
        return None

    def _new_device(self, channel: osdp.Channel) -> osdp.PeripheralDevice:
        flag = LibFlag.EnforceSecure if self._key else LibFlag.InstallMode
        info = osdp.PDInfo(self._address, channel, self._key, flags=[flag], baud_rate=self._baud)
        capabilities = osdp.PDCapabilities(list(_CAPABILITIES))
        return osdp.PeripheralDevice(info, capabilities, osdp.LogLevel.Critical, self._answer)

    def _answer(self, command: commands.Command) -> commands.Command | None:
        match command:
            case commands.Keyset(data=key):
                try:
                    _write_key(self._key_file, key)
                except OSError as error:
                    log.warning("The panel's new key was refused, as it cannot be kept: %s", error)
                    raise osdp.NakError(osdp.NakCode.Record) from None
                self._key = key
            case commands.Status(type=StatusReportType.Local):
                return commands.Status(type=command.type, report=bytes(2))  # no tamper, has power
            case commands.Comset():  # the address and the speed are options, so they cannot change
                raise osdp.NakError(osdp.NakCode.Record)
        return None


def _card_read(bits: str) -> events.CardRead:
    size = (len(bits) + 7) // 8
    data = int(bits.ljust(8 * size, "0"), 2).to_bytes(size)
    return events.CardRead(format=osdp.CardFormat.Wiegand, data=data, bits=len(bits))


def _read_key(path: Path) -> bytes:
    if not path.is_file():
        raise SetupError(f"{path} is missing. Put the key there, or give --osdp-install.")
    if not os.access(path, os.R_OK):
        raise SetupError(f"{path} belongs to another user. Give it to the controller's.")
    digits = re.sub(r"[\s:-]|0x", "", path.read_text("utf-8-sig", "replace"))
    if not re.fullmatch("[0-9a-fA-F]{32}", digits):
        raise SetupError(f"{path} must hold the Secure Channel key as 32 hexadecimal digits.")
    return bytes.fromhex(digits)


def _write_key(path: Path, key: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.new")
    with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(f"{key.hex()}\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
