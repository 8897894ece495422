"""Admin and door keys. Only their keyed hashes are stored."""

import logging
import secrets
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.tables import Door, Key
from app.services.errors import Forbidden, Unauthenticated
from app.services.secret_files import read_or_create
from app.services.site import Site

_FIRST_ADMIN = "first-admin"
_log = logging.getLogger("postern")


@dataclass(frozen=True)
class Caller:
    key_id: str
    role: str
    door_id: str | None


def new_key(role: str) -> str:
    return f"postern_{role}_{secrets.token_urlsafe(32)}"


def issue_door_key(site: Site, db: Session, door: Door) -> str:
    key = new_key("door")
    digest = site.secret.digest(key.encode())
    db.add(Key(digest=digest, role="door", door_uid=door.uid, created_at=site.now()))
    return key


def ensure_admin_key(site: Site) -> str | None:
    """Make POSTERN_ADMIN_KEY the first admin key. Without one, generate it once and return it."""
    chosen = site.settings.admin_key and site.settings.admin_key.get_secret_value().strip()
    with site.database.writing() as db:
        row = db.get(Key, _FIRST_ADMIN)
        if row and not chosen:
            return None
        key = (
            chosen
            or read_or_create(site.settings.admin_key_file, new_key("admin")).decode().strip()
        )
        row = row or Key(uid=_FIRST_ADMIN, role="admin", created_at=site.now())
        row.digest = site.secret.digest(key.encode())
        db.add(row)
    if len(key) < 16:
        _log.warning("The admin key is short enough to guess. Use 16 random characters or more.")
    return None if chosen else key


def authenticate(site: Site, key: str | None) -> Caller:
    if not key:
        raise Unauthenticated("missing_key", "Send a key as 'Authorization: Bearer KEY'.")
    query = select(Key.uid, Key.role, Door.id).outerjoin(Door)
    with site.database.reading() as db:
        row = db.execute(query.where(Key.digest == site.secret.digest(key.encode()))).first()
    if row is None:
        raise Unauthenticated("unknown_key", "This key is not known.")
    return Caller(*row)


def require_admin(caller: Caller) -> None:
    if caller.role != "admin":
        raise Forbidden("forbidden", "This needs an admin key.")


def require_door(caller: Caller, door_id: str) -> None:
    if caller.role != "admin" and caller.door_id != door_id:
        raise Forbidden("forbidden", "A door's key works only at its own door.")
