"""Signing in and out, one-time links, and one's own password."""

from typing import Annotated

from fastapi import APIRouter, Request, Response

from app.api.callers import TheSite
from app.console.forms import form_of
from app.console.guards import SIGN_IN_COOKIE, Guess, Staff, set_cookie
from app.console.pages import go, render, saved
from app.services import accounts, sign_ins
from app.services.sign_ins import MIN_PASSWORD, Credentials, NewCredentials, PasswordChange
from app.services.tickets import LIFETIMES, Purpose

router = APIRouter()


def _with_cookie(request: Request, response: Response, token: str) -> Response:
    seconds = int(LIFETIMES[Purpose.SIGN_IN].total_seconds())
    return set_cookie(request, response, SIGN_IN_COOKIE, token, "/", seconds)


def end_sign_in(request: Request, response: Response) -> Response:
    sign_ins.sign_out(request.app.state.site, request.cookies.get(SIGN_IN_COOKIE, ""))
    response.delete_cookie(SIGN_IN_COOKIE)
    return response


@router.get("/sign-in")
def sign_in_page(request: Request, site: TheSite) -> Response:
    return render(request, "sign_in.html", is_new=not accounts.list_accounts(site))


@router.post("/sign-in")
def sign_in(
    request: Request, site: TheSite, _: Guess, given: Annotated[Credentials, form_of(Credentials)]
) -> Response:
    request.app.state.guesses_by_name.count(given.username)
    return _with_cookie(request, go(request, "/console/"), sign_ins.sign_in(site, given))


@router.post("/sign-out")
def sign_out(request: Request, _: Staff) -> Response:
    return end_sign_in(request, go(request, "/console/sign-in"))


@router.get("/welcome/{token}")
def welcome_page(request: Request, site: TheSite, token: str) -> Response:
    username = sign_ins.link_owner(site, token)
    return render(request, "welcome.html", username=username, token=token, shortest=MIN_PASSWORD)


@router.post("/welcome/{token}")
def welcome(
    request: Request,
    site: TheSite,
    _: Guess,
    token: str,
    given: Annotated[NewCredentials, form_of(NewCredentials)],
) -> Response:
    return _with_cookie(request, go(request, "/console/"), sign_ins.follow_link(site, token, given))


@router.get("/account")
def account_page(request: Request, _: Staff) -> Response:
    return render(request, "account.html", shortest=MIN_PASSWORD)


@router.post("/account")
def change_password(
    request: Request,
    site: TheSite,
    user: Staff,
    change: Annotated[PasswordChange, form_of(PasswordChange)],
) -> Response:
    request.app.state.guesses_by_name.count(user.username)
    return _with_cookie(request, saved(request), sign_ins.change_password(site, user, change))
