"""Who may open a page or post a form. These run before any of the body is read."""

import hmac
from dataclasses import replace
from typing import Annotated

from fastapi import Depends, Request, Response

from app.policy import roles
from app.services.audit.local_time import site_zone
from app.services.auth import sign_ins
from app.services.core.errors import Forbidden
from app.web.dependencies import TheStore, one_of
from app.web.throttle import admit

SIGN_IN_COOKIE = "postern_sign_in"


def set_cookie(
    request: Request, response: Response, name: str, value: str, path: str, seconds: int
) -> Response:
    public_url = request.app.state.store.settings.public_url or ""
    is_https = request.url.scheme == "https" or public_url.startswith(
        f"https://{request.url.netloc}"
    )
    response.set_cookie(
        name, value, seconds, path=path, secure=is_https, httponly=True, samesite="strict"
    )
    return response


def csrf_token(request: Request) -> str:
    cookie = request.cookies.get(SIGN_IN_COOKIE, "")
    return request.app.state.store.secret.digest(b"csrf", cookie.encode())


def _forged() -> Forbidden:
    return Forbidden("forbidden", "This did not come from Postern's own page. Reload, and retry.")


async def _from_own_page(request: Request) -> None:
    """Refuse cross-site posts. They cannot set our header without CORS, which is not offered."""
    is_foreign = request.headers.get("sec-fetch-site", "same-origin") != "same-origin"
    if request.method != "GET" and (is_foreign or "x-csrf-token" not in request.headers):
        raise _forged()


OwnPage = Annotated[None, Depends(_from_own_page)]


async def _count_guess(request: Request, _: OwnPage) -> None:
    request.app.state.guesses_by_address.count(request.client.host if request.client else "")


Guess = Annotated[None, Depends(_count_guess)]


def _user(request: Request, store: TheStore, _: OwnPage) -> sign_ins.User:
    user = sign_ins.user_of(store, request.cookies.get(SIGN_IN_COOKIE, ""))
    sent = request.headers.get("x-csrf-token", "").encode()
    if request.method != "GET" and not hmac.compare_digest(sent, csrf_token(request).encode()):
        raise _forged()
    admit(request, user)
    request.state.own_zone = user.zone
    # Dates mean the same to everyone, wherever their browser is.
    request.state.user = user = replace(user, zone=site_zone(store) or user.zone)
    return user


Admin = Annotated[sign_ins.User, one_of(roles.ADMINS, _user)]
Enroller = Annotated[sign_ins.User, one_of(roles.ENROLLERS, _user)]
Auditor = Annotated[sign_ins.User, one_of(roles.AUDITORS, _user)]
Staff = Annotated[sign_ins.User, one_of(roles.STAFF, _user)]
