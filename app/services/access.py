"""A door asks; Postern decides, commits the audit row, and only then answers."""

import logging
import time
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from functools import partial

from sqlalchemy import bindparam, select

from app.db.tables import Challenge, Door, Employee, Event, SiteState
from app.policy import outcomes
from app.policy.doors import LivenessMode
from app.policy.frames import check_age
from app.policy.matching import Match
from app.policy.outcomes import Decision, Outcome
from app.policy.roles import Caller
from app.services import audit, challenges, learning, pictures, pins, repeats
from app.services.doors import find_door
from app.services.failures import count_attempt
from app.services.judging import Shown, TriedPin, badge_holder, goes_by_pin, judge
from app.services.memory import Memory
from app.services.privacy import Privacy
from app.services.repeats import RequestIdentity
from app.services.sighting import Sighting, observe
from app.services.site import Site, Transaction
from app.services.uploads import Upload
from ml.matching.uncertainty import Belief

_DOOR_AND_PRIVACY = select(Door, select(SiteState.privacy).scalar_subquery()).where(
    Door.id == bindparam("id")
)


@dataclass(frozen=True)
class Attempt:
    frames: list[Upload] = field(default_factory=list)
    badge: str | None = None
    pin: str | None = field(default=None, repr=False)
    captured_at: datetime | None = None
    idempotency_key: str | None = None
    forward: bool = False  # the asker has no lock, so the door's controller collects a grant


@dataclass(frozen=True)
class Answer:
    outcome: Outcome
    event_id: str
    employee: Employee | None  # only with a grant: a door never learns whom a stranger resembles
    belief: Belief | None


@dataclass(frozen=True)
class _Case:
    caller: Caller
    door: Door
    shown: Shown
    request: RequestIdentity | None
    repeat: Event | None
    forward: bool
    challenge_id: str | None = None
    picture: bytes | None = None


def request_access(site: Site, caller: Caller, door_id: str, attempt: Attempt) -> Answer:
    request, began = _identify(site, attempt), time.perf_counter()
    with site.database.reading() as db:
        door, privacy = db.execute(_DOOR_AND_PRIVACY, {"id": door_id}).first() or (None, {})
        door, holder = door or find_door(db, door_id), badge_holder(db, attempt.badge)
    keeps_frames = Privacy.model_validate(privacy).frame_days > 0
    if holder and goes_by_pin(door, holder):  # nobody who declined has their face looked at
        attempt = replace(attempt, frames=[])
    pin, picture = _try_pin(site, holder, attempt.pin), None
    if keeps_frames and attempt.frames:
        picture = site.workers.run(partial(pictures.small_copy, attempt.frames[0]), for_door=True)

    def decide(memory: Memory) -> Answer:
        shown = Shown(_look(site, memory, door, attempt), attempt.badge, pin)
        with site.metrics.timing("decide"), site.transaction(memory) as tx:
            current = find_door(tx.db, door_id)
            repeat = repeats.earlier_answer(tx, current, request)
            case = _Case(caller, current, shown, request, repeat, attempt.forward, None, picture)
            return _settle(site, tx, case)

    return _reported(site, door_id, site.with_model(decide), began)


def answer_challenge(
    site: Site, caller: Caller, door_id: str, event_id: str, attempt: Attempt
) -> Answer:
    request, began = _identify(site, attempt, event_id), time.perf_counter()
    with site.database.reading() as db:
        claimed, waiting = badge_holder(db, attempt.badge), db.get(Challenge, event_id)
        if not attempt.badge and waiting and waiting.employee_uid:
            claimed = db.get(Employee, waiting.employee_uid)
    pin = _try_pin(site, claimed, attempt.pin)

    def decide(tx: Transaction) -> Answer:
        door = find_door(tx.db, door_id)
        repeat = repeats.earlier_answer(tx, door, request)
        challenge = challenges.take_challenge(tx, door, event_id, is_repeat=repeat is not None)
        if challenge is None:
            shown = Shown(outcomes.CHALLENGE_CLOSED, attempt.badge, pin)
        elif face := challenges.challenged_face(tx, challenge):
            shown = Shown(face, attempt.badge, pin, challenge.employee_uid)
        else:  # it was their badge that was challenged
            badge = attempt.badge or tx.db.get_one(Employee, challenge.employee_uid).badge
            shown = Shown(outcomes.FACE_REQUIRED, badge, pin)
        case = _Case(caller, door, shown, request, repeat, attempt.forward, event_id)
        return _settle(site, tx, case)

    return _reported(site, door_id, site.in_transaction(decide), began)


