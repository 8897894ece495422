"""The pure step of a visit, driven through any order of frames, swipes, gaps and repeats."""

from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from app.policy import outcomes
from app.policy.matching import Match
from app.policy.outcomes import Decision, Outcome
from app.policy.visits.advance import advance
from app.policy.visits.evidence import CheckedPin, Frame, Observation, Proof
from app.policy.visits.state import LOOKS, End, Stage, Visit
from app.policy.visits.steps import Idempotency, RequestInput
from app.policy.visits.verdicts import Verdict
from ml.vision.liveness.proof import Gesture
from ml.vision.pose import Place

START = datetime(2026, 1, 5, 9, tzinfo=UTC)
STAFF = ("first", "second")


class Door:
    """A face is known by its fingerprint, and a badge or a PIN by its owner's name."""

    def __init__(self, wants_proof):
        self.wants_proof, self.judged = wants_proof, []

    def shows_one_person(self, frames):
        return len({frame.fingerprint for frame in frames}) == 1

    def is_still(self, person, new, known, *, is_admitted):
        return self.shows_one_person(new + known) and bool(known or _name(new) == person)

    def judge(self, shown):
        self.judged.append(shown)
        outcome, retry, person = *self._outcome(shown), shown.badge or _name(shown.frames)
        event = {**outcome._asdict(), "employee_uid": person, "details": {}}
        return Verdict(shown, Match(outcome, person), event, retry)

    def _outcome(self, shown):
        if not (name := _name(shown.frames)):
            return shown.face, Outcome(Decision.RETRY, shown.face.reason)
        if name not in STAFF or shown.badge not in (None, name):
            return outcomes.NO_MATCH, outcomes.INCONCLUSIVE
        if shown.pin and not shown.pin.matches(name):
            return outcomes.WRONG_PIN, None
        has_proof = shown.proof and _name([shown.proof.frame]) == name
        if self.wants_proof and not (has_proof or shown.badge or shown.pin):
            return outcomes.NO_PROOF_OF_LIFE, outcomes.BLINK_REQUIRED
        return outcomes.MATCHED, None


def _name(frames):
    return frames[0].fingerprint.decode() if frames else None


@st.composite
def observations(draw):
    place = Place((draw(st.sampled_from([0, 0, 0.6])), 0), 0.3, draw(st.booleans()))
    frame = Frame(np.zeros(1), draw(st.sampled_from([*STAFF, "stranger"])).encode())
    proof, in_range = Proof(Gesture.BLINK, frame), Observation(None, place, True)
    return draw(
        st.sampled_from(
            [
                *[replace(in_range, frames=[frame])] * 4,
                replace(in_range, proof=proof),
                in_range,
                replace(in_range, fault=Outcome(Decision.RETRY, "too_dark")),
                Observation(outcomes.TOO_FAR, place, chips=["a chip"], proof=proof),
                Observation(outcomes.NO_FACE),
            ]
        )
    )


def _rarely(*values):
    return st.sampled_from([None] * 8 + list(values))


_REQUESTS = st.fixed_dictionaries(
    {
        "seen": observations(),
        "gap": st.sampled_from([0.1] * 6 + [0.5, 1, 3, 6, 11, 25, 100, -30]),
        "badge": _rarely(*STAFF),
        "pin": _rarely(*STAFF),
        "twist": _rarely("repeat", "answer", "erasure"),
    }
)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(_REQUESTS, min_size=1, max_size=30), st.booleans())
def test_a_visit_is_one_event_and_at_most_one_grant_for_the_person_seen(requests, wants_proof):
    visit, door, now = Visit.begin("e", START, is_single=False), Door(wants_proof), START
    events, grants, last, has_begun = [], [], None, False
    for number, sent in enumerate(requests):
        now += timedelta(seconds=sent["gap"])
        seen, pin = sent["seen"], sent["pin"] and CheckedPin(sent["pin"])
        key = Idempotency(str(number), "")
        request = RequestInput(now, "e", sent["badge"], sent["badge"], idempotency=key)
        request = replace(request, pin=pin) if request.badge else request
        if sent["twist"] == "repeat" and last:
            seen, request = last[0], replace(last[1], now=now)
        elif sent["twist"] == "answer" and visit.challenge and (pin or request.badge):
            seen = Observation(outcomes.FACE_REQUIRED)
            request = replace(request, pin=pin, challenge_id="e")
        elif sent["twist"] == "erasure":
            visit = replace(visit, evidence=None)
        before = deepcopy(visit)
        step = advance(visit, seen, request, door)
        assert repr(visit) == repr(before)
        visit, last = step.visit, (seen, request)
        has_begun |= visit.stage in (Stage.JUDGING, Stage.CHALLENGED, Stage.DECIDED)
        events += filter(None, [step.effects.event])
        assert visit.looks <= LOOKS
        if step.answer.outcome.decision is Decision.GRANT:
            grants.append(who := step.answer.admitted)
            shown = door.judged[-1]
            assert {frame.fingerprint.decode() for frame in shown.frames} == {who}
            assert _name(seen.frames) in (who, None) or request.pin
            assert step.needs_lock and step.effects.event["employee_uid"] == who
    events += filter(None, [visit.event_for(End.ABANDONED)])
    assert len(grants) <= 1 and len(events) == has_begun
    assert [event["employee_uid"] for event in events if event["decision"] == "grant"] == grants
