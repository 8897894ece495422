"""Badges and PINs: who needs them, and what they decide without a face."""

from datetime import datetime
from zoneinfo import ZoneInfo

from sqlalchemy import bindparam, exists, select
from sqlalchemy.orm import Session

from app.db.tables.doors import Door
from app.db.tables.people import Employee, Lookalike
from app.policy import outcomes
from app.policy.doors import Mode
from app.policy.lockout import lockout_refusal
from app.policy.outcomes import Outcome
from app.policy.rights import end_of
from app.policy.visits.verdicts import Credentials
from app.services.doors.doors import asks_for_badges

_HAS_LOOKALIKE = exists().where(Lookalike.employee_uid == Employee.uid)
_WITH_LOOKALIKE = select(Employee, _HAS_LOOKALIKE).where(Employee.uid == bindparam("uid"))


def with_lookalikes(db: Session, uid: str) -> list[Employee]:
    """Whose PIN may answer the challenge of a face that came closest to this person."""
    others = select(Lookalike.other_uid).where(Lookalike.employee_uid == uid)
    people = select(Employee).where((Employee.uid == uid) | Employee.uid.in_(others))
    return sorted(db.scalars(people), key=lambda who: who.uid != uid)


def is_exempt(door: Door, who: Employee, now: datetime) -> bool:
    """Whether an admin lets their badge and PIN stand in for their face, at every door."""
    until = who.face_exempt_until
    return bool(until and who.pin_hash and now < end_of(until, ZoneInfo(door.time_zone)))


def uses_badge_and_pin(door: Door, who: Employee, now: datetime) -> bool:
    """Whether their badge calls for their PIN, and their face is left unread."""
    return _has_no_face(door, who) or is_exempt(door, who, now)


def _has_no_face(door: Door, who: Employee) -> bool:
    return who.consented_at is None or (door.lockout and who.face_locked)


def pin_holder(db: Session, door: Door, shown: Credentials, now: datetime) -> Employee | None:
    """Whose PIN answers a challenged face."""
    if not (people := with_lookalikes(db, str(shown.candidate))):
        return None
    first = people[0]
    # Wrong PINs count against the closest match, so their lockout must stop guesses at the others'.
    if not (pin := shown.pin) or outcome_without_face(door, first, shown, now):
        return first
    return next((who for who in people if pin.matches(who.pin_hash)), first)


def outcome_without_face(
    door: Door, who: Employee, shown: Credentials, now: datetime
) -> Outcome | None:
    """For someone named by a badge or a challenge. None if their face is to decide."""
    # The delay is between tries, so a visit is not held up by its own first frame.
    last_failure = None if shown.counted == who.uid else who.last_failure_at
    if door.lockout and (refusal := lockout_refusal(who.failures, last_failure, now)):
        return refusal
    if not (_has_no_face(door, who) or (shown.badge and is_exempt(door, who, now))):
        return None
    if not (shown.badge and who.pin_hash):
        return outcomes.FACE_LOCKED if who.consented_at else outcomes.PIN_NOT_SET
    if shown.pin is None:
        return outcomes.PIN_REQUIRED
    return outcomes.BADGE_AND_PIN if shown.pin.matches(who.pin_hash) else outcomes.WRONG_PIN


def outcome_of_face_alone(db: Session, door: Door, uid: str, now: datetime) -> Outcome:
    """For someone whose face has matched: a grant, or a challenge for their badge or PIN."""
    if door.mode == Mode.BADGE_AND_FACE:
        return outcomes.BADGE_REQUIRED
    who, has_lookalike = db.execute(_WITH_LOOKALIKE, {"uid": uid}).one()
    db.info["matched"] = who  # keep a reference, or the session would read the row again
    if has_lookalike:
        return outcomes.LOOKALIKE
    # A run of strangers must not shut out someone who has no badge or PIN.
    asked = asks_for_badges(door, now) and (who.badge or who.pin_hash)
    return outcomes.BADGE_REQUIRED if asked or _has_no_face(door, who) else outcomes.MATCHED
