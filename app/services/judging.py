"""From what was shown at a door to an outcome. It changes nothing."""

from dataclasses import dataclass, replace

from sqlalchemy import bindparam, exists, select
from sqlalchemy.orm import Session

from app.db.tables import Door, Employee, Lookalike, LostBadge
from app.policy import outcomes
from app.policy.doors import LivenessMode, Mode
from app.policy.frames import check_liveness
from app.policy.lockout import WARY_SHARE, Strangers, barrier
from app.policy.matching import Match, identify, shows_one_person, verify
from app.policy.outcomes import Decision, Outcome
from app.services.rights import ruling_for
from app.services.sighting import Sighting
from app.services.site import Site, Transaction
from ml.matching.fusion import fuse
from ml.matching.scores import Templates
from ml.matching.uncertainty import Belief

_WITH_LOOKALIKE = select(Employee, exists().where(Lookalike.employee_uid == Employee.uid)).where(
    Employee.uid == bindparam("uid")
)


@dataclass(frozen=True)
class TriedPin:
    """Checked before the site was locked, because argon2 is slow."""

    matched_hash: str | None

    def opens(self, who: Employee) -> bool:
        return self.matched_hash is not None and self.matched_hash == who.pin_hash


@dataclass(frozen=True)
class Shown:
    face: Sighting | Outcome  # an outcome where there is no face to judge
    badge: str | None = None
    pin: TriedPin | None = None
    candidate: str | None = None  # whom the challenged face was closest to


def badge_holder(db: Session, badge: str | None) -> Employee | None:
    return db.scalar(select(Employee).where(Employee.badge == badge)) if badge else None


def goes_by_pin(door: Door, who: Employee) -> bool:
    return who.consented_at is None or (door.lockout and who.face_locked)


def judge(site: Site, tx: Transaction, door: Door, shown: Shown) -> Match:
    match = _recognise(site, tx, door, shown)
    if tx.state.lockdown or door.lockdown:
        return replace(match, outcome=outcomes.LOCKDOWN)
    if match.outcome.decision is not Decision.GRANT:
        return match  # rights are told only to someone who has proved who they are
    ruling = ruling_for(tx.db, tx.state, door, tx.db.get_one(Employee, match.person), tx.now)
    return replace(match, outcome=ruling.refusal or match.outcome, rule=ruling.rule)


def _recognise(site: Site, tx: Transaction, door: Door, shown: Shown) -> Match:
    if shown.face == outcomes.CHALLENGE_CLOSED:
        return Match(outcomes.CHALLENGE_CLOSED)
    claimed = badge_holder(tx.db, shown.badge)
    if shown.badge and not claimed and (lost := tx.db.get(LostBadge, shown.badge)):
        return Match(outcomes.BADGE_LOST, lost.employee_uid)
    if not shown.badge and shown.candidate:
        claimed = tx.db.get(Employee, shown.candidate)
    refusal = claimed and barrier(claimed.failures, claimed.last_failure_at, tx.now)
    if claimed and refusal and door.lockout:
        return Match(refusal, claimed.uid)
    if claimed and goes_by_pin(door, claimed):
        return Match(_by_pin(claimed, shown), claimed.uid)
    return _by_face(site, tx, door, shown, claimed)


def _by_pin(who: Employee, shown: Shown) -> Outcome:
    if not (shown.badge and who.pin_hash):
        return outcomes.FACE_LOCKED if who.consented_at else outcomes.PIN_NOT_SET
    if shown.pin is None:
        return outcomes.PIN_REQUIRED
    return outcomes.BADGE_AND_PIN if shown.pin.opens(who) else outcomes.WRONG_PIN


def _by_face(
    site: Site, tx: Transaction, door: Door, shown: Shown, claimed: Employee | None
) -> Match:
    face, is_enforced = shown.face, door.liveness == LivenessMode.ENFORCE
    if is_enforced and not site.liveness:
        return Match(outcomes.LIVENESS_UNAVAILABLE)
    if not isinstance(face, Sighting):
        return Match(face)
    scorer, tail = tx.memory.model.scorer, tx.memory.tail(tx.db, door)
    probe = fuse(face.embeddings, scorer)
    if not shows_one_person(face.embeddings, scorer, tail):
        match = Match(outcomes.MIXED_FRAMES)
    elif claimed:
        match = _against_one(tx, door, probe, shown, claimed)
    elif shown.badge or shown.pin:
        nobody = outcomes.UNKNOWN_BADGE if shown.badge else outcomes.NO_MATCH
        match = Match(nobody, belief=Belief.impossible(probe.samples.shape[1]))
    else:
        match = _against_everyone(tx, door, probe)
    if is_enforced and (doubt := check_liveness(face.liveness)):
        return replace(match, outcome=doubt)
    return match


def _against_one(
    tx: Transaction, door: Door, probe: Templates, shown: Shown, who: Employee
) -> Match:
    tail = tx.memory.tail(tx.db, door)
    match = verify(probe, tx.memory.gallery, tail, door.false_accept_rate, who.uid)
    if match.outcome == outcomes.MATCHED and shown.pin and not shown.pin.opens(who):
        return replace(match, outcome=outcomes.WRONG_PIN)
    if match.outcome == outcomes.BADGE_MISMATCH and not shown.badge:
        return replace(match, outcome=outcomes.NO_MATCH)
    return match


def _against_everyone(tx: Transaction, door: Door, probe: Templates) -> Match:
    is_wary = door.lockout and Strangers(door.stranger_times).asks_for_badges(tx.now)
    rate = door.false_accept_rate * (WARY_SHARE if is_wary else 1)
    tail, admitted = tx.memory.tail(tx.db, door), tx.memory.admitted(tx.db, door)
    match = identify(probe, tx.memory.gallery, tail, rate, admitted)
    wants_badge = is_wary or door.mode == Mode.BADGE_AND_FACE
    if match.outcome == outcomes.MATCHED and door.mode == Mode.FACE:
        who, has_lookalike = tx.db.execute(_WITH_LOOKALIKE, {"uid": match.person}).one()
        tx.db.info["matched"] = who  # held, or the session would forget it and read it again
        if has_lookalike:
            return replace(match, outcome=outcomes.LOOKALIKE)
        # Strangers must not be able to shut out someone who has nothing else to show.
        wants_badge = goes_by_pin(door, who) or (is_wary and bool(who.badge or who.pin_hash))
    return replace(match, outcome=outcomes.BADGE_REQUIRED) if wants_badge else match
