"""The audit log, and the frames kept with it."""

from datetime import datetime
from typing import Any

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from app.db.tables.base import Base, belongs_to


class Event(Base):
    """The audit log. It names people by their random uid alone, so it outlives an erasure."""

    __tablename__ = "events"
    __table_args__ = (
        *(Index(None, column, "number") for column in ("door_id", "employee_uid", "reason")),
        Index(None, "time", "door_id", "decision"),  # covers the overview's query
    )
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    id: Mapped[str] = mapped_column(unique=True)
    time: Mapped[datetime]
    kind: Mapped[str]
    reason: Mapped[str]
    actor: Mapped[str]
    door_id: Mapped[str | None]
    building: Mapped[str | None]  # only for a change to a whole building
    employee_uid: Mapped[str | None]
    decision: Mapped[str | None]
    model_id: Mapped[str | None]
    score: Mapped[float | None]
    threshold: Mapped[float | None]
    probability: Mapped[float | None]
    liveness: Mapped[float | None]
    challenge_id: Mapped[str | None]
    request_key: Mapped[str | None] = mapped_column(index=True)
    request_digest: Mapped[str | None]
    details: Mapped[dict[str, Any]]
    mac: Mapped[str]


class KeptFrame(Base):
    """The frame of a decision, stored only if the site keeps frames."""

    __tablename__ = "kept_frames"
    event_id: Mapped[str] = mapped_column(primary_key=True)
    employee_uid: Mapped[str | None] = mapped_column(belongs_to("employees.uid"), index=True)
    seen_at: Mapped[datetime] = mapped_column(index=True)
    sealed: Mapped[bytes] = mapped_column(deferred=True)
