"""How a visit went, read from its event."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from app.policy.camera_check import LEAST_FRAME_RATE, problems_of
from app.policy.outcomes import Decision
from app.policy.visits.state import PROOF_WAIT

WAIT_SECONDS = 2
_ASKS_FOR_A_CREDENTIAL = {"badge_required", "pin_required"}
# These refusals say nothing about the face check.
_NOT_OF_THE_FACE = _ASKS_FOR_A_CREDENTIAL | {
    *("lockdown", "suspended", "not_yet_valid", "expired", "not_allowed", "outside_schedule"),
    *("unknown_badge", "badge_lost", "wrong_pin", "pin_not_set", "badge_delayed", "locked_out"),
    *("face_locked", "challenge_closed"),
}
_FACE_NOT_ASKED_FOR = {None, "exempt", "face_locked"}
_STRANGERS = {"no_match", "badge_mismatch", "spoof"}
_AWAITING_PROOF = {"no_proof_of_life", "blink_required"}


class Result(StrEnum):
    AT_ONCE = "at_once"
    AFTER_WAIT = "after_wait"
    BY_BADGE = "by_badge"  # or by PIN, where the face was not enough
    NOT_GRANTED = "not_granted"


@dataclass(frozen=True)
class LoggedVisit:
    decision: str
    reason: str
    details: Mapping[str, Any]

    @property
    def _visit(self) -> Mapping[str, Any]:
        return self.details.get("visit", {})

    @property
    def result(self) -> Result:
        if self.decision != Decision.GRANT:
            return Result.NOT_GRANTED
        if self.reason == "badge_and_pin" or self.cause:
            return Result.BY_BADGE
        is_quick = self._visit.get("seconds", 0) <= WAIT_SECONDS
        return Result.AT_ONCE if is_quick else Result.AFTER_WAIT

    @property
    def cause(self) -> str | None:
        """Why they were refused, or needed a badge or a PIN. None if nothing held them up."""
        cause: str | None = self.reason
        if self.reason == "badge_and_pin":
            cause = self.details.get("without_face")
            cause = None if cause in _FACE_NOT_ASKED_FOR else cause
        elif self.decision == Decision.GRANT:
            cause = self._visit.get("challenge")
            if cause is None or cause in _ASKS_FOR_A_CREDENTIAL:
                has_no_proof = self.details.get("proof") in ("badge", "pin")
                cause = "no_proof_of_life" if has_no_proof else None
        return self.details.get("fault", cause) if cause == "not_confirmed" else cause

    @property
    def face_failed(self) -> bool:
        return self.cause is not None and self.cause not in _NOT_OF_THE_FACE

    @property
    def tests_the_face(self) -> bool:
        """Whether it shows how the face check treats staff. A clear stranger's visit does not."""
        if self.reason in _STRANGERS:
            return bool(self.camera_problems)
        return self.face_failed or self.reason == "matched"

    @property
    def camera_problems(self) -> list[str] | None:
        """None if no face was measured."""
        if "quality" not in self.details:
            return None
        causes = {self.reason, self._visit.get("challenge")}
        seconds = min(self._visit.get("seconds", 0), PROOF_WAIT.total_seconds())
        is_slow = seconds >= 1 and self._visit.get("tracked", math.inf) < LEAST_FRAME_RATE * seconds
        found = problems_of(self.details["quality"])
        lacks_frames = is_slow and causes & _AWAITING_PROOF and not found
        return found + ["few_frames"] * bool("needs_more_frames" in causes or lacks_frames)
