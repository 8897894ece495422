"""The site's own row."""

from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from app.db.tables.base import Base, new_uid

_LEAP = timedelta(days=7)  # retention runs hourly, but a server may be off over a holiday


class SiteState(Base):
    """A single row. Every writer locks it, and its revisions tell a process when to reload."""

    __tablename__ = "site"
    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    generation: Mapped[str] = mapped_column(default=new_uid)  # changed by a restore
    wrapped_secret: Mapped[bytes]
    revision: Mapped[int]  # of the gallery, and of who is admitted where
    subjects_revision: Mapped[int] = mapped_column(server_default="0")
    journal_number: Mapped[int] = mapped_column(server_default="0")  # of the latest change in it
    model_checksum: Mapped[str]
    model_file: Mapped[bytes | None] = mapped_column(deferred=True)  # None for the shipped model
    lockdown: Mapped[bool] = mapped_column(default=False)
    privacy: Mapped[dict[str, Any]] = mapped_column(default=dict)
    seeded_admin_digest: Mapped[str | None]  # of the last POSTERN_ADMIN_KEY that was applied
    # The audit chain's ends. The head follows the newest event, the anchor the last one purged.
    head_number: Mapped[int] = mapped_column(default=0)
    head_link: Mapped[str] = mapped_column(default="")
    anchor_number: Mapped[int] = mapped_column(default=0)
    anchor_link: Mapped[str] = mapped_column(default="")
    needs_scrub: Mapped[bool] = mapped_column(default=False)
    # The last time that retention had no reason to doubt, and the purge that waits for an admin.
    clock_trusted_at: Mapped[datetime | None] = mapped_column(default=partial(datetime.now, UTC))
    held_purge: Mapped[dict[str, Any] | None]

    def clock_leap(self, now: datetime) -> timedelta | None:
        """How far the clock has leapt, if that is too far to erase anything by it."""
        leap = now - (self.clock_trusted_at or now)
        return leap if leap > _LEAP else None
