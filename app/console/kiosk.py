"""A tablet as a door terminal. All it holds is one door's key, in a cookie."""

from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from app.api import attempts
from app.api.access import ChallengeAnswer
from app.api.callers import TheSite
from app.api.queues import DoorQueued
from app.console.forms import Sent, form_of, text
from app.console.guards import Guess, OwnPage, set_cookie
from app.console.pages import go, render
from app.console.sign_in import end_sign_in
from app.policy.outcomes import Decision
from app.policy.roles import Caller, Role
from app.services import access, coaching, keys, kiosks
from app.services.access import Attempt
from app.services.doors import get_door
from app.services.errors import Unauthenticated

router = APIRouter()
_COOKIE, _COOKIE_SECONDS = "postern_kiosk", 400 * 24 * 3600  # the longest that browsers allow
_NOT_HERE_NOW = ("suspended", "not_yet_valid", "expired", "not_allowed", "outside_schedule")
_HINTS = {
    **coaching.HINTS,
    **dict.fromkeys(_NOT_HERE_NOW, "You may not enter here now"),
    "face_required": coaching.HINTS["no_face"],
    "lockdown": "This door is in lockdown",
    "badge_delayed": "Wait 30 seconds",
    "wrong_pin": "That PIN is wrong",
}
_USUAL = {
    Decision.GRANT: ("Welcome", ""),
    Decision.CHALLENGE: ("Show your badge", "or enter your PIN"),
    Decision.RETRY: ("Try again", "Look straight at the camera"),
    Decision.DENY: ("Denied", "Please ask at reception"),
}


@dataclass(frozen=True)
class Screen:
    decision: Decision
    reason: str
    title: str
    hint: str
    event_id: str


def _screen(answer: access.Answer) -> Screen:
    decision, reason = answer.outcome
    title, hint = ("Enter your PIN", "") if reason == "pin_required" else _USUAL[decision]
    hint = answer.employee.name if answer.employee else _HINTS.get(reason, hint)
    return Screen(decision, reason, title, hint, answer.event_id)


def _paired(request: Request, site: TheSite, _: OwnPage) -> Caller:
    caller = keys.authenticate(site, request.cookies.get(_COOKIE))
    if caller.role is not Role.DOOR:
        raise Unauthenticated("unknown_key", "This is not a kiosk's key.")
    request.app.state.throttle.count(caller.id)
    return caller


async def _read_attempt(request: Request, _: DoorQueued) -> Attempt:
    return await attempts.read_attempt(request, attempts.OuterFields(), None)


_Kiosk = Annotated[Caller, Depends(_paired)]


@router.get("/")
def kiosk_page(request: Request, site: TheSite) -> Response:
    try:
        door = get_door(site, str(_paired(request, site, None).door_id))
    except Unauthenticated:
        return pairing_page(request)
    return _with_key(request, render(request, "kiosk.html", door=door), request.cookies[_COOKIE])


@router.get("/pair")
def pairing_page(request: Request) -> Response:
    return render(request, "pair.html")


@router.post("/pair")
def pair(request: Request, site: TheSite, _: Guess, sent: Sent) -> Response:
    """Whoever was signed in on this browser is signed out, since it will be left at a door."""
    key = kiosks.pair(site, text(sent, "code"))
    return end_sign_in(request, _with_key(request, go(request, "/kiosk/"), key))


@router.post("/attempt")
def attempt(
    site: TheSite, kiosk: _Kiosk, shown: Annotated[Attempt, Depends(_read_attempt)]
) -> Screen | None:
    """An empty hallway is no attempt, and leaves no event."""
    if not shown.badge and not coaching.shows_a_face(site, shown.frames[0]):
        return None
    forwarded = replace(shown, forward=True)
    return _screen(access.request_access(site, kiosk, str(kiosk.door_id), forwarded))


@router.post("/challenges/{event_id}")
def answer_challenge(
    site: TheSite,
    kiosk: _Kiosk,
    event_id: str,
    answer: Annotated[ChallengeAnswer, form_of(ChallengeAnswer)],
) -> Screen:
    forwarded = replace(answer.attempt(None), forward=True)
    return _screen(access.answer_challenge(site, kiosk, str(kiosk.door_id), event_id, forwarded))


def _with_key(request: Request, response: Response, key: str) -> Response:
    return set_cookie(request, response, _COOKIE, key, "/kiosk", _COOKIE_SECONDS)
