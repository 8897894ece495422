"""A real controller and a real server, with mock pins."""

import signal
import threading
import time
from contextlib import closing

import numpy as np
import pytest

from app.cli.local_server import free_port
from app.services.doors import camera_check
from app.services.storage.store import Store
from app.settings import Settings
from postern_door.assembly import assemble
from postern_door.options import Options
from postern_door.wiring.cards import CardFormat
from scripts import rtsp
from tests.app.operator import eventually
from tests.door.peers import doorway, keys, pulses, send_wiegand, tap_wiegand


def test_a_visit_is_one_pulse_and_nobody_far_off_or_unknown_gets_one(site, door, run, camera, pins):
    run(near=0.25, wiegand=(5, 6), facility=7)
    sent = tap_wiegand(pins)
    camera.show("employee-3", 170, frames=6)
    assert (site.log(door), pulses(pins)) == ([], 0)

    camera.show("employee-3")
    eventually(lambda: pulses(pins))
    camera.show("employee-3", frames=10)
    camera.show("visitor")
    site.wait_for(door, "no_match")
    assert (site.log(door), pulses(pins)) == (["matched", "no_match"], 1)
    assert "".join(sent) == CardFormat().bits_of("7:42")

    site.ok("POST", f"doors/{door}/unlock")
    eventually(lambda: pulses(pins) == 2)


def test_a_challenge_is_answered_from_a_wiegand_reader(site, door, run, camera, pins, caplog):
    site.ok("PATCH", f"doors/{door}", mode="badge_and_face")
    run(reader=(23, 24), facility=7, badge_digits=4)
    camera.show("employee-3")
    eventually(lambda: "challenge (badge_required)" in caplog.text)
    assert pulses(pins) == 0
    send_wiegand(pins, CardFormat().bits_of("7:42"))
    eventually(lambda: pulses(pins))
    camera.show("employee-3", frames=5)
    assert pulses(pins) == 1


@pytest.mark.slow
def test_a_dead_camera_is_reported_opens_nothing_and_leaves_badge_and_pin(
    site, door, run, camera, pins, caplog
):
    controller = run(reader=(23, 24), wiegand=(5, 6), facility=7, camera_timeout=1)
    sent, card = tap_wiegand(pins), CardFormat().bits_of("7:77")
    camera.show(None, frames=1)
    camera.is_dead = True
    site.wait_for(door, "camera_dead")
    controller.present("0042")
    send_wiegand(pins, card, *keys("1111#"))
    site.wait_for(door, "wrong_pin")
    assert (pulses(pins), sent) == (0, [])

    send_wiegand(pins, *keys("2222#"))  # typed again, without another swipe
    site.wait_for(door, "wrong_pin", 2)
    send_wiegand(pins, card)
    eventually(lambda: caplog.text.count("challenge (pin_required)") == 2)
    time.sleep(2.5)  # longer than a visit outlasts a face
    send_wiegand(pins, *keys("024680#"))
    eventually(lambda: "".join(sent) == card)
    assert pulses(pins) == 1

    camera.is_dead = False
    camera.show("employee-3")
    site.wait_for(door, "camera_back")
    eventually(lambda: pulses(pins) == 2)

    # They stay while the camera fails again, and that is still one visit.
    camera.is_dead = True
    site.wait_for(door, "camera_dead", site.log(door).count("camera_back") + 1)
    time.sleep(2.5)
    camera.is_dead = False
    camera.show("employee-3", frames=10)
    assert pulses(pins) == 2


def test_a_forced_door_is_an_event_and_an_unlocked_one_is_only_held(site, door, run, pins):
    run(contact=20, pulse=30, held_open=0)
    contact = pins.pin(20)
    site.wait_for(door, "door_held_open")  # it was found open
    contact.drive_low()
    site.wait_for(door, "door_closed")
    contact.drive_high()
    contact.drive_low()
    site.wait_for(door, "door_forced")
    site.ok("POST", f"doors/{door}/unlock")
    eventually(lambda: pulses(pins))
    contact.drive_high()
    site.wait_for(door, "door_held_open", 2)
    assert site.log(door).count("door_forced") == 1


def test_a_signal_while_it_waits_for_a_badge_does_not_hang_it(site, door, tmp_path):
    options = Options(door, site.keys[door], site.url, camera=str(tmp_path), state_dir=tmp_path)
    usual = signal.signal(signal.SIGUSR1, lambda *_: time.sleep(0.05))  # past the wait's deadline
    with assemble(options) as controller:
        (rescue := threading.Timer(30, controller.present, ["*0"])).start()
        for _ in range(3):
            main = threading.main_thread().ident
            (sender := threading.Timer(0.005, signal.pthread_kill, [main, signal.SIGUSR1])).start()
            controller.step()
            sender.join()
            assert rescue.is_alive()
        rescue.cancel()
    signal.signal(signal.SIGUSR1, usual)


def test_an_installer_gets_verdicts_on_the_controllers_own_frames(site, door, run, camera):
    camera.show("employee-3", 90)
    run()
    with closing(Store(Settings(data_dir=site.folder, database_url=None))) as store:
        sample = eventually(lambda: camera_check.watch(store, door))
    assert "too_small" in sample.problems and sample.frame_rate > 0


@pytest.mark.peers
@pytest.mark.skipif(not rtsp.has_programs(), reason="needs ffmpeg and mediamtx")
def test_a_walk_up_over_rtsp_is_one_pulse_also_after_the_camera_was_killed(site, door, run, pins):
    port, sides = free_port(), []

    def picture():
        side = sides.pop(0) if sides else None
        return np.asarray(doorway(side and "employee-3", side))[..., ::-1]

    def walk_up():
        before = pulses(pins)
        sides.extend([*range(100, 170, 2), *range(170, 440, 15), *[440] * 75, *[None] * 15])
        eventually(lambda: len(sides) <= 108)
        assert pulses(pins) == before
        eventually(lambda: not sides)
        return pulses(pins) - before

    with rtsp.rtsp_camera(port, picture):
        controller = run(camera=rtsp.camera_url(port), camera_timeout=5)
        eventually(controller.camera.frame)
        assert walk_up() == 1
    site.wait_for(door, "camera_dead")
    with rtsp.rtsp_camera(port, picture):
        site.wait_for(door, "camera_back")
        assert pulses(pins) == 1 and walk_up() == 1
    assert site.log(door) == ["matched", "camera_dead", "camera_back", "matched"]
