"""Keeping people whom the directory has shut out from using single sign-on."""

from sqlalchemy import or_, select

from app.db.folding import caseless
from app.db.tables.auth import Account, Key
from app.db.tables.directory import DirectoryUser
from app.db.tables.people import ErasedId
from app.policy.roles import HOST, Role
from app.services.auth import accounts
from app.services.storage.store import Write

_NAMES = (DirectoryUser.user_name, DirectoryUser.email)


def shut_out(write: Write, user: DirectoryUser) -> None:
    """Delete their single sign-on account. A digest of their names outlives the user."""
    names = set(filter(None, (user.user_name, user.email)))
    for name in names:
        write.db.merge(ErasedId(digest=_digest(write, name)))
    for account in write.db.scalars(select(Account).where(Account.subject.is_not(None))).all():
        if account.name_at_issuer in names or caseless(account.subject or "") == user.external_id:
            accounts.remove_account(write, HOST, account)


def is_shut_out(write: Write, subject: str, names: list[str]) -> bool:
    """`names` are the user name and the email that the provider gives."""
    db, names = write.db, [caseless(name) for name in names]
    if not db.scalar(select(Key.uid).filter_by(role=Role.SCIM, revoked_at=None).limit(1)):
        return False  # no directory could ever let them in again
    theirs = or_(
        DirectoryUser.external_id == caseless(subject), *(one.in_(names) for one in _NAMES)
    )
    if states := db.scalars(select(DirectoryUser.is_active).where(theirs)).all():
        return not any(states)
    return any(db.get(ErasedId, _digest(write, name)) for name in names)


def _digest(write: Write, name: str) -> str:
    return write.secret.digest(b"leaver", name.encode(errors="replace"))
