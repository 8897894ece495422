"""Enrolling people and changing their photos. Each change is one transaction."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from pydantic import Field

from app.db.tables.people import Employee, Photo
from app.policy.rights import EVERYONE
from app.policy.roles import Caller
from app.services.audit.chain import record_change
from app.services.auth.keys import caller_name
from app.services.core.errors import Conflict, Invalid, NotFound
from app.services.core.fields import Id, Input, Name
from app.services.core.uploads import Upload
from app.services.people import employees, photo_checks, reception
from app.services.people.changes import EmployeeChanges, add_person, apply_changes
from app.services.people.erasure import remove_face
from app.services.people.lookalikes import link_lookalikes
from app.services.people.privacy import privacy_of
from app.services.recognition.engine import Engine, Transaction, retry_on_model_switch
from app.services.recognition.stored_templates import template_changed
from app.services.storage.store import Write
from ml.types import Floats

MAX_PHOTOS = 10


class MorePhotos(Input):
    confirm_lookalike: bool = Field(False, description="Enrol a face that resembles another's.")


class NewFace(MorePhotos):
    consent: bool = Field(False, description="The person agrees. Photos need it.", examples=[True])
    consent_version: Id | None = Field(None, description="By default the site's.", examples=["1"])


class NewEmployee(NewFace, EmployeeChanges):
    id: Id = Field(examples=["e17"])
    name: Name = Field(examples=["Employee 17"])


class ImportedEmployee(NewEmployee):
    pass


class Enrolment(employees.Profile):
    verdicts: list[photo_checks.Verdict] = Field(description="One for each photo sent, in order.")


@retry_on_model_switch
def enrol(
    engine: Engine,
    caller: Caller,
    person: NewEmployee,
    photos: list[Upload],
    dry_run: Callable[[Transaction, photo_checks.CheckedPhotos], None] | None = None,
) -> Enrolment:
    """If `dry_run` is given, it is called last, and nothing is committed."""
    if set(person.groups) - {EVERYONE}:
        employees.require_admin(caller, "put someone in a group")
    require_photos_with_consent(person, photos)
    pin_hash = engine.hasher.hash(person.pin) if person.pin else None
    loaded = engine.loaded
    found = (
        photo_checks.check_photos(engine, loaded.recogniser, photos)
        if photos
        else photo_checks.CheckedPhotos([], [])
    )
    with engine.transaction(loaded) as tx:
        employee = add_person(tx, person.id, person.name)
        apply_changes(tx, caller, employee, person, pin_hash, "employee_enrolled")
        if photos:
            record_consent(tx, caller, employee, person)
            begin_face(tx, caller, employee, found, person)
        done = store_photos(tx, employee, found)
        if dry_run:
            dry_run(tx, found)
            tx.db.rollback()
        return done


@retry_on_model_switch
def replace_face(
    engine: Engine, caller: Caller, employee_id: str, face: NewFace, photos: list[Upload]
) -> Enrolment:
    """Replace a person's face, or give them their first. The old photos need not match."""
    _require_consent(face)
    loaded = engine.loaded
    found = photo_checks.check_photos(engine, loaded.recogniser, photos)
    with engine.transaction(loaded) as tx:
        employee = employees.find_employee(tx.db, employee_id)
        reception.require_own(tx.db, caller, employee, "enrol a face for someone")
        if employee.consented_at or employee.declined_at:
            employees.require_admin(caller, "replace a face, or overrule someone who declined")
        remove_face(tx, employee)
        record_change(tx, caller, "face_replaced", employee=employee)
        record_consent(tx, caller, employee, face)
        begin_face(tx, caller, employee, found, face)
        done = store_photos(tx, employee, found)
    engine.store.scrub()
    return done


@retry_on_model_switch
def add_photos(
    engine: Engine, caller: Caller, employee_id: str, more: MorePhotos, photos: list[Upload]
) -> Enrolment:
    loaded = engine.loaded
    found = photo_checks.check_photos(engine, loaded.recogniser, photos)
    with engine.transaction(loaded) as tx:
        employee = employees.find_employee(tx.db, employee_id)
        return store_photos(tx, employee, extend_face(tx, caller, employee, found, more))


def extend_face(
    tx: Transaction,
    caller: Caller,
    who: Employee,
    found: photo_checks.CheckedPhotos,
    more: MorePhotos,
    *,
    make_room: bool = False,
) -> photo_checks.CheckedPhotos:
    """Returns the new photos, for `store_photos`. `make_room` lets them replace the oldest."""
    found, together = check_addition(tx, who, found, make_room=make_room)
    if (excess := len(together) - MAX_PHOTOS) > 0:
        oldest = [photo for photo in who.photos if not photo.is_learned][:excess]
        _remove(tx, caller, who, oldest, "photo_deleted")
        together = together[excess:]
    if found.usable:
        link_lookalikes(tx, caller, who, together, confirmed=more.confirm_lookalike)
        template_changed(tx, who)
        who.weak_match_rate = 0
        record_change(tx, caller, "photos_added", employee=who)
    return found


