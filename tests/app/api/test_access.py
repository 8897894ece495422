import base64
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import ImageFilter
from sqlalchemy import event
from sqlalchemy.orm import Session

from tests.app.operator import outcome, problem
from tests.photos import BROKEN, FACELESS, encode, frame, photo, portrait, scene

GRANT, STRANGER = ("grant", "matched"), ("deny", "no_match")


def test_an_employee_is_granted_with_a_probability_and_its_doubt(office):
    reply = office.knock(frame()).json()
    assert reply["decision"] == "grant"
    assert reply["employee"] == {"id": "e17", "name": "Employee", "badge": "0042"}
    low, high = reply["uncertainty"]["interval"]
    assert 0.9 < low < reply["probability"] < high < 1
    assert reply["uncertainty"]["samples"] >= 8
    logged = office.items("events")[0]
    assert (logged["id"], logged["probability"]) == (reply["event_id"], reply["probability"])


def test_a_stranger_learns_neither_whom_they_resemble_nor_how_closely(office):
    reply = office.knock(frame("visitor"))
    assert outcome(reply) == STRANGER
    logged = office.items("events")[0]
    assert reply.json()["employee"] is None
    assert reply.json()["probability"] == round(logged["probability"], 2) != logged["probability"]
    assert logged["employee"]["id"] == "e17"
    assert 0 < logged["probability"] < 0.05


def test_nobody_is_granted_when_nobody_is_enrolled(empty):
    empty.add_door()
    assert outcome(empty.knock(frame())) == STRANGER


def test_only_the_largest_face_counts(office):
    assert outcome(office.knock(scene("visitor", behind="employee-3"))) == STRANGER
    assert outcome(office.knock(scene("employee-3", behind="visitor"))) == GRANT


def test_frames_without_a_usable_face_are_retried_and_never_match_each_other(office):
    for name, build in FACELESS.items():
        reply = office.knock(build())
        assert outcome(reply)[0] == "retry", name
        assert (reply.json()["probability"], reply.json()["uncertainty"]) == (None, None)
        assert office.verify(build(), build()).status_code == 422


