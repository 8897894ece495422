"""A request at a door: load its visit, observe its frames, advance the visit, and commit.

The audit event is committed before the answer is returned.
"""

import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

from sqlalchemy import bindparam, select, true
from sqlalchemy.exc import NoResultFound
from sqlalchemy.orm import Session

from app.db.tables.audit import Event
from app.db.tables.base import new_uid
from app.db.tables.doors import Door
from app.db.tables.people import Employee
from app.db.tables.site import SiteState
from app.policy import outcomes
from app.policy.doors import LivenessMode
from app.policy.frames import check_age
from app.policy.outcomes import Decision, Outcome
from app.policy.roles import Caller
from app.policy.visits.advance import advance
from app.policy.visits.evidence import CheckedPin, Evidence, Observation
from app.policy.visits.state import Stage, Visit, VisitState
from app.policy.visits.steps import Idempotency, IdempotencyMismatch, RequestInput, VisitStep
from app.services.access import recording
from app.services.access.badges import badge_owner, enrolled_spelling
from app.services.access.judging import DoorJudge
from app.services.access.observation import Wanted, observe
from app.services.access.second_factors import uses_badge_and_pin, with_lookalikes
from app.services.audit import kept_frames
from app.services.core.errors import Conflict, NotFound
from app.services.core.uploads import Upload
from app.services.doors import visits
from app.services.doors.doors import find_door
from app.services.doors.held_open import is_held_open
from app.services.doors.visits import StoredVisit, VisitChanged
from app.services.people.privacy import privacy_of
from app.services.recognition.engine import Engine, retry_on_model_switch
from ml.matching.uncertainty import Belief

_DOOR_AND_SITE = select(Door, SiteState).join(SiteState, true()).where(Door.id == bindparam("id"))
# Seconds between frames.
_FOR_A_BLINK, _FOR_A_LOOK, _FOR_FOLLOWING = 0.1, 0.2, 0.4


@dataclass(frozen=True)
class Attempt:
    frames: list[Upload] = field(default_factory=list)
    badge: str | None = None
    pin: str | None = field(default=None, repr=False)
    captured_at: datetime | None = None
    idempotency_key: str | None = None
    forward: bool = False  # set by a kiosk: the door's controller collects the grant
    visit: str | None = None
    near: float | None = None  # the least size of a visit's face, as a share of the frame
    challenge_id: str | None = None  # the challenge that it answers


@dataclass(frozen=True)
class DoorReply:
    outcome: Outcome
    event_id: str | None = None
    employee: Employee | None = None  # only with a grant, never whom a stranger resembles
    belief: Belief | None = None
    visit: VisitState | None = None
    frame_interval: float | None = None
    has_badge: bool = False  # so a challenge can only be for the PIN


@retry_on_model_switch
def request_access(engine: Engine, caller: Caller, door_id: str, attempt: Attempt) -> DoorReply:
    with engine.store.database.reading() as db:
        door, site = db.execute(_DOOR_AND_SITE, {"id": door_id}).first() or (None, None)
        door = door or find_door(db, door_id)
        assert site  # it comes with any door
        if is_held_open(db, site, door, engine.store.now()):
            return DoorReply(
                outcomes.HELD_OPEN, visit=VisitState.WAITING if attempt.visit else None
            )
        try:
            return _Request(engine, caller, attempt, db, site, door).answer()
        except IdempotencyMismatch:
            detail = "This Idempotency-Key came with another body."
            raise Conflict("idempotency_mismatch", detail) from None


