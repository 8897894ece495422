"""What a visit asks of the site: a verdict on its credentials, and whose a face is."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from app.policy import outcomes
from app.policy.doors import Mode
from app.policy.lockout import FAILURES, STRANGERS_TRIES
from app.policy.matching import Match
from app.policy.outcomes import Decision, Outcome
from app.policy.visits.evidence import CheckedPin, Frame, Proof

# Each look at the evidence is another try for a stranger, so it gets a share of the door's rate.
# The five looks overlap, so their shares may add up to more than 1. See benchmarks/doors/visits.py.
RATE_SHARE = 0.3
_TOO_WEAK = (outcomes.NO_MATCH, outcomes.BADGE_MISMATCH, outcomes.NOT_CONFIRMED, outcomes.UNCERTAIN)


@dataclass(frozen=True)
class Credentials:
    face: list[Frame] | Outcome  # or the outcome that says why there is no usable face
    badge: str | None = None
    pin: CheckedPin | None = None
    candidate: str | None = None  # the best match for the challenged face
    proof: Proof | None = None
    frames_tracked: int = 0
    rate_share: float = 1
    counted: str | None = None  # whose failures this try is among already, from an earlier frame
    repeat_of: str | None = None  # the event of the request that this one repeats

    @property
    def frames(self) -> list[Frame]:
        return [] if isinstance(self.face, Outcome) else self.face


@dataclass(frozen=True)
class Verdict:
    credentials: Credentials
    match: Match
    event: dict[str, Any] = field(default_factory=dict)  # its columns, as plain JSON
    retry: Outcome | None = None  # the answer while more frames could change the verdict
    is_live: bool = False  # the liveness checks ran, and passed
    pin_would_admit: bool = False  # their face failed, and this door takes badge and PIN instead
    without_face: str | None = None  # why badge and PIN stood in for the face
    replayed: tuple[str, ...] = ()  # the stored fingerprints that its frames repeat

    @property
    def is_strangers_try(self) -> bool:
        """Poor frames do not count, or a dark door's staff would pass for a run of strangers."""
        shown = self.credentials
        is_clear = not all(frame.is_poor for frame in shown.frames)
        return not (shown.badge or shown.pin) and is_clear and self.match.outcome in STRANGERS_TRIES

    @property
    def is_failure(self) -> bool:
        """A bad face counts only with a badge, or strangers could lock out whom they resemble."""
        return self.match.outcome in (FAILURES if self.credentials.badge else [outcomes.WRONG_PIN])


def retry_instead(match: Match, mode: str) -> Outcome | None:
    """The `retry` to answer while frames remain. None if more of them could not help."""
    if match.outcome.decision is Decision.RETRY or match.outcome == outcomes.FACE_REQUIRED:
        return Outcome(Decision.RETRY, match.outcome.reason)
    # During a run of strangers, a better frame still admits someone who has no badge.
    is_short = mode == Mode.FACE and (match.score or 0) < (match.threshold or 0)
    is_weak = match.outcome in _TOO_WEAK or (match.outcome == outcomes.BADGE_REQUIRED and is_short)
    return outcomes.INCONCLUSIVE if is_weak else None


class Judge(Protocol):
    """A door at one moment. Its methods only read."""

    def judge(self, credentials: Credentials) -> Verdict: ...

    def shows_one_person(self, frames: list[Frame]) -> bool: ...

    def is_still(
        self, person: str | None, new: list[Frame], known: list[Frame], *, is_admitted: bool
    ) -> bool:
        """After a verdict about `person` on the `known` frames, whether `new` shows that face."""
