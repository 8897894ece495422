"""Judging the credentials presented at a door. Nothing here writes to the database."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from sqlalchemy.orm import Session

from app.db.tables.doors import Door
from app.db.tables.people import Employee, LostBadge
from app.db.tables.site import SiteState
from app.policy import liveness, outcomes
from app.policy.doors import LivenessMode, Mode
from app.policy.matching import Match
from app.policy.outcomes import Decision
from app.policy.roles import Caller
from app.policy.visits.evidence import Frame
from app.policy.visits.verdicts import Credentials, Verdict, retry_instead
from app.services.access import replays, second_factors
from app.services.access.badges import badge_holder
from app.services.access.event_fields import event_fields
from app.services.access.face_matching import FaceMatcher
from app.services.doors.rights import is_locked_down, ruling_for
from app.services.recognition.engine import Engine
from app.services.recognition.gallery import LoadedGallery

# With these, or with any retry, the face has not confirmed a badge's owner.
_UNCONFIRMED = (
    *(outcomes.BADGE_MISMATCH, outcomes.NOT_CONFIRMED, outcomes.FACE_REQUIRED),
    *(outcomes.TEMPLATE_DAMAGED, outcomes.SPOOF, outcomes.LIVENESS_UNAVAILABLE),
)


@dataclass
class DoorJudge:
    """The Judge of app.policy.visits.verdicts, for one door at one moment."""

    engine: Engine
    loaded: LoadedGallery
    db: Session
    site: SiteState
    door: Door
    caller: Caller
    now: datetime

    @cached_property
    def faces(self) -> FaceMatcher:
        return FaceMatcher(self.db, self.loaded, self.door, self.now)

    def shows_one_person(self, frames: list[Frame]) -> bool:
        return len(frames) == 1 or self.faces.shows_one_person(frames)

    def is_still(
        self, person: str | None, new: list[Frame], known: list[Frame], *, is_admitted: bool
    ) -> bool:
        return self.faces.is_still(person, new, known, is_admitted=is_admitted)

    def judge(self, credentials: Credentials) -> Verdict:
        claimed, details = badge_holder(self.db, credentials.badge), dict[str, object]()
        if not credentials.badge and credentials.candidate:
            claimed = second_factors.pin_holder(self.db, self.door, credentials, self.now)
        if match := self._before_the_face(credentials, claimed):
            verdict = Verdict(credentials, self._under_the_rules(match))
            if claimed and second_factors.is_exempt(self.door, claimed, self.now):
                verdict = replace(verdict, without_face="exempt")
        else:
            verdict = self._by_face(credentials, claimed, details)
            if claimed and credentials.badge:
                verdict = self._by_badge_and_pin(verdict, claimed)
        fields = event_fields(self.caller, self.door, self.loaded.model.id, verdict, details)
        return replace(verdict, event=fields)

    def _before_the_face(self, shown: Credentials, claimed: Employee | None) -> Match | None:
        """None if the face is to decide."""
        if shown.face == outcomes.CHALLENGE_CLOSED:
            return Match(outcomes.CHALLENGE_CLOSED)
        if shown.badge and not claimed and (lost := self.db.get(LostBadge, shown.badge)):
            return Match(outcomes.BADGE_LOST, lost.employee_uid)
        # With no frame, the door may pass the badge to a panel unless it is refused here.
        is_blind = shown.badge and shown.face == outcomes.FACE_REQUIRED
        if not claimed:
            return Match(outcomes.UNKNOWN_BADGE) if is_blind else None
        if is_blind:
            ruled = self._under_the_rules(Match(outcomes.BADGE_AND_PIN, claimed.uid))
            if ruled.outcome.decision is Decision.DENY:
                return ruled
        outcome = second_factors.outcome_without_face(self.door, claimed, shown, self.now)
        return Match(outcome, claimed.uid) if outcome else None

    def _by_face(
        self, shown: Credentials, claimed: Employee | None, details: dict[str, object]
    ) -> Verdict:
        match = self.faces.match(shown, claimed)
        verdict = Verdict(shown, match, retry=retry_instead(match, self.door.mode))
        if match.score is not None and self.door.liveness != LivenessMode.OFF:
            verdict = self._checked_for_life(verdict, details)
        ruled = self._under_the_rules(verdict.match)
        if ruled.outcome != verdict.match.outcome:
            return replace(verdict, match=ruled, retry=None)
        may_open = ruled.outcome.decision in (Decision.GRANT, Decision.CHALLENGE)
        if may_open and ruled.person:
            who = self.db.get_one(Employee, ruled.person)
            if replayed := replays.granted_before(self.db, self.engine.store.vault, who, shown):
                again = replace(ruled, outcome=outcomes.REPEATED_FRAME)
                return replace(verdict, match=again, retry=again.outcome, replayed=replayed)
        return replace(verdict, match=ruled)

    def _checked_for_life(self, verdict: Verdict, details: dict[str, object]) -> Verdict:
        shown, match, door = verdict.credentials, verdict.match, self.door
        wants_proof = door.liveness == LivenessMode.ENFORCE
        is_granted = match.outcome.decision is Decision.GRANT
        if wants_proof and not is_granted:
            return verdict
        if shown.proof and not self.faces.is_of(shown.proof.frame, str(match.person)):
            shown = replace(shown, proof=None)
        objection = liveness.objection(door.liveness, shown)
        if wants_proof and not self.engine.face_mesh and objection != outcomes.SPOOF:
            objection = outcomes.LIVENESS_UNAVAILABLE
        if not objection:
            details |= {"proof": shown.proof.gesture.value} if shown.proof else {}
            return replace(verdict, is_live=True)
        if objection in liveness.UNPROVEN and door.liveness != LivenessMode.LOG:
            if not is_granted:
                return verdict
            if factor := liveness.second_factor(door.mode, shown):
                details["proof"] = factor
                return verdict
        details["liveness"] = {"stopped_by": objection.reason}
        if door.liveness == LivenessMode.LOG:
            return verdict
        match = replace(match, outcome=objection)
        may_blink = wants_proof and objection != outcomes.LIVENESS_UNAVAILABLE
        retry = outcomes.BLINK_REQUIRED if may_blink else retry_instead(match, self.door.mode)
        return replace(verdict, match=match, retry=retry)

    def _by_badge_and_pin(self, verdict: Verdict, who: Employee) -> Verdict:
        """The way in for a badge's owner whose face has not confirmed them."""
        shown, outcome, door = verdict.credentials, verdict.match.outcome, self.door
        is_unconfirmed = outcome in _UNCONFIRMED or outcome.decision is Decision.RETRY
        is_allowed = door.mode == Mode.FACE or door.allow_badge_and_pin
        only_lacks_proof = outcome == outcomes.LIVENESS_UNAVAILABLE  # a PIN makes up for that
        if not (who.pin_hash and is_unconfirmed and (is_allowed or only_lacks_proof)):
            return verdict
        if not shown.pin:
            return replace(verdict, pin_would_admit=True)
        if not shown.pin.matches(who.pin_hash):
            return Verdict(shown, Match(outcomes.WRONG_PIN, who.uid))
        match = self._under_the_rules(Match(outcomes.BADGE_AND_PIN, who.uid))
        return Verdict(shown, match, without_face=outcome.reason)

    def _under_the_rules(self, match: Match) -> Match:
        if is_locked_down(self.site, self.door):
            return replace(match, outcome=outcomes.LOCKDOWN)
        if match.outcome.decision is not Decision.GRANT:
            return match  # reveal access rights only to someone who has been identified
        who = self.db.get_one(Employee, match.person)
        ruling = ruling_for(self.db, self.site, self.door, who, self.now)
        return replace(match, outcome=ruling.refusal or match.outcome, rule=ruling.rule)
