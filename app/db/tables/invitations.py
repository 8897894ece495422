"""Invitations to enrol, and the photos that they bring in."""

from datetime import datetime
from typing import Any

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from app.db.tables.base import Base, OfEmployee, Uid, belongs_to


class Invitation(Base):
    """A link, and its place in the mail queue. The link's secret is derived, and never stored."""

    __tablename__ = "invitations"
    __table_args__ = (Index(None, "delivery", "next_attempt_at"),)
    uid: Mapped[Uid]
    employee_uid: Mapped[OfEmployee]
    created_at: Mapped[datetime]
    expires_at: Mapped[datetime]
    renewed_at: Mapped[datetime | None]  # when `expires_at` was set
    # The role of each caller who could have used the link, by their id. None if that is unknown.
    shown_to: Mapped[dict[str, Any] | None]
    closed_as: Mapped[str | None]  # used or revoked
    delivery: Mapped[str | None]  # queued, sent or failed; None for a link that is only shown
    next_attempt_at: Mapped[datetime | None]
    failures: Mapped[int] = mapped_column(server_default="0")
    last_error: Mapped[str | None]
    sent_at: Mapped[datetime | None]


class Submission(Base):
    """Photos that wait for approval, with their consent; or the PIN of someone who declined."""

    __tablename__ = "submissions"
    uid: Mapped[Uid]
    employee_uid: Mapped[OfEmployee]
    submitted_at: Mapped[datetime]
    consent_version: Mapped[str]
    notice_digest: Mapped[str]
    pin_hash: Mapped[str | None]
    shown_to: Mapped[dict[str, Any] | None]  # as in its invitation


class SubmittedPhoto(Base):
    __tablename__ = "submitted_photos"
    submission_uid: Mapped[str] = mapped_column(belongs_to("submissions.uid"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    sealed_crop: Mapped[bytes]
