"""/v1/employees"""

from datetime import datetime
from typing import Self

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from app.api.bodies import documented, form_content, json_content, read_form, read_json
from app.api.callers import Admin, Queued, TheSite
from app.api.fields import Cursor, Id, Input, Limit, Listing, Name, OptionalBadge
from app.services import employees, enrolment
from app.services.errors import Invalid
from app.services.portraits import Verdict
from ml.matching.templates import posterior_sd

router = APIRouter(prefix="/v1/employees", tags=["Employees"])
_PHOTOS = {"photos": range(1, enrolment.MAX_PHOTOS + 1)}


class PhotosForm(Input):
    confirm_lookalike: bool = Field(False, description="Enrol a face that resembles another's.")


class EnrolmentForm(PhotosForm):
    id: Id = Field(examples=["e17"])
    name: Name = Field(examples=["Employee 17"])
    consent: bool = Field(description="The person has agreed. It must be true.", examples=[True])
    badge: OptionalBadge = Field(None, examples=["40112"])


class EmployeeChanges(Input):
    name: Name = Field("", examples=["Employee 17"])
    badge: OptionalBadge = Field(None, description="Null removes it.", examples=["40112"])


class PhotoOut(BaseModel):
    id: str
    added_at: datetime
    learned: bool


class EmployeeOut(BaseModel):
    id: str = Field(examples=["e17"])
    name: str = Field(examples=["Employee 17"])
    badge: str | None = Field(examples=["40112"])
    consented_at: datetime
    photos: list[PhotoOut]
    template_sd: float = Field(description="1 for one photo, and less with each one more.")
    needs_new_photos: bool
    lookalikes: list[str]

    @classmethod
    def of(cls, profile: employees.Profile, **more: object) -> Self:
        who = profile.employee
        return cls(
            id=who.id,
            name=who.name,
            badge=who.badge,
            consented_at=who.consented_at,
            photos=[
                PhotoOut(id=p.uid, added_at=p.added_at, learned=p.is_learned) for p in who.photos
            ],
            template_sd=posterior_sd(len(who.photos)),
            needs_new_photos=profile.needs_new_photos,
            lookalikes=profile.lookalikes,
            **more,
        )


class EnrolmentOut(EmployeeOut):
    verdicts: list[Verdict] = Field(description="One for each photo sent, in order.")


@router.post("", status_code=201, openapi_extra=documented(form_content(EnrolmentForm, _PHOTOS)))
async def enrol(request: Request, site: TheSite, actor: Admin, _: Queued) -> EnrolmentOut:
    """Enrol a person from 1 to 10 photos. Poor ones are skipped, each with its reason."""
    form, uploads = await read_form(request, EnrolmentForm, _PHOTOS)
    if not form.consent:
        raise Invalid("consent_required", "consent: the person must agree.", field="consent")
    person, confirmed = (
        enrolment.NewEmployee(form.id, form.name, form.badge),
        form.confirm_lookalike,
    )
    done = await run_in_threadpool(
        enrolment.enrol, site, actor, person, uploads["photos"], confirm_lookalike=confirmed
    )
    return EnrolmentOut.of(done.profile, verdicts=done.verdicts)


@router.get("")
def list_employees(
    site: TheSite,
    _: Admin,
    cursor: Cursor = None,
    limit: Limit = 100,
    needs_new_photos: bool | None = None,
) -> Listing[EmployeeOut]:
    page = employees.list_employees(site, cursor, limit, needs_new_photos)
    return Listing(items=[EmployeeOut.of(profile) for profile in page.items], next=page.next)


@router.get("/{employee_id}")
def get_employee(site: TheSite, _: Admin, employee_id: str) -> EmployeeOut:
    return EmployeeOut.of(employees.get_employee(site, employee_id))


@router.patch("/{employee_id}", openapi_extra=documented(json_content(EmployeeChanges)))
async def change_employee(
    request: Request, site: TheSite, actor: Admin, employee_id: str
) -> EmployeeOut:
    changes = (await read_json(request, EmployeeChanges)).model_dump(exclude_unset=True)
    profile = await run_in_threadpool(employees.update_employee, site, actor, employee_id, changes)
    return EmployeeOut.of(profile)


@router.delete("/{employee_id}", status_code=204)
def erase_employee(site: TheSite, actor: Admin, employee_id: str) -> None:
    """Erase the person and all their biometrics. Their events stay, and name nobody."""
    employees.erase_employee(site, actor, employee_id)


@router.post(
    "/{employee_id}/photos",
    status_code=201,
    openapi_extra=documented(form_content(PhotosForm, _PHOTOS)),
)
async def add_photos(
    request: Request, site: TheSite, actor: Admin, _: Queued, employee_id: str
) -> EnrolmentOut:
    """Each photo must match those already enrolled."""
    form, uploads = await read_form(request, PhotosForm, _PHOTOS)
    photos, confirmed = uploads["photos"], form.confirm_lookalike
    done = await run_in_threadpool(
        enrolment.add_photos, site, actor, employee_id, photos, confirm_lookalike=confirmed
    )
    return EnrolmentOut.of(done.profile, verdicts=done.verdicts)


@router.delete("/{employee_id}/photos/{photo_id}", status_code=204)
def delete_photo(site: TheSite, actor: Admin, employee_id: str, photo_id: str) -> None:
    enrolment.delete_photo(site, actor, employee_id, photo_id)


@router.delete("/{employee_id}/learned", status_code=204)
def forget_learned(site: TheSite, actor: Admin, employee_id: str) -> None:
    """Undo all that the template has learned at doors."""
    enrolment.forget_learned(site, actor, employee_id)
