"""Each time limit, after the clock is set back a day."""

from app.db.tables.access import VisitRow
from app.services.access.recording import end_abandoned
from tests.app.console.visitor import Visitor
from tests.app.operator import outcome
from tests.photos import frame


def test_nothing_that_has_expired_comes_back(office, wait):
    office.add_door("vault", mode="badge_and_face")
    admin, repeatable = Visitor.signed_in(office), {"Idempotency-Key": "once"}
    challenge = office.knock(frame(), door="vault")
    assert outcome(office.knock(frame(number=1), headers=repeatable))[0] == "grant"
    wait(office, days=-1)
    assert outcome(office.show_badge(challenge, "0042", "vault")) == ("deny", "challenge_closed")
    assert outcome(office.knock(frame(number=1), headers=repeatable))[1] == "repeated_frame"
    assert not admin.is_signed_in
    wait(office, seconds=11)
    end_abandoned(office.engine)
    assert office.count(VisitRow) == 0


def test_no_delay_lasts_until_the_clock_has_caught_up(office, wait):
    office.enrol_without_face()
    for _ in range(10):
        office.present(badge="77", pin="0000")
        office.knock(frame("visitor"))
    assert outcome(office.present(badge="77", pin="024680"))[1] == "badge_delayed"
    assert office.ok("GET", "doors/front")["asks_for_badges"]
    wait(office, days=-1)
    assert outcome(office.present(badge="77", pin="024680"))[0] == "grant"
    assert not office.ok("GET", "doors/front")["asks_for_badges"]
