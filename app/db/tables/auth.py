"""API keys, kiosks, console accounts and their expiring secrets."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from app.db.tables.base import Base, Uid, belongs_to

USUAL_NEAR = 0.2  # the least size of a face at a kiosk, as a share of the frame's shorter side


class Key(Base):
    __tablename__ = "keys"
    uid: Mapped[Uid]
    digest: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    role: Mapped[str]
    door_uid: Mapped[str | None] = mapped_column(belongs_to("doors.uid"), index=True)
    created_at: Mapped[datetime]
    expires_at: Mapped[datetime | None]
    revoked_at: Mapped[datetime | None]
    issued_by: Mapped[str | None]  # the account that was shown its secret, even through another key
    buildings: Mapped[list[Any] | None]  # the ids that it is limited to; None for all
    replace_by: Mapped[datetime | None]  # when it stops, because that account is no longer an admin
    earlier_digest: Mapped[str | None]  # of its secret before the last rotation
    refused_at: Mapped[datetime | None]  # when the directory last sent it in vain


class Kiosk(Base):
    """A tablet that was paired with a door. Its key holds its name and its door."""

    __tablename__ = "kiosks"
    key_uid: Mapped[str] = mapped_column(belongs_to("keys.uid"), primary_key=True)
    near: Mapped[float] = mapped_column(sa.Float, server_default=str(USUAL_NEAR))
    last_seen_at: Mapped[datetime | None]
    has_camera: Mapped[bool] = mapped_column(server_default=sa.true())


class Account(Base):
    """Someone who signs in to the console."""

    __tablename__ = "accounts"
    uid: Mapped[Uid]
    username: Mapped[str] = mapped_column(unique=True)
    role: Mapped[str]
    password_hash: Mapped[str | None]  # None until they have followed their link
    last_sign_in_at: Mapped[datetime | None]
    buildings: Mapped[list[Any] | None]  # the ids that it is limited to; None for all
    # The rest is for single sign-on. Only the issuer and subject say whose the account is.
    issuer: Mapped[str | None]
    subject: Mapped[str | None]
    name_at_issuer: Mapped[str | None]
    sealed_refresh_token: Mapped[bytes | None]
    asked_at: Mapped[datetime | None]  # when the provider was last asked for their groups
    confirmed_at: Mapped[datetime | None]  # when it last answered


class Ticket(Base):
    """A secret that expires: a sign-in, a one-time link, or a kiosk's pairing code."""

    __tablename__ = "tickets"
    digest: Mapped[str] = mapped_column(primary_key=True)
    purpose: Mapped[str]
    account_uid: Mapped[str | None] = mapped_column(belongs_to("accounts.uid"), index=True)
    door_uid: Mapped[str | None] = mapped_column(belongs_to("doors.uid"), index=True)
    time_zone: Mapped[str | None]  # of the browser that signed in
    issued_by: Mapped[str | None]  # the account that was shown this link or code
    kiosk_name: Mapped[str | None]
    expires_at: Mapped[datetime]
