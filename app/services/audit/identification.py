"""Whether an event's employee is who it was about, or only whom a stranger most resembled.

It is worked out from fields that the event's MAC covers, so it holds for events of any release.
"""

from sqlalchemy import and_, case, or_

from app.db.tables.audit import Event
from app.policy import outcomes
from app.policy.liveness import LIVE

_SHOWN = Event.details["shown"].as_string()
# A door applies a person's rights only once it knows who they are.
AFTER_IDENTIFYING = [
    outcome.reason
    for outcome in (
        *(outcomes.MATCHED, outcomes.SUSPENDED, outcomes.NOT_YET_VALID, outcomes.EXPIRED),
        *(outcomes.NOT_ALLOWED, outcomes.OUTSIDE_SCHEDULE),
    )
]
# These are answered to staff and strangers alike, so the evidence has to tell them apart.
_FACE_WOULD_PASS = and_(
    Event.reason.in_([outcomes.LOCKDOWN.reason, outcomes.BADGE_REQUIRED.reason]),
    ~_SHOWN.contains("pin"),  # then the threshold was only that of a one-to-one check
    Event.score >= Event.threshold,
    or_(Event.liveness.is_(None), Event.liveness >= LIVE),
    Event.details[("liveness", "stopped_by")].as_string().is_(None),
    Event.details["ambiguous"].as_boolean().is_(None),
)

IDENTIFIED = case(
    (Event.employee_uid.is_(None), False),
    (Event.kind == "change", True),
    (Event.reason.in_(AFTER_IDENTIFYING), True),
    (or_(_SHOWN.contains("badge"), _FACE_WOULD_PASS), True),
    else_=False,
)
