"""The schema. Every change here needs a new migration."""

import uuid
from datetime import UTC, datetime
from typing import Annotated

from sqlalchemy import DateTime, Dialect, ForeignKey, Index, MetaData, TypeDecorator
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship


def new_uid() -> str:
    return uuid.uuid4().hex


class _UtcTime(TypeDecorator[datetime]):
    """SQLite keeps no zone, so times are stored as UTC without one."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Base(DeclarativeBase):
    type_annotation_map = {datetime: _UtcTime}
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
        }
    )


def _belongs_to(column: str) -> ForeignKey:
    return ForeignKey(column, ondelete="CASCADE")


Uid = Annotated[str, mapped_column(primary_key=True, default=new_uid)]
# Whatever is derived from a person hangs on this key, so that deleting them erases it.
OfEmployee = Annotated[str, mapped_column(_belongs_to("employees.uid"), index=True)]
OfDoor = Annotated[str, mapped_column(_belongs_to("doors.uid"), index=True)]


class SiteState(Base):
    """One row. Every writer locks it, and every process compares its memory with it."""

    __tablename__ = "site"
    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    wrapped_secret: Mapped[bytes]
    revision: Mapped[int]  # of the gallery
    model_checksum: Mapped[str]
    model_file: Mapped[bytes | None] = mapped_column(deferred=True)  # None for the shipped model


class Employee(Base):
    __tablename__ = "employees"
    uid: Mapped[Uid]
    id: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    badge: Mapped[str | None] = mapped_column(unique=True)
    consented_at: Mapped[datetime]
    wrapped_key: Mapped[bytes]
    revision: Mapped[int] = mapped_column(index=True)  # the gallery's, when the template changed
    struggle: Mapped[float] = mapped_column(default=0)  # running share of weak matches
    photos: Mapped[list["Photo"]] = relationship(
        order_by="Photo.number", cascade="all, delete-orphan", passive_deletes=True
    )


class Erasure(Base):
    """Tells other processes to drop a template."""

    __tablename__ = "erasures"
    employee_uid: Mapped[str] = mapped_column(primary_key=True)
    revision: Mapped[int] = mapped_column(index=True)


class Lookalike(Base):
    """Each pair is stored both ways round."""

    __tablename__ = "lookalikes"
    employee_uid: Mapped[str] = mapped_column(_belongs_to("employees.uid"), primary_key=True)
    other_uid: Mapped[OfEmployee] = mapped_column(primary_key=True)


class Photo(Base):
    __tablename__ = "photos"
    uid: Mapped[Uid]
    employee_uid: Mapped[OfEmployee]
    number: Mapped[int]  # its order among the person's photos
    is_learned: Mapped[bool]  # taken at a door, not enrolled
    added_at: Mapped[datetime]
    sealed_crop: Mapped[bytes] = mapped_column(deferred=True)
    embeddings: Mapped[list["Embedding"]] = relationship(
        cascade="all, delete-orphan", passive_deletes=True
    )


class Embedding(Base):
    __tablename__ = "embeddings"
    photo_uid: Mapped[str] = mapped_column(_belongs_to("photos.uid"), primary_key=True)
    model_id: Mapped[str] = mapped_column(primary_key=True)
    sealed: Mapped[bytes]


class Door(Base):
    __tablename__ = "doors"
    uid: Mapped[Uid]
    id: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    mode: Mapped[str]
    false_accept_rate: Mapped[float]
    liveness: Mapped[str]
    learn_templates: Mapped[bool]
    frames_revision: Mapped[int] = mapped_column(default=0)


class Key(Base):
    __tablename__ = "keys"
    uid: Mapped[Uid]
    digest: Mapped[str] = mapped_column(unique=True)
    role: Mapped[str]
    door_uid: Mapped[str | None] = mapped_column(_belongs_to("doors.uid"), index=True)
    created_at: Mapped[datetime]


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


class Challenge(Base):
    """A face that waits a few seconds for its badge."""

    __tablename__ = "challenges"
    event_id: Mapped[str] = mapped_column(primary_key=True)
    door_uid: Mapped[OfDoor]
    employee_uid: Mapped[str | None] = mapped_column(_belongs_to("employees.uid"), index=True)
    expires_at: Mapped[datetime]
    is_answered: Mapped[bool] = mapped_column(default=False)
    sealed: Mapped[bytes]


class Event(Base):
    """The audit log. It names people by their random uid alone, so it outlives an erasure."""

    __tablename__ = "events"
    __table_args__ = (Index(None, "door_id", "number"), Index(None, "employee_uid", "number"))
    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True, default=new_uid)
    time: Mapped[datetime] = mapped_column(index=True)
    kind: Mapped[str]
    reason: Mapped[str]
    actor: Mapped[str]
    door_id: Mapped[str | None]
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
