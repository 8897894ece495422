"""A real controller on mock pins, holding its door open."""

import time

import pytest

from app.policy.schedules import DAYS
from tests.app.operator import eventually
from tests.door.peers import pulses

ALWAYS = [{"days": DAYS, "start": "00:00", "end": "24:00"}]


@pytest.mark.slow
def test_it_stands_open_until_a_lockdown_or_a_lost_server_and_opens_for_an_evacuation(
    site, door, run, camera, pins, monkeypatch
):
    monkeypatch.setattr("postern_door.heartbeat._HOLD_LASTS", 2)
    site.ok("POST", "schedules", id=door, name="Always", periods=ALWAYS)
    site.ok("POST", "buildings", id=door, name="Annex")
    site.add_door(other := f"{door}-2", building=door)
    site.ok("PATCH", f"doors/{door}", building=door, open_schedule=door, evacuation_contact=True)
    run(evacuation=21, contact=20, held_open=1)
    relay, alarm = pins.pin(17), pins.pin(21)
    eventually(lambda: relay.state)
    camera.show("employee-3", frames=15)
    assert pulses(pins) == 1 and not {"matched", "door_held_open"} & set(site.log(door))

    camera.show(None)
    site.ok("POST", f"buildings/{door}/lockdown")
    eventually(lambda: not relay.state)
    alarm.drive_low()
    site.wait_for(door, "evacuation_began")
    time.sleep(0.3)
    assert not relay.state
    site.ok("DELETE", f"buildings/{door}/lockdown")
    assert site.ok("GET", f"doors/{other}")["held_open"] == "evacuation"
    alarm.drive_high()
    eventually(lambda: not site.ok("GET", f"doors/{other}")["held_open"])
    eventually(lambda: relay.state)

    site.kill()
    try:
        eventually(lambda: not relay.state)
        alarm.drive_low()
        eventually(lambda: relay.state)
        alarm.drive_high()
        eventually(lambda: not relay.state)
    finally:
        site.start()
