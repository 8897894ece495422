"""One step of a visit: what comes in with a request, and what results."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from app.policy.outcomes import Outcome
from app.policy.visits.evidence import CheckedPin
from app.policy.visits.state import Visit, VisitState
from app.policy.visits.verdicts import Verdict
from ml.matching.uncertainty import Belief


class Idempotency(NamedTuple):
    key: str
    digest: str  # of the request's body


class IdempotencyMismatch(Exception):
    """The key came before with another body."""


@dataclass(frozen=True)
class RequestInput:
    """All of a request but its frames."""

    now: datetime
    new_id: str  # for an event
    badge: str | None = None
    badge_owner: str | None = None
    is_private: bool = False  # the badge's owner enters by badge and PIN
    pin: CheckedPin | None = None
    challenge_id: str | None = None  # the challenge that it answers
    idempotency: Idempotency | None = None


@dataclass(frozen=True)
class Answer:
    outcome: Outcome
    event_id: str | None = None  # None only for a reply that is not logged
    admitted: str | None = None  # only with a grant, never whom a stranger resembles
    belief: Belief | None = None
    visit: VisitState | None = None


@dataclass
class Effects:
    """What must be written, under the site's lock, before the answer is given."""

    event: dict[str, Any] | None = None
    picture: bytes | None = None  # to keep with the event
    is_strangers_try: bool = False
    failed: str | None = None  # whose failures go up by one
    grant: Verdict | None = None
    crop_png: bytes = b""  # of the granted face
    replayed: tuple[str, ...] = ()


@dataclass(frozen=True)
class VisitStep:
    visit: Visit
    answer: Answer
    effects: Effects = field(default_factory=Effects)

    @property
    def needs_lock(self) -> bool:
        """A repeated grant writes nothing, but must not be given to someone just removed."""
        return bool(self.answer.admitted) or self.effects != Effects()
