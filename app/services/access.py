"""A door asks; Postern decides, commits the audit row, and only then answers."""

from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import select

from app.db.tables import Door, Employee, Event, Lookalike, new_uid
from app.policy import outcomes
from app.policy.doors import LivenessMode, Mode
from app.policy.frames import check_age, check_liveness
from app.policy.matching import Match, identify, shows_one_person, verify
from app.policy.outcomes import Decision, Outcome
from app.services import challenges, learning, repeats
from app.services.doors import find_door, get_door
from app.services.memory import Memory
from app.services.repeats import RequestIdentity
from app.services.sighting import Sighting, observe
from app.services.site import Site, Transaction
from app.services.uploads import Upload
from ml.matching.fusion import fuse
from ml.matching.uncertainty import Belief


@dataclass(frozen=True)
class Attempt:
    frames: list[Upload]
    badge: str | None = None
    captured_at: datetime | None = None
    idempotency_key: str | None = None


@dataclass(frozen=True)
class Answer:
    outcome: Outcome
    event_id: str
    employee: Employee | None  # only with a grant: a door never learns whom a stranger resembles
    belief: Belief | None


@dataclass(frozen=True)
class _Case:
    actor: str
    door: Door
    seen: Sighting | Outcome  # an outcome where there is no face to judge
    badge: str | None
    request: RequestIdentity | None
    repeat: Event | None
    challenge_id: str | None = None


def request_access(site: Site, actor: str, door_id: str, attempt: Attempt) -> Answer:
    fields = repr((attempt.badge, attempt.captured_at)).encode()
    frames = (frame.data for frame in attempt.frames)
    request = repeats.identify_request(site, attempt.idempotency_key, fields, *frames)

    def decide(memory: Memory) -> Answer:
        seen = _look(site, memory, get_door(site, door_id), attempt)
        with site.transaction(memory) as tx:
            door = find_door(tx.db, door_id)
            repeat = repeats.earlier_answer(tx, door, request)
            return _settle(site, tx, _Case(actor, door, seen, attempt.badge, request, repeat))

    return site.with_model(decide)


def answer_challenge(
    site: Site, actor: str, door_id: str, event_id: str, badge: str, idempotency_key: str | None
) -> Answer:
    request = repeats.identify_request(site, idempotency_key, event_id.encode(), badge.encode())

    def decide(tx: Transaction) -> Answer:
        door = find_door(tx.db, door_id)
        repeat = repeats.earlier_answer(tx, door, request)
        face = challenges.take_challenge(site, tx, door, event_id, is_repeat=repeat is not None)
        seen = face or outcomes.CHALLENGE_CLOSED
        return _settle(site, tx, _Case(actor, door, seen, badge, request, repeat, event_id))

    return site.in_transaction(decide)


def _look(site: Site, memory: Memory, door: Door, attempt: Attempt) -> Sighting | Outcome:
    if not attempt.frames:
        return outcomes.FACE_REQUIRED
    if stale := check_age(attempt.captured_at, site.now()):
        return stale
    checks = {"liveness": door.liveness != LivenessMode.OFF, "learning": door.learn_templates}
    seen = observe(site, memory.recogniser, attempt.frames, **checks)
    return seen if isinstance(seen, Sighting) else Outcome(Decision.RETRY, seen)


def _settle(site: Site, tx: Transaction, case: _Case) -> Answer:
    match = _judge(site, tx, case.door, case.seen, case.badge)
    employee = tx.db.get_one(Employee, match.person) if match.person else None
    may_open = match.outcome.decision in (Decision.GRANT, Decision.CHALLENGE)
    if employee and may_open and isinstance(case.seen, Sighting):
        is_old = repeats.was_granted(site, tx, employee, case.seen.fingerprints, case.repeat)
        match = replace(match, outcome=outcomes.REPEATED_FRAME) if is_old else match

    event, said = case.repeat, (*match.outcome, match.person)
    if not event or (event.decision, event.reason, event.employee_uid) != said:
        event = _record(tx, case, match)
        _follow_up(site, tx, case, match, employee, event)
    is_grant = match.outcome.decision is Decision.GRANT
    return Answer(match.outcome, event.id, employee if is_grant else None, match.belief)


def _judge(
    site: Site, tx: Transaction, door: Door, seen: Sighting | Outcome, badge: str | None
) -> Match:
    is_enforced = door.liveness == LivenessMode.ENFORCE
    if is_enforced and not site.liveness:
        return Match(outcomes.LIVENESS_UNAVAILABLE)
    if not isinstance(seen, Sighting):
        return Match(seen)
    match = _match(tx, door, seen, badge)
    if is_enforced and (doubt := check_liveness(seen.liveness)):
        return replace(match, outcome=doubt)
    return match


def _match(tx: Transaction, door: Door, seen: Sighting, badge: str | None) -> Match:
    gallery, scorer, tail = tx.memory.gallery, tx.memory.model.scorer, tx.memory.tail(tx.db, door)
    if not shows_one_person(seen.embeddings, scorer, tail):
        return Match(outcomes.MIXED_FRAMES)
    probe = fuse(seen.embeddings, scorer)
    if badge:
        if owner := tx.db.scalar(select(Employee.uid).where(Employee.badge == badge)):
            return verify(probe, gallery, tail, door.false_accept_rate, owner)
        return Match(outcomes.UNKNOWN_BADGE, belief=Belief.impossible(probe.samples.shape[1]))
    match = identify(probe, gallery, tail, door.false_accept_rate)
    if door.mode == Mode.BADGE_AND_FACE:
        return replace(match, outcome=outcomes.BADGE_REQUIRED)
    twins = select(Lookalike.other_uid).where(Lookalike.employee_uid == match.person)
    if match.outcome == outcomes.MATCHED and tx.db.scalar(twins):
        return replace(match, outcome=outcomes.LOOKALIKE)
    return match


def _record(tx: Transaction, case: _Case, match: Match) -> Event:
    event = Event(
        id=new_uid(),
        time=tx.now,
        kind="decision",
        actor=case.actor,
        door_id=case.door.id,
        decision=match.outcome.decision,
        reason=match.outcome.reason,
        employee_uid=match.person,
        model_id=tx.memory.model.id,
        score=match.score,
        threshold=match.threshold,
        probability=match.belief and match.belief.probability,
        liveness=min(case.seen.liveness, default=None) if isinstance(case.seen, Sighting) else None,
        challenge_id=case.challenge_id,
    )
    if case.request and not case.repeat:  # repeating never extends the window
        event.request_key, event.request_digest = case.request.key, case.request.digest
    tx.db.add(event)
    return event


def _follow_up(
    site: Site, tx: Transaction, case: _Case, match: Match, employee: Employee | None, event: Event
) -> None:
    door, seen = case.door, case.seen
    if not isinstance(seen, Sighting):
        return
    if match.outcome.decision is Decision.CHALLENGE:
        challenges.open_challenge(site, tx, door, event, seen)
    elif match.outcome.decision is Decision.GRANT and employee and match.score is not None:
        repeats.remember_granted(site, tx, employee, seen.fingerprints, event)
        learning.note_strength(tx, employee, match.score, tx.memory.tail(tx.db, door))
        if case.badge:
            # Adapt first: it reads the calibration, which must not see uncommitted frames.
            learning.adapt_template(site, tx, door, employee, seen, case.actor)
            learning.keep_confirmed_frame(site, tx, door, employee, seen)
