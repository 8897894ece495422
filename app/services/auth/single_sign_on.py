"""Console accounts whose identity and role come from an OpenID provider."""

import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import chain, count
from typing import Any, NamedTuple

from sqlalchemy import select

from app.db.crypto import DAMAGED
from app.db.folding import caseless
from app.db.tables.auth import Account
from app.policy.clock import is_running
from app.policy.roles import HOST
from app.services.auth import accounts, leavers, sign_ins, tickets
from app.services.auth.claims import groups_in, role_of
from app.services.core.errors import Forbidden, NotFound, Refusal
from app.services.storage.store import Store, Write
from app.settings import Settings

FLOW_LASTS = timedelta(minutes=15)
_RECHECK_AFTER = timedelta(minutes=5)
_NAME_CLAIMS = ("preferred_username", "email", "sub")

_log = logging.getLogger("postern")


class Flow(NamedTuple):
    url: str
    state: str
    sealed: str  # the browser keeps it, so any replica can finish the sign-in


def start(store: Store, callback: str, zone: str) -> Flow:
    if not store.settings.oidc_issuer:
        raise NotFound("not_found", "Single sign-on is not set up here.")
    from app.services.auth import oidc

    kept = oidc.authorization(store.settings, callback)
    url, state = kept.pop("url"), kept.pop("state")
    kept |= {"callback": callback, "zone": zone[:64], "began": store.now().isoformat()}
    return Flow(url, state, store.secret.seal(json.dumps(kept).encode(), "sso", state).hex())


def finish(store: Store, sealed: str, answer: Mapping[str, str]) -> str:
    """Check the provider's answer, and return a sign-in token."""
    kept = _open_flow(store, sealed, answer.get("state", ""))
    if not (code := answer.get("code")):
        cause = answer.get("error_description") or answer.get("error", "it sent no code")
        raise Forbidden("forbidden", f"The provider did not sign you in: {cause[:300]}")
    from app.services.auth import oidc

    settings = store.settings
    identity = oidc.redeem(settings, kept["callback"], code, kept["code_verifier"], kept["nonce"])
    if groups_in(settings, identity.claims) is None:
        _log.warning("The provider sent no claim named %r.", settings.oidc_groups_claim)
    with store.writing() as write:
        if account := _follow(write, settings, identity.claims):
            if identity.refresh_token:
                _keep_token(write, account, identity.refresh_token)
            return sign_ins.begin(write, account, kept["zone"])
    detail = "None of your groups gives access to Postern, or the directory has deactivated you."
    raise Forbidden("forbidden", f"{detail} Ask its admin.")


def recheck_accounts(store: Store) -> None:
    """Ask for each account's groups again, so that losing one ends the access that it gave."""
    if not (issuer := store.settings.oidc_issuer):
        return
    renewable = select(Account).filter_by(issuer=issuer)
    with store.database.reading() as db:
        found = db.scalars(renewable.where(Account.sealed_refresh_token.is_not(None))).all()
    for account in found:
        if _is_due(account, store.now()):
            _recheck(store, account.uid)


def _open_flow(store: Store, sealed: str, state: str) -> dict[str, str]:
    with suppress(*DAMAGED):
        kept = json.loads(store.secret.open(bytes.fromhex(sealed), "sso", state))
        began = datetime.fromisoformat(kept["began"])
        if store.settings.oidc_issuer and is_running(began, FLOW_LASTS, store.now()):
            return kept
    detail = "This sign-in is too old, was used, or began in another browser. Start again."
    raise Forbidden("stale_sign_in", detail)


def _is_due(account: Account, now: datetime) -> bool:
    return not (account.asked_at and is_running(account.asked_at, _RECHECK_AFTER, now))


def _recheck(store: Store, uid: str) -> None:
    from app.services.auth import oidc

    # Only one replica may ask: a provider takes a refresh token that is used twice as stolen.
    with store.writing() as write:
        account = write.db.get(Account, uid)
        if not (account and account.subject and _is_due(account, write.now)):
            return
        account.asked_at = write.now
    if not (sealed := account.sealed_refresh_token):
        return

    def unchanged(write: Write) -> Account | None:
        """Their account, unless they have signed in again meanwhile."""
        return write.db.scalar(select(Account).filter_by(uid=uid, sealed_refresh_token=sealed))

    def keep(token: str) -> None:
        nonlocal sealed
        with store.writing() as write:
            if same := unchanged(write):
                _keep_token(write, same, token)
                sealed = same.sealed_refresh_token

    try:
        token = store.secret.open(sealed, "refresh", uid).decode()
        claims = oidc.refresh(store.settings, token, account.subject, keep)
        # OIDC Core 12.2 lets a refreshed token leave the groups out. That confirms nothing.
        if groups_in(store.settings, claims) is not None:
            with store.writing() as write:
                if unchanged(write):
                    _follow(write, store.settings, claims)
    except DAMAGED:
        _log.warning("The refresh token of %s is damaged. They must sign in again.", uid)
    except Refusal as refusal:
        # After any other failure, their sign-ins last until the last confirmation runs out.
        if refusal.code == "invalid_grant":
            with store.writing() as write:
                if account := unchanged(write):
                    account.sealed_refresh_token = account.confirmed_at = None


def _keep_token(write: Write, account: Account, token: str) -> None:
    account.sealed_refresh_token = write.secret.seal(token.encode(), "refresh", account.uid)


def _follow(write: Write, settings: Settings, claims: Mapping[str, Any]) -> Account | None:
    """Create, change or delete their account, as their groups say."""
    whose = {"issuer": settings.oidc_issuer, "subject": str(claims["sub"])}
    account = write.db.scalar(select(Account).filter_by(**whose))
    names = [str(claims[one]) for one in _NAME_CLAIMS if claims.get(one)]
    role = role_of(settings, groups_in(settings, claims) or set())
    known_as = [*names, account.name_at_issuer or ""] if account else names
    if not role or leavers.is_shut_out(write, whose["subject"], known_as):
        if account:
            accounts.remove_account(write, HOST, account)
        return None
    name = caseless(names[0]) if names else ""
    if not account:
        wanted = {"username": _free_name(write, name), "role": role.value}
        account = accounts.add_account(write, HOST, accounts.NewAccount.model_validate(wanted))
        account.issuer, account.subject = whose["issuer"], whose["subject"]
    elif account.role != role:
        accounts.set_role(write, HOST, account, role)
    if not sign_ins.is_confirmed(account, write.now):  # sign-ins that have ended stay ended
        tickets.cancel(write, account_uid=account.uid)
    if name != caseless(whose["subject"]) or not account.name_at_issuer:
        account.name_at_issuer = name
    account.asked_at = account.confirmed_at = write.now
    return account


def _free_name(write: Write, name: str) -> str:
    """A name proves nothing, so whoever has it already keeps it, with their account."""
    name = "".join(one for one in accounts.folded(name) if one.isprintable())
    name = name.replace("/", "-").replace("\\", "-").strip(" .")[:100] or "user"
    names = chain([name], (f"{name} ({number})" for number in count(2)))
    return next(one for one in names if not accounts.by_name(write.db, one))
