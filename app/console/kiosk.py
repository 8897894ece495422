"""A tablet as a door terminal. All it holds is one door's key, in a cookie."""

from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from app.console.forms import Form, Sent, text
from app.console.guards import Guess, OwnPage, set_cookie
from app.console.rendering import go, render
from app.console.routes.sign_in import end_sign_in
from app.policy.outcomes import Decision
from app.policy.roles import Caller, Role
from app.policy.visits.state import VisitState
from app.services.access import decisions
from app.services.auth import keys
from app.services.core.errors import Invalid, Unauthenticated
from app.services.core.fields import Input
from app.services.doors import doors, kiosks
from app.services.people import coaching
from app.web import attempts
from app.web.dependencies import TheEngine, TheStore
from app.web.queues import DoorQueued
from app.web.throttle import admit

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
    "too_far": "Come closer",
    "not_facing": "Face the camera",
    "liveness_doubtful": "Move into even light, and look at the camera",
    "flat_motion": "That looked like a picture. Step back, and try again",
    "spoof": "That looked like a picture. Step back, and try again",
    "liveness_unavailable": "This door cannot check faces. Show your badge",
    "not_confirmed": "Could not confirm you. Show your badge",
    "no_match": "Step back and try again, or ask at reception",
}
_PROMPTS = {
    "blink_required": ("Blink", "In dark glasses, open and close your mouth"),
    "held_open": ("The door is open", ""),
}
_USUAL = {
    Decision.GRANT: ("Welcome", ""),
    Decision.CHALLENGE: ("Show your badge", "or enter your PIN"),
    Decision.RETRY: ("One moment", "Look straight at the camera"),
    Decision.DENY: ("Denied", "Please ask at reception"),
}


@dataclass(frozen=True)
class Screen:
    decision: Decision
    reason: str
    title: str
    hint: str
    event_id: str | None
    visit: VisitState | None
    frame_interval: float | None


class _Heartbeat(Input):
    has_camera: bool


def _screen(answer: decisions.DoorReply) -> Screen:
    decision, reason = answer.outcome
    title, hint = _PROMPTS.get(reason, _USUAL[decision])
    if decision is Decision.CHALLENGE and answer.has_badge:
        title, hint = "Enter your PIN", ""
    hint = answer.employee.name if answer.employee else _HINTS.get(reason, hint)
    is_nobody_there = answer.visit in (VisitState.WAITING, VisitState.ENDED)
    if decision is Decision.RETRY and is_nobody_there and reason != "held_open":
        title, hint = hint if reason in ("too_far", "not_facing") else "", ""  # no title: idle
    about_visit = (answer.event_id, answer.visit, answer.frame_interval)
    return Screen(decision, reason, title, hint, *about_visit)


def _paired(request: Request, store: TheStore, _: OwnPage) -> Caller:
    caller = keys.authenticate(store, request.cookies.get(_COOKIE))
    if caller.role is not Role.DOOR:
        raise Unauthenticated("unknown_key", "This is not a kiosk's key.")
    admit(request, caller)
    return caller


async def _read_attempt(request: Request, _: DoorQueued) -> decisions.Attempt:
    return await attempts.read_attempt(request, attempts.OuterFields(), None)


_Kiosk = Annotated[Caller, Depends(_paired)]


@router.get("/")
def kiosk_page(request: Request, store: TheStore) -> Response:
    try:
        door = doors.get_door(store, str(_paired(request, store, None).door_id))
    except Unauthenticated:
        return pairing_page(request)
    page = render(request, "kiosk/kiosk.html", door=door)
    return _with_key(request, page, request.cookies[_COOKIE])


@router.get("/pair")
def pairing_page(request: Request) -> Response:
    return render(request, "kiosk/pair.html")


@router.post("/pair")
def pair(request: Request, store: TheStore, _: Guess, sent: Sent) -> Response:
    """Pair this browser. Any console user is signed out, since it will be left at a door."""
    key = kiosks.pair(store, text(sent, "code"))
    return end_sign_in(request, _with_key(request, go(request, "/kiosk/"), key))


@router.post("/attempt")
def attempt(
    engine: TheEngine, kiosk: _Kiosk, shown: Annotated[decisions.Attempt, Depends(_read_attempt)]
) -> Screen:
    if not shown.visit:
        raise Invalid("invalid_field", "a kiosk's frames belong to a visit.", field="visit")
    sent = replace(shown, forward=True, near=kiosks.least_face(engine.store, kiosk))
    return _screen(decisions.request_access(engine, kiosk, str(kiosk.door_id), sent))


@router.post("/heartbeat")
def heartbeat(store: TheStore, kiosk: _Kiosk, state: Form[_Heartbeat]) -> None:
    kiosks.report_alive(store, kiosk, has_camera=state.has_camera)


@router.post("/challenges/{event_id}")
def answer_challenge(
    engine: TheEngine, kiosk: _Kiosk, event_id: str, answer: Form[attempts.ChallengeAnswer]
) -> Screen:
    sent = replace(answer.attempt(event_id, None), forward=True)
    return _screen(decisions.request_access(engine, kiosk, str(kiosk.door_id), sent))


def _with_key(request: Request, response: Response, key: str) -> Response:
    return set_cookie(request, response, _COOKIE, key, "/kiosk", _COOKIE_SECONDS)
