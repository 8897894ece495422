"""What a door remembers between attempts."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from app.db.tables.base import Base, OfDoor, OfEmployee, Uid


class ConfirmedFrame(Base):
    """The embedding of a frame whose person showed their badge. It calibrates its door."""

    __tablename__ = "confirmed_frames"
    uid: Mapped[Uid]
    employee_uid: Mapped[OfEmployee]
    door_uid: Mapped[OfDoor]
    seen_at: Mapped[datetime]
    sealed: Mapped[bytes]


class GrantedFrame(Base):
    """The fingerprint of a frame that opened a door."""

    __tablename__ = "granted_frames"
    uid: Mapped[Uid]
    employee_uid: Mapped[OfEmployee]
    event_id: Mapped[str]
    seen_at: Mapped[datetime] = mapped_column(index=True)
    sealed: Mapped[bytes]


class VisitRow(Base):
    """A visit between its requests. Once it has ended, the row only keeps its id from reuse."""

    __tablename__ = "visits"
    key: Mapped[str] = mapped_column(primary_key=True)  # a digest of the door and its own id for it
    door_uid: Mapped[OfDoor]
    version: Mapped[int]  # a write succeeds only if this is still what was read
    event_id: Mapped[str] = mapped_column(index=True)
    answered_id: Mapped[str | None] = mapped_column(index=True)
    ended_at: Mapped[datetime | None] = mapped_column(index=True)
    state: Mapped[str]  # JSON
    sealed: Mapped[bytes | None]  # its evidence
