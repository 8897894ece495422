"""Whether frames may be trusted at all, before anyone is compared with them."""

from datetime import datetime, timedelta
from statistics import fmean

from app.policy import outcomes
from app.policy.outcomes import Outcome

MAX_FRAME_AGE = timedelta(seconds=30)
_LIVE = 0.5
_CLEAR_ATTACK = 0.1


def check_age(captured_at: datetime | None, now: datetime) -> Outcome | None:
    """A time in the future is refused too: it would keep a frame fresh for as long."""
    is_stale = captured_at is not None and abs(now - captured_at) > MAX_FRAME_AGE
    return outcomes.STALE_FRAME if is_stale else None


def check_liveness(probabilities: list[float]) -> Outcome | None:
    """Never by the best frame, which would give a print five draws."""
    if any(probability < _CLEAR_ATTACK for probability in probabilities):
        return outcomes.SPOOF
    return None if probabilities and fmean(probabilities) >= _LIVE else outcomes.LIVENESS_DOUBTFUL
