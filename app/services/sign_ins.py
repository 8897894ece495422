"""Passwords, and the sign-ins that they earn."""

import unicodedata
from dataclasses import dataclass
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field
from sqlalchemy.orm import Session

from app.db.tables import Account, Ticket
from app.policy.roles import HOST, Caller, Role
from app.services import accounts, pins, tickets
from app.services.accounts import NewAccount, Username
from app.services.audit import record_change
from app.services.doors import time_zones
from app.services.errors import Invalid, NotFound, Unauthenticated
from app.services.fields import Input
from app.services.site import Site, Write
from app.services.tickets import Purpose

MIN_PASSWORD = 12


def _long_enough(password: str) -> str:
    if len(password) < MIN_PASSWORD:
        raise ValueError(f"use at least {MIN_PASSWORD} characters")
    return password


# Keyboards differ in how they compose accents.
_Password = Annotated[
    str, Field(max_length=256), AfterValidator(lambda text: unicodedata.normalize("NFKC", text))
]
_NewPassword = Annotated[_Password, AfterValidator(_long_enough)]


class Credentials(Input):
    username: Username
    password: _Password
    time_zone: str = ""


class NewCredentials(Credentials):
    password: _NewPassword


class PasswordChange(Input):
    current_password: _Password
    new_password: _NewPassword


@dataclass(frozen=True)
class User(Caller):
    username: str = ""
    zone: ZoneInfo = ZoneInfo("UTC")


def user_of(site: Site, token: str) -> User:
    with site.database.reading() as db:
        ticket = tickets.find(site, db, token, Purpose.SIGN_IN)
        account = db.get(Account, ticket.account_uid) if ticket else None
    if not (ticket and account):
        raise Unauthenticated("signed_out", "Sign in first.")
    zone = ZoneInfo(ticket.time_zone or "UTC")
    return User(account.uid, Role(account.role), username=account.username, zone=zone)


def sign_in(site: Site, given: Credentials) -> str:
    stored = _verified_hash(site, given.username, given.password)
    with site.writing() as write:
        account = accounts.by_name(write.db, given.username)
        if stored and account and account.password_hash == stored:
            return _begin(write, account, given.time_zone)
    raise Invalid("wrong_password", "The username or the password is wrong.")


def sign_out(site: Site, token: str) -> None:
    with site.writing() as write:
        tickets.cancel(write, digest=site.secret.digest(token.encode()))


def link_owner(site: Site, token: str) -> str | None:
    """The username that a one-time link is for, or None if it makes the first account."""
    with site.database.reading() as db:
        uid = _link(site, db, token).account_uid
        return db.get_one(Account, uid).username if uid else None


def follow_link(site: Site, token: str, given: NewCredentials) -> str:
    """Set the password, and sign in."""
    link_owner(site, token)  # before the slow hash
    password_hash = pins.hash_secret(site, given.password)
    with site.writing() as write:
        if uid := _link(site, write.db, token).account_uid:
            account = write.db.get_one(Account, uid)
        else:
            first = NewAccount(username=given.username, role="admin")
            account = accounts.add_account(write, HOST, first)
        return _set_password(write, account, password_hash, given.time_zone)


def change_password(site: Site, user: User, change: PasswordChange) -> str:
    """Every sign-in ends. Returns a new one."""
    stored = _verified_hash(site, user.username, change.current_password)
    password_hash = pins.hash_secret(site, change.new_password)
    with site.writing() as write:
        account = write.db.get(Account, user.id)
        if stored and account and account.password_hash == stored:
            return _set_password(write, account, password_hash, user.zone.key)
    raise Invalid("wrong_password", "The current password is wrong.")


def _verified_hash(site: Site, username: str, password: str) -> str | None:
    with site.database.reading() as db:
        account = accounts.by_name(db, username)
    if not (account and account.password_hash):
        pins.hash_secret(site, password)  # as slow as a check, so the time tells no usernames
        return None
    return account.password_hash if pins.matches(site, account.password_hash, password) else None


def _link(site: Site, db: Session, token: str) -> Ticket:
    if ticket := tickets.find(site, db, token, Purpose.FIRST_ACCOUNT, Purpose.PASSWORD):
        return ticket
    detail = "This link was used, or has expired. An admin, or `postern accounts`, makes another."
    raise NotFound("link_not_found", detail)


def _set_password(write: Write, account: Account, password_hash: str, zone: str) -> str:
    account.password_hash = password_hash
    tickets.cancel(write, account_uid=account.uid)
    record_change(write, Caller(account.uid, Role(account.role)), "password_set")
    return _begin(write, account, zone)


def _begin(write: Write, account: Account, zone: str) -> str:
    account.last_sign_in_at, zone = write.now, time_zones().get(zone.lower(), "UTC")
    record_change(write, Caller(account.uid, Role(account.role)), "signed_in")
    return tickets.issue(write, Purpose.SIGN_IN, account_uid=account.uid, time_zone=zone)
