"""A USB reader that types like a keyboard, read from its Linux input device."""

import errno
import fcntl
import select
import struct
from collections.abc import Callable
from pathlib import Path

from postern_door.worker import Worker

_EVENT = struct.Struct("llHHi")  # linux/input.h: a time, a type, a code and a value
_EV_KEY, _RELEASED, _PRESSED, _EVIOCGRAB = 1, 0, 1, 0x40044590
_ENTER, _SHIFT, _LONGEST = {28, 96}, {42, 54}, 128
# By the code of each run's first key, in the US layout that readers assume.
_RUNS = {2: "1234567890-", 16: "qwertyuiop", 30: "asdfghjkl;", 44: "zxcvbnm", 55: "*"}
_RUNS |= {71: "789-456+1230"}
_KEYS = {code: key for first, run in _RUNS.items() for code, key in enumerate(run, first)}
_SHIFTED = {"3": "#", "8": "*", ";": ":"}


class KeyboardReader(Worker):
    """It opens the device again after any fault, so the reader may be unplugged."""

    def __init__(self, device: Path, present: Callable[[str], None]) -> None:
        super().__init__("The keyboard reader", pause=1)
        self._device, self._present = device, present

    def work(self) -> None:
        line, is_shifted = "", False
        with self._device.open("rb", buffering=0) as events:
            try:  # so that badges and PINs are not also typed into a login prompt
                fcntl.ioctl(events, _EVIOCGRAB, 1)
            except OSError as error:
                if error.errno != errno.ENOTTY:
                    raise
            while not self._stop.is_set():
                if not select.select([events], [], [], 0.1)[0]:
                    continue
                *_, kind, code, value = _EVENT.unpack(events.read(_EVENT.size))
                if kind == _EV_KEY and code in _SHIFT:
                    is_shifted = value != _RELEASED
                elif kind != _EV_KEY or value != _PRESSED:
                    continue
                elif code in _ENTER:
                    self._present(line)
                    line = ""
                elif (key := _KEYS.get(code)) and len(line) < _LONGEST:
                    line += _SHIFTED.get(key, key.upper()) if is_shifted else key
