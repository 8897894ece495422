"""Alarms about the site's own keys: a directory that is refused, and keys that will stop."""

from collections.abc import Iterator
from datetime import timedelta

from sqlalchemy import or_, select, update

from app.db.tables.auth import Key
from app.policy.alarms import Alarm
from app.policy.clock import is_running
from app.policy.roles import Caller, Role
from app.services.auth import keys
from app.services.core.errors import Unauthenticated
from app.services.storage.store import Store

_PAGE = "/console/settings/keys"
_REMEMBERED = timedelta(days=7)  # a directory may call only when something has changed
_WAS_REFUSED = Key.refused_at.is_not(None)


def authenticate_directory(store: Store, secret: str | None) -> Caller:
    """Notes when a secret that was once the directory's is refused, until one is accepted."""
    try:
        caller = keys.authenticate(store, secret)
    except Unauthenticated:
        _note_refusal(store, store.secret.digest((secret or "").encode()))
        raise
    with store.database.reading() as db:
        was_refused = caller.role is Role.SCIM and db.scalar(select(Key.uid).where(_WAS_REFUSED))
    if was_refused:
        with store.writing() as write:
            write.db.execute(update(Key).where(_WAS_REFUSED).values(refused_at=None))
    return caller


def key_alarms(store: Store) -> Iterator[Alarm]:
    is_ending = Key.replace_by.is_not(None) & Key.revoked_at.is_(None)
    with store.database.reading() as db:
        found = db.scalars(select(Key).where(or_(is_ending, _WAS_REFUSED))).all()
    for key in found:
        if key.refused_at and store.now() - key.refused_at < _REMEMBERED:
            text = (
                "The directory is being refused, so leavers keep their access. "
                "Give it a working SCIM key."
            )
            yield Alarm(kind="directory_refused", text=text, link=_PAGE, subject=key.name)
        if (end := key.replace_by) and not key.revoked_at:
            stops = "stops" if end > store.now() else "stopped"
            text = (
                f"A former admin may know this key, so it {stops} on {end.day} {end:%B %Y}. "
                "Rotate it or, if it is a kiosk's, keep it."
            )
            since = end - keys.GRACE
            yield Alarm(kind="key_to_replace", text=text, link=_PAGE, since=since, subject=key.name)


def _note_refusal(store: Store, digest: str) -> None:
    its_own = select(Key).filter_by(role=Role.SCIM)
    with store.database.reading() as db:
        key = db.scalar(its_own.where(or_(Key.digest == digest, Key.earlier_digest == digest)))
    if key and not (key.refused_at and is_running(key.refused_at, timedelta(hours=1), store.now())):
        with store.writing() as write:
            write.db.execute(update(Key).filter_by(uid=key.uid).values(refused_at=write.now))
