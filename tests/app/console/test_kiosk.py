import base64
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

from app.console.kiosk import _screen
from app.policy import outcomes
from app.policy.visits.state import VisitState
from app.services.access.decisions import DoorReply
from tests.blinks import blink
from tests.photos import encode, frame, portrait

DEVICES = Path(__file__).with_name("devices.js")
# As on an iPad: the lock is refused until the page has been touched.
_WAKE_LOCK = """{
  let isTouched = false;
  addEventListener("pointerdown", () => (isTouched = true));
  navigator.wakeLock.request = async () => {
    if (!isTouched) throw new DOMException("", "NotAllowedError");
    return { released: false };
  };
}"""


def _kiosk(building):
    building.first_run()
    kiosk = building.unpaired_kiosk()
    kiosk.page.add_init_script(path=DEVICES)
    kiosk.page.add_init_script(_WAKE_LOCK)
    kiosk.press_and_load("Pair")
    return kiosk


def _show(kiosk, jpeg=b"", sways=True):
    kiosk.page.evaluate("args => showToCamera(...args)", [base64.b64encode(jpeg).decode(), sways])


def _reads(kiosk, title):
    expect(kiosk.page.locator("#title")).to_have_text(title, timeout=30_000)


def _type(kiosk, text, gap):
    kiosk.page.evaluate(f"typeKeys({text!r}, {gap})")


def _verdicts(api):
    return [(one["decision"], one["reason"]) for one in api.items("events")][::-1]


@pytest.mark.peers
def test_a_kiosk_decides_once_a_visit_for_whoever_is_near_enough_and_shows_that_it_lives(building):
    api, admin = building.api, building.admin
    api.enrol()
    api.add_door()
    kiosk = _kiosk(building)
    kiosk.sees("Touch the screen once")
    kiosk.page.mouse.click(5, 5)
    expect(kiosk.page.locator("#touch")).to_be_hidden()
    _type(kiosk, "135790\n", gap=200)
    _reads(kiosk, "No PIN is needed yet")

    far = Image.new("RGB", (640, 480), "grey")
    far.paste(portrait("employee-3").resize((200, 200)), (200, 100))
    _show(kiosk, encode(far))
    _reads(kiosk, "Come closer")
    kiosk.inspect("kiosk, too far")
    assert _verdicts(api) == []
    admin.page.goto("/console/doors/front")
    admin.sees("Running")
    admin.page.get_by_label("Responds from").select_option(label="A few steps")
    admin.page.locator("#connect [name=name]").first.fill("Lobby tablet")
    admin.press_and_load("Save kiosk")
    _reads(kiosk, "Welcome")

    _show(kiosk, frame("visitor"))
    _reads(kiosk, "Denied")
    for _ in range(6):  # the visitor stays, and is not judged again
        kiosk.page.wait_for_event("response", lambda reply: reply.url.endswith("attempt"))
    assert _verdicts(api) == [("grant", "matched"), ("deny", "no_match")]
    assert api.items("events")[0]["actor_name"].startswith("Lobby tablet")
    with kiosk.page.expect_response("**/heartbeat"):
        kiosk.page.evaluate("unplugCamera()")
    kiosk.sees("No camera was found")
    admin.page.goto("/console/doors")
    admin.sees("No camera")
    admin.inspect("doors, with a kiosk")
    admin.page.goto("/console/doors/front")
    admin.inspect("door, with a kiosk")
    admin.press_and_load("Unpair")
    kiosk.sees("Pair this kiosk")


