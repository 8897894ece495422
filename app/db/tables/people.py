"""People, their groups and their faces."""

from datetime import datetime
from typing import Any

from sqlalchemy import event, false
from sqlalchemy.orm import Mapped, mapped_column

from app.db.folding import caseless, searchable
from app.db.tables.base import Base, OfEmployee, Uid, belongs_to, children
from app.db.tables.column_types import IsoMoment

_LAST_DAY = IsoMoment(if_damaged="1970-01-01")


class Employee(Base):
    __tablename__ = "employees"
    uid: Mapped[Uid]
    id: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    email: Mapped[str | None]
    email_set_by: Mapped[dict[str, Any] | None]  # as in an invitation's `shown_to`
    added_by: Mapped[
        str | None
    ]  # the enroller, until someone else gives them a credential or group
    badge: Mapped[str | None] = mapped_column(unique=True)
    pin_hash: Mapped[str | None]
    consented_at: Mapped[datetime | None]  # None exactly when no face is stored
    consent_version: Mapped[str | None]
    notice_digest: Mapped[str | None]  # of the Notice, if they gave their consent themselves
    consent_recorded_by: Mapped[str | None]  # the name of whoever attested it, if they did not
    face_expired_at: Mapped[datetime | None]  # when retention erased their face
    withdrawn_at: Mapped[datetime | None]
    declined_at: Mapped[datetime | None]
    suspended: Mapped[bool] = mapped_column(default=False)  # change it with `set_suspended`
    suspended_at: Mapped[datetime | None]
    is_visitor: Mapped[bool] = mapped_column(default=False, server_default=false(), index=True)
    host_uid: Mapped[str | None]  # of a visitor. The host may have been erased since
    valid_from: Mapped[str | None] = mapped_column(IsoMoment(if_damaged="9998-12-31"))
    valid_until: Mapped[str | None] = mapped_column(_LAST_DAY)
    last_granted_at: Mapped[datetime | None]
    failures: Mapped[int] = mapped_column(default=0)
    last_failure_at: Mapped[datetime | None]
    face_locked: Mapped[bool] = mapped_column(default=False)
    wrapped_key: Mapped[bytes]
    revision: Mapped[int] = mapped_column(index=True)  # the gallery's, when the template changed
    weak_match_rate: Mapped[float] = mapped_column(default=0)  # a running share of their grants
    # Until then, their badge and PIN are enough.
    face_exempt_until: Mapped[str | None] = mapped_column(_LAST_DAY)
    # Not unique: older sites may hold both E1 and e1.
    caseless_id: Mapped[str] = mapped_column(index=True, server_default="")
    search_text: Mapped[str] = mapped_column(server_default="")
    photos: Mapped[list["Photo"]] = children(order_by="Photo.number")
    memberships: Mapped[list["Membership"]] = children(order_by="Membership.group_id")

    def set_suspended(self, suspended: bool, now: datetime) -> None:
        self.suspended = suspended
        self.suspended_at = (self.suspended_at or now) if suspended else None


@event.listens_for(Employee, "before_insert")
@event.listens_for(Employee, "before_update")
def _fold(_mapper: object, _connection: object, who: Employee) -> None:
    who.caseless_id, who.search_text = caseless(who.id), searchable(who.id, who.name, who.badge)


class Group(Base):
    __tablename__ = "groups"
    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    for_visitors: Mapped[bool] = mapped_column(default=False, server_default=false())


class Notice(Base):
    """The text of a privacy notice that someone has agreed to."""

    __tablename__ = "notices"
    digest: Mapped[str] = mapped_column(primary_key=True)
    text: Mapped[str]


class Membership(Base):
    __tablename__ = "memberships"
    employee_uid: Mapped[str] = mapped_column(belongs_to("employees.uid"), primary_key=True)
    group_id: Mapped[str] = mapped_column(belongs_to("groups.id"), primary_key=True, index=True)


class LostBadge(Base):
    __tablename__ = "lost_badges"
    badge: Mapped[str] = mapped_column(primary_key=True)
    employee_uid: Mapped[OfEmployee]


class Erasure(Base):
    """A record of an erased face, so that other processes drop its template too."""

    __tablename__ = "erasures"
    employee_uid: Mapped[str] = mapped_column(primary_key=True)
    revision: Mapped[int] = mapped_column(index=True)


class ErasedId(Base):
    """A keyed digest of what an erased person leaves behind: their id, lost badges or user name."""

    __tablename__ = "erased_ids"
    digest: Mapped[str] = mapped_column(primary_key=True)


class Lookalike(Base):
    """Each pair is stored both ways round."""

    __tablename__ = "lookalikes"
    employee_uid: Mapped[str] = mapped_column(belongs_to("employees.uid"), primary_key=True)
    other_uid: Mapped[OfEmployee] = mapped_column(primary_key=True)


class Photo(Base):
    __tablename__ = "photos"
    uid: Mapped[Uid]
    employee_uid: Mapped[OfEmployee]
    number: Mapped[int]  # its order among the person's photos
    is_learned: Mapped[bool]  # taken at a door, not enrolled
    added_at: Mapped[datetime]
    sealed_crop: Mapped[bytes] = mapped_column(deferred=True)
    embeddings: Mapped[list["Embedding"]] = children()


class Embedding(Base):
    __tablename__ = "embeddings"
    photo_uid: Mapped[str] = mapped_column(belongs_to("photos.uid"), primary_key=True)
    model_id: Mapped[str] = mapped_column(primary_key=True)
    sealed: Mapped[bytes]


class Template(Base):
    """What a person's embeddings add up to. Only large sites store it."""

    __tablename__ = "templates"
    employee_uid: Mapped[str] = mapped_column(belongs_to("employees.uid"), primary_key=True)
    sealed: Mapped[bytes]
