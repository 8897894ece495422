"""Where events are sent."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from app.db.tables.base import Base, Uid


class Receiver(Base):
    """A webhook, broker or mailbox. The events after `delivered_through` are still to be sent."""

    __tablename__ = "receivers"
    uid: Mapped[Uid]
    sealed_url: Mapped[bytes]  # it may hold a password
    sealed_secret: Mapped[bytes]
    wants: Mapped[dict[str, Any]]
    delivered_through: Mapped[int]
    failures: Mapped[int] = mapped_column(default=0)
    last_error: Mapped[str | None]
    next_attempt_at: Mapped[datetime]
    scheduled_at: Mapped[datetime | None]  # when `next_attempt_at` was set
    disabled: Mapped[bool] = mapped_column(server_default=sa.false())
    mailed_alarms: Mapped[list[Any] | None]  # the keys of those that it has been told of
