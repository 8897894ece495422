"""API keys. Only their keyed hashes are stored."""

import logging
import secrets
import uuid
from datetime import datetime, timedelta
from typing import Self

from pydantic import BaseModel, Field, model_validator
from sqlalchemy import bindparam, func, select
from sqlalchemy.orm import Session

from app.db.tables.auth import Account, Key, Kiosk
from app.db.tables.base import new_uid
from app.db.tables.doors import Door
from app.policy.roles import COMPREFACE, HOST, Caller, Role
from app.services.audit.chain import record_change
from app.services.auth.limits import as_limit, checked_limit
from app.services.core.errors import Conflict, Invalid, NotFound, Unauthenticated
from app.services.core.fields import Id, Input, Name, Time
from app.services.storage.secret_files import overwrite, read_or_create
from app.services.storage.store import Store, Write

_FIRST_ADMIN = "first-admin"
_LIVE_KEY = (
    select(Key.uid, Key.role, Key.expires_at, Key.replace_by, Key.buildings, Door.id)
    .outerjoin(Door)
    .where(Key.digest == bindparam("digest"), Key.revoked_at.is_(None))
)
_SITE_ROLES = (Role.DOOR, Role.SCIM)  # the site stops working without these keys
GRACE = timedelta(days=30)  # how long they outlive the admin who saw their secret
_log = logging.getLogger("postern")


class NewKey(Input):
    name: Name = Field(examples=["Reception"])
    role: Role
    door_id: Id | None = Field(None, description="For the role `door`.", examples=[None])
    expires_at: Time | None = Field(None, examples=[None])
    buildings: list[Id] | None = Field(None, description="Null for all.", examples=[None])

    @model_validator(mode="after")
    def _door_keys_have_a_door(self) -> Self:
        if (self.role is Role.DOOR) != (self.door_id is not None):
            raise ValueError("door_id goes with the role door, and with no other")
        return self


class KeyInfo(BaseModel):
    id: str
    name: str
    role: Role
    door_id: str | None
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None
    buildings: list[str] | None
    issued_by: str | None = Field(description="The console account whose removal ends it.")
    replace_by: datetime | None = Field(description="It stops then, as that account has gone.")


class IssuedKey(KeyInfo):
    key: str = Field(description="Shown only here.")


def authenticate(store: Store, key: str | None) -> Caller:
    if not key:
        raise Unauthenticated("missing_key", "Send a key as 'Authorization: Bearer KEY'.")
    with store.database.engine.connect() as db:
        row = db.execute(_LIVE_KEY, {"digest": store.secret.digest(key.encode())}).first()
    if row is None:
        raise Unauthenticated("unknown_key", "This key is not known, or was revoked.")
    if any(end and end <= store.now() for end in (row.expires_at, row.replace_by)):
        raise Unauthenticated("expired_key", "This key has expired.")
    return Caller(row.uid, Role(row.role), row.id, buildings=as_limit(row.buildings))


def list_keys(store: Store) -> list[KeyInfo]:
    with store.database.reading() as db:
        rows = db.execute(select(Key, Door.id).outerjoin(Door).order_by(Key.created_at))
        return [KeyInfo(**vars(key), id=key.uid, door_id=door_id) for key, door_id in rows]


def create_key(store: Store, caller: Caller, wanted: NewKey) -> IssuedKey:
    with store.writing() as write:
        return issue_key(write, caller, wanted)


def issue_key(write: Write, caller: Caller, wanted: NewKey) -> IssuedKey:
    if wanted.expires_at and wanted.expires_at <= write.now:
        raise Invalid("invalid_field", "this is in the past.", field="expires_at")
    key = Key(uid=new_uid(), name=wanted.name, role=wanted.role, created_at=write.now)
    key.expires_at, key.revoked_at = wanted.expires_at, None
    key.buildings = checked_limit(write.db, wanted.role, wanted.buildings)
    key.door_uid = write.db.scalar(select(Door.uid).where(Door.id == wanted.door_id))
    if wanted.door_id and not key.door_uid:
        raise Invalid("invalid_field", "no door has this id.", field="door_id")
    return _with_new_secret(write, caller, key, wanted.door_id, "key_created")


def rotate_key(store: Store, caller: Caller, key_id: str) -> IssuedKey:
    with store.writing() as write:
        key = _find_live(write, key_id)
        if key.expires_at and key.expires_at <= write.now:
            raise Conflict("key_expired", "This key has expired. Create another.")
        if write.db.get(Kiosk, key_id):
            detail = "This would unpair the kiosk. Keep it, or revoke it and pair it again."
            raise Conflict("kiosk_key", detail)
        door_id = write.db.scalar(select(Door.id).where(Door.uid == key.door_uid))
        issued = _with_new_secret(write, caller, key, door_id, "key_rotated")
    if key_id == _FIRST_ADMIN and store.settings.admin_key_file.exists():
        try:
            overwrite(store.settings.admin_key_file, issued.key)
        except OSError:  # the old secret is gone, so the caller must still get the new one
            _log.exception("%s still holds the old key.", store.settings.admin_key_file)
    return issued


def keep_kiosk(store: Store, caller: Caller, key_id: str) -> None:
    """An admin vouches that a kiosk which a former admin paired is the site's own."""
    with store.writing() as write:
        key = _find_live(write, key_id)
        if not write.db.get(Kiosk, key_id):
            raise Conflict("not_a_kiosk", "Someone was shown this key's secret. Rotate it.")
        key.issued_by, key.replace_by = account_behind(write.db, caller), None
        record_change(write, caller, "kiosk_kept", key=key.uid)


