"""Doors with known faults: each report says what happened, and each warning names its cause."""

import io

from PIL import Image, ImageFilter

from app.policy.visit_results import LoggedVisit
from tests.app.operator import outcome
from tests.blinks import blink
from tests.photos import encode, frame, photo, portrait

PIN = "135790"


def _backlit(image):
    canvas = Image.new("RGB", (960, 720), (235, 235, 230))
    canvas.paste(image.point(lambda level: level // 4).resize((480, 360)), (200, 200))
    return canvas


CAMERAS = {
    None: lambda image: image,
    "too_dark": lambda image: image.point(lambda level: level // 9),
    "backlit": _backlit,
    "too_small": lambda image: image.reduce(7),
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(7)),
}


def test_each_camera_gets_its_own_warning_and_a_true_report(office):
    for cause, camera in CAMERAS.items():
        office.add_door(door := cause or "good")
        frames = [encode(camera(Image.open(io.BytesIO(frame(number=n))))) for n in range(8)]
        replies = [outcome(office.knock(one, door=door)) for one in frames]
        granted = sum(decision == "grant" for decision, _ in replies)
        report = office.ok("GET", f"doors/{door}/report")
        assert report["results"] == {
            "at_once": granted,
            "after_wait": 0,
            "by_badge": 0,
            "not_granted": 8 - granted,
        }
        assert {one["cause"] for one in report["causes"]} == {r for _, r in replies} - {"matched"}
        live = office.as_door(door, "camera-check", content=frames[0]).json()
        assert list(report["camera"]) == list(live["problems"]) == [cause] * bool(cause)
        assert set(report["camera"].values()) <= set(office.ok("GET", f"doors/{door}")["warnings"])
        assert not office.ok("GET", f"doors/{door}")["asks_for_badges"]
        office.ok("DELETE", "employees/e17")  # and with them the frames that were granted
        assert office.enrol().is_success


def test_a_measured_rate_replaces_the_estimate_and_leaves_strangers_out(office):
    def rate():
        return office.items("calibration")[0]["refusal_rate"]

    office.ok("PATCH", "doors/front", lockout=False)
    dark = encode(CAMERAS["too_dark"](portrait("employee-3")).point(lambda level: level // 2 + 3))
    for sent in [dark] * 3 + [frame("visitor")] * 5 + [frame(number=n) for n in range(26)]:
        office.knock(sent)
    assert rate()["source"] == "estimated"
    office.knock(frame(number=26))
    assert (rate()["source"], rate()["estimate"]) == ("measured", 3 / 30)
    office.ok("PATCH", "doors/front", false_accept_rate=1e-5)
    assert rate()["source"] == "estimated"


def test_someone_whose_face_never_matches_heads_the_list_of_the_stopped(office):
    assert office.enrol("e2", [photo("visitor")], badge="2", pin=PIN).is_success
    office.knock(frame())
    office.knock(frame("visitor"), badge="0042")
    for number in range(1, 4):
        assert outcome(office.knock(frame(number=number), badge="2"))[0] != "grant"
        reply = office.knock(frame(number=number), badge="2", pin=PIN)
        assert outcome(reply) == ("grant", "badge_and_pin")
    listed = [(one["employee_id"], one["rate"], one["cause"]) for one in office.items("refusals")]
    assert listed == [("e2", 1, "badge_mismatch"), ("e17", 0.5, "badge_mismatch")]
    assert office.ok("GET", "doors/front/report")["results"]["by_badge"] == 3


def test_a_door_that_gets_only_single_frames_is_an_alarm_until_a_blink_comes(office):
    office.ok("PATCH", "doors/front", liveness="enforce")
    for number in range(3):
        office.knock(frame(number=number))
    assert [one["kind"] for one in office.items("alarms")] == ["needs_more_frames"]
    assert outcome(office.knock(*blink(number=5)))[0] == "grant"
    assert office.items("alarms") == []


def test_a_slow_camera_is_told_from_someone_who_does_not_blink():
    def problems(tracked):
        details = {"quality": {"size": 120, "brightness": 110, "sharpness": 0.5}}
        details["visit"] = {"frames": 1, "tracked": tracked, "seconds": 12}
        return LoggedVisit("challenge", "no_proof_of_life", details).camera_problems

    assert (problems(10), problems(50)) == (["few_frames"], [])
