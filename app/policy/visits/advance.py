"""The one path from an observation to an answer. It reads no clock and writes nothing."""

from dataclasses import replace
from datetime import timedelta

from app.policy import outcomes
from app.policy.clock import is_running
from app.policy.outcomes import Decision, Outcome
from app.policy.visits import state
from app.policy.visits.evidence import Evidence, Observation
from app.policy.visits.following import TrackResult, track
from app.policy.visits.state import End, PastReply, Stage, Visit
from app.policy.visits.steps import Answer, Effects, IdempotencyMismatch, RequestInput, VisitStep
from app.policy.visits.verdicts import RATE_SHARE, Credentials, Judge, Verdict
from ml.vision.liveness.proof import WINDOW

_REPLIES_KEPT = 4


def advance(visit: Visit, seen: Observation, request: RequestInput, judge: Judge) -> VisitStep:
    """The visit after this request, its answer, and what to record. `visit` is left as it is."""
    earlier = _earlier_reply(visit, request)
    step = _Transition(visit, seen, request, judge, earlier).run()
    if earlier and (earlier.outcome, earlier.person) == (step.answer.outcome, step.visit.person):
        return VisitStep(visit, replace(step.answer, event_id=earlier.event_id))
    if request.idempotency and not earlier:  # so that a repeat does not extend the window
        (key, digest), answer = request.idempotency, step.answer
        reply = PastReply(
            key, digest, request.now, answer.outcome, answer.event_id, step.visit.person
        )
        step.visit.replies = [reply, *step.visit.replies][:_REPLIES_KEPT]
    return step


def _earlier_reply(visit: Visit, request: RequestInput) -> PastReply | None:
    recent = (r for r in visit.replies if is_running(r.at, state.IDEMPOTENCY_WINDOW, request.now))
    sent = request.idempotency
    earlier = next((reply for reply in recent if sent and reply.key == sent.key), None)
    if sent and earlier and earlier.digest != sent.digest:
        raise IdempotencyMismatch
    return earlier


