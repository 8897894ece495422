import pytest

from app.db.tables.access import VisitRow
from app.services.access.recording import end_abandoned
from tests.app.operator import outcome, problem
from tests.photos import frame, photo

CLOSED = ("deny", "challenge_closed")


@pytest.fixture
def vault(office):
    office.http.patch("/v1/doors/front", json={"mode": "badge_and_face"})
    return office


def test_the_right_badge_completes_a_challenge_once(vault):
    challenge = vault.knock(frame())
    assert outcome(challenge) == ("challenge", "badge_required")
    assert challenge.json()["employee"] is None
    assert vault.show_badge(challenge, "0042").json()["employee"]["id"] == "e17"
    assert outcome(vault.show_badge(challenge, "0042")) == CLOSED


def test_a_wrong_badge_uses_the_challenge_up(vault):
    challenge = vault.knock(frame())
    assert outcome(vault.show_badge(challenge, "9")) == ("deny", "unknown_badge")
    assert outcome(vault.show_badge(challenge, "0042")) == CLOSED


def test_a_stolen_badge_does_not_complete_a_strangers_challenge(vault):
    challenge = vault.knock(frame("visitor"))
    assert outcome(vault.show_badge(challenge, "0042")) == ("deny", "badge_mismatch")


def test_a_challenge_expires_and_its_face_is_deleted(vault, wait):
    challenge = vault.knock(frame())
    wait(vault, seconds=21)
    assert outcome(vault.show_badge(challenge, "0042")) == CLOSED
    end_abandoned(vault.engine)
    assert vault.count(VisitRow) == 0
    assert outcome(vault.show_badge(challenge, "0042")) == CLOSED


def test_a_challenge_holds_only_at_its_own_door(vault):
    vault.add_door("back")
    reply = vault.show_badge(vault.knock(frame()), "0042", door="back")
    assert problem(reply) == (404, "challenge_not_found")


def test_a_denial_is_no_challenge(office):
    assert office.show_badge(office.knock(frame("visitor")), "0042").status_code == 404


def test_two_challenges_of_one_frame_open_once(vault):
    first, second = vault.knock(frame()), vault.knock(frame())
    assert outcome(vault.show_badge(first, "0042"))[0] == "grant"
    assert outcome(vault.show_badge(second, "0042")) == ("retry", "repeated_frame")


def test_lookalikes_need_confirming_and_then_their_badges(office):
    twin = {"id": "twin", "photos": [photo("employee-2"), photo("employee-3")], "badge": "8"}
    refusal = office.enrol(**twin)
    assert (problem(refusal), refusal.json()["lookalikes"]) == ((409, "lookalike"), ["e17"])
    assert len(office.items("employees")) == 1

    assert office.enrol(**twin, confirm_lookalike="true").json()["lookalikes"] == ["e17"]
    assert office.http.get("/v1/employees/e17").json()["lookalikes"] == ["twin"]
    challenge = office.knock(frame("employee-1"))
    assert outcome(challenge) == ("challenge", "lookalike")
    assert office.show_badge(challenge, "0042").json()["employee"]["id"] == "e17"

    office.http.delete("/v1/employees/twin")
    assert outcome(office.knock(frame(number=1)))[0] == "grant"


def test_twins_do_not_lock_out_their_colleagues(office):
    office.enrol("v1", [photo("visitor")])
    before = office.items("calibration")[0]["threshold"]
    assert office.enrol("twin", confirm_lookalike="true").status_code == 201
    assert office.items("calibration")[0]["threshold"] < before + 0.05
    assert office.knock(frame("visitor")).json()["employee"]["id"] == "v1"