def check_addition(
    tx: Transaction,
    employee: Employee,
    found: photo_checks.CheckedPhotos,
    *,
    make_room: bool = False,
) -> tuple[photo_checks.CheckedPhotos, Floats]:
    """The photos that are new, and the embeddings of those and the enrolled ones together."""
    if not employee.consented_at:
        detail = "They have no face enrolled. An admin can give them one, with consent."
        raise Conflict("no_consent", detail)
    uid, model = employee.uid, tx.loaded.model
    if not (own := tx.vault.embeddings(tx.db, [uid], model.id).get(uid)):
        raise Conflict("template_damaged", "Their stored face is damaged. Replace it.")
    found = photo_checks.without_enrolled(found, photo_checks.enrolled_crops(tx, employee))
    if not found.usable:
        return found, own.enrolled
    if len(own.enrolled) + len(found.usable) > MAX_PHOTOS and not make_room:
        detail = f"{len(own.enrolled)} of {MAX_PHOTOS} are enrolled. Delete some first."
        raise Invalid("too_many_photos", detail, field="photos")
    photo_checks.require_same_person(found, own.enrolled, model)
    return found, np.concatenate([own.enrolled, found.embeddings])


def delete_photo(engine: Engine, caller: Caller, employee_id: str, photo_id: str) -> None:
    with engine.transaction() as tx:
        employee = employees.find_employee(tx.db, employee_id)
        photos = [photo for photo in employee.photos if photo.uid == photo_id]
        if not photos:
            raise NotFound("photo_not_found", "This employee has no photo with this id.")
        if all(photo.is_learned for photo in employee.photos if photo not in photos):
            raise Conflict("last_photo", "Add another photo first, or withdraw their consent.")
        _remove(tx, caller, employee, photos, "photo_deleted")
    engine.store.scrub()


def forget_learned(engine: Engine, caller: Caller, employee_id: str) -> None:
    """Delete the photos learned at doors, leaving only the enrolled ones."""
    with engine.transaction() as tx:
        employee = employees.find_employee(tx.db, employee_id)
        learned = [photo for photo in employee.photos if photo.is_learned]
        _remove(tx, caller, employee, learned, "template_reverted")
    engine.store.scrub()


def require_photos_with_consent(face: NewFace, photos: list[Upload]) -> None:
    """Both, or neither."""
    if photos:
        _require_consent(face)
    elif face.consent:
        detail = "send 1 to 10; or leave out consent, and invite them to take their own."
        raise Invalid("missing_photo", detail, field="photos")


def _require_consent(face: NewFace) -> None:
    if not face.consent:
        raise Invalid("consent_required", "the person must agree.", field="consent")


def record_consent(write: Write, caller: Caller, who: Employee, face: NewFace) -> None:
    """Consent that staff attest on someone's behalf."""
    version = face.consent_version or privacy_of(write.state).consent_version
    # An import shows nobody the notice.
    who.consent_version = None if isinstance(face, ImportedEmployee) else version
    who.consented_at, who.consent_recorded_by = write.now, caller_name(write.db, caller)
    record_change(write, caller, "consent_given", employee=who, version=who.consent_version)


def begin_face(
    tx: Transaction,
    caller: Caller,
    employee: Employee,
    found: photo_checks.CheckedPhotos,
    face: MorePhotos,
) -> None:
    employee.withdrawn_at = employee.declined_at = employee.face_expired_at = None
    template_changed(tx, employee)
    link_lookalikes(tx, caller, employee, found.embeddings, confirmed=face.confirm_lookalike)


def _remove(tx: Transaction, caller: Caller, who: Employee, photos: list[Photo], why: str) -> None:
    who.photos = [photo for photo in who.photos if photo not in photos]
    template_changed(tx, who)
    tx.mark_for_scrub()
    record_change(tx, caller, why, employee=who, photos=[photo.uid for photo in photos])


def store_photos(
    tx: Transaction, employee: Employee, found: photo_checks.CheckedPhotos
) -> Enrolment:
    verdicts = list(found.verdicts)
    for one in found.usable:
        photo = tx.vault.add_photo(employee, one.png, one.enrolled, tx.loaded.model.id, tx.now)
        verdicts[one.index] = replace(verdicts[one.index], photo_id=photo.uid)
    return Enrolment(**dict(employees.profiles(tx.db, [employee])[0]), verdicts=verdicts)
