"""What the holder of a link can do. Nothing here looks at anyone's enrolled face."""

from contextlib import suppress
from dataclasses import dataclass

from pydantic import Field
from sqlalchemy import delete

from app.db.tables.base import new_uid
from app.db.tables.invitations import Submission, SubmittedPhoto
from app.db.tables.people import Employee, Notice
from app.db.tables.site import SiteState
from app.services.audit.chain import record_change
from app.services.core.edits import digest
from app.services.core.errors import Conflict, Invalid, Refusal
from app.services.core.fields import Input, Pin
from app.services.core.uploads import Upload
from app.services.people.changes import close_invitations
from app.services.people.invitations.approvals import INVITEE, Approval, approve
from app.services.people.invitations.links import invited_by, shown_to
from app.services.people.photo_checks import check_photos
from app.services.people.privacy import Privacy, privacy_of
from app.services.people.reception import needs_second_person
from app.services.recognition.engine import Engine
from app.services.storage.store import Store, Write

MAX_PHOTOS, MAX_PHOTO_BYTES = 5, 8 * 2**20


class Agreement(Input):
    consent: bool = False
    notice: str = Field(max_length=64, description="The digest of the notice that they read.")


class Declining(Input):
    pin: Pin = None
    pin_again: Pin = None


@dataclass(frozen=True)
class Invitee:
    uid: str
    name: str
    has_face: bool
    has_pin: bool
    has_badge: bool
    notice: str
    notice_digest: str


def open_link(store: Store, token: str) -> Invitee:
    with store.database.reading() as db:
        who = invited_by(db, store.secret, token, store.now())
        privacy = privacy_of(db.get_one(SiteState, 1))
    face, pin, badge = map(bool, (who.consented_at, who.pin_hash, who.badge))
    return Invitee(who.uid, who.name, face, pin, badge, privacy.consent_notice, _digest(privacy))


def submit(engine: Engine, token: str, agreement: Agreement, photos: list[Upload]) -> None:
    """Use the link up, and keep the photos for approval. A refusal leaves it working."""
    if not agreement.consent:
        raise Invalid("consent_required", "tick the box if you agree.", field="consent")
    found = check_photos(engine, engine.loaded.recogniser, photos)
    with engine.store.writing() as write:
        db, privacy = write.db, privacy_of(write.state)
        who = invited_by(db, write.secret, token, write.now)
        if agreement.notice != _digest(privacy):
            raise Conflict("notice_changed", "The notice has changed. Reload, and read it again.")
        db.merge(Notice(digest=agreement.notice, text=privacy.consent_notice))
        submission = _add_submission(write, who, token)
        cipher, uid = write.vault.cipher(who), submission.uid
        for number, photo in enumerate(found.usable):
            sealed = cipher.seal(photo.png, "submitted", who.uid, uid, str(number))
            db.add(SubmittedPhoto(submission_uid=uid, number=number, sealed_crop=sealed))
        close_invitations(write, who, "used")
        record_change(write, INVITEE, "invitation_used", employee=who, answer="agreed")
    if not privacy.approve_photos:
        with suppress(Refusal):  # then it waits, and the link's holder is not told why
            approve(engine, INVITEE, uid, Approval())


def decline(engine: Engine, token: str, answer: Declining) -> bool:
    """Returns whether their PIN works at once. If not, it waits for approval.

    A link replaces no PIN and erases no face, since it may be in the wrong hands.
    """
    if answer.pin != answer.pin_again:
        raise Invalid("invalid_field", "the two PINs differ.", field="pin")
    pin_hash = engine.hasher.hash(answer.pin) if answer.pin else None
    with engine.store.writing() as write:
        who = invited_by(write.db, write.secret, token, write.now)
        if who.consented_at:
            raise Conflict("has_face", "Your face is enrolled. Ask the sender to erase it.")
        if who.pin_hash and pin_hash:
            raise Conflict("has_pin", "You have a PIN already. Ask the sender to change it.")
        if not (who.pin_hash or pin_hash):
            raise Invalid("invalid_field", "choose 4 to 12 digits.", field="pin")
        waits = bool(pin_hash) and needs_second_person(
            write.db, who, shown_to(write.db, who, token), None
        )
        if waits:
            _add_submission(write, who, token).pin_hash = pin_hash
        else:
            _drop_submission(write, who)
            who.pin_hash, who.declined_at = who.pin_hash or pin_hash, write.now
        close_invitations(write, who, "used")
        record_change(write, INVITEE, "invitation_used", employee=who, answer="declined")
    return not waits


def _add_submission(write: Write, who: Employee, token: str) -> Submission:
    _drop_submission(write, who)
    privacy = privacy_of(write.state)
    submission = Submission(uid=new_uid(), employee_uid=who.uid, submitted_at=write.now)
    submission.consent_version, submission.notice_digest = privacy.consent_version, _digest(privacy)
    submission.shown_to = shown_to(write.db, who, token)
    write.db.add(submission)
    write.db.flush()
    return submission


def _drop_submission(write: Write, who: Employee) -> None:
    theirs = delete(Submission).filter_by(employee_uid=who.uid)
    if write.db.scalar(theirs.returning(Submission.uid)):
        write.mark_for_scrub()


def _digest(privacy: Privacy) -> str:
    return digest([privacy.consent_version, privacy.consent_notice])
