"""Approving or rejecting what came through a link. Until then it opens nothing."""

from datetime import datetime, timedelta
from functools import partial

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, delete, func, select, update
from sqlalchemy.orm import Session

from app.db.crypto import DAMAGED
from app.db.tables.invitations import Invitation, Submission, SubmittedPhoto
from app.db.tables.people import Employee
from app.policy.roles import Caller, Role
from app.services.audit.chain import record_change
from app.services.core.errors import Conflict, Forbidden, NotFound
from app.services.core.paging import Order, Page
from app.services.people import enrolment
from app.services.people.employees import require_admin
from app.services.people.erasure import remove_face
from app.services.people.invitations.links import is_from_future, require_active
from app.services.people.photo_checks import CheckedPhotos, EnrolmentPhoto, Verdict
from app.services.people.reception import needs_second_person
from app.services.recognition.engine import Engine, retry_on_model_switch
from app.services.storage.store import Store, Write
from ml.recognition.recogniser import Recogniser
from ml.vision.align import FaceCrop

INVITEE = Caller("invitee", Role.ENROLLER)  # the holder of a link
LIFETIME = timedelta(days=30)


class Approval(enrolment.MorePhotos):
    replace: bool = Field(False, description="Erase the face that they have. For admins.")


class SubmissionInfo(BaseModel):
    id: str
    employee_id: str
    name: str
    submitted_at: datetime
    photos: int = Field(description="How many. They are numbered from 0.")
    is_pin: bool = Field(description="They declined, and chose a PIN.")
    has_face: bool


def list_submissions(
    store: Store, cursor: str | None, limit: int, employee_id: str | None = None
) -> Page[SubmissionInfo]:
    query = select(Submission).join(Employee)
    if employee_id:
        query = query.where(Employee.id == employee_id)
    counted = select(func.count()).select_from(SubmittedPhoto)
    with store.database.reading() as db:

        def info(one: Submission) -> SubmissionInfo:
            who = db.get_one(Employee, one.employee_uid)
            return SubmissionInfo(
                id=one.uid,
                employee_id=who.id,
                name=who.name,
                submitted_at=one.submitted_at,
                photos=db.scalars(counted.filter_by(submission_uid=one.uid)).one(),
                is_pin=one.pin_hash is not None,
                has_face=who.consented_at is not None,
            )

        page = Order(Submission.uid).page(query, cursor, limit, lambda q: db.scalars(q).all())
        return Page(list(map(info, page.items)), page.next, page.previous)


def submitted_photo(store: Store, submission_id: str, number: int) -> bytes:
    with store.writing() as write:
        crops = submitted_crops(write, *_find(write.db, submission_id))
    if not 0 <= number < len(crops):
        raise NotFound("photo_not_found", "No photo has this number.")
    return crops[number]


@retry_on_model_switch
def approve(
    engine: Engine, caller: Caller, submission_id: str, approval: Approval
) -> enrolment.Enrolment:
    """The photos become their first face, or are added to one that they match."""
    if approval.replace:
        require_admin(caller, "replace a face")
    loaded = engine.loaded
    with engine.store.writing() as write:
        crops = submitted_crops(write, *_find(write.db, submission_id))
    # Embedded only now, because the model may have been switched since.
    jobs = (partial(_embedded, loaded.recogniser, *numbered) for numbered in enumerate(crops))
    photos = [engine.workers.run(job) for job in jobs]
    found = CheckedPhotos(photos, [Verdict(one.index, None, True) for one in photos])
    with engine.transaction(loaded) as tx:
        submission, who = _find(tx.db, submission_id)
        require_active(tx, who)
        if who.consented_at and caller == INVITEE:
            raise Conflict("has_face", "A link changes no face without approval.")
        if (
            submission.pin_hash or not who.consented_at
        ):  # further photos must match, whoever sent them
            _require_second_person(tx, caller, submission, who)
        tx.db.delete(submission)
        tx.db.flush()
        if submission.pin_hash:
            _approve_pin(tx, caller, submission, who)
            return enrolment.store_photos(tx, who, found)
        if who.consented_at and approval.replace:
            remove_face(tx, who)
            record_change(tx, caller, "face_replaced", employee=who)
        if who.consented_at:
            found = enrolment.extend_face(tx, caller, who, found, approval, make_room=True)
        else:
            enrolment.begin_face(tx, caller, who, found, approval)
        who.consented_at, who.consent_version = submission.submitted_at, submission.consent_version
        who.notice_digest, who.consent_recorded_by = submission.notice_digest, None
        version, notice = who.consent_version, who.notice_digest
        record_change(tx, INVITEE, "consent_given", employee=who, version=version, notice=notice)
        record_change(tx, caller, "photos_approved", employee=who)
        done = enrolment.store_photos(tx, who, found)
    engine.store.scrub()
    return done


def _require_second_person(write: Write, caller: Caller, sent: Submission, who: Employee) -> None:
    if needs_second_person(write.db, who, sent.shown_to, None if caller == INVITEE else caller):
        detail = (
            "You were shown this link, or typed the address that it went to. "
            "An admin or another enroller must approve it."
        )
        raise Forbidden("second_person_needed", detail)


def _approve_pin(write: Write, caller: Caller, submission: Submission, who: Employee) -> None:
    if who.pin_hash or who.consented_at:
        raise Conflict("has_pin", "They have been given a PIN or a face since. Reject this.")
    who.pin_hash, who.declined_at = submission.pin_hash, submission.submitted_at
    record_change(write, caller, "pin_approved", employee=who)


def reject(store: Store, caller: Caller, submission_id: str) -> None:
    with store.writing() as write:
        submission, who = _find(write.db, submission_id)
        write.db.delete(submission)
        write.mark_for_scrub()
        record_change(write, caller, "photos_rejected", employee=who)
    store.scrub()


def is_unanswered(now: datetime) -> ColumnElement[bool]:
    return Submission.submitted_at < now - LIFETIME


def forget_unanswered(write: Write) -> None:
    """Delete photos that nobody approved in time, and links that expired long ago."""
    old = delete(Submission).where(is_unanswered(write.now))
    if write.db.scalars(old.returning(Submission.uid)).all():
        write.mark_for_scrub()
    write.db.execute(delete(Invitation).where(Invitation.expires_at < write.now - LIFETIME))
    too_early = update(Invitation).filter_by(closed_as=None).where(is_from_future(write.now))
    write.db.execute(too_early.values(closed_as="revoked"))  # or it would work again, later


def submitted_crops(write: Write, submission: Submission, who: Employee) -> list[bytes]:
    theirs = select(SubmittedPhoto).filter_by(submission_uid=submission.uid)
    try:
        cipher, context = write.vault.cipher(who), ("submitted", who.uid, submission.uid)
        return [
            cipher.open(photo.sealed_crop, *context, str(photo.number))
            for photo in write.db.scalars(theirs.order_by(SubmittedPhoto.number))
        ]
    except DAMAGED:
        detail = "These photos are damaged. Reject them, and invite the person again."
        raise Conflict("template_damaged", detail) from None


def _find(db: Session, submission_id: str) -> tuple[Submission, Employee]:
    if submission := db.get(Submission, submission_id):
        return submission, db.get_one(Employee, submission.employee_uid)
    raise NotFound("submission_not_found", "These photos no longer wait for approval.")


def _embedded(recogniser: Recogniser, index: int, png: bytes) -> EnrolmentPhoto:
    clean = recogniser.embed(crop := FaceCrop.from_png(png))
    return EnrolmentPhoto(index, png, clean, recogniser.embed.for_enrolment(crop, clean))
