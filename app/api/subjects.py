"""/v1/subjects: an admin's side of the CompreFace collection."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from app.api.bodies import Route, json_of
from app.api.callers import Admin, TheSite
from app.api.lists import Listing
from app.api.queues import Queued
from app.services.enrolment import Enrolment, NewEmployee
from app.services.fields import Name
from app.services.subjects import faces, names

router = APIRouter(prefix="/v1/subjects", tags=["Employees"], route_class=Route)


class SubjectCopy(NewEmployee):
    subject: Name = Field(examples=["e17"])


@router.get("")
def list_subjects(site: TheSite, _: Admin) -> Listing[str]:
    """The names that CompreFace clients have enrolled. They open no door."""
    return Listing(items=names.list_subjects(site))


@router.post("/copy", status_code=201)
def copy_subject(
    site: TheSite, caller: Admin, _: Queued, wanted: Annotated[SubjectCopy, json_of(SubjectCopy)]
) -> Enrolment:
    """Enrol an employee, with their consent, from a subject's newest ten photos."""
    return faces.copy_to_employee(site, caller, wanted.subject, wanted)
