from dataclasses import replace

from app.policy import outcomes
from app.services.access import face_matching
from tests.app.operator import outcome, problem
from tests.photos import encode, frame, photo, portrait


def test_someone_who_declines_biometrics_enters_with_badge_and_pin(office):
    person = office.enrol_without_face().json()
    assert (person["photos"], person["consented_at"], person["has_pin"]) == ([], None, True)
    assert outcome(office.present(badge="77", pin="024680")) == ("grant", "badge_and_pin")
    assert outcome(office.present(badge="77", pin="24680")) == ("deny", "wrong_pin")
    challenge = office.knock(frame("visitor"), badge="77")
    assert outcome(challenge) == ("challenge", "pin_required")
    assert office.items("events")[0]["details"]["shown"] == ["badge"]
    assert "quality" not in office.items("events")[0]["details"]
    assert office.give_pin(challenge, "024680").json()["employee"]["id"] == "n1"
    assert outcome(office.knock(frame()))[0] == "grant"


def test_without_photos_both_a_badge_and_a_pin_are_needed(office):
    assert problem(office.enrol_without_face(pin="")) == (422, "missing_photo")
    assert problem(office.enrol_without_face(pin="12")) == (422, "invalid_field")


def test_a_face_that_never_matches_gets_in_by_badge_and_pin_and_is_flagged(office):
    office.ok("PATCH", "employees/e17", pin="1357")
    assert outcome(office.present(badge="0042", pin="1357")) == ("grant", "badge_and_pin")
    assert office.items("events")[0]["details"]["without_face"] == "face_required"
    assert not office.ok("GET", "employees/e17")["needs_new_photos"]  # the camera was dead

    assert outcome(office.knock(frame("visitor"), badge="0042")) == ("deny", "badge_mismatch")
    assert outcome(office.knock(frame("visitor"), badge="0042", pin="0000"))[1] == "wrong_pin"
    for _ in range(5):
        asked = office.knock(frame("visitor"), badge="0042", visit="v")
    assert outcome(asked) == ("challenge", "pin_required")
    assert outcome(office.give_pin(asked, "1357")) == ("grant", "badge_and_pin")
    assert office.items("events")[0]["details"]["without_face"] == "badge_mismatch"
    person = office.ok("GET", "employees/e17")
    assert person["needs_new_photos"] and person["failures"] == 0

    office.ok("PATCH", "employees/e17", suspended=True)
    assert outcome(office.knock(frame("visitor"), badge="0042", pin="1357"))[1] == "suspended"


def test_a_badge_and_face_door_takes_a_pin_for_a_face_only_if_an_admin_chooses(office, wait):
    def enter():
        return outcome(office.knock(frame("visitor"), badge="0042", pin="1357"))

    office.ok("PATCH", "employees/e17", pin="1357")
    office.ok("PATCH", "doors/front", mode="badge_and_face")
    assert enter() == ("deny", "badge_mismatch")
    assert outcome(office.present(badge="0042", pin="1357")) == ("deny", "face_required")
    office.ok("PATCH", "doors/front", allow_badge_and_pin=True)
    assert enter() == ("grant", "badge_and_pin")

    office.ok("PATCH", "doors/front", allow_badge_and_pin=False)
    office.ok("PATCH", "employees/e17", face_exempt_until=str(office.store.now().date()))
    assert outcome(office.present(badge="0042")) == ("challenge", "pin_required")
    assert enter() == ("grant", "badge_and_pin")
    assert office.items("events")[0]["details"]["without_face"] == "exempt"
    wait(office, days=1)
    assert enter() == ("deny", "badge_mismatch")


def test_a_badge_with_no_frame_is_refused_for_what_is_wrong_with_it(office):
    assert outcome(office.present(badge="9")) == ("deny", "unknown_badge")
    office.ok("PATCH", "employees/e17", suspended=True)
    assert outcome(office.present(badge="0042", visit="v")) == ("deny", "suspended")


