"""Inviting or reminding everyone who has no way in. Each is one transaction."""

from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, and_, func, insert, literal, or_, select, update

from app.db.tables.base import new_uid
from app.db.tables.invitations import Invitation, Submission
from app.db.tables.people import Employee
from app.policy.roles import Caller
from app.services.audit.chain import record_change
from app.services.core.fields import Input
from app.services.core.paging import Order, Page
from app.services.people.employees import MISSING
from app.services.people.invitations.links import expiry, is_open, require_mail
from app.services.storage.store import Store


class Campaign(Input):
    remind: bool = Field(False, description="Send their links again to those who have one.")


class Queued(BaseModel):
    queued: int


class Progress(BaseModel):
    missing: int = Field(description="Staff with no way in, who are not suspended or gone.")
    to_invite: int
    without_email: int
    queued: int
    sent: int = Field(description="And not yet answered.")
    failed: int
    awaiting_approval: int


class Undelivered(BaseModel):
    id: str
    name: str
    email: str | None
    will_retry: bool
    error: str


def invite_missing(store: Store, caller: Caller, campaign: Campaign) -> Queued:
    """Inviting twice sends nobody a second email."""
    require_mail(store.settings)
    with store.writing() as write:
        values: dict[str, Any] = {"delivery": "queued", "next_attempt_at": write.now}
        values |= {"expires_at": expiry(write), "renewed_at": write.now}
        if campaign.remind:
            theirs = Invitation.employee_uid.in_(select(Employee.uid).where(_is_asked(write.now)))
            again = update(Invitation).where(_is_emailed(write.now), theirs)
            again = again.values(**values, failures=0, last_error=None)
            count = len(write.db.scalars(again.returning(Invitation.uid)).all())
        else:
            # A link whose email failed gives way to the new one.
            to_invite = select(Employee.uid).where(_is_to_invite(write.now))
            failed = update(Invitation).filter_by(delivery="failed", closed_as=None)
            failed = failed.where(Invitation.employee_uid.in_(to_invite))
            write.db.execute(failed.values(closed_as="revoked"))
            values |= {"created_at": write.now, "shown_to": {}}
            uid = literal(new_uid()[:12]).concat(func.substr(Employee.uid, 1, 20))
            same = (literal(v, Invitation.__table__.c[name].type) for name, v in values.items())
            rows = select(uid, Employee.uid, *same).where(_is_to_invite(write.now))
            new = insert(Invitation).from_select(["uid", "employee_uid", *values], rows)
            count = len(write.db.connection().scalars(new.returning(Invitation.uid)).all())
        if count:
            what = "reminders_queued" if campaign.remind else "invitations_queued"
            record_change(write, caller, what, count=count)
    return Queued(queued=count)


def progress(store: Store) -> Progress:
    now = store.now()
    people = select(func.count(Employee.uid))
    emails = select(Invitation.delivery, func.count()).join(Employee)
    emails = emails.where(_is_emailed(now), _is_asked(now)).group_by(Invitation.delivery)
    with store.database.reading() as db:
        counts = dict(db.execute(emails).all())
        return Progress(
            missing=db.scalars(people.where(_is_missing(now))).one(),
            to_invite=db.scalars(people.where(_is_to_invite(now))).one(),
            without_email=db.scalars(
                people.where(_is_missing(now), Employee.email.is_(None))
            ).one(),
            awaiting_approval=db.scalars(select(func.count(Submission.uid))).one(),
            **{name: counts.get(name, 0) for name in ("queued", "sent", "failed")},
        )


def list_undelivered(store: Store, cursor: str | None, limit: int) -> Page[Undelivered]:
    will_retry = (Invitation.delivery == "queued").label("will_retry")
    error = Invitation.last_error.label("error")
    query = select(Employee.id, Employee.name, Employee.email, will_retry, error).join(Invitation)
    query = query.where(is_open(store.now()), Invitation.last_error.is_not(None))
    with store.database.reading() as db:
        return Order(Employee.id).page(
            query, cursor, limit, lambda q: [Undelivered(**r) for r in db.execute(q).mappings()]
        )


def _is_emailed(now: datetime) -> ColumnElement[bool]:
    return and_(is_open(now), Invitation.delivery.is_not(None))


def _is_active(now: datetime) -> ColumnElement[bool]:
    # ISO dates sort as text. The day's margin covers any zone, and sending checks it exactly.
    yesterday = (now - timedelta(days=1)).date().isoformat()
    is_current = or_(Employee.valid_until.is_(None), Employee.valid_until >= yesterday)
    return and_(~Employee.suspended, is_current)


def _is_asked(now: datetime) -> ColumnElement[bool]:
    """Someone without a face who has been given a badge and a PIN needs no reminder."""
    return and_(_is_active(now), or_(MISSING, Employee.consented_at.is_not(None)))


def _is_missing(now: datetime) -> ColumnElement[bool]:
    return and_(MISSING, ~Employee.is_visitor, _is_active(now))


def _is_to_invite(now: datetime) -> ColumnElement[bool]:
    """Whoever has said no is not asked again."""
    return and_(
        _is_missing(now),
        Employee.email.is_not(None),
        Employee.declined_at.is_(None),
        Employee.withdrawn_at.is_(None),
        Employee.uid.not_in(select(Submission.employee_uid)),
        Employee.uid.not_in(
            select(Invitation.employee_uid).where(_is_emailed(now), Invitation.delivery != "failed")
        ),
    )
