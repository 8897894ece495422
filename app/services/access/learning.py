"""After a grant, update the door's calibration and the person's template."""

from datetime import timedelta

from sqlalchemy import delete, select

from app.db.tables.access import ConfirmedFrame
from app.db.tables.doors import Door
from app.db.tables.people import Employee
from app.policy import outcomes
from app.policy.clock import is_running
from app.policy.doors import DEFAULT_RATES, Mode
from app.policy.matching import face_threshold
from app.policy.roles import Caller
from app.policy.visits.verdicts import Verdict
from app.services.audit.chain import record_change
from app.services.recognition.engine import Transaction
from app.services.recognition.stored_templates import template_changed
from ml.matching.scores import score_table
from ml.types import Floats

_INTERVAL = timedelta(hours=20)  # once a working day
_FRAMES_A_PERSON = 3
_FRAMES_A_DOOR = 300
_LEARNED_PHOTOS = 5
_LEARNING_RATE = 1e-7  # the false match rate that a frame must meet to join a template
# Badge and PIN stood in for the face, but new photos would not have helped.
_NOT_THEIR_PHOTOS = (
    *(outcomes.FACE_REQUIRED.reason, outcomes.NO_FACE.reason, outcomes.STALE_FRAME.reason),
    *(outcomes.REPEATED_FRAME.reason, outcomes.LIVENESS_UNAVAILABLE.reason, "exempt"),
)


def weak_match_rate(tx: Transaction, door: Door, who: Employee, grant: Verdict) -> float:
    """With this grant, the share of their matches too weak to open a default door alone."""
    if (score := grant.match.score) is None:
        needs_photos = grant.without_face and grant.without_face not in _NOT_THEIR_PHOTOS
        return 1 if needs_photos else who.weak_match_rate
    impostors, people = tx.loaded.impostors(tx.db, door), len(tx.loaded.gallery)
    is_weak = score < face_threshold(impostors, DEFAULT_RATES[Mode.FACE], people)
    return round(0.75 * who.weak_match_rate + 0.25 * is_weak, 3)


def keep_confirmed_frame(tx: Transaction, door: Door, who: Employee, embedding: Floats) -> None:
    at_door = select(ConfirmedFrame).filter_by(door_uid=door.uid)
    at_door = at_door.order_by(ConfirmedFrame.seen_at.desc())
    own = tx.db.scalars(at_door.filter_by(employee_uid=who.uid)).all()
    if len(own) >= _FRAMES_A_PERSON:
        if is_running(own[0].seen_at, _INTERVAL, tx.now):
            return
        tx.db.delete(own[-1])
    surplus = at_door.with_only_columns(ConfirmedFrame.uid).offset(_FRAMES_A_DOOR - 1)
    tx.db.execute(delete(ConfirmedFrame).where(ConfirmedFrame.uid.in_(surplus)))
    frame = ConfirmedFrame(employee_uid=who.uid, door_uid=door.uid, seen_at=tx.now)
    context = ("frame", who.uid, door.uid, tx.loaded.model.id)
    frame.sealed = tx.vault.cipher(who).seal_array(embedding, *context)
    tx.db.add(frame)
    door.frames_revision += 1


def adapt_template(
    tx: Transaction, door: Door, who: Employee, embedding: Floats, crop_png: bytes, caller: Caller
) -> None:
    """Add a live, badge-confirmed frame to a template. It must match the enrolled photos alone."""
    learned = [photo for photo in who.photos if photo.is_learned]
    if learned and is_running(learned[-1].added_at, _INTERVAL, tx.now):
        return
    model, frame = tx.loaded.model, embedding[None]
    if not (own := tx.vault.embeddings(tx.db, [who.uid], model.id).get(who.uid)):
        return
    enrolled = own.enrolled
    score = score_table(model.scorer.probes(frame), model.scorer.templates([enrolled]))[0, 0]
    if score < tx.loaded.impostors(tx.db, door).threshold(_LEARNING_RATE):
        return
    tx.vault.add_photo(who, crop_png, frame[0], model.id, tx.now, is_learned=True)
    if len(learned) >= _LEARNED_PHOTOS:
        who.photos.remove(learned[0])
    template_changed(tx, who)
    record_change(tx, caller, "template_learned", employee=who, door_id=door.id)
