"""Taking photos: for a new person, to add to someone's, or to replace them."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from pydantic import Field

from app.console.forms import text, typed
from app.console.guards import Enroller
from app.console.questions import ask_if_no_way_in, ask_if_past
from app.console.rendering import render, saved, url
from app.services.core.errors import Invalid
from app.services.core.fields import Input
from app.services.core.uploads import Upload
from app.services.doors.building_limits import require_visible
from app.services.people import coaching, employees, enrolment, groups, privacy
from app.services.people.reception import may_equip
from app.web.bodies import Fields, parse_form, read_parts, require_count
from app.web.dependencies import TheEngine, TheStore
from app.web.queues import Queued

router = APIRouter()
_Form = tuple[Fields, list[Upload]]


async def _read(request: Request, _: Queued) -> _Form:
    allowed = range(enrolment.MAX_PHOTOS + 1)
    fields, uploads = await read_parts(request, {"photos": allowed})
    require_count("photos", len(uploads["photos"]), allowed)
    request.state.sent = fields
    return fields, uploads["photos"]


WithPhotos = Annotated[_Form, Depends(_read)]


class _Taken(Input):
    turns: list[float] = Field([], max_length=enrolment.MAX_PHOTOS)


def _page(request: Request, store: TheStore, task: str, employee_id: str | None = None) -> Response:
    return render(
        request,
        "people/enrol.html",
        task=task,
        person=employees.get_employee(store, employee_id) if employee_id else None,
        groups=groups.list_groups(store),
        privacy=privacy.get_privacy(store),
        most=enrolment.MAX_PHOTOS,
    )


def at_least_one(photos: list[Upload]) -> list[Upload]:
    if not photos:
        raise Invalid("missing_photo", "take or choose at least one.", field="photos")
    return photos


@router.get("/enrol")
def enrol_page(request: Request, store: TheStore, _: Enroller) -> Response:
    return _page(request, store, "enrol")


@router.post("/enrol")
def enrol(request: Request, engine: TheEngine, user: Enroller, form: WithPhotos) -> Response:
    person = parse_form(typed(form[0]), enrolment.NewEmployee)
    ask_if_past(engine.store, form[0], person.valid_until, user.zone, has_face=bool(form[1]))
    ask_if_no_way_in(form[0], person, has_face=bool(form[1]))
    done = enrolment.enrol(engine, user, person, form[1])
    return saved(request, url("people", done.id))


@router.post("/enrol/advice")
def advise(engine: TheEngine, _: Enroller, form: WithPhotos) -> dict[str, object]:
    return advice_on(engine, form)


def advice_on(engine: TheEngine, form: _Form) -> dict[str, object]:
    frame, taken = at_least_one(form[1])[0], parse_form(form[0], _Taken)
    return asdict(coaching.advise(engine, frame, taken.turns))


@router.post("/enrol/review")
def review(engine: TheEngine, user: Enroller, form: WithPhotos) -> dict[str, object]:
    require_visible(engine.store, user, {"employee_id": (id := text(form[0], "employee_id"))})
    found = coaching.review(engine, form[1], id)
    return asdict(found) | {"certainty": found.certainty}


@router.get("/people/{employee_id}/more-photos")
def more_photos_page(request: Request, store: TheStore, _: Enroller, employee_id: str) -> Response:
    return _page(request, store, "more-photos", employee_id)


@router.post("/people/{employee_id}/more-photos")
def add_photos(
    request: Request, engine: TheEngine, user: Enroller, employee_id: str, form: WithPhotos
) -> Response:
    more = parse_form(form[0], enrolment.MorePhotos)
    done = enrolment.add_photos(engine, user, employee_id, more, at_least_one(form[1]))
    if not any(one.accepted for one in done.verdicts):
        names = [
            one.filename for one in done.verdicts if one.reason == "duplicate" and one.filename
        ]
        raise Invalid("duplicate", "it is enrolled already.", field="photos", filenames=names)
    return saved(request, url("people", employee_id))


@router.get("/people/{employee_id}/new-face")
def new_face_page(request: Request, store: TheStore, user: Enroller, employee_id: str) -> Response:
    if not may_equip(store, user, employee_id):
        employees.require_admin(user, "enrol a face for this person")
    return _page(request, store, "new-face", employee_id)


@router.post("/people/{employee_id}/new-face")
def replace_face(
    request: Request, engine: TheEngine, user: Enroller, employee_id: str, form: WithPhotos
) -> Response:
    face = parse_form(form[0], enrolment.NewFace)
    enrolment.replace_face(engine, user, employee_id, face, at_least_one(form[1]))
    return saved(request, url("people", employee_id))
