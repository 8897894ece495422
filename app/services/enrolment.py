"""Enrolling people and changing their photos, all or nothing."""

from dataclasses import dataclass, replace

import numpy as np
from sqlalchemy import select

from app.db.tables import Employee, Lookalike, Photo, new_uid
from app.policy.matching import face_threshold
from app.services.audit import record_change
from app.services.employees import Profile, find_employee, profiles, require_free_badge
from app.services.errors import Conflict, Invalid, NotFound
from app.services.memory import Memory
from app.services.portraits import Portraits, Verdict, examine, require_same_person
from app.services.site import Site, Transaction
from app.services.uploads import Upload
from ml.matching.scores import cautious
from ml.types import Floats

MAX_PHOTOS = 10
_LOOKALIKE_RATE = 1e-4  # of new people who are wrongly taken for someone enrolled


@dataclass(frozen=True)
class NewEmployee:
    id: str
    name: str
    badge: str | None


@dataclass(frozen=True)
class Enrolment:
    profile: Profile
    verdicts: list[Verdict]


def enrol(
    site: Site, actor: str, person: NewEmployee, photos: list[Upload], *, confirm_lookalike: bool
) -> Enrolment:
    def attempt(memory: Memory) -> Enrolment:
        found = examine(site, memory.recogniser, photos)
        with site.transaction(memory) as tx:
            if tx.db.scalar(select(Employee.uid).where(Employee.id == person.id)):
                raise Conflict(
                    "employee_exists", "id: an employee already has this id.", field="id"
                )
            require_free_badge(tx.db, person.badge)
            employee = Employee(uid=new_uid(), id=person.id, name=person.name, badge=person.badge)
            employee.consented_at, employee.revision = tx.now, tx.next_revision()
            employee.wrapped_key = site.vault.master.new_wrapped_key(employee.uid)
            tx.db.add(employee)
            _link_lookalikes(tx, actor, employee, found.embeddings, confirmed=confirm_lookalike)
            record_change(tx.db, tx.now, actor, "employee_enrolled", employee_uid=employee.uid)
            return _store(site, tx, employee, found)

    return site.with_model(attempt)


def add_photos(
    site: Site, actor: str, employee_id: str, photos: list[Upload], *, confirm_lookalike: bool
) -> Enrolment:
    def attempt(memory: Memory) -> Enrolment:
        found = examine(site, memory.recogniser, photos)
        with site.transaction(memory) as tx:
            employee = find_employee(tx.db, employee_id)
            uid = employee.uid
            enrolled = site.vault.embeddings(tx.db, [uid], memory.model.id)[uid].enrolled
            if len(enrolled) + len(found.usable) > MAX_PHOTOS:
                detail = f"photos: {len(enrolled)} of {MAX_PHOTOS} are enrolled. Delete some first."
                raise Invalid("too_many_photos", detail, field="photos")
            require_same_person(found, enrolled, memory.model)
            together = np.concatenate([enrolled, found.embeddings])
            _link_lookalikes(tx, actor, employee, together, confirmed=confirm_lookalike)
            employee.revision, employee.struggle = tx.next_revision(), 0
            record_change(tx.db, tx.now, actor, "photos_added", employee_uid=uid)
            return _store(site, tx, employee, found)

    return site.with_model(attempt)


def delete_photo(site: Site, actor: str, employee_id: str, photo_id: str) -> None:
    def delete(tx: Transaction) -> None:
        employee = find_employee(tx.db, employee_id)
        photos = [photo for photo in employee.photos if photo.uid == photo_id]
        if not photos:
            raise NotFound("photo_not_found", "This employee has no photo with this id.")
        if all(photo.is_learned for photo in employee.photos if photo not in photos):
            raise Conflict("last_photo", "Add another photo first, or delete the employee.")
        _remove(tx, actor, employee, photos, "photo_deleted")

    site.in_transaction(delete)
    site.database.scrub()


def forget_learned(site: Site, actor: str, employee_id: str) -> None:
    """Return a template to its enrolment."""

    def forget(tx: Transaction) -> None:
        employee = find_employee(tx.db, employee_id)
        learned = [photo for photo in employee.photos if photo.is_learned]
        _remove(tx, actor, employee, learned, "template_reverted")

    site.in_transaction(forget)
    site.database.scrub()


def _remove(tx: Transaction, actor: str, employee: Employee, photos: list[Photo], why: str) -> None:
    employee.photos = [photo for photo in employee.photos if photo not in photos]
    employee.revision = tx.next_revision()
    record_change(tx.db, tx.now, actor, why, employee_uid=employee.uid)


def _store(site: Site, tx: Transaction, employee: Employee, found: Portraits) -> Enrolment:
    verdicts = list(found.verdicts)
    for one in found.usable:
        photo = site.vault.add_photo(employee, one.png, one.enrolled, tx.memory.model.id, tx.now)
        verdicts[one.index] = replace(verdicts[one.index], photo_id=photo.uid)
    return Enrolment(profiles(tx.db, [employee])[0], verdicts)


def _link_lookalikes(
    tx: Transaction, actor: str, employee: Employee, embeddings: Floats, *, confirmed: bool
) -> None:
    gallery, tail = tx.memory.gallery, tx.memory.panel.tail
    found = gallery.search(tx.memory.model.scorer.templates([embeddings]))
    is_alike = cautious(found.scores) >= face_threshold(tail, _LOOKALIKE_RATE, len(gallery))
    known = tx.db.scalars(select(Lookalike.other_uid).where(Lookalike.employee_uid == employee.uid))
    alike = {uid for uid, flag in zip(found.people, is_alike, strict=True) if flag}
    alike -= {employee.uid, *known}
    if alike and not confirmed:
        ids = sorted(tx.db.scalars(select(Employee.id).where(Employee.uid.in_(alike))))
        detail = (
            f"photos: this face is already enrolled as {', '.join(ids)}. If they are different "
            "people, send confirm_lookalike=true: each will then need their badge."
        )
        raise Conflict("lookalike", detail, field="photos", lookalikes=ids)
    for other in alike:
        for one, another in ((employee.uid, other), (other, employee.uid)):
            tx.db.add(Lookalike(employee_uid=one, other_uid=another))
            record_change(tx.db, tx.now, actor, "lookalike_confirmed", employee_uid=one)
