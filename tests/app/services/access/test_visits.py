"""Many frames, one decision."""

import io
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import count

import numpy as np
import pytest
from PIL import Image
from sqlalchemy import select, update

from app.db.tables.access import ConfirmedFrame, VisitRow
from app.db.tables.audit import KeptFrame
from app.db.tables.doors import Door
from app.db.tables.people import Employee
from app.policy.visits.state import LOOKS
from app.services.access.face_matching import FaceMatcher
from app.services.access.recording import end_abandoned
from app.services.audit.integrity import verify
from app.services.doors.visits import forget_old_ids
from tests.app.operator import outcome, problem
from tests.photos import FACELESS, encode, frame, photo, portrait, unreadable

GRANTED, MORE = ("grant", "matched", "decided"), ("retry", "inconclusive", "open")
STILL_THERE, ENDED = ("retry", "visit_decided", "decided"), ("retry", "visit_ended", "ended")
_NUMBERS = count()


def staff():
    return frame(number=next(_NUMBERS) % 100)


def stranger():
    return frame("visitor", next(_NUMBERS) % 100)


def lobby(*people):
    """Each is a name, the portrait's left edge and its side."""
    canvas = Image.new("RGB", (960, 480), (120, 118, 110))
    for name, left, side in people:
        canvas.paste(portrait(name).resize((side, side)), (left, (480 - side) // 2))
    return encode(canvas)


def said(reply):
    return (*outcome(reply), reply.json()["visit"])


def send(site, *frames, visit="v1", **more):
    if not frames:
        return site.present(visit=visit, **more)
    return site.knock(*frames, visit=visit, **more)


def lines(site):
    events = reversed(site.items("events"))
    return [(one["decision"], one["reason"], one["details"]["visit"]["end"]) for one in events]


def stored(site, column):
    with site.store.database.reading() as db:
        return db.scalars(select(column)).all()


@pytest.fixture(autouse=True)
def _clock_stands_still(office):
    """A visit's limits are seconds, which a loaded machine would overrun."""
    office.time = office.store.now()
    office.store.now = lambda: office.time


@pytest.fixture
def wait(office):
    def wait(seconds):
        office.time += timedelta(seconds=seconds)

    return wait


def test_a_walk_up_is_one_grant_and_one_line(office, wait):
    near = {"near": "0.3"}
    assert said(send(office, FACELESS["wall"](), **near)) == ("retry", "no_face", "waiting")
    far = send(office, lobby(("employee-3", 400, 160)), **near)
    assert said(far) == ("retry", "too_far", "waiting") and far.json()["event_id"] is None
    assert office.count(VisitRow) == 0
    assert said(send(office, unreadable("employee-3"), **near))[::2] == ("retry", "open")
    granted = send(office, staff(), **near)
    assert said(granted) == GRANTED and granted.json()["employee"]["id"] == "e17"
    for _ in range(3):
        wait(9)
        assert said(send(office, staff(), **near)) == STILL_THERE
    assert said(send(office, stranger())) == STILL_THERE  # one odd frame is no change of person
    assert said(send(office, staff())) == said(send(office)) == STILL_THERE
    wait(2)
    assert said(send(office)) == said(send(office, staff())) == ENDED
    assert lines(office) == [("grant", "matched", "decided")]
    assert office.items("events")[0]["id"] == granted.json()["event_id"]
    assert stored(office, VisitRow.sealed) == [None]
    assert "visit" not in office.knock(staff()).json()


def test_a_face_that_is_turned_away_is_not_a_visit(office, monkeypatch):
    monkeypatch.setattr("ml.vision.pose._MOST_YAW", 0)  # no demo photo is in profile
    assert said(send(office, staff(), near="0")) == ("retry", "not_facing", "waiting")
    assert said(send(office, staff())) == GRANTED


def test_each_look_has_a_stricter_threshold_than_a_lone_frame(office):
    office.knock(staff())
    send(office, staff())
    in_visit, alone = (one["threshold"] for one in office.items("events"))
    assert in_visit > alone


def test_a_stranger_is_denied_once_and_counts_once(office):
    replies = [said(send(office, stranger())) for _ in range(LOOKS + 6)]
    assert replies == [MORE] * 4 + [("deny", "no_match", "decided")] + [STILL_THERE] * 6
    assert [len(times) for times in stored(office, Door.stranger_times)] == [1]
    assert [said(send(office, staff())) for _ in range(2)] == [STILL_THERE, ENDED]
    assert lines(office) == [("deny", "no_match", "ran_out")]


def test_a_swipe_is_one_failure_even_if_it_is_dropped_before_its_verdict(office, wait):
    for visit in "abcd":
        assert said(send(office, stranger(), visit=visit, badge="0042")) == MORE
    assert said(send(office, badge="0042")) == ("retry", "face_required", "open")
    replies = [said(send(office, stranger())) for _ in range(LOOKS)]
    assert replies == [MORE] * 4 + [("deny", "badge_mismatch", "decided")]
    assert stored(office, Employee.failures) == [5]
    assert said(send(office, staff(), badge="0042")) == ENDED
    assert outcome(send(office, staff(), visit="v2", badge="0042")) == ("deny", "badge_delayed")
    wait(30)
    assert said(send(office, staff(), visit="v3", badge="0042")) == GRANTED
    assert stored(office, Employee.failures) == [0] and office.count(ConfirmedFrame) == 1
    assert said(send(office, visit="v3", badge="0042")) == STILL_THERE
    wait(5)
    assert said(send(office, visit="v3", badge="0042")) == ENDED


def test_a_change_of_person_ends_the_evidence(office):
    assert said(send(office, stranger())) == MORE
    assert said(send(office, staff())) == said(send(office, staff())) == ENDED
    assert said(send(office, staff(), stranger(), visit="v2")) == ("retry", "mixed_frames", "open")
    assert lines(office) == [("deny", "no_match", "changed")]


def test_a_bystander_never_opens_the_door(office, wait):
    behind = lobby(("visitor", 240, 480), ("employee-3", 700, 240))
    beside = lobby(("visitor", 240, 360), ("employee-3", 600, 380))
    assert said(send(office, behind, near="0.1")) == said(send(office, beside, near="0.1")) == MORE
    alone = lobby(("employee-3", 600, 380))  # the stranger has looked away
    assert said(send(office, alone, near="0.1"))[::2] == ("retry", "open")
    wait(1)
    replies = [said(send(office, beside, near="0.1")) for _ in range(4)]
    assert replies == [MORE, MORE, ("deny", "no_match", "decided"), STILL_THERE]


def test_time_bounds_a_visit_and_an_abandoned_one_is_logged(office, wait):
    for visit in ("slow", "dropped"):
        assert said(send(office, stranger(), visit=visit)) == MORE
    assert said(send(office, visit="blind", badge="0042")) == ("retry", "face_required", "open")
    wait(6)
    assert said(send(office, visit="blind"))[::2] == ("retry", "open")
    assert said(send(office, stranger(), visit="slow")) == MORE
    wait(5)
    assert said(send(office, stranger(), visit="slow")) == ("deny", "no_match", "decided")
    assert said(send(office, visit="blind")) == ("deny", "face_required", "ended")
    end_abandoned(office.engine)
    assert sorted(lines(office)) == [
        ("deny", "face_required", "ran_out"),
        ("deny", "no_match", "abandoned"),
        ("deny", "no_match", "ran_out"),
    ]
    assert said(send(office, staff(), visit="dropped")) == ENDED
    wait(25 * 3600)
    end_abandoned(office.engine)
    forget_old_ids(office.store)
    assert office.count(VisitRow) == 0 and len(lines(office)) == 3
    assert verify(office.store, office.store.settings.data_dir / "none").fault is None


def test_replicas_share_a_visit_and_grant_it_once(office, start):
    other = start()
    other.keys, other.store.now = office.keys, office.store.now
    replies = [said(send(site, stranger(), visit="s")) for site in [office, other] * 3]
    assert replies[3:] == [MORE, ("deny", "no_match", "decided"), STILL_THERE]
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(send, [office, other] * 2, [staff() for _ in range(4)]))
    assert sorted(map(said, replies)) == [GRANTED] + [STILL_THERE] * 3
    assert len(lines(office)) == 2


def test_a_repeated_request_adds_no_frame_and_no_second_grant(office):
    key, shown = {"Idempotency-Key": "k"}, stranger()
    assert [said(send(office, shown, headers=key)) for _ in range(LOOKS)] == [MORE] * LOOKS
    assert problem(send(office, stranger(), headers=key)) == (409, "idempotency_mismatch")
    shown = staff()
    replies = [said(send(office, shown, visit="v2", headers=key)) for _ in range(3)]
    assert replies == [GRANTED, ENDED, ENDED]
    assert said(send(office, shown, visit="v3")) == ("retry", "repeated_frame", "open")
    assert said(send(office, staff(), visit="v3")) == GRANTED


def test_a_challenge_and_its_answer_are_one_line(office, wait):
    office.ok("PATCH", "doors/front", mode="badge_and_face")
    office.ok("PATCH", "employees/e17", pin="1357")
    asked, key = send(office, staff()), {"Idempotency-Key": "k"}
    assert said(asked) == ("challenge", "badge_required", "decided")
    for _ in range(2):  # they look down at the keypad
        wait(6)
        assert said(send(office)) == STILL_THERE
    assert said(office.show_badge(asked, "0042", headers=key)) == GRANTED
    assert outcome(office.show_badge(asked, "0042", headers=key)) == ("deny", "challenge_closed")
    assert outcome(office.give_pin(asked, "1357")) == ("deny", "challenge_closed")
    (line,) = office.items("events")
    assert line["id"] == asked.json()["event_id"]
    assert line["details"]["visit"]["challenge"] == "badge_required"

    assert said(office.give_pin(send(office, staff(), visit="pin"), "1357")) == GRANTED
    assert outcome(office.give_pin(send(office, staff(), visit="bad"), "0000"))[1] == "wrong_pin"
    send(office, stranger(), visit="swipe")
    assert said(send(office, staff(), visit="swipe", badge="0042")) == GRANTED

    asked = send(office, staff(), visit="unanswered")
    assert [said(send(office, stranger(), visit="unanswered")) for _ in "ab"][1] == ENDED
    assert outcome(office.give_pin(asked, "1357")) == ("deny", "challenge_closed")
    assert lines(office)[4:] == [("challenge", "badge_required", "changed")]


def test_badge_and_pin_need_no_camera_and_no_face_is_stored(office):
    office.enrol_without_face()
    office.ok("PATCH", "settings", frame_days=7)
    assert said(send(office, stranger())) == MORE
    asked = send(office, badge="77")
    assert said(asked) == ("challenge", "pin_required", "decided")
    assert said(send(office, stranger())) == STILL_THERE
    assert len(stored(office, VisitRow.sealed)[0]) < 200
    assert said(office.give_pin(asked, "024680")) == ("grant", "badge_and_pin", "decided")
    assert outcome(send(office, visit="v2", badge="77", pin="024680"))[0] == "grant"
    assert outcome(send(office, b"", visit="broken", badge="77", pin="024680"))[0] == "grant"
    assert office.count(KeptFrame) == 0
    assert said(send(office, staff(), visit="v3")) == GRANTED and office.count(KeptFrame) == 1


def test_erasure_wipes_every_visit_and_each_still_gets_its_line(office):
    office.ok("PATCH", "settings", frame_days=7)
    assert said(send(office, stranger(), badge="0042")) == MORE
    (sealed,) = stored(office, VisitRow.sealed)
    assert b"0042" not in sealed and b"NUMPY" not in sealed
    office.ok("DELETE", "employees/e17")
    assert stored(office, VisitRow.sealed) == [None]
    assert said(send(office, stranger())) == ENDED
    assert [one["employee"] for one in office.items("events")] == [None]


def test_nothing_that_happens_elsewhere_grants_someone_twice(office, wait):
    office.enrol("v1", [photo("visitor")])
    assert said(send(office, staff())) == GRANTED
    office.ok("DELETE", "employees/v1")
    assert stored(office, VisitRow.sealed) == [None]
    for gap in (1, 1, 30, 11):  # the camera stalls
        wait(gap)
        end_abandoned(office.engine)
        assert said(send(office, staff())) == STILL_THERE
    assert [said(send(office, stranger())) for _ in range(2)] == [STILL_THERE, ENDED]
    assert len(lines(office)) == 1


def test_the_next_in_a_queue_starts_a_new_visit_however_alike_the_frames_are(office, monkeypatch):
    office.enrol("v1", [photo("visitor")])
    monkeypatch.setattr(FaceMatcher, "shows_one_person", lambda *_, **rate: True)
    assert said(send(office, staff())) == GRANTED
    assert [said(send(office, stranger())) for _ in range(2)] == [STILL_THERE, ENDED]
    assert send(office, stranger(), visit="v2").json()["employee"]["id"] == "v1"


def test_deleting_a_door_logs_its_visit(office):
    assert said(send(office, stranger())) == MORE
    office.ok("DELETE", "doors/front")
    assert lines(office) == [("deny", "no_match", "abandoned")]


def test_a_damaged_visit_ends_alone(office, wait):
    assert said(send(office, stranger())) == MORE
    with office.store.writing() as write:
        write.db.execute(update(VisitRow).values(state="{"))
    assert said(send(office, staff())) == ENDED
    assert said(send(office, stranger(), visit="whole")) == MORE
    wait(11)
    end_abandoned(office.engine)
    assert lines(office) == [("deny", "no_match", "abandoned")]


def test_frames_that_record_nothing_do_not_take_the_sites_lock(office, monkeypatch):
    assert said(send(office, staff())) == GRANTED
    assert said(send(office, stranger(), visit="v2")) == MORE
    monkeypatch.setattr(office.engine, "transaction", None)
    assert said(send(office, staff())) == STILL_THERE
    assert said(send(office, stranger(), visit="v2")) == MORE
    assert said(send(office, FACELESS["wall"](), visit="v3"))[2] == "waiting"


def test_a_camera_on_its_side_is_remembered_and_an_empty_frame_is_one_pass(office, monkeypatch):
    def sideways(data):
        return encode(Image.open(io.BytesIO(data)).transpose(Image.Transpose.ROTATE_90))

    assert said(send(office, sideways(staff()), near="0.2")) == GRANTED
    detector, passes = office.engine.loaded.recogniser.detector, []
    send(office, FACELESS["wall"](), visit="v2")
    detect = detector.detect
    monkeypatch.setattr(detector, "detect", lambda *a, **k: passes.append(k) or detect(*a, **k))
    tiles = np.random.default_rng(0).integers(0, 255, (3, 4, 3), np.uint8)
    changed = encode(Image.fromarray(tiles).resize((480, 640)))
    assert [said(send(office, changed, visit="v2"))[2] for _ in range(2)] == ["waiting"] * 2
    assert len(passes) == 1  # and none at all for the frame that had not changed
    assert said(send(office, sideways(staff()), visit="v2", near="0.2")) == GRANTED
    assert len(passes) <= 3


def test_headers_strict_and_bad_fields(office):
    def raw(headers, query=""):
        headers = {"Content-Type": "image/jpeg", **headers}
        return office.as_door("front", f"access{query}", headers, content=staff())

    visit = {"X-Visit": "1", "X-Near": "0.1"}
    assert [raw(visit, "?strict=true").status_code for _ in range(2)] == [200, 403]
    for bad in ({"X-Near": "0.1"}, visit | {"X-Near": "20"}, {"X-Visit": "v" * 129}):
        assert problem(raw(bad)) == (422, "invalid_field")
    office.add_door("back")
    assert said(send(office, staff(), visit="1", door="back")) == GRANTED
