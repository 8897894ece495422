"""Faces that wait for a badge or a PIN, and badges that wait for their PIN."""

from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from app.db.tables import Challenge, Door, Event
from app.services.errors import NotFound
from app.services.sighting import Sighting
from app.services.site import Transaction

CHALLENGE_WINDOW = timedelta(seconds=20)


def open_challenge(tx: Transaction, door: Door, event: Event, face: Sighting | None) -> None:
    challenge = Challenge(event_id=event.id, door_uid=door.uid, employee_uid=event.employee_uid)
    challenge.expires_at = tx.now + CHALLENGE_WINDOW
    if face:
        context = ("challenge", event.id, tx.memory.model.id)
        challenge.sealed = tx.secret.seal(face.to_bytes(), *context)
    tx.db.add(challenge)


def take_challenge(
    tx: Transaction, door: Door, event_id: str, *, is_repeat: bool
) -> Challenge | None:
    """Once. None if it was answered already, or too long ago."""
    challenge = tx.db.get(Challenge, event_id)
    if challenge is None or challenge.door_uid != door.uid:
        asked = select(Event.number).filter_by(id=event_id, door_id=door.id, decision="challenge")
        if tx.db.scalar(asked) is None:
            raise NotFound("challenge_not_found", "This door has no challenge with this id.")
        return None
    if challenge.expires_at < tx.now or (challenge.is_answered and not is_repeat):
        return None
    challenge.is_answered = True
    return challenge


def challenged_face(tx: Transaction, challenge: Challenge) -> Sighting | None:
    if challenge.sealed is None:
        return None
    context = ("challenge", challenge.event_id, tx.memory.model.id)
    return Sighting.from_bytes(tx.secret.open(challenge.sealed, *context))


def forget_all_challenges(db: Session) -> None:
    db.execute(delete(Challenge))
