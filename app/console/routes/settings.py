"""Accounts, keys, notifications and retention."""

import shlex
from typing import Annotated

from fastapi import APIRouter, Request, Response

from app.console.forms import Form, Sent, SentDigests, form_of, text
from app.console.guards import Admin, Auditor
from app.console.questions import ask_if_shorter
from app.console.rendering import PageRoute, render, saved, url
from app.console.routes.doors import show_key
from app.policy.rights import end_of
from app.policy.roles import Role
from app.services.auth import accounts, keys
from app.services.auth.accounts import NewAccount, RoleChange
from app.services.auth.keys import NewKey
from app.services.core.edits import merge
from app.services.core.fields import Input, Moment, parse_fields
from app.services.doors.doors import all_doors
from app.services.doors.kiosks import list_kiosks
from app.services.notifications import receivers
from app.services.operations import retention
from app.services.people import privacy
from app.web.dependencies import TheEngine, TheStore

router = APIRouter(prefix="/settings", route_class=PageRoute)
_NewReceiver = Annotated[receivers.NewReceiver, form_of(receivers.NewReceiver, blank_is_null=True)]
_Privacy = Annotated[privacy.Privacy, form_of(privacy.Privacy, blank_is_null=True)]
_NOTICE_FIELDS = ("consent_notice", "consent_version", "invitation_days", "approve_photos")


class _Expiry(Input):
    last_day: Moment


def _show_link(request: Request, username: str, token: str) -> Response:
    link = _origin(request) + url("welcome", token)
    return render(request, "parts/link.html", username=username, link=link)


def _show_key(request: Request, issued: keys.IssuedKey) -> Response:
    if issued.role is not Role.SCIM:
        return show_key(request, issued.key, issued.door_id)
    address = f"{_origin(request)}/scim/v2"
    curl = shlex.join(["curl", "-H", f"Authorization: Bearer {issued.key}", f"{address}/Users"])
    return render(
        request, "parts/key.html", key=issued.key, curl=curl, new_door=None, address=address
    )


def _origin(request: Request) -> str:
    return request.app.state.store.settings.public_url or str(
        request.url.replace(path="", query="")
    )


@router.get("/accounts")
def accounts_page(request: Request, store: TheStore, _: Auditor) -> Response:
    found, live = (
        accounts.list_accounts(store),
        [k for k in keys.list_keys(store) if not k.revoked_at],
    )
    return render(request, "settings/accounts.html", accounts=found, keys=live)


@router.post("/accounts")
def invite(request: Request, store: TheStore, user: Admin, wanted: Form[NewAccount]) -> Response:
    return _show_link(request, wanted.username, accounts.invite(store, user, wanted))


@router.post("/accounts/{username}")
def change_role(
    store: TheStore, user: Admin, username: str, change: Form[RoleChange], seen: SentDigests
) -> None:
    accounts.change_role(store, user, username, change, seen)


@router.post("/accounts/{username}/reset")
def reset_password(request: Request, store: TheStore, user: Admin, username: str) -> Response:
    return _show_link(request, username, accounts.reset_password(store, user, username))


@router.delete("/accounts/{username}")
def delete_account(store: TheStore, user: Admin, username: str) -> None:
    accounts.delete_account(store, user, username)


@router.get("/keys")
def keys_page(request: Request, store: TheStore, _: Auditor) -> Response:
    found, is_on = keys.list_keys(store), store.settings.compreface
    return render(
        request,
        "settings/keys.html",
        keys=found,
        now=store.now(),
        has_compreface=is_on,
        kiosks={one.id for one in list_kiosks(store)},
        doors=all_doors(store),
    )


@router.post("/keys")
def create_key(request: Request, store: TheStore, user: Admin, sent: Sent) -> Response:
    day = parse_fields({"last_day": text(sent, "last_day")}, _Expiry).last_day
    fields = {name: text(sent, name) for name in ("name", "role")}
    wanted = parse_fields({**fields, "expires_at": day and end_of(day, user.zone)}, NewKey)
    return _show_key(request, keys.create_key(store, user, wanted))


@router.post("/keys/{key_id}/rotate")
def rotate_key(request: Request, store: TheStore, user: Admin, key_id: str) -> Response:
    return _show_key(request, keys.rotate_key(store, user, key_id))


@router.post("/keys/{key_id}/keep")
def keep_kiosk(store: TheStore, user: Admin, key_id: str) -> None:
    keys.keep_kiosk(store, user, key_id)


@router.delete("/keys/{key_id}")
def revoke_key(store: TheStore, user: Admin, key_id: str) -> None:
    keys.revoke_key(store, user, key_id)


@router.get("/receivers")
def receivers_page(request: Request, store: TheStore, _: Auditor) -> Response:
    found = receivers.list_receivers(store)
    return render(request, "settings/receivers.html", receivers=found, doors=all_doors(store))


@router.post("/receivers")
def create_receiver(
    request: Request, store: TheStore, user: Admin, wanted: _NewReceiver
) -> Response:
    secret = receivers.create_receiver(store, user, wanted).secret
    return render(request, "parts/secret.html", secret=secret) if secret else saved(request)


@router.post("/receivers/{receiver_id}/test")
def test_receiver(request: Request, store: TheStore, user: Admin, receiver_id: str) -> Response:
    return render(
        request, "parts/delivery.html", sent=receivers.send_test(store, user, receiver_id)
    )


@router.delete("/receivers/{receiver_id}")
def delete_receiver(store: TheStore, user: Admin, receiver_id: str) -> None:
    receivers.delete_receiver(store, user, receiver_id)


@router.get("/retention")
def retention_page(request: Request, store: TheStore, _: Auditor) -> Response:
    chosen, held = privacy.get_privacy(store), retention.get_retention(store).held
    return render(request, "settings/retention.html", privacy=chosen, held=held, now=store.now())


@router.post("/retention")
def change_retention(
    store: TheStore, user: Admin, changes: _Privacy, sent: Sent, seen: SentDigests
) -> None:
    stored = privacy.get_privacy(store).model_dump()
    merged = merge(changes, seen, stored).model_dump(exclude_unset=True)
    ask_if_shorter(store, sent, privacy.Privacy(**stored | merged))
    privacy.update_privacy(store, user, changes, seen)


@router.get("/notice")
def notice_page(request: Request, store: TheStore, _: Auditor) -> Response:
    return render(request, "settings/notice.html", privacy=privacy.get_privacy(store))


@router.post("/notice")
def change_notice(store: TheStore, user: Admin, sent: Sent, seen: SentDigests) -> None:
    fields = {name: text(sent, name) for name in _NOTICE_FIELDS if name in sent}
    privacy.update_privacy(store, user, parse_fields(fields, privacy.Privacy), seen)


@router.post("/retention/confirm")
def confirm_purge(engine: TheEngine, user: Admin, shown: Form[retention.Purge]) -> None:
    retention.confirm_purge(engine, user, shown)