@pytest.mark.peers
def test_a_challenge_blocks_nobody_and_a_pin_is_neither_wiped_nor_taken_for_a_badge(building):
    api = building.api
    api.enrol(pin="135790")
    api.enrol_without_face()
    api.add_door(mode="badge_and_face")
    kiosk = _kiosk(building)
    dots = kiosk.page.locator(".keypad output")

    def next_challenge(jpeg):
        with kiosk.page.expect_response(lambda reply: '"challenge"' in reply.text()):
            _show(kiosk, jpeg)

    next_challenge(frame("visitor"))
    kiosk.inspect("kiosk, challenge")
    next_challenge(frame())
    assert api.items("events")[0]["details"]["visit"]["end"] == "changed"
    _type(kiosk, "135", gap=200)
    # The challenge ends while they type, as it does after 20 seconds.
    ended = {
        "decision": "retry",
        "reason": "visit_ended",
        "title": "",
        "hint": "",
        "visit": "ended",
    }
    with kiosk.page.expect_response(lambda reply: '"challenge"' in reply.text()):
        kiosk.page.route("**/attempt", lambda route: route.fulfill(json=ended), times=1)
    expect(dots).to_have_text("•••")
    _type(kiosk, "790\n", gap=200)
    _reads(kiosk, "Welcome")

    _show(kiosk)
    _reads(kiosk, "Look at the camera")
    _type(kiosk, "77\n", gap=10)
    _reads(kiosk, "Enter your PIN")
    for key in [*"024680", "Enter"]:
        kiosk.press(key)
    kiosk.sees("No Face")
    _reads(kiosk, "Look at the camera")
    _type(kiosk, "77\n", gap=10)
    _reads(kiosk, "Enter your PIN")
    _show(kiosk, frame(number=5))
    _type(kiosk, "0042\n", gap=10)  # the next person's swipe is no PIN
    _reads(kiosk, "Welcome")
    shown = [one["details"]["shown"] for one in api.items("events", decision="grant")][::-1]
    assert shown == [["face", "pin"], ["badge", "pin"], ["face", "badge"]]
    assert api.items("events", decision="deny") == []


@pytest.mark.peers
def test_the_liveness_screens(open_building, models_with_liveness, liveness_samples):
    def sample(name):
        return (liveness_samples / f"image_{name}.jpg").read_bytes()

    building = open_building(model_dir=models_with_liveness)
    assert (enrolled := building.api.enrol(photos=[sample("T1")])).is_success, enrolled.text
    building.api.add_door(liveness="texture_only")
    kiosk = _kiosk(building)
    _show(kiosk, sample("F2"))
    kiosk.sees("That looked like a picture")
    kiosk.inspect("kiosk, a picture")
    _show(kiosk)  # they step back, as the screen asks
    _reads(kiosk, "Look at the camera")
    _show(kiosk, sample("T1"), sways=False)  # or it would move as a picture does
    _reads(kiosk, "Welcome")
    assert _verdicts(building.api) == [("deny", "spoof"), ("grant", "matched")]


@pytest.mark.peers
def test_a_default_door_welcomes_a_clip_that_blinks_and_never_a_still(building):
    api = building.api
    api.enrol()
    api.add_door(liveness=None)
    kiosk = _kiosk(building)
    _show(kiosk, frame())
    _reads(kiosk, "Blink")
    kiosk.inspect("kiosk, blink")
    _reads(kiosk, "Show your badge")
    assert api.items("events", decision="grant") == []

    still, closed, _ = (base64.b64encode(one).decode() for one in blink())
    kiosk.page.evaluate("frames => playToCamera(frames)", [still] * 8 + [closed] * 3)
    kiosk.press("Start again")
    _reads(kiosk, "Welcome")
    assert [one["details"]["proof"] for one in api.items("events", decision="grant")] == ["blink"]

    kiosk.page.route("**/attempt", lambda route: route.abort(), times=1)
    _reads(kiosk, "Out of service")
    _reads(kiosk, "Welcome")


@pytest.mark.peers
def test_a_dead_camera_takes_badge_and_pin_and_a_wrong_pin_gets_a_second_try(building):
    building.api.enrol(pin="135790")
    building.api.add_door(liveness=None)
    kiosk = _kiosk(building)
    kiosk.page.wait_for_event("response", lambda reply: reply.url.endswith("attempt"))
    kiosk.page.evaluate("unplugCamera()")
    _type(kiosk, "0042\n", gap=10)
    for pin, title in (("000000", "Denied"), ("135790", "Welcome")):
        _reads(kiosk, "Enter your PIN")
        _type(kiosk, f"{pin}\n", gap=200)
        _reads(kiosk, title)
    assert _verdicts(building.api) == [("deny", "wrong_pin"), ("grant", "badge_and_pin")]


def test_a_doubtful_frame_and_missing_liveness_weights_have_their_own_words():
    doubtful = _screen(DoorReply(outcomes.LIVENESS_DOUBTFUL, None, visit=VisitState.OPEN))
    missing = _screen(DoorReply(outcomes.LIVENESS_UNAVAILABLE, "e", visit=VisitState.DECIDED))
    assert (doubtful.title, missing.title) == ("One moment", "Denied")
    assert "even light" in doubtful.hint and "cannot check faces" in missing.hint