def revoke_key(store: Store, caller: Caller, key_id: str) -> None:
    with store.writing() as write:
        key = _find_live(write, key_id)
        key.revoked_at = write.now
        usable = func.coalesce(Key.expires_at > write.now, True)
        admins = select(Key.uid).filter_by(role=Role.ADMIN, revoked_at=None).where(usable)
        if key.role == Role.ADMIN and not write.db.scalar(admins):
            raise Conflict("last_admin", "This is the last admin key. Create another first.")
        record_change(write, caller, "key_revoked", key=key.uid)


def end_issued_by(write: Write, caller: Caller, account: Account) -> None:
    """Revoke a former admin's keys. Those of doors and the directory get time to be replaced."""
    for key in write.db.scalars(
        select(Key).filter_by(issued_by=account.uid, revoked_at=None)
    ).all():
        if key.role in _SITE_ROLES:
            _set_deadline(write, caller, key)
        else:
            key.revoked_at = write.now
            record_change(write, caller, "key_revoked", key=key.uid)


def limit_orphans(write: Write) -> None:
    """Give a deadline to any other live key whose account is no longer an admin."""
    admins = select(Account.uid).filter_by(role=Role.ADMIN)
    unlimited = select(Key).filter_by(revoked_at=None, replace_by=None)
    orphans = unlimited.where(Key.issued_by.is_not(None), Key.issued_by.not_in(admins))
    for key in write.db.scalars(orphans).all():
        _set_deadline(write, HOST, key)


def _set_deadline(write: Write, caller: Caller, key: Key) -> None:
    if not key.replace_by:
        key.replace_by = write.now + GRACE
        record_change(write, caller, "key_to_be_replaced", key=key.uid)


def caller_name(db: Session, caller: Caller) -> str:
    """The person behind a call, as far as that is known."""
    key, account = db.get(Key, caller.id), db.get(Account, account_behind(db, caller) or "")
    if key:
        return f"the key '{key.name}'" + (f" of {account.username}" if account else "")
    return account.username if account else "an admin on the server's host"


def account_behind(db: Session, caller: Caller) -> str | None:
    """The caller's account, or the account that issued the caller's key."""
    if key := db.get(Key, caller.id):
        return key.issued_by
    return None if caller == HOST else caller.id


def recover_admin_key(store: Store, caller: Caller) -> str:
    """Replace the first admin key, and return the new one. The old one stops working."""
    with store.writing() as write:
        secret = _new_secret(Role.ADMIN)
        _set_first_admin(write, caller, secret)
    overwrite(store.settings.admin_key_file, secret)
    return secret


def ensure_admin_key(store: Store, caller: Caller) -> str | None:
    """Make POSTERN_ADMIN_KEY the first admin key. Without one, generate it once and return it."""
    chosen = store.settings.admin_key and store.settings.admin_key.get_secret_value().strip()
    with store.writing() as write:
        if not chosen:
            if write.db.get(Key, _FIRST_ADMIN):
                return None
            stored = read_or_create(store.settings.admin_key_file, _new_secret(Role.ADMIN))
            _set_first_admin(write, caller, generated := stored.decode().strip())
            return generated
        # Apply each value only once, or a restart would bring a revoked key back.
        digest = store.secret.digest(chosen.encode())
        if is_new := write.state.seeded_admin_digest != digest:
            write.state.seeded_admin_digest = digest
            _set_first_admin(write, caller, chosen)
    file = store.settings.admin_key_file
    if is_new and file.exists() and file.read_text().strip() != chosen:
        file.unlink()  # the generated key that it holds has just been replaced
    if len(chosen) < 16:
        _log.warning("The admin key is short enough to guess. Use 16 random characters or more.")
    return None


def _set_first_admin(write: Write, caller: Caller, secret: str) -> None:
    key = Key(uid=_FIRST_ADMIN, name="First admin", role=Role.ADMIN, created_at=write.now)
    key.digest = write.secret.digest(secret.encode())
    key.revoked_at = key.issued_by = key.replace_by = key.expires_at = None
    what = "key_rotated" if write.db.get(Key, _FIRST_ADMIN) else "key_created"
    write.db.merge(key)
    record_change(write, caller, what, key=_FIRST_ADMIN, role=Role.ADMIN)


def _find_live(write: Write, key_id: str) -> Key:
    key = write.db.get(Key, key_id)
    if key is None or key.revoked_at:
        raise NotFound("key_not_found", "No key has this id, or it is revoked.")
    return key


def _new_secret(role: str) -> str:
    token = secrets.token_urlsafe(32)
    return str(uuid.uuid4()) if role in COMPREFACE else f"postern_{role}_{token}"


def _with_new_secret(
    write: Write, caller: Caller, key: Key, door_id: str | None, what: str
) -> IssuedKey:
    secret = _new_secret(key.role)
    key.issued_by, key.replace_by = account_behind(write.db, caller), None
    key.earlier_digest = key.digest
    key.digest = write.secret.digest(secret.encode())
    write.db.add(key)
    record_change(write, caller, what, door_id=door_id, key=key.uid, role=key.role)
    return IssuedKey(**vars(key), id=key.uid, door_id=door_id, key=secret)
