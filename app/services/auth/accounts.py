"""Console accounts. Each user chooses their own password, through a one-time link."""

import unicodedata
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.tables.auth import Account
from app.db.tables.base import new_uid
from app.policy.roles import HOST, Caller, Role
from app.services.audit.chain import record_change
from app.services.auth import keys, tickets
from app.services.core.edits import FormDigests, merge
from app.services.core.errors import Conflict, Forbidden, NotFound
from app.services.core.fields import Id, Input
from app.services.storage.store import Store, Write


def folded(username: str) -> str:
    return unicodedata.normalize("NFKC", username).strip().casefold()


Username = Annotated[Id, AfterValidator(folded)]


class RoleChange(Input):
    role: Literal["admin", "enroller", "auditor"]


class NewAccount(RoleChange):
    username: Username


class AccountInfo(BaseModel, from_attributes=True):
    uid: str
    username: str
    role: Role
    last_sign_in_at: datetime | None
    buildings: list[str] | None
    issuer: str | None  # of an account that single sign-on made


def list_accounts(store: Store) -> list[AccountInfo]:
    with store.database.reading() as db:
        rows = db.scalars(select(Account).order_by(Account.username))
        return [AccountInfo.model_validate(row) for row in rows]


def by_name(db: Session, username: str) -> Account | None:
    return db.scalar(select(Account).where(Account.username == folded(username)))


def first_account_token(store: Store) -> str | None:
    """The token of the link that creates the first account, or None if there is an account."""
    with store.writing() as write:
        if not store.settings.password_sign_in or write.db.scalar(select(Account.uid).limit(1)):
            return None
        return tickets.issue(write, tickets.Purpose.FIRST_ACCOUNT)


def require_passwords(store: Store, caller: Caller | None = None) -> None:
    """The host is exempt, so that it can always recover an admin."""
    if not (store.settings.password_sign_in or caller == HOST):
        raise Forbidden("passwords_off", "Passwords are turned off here. Use single sign-on.")


def invite(store: Store, caller: Caller, wanted: NewAccount) -> str:
    """Create an account. Returns the token of the link at which its user sets a password."""
    require_passwords(store, caller)
    with store.writing() as write:
        account = add_account(write, caller, wanted)
        return _password_link(write, caller, account)


def add_account(write: Write, caller: Caller, wanted: NewAccount) -> Account:
    if by_name(write.db, wanted.username):
        raise Conflict("account_exists", "it is taken.", field="username")
    write.db.add(account := Account(uid=new_uid(), username=wanted.username, role=wanted.role))
    tickets.cancel(write, purpose=tickets.Purpose.FIRST_ACCOUNT)
    record_change(write, caller, "account_created", account=account.uid, role=wanted.role)
    return account


def reset_password(store: Store, caller: Caller, username: str) -> str:
    """Their password and sign-ins end at once. Returns the token of a link to choose another."""
    require_passwords(store, caller)
    with store.writing() as write:
        account = _find_local(write, caller, username)
        account.password_hash = None
        tickets.cancel(write, account_uid=account.uid)
        record_change(write, caller, "password_reset", account=account.uid)
        return _password_link(write, caller, account)


def change_role(
    store: Store, caller: Caller, username: str, change: RoleChange, seen: FormDigests | None = None
) -> None:
    with store.writing() as write:
        account = _find_local(write, caller, username)
        set_role(write, caller, account, merge(change, seen, {"role": account.role}).role)


def set_role(write: Write, caller: Caller, account: Account, role: str) -> None:
    was, account.role = {"role": account.role}, role
    if role != Role.ADMIN:
        _cancel_secrets(write, caller, account)
    record_change(write, caller, "account_changed", account=account.uid, role=role, was=was)


def delete_account(store: Store, caller: Caller, username: str) -> None:
    with store.writing() as write:
        remove_account(write, caller, _find_another(write, caller, username))


def remove_account(write: Write, caller: Caller, account: Account) -> None:
    """The event keeps its name, for its earlier events."""
    _cancel_secrets(write, caller, account)
    write.db.delete(account)
    record_change(write, caller, "account_deleted", account=account.uid, name=account.username)


def _cancel_secrets(write: Write, caller: Caller, account: Account) -> None:
    """End every key, link and pairing code that they were shown as an admin."""
    keys.end_issued_by(write, caller, account)
    tickets.cancel(write, issued_by=account.uid)


def _password_link(write: Write, caller: Caller, account: Account) -> str:
    issuer = keys.account_behind(write.db, caller)
    return tickets.issue(write, tickets.Purpose.PASSWORD, account_uid=account.uid, issued_by=issuer)


def _find_local(write: Write, caller: Caller, username: str) -> Account:
    if (account := _find_another(write, caller, username)).subject:
        detail = (
            "This account uses single sign-on. It has no password, and its groups set its role."
        )
        raise Conflict("directory_account", detail)
    return account


def _find_another(write: Write, caller: Caller, username: str) -> Account:
    """Refuses the caller's own account, so that the site always keeps an admin."""
    if not (account := by_name(write.db, username)):
        raise NotFound("account_not_found", "No account has this name.")
    if account.uid == caller.id:
        raise Conflict("own_account", "This is your own account. Ask another admin.")
    return account
