"""Deleting data whose retention period has ended. The server runs this in the background."""

import logging
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, delete, func, select

from app.db.tables.access import GrantedFrame
from app.db.tables.audit import KeptFrame
from app.db.tables.auth import Ticket
from app.db.tables.invitations import Submission
from app.db.tables.people import Employee
from app.db.tables.site import SiteState
from app.policy.rights import end_of
from app.policy.roles import HOST, Caller
from app.services.access.replays import FINGERPRINT_LIFETIME
from app.services.audit.chain import last_expired, purge, record_change
from app.services.auth import keys, tickets
from app.services.core.errors import Conflict
from app.services.people import visitors
from app.services.people.erasure import finish_erasure, record_expiry, remove_face
from app.services.people.invitations import approvals
from app.services.people.privacy import Privacy, privacy_of
from app.services.recognition.engine import Engine
from app.services.storage.store import Store

# A purge is unusual if it takes over this share of the faces or events, and more than a few.
_USUAL_SHARE, _FEW_FACES, _FEW_EVENTS = 0.25, 5, 1000


class Purge(BaseModel):
    faces: int
    events: int
    frames: int


class HeldPurge(Purge):
    reason: Literal["clock_leap", "unusual_share"]

    def __str__(self) -> str:
        why = {
            "clock_leap": "The server's clock has leapt ahead, or it was off for over a week.",
            "unusual_share": "That is an unusual share of the site.",
        }
        return (
            f"Retention waits for an admin before it deletes faces ({self.faces:,}), events "
            f"({self.events:,}) and kept frames ({self.frames:,}). {why[self.reason]}"
        )


class Retention(BaseModel):
    held: HeldPurge | None = Field(description="A purge that waits for an admin to confirm it.")


@dataclass(frozen=True)
class _Due:
    now: datetime
    people: list[str]
    last_event: int
    purge: Purge
    has_leapt: bool
    held: HeldPurge | None


def forget_expired(store: Store) -> None:
    """Delete expired tickets, frame fingerprints, kept frames and submissions."""
    with store.writing() as write:
        db, now = write.db, write.now
        for ticket in db.scalars(select(Ticket)).all():
            if tickets.has_expired(ticket, now):
                db.delete(ticket)
        db.execute(delete(GrantedFrame).where(GrantedFrame.seen_at < now - FINGERPRINT_LIFETIME))
        if not (leap := write.state.clock_leap(now)):
            db.execute(delete(KeptFrame).where(_is_old_frame(privacy_of(write.state), now)))
        if not leap or leap < approvals.LIFETIME:  # a server may just be off a lot
            approvals.forget_unanswered(write)
        keys.limit_orphans(write)
    store.scrub()


def get_retention(store: Store) -> Retention:
    with store.database.reading() as db:
        return Retention.model_validate({"held": db.scalar(select(SiteState.held_purge)) or None})


def preview_purge(store: Store, privacy: Privacy) -> Purge:
    """What would be due now under these settings."""
    return _find_due(store, privacy).purge


def apply_retention(engine: Engine) -> None:
    """Delete the faces and events that are due, unless an admin should look at that first."""
    due = _find_due(engine.store)
    with engine.store.writing() as write:
        if due.held and not write.state.held_purge:
            record_change(write, HOST, "purge_held", **due.held.model_dump())
        write.state.held_purge = due.held.model_dump() if due.held else None
        if not (due.has_leapt and due.held):
            write.state.clock_trusted_at = due.now
    if due.held:
        logging.getLogger("postern").warning("%s", due.held)
    else:
        _delete(engine, due)
    engine.store.compact_journal()


def confirm_purge(engine: Engine, caller: Caller, shown: Purge | None = None) -> None:
    """An admin vouches for the clock, and lets the held purge go ahead.

    It deletes no more than they were `shown`, which by default is the purge as it was held.
    """
    due = _find_due(engine.store)
    with engine.store.writing() as write:
        if not (held := write.state.held_purge):
            raise Conflict("nothing_held", "No purge waits for an admin.")
        agreed = shown or Purge.model_validate(held)
        if has_grown := due.purge.faces > agreed.faces or due.purge.frames > agreed.frames > 0:
            write.state.held_purge = held | due.purge.model_dump()
        else:
            write.state.held_purge, write.state.clock_trusted_at = None, due.now
            record_change(write, caller, "purge_confirmed")
    if has_grown:
        detail = (
            f"More is due now: faces ({due.purge.faces:,}) and kept frames ({due.purge.frames:,}). "
            "Nothing was deleted. Look at it again before you confirm."
        )
        raise Conflict("purge_changed", detail)
    last_agreed = due.last_event - max(due.purge.events - agreed.events, 0)
    _delete(engine, replace(due, last_event=last_agreed))
    forget_expired(engine.store)
    visitors.erase_ended(engine)


def _is_old_frame(privacy: Privacy, now: datetime) -> ColumnElement[bool]:
    return KeptFrame.seen_at < now - timedelta(privacy.frame_days)


def _find_due(store: Store, privacy: Privacy | None = None) -> _Due:
    with store.database.reading() as db:
        state, now = db.get_one(SiteState, 1), store.now()
        privacy, with_faces = privacy or privacy_of(state), Employee.consented_at.is_not(None)
        enrolled = db.scalars(select(Employee).where(with_faces).execution_options(yield_per=1000))
        people = [who.uid for who in enrolled if _is_due(who, privacy, now)]
        if has_leapt := bool(state.clock_leap(now)):  # these wait too, and an admin must hear of it
            unanswered = db.scalars(
                select(Submission.employee_uid).where(approvals.is_unanswered(now))
            )
            people = list({*people, *unanswered, *(who.uid for who in visitors.ended(db, now))})
        all_faces = db.scalars(select(func.count()).where(with_faces)).one()
        frames = db.scalars(select(func.count()).where(_is_old_frame(privacy, now))).one()
        last_event = last_expired(db, now, privacy.event_days) if privacy.event_days else 0
    events, all_events = (max(n - state.anchor_number, 0) for n in (last_event, state.head_number))
    faces, held = len(people), None
    if has_leapt and (faces or events or frames):
        held = HeldPurge(reason="clock_leap", faces=faces, events=events, frames=frames)
    elif faces > max(_FEW_FACES, _USUAL_SHARE * all_faces) or events > max(
        _FEW_EVENTS, _USUAL_SHARE * all_events
    ):
        held = HeldPurge(reason="unusual_share", faces=faces, events=events, frames=0)
    return _Due(
        now, people, last_event, Purge(faces=faces, events=events, frames=frames), has_leapt, held
    )


def _delete(engine: Engine, due: _Due) -> None:
    for uid in due.people:
        with engine.store.writing() as write:
            who = write.db.get(Employee, uid)
            if who and _is_due(who, privacy_of(write.state), due.now):
                remove_face(write, who)
                record_expiry(write, who)
    if due.people:
        finish_erasure(engine)
    while due.last_event:
        with engine.store.writing() as write:
            if not purge(write, due.last_event):
                break


def _is_due(who: Employee, privacy: Privacy, now: datetime) -> bool:
    if who.consented_at is None or who.unreadable_columns():
        return False
    ended = end_of(who.valid_until, UTC) if who.valid_until else now
    last_seen = max(who.consented_at, who.last_granted_at or who.consented_at)
    limits = (
        (ended, privacy.expired_days),
        (last_seen, privacy.inactive_days),
        (who.suspended_at or now, privacy.suspended_days),
    )
    return any(days and now - since > timedelta(days) for since, days in limits)
