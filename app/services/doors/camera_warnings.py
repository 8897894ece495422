"""The problems that a door's latest visits show in its camera."""

from collections import Counter
from datetime import datetime

from sqlalchemy.orm import Session

from app.policy.camera_check import ADVICE
from app.services.audit.visits import latest_visits

_VISITS, _LEAST_VISITS, _LEAST_SHARE = 40, 8, 0.4


def camera_warnings(db: Session, door_id: str, now: datetime) -> dict[str, str]:
    """By the code of each problem."""
    visits = (visit.camera_problems for _, visit in latest_visits(db, door_id, now, _VISITS))
    measured = [problems for problems in visits if problems is not None]
    counts = Counter(problem for problems in measured for problem in problems)
    return {
        problem: f"{ADVICE[problem]} (In {count} of its last {len(measured)} visits.)"
        for problem, count in counts.most_common()
        if len(measured) >= _LEAST_VISITS and count >= _LEAST_SHARE * len(measured)
    }