def test_a_retry_names_the_fault(office):
    face = portrait("employee-3")
    faults = {
        "too_blurred": face.filter(ImageFilter.GaussianBlur(12)),
        "face_too_small": face.resize((48, 48)),
        "too_dark": face.point(lambda level: level // 8),
    }
    for reason, image in faults.items():
        assert outcome(office.knock(encode(image))) == ("retry", reason)


def test_a_file_that_is_no_photo_is_refused_with_its_cause_and_field(office):
    for code, build in BROKEN.values():
        raw = office.as_door("front", "access", {"Content-Type": "image/jpeg"}, content=build())
        for reply in (raw, office.knock(build())):
            assert problem(reply) in ((413, code), (422, code))
            assert reply.json()["field"] == "frames"
    assert office.items("events") == []


def test_every_way_of_sending_a_frame_works(office):
    def text(number):
        return base64.b64encode(frame(number=number)).decode()

    bare_part = b'--x\r\nContent-Disposition: form-data; name="frames"\r\n\r\n%b\r\n--x--\r\n'
    ways = [
        {"content": frame(number=0)},
        {
            "content": frame(number=1),
            "headers": {"Content-Type": "application/x-www-form-urlencoded"},
        },
        {"content": iter([frame(number=2)]), "headers": {"Content-Type": "image/png"}},
        {
            "content": bare_part % frame(number=3),
            "headers": {"Content-Type": "multipart/form-data; boundary=x"},
        },
        {"json": {"frames": [text(4)]}},
        {"json": {"frames": f"data:image/jpeg;base64,{text(5)}"}},
        {"json": {"frames": [base64.encodebytes(frame(number=6)).decode().replace("\n", "\r\n")]}},
        {"json": {"frames": [base64.urlsafe_b64encode(frame(number=7)).decode().rstrip("=")]}},
    ]
    assert [outcome(office.as_door("front", "access", **way)) for way in ways] == [GRANT] * len(
        ways
    )


def test_base64_is_never_taken_for_a_path_nor_echoed(office, tmp_path):
    (path := tmp_path / "face.jpg").write_bytes(frame())
    for text in (str(path), path.as_uri(), "é" + "QUJD" * 50, "QUJD" * 50):
        for body in ({"frames": [text]}, {"frames": {"a": text}}, {"picture": text}):
            reply = office.as_door("front", "access", json=body)
            assert reply.status_code == 422
            assert text[:20] not in reply.text


def test_malformed_requests_are_refused(office):
    form = {"Content-Type": "multipart/form-data; boundary=x"}
    json = {"Content-Type": "application/json"}
    cases = [
        ({"headers": form, "content": b"--x\r\nContent-Disposition: form-data"}, (400, "bad_body")),
        ({"headers": form, "content": b"junk"}, (400, "bad_body")),
        ({"headers": json, "content": b"{"}, (400, "bad_body")),
        ({"headers": json, "content": b"[" * 100_000}, (413, "body_too_large")),
        ({"json": {}}, (422, "missing_photo")),
        ({"json": {"frames": ["QQ"] * 6}}, (422, "too_many_photos")),
        ({"headers": {"X-Badge": "1"}, "json": {"badge": "2"}}, (422, "invalid_field")),
        ({"json": {"pin": "1234"}}, (422, "invalid_field")),
    ]
    for request, expected in cases:
        assert problem(office.as_door("front", "access", **request)) == expected


def test_a_badge_makes_the_check_one_to_one(office):
    assert office.enrol("v1", [photo("visitor")], badge="7").status_code == 201
    assert outcome(office.knock(frame(), badge="7")) == ("deny", "badge_mismatch")
    assert outcome(office.knock(frame(), headers={"X-Badge": "7"})) == ("deny", "badge_mismatch")
    assert outcome(office.as_door("front", "access?badge=7", content=frame()))[0] == "deny"
    assert outcome(office.knock(frame(), badge="42")) == ("deny", "unknown_badge")
    assert outcome(office.knock(frame(), badge=" 0042\r\n")) == GRANT


def test_a_badge_alone_never_opens(office):
    for request in ({"json": {"badge": "0042"}}, {"headers": {"X-Badge": "0042"}}):
        assert outcome(office.as_door("front", "access", **request)) == ("deny", "face_required")


def test_a_decision_that_cannot_be_logged_is_not_given(office):
    def fail(session):
        raise OSError("the disk is full")

    event.listen(Session, "before_commit", fail)
    try:
        reply = office.knock(frame())
    finally:
        event.remove(Session, "before_commit", fail)
    assert problem(reply) == (503, "unavailable")
    assert office.items("events") == []
    assert outcome(office.knock(frame())) == GRANT


def test_eight_faces_at_once_get_the_answers_they_get_alone(start, lfw, tmp_path, new_database):
    answers = []
    for workers in (1, 8):
        site = start(data_dir=tmp_path / str(workers), database_url=new_database())
        site.enrol_all(lfw[:5])
        site.add_door()
        with ThreadPoolExecutor(workers) as pool:
            replies = pool.map(site.knock, [photos[4].read_bytes() for photos in lfw[:8]])
        answers.append([reply.json() for reply in replies])
    for alone, together in zip(*answers, strict=True):
        assert (alone["decision"], alone["employee"]) == (
            together["decision"],
            together["employee"],
        )
        assert alone["probability"] == pytest.approx(together["probability"], abs=1e-6)
    assert {"grant", "deny"} <= {answer["decision"] for answer in answers[0]}


def test_a_burst_is_answered_or_told_to_wait(start):
    office = start(queue=3)
    office.enrol()
    office.add_door()
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(office.knock, [frame("visitor")] * 16))
    waiting = [reply for reply in replies if reply.status_code != 200]
    assert 0 < len(waiting) <= 14  # one key may hold two of the three places
    assert {(*problem(reply), reply.headers["Retry-After"]) for reply in waiting} == {
        (503, "busy", "1")
    }
    assert outcome(office.knock(frame())) == GRANT


def test_the_interval_repeats_after_a_restart(office, start):
    before = office.verify(photo("employee-1"), photo("employee-3")).json()
    assert before["same"]
    assert start().verify(photo("employee-1"), photo("employee-3")).json() == before
    assert not office.verify(photo("employee-1"), photo("visitor")).json()["same"]
