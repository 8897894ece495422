import socket
from http.server import BaseHTTPRequestHandler

import pytest

from postern_door import outages
from postern_door.server import Server, Unreachable
from postern_door.wiring.cards import CardFormat
from tests.app.operator import eventually
from tests.door.peers import OsdpBus, pulses, serving, tap_wiegand

CARD = CardFormat().bits_of("7:42")
PANEL = {"wiegand": (5, 6), "facility": 7}


def test_a_killed_server_opens_nothing_and_passed_badges_are_logged_when_it_is_back(
    site, door, run, camera, pins, caplog
):
    site.kill()
    try:
        camera.show("employee-3")
        controller = run(**PANEL)
        sent = tap_wiegand(pins)
        controller.present("0042")
        eventually(lambda: controller.heartbeat.is_server_down and "Staying locked" in caplog.text)
        assert sent == []

        controller = run(**PANEL, pass_through=True)
        sent.clear()
        controller.present("does not fit")
        controller.present("0042")
        eventually(lambda: "A badge was passed" in caplog.text)
        assert "".join(sent) == CARD

        run()  # only the disk remembers the badge now
        assert pulses(pins) == 0
    finally:
        site.start()
    site.wait_for(door, "server_unreachable")
    eventually(lambda: pulses(pins) == 1)
    [passed] = site.items("events", door_id=door, kind="change", reason="badge_passed")
    assert passed["employee"]["id"] == "e17"


def test_a_lockdown_outlasts_an_outage_and_a_restart(site, door, run, pins, caplog):
    site.ok("POST", f"doors/{door}/lockdown")
    controller = run(**PANEL, pass_through=True)
    eventually(lambda: controller.journal.is_locked_down)
    with socket.create_server(("127.0.0.1", 0)) as hung:
        url = f"http://127.0.0.1:{hung.getsockname()[1]}"
        controller = run(**PANEL, pass_through=True, timeout=0.1, url=url)
        sent = tap_wiegand(pins)
        controller.present("0042")
        eventually(lambda: "not passed to the panel: lockdown" in caplog.text)
    assert (sent, pulses(pins)) == ([], 0)


def test_only_a_dead_camera_passes_badges_while_the_server_answers(
    site, door, run, camera, pins, caplog
):
    site.ok("PATCH", f"doors/{door}", lockout=True)
    camera.is_dead = True
    controller = run(**PANEL, pass_through=True, camera_timeout=0.1, key="revoked")
    sent = tap_wiegand(pins)
    eventually(lambda: controller.camera.is_dead)
    controller.present("0042")
    eventually(lambda: "Staying locked: the server answered 401" in caplog.text)

    controller = run(**PANEL, pass_through=True, camera_timeout=0.1)
    sent.clear()
    site.wait_for(door, "camera_dead")
    site.ok("PATCH", "employees/e17", suspended=True)
    try:
        for badge, refusal in (("0042", "suspended"), ("999", "unknown_badge")):
            controller.present(badge)
            eventually(lambda refusal=refusal: f"deny ({refusal})" in caplog.text)
    finally:
        site.ok("PATCH", "employees/e17", suspended=False)
    assert sent == []
    controller.present("77")  # the server can still ask for their PIN
    for count in range(1, 8):  # these are no failures, so they never delay the badge
        controller.present("0042")
        eventually(lambda count=count: caplog.text.count("A badge was passed") == count)
    site.wait_for(door, "badge_passed", 7)
    assert ("".join(sent), pulses(pins)) == (CARD * 7, 0)

    camera.is_dead = False
    controller = run(**PANEL, pass_through=True, camera_timeout=60)
    camera.show("visitor")
    controller.present("0042")
    site.wait_for(door, "badge_mismatch")
    assert (site.log(door).count("badge_passed"), pulses(pins)) == (7, 0)


def test_the_journal_survives_a_lost_reply_and_a_reboot(site, door, tmp_path, monkeypatch):
    server = Server(site.url, door, site.keys[door], 10)
    journal = outages.OutageJournal(tmp_path / "outages.db")
    for number in range(101):
        journal.note_passed(str(number), "server")

    class Forgetful:
        def post(self, *arguments, **content):
            server.post(*arguments, **content)
            raise Unreachable

    with pytest.raises(Unreachable):
        journal.deliver(Forgetful())
    journal.close()
    monkeypatch.setattr(outages, "_BOOT_ID", tmp_path / "another boot")
    journal = outages.OutageJournal(tmp_path / "outages.db")
    for _ in range(3):
        journal.deliver(server)
    assert len(site.items("events", door_id=door, kind="all", limit=200)) == 2 + 101


@pytest.mark.peers
def test_a_killed_panel_is_reported_and_gets_no_card_from_its_absence(
    site, door, run, camera, tmp_path
):
    with OsdpBus() as bus:
        panel = bus.start_panel()
        controller = run(osdp=bus.port, osdp_install=True, card_bits=35, facility=7, relay=None)
        eventually(lambda: controller.entrance.panels[0].is_online)
        panel.kill()
        camera.show("employee-3")
        site.wait_for(door, "matched")
        camera.show(None)
        site.wait_for(door, "panel_lost")
        bus.start_panel()
        site.wait_for(door, "panel_back")
        bus.wait_for_replies(3)
        assert bus.cards == []
        camera.show("employee-3")
        assert eventually(lambda: bus.cards) == [CardFormat(35).bits_of("7:42")]
        run()  # let go of the port before it closes
    assert (tmp_path / "osdp.key").exists()


@pytest.mark.parametrize("fault", ["busy", "lost reply", "certificate"])
def test_a_server_that_is_up_is_no_outage(site, door, run, pins, caplog, tmp_path, fault):
    class Proxy(BaseHTTPRequestHandler):
        """Heartbeats get through, and requests for access fail."""

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            if self.path.endswith("heartbeat"):
                status, body = 200, site.as_door(door, "heartbeat").content
            elif fault == "busy":
                status, body = 503, b'{"code": "busy"}'
            else:
                return
            self.send_response(status)
            self.send_header("Content-Type", "application/problem+json")
            self.end_headers()
            self.wfile.write(body)

    with serving(Proxy, tmp_path if fault == "certificate" else None) as url:
        controller = run(**PANEL, pass_through=True, url=url, camera=str(tmp_path))
        sent = tap_wiegand(pins)
        if fault == "certificate":
            eventually(lambda: "certificate is not trusted (self-signed" in caplog.text)
        controller.present("0042")
        eventually(lambda: "Staying locked" in caplog.text)
        assert (sent, controller.heartbeat.is_server_down) == ([], False)
        run()
