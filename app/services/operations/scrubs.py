"""Finishing a large site's scrub, which holds the doors for a second, when they are not in use."""

from datetime import datetime, timedelta

from sqlalchemy import select

from app.db.tables.audit import Event
from app.db.tables.site import SiteState
from app.services.storage.store import Store

_QUIET = timedelta(minutes=1)
_LONGEST_WAIT = timedelta(hours=24)


class Scrubs:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting_since: datetime | None = None

    def run(self) -> None:
        with self._store.database.reading() as db:
            if not db.scalar(select(SiteState.needs_scrub)):
                self._waiting_since = None
                return
            latest = db.scalar(select(Event.time).order_by(Event.number.desc()).limit(1))
        now = self._store.now()
        self._waiting_since = self._waiting_since or now
        if not latest or abs(now - latest) > _QUIET or now - self._waiting_since > _LONGEST_WAIT:
            self._store.scrub(at_any_size=True)