@dataclass
class _Request:
    engine: Engine
    caller: Caller
    attempt: Attempt
    db: Session
    site: SiteState
    door: Door

    def __post_init__(self) -> None:
        self.store, self.loaded = self.engine.store, self.engine.loaded

    def answer(self) -> DoorReply:
        began, stored = time.perf_counter(), self._load()
        request = self._read_credentials(stored.visit)
        seen = self._observe(stored.visit, request)
        with self.engine.metrics.timing("decide"):
            while True:
                with suppress(VisitChanged):
                    step = self._step_unlocked(stored, seen, request)
                    if self.db.in_transaction():
                        self.db.commit()
                    if step and not step.needs_lock:
                        return self._save_unlocked(stored, step)
                    return self._step_locked(stored, seen, request, began)
                self.db.expunge_all()  # so that the door is read again too: it may be gone
                self.door, stored = find_door(self.db, self.door.id), self._load()
                self.db.commit()

    def _load(self) -> StoredVisit:
        attempt, secret, door = self.attempt, self.store.secret, self.door
        visit = Visit.begin(new_uid(), self.store.now(), is_single=not attempt.visit)
        if asked := attempt.challenge_id:
            if stored := visits.load_challenged(self.db, secret, door.uid, asked):
                return stored
            logged = select(Event.number).filter_by(id=asked, door_id=door.id)
            if not self.db.scalar(logged.filter_by(decision=Decision.CHALLENGE)):
                raise NotFound("challenge_not_found", "This door has no challenge with this id.")
        elif name := attempt.visit or attempt.idempotency_key:
            kind = b"visit" if attempt.visit else b"request"
            key = secret.digest(kind, door.uid.encode(), name.encode())
            return visits.load(self.db, secret, key) or StoredVisit(key, door.uid, 0, visit)
        return StoredVisit(new_uid(), door.uid, 0, visit)

    def _read_credentials(self, visit: Visit) -> RequestInput:
        attempt, now = self.attempt, self.store.now()
        badge = enrolled_spelling(self.db, attempt.badge)
        known = visit.evidence.badge if visit.evidence and attempt.pin else None
        owner = badge_owner(self.db, badge or known)
        claimed = [owner] if owner else []
        if attempt.pin and not (badge or known) and visit.person:
            claimed = with_lookalikes(self.db, visit.person)
        self.db.commit()  # give the connection back during the slow work
        return RequestInput(
            now,
            new_uid(),
            badge,
            owner.uid if owner and owner.badge == badge else None,
            bool(owner and uses_badge_and_pin(self.door, owner, now)),
            self._check_pin(claimed),
            attempt.challenge_id,
            self._idempotency(),
        )

    def _check_pin(self, claimed: list[Employee]) -> CheckedPin | None:
        if not (pin := self.attempt.pin):
            return None
        matches = partial(self.engine.hasher.matches, for_door=True)
        stored = (who.pin_hash for who in claimed if who.pin_hash)
        return CheckedPin(next((one for one in stored if matches(one, pin)), None))

    def _idempotency(self) -> Idempotency | None:
        attempt, digest = self.attempt, self.store.secret.digest
        if not attempt.idempotency_key:
            return None
        # Salt the digest with the key, since the body may be only a badge and a short PIN.
        salt = attempt.idempotency_key.encode()
        fields = repr((attempt.challenge_id, attempt.badge, attempt.pin, attempt.captured_at))
        frames = (frame.data for frame in attempt.frames)
        return Idempotency(digest(salt), digest(salt, fields.encode(), *frames))

    def _observe(self, visit: Visit, request: RequestInput) -> Observation:
        attempt, door = self.attempt, self.door
        if visit.is_single:  # a repeat is observed afresh
            visit = Visit.begin(visit.event_id, request.now, is_single=True)
        is_private = request.is_private or visit.is_private
        if not attempt.frames or visit.stage is Stage.ENDED or (visit.is_single and is_private):
            return Observation(outcomes.FACE_REQUIRED)
        if stale := check_age(attempt.captured_at, request.now):
            return Observation(stale)
        seeks_proof = self._seeks_proof(visit)
        is_judged = bool(request.badge) or visit.stage in (Stage.WAITING, Stage.JUDGING)
        wanted = Wanted(
            is_single=visit.is_single,
            last=visit.place,
            is_following=visit.stage is not Stage.WAITING,
            near=attempt.near,
            is_private=is_private,
            embedding=bool(request.badge)
            or not (seeks_proof and visit.skips_embedding(request.now)),
            liveness=door.liveness != LivenessMode.OFF and (is_judged or seeks_proof),
            learning=door.learn_templates and is_judged,
            chips=(visit.evidence or Evidence()).chips if seeks_proof else None,
        )
        doorway = self.engine.doorways[door.uid]
        seen = observe(self.engine, self.loaded.recogniser, doorway, attempt.frames, wanted)
        is_kept = is_judged and not is_private and (visit.is_single or seen.quality)
        if is_kept and privacy_of(self.site).frame_days:
            shrink = partial(kept_frames.small_copy, attempt.frames[0])
            return replace(seen, picture=self.engine.workers.run(shrink, for_door=True))
        return seen

    def _seeks_proof(self, visit: Visit) -> bool:
        is_wanted = self.door.liveness == LivenessMode.ENFORCE and self.engine.face_mesh
        return bool(is_wanted) and visit.seeks_proof

    def _step_unlocked(
        self, stored: StoredVisit, seen: Observation, request: RequestInput
    ) -> VisitStep | None:
        """None if it must be taken under the lock."""
        visit = stored.visit
        may_open = seen.frames and visit.stage is Stage.WAITING and not self._seeks_proof(visit)
        if visit.is_single or request.pin or may_open or (seen.proof and visit.matched_at):
            return None  # it almost surely has something to record, so it is not judged twice
        if (self.site.model_checksum, self.site.revision) != (
            self.loaded.checksum,
            self.loaded.revision,
        ):
            return None
        now = self.store.now()
        judge = DoorJudge(self.engine, self.loaded, self.db, self.site, self.door, self.caller, now)
        try:
            return advance(visit, seen, replace(request, now=now), judge)
        except NoResultFound:  # someone was erased a moment ago
            return None

    def _save_unlocked(self, stored: StoredVisit, step: VisitStep) -> DoorReply:
        has_row = stored.version or visits.is_worth_keeping(step.visit)
        if has_row and stored.visit.stage is not Stage.ENDED:
            with self.store.database.writing_lightly() as connection:
                visits.save(connection, self.store.secret, stored, step.visit)
        return self._reply(step, None)

    def _step_locked(
        self, stored: StoredVisit, seen: Observation, request: RequestInput, began: float
    ) -> DoorReply:
        with self.engine.metrics.timing("lock"), self.engine.transaction(self.loaded) as tx:
            door = find_door(tx.db, self.door.id)
            judge = DoorJudge(self.engine, tx.loaded, tx.db, tx.state, door, self.caller, tx.now)
            step = advance(stored.visit, seen, replace(request, now=tx.now), judge)
            visits.save(tx.db.connection(), tx.secret, stored, step.visit)
            event = recording.record(tx, self.caller, door, step, forward=self.attempt.forward)
            admitted = step.answer.admitted
            employee = tx.db.get_one(Employee, admitted) if admitted else None
        if event:
            recording.report(self.engine, event, began)
        return self._reply(step, employee)

    def _reply(self, step: VisitStep, employee: Employee | None) -> DoorReply:
        visit, answer = step.visit, step.answer
        pace = _FOR_FOLLOWING if answer.visit is VisitState.DECIDED else _FOR_A_LOOK
        if self._seeks_proof(visit) and visit.place:
            pace = _FOR_A_BLINK
        return DoorReply(
            answer.outcome,
            answer.event_id,
            employee,
            answer.belief,
            answer.visit,
            pace if answer.visit else None,
            bool(visit.evidence and visit.evidence.badge),
        )
