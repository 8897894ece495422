import io
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import cv2
import httpx
import numpy as np
import pytest
from gpiozero import Device
from gpiozero.pins.mock import MockFactory
from PIL import Image

from app.cli.local_server import local_server
from app.controller.cameras import Motion, open_camera
from app.controller.door import Controller
from app.controller.locks import Relay, Wiegand, wiegand_26
from tests.app.operator import Operator, bearer, eventually
from tests.photos import frame


@pytest.fixture
def pins():
    Device.pin_factory = MockFactory()
    yield Device.pin_factory
    Device.pin_factory.close()
    Device.pin_factory = None


@pytest.fixture
def entrance(tmp_path, pins):
    """A real server, and a controller with a folder for a camera and a relay on mock pin 17."""
    with ExitStack() as stack:
        server = stack.enter_context(local_server(tmp_path / "data"))
        admin = stack.enter_context(httpx.Client(base_url=server.url, trust_env=False, timeout=60))
        site = Operator(admin, server.admin_key)
        site.enrol()
        site.add_door()
        (folder := tmp_path / "camera").mkdir()
        base, key = f"{server.url}/v1/doors/front/", bearer(site.keys["front"])
        http = stack.enter_context(httpx.Client(base_url=base, headers=key, trust_env=False))
        relay = stack.enter_context(closing(Relay(17, 0.05, active_low=False)))
        controller = Controller(http, open_camera(str(folder)), [relay], timeout=2, rest=0)

        def pulses(picture=None, *typed):
            pins.pin(17).clear_states()
            if picture:
                (folder / f"{time.monotonic_ns()}.jpg").write_bytes(picture)
            for lines in [[], [], *([line] for line in typed), []]:
                controller.listen(lines)
                controller.step()
            time.sleep(0.1)
            eventually(lambda: not pins.pin(17).state)
            return sum(change.state for change in pins.pin(17).states)

        yield SimpleNamespace(server=server, site=site, pulses=pulses, folder=folder)


def test_the_relay_pulses_for_staff_and_not_for_a_stranger_or_without_a_server(entrance):
    site, pulses, process = entrance.site, entrance.pulses, entrance.server.process
    assert pulses(frame()) == 1
    assert pulses(frame("visitor")) == 0
    assert pulses(b"not a photo") == 0

    site.ok("POST", "doors/front/unlock")
    time.sleep(1)
    assert pulses() == 1
    site.enrol_without_face()
    assert (pulses(None, "77", "*1111"), pulses(None, "77", "*024680#")) == (0, 1)
    site.ok("PATCH", "doors/front", mode="badge_and_face")
    assert (pulses(frame(number=5)), pulses(None, "0042")) == (0, 1)
    site.ok("PATCH", "doors/front", mode="face")

    process.send_signal(signal.SIGSTOP)
    try:
        assert pulses(frame(number=10)) == 0
    finally:
        process.send_signal(signal.SIGCONT)
    assert pulses(frame(number=15)) == 1
    process.terminate()
    process.wait()
    assert pulses(frame(number=1)) == 0


def test_the_command_runs_a_door_until_it_is_stopped(entrance):
    command = [sys.executable, "-m", "app.cli", "door", "front", "--relay", "17"]
    command += ["--camera", entrance.folder, "--url", entrance.server.url]
    env = os.environ | {"GPIOZERO_PIN_FACTORY": "mock", "POSTERN_KEY": entrance.site.keys["front"]}
    streams = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=env, text=True, **streams) as door:
        try:
            assert "Watching" in door.stderr.readline()
            (entrance.folder / "1.jpg").write_bytes(frame())
            assert "grant (matched)" in door.stderr.readline()
        finally:
            door.terminate()
    assert door.returncode == 0


def test_wiegand_sends_the_badge_with_its_parity(pins):
    expected = "1" + "11010100" + "0001101110000001" + "0"
    assert wiegand_26("212:7041", None) == wiegand_26(str(0xD41B81), None) == expected
    sent = []
    with closing(Wiegand((5, 6), 212, inverted=False)) as wiegand:
        for bit, number in enumerate((5, 6)):
            pin, change = pins.pin(number), pins.pin(number)._change_state
            assert pin.state
            pin._change_state = lambda v, b=bit, f=change: (v or sent.append(str(b)), f(v))[1]
        for badge in ("07041", "70000", "A1", "300:1", None):
            wiegand.open(badge)
    assert "".join(sent) == expected


def test_a_video_source_gives_jpeg_frames(tmp_path):
    path, picture = str(tmp_path / "door.avi"), np.asarray(Image.open(io.BytesIO(frame())))
    writer = cv2.VideoWriter(path, cv2.VideoWriter_fourcc(*"MJPG"), 10, (640, 480))
    writer.write(picture[..., ::-1].copy())
    writer.release()
    with closing(open_camera(path)) as camera:
        seen = np.asarray(Image.open(io.BytesIO(eventually(camera.frame))))
    assert np.abs(seen.astype(int) - picture).mean() < 5


def test_a_snapshot_url_gives_its_picture():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(frame())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request).start()
        with closing(open_camera(f"http://127.0.0.1:{server.server_port}/")) as camera:
            assert camera.frame() == frame()


def test_a_still_scene_stops_being_sent(monkeypatch):
    motion, now = Motion(), time.monotonic()
    assert motion.is_in(frame())
    monkeypatch.setattr(time, "monotonic", lambda: now + 10)
    assert (motion.is_in(frame()), motion.is_in(frame("visitor"))) == (False, True)
