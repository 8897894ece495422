"""Console passwords and sign-in sessions."""

import unicodedata
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field
from sqlalchemy.orm import Session

from app.db.tables.auth import Account, Ticket
from app.policy.clock import is_running
from app.policy.roles import HOST, Caller, Role
from app.services.audit.chain import record_change
from app.services.auth import accounts, tickets
from app.services.auth.accounts import NewAccount, Username
from app.services.auth.limits import as_limit
from app.services.auth.tickets import Purpose
from app.services.core.errors import Invalid, NotFound, Unauthenticated
from app.services.core.fields import Input, time_zones
from app.services.core.hashing import SecretHasher
from app.services.storage.store import Store, Write

MIN_PASSWORD = 12
_CONFIRMATION_LASTS = timedelta(hours=1)


def _long_enough(password: str) -> str:
    if len(password) < MIN_PASSWORD:
        raise ValueError(f"use at least {MIN_PASSWORD} characters")
    return password


# Keyboards differ in how they compose accents.
_Password = Annotated[
    str, Field(max_length=256), AfterValidator(lambda text: unicodedata.normalize("NFKC", text))
]
_NewPassword = Annotated[_Password, AfterValidator(_long_enough)]


class Login(Input):
    username: Username
    password: _Password
    time_zone: str = ""


class NewLogin(Login):
    password: _NewPassword


class PasswordChange(Input):
    current_password: _Password
    new_password: _NewPassword


@dataclass(frozen=True)
class User(Caller):
    username: str = ""
    zone: ZoneInfo = ZoneInfo("UTC")
    issuer: str | None = None


def user_of(store: Store, token: str) -> User:
    with store.database.reading() as db:
        ticket = tickets.find(store, db, token, Purpose.SIGN_IN, Purpose.RECOVERY)
        account = db.get(Account, ticket.account_uid) if ticket else None
    if not (ticket and account and _still_counts(store, ticket, account)):
        raise Unauthenticated("signed_out", "Sign in first.")
    zone = ZoneInfo(ticket.time_zone or "UTC")
    role, limit = Role(account.role), as_limit(account.buildings)
    return User(account.uid, role, None, account.username, zone, account.issuer, buildings=limit)


def _still_counts(store: Store, ticket: Ticket, account: Account) -> bool:
    if account.issuer:
        return account.issuer == store.settings.oidc_issuer and is_confirmed(account, store.now())
    return store.settings.password_sign_in or ticket.purpose == Purpose.RECOVERY


def is_confirmed(account: Account, now: datetime) -> bool:
    """Whether the provider has lately named the groups that give this account its role."""
    return bool(account.confirmed_at and is_running(account.confirmed_at, _CONFIRMATION_LASTS, now))


def sign_in(store: Store, hasher: SecretHasher, given: Login) -> str:
    accounts.require_passwords(store)
    stored = _verified_hash(store, hasher, given.username, given.password)
    with store.writing() as write:
        account = accounts.by_name(write.db, given.username)
        if stored and account and account.password_hash == stored:
            return begin(write, account, given.time_zone)
    raise Invalid("wrong_password", "The username or the password is wrong.")


def sign_out(store: Store, token: str) -> None:
    with store.writing() as write:
        tickets.cancel(write, digest=store.secret.digest(token.encode()))


def link_owner(store: Store, token: str) -> str | None:
    """The username that a one-time link is for, or None if it makes the first account."""
    with store.database.reading() as db:
        uid = _link(store, db, token).account_uid
        return db.get_one(Account, uid).username if uid else None


def follow_link(store: Store, hasher: SecretHasher, token: str, given: NewLogin) -> str:
    """Set the password, and sign in."""
    link_owner(store, token)  # before the slow hash
    password_hash = hasher.hash(given.password)
    with store.writing() as write:
        if uid := _link(store, write.db, token).account_uid:
            account = write.db.get_one(Account, uid)
        else:
            first = NewAccount(username=given.username, role="admin")
            account = accounts.add_account(write, HOST, first)
        _set_password(write, account, password_hash)
        purpose = Purpose.SIGN_IN if store.settings.password_sign_in else Purpose.RECOVERY
        return begin(write, account, given.time_zone, purpose)


def change_password(store: Store, hasher: SecretHasher, user: User, change: PasswordChange) -> str:
    """Change the password, end all of the user's sign-ins, and return a new sign-in token."""
    accounts.require_passwords(store)
    stored = _verified_hash(store, hasher, user.username, change.current_password)
    password_hash = hasher.hash(change.new_password)
    with store.writing() as write:
        account = write.db.get(Account, user.id)
        if stored and account and account.password_hash == stored:
            _set_password(write, account, password_hash)
            return begin(write, account, user.zone.key)
    raise Invalid("wrong_password", "The current password is wrong.")


def _verified_hash(store: Store, hasher: SecretHasher, username: str, password: str) -> str | None:
    with store.database.reading() as db:
        account = accounts.by_name(db, username)
    if not (account and account.password_hash):
        hasher.hash(password)  # take as long as a check, so timing reveals no usernames
        return None
    return account.password_hash if hasher.matches(account.password_hash, password) else None


def _link(store: Store, db: Session, token: str) -> Ticket:
    if ticket := tickets.find(store, db, token, Purpose.FIRST_ACCOUNT, Purpose.PASSWORD):
        accounts.require_passwords(store, None if ticket.issued_by else HOST)
        return ticket
    detail = "This link was used, or has expired. An admin, or `postern accounts`, makes another."
    raise NotFound("link_not_found", detail)


def _set_password(write: Write, account: Account, password_hash: str) -> None:
    account.password_hash = password_hash
    tickets.cancel(write, account_uid=account.uid)
    record_change(write, Caller(account.uid, Role(account.role)), "password_set")


def begin(write: Write, account: Account, zone: str, purpose: Purpose = Purpose.SIGN_IN) -> str:
    account.last_sign_in_at, zone = write.now, time_zones().get(zone.lower(), "UTC")
    record_change(write, Caller(account.uid, Role(account.role)), "signed_in")
    return tickets.issue(write, purpose, account_uid=account.uid, time_zone=zone)
