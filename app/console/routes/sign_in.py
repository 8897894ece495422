"""Signing in and out, single sign-on, one-time links, and one's own password."""

from fastapi import APIRouter, Request, Response

from app.console.forms import Form, Sent, text
from app.console.guards import SIGN_IN_COOKIE, Guess, Staff, set_cookie
from app.console.rendering import go, render, saved
from app.services.auth import accounts, sign_ins, single_sign_on
from app.services.auth.sign_ins import MIN_PASSWORD, Login, NewLogin, PasswordChange
from app.services.auth.tickets import LIFETIMES, Purpose
from app.web.dependencies import Hasher, Origin, TheStore

router = APIRouter()
_CALLBACK = "/console/sign-in/callback"


def _with_cookie(request: Request, token: str, response: Response | None = None) -> Response:
    response = response or go(request, "/console/")
    seconds = int(LIFETIMES[Purpose.SIGN_IN].total_seconds())
    return set_cookie(request, response, SIGN_IN_COOKIE, token, "/", seconds)


def end_sign_in(request: Request, response: Response) -> Response:
    sign_ins.sign_out(request.app.state.store, request.cookies.get(SIGN_IN_COOKIE, ""))
    response.delete_cookie(SIGN_IN_COOKIE)
    return response


@router.get("/sign-in")
def sign_in_page(request: Request, store: TheStore) -> Response:
    return render(request, "account/sign_in.html", is_new=not accounts.list_accounts(store))


@router.post("/sign-in")
def sign_in(
    request: Request, store: TheStore, hasher: Hasher, _: Guess, given: Form[Login]
) -> Response:
    request.app.state.guesses_by_name.count(given.username)
    return _with_cookie(request, sign_ins.sign_in(store, hasher, given))


@router.post("/sign-in/sso")
def leave_for_provider(
    request: Request, store: TheStore, _: Guess, sent: Sent, origin: Origin
) -> Response:
    callback = (store.settings.public_url or origin) + _CALLBACK
    flow = single_sign_on.start(store, callback, text(sent, "time_zone"))
    response, is_https = go(request, flow.url), callback.lower().startswith("https:")
    # Not strict, as the browser comes back from another site.
    response.set_cookie(
        *(_flow_cookie(flow.state), flow.sealed, int(single_sign_on.FLOW_LASTS.total_seconds())),
        path=_CALLBACK,
        secure=is_https,
        httponly=True,
        samesite="lax",
    )
    return response


@router.get("/sign-in/callback")
def return_from_provider(request: Request, store: TheStore, _: Guess, state: str = "") -> Response:
    sealed = request.cookies.get(_flow_cookie(state), "")
    token = single_sign_on.finish(store, sealed, request.query_params)
    # A page, because a redirect would still count as the provider's, and carry no strict cookie.
    response = render(request, "account/signed_in.html")
    response.delete_cookie(_flow_cookie(state), _CALLBACK)
    return _with_cookie(request, token, response)


def _flow_cookie(state: str) -> str:
    """One for each attempt, so that two tabs can both sign in."""
    return f"postern_sso_{state[:8]}"


@router.post("/sign-out")
def sign_out(request: Request, _: Staff) -> Response:
    return end_sign_in(request, go(request, "/console/sign-in"))


@router.get("/welcome/{token}")
def welcome_page(request: Request, store: TheStore, token: str) -> Response:
    link = {"username": sign_ins.link_owner(store, token), "token": token}
    return render(request, "account/welcome.html", 200, shortest=MIN_PASSWORD, **link)


@router.post("/welcome/{token}")
def welcome(
    request: Request, store: TheStore, hasher: Hasher, _: Guess, token: str, given: Form[NewLogin]
) -> Response:
    return _with_cookie(request, sign_ins.follow_link(store, hasher, token, given))


@router.get("/account")
def account_page(request: Request, _: Staff) -> Response:
    return render(request, "account/account.html", shortest=MIN_PASSWORD)


@router.post("/account")
def change_password(
    request: Request, store: TheStore, hasher: Hasher, user: Staff, change: Form[PasswordChange]
) -> Response:
    request.app.state.guesses_by_name.count(user.username)
    token = sign_ins.change_password(store, hasher, user, change)
    return _with_cookie(request, token, saved(request))