def test_a_poor_frame_is_not_confirmed_and_is_no_stranger(office):
    dim = encode(portrait("visitor").point(lambda level: level // 4))
    assert outcome(office.knock(dim, badge="0042")) == ("deny", "not_confirmed")
    assert {outcome(office.knock(dim)) for _ in range(10)} == {("deny", "not_confirmed")}
    assert not office.ok("GET", "doors/front")["asks_for_badges"]


def test_a_pin_completes_a_challenge_only_for_its_own_face(office):
    office.ok("PATCH", "doors/front", mode="badge_and_face")
    office.ok("PATCH", "employees/e17", pin="1357")
    office.enrol_without_face()
    assert outcome(office.give_pin(office.knock(frame()), "024680")) == ("deny", "wrong_pin")
    assert outcome(office.give_pin(office.knock(frame("visitor")), "1357")) == ("deny", "no_match")
    assert outcome(office.give_pin(office.knock(frame()), "1357")) == ("grant", "matched")


def test_five_failures_delay_a_badge_and_a_success_clears_them(office, wait):
    for _ in range(5):
        assert outcome(office.knock(frame("visitor"), badge="0042"))[1] == "badge_mismatch"
    assert outcome(office.knock(frame(), badge="0042")) == ("deny", "badge_delayed")
    assert outcome(office.knock(frame()))[0] == "grant"  # a thief cannot keep its owner out
    wait(office, seconds=31)
    assert outcome(office.knock(frame(number=1), badge="0042"))[0] == "grant"
    assert office.ok("GET", "employees/e17")["failures"] == 0


def test_fifty_failures_lock_the_face_and_a_hundred_the_pin(office, wait):
    office.ok("PATCH", "employees/e17", pin="1357")
    stranger = frame("visitor")
    for _ in range(50):
        assert outcome(office.knock(stranger, badge="0042"))[1] == "badge_mismatch"
        wait(office, seconds=31)
    asks_badge = office.knock(frame())
    assert outcome(asks_badge) == ("challenge", "badge_required")
    asks_pin = office.show_badge(asks_badge, "0042")
    assert outcome(office.give_pin(asks_pin, "1357")) == ("grant", "badge_and_pin")
    assert outcome(office.knock(frame(), badge="0042")) == ("challenge", "pin_required")

    for _ in range(100):
        assert outcome(office.present(badge="0042", pin="0000"))[1] == "wrong_pin"
        wait(office, seconds=31)
    assert outcome(office.present(badge="0042", pin="1357")) == ("deny", "locked_out")
    office.ok("DELETE", "employees/e17/lockout")
    assert outcome(office.knock(frame())) == ("grant", "matched")


def test_a_run_of_strangers_makes_a_door_ask_for_badges_for_a_while(office, wait):
    office.add_door("lax", lockout=False)
    for door in ("front", "lax") * 10:
        assert outcome(office.knock(frame("visitor"), door=door)) == ("deny", "no_match")
    assert outcome(office.knock(frame(number=3), door="lax"))[0] == "grant"
    assert outcome(office.knock(frame("visitor"))) == ("challenge", "badge_required")
    assert outcome(office.show_badge(office.knock(frame()), "0042"))[0] == "grant"

    office.enrol("unbadged", [photo("visitor")])
    assert outcome(office.knock(frame("visitor")))[0] == "grant"
    wait(office, minutes=6)
    assert outcome(office.knock(frame(number=1)))[0] == "grant"


def test_a_grant_by_face_alone_clears_failures(office):
    office.knock(frame("visitor"), badge="0042")
    assert office.ok("GET", "employees/e17")["failures"] == 1
    assert outcome(office.knock(frame()))[0] == "grant"
    assert office.ok("GET", "employees/e17")["failures"] == 0


def test_near_matches_count_as_strangers_unless_a_badge_settles_them(office, monkeypatch):
    def near_match(*arguments, identify=face_matching.identify):
        return replace(identify(*arguments), outcome=outcomes.UNCERTAIN)

    monkeypatch.setattr(face_matching, "identify", near_match)  # no photo is one under every model
    for _ in range(8):
        office.knock(frame("visitor"))
    assert outcome(office.show_badge(office.knock(frame()), "0042"))[0] == "grant"
    reasons = [outcome(office.knock(frame("visitor")))[1] for _ in range(3)]
    assert reasons == ["uncertain", "uncertain", "badge_required"]


def test_each_lookalike_answers_with_their_own_pin(office):
    office.ok("PATCH", "employees/e17", pin="1357")
    office.enrol("twin", confirm_lookalike="true", pin="2468")
    for number, (id, pin) in enumerate({"e17": "1357", "twin": "2468"}.items()):
        assert (
            office.give_pin(office.knock(frame(number=number)), pin).json()["employee"]["id"] == id
        )
    guesses = ["0000"] * 5 + ["1357", "2468"]
    reasons = [outcome(office.give_pin(office.knock(frame(number=2)), pin))[1] for pin in guesses]
    assert reasons == ["wrong_pin"] * 5 + ["badge_delayed"] * 2