class _Transition:
    """Works on its own copy of the visit."""

    def __init__(
        self,
        visit: Visit,
        seen: Observation,
        request: RequestInput,
        judge: Judge,
        earlier: PastReply | None,
    ) -> None:
        self.seen, self.request, self.judge, self.earlier = seen, request, judge, earlier
        self.now, self.effects = request.now, Effects()
        is_new_request = visit.is_single and not request.challenge_id
        if is_new_request or (visit.stage is Stage.WAITING and visit.is_abandoned(self.now)):
            fresh = Visit.begin(request.new_id, self.now, is_single=visit.is_single)
            visit = replace(fresh, replies=visit.replies, failed=visit.failed if earlier else None)
        self.is_wiped = visit.evidence is None
        self.evidence = replace(visit.evidence or Evidence())
        self.visit = replace(visit, evidence=self.evidence)

    def run(self) -> VisitStep:
        answer = self._single_request() if self.visit.is_single else self._next_request()
        if self.request.challenge_id and answer.outcome == outcomes.VISIT_ENDED:
            answer = Answer(outcomes.CHALLENGE_CLOSED, self.request.challenge_id)
        return VisitStep(self.visit, replace(answer, visit=self.visit.public_state), self.effects)

    def _single_request(self) -> Answer:
        """Each has its own event. A repeat is judged again, so someone just removed is denied."""
        visit, asked = self.visit, self.request.challenge_id
        is_open = self.earlier or (visit.awaits_answer(self.now) and asked == visit.event_id)
        if asked and (self.is_wiped or not is_open):
            refusal = self.judge.judge(Credentials(outcomes.CHALLENGE_CLOSED, self.request.badge))
            closed = replace(visit, event_id=self.request.new_id, pending_event=refusal.event)
            self.effects.event = (closed.event_for(End.RAN_OUT) or {}) | {"challenge_id": asked}
            return Answer(refusal.match.outcome, closed.event_id)
        visit.event_id, visit.answered_id, visit.heard_at = self.request.new_id, asked, self.now
        return self._answer_challenge() if asked else self._take_frames()

    def _next_request(self) -> Answer:
        visit = self.visit
        is_lost = self.is_wiped and visit.stage in (Stage.JUDGING, Stage.CHALLENGED)
        if visit.stage is not Stage.ENDED and (is_lost or visit.is_abandoned(self.now)):
            return self._end(End.ABANDONED)
        if self.earlier:
            # A door that missed a grant must start a new visit, as this one grants only once.
            if self.earlier.outcome.decision is Decision.GRANT:
                return self._end(End.ABANDONED)
            return Answer(self.earlier.outcome, self.earlier.event_id)
        if visit.stage is Stage.ENDED:
            return Answer(outcomes.VISIT_ENDED)
        visit.heard_at = self.now
        if visit.stage is Stage.CHALLENGED and not visit.awaits_answer(self.now):
            self._log(End.RAN_OUT, Stage.DECIDED)
        if not self.request.challenge_id:
            return self._take_frames()
        if visit.stage is Stage.CHALLENGED:
            return self._answer_challenge()
        return Answer(outcomes.CHALLENGE_CLOSED, visit.event_id)

    def _take_frames(self) -> Answer:
        visit, evidence, badge = self.visit, self.evidence, self.request.badge
        if visit.stage is Stage.WAITING:
            is_stale = self.seen.fault == outcomes.STALE_FRAME
            if not (visit.is_single or badge or self.seen.is_in_range or is_stale):
                return self._watch_walk_up()
            visit.began_at, visit.missed_at = self.now, None
            self._enter(Stage.JUDGING)
        if badge and visit.stage is Stage.DECIDED:
            if not self._is_repeat_swipe():
                return self._end(End.CHANGED)
        elif badge and not evidence.badge:
            self._take_badge()
            # The face so far may be someone else's, so the badge gets frames of its own.
            evidence.frames, evidence.picture, evidence.crop_png = [], None, b""
            visit.looks, visit.pending_event, visit.missed_at, visit.matched_at = (
                0,
                None,
                None,
                None,
            )
            self._enter(Stage.JUDGING)
        elif badge and badge != evidence.badge:
            return self._end(End.CHANGED)
        elif self.request.pin and visit.stage is Stage.CHALLENGED:
            return self._answer_challenge()
        was_missed, result = visit.missed_at is not None, self._follow_face()
        if visit.stage is Stage.JUDGING:
            return self._judge_frames(result)
        return self._watch_after_verdict(result, was_missed)

    def _watch_walk_up(self) -> Answer:
        """A blink on the way to the door counts, so that most people need not wait."""
        if self.seen.chips:
            self._keep_signs_of_life()
        elif self.visit.place:
            self.visit.missed_at = self.visit.missed_at or self.now
        if self._has_left():
            self.visit = Visit.begin(self.visit.event_id, self.now, is_single=False)
        return Answer(self.seen.fault if self.seen.place and self.seen.fault else outcomes.NO_FACE)

    def _take_badge(self) -> None:
        self.evidence.badge, self.visit.is_private = self.request.badge, self.request.is_private
        if self.visit.is_private:  # nothing of their face may be kept
            self.visit.evidence = self.evidence = Evidence(badge=self.request.badge)
            self.visit.quality = None

    def _follow_face(self) -> TrackResult:
        visit, seen = self.visit, self.seen
        result = track(visit, self.evidence.frames, seen, self.judge)
        visit.looked_at = self.now if seen.frames and result is TrackResult.SAME else None
        if result is TrackResult.SAME:
            self._keep_signs_of_life()
        else:
            visit.missed_at = visit.missed_at or self.now
        return result

    def _keep_signs_of_life(self) -> None:
        visit, evidence, seen = self.visit, self.evidence, self.seen
        visit.place, visit.missed_at = seen.place or visit.place, None
        visit.frames_tracked += len(seen.chips)
        evidence.proof = seen.proof or evidence.proof
        evidence.chips = [] if evidence.proof else (evidence.chips + seen.chips)[-WINDOW:]

    def _judge_frames(self, result: TrackResult) -> Answer:
        visit, evidence, seen = self.visit, self.evidence, self.seen
        is_same, is_late = result is TrackResult.SAME, self._is_late()
        if result is TrackResult.REPLACEMENT and visit.pending_event:
            return self._give_up(End.CHANGED)
        # Someone who has swiped may take their time to look at the camera.
        if self._has_left() and (evidence.frames or not evidence.badge):
            return self._give_up(End.LEFT)
        if is_late and not is_same and (evidence.frames or not evidence.badge):
            return self._give_up(End.RAN_OUT)
        fault = outcomes.MIXED_FRAMES if result is TrackResult.REPLACEMENT else seen.fault
        # Once the face has matched, further frames would only be more tries for a stranger.
        is_look = bool(seen.frames) and is_same and not (is_late or visit.matched_at)
        if (is_same or visit.is_single) and (is_look or not evidence.frames):
            visit.quality = seen.quality or visit.quality
            evidence.picture = seen.picture or evidence.picture
        if fault and seen.quality:
            visit.fault = fault.reason
        if is_look:
            evidence.frames = (seen.frames + evidence.frames)[: state.LOOKS]
            evidence.crop_png, visit.looks = seen.crop_png, visit.looks + len(seen.frames)
        # Until there is a usable frame, the event says what was wrong with the latest.
        has_news = is_look or (is_same and (seen.proof or (fault and not evidence.frames)))
        if visit.pending_event and not (has_news or is_late or self.request.pin):
            waiting = outcomes.BLINK_REQUIRED if visit.matched_at else outcomes.INCONCLUSIVE
            return Answer(Outcome(Decision.RETRY, (fault or waiting).reason))
        if evidence.badge and not (is_same or visit.is_single):
            fault = outcomes.FACE_REQUIRED
        return self._decide(fault or outcomes.NO_FACE)

    def _answer_challenge(self) -> Answer:
        if self.request.badge and self.request.badge != self.evidence.badge:
            self._take_badge()
        return self._decide(outcomes.FACE_REQUIRED)

    def _decide(self, fault: Outcome) -> Answer:
        """Judge the evidence so far. `fault` stands for the face, if there is no usable frame."""
        visit, evidence = self.visit, self.evidence
        pin = self.request.pin or evidence.pin
        credentials = Credentials(
            face=evidence.frames or fault,
            badge=evidence.badge,
            pin=pin,
            candidate=visit.person if pin and not evidence.badge else None,
            proof=evidence.proof,
            frames_tracked=visit.frames_tracked,
            rate_share=1 if visit.is_single else RATE_SHARE,
            counted=visit.failed,
            repeat_of=self.earlier.event_id if self.earlier else None,
        )
        verdict = self.judge.judge(credentials)
        visit.pending_event, visit.person = verdict.event, verdict.match.person
        self._count(verdict)
        if not self._waits(verdict) or not (retry := verdict.retry):
            return self._conclude(verdict)
        if verdict.match.outcome.decision is Decision.CHALLENGE:  # which was never put to them
            visit.pending_event = verdict.event | retry._asdict()
        if verdict.replayed:  # these frames must not spoil the next ones
            evidence.frames, evidence.proof, visit.matched_at = [], None, None
        elif retry == outcomes.BLINK_REQUIRED:
            evidence.proof, visit.matched_at = None, visit.matched_at or self.now
            visit.stage, evidence.pin = Stage.JUDGING, pin
        return Answer(retry, belief=verdict.match.belief)

    def _waits(self, verdict: Verdict) -> bool:
        """Whether more frames may come, and could change this verdict."""
        visit = self.visit
        if visit.is_single:
            return False
        if verdict.retry == outcomes.BLINK_REQUIRED:
            return not (visit.matched_at and self._is_late())
        return visit.stage is Stage.JUDGING and visit.looks < state.LOOKS and not self._is_late()

    def _count(self, verdict: Verdict) -> None:
        """Count at the first failure, or a guesser could drop each visit just before its end."""
        visit, match = self.visit, verdict.match
        self.effects.replayed = verdict.replayed
        if verdict.is_strangers_try and not visit.stranger_at:
            visit.stranger_at, self.effects.is_strangers_try = self.now, True
        elif verdict.is_failure and visit.failed != match.person:
            visit.failed = self.effects.failed = match.person

    def _conclude(self, verdict: Verdict) -> Answer:
        visit, match, outcome = self.visit, verdict.match, verdict.match.outcome
        end = End.RAN_OUT if verdict.retry and not visit.is_single else End.DECIDED
        if verdict.pin_would_admit and not visit.is_single:
            outcome = outcomes.PIN_REQUIRED  # if no PIN comes, the event keeps the face's verdict
        if outcome.decision is Decision.GRANT:
            visit.is_admitted = True
            self.effects.grant, self.effects.crop_png = verdict, self.evidence.crop_png
        if outcome.decision is Decision.CHALLENGE:
            visit.challenge = outcome.reason
            if visit.is_single:
                self._log(end, Stage.CHALLENGED)
            self._enter(Stage.CHALLENGED)
        elif outcome.decision is Decision.RETRY or (verdict.retry and visit.missed_at):
            self._end(end)
        else:
            self._log(end, Stage.DECIDED)
        admitted = match.person if outcome.decision is Decision.GRANT else None
        return Answer(outcome, visit.event_id, admitted, match.belief)

    def _give_up(self, end: End) -> Answer:
        """End it with no verdict, except that someone who swiped is told of a denial."""
        has_swiped = bool(self.evidence.badge)
        answer, event = self._end(end), self.effects.event
        if has_swiped and event and event["decision"] == Decision.DENY:
            return replace(answer, outcome=Outcome(Decision.DENY, event["reason"]))
        return answer

    def _watch_after_verdict(self, result: TrackResult, was_missed: bool) -> Answer:
        """One odd frame must not end the visit, or the door would open again."""
        visit = self.visit
        # With no face to compare, the next in a queue would pass for them, so the stay is short.
        has_face = self.evidence.frames or (visit.is_admitted and not visit.is_private)
        if result is TrackResult.REPLACEMENT and was_missed:
            return self._end(End.CHANGED)
        if visit.stage is Stage.CHALLENGED:  # they may be looking down at the keypad
            if result is TrackResult.BYSTANDER and self._has_left():
                return self._end(End.CHANGED)
        elif self._has_left():
            return self._end(End.LEFT)
        elif not self._within(state.LONGEST_STAY if has_face else state.LENGTH):
            return self._end(End.RAN_OUT)
        return Answer(outcomes.VISIT_DECIDED)

    def _end(self, end: End) -> Answer:
        """Only its id is remembered, so that the id cannot be granted again."""
        self._log(end, Stage.ENDED)
        self.visit.evidence = None
        return Answer(outcomes.VISIT_ENDED, self.visit.event_id if self.effects.event else None)

    def _log(self, end: End, stage: Stage) -> None:
        visit, evidence = self.visit, self.evidence
        if event := visit.event_for(end):
            self.effects.event = event | {"challenge_id": visit.answered_id}
            self.effects.picture = evidence.picture
        visit.pending_event = evidence.picture = None
        if stage is Stage.DECIDED:  # from here on, the face is only compared
            evidence.crop_png, evidence.chips = b"", []
        self._enter(stage)

    def _enter(self, stage: Stage) -> None:
        self.visit.stage, self.visit.staged_at = stage, self.now

    def _is_repeat_swipe(self) -> bool:
        is_theirs = self.visit.is_admitted and self.request.badge_owner == self.visit.person
        return is_theirs and self._within(state.REPEAT_SWIPE)

    def _is_late(self) -> bool:
        if matched_at := self.visit.matched_at:
            return not is_running(matched_at, state.PROOF_WAIT, self.now)
        return not self._within(state.LENGTH)

    def _within(self, length: timedelta) -> bool:
        return is_running(self.visit.staged_at, length, self.now)

    def _has_left(self) -> bool:
        missed_at = self.visit.missed_at
        return missed_at is not None and not is_running(missed_at, state.GONE_AFTER, self.now)
