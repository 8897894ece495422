import os
import struct

from postern_door.wiring.keyboard import KeyboardReader
from tests.app.operator import eventually

# From linux/input-event-codes.h.
KEY_0, KEY_4, KEY_8, KEY_A, KEY_F, KEY_KP1, KEY_KPASTERISK = 11, 5, 9, 30, 33, 79, 55
KEY_ENTER, KEY_KPENTER, KEY_LEFTSHIFT = 28, 96, 42


def event(code, value, kind=1):
    return struct.pack("llHHi", 0, 0, kind, code, value)


def typed(*codes):
    """With the scan code and the repeat that a real device also sends."""
    return b"".join(event(4, 1, 4) + event(c, 1) + event(c, 2) + event(c, 0) for c in codes)


def shifted(code):
    return event(KEY_LEFTSHIFT, 1) + typed(code) + event(KEY_LEFTSHIFT, 0)


def test_key_presses_become_badges_and_pins(tmp_path):
    os.mkfifo(device := tmp_path / "event0")
    lines = []
    with KeyboardReader(device, lines.append), device.open("wb", buffering=0) as reader:
        reader.write(typed(KEY_0, KEY_4) + shifted(KEY_A) + typed(KEY_F, KEY_ENTER))
        reader.write(shifted(KEY_8) + typed(KEY_8, KEY_ENTER, KEY_KPASTERISK, KEY_KP1, KEY_KPENTER))
        eventually(lambda: lines == ["04Af", "*8", "*1"])
