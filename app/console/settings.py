"""Accounts, keys, notifications and retention."""

from typing import Annotated

from fastapi import APIRouter, Request, Response

from app.api.callers import TheSite
from app.console.doors import show_key
from app.console.forms import Sent, form_of, text
from app.console.guards import Admin, Auditor
from app.console.pages import render, saved, url
from app.policy.rights import end_of
from app.services import accounts, keys, privacy, receivers
from app.services.accounts import NewAccount, RoleChange
from app.services.doors import all_doors
from app.services.fields import Input, Moment, parse_fields
from app.services.keys import NewKey
from app.services.privacy import Privacy
from app.services.receivers import NewReceiver

router = APIRouter(prefix="/settings")


class _Expiry(Input):
    last_day: Moment


def _show_link(request: Request, username: str, token: str) -> Response:
    link = request.url.replace(path=url("welcome", token), query="")
    return render(request, "parts/link.html", username=username, link=link)


@router.get("/accounts")
def accounts_page(request: Request, site: TheSite, _: Auditor) -> Response:
    return render(request, "accounts.html", accounts=accounts.list_accounts(site))


@router.post("/accounts")
def invite(
    request: Request, site: TheSite, user: Admin, wanted: Annotated[NewAccount, form_of(NewAccount)]
) -> Response:
    return _show_link(request, wanted.username, accounts.invite(site, user, wanted))


@router.post("/accounts/{username}")
def change_role(
    request: Request,
    site: TheSite,
    user: Admin,
    username: str,
    change: Annotated[RoleChange, form_of(RoleChange)],
) -> Response:
    accounts.change_role(site, user, username, change)
    return saved(request)


@router.post("/accounts/{username}/reset")
def reset_password(request: Request, site: TheSite, user: Admin, username: str) -> Response:
    return _show_link(request, username, accounts.reset_password(site, user, username))


@router.delete("/accounts/{username}")
def delete_account(request: Request, site: TheSite, user: Admin, username: str) -> Response:
    accounts.delete_account(site, user, username)
    return saved(request)


@router.get("/keys")
def keys_page(request: Request, site: TheSite, _: Auditor) -> Response:
    found, is_on = keys.list_keys(site), site.settings.compreface
    return render(request, "keys.html", keys=found, now=site.now(), has_compreface=is_on)


@router.post("/keys")
def create_key(request: Request, site: TheSite, user: Admin, sent: Sent) -> Response:
    day = parse_fields({"last_day": text(sent, "last_day")}, _Expiry).last_day
    fields = {name: text(sent, name) for name in ("name", "role")}
    wanted = parse_fields({**fields, "expires_at": day and end_of(day, user.zone)}, NewKey)
    return show_key(request, keys.create_key(site, user, wanted).key, None)


@router.post("/keys/{key_id}/rotate")
def rotate_key(request: Request, site: TheSite, user: Admin, key_id: str) -> Response:
    issued = keys.rotate_key(site, user, key_id)
    return show_key(request, issued.key, issued.door_id)


@router.delete("/keys/{key_id}")
def revoke_key(request: Request, site: TheSite, user: Admin, key_id: str) -> Response:
    keys.revoke_key(site, user, key_id)
    return saved(request)


@router.get("/receivers")
def receivers_page(request: Request, site: TheSite, _: Auditor) -> Response:
    found = receivers.list_receivers(site)
    return render(request, "receivers.html", receivers=found, doors=all_doors(site))


@router.post("/receivers")
def create_receiver(
    request: Request,
    site: TheSite,
    user: Admin,
    wanted: Annotated[NewReceiver, form_of(NewReceiver, blank_is_null=True)],
) -> Response:
    secret = receivers.create_receiver(site, user, wanted).secret
    return render(request, "parts/secret.html", secret=secret) if secret else saved(request)


@router.delete("/receivers/{receiver_id}")
def delete_receiver(request: Request, site: TheSite, user: Admin, receiver_id: str) -> Response:
    receivers.delete_receiver(site, user, receiver_id)
    return saved(request)


@router.get("/retention")
def retention_page(request: Request, site: TheSite, _: Auditor) -> Response:
    return render(request, "retention.html", privacy=privacy.get_privacy(site))


@router.post("/retention")
def change_retention(
    request: Request,
    site: TheSite,
    user: Admin,
    changes: Annotated[Privacy, form_of(Privacy, blank_is_null=True)],
) -> Response:
    privacy.update_privacy(site, user, changes)
    return saved(request)
