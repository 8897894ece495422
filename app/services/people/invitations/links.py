"""Making, listing and revoking invitations, and finding the one that a link names."""

import hmac
from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, and_, select
from sqlalchemy.orm import Session

from app.db.crypto import Cipher
from app.db.tables.base import new_uid
from app.db.tables.column_types import is_unreadable
from app.db.tables.invitations import Invitation
from app.db.tables.people import Employee
from app.policy.roles import Caller
from app.services.audit.chain import record_change
from app.services.core.errors import Conflict, NotFound
from app.services.core.fields import Input
from app.services.doors.rights import has_ended
from app.services.people.changes import close_invitations
from app.services.people.employees import find_employee
from app.services.people.privacy import privacy_of
from app.services.storage.store import Store, Write
from app.settings import Settings

_UID_LENGTH = 32
_CLOCK_MARGIN = timedelta(minutes=5)


class NewInvitation(Input):
    send: bool = Field(False, description="Email the link to them too.")


class InvitationInfo(BaseModel):
    id: str
    state: Literal["open", "used", "revoked", "expired"]
    created_at: datetime
    expires_at: datetime
    delivery: Literal["queued", "sent", "failed"] | None = Field(description="Of its email.")
    sent_at: datetime | None
    last_error: str | None


class IssuedInvitation(InvitationInfo):
    url: str


def is_open(now: datetime) -> ColumnElement[bool]:
    return and_(Invitation.closed_as.is_(None), Invitation.expires_at > now, ~is_from_future(now))


def is_from_future(now: datetime) -> ColumnElement[bool]:
    """Made while the clock was ahead, so it would outlast its days."""
    return Invitation.renewed_at > now + _CLOCK_MARGIN


def token_of(secret: Cipher, uid: str) -> str:
    """Derived, so that a reminder repeats the link and a stolen database holds none."""
    return uid + secret.digest(b"invitation", uid.encode(errors="replace"))[:32]


def url_of(secret: Cipher, origin: str, uid: str) -> str:
    return f"{origin}/enrol/{token_of(secret, uid)}"


def invited_by(db: Session, secret: Cipher, token: str, now: datetime) -> Employee:
    """The person whose working link this is. Every other link gets the same refusal."""
    uid = token[:_UID_LENGTH]
    if hmac.compare_digest(
        token.encode(errors="replace"), token_of(secret, uid).encode(errors="replace")
    ):
        theirs = select(Employee).join(Invitation).where(Invitation.uid == uid, is_open(now))
        if (who := db.scalar(theirs)) and may_be_invited(db, who, now):
            return who
    detail = "This link has been used, has expired or was withdrawn. Ask its sender for a new one."
    raise NotFound("link_not_found", detail)


def shown_to(db: Session, who: Employee, token: str) -> dict[str, str] | None:
    """Who else could have used this link: they were shown it, or chose where it was emailed."""
    link = db.get_one(Invitation, token[:_UID_LENGTH])
    if link.shown_to is None or is_unreadable(link.shown_to) or is_unreadable(who.email_set_by):
        return None
    return (who.email_set_by or {} if link.delivery else {}) | link.shown_to


def may_be_invited(db: Session, who: Employee, now: datetime) -> bool:
    return not (who.suspended or has_ended(db, who.valid_until, now))


def require_active(write: Write, who: Employee) -> None:
    if not may_be_invited(write.db, who, write.now):
        raise Conflict("not_active", "They are suspended, or their last day has passed.")


def require_mail(settings: Settings) -> None:
    if not settings.smtp_host:
        raise Conflict("no_mail_server", "Email is not set up. An admin can set POSTERN_SMTP_HOST.")


def expiry(write: Write) -> datetime:
    return write.now + timedelta(privacy_of(write.state).invitation_days)


def add_invitation(write: Write, caller: Caller, who: Employee, *, send: bool) -> Invitation:
    """A new link. `send` queues an email, which repeats an emailed link that still works."""
    require_active(write, who)
    if send and not who.email:
        raise Conflict("no_email", "They have no email address. Add one, or show them the link.")
    emailed = select(Invitation).filter_by(employee_uid=who.uid)
    emailed = emailed.where(is_open(write.now), Invitation.delivery.is_not(None))
    if not (send and (invitation := write.db.scalar(emailed))):
        invitation = Invitation(
            uid=new_uid(), employee_uid=who.uid, created_at=write.now, shown_to={}
        )
        write.db.add(invitation)
    invitation.expires_at, invitation.renewed_at = expiry(write), write.now
    if send:
        invitation.delivery, invitation.next_attempt_at = "queued", write.now
        invitation.failures, invitation.last_error = 0, None
    record_change(write, caller, "invited", employee=who, invitation=invitation.uid, emailed=send)
    return invitation


def invite(
    store: Store, caller: Caller, employee_id: str, wanted: NewInvitation, origin: str
) -> IssuedInvitation:
    """`origin` is the address that the caller used, for a site without POSTERN_PUBLIC_URL."""
    with store.writing() as write:
        who = find_employee(write.db, employee_id)
        if wanted.send:
            require_mail(store.settings)
        invitation = add_invitation(write, caller, who, send=wanted.send)
        if invitation.shown_to is not None:
            invitation.shown_to = invitation.shown_to | {caller.id: caller.role}
    url = url_of(store.secret, store.settings.public_url or origin, invitation.uid)
    return IssuedInvitation(**dict(info_of(invitation, write.now)), url=url)


def email_link(store: Store, caller: Caller, employee_id: str) -> None:
    """Unlike `invite`, this does not show the link to the caller."""
    with store.writing() as write:
        who = find_employee(write.db, employee_id)
        require_mail(store.settings)
        add_invitation(write, caller, who, send=True)


def info_of(invitation: Invitation, now: datetime) -> InvitationInfo:
    is_running = (invitation.renewed_at or now) - _CLOCK_MARGIN <= now < invitation.expires_at
    state = invitation.closed_as or ("open" if is_running else "expired")
    stored = {name: getattr(invitation, name, None) for name in InvitationInfo.model_fields}
    if state != "open" and invitation.delivery == "queued":
        stored["delivery"] = None  # it will never be sent
    return InvitationInfo.model_validate(stored | {"id": invitation.uid, "state": state})


def list_invitations(store: Store, employee_id: str) -> list[InvitationInfo]:
    """The newest first."""
    with store.database.reading() as db:
        theirs = select(Invitation).filter_by(employee_uid=find_employee(db, employee_id).uid)
        found = db.scalars(theirs.order_by(Invitation.created_at.desc()))
        return [info_of(one, store.now()) for one in found]


def revoke(store: Store, caller: Caller, employee_id: str, invitation_id: str) -> None:
    with store.writing() as write:
        who, invitation = (
            find_employee(write.db, employee_id),
            write.db.get(Invitation, invitation_id),
        )
        if not invitation or invitation.employee_uid != who.uid:
            raise NotFound("invitation_not_found", "This employee has no invitation with this id.")
        if close_invitations(write, who, "revoked", Invitation.uid == invitation_id):
            record_change(
                write, caller, "invitation_revoked", employee=who, invitation=invitation_id
            )
