import random
import time
from http.server import BaseHTTPRequestHandler

import pytest

from postern_door.cameras import camera as base
from postern_door.cameras import mjpeg
from postern_door.cameras.motion import Motion
from postern_door.cameras.sources import choose_camera
from postern_door.faults import SetupError
from tests.app.operator import eventually
from tests.door.peers import serving
from tests.photos import frame


@pytest.mark.parametrize("scheme", ["Digest", "Basic"])
def test_it_signs_in_as_the_camera_asks(camera, scheme):
    camera.scheme, camera.body = scheme, frame()
    with choose_camera(camera.url.replace("//", "//admin:p%40ss@"), 5) as source:
        assert eventually(source.frame) == frame()
    assert {sent.split(" ")[0] for sent in camera.authorizations} == {"", scheme}


def test_a_slow_snapshot_arrives_and_nothing_waits_for_it(camera):
    camera.delay, camera.body = 2.5, frame()
    with choose_camera(camera.url, 5) as source:
        assert (source.frame(), camera.served) == (None, 0)
        assert eventually(source.frame) == frame() and not source.is_dead
        camera.delay = 0


@pytest.mark.parametrize(
    ("fault", "said"),
    [({"scheme": "Digest"}, "401"), ({"body": b"<html>Sign in</html>"}, "not a picture")],
)
def test_a_camera_that_gives_no_picture_is_dead_and_says_why(camera, caplog, fault, said):
    vars(camera).update(fault)
    with choose_camera(camera.url.replace("//", "//admin:hunter2@"), 0.2) as source:
        eventually(lambda: source.is_dead and said in caplog.text)
        assert source.frame() is None
    assert "hunter2" not in caplog.text


def test_a_frame_that_waited_is_not_given(camera, monkeypatch):
    source = choose_camera(camera.url, 5)
    with source:
        eventually(lambda: camera.served)
    monkeypatch.setattr(base, "MAX_AGE", 0.01)
    time.sleep(0.02)
    assert source._newest and source.frame() is None


def test_a_folder_gives_each_new_photo_once(tmp_path):
    (tmp_path / "old.jpg").write_bytes(frame("visitor"))
    source = choose_camera(str(tmp_path), 5)
    (tmp_path / "new.jpg").write_bytes(frame())
    (tmp_path / "new.json").write_text("{}")
    assert [source.work() or source.frame() for _ in range(3)] == [None, frame(), None]


@pytest.mark.parametrize("source", ["nowhere", "http://admin:pa#ss@127.0.0.1/"])
def test_a_source_that_cannot_be_read_is_refused(source):
    with pytest.raises(SetupError):
        choose_camera(source, 5)


def test_a_still_scene_stops_being_sent(monkeypatch):
    motion, now = Motion(), time.monotonic()
    assert motion.is_in(frame())
    monkeypatch.setattr(time, "monotonic", lambda: now + 10)
    assert (motion.is_in(frame()), motion.is_in(frame("visitor"))) == (False, True)


def test_a_redirect_is_followed_with_digest_and_no_other_host_gets_the_password(camera, caplog):
    camera.scheme, camera.body = "Digest", frame()
    moved = f"http://admin:p%40ss@127.0.0.1:{camera.server_port}/moved"
    with choose_camera(moved, 5) as source:
        assert eventually(source.frame) == frame()
    camera.url, camera.authorizations = camera.url.replace("127.0.0.1", "localhost"), []
    with choose_camera(moved, 5):
        eventually(lambda: "401" in caplog.text)
    assert set(camera.authorizations) == {""}


class _Esp32(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace;boundary=1234567890000")
        self.end_headers()
        head = b"\r\n--1234567890000\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
        self.wfile.write(head % len(frame()) + frame())
        time.sleep(0.2)


def test_an_mjpeg_stream_over_https_needs_its_certificate(tmp_path, caplog, monkeypatch):
    with serving(_Esp32, tmp_path) as url:
        with choose_camera(url, 5) as source:
            eventually(lambda: "certificate is not trusted (self-signed" in caplog.text)
            assert source.frame() is None
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
        with choose_camera(url, 5) as source:
            assert eventually(source.frame) == frame()
    with (
        serving(_Esp32, tmp_path, "DNS:camera.invalid") as url,
        choose_camera(url, 5, tmp_path / "cert.pem") as source,
    ):
        assert eventually(source.frame) == frame()


@pytest.mark.parametrize("declared", ["edge", "--edge", '"edge"'])
def test_a_stream_gives_the_same_frames_however_it_is_cut(declared):
    sent, chance = [frame(number=n) for n in range(3)], random.Random(1)
    stream = b"".join(b"--edge\r\nContent-Type: image/jpeg\r\n\r\n" + f + b"\r\n" for f in sent)
    boundary = mjpeg.boundary_of(f"multipart/x-mixed-replace; boundary={declared}")
    for count in (0, 5, 20_000):
        cuts = [0, *sorted(chance.sample(range(len(stream)), count)), len(stream)]
        chunks = (stream[start:end] for start, end in zip(cuts, cuts[1:], strict=False))
        assert list(mjpeg.frames(chunks, boundary)) == sent