def _reported(site: Site, door_id: str, answer: Answer, began: float) -> Answer:
    """The log names nobody, since an erasure cannot reach it."""
    (decision, reason), ms = answer.outcome, round(1000 * (time.perf_counter() - began), 1)
    site.metrics.decisions.labels(decision, reason).inc()
    facts = {"event_id": answer.event_id, "door": door_id, "decision": decision.value}
    logging.getLogger("postern").info("Decided.", extra={**facts, "reason": reason, "ms": ms})
    return answer


def _identify(site: Site, attempt: Attempt, challenge_id: str = "") -> RequestIdentity | None:
    fields = repr((challenge_id, attempt.badge, attempt.pin, attempt.captured_at)).encode()
    frames = (frame.data for frame in attempt.frames)
    return repeats.identify_request(site, attempt.idempotency_key, fields, *frames)


def _try_pin(site: Site, who: Employee | None, pin: str | None) -> TriedPin | None:
    stored = who.pin_hash if who else None
    return TriedPin(stored if stored and pins.matches(site, stored, pin) else None) if pin else None


def _look(site: Site, memory: Memory, door: Door, attempt: Attempt) -> Sighting | Outcome:
    if not attempt.frames:
        return outcomes.FACE_REQUIRED
    if stale := check_age(attempt.captured_at, site.now()):
        return stale
    checks = {"liveness": door.liveness != LivenessMode.OFF, "learning": door.learn_templates}
    seen = observe(site, memory.recogniser, attempt.frames, **checks)
    return seen if isinstance(seen, Sighting) else Outcome(Decision.RETRY, seen)


def _settle(site: Site, tx: Transaction, case: _Case) -> Answer:
    match = judge(site, tx, case.door, case.shown)
    employee = tx.db.get_one(Employee, match.person) if match.person else None
    # No score means that the face played no part.
    face = case.shown.face if isinstance(case.shown.face, Sighting) else None
    face = None if employee and match.score is None else face
    may_open = match.outcome.decision in (Decision.GRANT, Decision.CHALLENGE)
    if employee and face and may_open:
        is_old = repeats.was_granted(site, tx, employee, face.fingerprints, case.repeat)
        match = replace(match, outcome=outcomes.REPEATED_FRAME) if is_old else match

    is_grant = match.outcome.decision is Decision.GRANT
    event, said = case.repeat, (*match.outcome, match.person)
    if not event or (event.decision, event.reason, event.employee_uid) != said:
        event = _record(tx, case, match, face)
        count_attempt(tx, case.caller, case.door, case.shown, match)
        if match.outcome.decision is Decision.CHALLENGE:
            challenges.open_challenge(tx, case.door, event, face)
        elif is_grant and employee:
            _after_grant(site, tx, case, employee, event, face)
    return Answer(match.outcome, event.id, employee if is_grant else None, match.belief)


def _record(tx: Transaction, case: _Case, match: Match, face: Sighting | None) -> Event:
    shown = {"face": face, "badge": case.shown.badge, "pin": case.shown.pin}
    details: dict[str, object] = {"shown": [name for name, value in shown.items() if value]}
    if match.samples:
        details["samples"] = [round(score, 4) for score in match.samples]
    if face and face.quality:
        details["quality"] = {k: round(float(v), 2) for k, v in asdict(face.quality).items()}
    if match.rule:
        details["rule"] = {"group": match.rule[0], "schedule": match.rule[1]}
    event = Event(
        kind="decision",
        actor=case.caller.id,
        door_id=case.door.id,
        decision=match.outcome.decision,
        reason=match.outcome.reason,
        employee_uid=match.person,
        model_id=tx.memory.model.id,
        score=match.score,
        threshold=match.threshold,
        probability=match.belief and match.belief.probability,
        liveness=min(face.liveness, default=None) if face else None,
        challenge_id=case.challenge_id,
        details=details,
    )
    if case.request and not case.repeat:  # repeating never extends the window
        event.request_key, event.request_digest = case.request.key, case.request.digest
    audit.append(tx, event)
    if case.picture:
        pictures.keep_frame(tx, event, case.picture)
    return event


def _after_grant(
    site: Site, tx: Transaction, case: _Case, who: Employee, event: Event, face: Sighting | None
) -> None:
    door, who.last_granted_at = case.door, tx.now
    if case.forward:
        door.waiting_grant = event.id
    if face is None or event.score is None:
        return
    repeats.remember_granted(site, tx, who, face.fingerprints, event)
    learning.note_strength(tx, who, event.score, tx.memory.tail(tx.db, door))
    if case.shown.badge:
        # Adapt first: it reads the calibration, which must not see uncommitted frames.
        learning.adapt_template(site, tx, door, who, face, case.caller)
        learning.keep_confirmed_frame(site, tx, door, who, face)
