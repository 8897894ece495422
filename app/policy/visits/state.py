"""A visit between its requests, and its time limits."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from app.policy.clock import is_running
from app.policy.outcomes import Outcome
from app.policy.visits.evidence import Evidence
from ml.vision.pose import Place

LOOKS = 5  # the usable frames that are compared with the gallery
LENGTH = timedelta(seconds=10)  # from the first sight of the face, or from the badge
PROOF_WAIT = timedelta(seconds=5)  # from the match
CHALLENGE_WINDOW = timedelta(seconds=20)
GONE_AFTER = timedelta(seconds=2)
ABANDONED_AFTER = timedelta(seconds=10)
# Longer after a grant, or someone who stays through a camera's outage would be granted twice.
ABANDONED_AFTER_GRANT = timedelta(seconds=90)
LONGEST_STAY = timedelta(minutes=5)  # after the verdict. It bounds how long a face is stored
REPEAT_SWIPE = timedelta(seconds=5)  # a swipe this soon after its owner's grant is no new visit
IDEMPOTENCY_WINDOW = timedelta(seconds=10)
ID_LIFETIME = timedelta(days=1)
_BETWEEN_LOOKS = timedelta(seconds=0.15)


class Stage(StrEnum):
    WAITING = "waiting"  # nobody is in range, though someone may be walking up
    JUDGING = "judging"
    CHALLENGED = "challenged"
    DECIDED = "decided"  # its event is logged, and its face is followed until it goes
    ENDED = "ended"


class VisitState(StrEnum):
    """The stages as a door is told them."""

    WAITING = "waiting"
    OPEN = "open"
    DECIDED = "decided"
    ENDED = "ended"


class End(StrEnum):
    """Why the judging stopped."""

    DECIDED = "decided"
    LEFT = "left"
    CHANGED = "changed"
    ABANDONED = "abandoned"
    RAN_OUT = "ran_out"


@dataclass(frozen=True)
class PastReply:
    """The answer to a request that had an Idempotency-Key."""

    key: str
    digest: str
    at: datetime
    outcome: Outcome
    event_id: str | None
    person: str | None


@dataclass
class Visit:
    event_id: str  # of its event, whether that is logged yet or not
    began_at: datetime
    staged_at: datetime
    heard_at: datetime
    is_single: bool = False  # it has no id, so its first request brings all of its frames
    stage: Stage = Stage.WAITING
    evidence: Evidence | None = field(default_factory=Evidence)  # None once it has been wiped
    place: Place | None = None
    is_private: bool = False  # they enter by badge and PIN, so their face is only located
    missed_at: datetime | None = None  # since when their face has been out of sight
    looks: int = 0
    looked_at: datetime | None = None  # set if the latest frame was embedded
    frames_tracked: int = 0
    matched_at: datetime | None = None  # since when it has waited for proof of life
    person: str | None = None  # the badge's owner or the closest match
    is_admitted: bool = False
    challenge: str | None = None  # the reason, if it was challenged
    answered_id: str | None = None  # a single request's challenge that has had its answer
    stranger_at: datetime | None = None  # when it counted towards the run of strangers
    failed: str | None = None  # whose lockout it has counted towards
    pending_event: dict[str, Any] | None = None  # its latest verdict, until that is logged
    quality: dict[str, float] | None = None
    fault: str | None = None  # of its latest unusable frame
    replies: list[PastReply] = field(default_factory=list)

    @classmethod
    def begin(cls, event_id: str, now: datetime, *, is_single: bool) -> "Visit":
        return cls(event_id, now, now, now, is_single)

    @property
    def public_state(self) -> VisitState | None:
        renamed = {Stage.JUDGING: VisitState.OPEN, Stage.CHALLENGED: VisitState.DECIDED}
        return None if self.is_single else VisitState(renamed.get(self.stage, self.stage))

    @property
    def seeks_proof(self) -> bool:
        """Whether a blink could still help, at a door that wants one."""
        is_early = self.stage in (Stage.WAITING, Stage.JUDGING) or (
            self.stage is Stage.CHALLENGED and not self.matched_at
        )
        return is_early and not self.is_private and not (self.evidence and self.evidence.proof)

    def skips_embedding(self, now: datetime) -> bool:
        """Whether a frame that comes while proof is sought needs only to be tracked."""
        is_too_soon = self.looked_at and is_running(self.looked_at, _BETWEEN_LOOKS, now)
        return bool(self.matched_at or is_too_soon)

    def awaits_answer(self, now: datetime) -> bool:
        return self.stage is Stage.CHALLENGED and is_running(self.staged_at, CHALLENGE_WINDOW, now)

    def is_abandoned(self, now: datetime) -> bool:
        limit = (
            ABANDONED_AFTER_GRANT if self.is_admitted and not self.is_single else ABANDONED_AFTER
        )
        limit = GONE_AFTER if self.stage is Stage.WAITING else limit
        return not (is_running(self.heard_at, limit, now) or self.awaits_answer(now))

    def event_for(self, end: End) -> dict[str, Any] | None:
        """The event to log if the judging stops now. None if that is logged already."""
        if not (event := self.pending_event):
            return None
        seconds = round(max((self.heard_at - self.began_at).total_seconds(), 0), 1)
        summary: dict[str, object] = {"frames": self.looks, "tracked": self.frames_tracked}
        summary |= {"seconds": seconds, "end": end.value}
        summary |= {"challenge": self.challenge} if self.challenge else {}
        more = {"visit": summary, "quality": self.quality, "fault": self.fault}
        details = event["details"] | {name: value for name, value in more.items() if value}
        return event | {"id": self.event_id, "details": details}
