"""Taking photos: for a new person, to add to someone's, or to replace them."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from pydantic import Field

from app.api.bodies import Fields, parse_form, read_parts, require_count
from app.api.callers import TheSite
from app.api.queues import Queued
from app.console.guards import Admin, Enroller
from app.console.pages import render, saved, url
from app.services import coaching, enrolment
from app.services.employees import get_employee
from app.services.enrolment import MAX_PHOTOS, MorePhotos, NewEmployee, NewFace
from app.services.fields import Input
from app.services.groups import list_groups
from app.services.privacy import get_privacy
from app.services.uploads import Upload

router = APIRouter()
_Form = tuple[Fields, list[Upload]]


async def _read(request: Request, _: Queued) -> _Form:
    allowed = range(MAX_PHOTOS + 1)
    fields, uploads = await read_parts(request, {"photos": allowed})
    require_count("photos", len(uploads["photos"]), allowed)
    return fields, uploads["photos"]


_WithPhotos = Annotated[_Form, Depends(_read)]


class _Taken(Input):
    turns: list[float] = Field([], max_length=MAX_PHOTOS)


def _page(request: Request, site: TheSite, task: str, employee_id: str | None = None) -> Response:
    return render(
        request,
        "enrol.html",
        task=task,
        person=get_employee(site, employee_id) if employee_id else None,
        groups=list_groups(site),
        privacy=get_privacy(site),
        most=MAX_PHOTOS,
    )


def _at_least_one(photos: list[Upload]) -> list[Upload]:
    require_count("photos", len(photos), range(1, MAX_PHOTOS + 1))
    return photos


@router.get("/enrol")
def enrol_page(request: Request, site: TheSite, _: Enroller) -> Response:
    return _page(request, site, "enrol")


@router.post("/enrol")
def enrol(request: Request, site: TheSite, user: Enroller, form: _WithPhotos) -> Response:
    done = enrolment.enrol(site, user, parse_form(form[0], NewEmployee), form[1])
    return saved(request, url("people", done.id))


@router.post("/enrol/advice")
def advise(site: TheSite, _: Enroller, form: _WithPhotos) -> dict[str, object]:
    frame, taken = _at_least_one(form[1])[0], parse_form(form[0], _Taken)
    return asdict(coaching.advise(site, frame, taken.turns))


@router.post("/enrol/review")
def review(site: TheSite, _: Enroller, form: _WithPhotos) -> dict[str, object]:
    found = coaching.review(site, form[1])
    return asdict(found) | {"certainty": found.certainty}


@router.get("/people/{employee_id}/more-photos")
def more_photos_page(request: Request, site: TheSite, _: Enroller, employee_id: str) -> Response:
    return _page(request, site, "more-photos", employee_id)


@router.post("/people/{employee_id}/more-photos")
def add_photos(
    request: Request, site: TheSite, user: Enroller, employee_id: str, form: _WithPhotos
) -> Response:
    more = parse_form(form[0], MorePhotos)
    enrolment.add_photos(site, user, employee_id, more, _at_least_one(form[1]))
    return saved(request, url("people", employee_id))


@router.get("/people/{employee_id}/new-face")
def new_face_page(request: Request, site: TheSite, _: Admin, employee_id: str) -> Response:
    return _page(request, site, "new-face", employee_id)


@router.post("/people/{employee_id}/new-face")
def replace_face(
    request: Request, site: TheSite, user: Admin, employee_id: str, form: _WithPhotos
) -> Response:
    face = parse_form(form[0], NewFace)
    enrolment.replace_face(site, user, employee_id, face, _at_least_one(form[1]))
    return saved(request, url("people", employee_id))
