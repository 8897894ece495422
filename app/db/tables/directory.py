"""Which people and groups the company's directory provides, and what it last said of them."""

from datetime import datetime
from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from app.db.tables.base import Base, Uid, belongs_to


class DirectoryUser(Base):
    __tablename__ = "directory_users"
    uid: Mapped[Uid]  # SCIM's `id`
    employee_uid: Mapped[str] = mapped_column(belongs_to("employees.uid"), unique=True)
    document: Mapped[dict[str, Any]]  # the attributes that Postern keeps, as they were sent
    # Caseless copies of those that a directory searches by.
    user_name: Mapped[str] = mapped_column(unique=True)
    external_id: Mapped[str | None] = mapped_column(index=True)
    employee_number: Mapped[str | None] = mapped_column(index=True)
    email: Mapped[str | None] = mapped_column(index=True)  # the one at work
    owned: Mapped[list[Any]]  # which of `name` and `email` it gives
    is_active: Mapped[bool]
    has_suspended: Mapped[bool]  # so that it lifts only its own suspension, and not an admin's
    may_be_uid: Mapped[str | None]  # an earlier person with their id, until an admin decides
    version: Mapped[int]
    created_at: Mapped[datetime] = mapped_column(index=True)
    changed_at: Mapped[datetime]


class DirectoryGroup(Base):
    __tablename__ = "directory_groups"
    uid: Mapped[Uid]  # SCIM's `id`
    group_id: Mapped[str] = mapped_column(belongs_to("groups.id"), unique=True)
    external_id: Mapped[str | None]
    created_at: Mapped[datetime]
    changed_at: Mapped[datetime]
