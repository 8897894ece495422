"""Limits on guessing, after NIST SP 800-63B, that cannot be used to lock the staff out."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from app.policy import outcomes
from app.policy.clock import is_running
from app.policy.outcomes import Outcome

DELAY_AFTER, DELAY = 5, timedelta(seconds=30)
LOCK_FACE_AFTER = 50
LOCK_PIN_AFTER = 100
FAILURES = (
    *(outcomes.BADGE_MISMATCH, outcomes.NOT_CONFIRMED, outcomes.INCONCLUSIVE),
    *(outcomes.SPOOF, outcomes.WRONG_PIN),
)
# A near match is a try too, until its badge or PIN shows that it was no stranger.
STRANGERS_TRIES = (outcomes.NO_MATCH, outcomes.SPOOF, outcomes.UNCERTAIN, outcomes.INCONCLUSIVE)
RUN_OF_STRANGERS, RUN_WINDOW = 10, timedelta(minutes=5)
# During such a run, the door's rate is multiplied by this for people who have no badge or PIN.
ALERT_RATE_FACTOR = 0.01


def lockout_refusal(failures: int, last_failure: datetime | None, now: datetime) -> Outcome | None:
    if failures >= LOCK_PIN_AFTER:
        return outcomes.LOCKED_OUT
    if failures >= DELAY_AFTER and last_failure and is_running(last_failure, DELAY, now):
        return outcomes.BADGE_DELAYED
    return None


@dataclass(frozen=True)
class StrangerRun:
    """The times of a door's latest attempts by strangers, in Unix seconds."""

    times: list[float]

    def and_one_at(self, now: datetime) -> "StrangerRun":
        return StrangerRun([*self.times, now.timestamp()][-RUN_OF_STRANGERS:])

    def without(self, time: datetime) -> "StrangerRun":
        return StrangerRun([one for one in self.times if one != time.timestamp()])

    def asks_for_badges(self, now: datetime) -> bool:
        if len(self.times) < RUN_OF_STRANGERS:
            return False
        first, last = (datetime.fromtimestamp(self.times[at], UTC) for at in (0, -1))
        return is_running(first, RUN_WINDOW, last) and is_running(last, RUN_WINDOW, now)
