"""Carrying out a step's effects under the site's lock: the event, the counts, and a grant."""

import logging
import time

from app.db.tables.audit import Event
from app.db.tables.doors import Door
from app.db.tables.people import Employee
from app.policy.roles import Caller
from app.policy.visits.steps import VisitStep
from app.policy.visits.verdicts import Verdict
from app.services.access import failures, learning, replays
from app.services.access.badges import badge_owner
from app.services.audit import kept_frames
from app.services.doors import visits
from app.services.recognition.engine import Engine, Transaction


def record(
    tx: Transaction, caller: Caller, door: Door, step: VisitStep, *, forward: bool
) -> Event | None:
    effects, evidence = step.effects, step.visit.evidence
    event = visits.log_event(tx, effects.event, effects.picture) if effects.event else None
    if event and event.challenge_id:
        kept_frames.settle_challenged(
            tx, event, badge_owner(tx.db, evidence.badge if evidence else None)
        )
    if effects.replayed:
        replays.renew(tx, effects.replayed)
    if door.lockout and effects.is_strangers_try:
        failures.count_stranger(tx, caller, door)
    if door.lockout and effects.failed:
        failures.count_failure(tx, caller, door, effects.failed)
    if event and effects.grant:
        who = tx.db.get_one(Employee, event.employee_uid)
        failures.clear_failures(door, who, step.visit.stranger_at)
        if forward:
            door.waiting_grant = event.id
        weak_rate = learning.weak_match_rate(tx, door, who, effects.grant)
        tx.update_quickly(who, last_granted_at=tx.now, weak_match_rate=weak_rate)
        _learn(tx, caller, door, who, effects.grant, effects.crop_png, event.id)
    return event


def _learn(
    tx: Transaction,
    caller: Caller,
    door: Door,
    who: Employee,
    grant: Verdict,
    crop_png: bytes,
    event_id: str,
) -> None:
    shown = grant.credentials
    if grant.match.score is None:
        return
    replays.remember_granted(tx, who, shown, event_id)
    if shown.badge:
        # Adapt first: it caches the door's calibration, which must not see uncommitted frames.
        if door.learn_templates and grant.is_live and crop_png:
            learning.adapt_template(tx, door, who, shown.frames[0].embedding, crop_png, caller)
        learning.keep_confirmed_frame(tx, door, who, shown.frames[0].embedding)


def end_abandoned(engine: Engine) -> None:
    for event in visits.end_abandoned(engine.store):
        report(engine, event)


def report(engine: Engine, event: Event, began: float | None = None) -> None:
    """Count and log a committed decision. It names nobody: an erasure cannot reach this log."""
    engine.metrics.decisions.labels(event.decision, event.reason).inc()
    facts = {"event_id": event.id, "door": event.door_id, "decision": str(event.decision)}
    took = {} if began is None else {"ms": round(1000 * (time.perf_counter() - began), 1)}
    logging.getLogger("postern").info("Decided.", extra={**facts, "reason": event.reason, **took})
