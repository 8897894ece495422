"""The page behind an invitation's link. It needs no account: the link is the only credential."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from app.console.forms import Form
from app.console.guards import OwnPage
from app.console.rendering import go, render
from app.console.routes.enrolment import advice_on, at_least_one
from app.services.core.errors import NotFound
from app.services.core.uploads import Upload
from app.services.people import coaching
from app.services.people.invitations import answers
from app.web.bodies import Fields, parse_form, read_parts, require_count
from app.web.dependencies import TheEngine, TheStore
from app.web.queues import Queued

router = APIRouter()
_Form = tuple[Fields, list[Upload]]


def _invitee(request: Request, store: TheStore, token: str, _: OwnPage) -> answers.Invitee:
    state = request.app.state
    try:
        invitee = answers.open_link(store, token)
    except NotFound:
        # Only dead links count by address, because a whole office may share one.
        state.dead_links.count(request.client.host if request.client else "")
        raise
    is_frame = request.url.path.endswith("/advice")
    (state.link_frames if is_frame else state.link_requests).count(invitee.uid)
    request.state.caller_id = "invitees"  # together they get one caller's share of the queue
    return invitee


_Invitee = Annotated[answers.Invitee, Depends(_invitee)]


async def _read(request: Request, _: _Invitee, __: Queued) -> _Form:
    allowed = range(answers.MAX_PHOTOS + 1)
    fields, uploads = await read_parts(request, {"photos": allowed}, answers.MAX_PHOTO_BYTES)
    require_count("photos", len(uploads["photos"]), allowed)
    return fields, uploads["photos"]


_WithPhotos = Annotated[_Form, Depends(_read)]


@router.get("/thanks")
def thanks(request: Request) -> Response:
    return render(request, "invitee/thanks.html", answer=request.query_params.get("for"))


@router.get("/{token}")
def link_page(request: Request, invitee: _Invitee, token: str) -> Response:
    limits = {"most": answers.MAX_PHOTOS, "megabytes": answers.MAX_PHOTO_BYTES >> 20}
    return render(request, "invitee/enrol.html", 200, invitee=invitee, token=token, **limits)


@router.post("/{token}/advice")
def advise(engine: TheEngine, form: _WithPhotos) -> dict[str, object]:
    return advice_on(engine, form)


@router.post("/{token}/review")
def review(engine: TheEngine, form: _WithPhotos) -> dict[str, object]:
    found = coaching.review(engine, form[1])
    return asdict(found) | {"certainty": found.certainty}


@router.post("/{token}/photos")
def submit(request: Request, engine: TheEngine, token: str, form: _WithPhotos) -> Response:
    answers.submit(engine, token, parse_form(form[0], answers.Agreement), at_least_one(form[1]))
    return go(request, "/enrol/thanks?for=photos")


@router.post("/{token}/decline")
def decline(
    request: Request,
    engine: TheEngine,
    token: str,
    invitee: _Invitee,
    answer: Form[answers.Declining],
) -> Response:
    if not answers.decline(engine, token, answer):
        return go(request, "/enrol/thanks?for=approval")
    return go(request, f"/enrol/thanks?for={'pin' if invitee.has_badge else 'badge'}")
