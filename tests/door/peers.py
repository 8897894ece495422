"""What a controller is connected to: a server, a camera, a reader and a panel."""

import hashlib
import itertools
import json
import os
import ssl
import subprocess
import sys
import threading
import time
import tty
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import parse_http_list, parse_keqv_list

import httpx
import pytest
from PIL import Image

from app.cli.local_server import free_port
from tests.app.operator import ADMIN_KEY, Operator, eventually
from tests.photos import MODELS, ROOT, encode, portrait

_PANEL_PYTHON = ROOT / ".assets/clients/panel/bin/python"
_MOMENTS = itertools.count()


class Site(Operator):
    """A server that can be killed, and started again at the same address."""

    def __init__(self, folder):
        self.folder, self._port = folder, free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        own = {"DATA_DIR": folder, "ADMIN_KEY": ADMIN_KEY, "MODEL_DIR": MODELS, "DEVICE": "cpu"}
        self._env = os.environ | {f"POSTERN_{name}": str(value) for name, value in own.items()}
        super().__init__(httpx.Client(base_url=self.url, trust_env=False, timeout=60), ADMIN_KEY)

    def start(self):
        command = [sys.executable, "-m", "app.cli", "serve", "--port", str(self._port)]
        with (self.folder / "server.log").open("ab") as log:
            self.process = subprocess.Popen(command, env=self._env, stdout=log, stderr=log)
        eventually(self._is_ready, 300)

    def _is_ready(self):
        assert self.process.poll() is None, (self.folder / "server.log").read_text()
        with suppress(httpx.TransportError):
            return self.http.get("/readyz").is_success

    def kill(self):
        self.process.kill()
        self.process.wait()

    def log(self, door):
        """The door's events after it and its key were made, oldest first, each as its reason."""
        events = self.items("events", door_id=door, kind="all")
        return [event["reason"] for event in reversed(events[:-2])]

    def wait_for(self, door, reason, count=1):
        eventually(lambda: self.log(door).count(reason) >= count, 60)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self.http.close()


def doorway(name=None, side=440):
    """Someone, or nobody. They sway, so that no frame repeats."""
    canvas, moment = Image.new("RGB", (640, 480), (120, 118, 110)), next(_MOMENTS)
    if name:
        canvas.paste(portrait(name).resize((side, side)), (7 * (moment % 23), moment // 23 % 40))
    return canvas


class SnapshotCamera(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Snapshot)
        self.url = f"http://127.0.0.1:{self.server_port}/picture?channel=1"
        self.scheme, self.delay, self.is_dead, self.body = None, 0, False, None
        self.authorizations, self.served = [], 0
        self.show(None)
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()

    def show(self, *scene, frames=0):
        """Wait until the controller has fetched so many frames of the scene."""
        self.scene, frames = scene, frames and self.served + frames
        eventually(lambda: self.served >= frames)

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)


class _Snapshot(BaseHTTPRequestHandler):
    def do_GET(self):
        camera = self.server
        if camera.is_dead:
            return
        if self.path == "/moved":
            self.send_response(302)
            self.send_header("Location", camera.url)
            self.end_headers()
            return
        camera.authorizations.append(sent := self.headers.get("Authorization", ""))
        if camera.scheme and not self._is_signed_in(sent):
            self.send_response(401)
            self.send_header("WWW-Authenticate", f'{camera.scheme} realm="r", nonce="n", qop=auth')
            self.end_headers()
            return
        body = camera.body or encode(doorway(*camera.scene))
        time.sleep(camera.delay)
        with suppress(ConnectionError):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body)
        camera.served += 1

    def _is_signed_in(self, sent):
        """As admin, with the password p@ss. The Digest is RFC 2617's."""
        if self.server.scheme == "Basic" or not sent.startswith("Digest "):
            return self.server.scheme == "Basic" and sent == "Basic YWRtaW46cEBzcw=="
        got = parse_keqv_list(parse_http_list(sent.removeprefix("Digest ")))
        middle = f"n:{got['nc']}:{got['cnonce']}:auth"
        return got["response"] == _md5(
            f"{_md5('admin:r:p@ss')}:{middle}:{_md5(f'GET:{self.path}')}"
        )

    def log_message(self, *_):
        pass


@contextmanager
def serving(handler, folder=None, name="IP:127.0.0.1"):
    """Yields its URL. Given a folder, it speaks TLS with its own certificate, cert.pem there."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if folder:
            command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=peer -keyout key.pem"
            command += f" -out cert.pem -addext subjectAltName={name}"
            subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"http{'s' * bool(folder)}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _md5(text):
    return hashlib.md5(text.encode()).hexdigest()


def pulses(pins, pin=17):
    return sum(change.state for change in pins.pin(pin).states)


def tap_wiegand(pins, numbers=(5, 6), active=False):
    """A list that gains each bit sent on those output pins."""
    sent = []
    for bit, number in zip("01", numbers, strict=True):
        pin = pins.pin(number)

        def change(state, bit=bit, usual=pin._change_state):
            if state == active:
                sent.append(bit)
            return usual(state)

        pin._change_state = change
    return sent


def send_wiegand(pins, *messages, numbers=(23, 24)):
    """Edges with the times that the kernel would give them, all delivered at once, as when late."""
    ticks = 1000.0 * next(_MOMENTS)
    for bits in messages:
        ticks += 0.3
        for bit in bits:
            ticks += 0.002
            pins.pin(numbers[int(bit)]).when_changed(ticks, 0)


def keys(text):
    return [f"{'0123456789*#'.index(key):04b}" for key in text]


class OsdpBus(ExitStack):
    """A pty. The controller opens `port`, and the independent panel runs on the other end."""

    def __init__(self):
        super().__init__()
        if not _PANEL_PYTHON.exists():
            pytest.skip("needs `make clients`")
        self._far, near = os.openpty()
        tty.setraw(near)
        self.port, self.heard = os.ttyname(near), []
        self.callback(os.close, self._far)
        self.callback(os.close, near)

    def start_panel(self, master_key="11" * 16):
        """With no key, it speaks in the clear."""
        script = Path(__file__).with_name("osdp_panel.py")
        command = [_PANEL_PYTHON, "-I", script, str(self._far), master_key]
        panel = subprocess.Popen(command, pass_fds=[self._far], stdout=subprocess.PIPE)
        threading.Thread(target=self._listen, args=(panel,)).start()
        self.callback(panel.kill)
        return panel

    def _listen(self, panel):
        with panel:
            for line in panel.stdout:
                self.heard.append(json.loads(line))

    @property
    def cards(self):
        return [reply["card"] for reply in self.heard if "card" in reply]

    def wait_for_replies(self, count):
        count += len(self.heard)
        eventually(lambda: len(self.heard) >= count)
