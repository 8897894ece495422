"""The door frames stored with decisions, at a site that has chosen to keep them."""

import io

from app.db.tables.audit import Event, KeptFrame
from app.db.tables.people import Employee
from app.policy.outcomes import Decision
from app.policy.roles import Caller
from app.services.audit.chain import record_change
from app.services.core.errors import NotFound
from app.services.core.uploads import Upload
from app.services.storage.store import Store, Write

_KEPT_SIDE = 640


def small_copy(frame: Upload) -> bytes:
    """A small JPEG of the frame, re-encoded so that it carries no metadata."""
    image, buffer = frame.decode(), io.BytesIO()
    image.thumbnail((_KEPT_SIDE, _KEPT_SIDE))
    image.save(buffer, "JPEG", quality=80, comment=b"")
    return buffer.getvalue()


def keep_frame(write: Write, event: Event, jpeg: bytes) -> None:
    """File it under the badge's owner or the closest match, so it goes when their face does."""
    uid = event.employee_uid
    if uid and not ((who := write.db.get(Employee, uid)) and who.consented_at):
        return
    frame = KeptFrame(event_id=event.id, employee_uid=uid, seen_at=write.now)
    frame.sealed = write.secret.seal(jpeg, "kept", event.id)
    write.db.add(frame)


def settle_challenged(write: Write, answer: Event, badge_owner: Employee | None) -> None:
    """The answer to a challenge may show whose frame was kept, and that they have not consented."""
    if not (frame := write.db.get(KeptFrame, answer.challenge_id)):
        return
    if badge_owner and not badge_owner.consented_at:
        write.db.delete(frame)
        write.mark_for_scrub()
    elif answer.decision == Decision.GRANT:
        frame.employee_uid = answer.employee_uid


def kept_frame(store: Store, caller: Caller, event_id: str) -> bytes:
    with store.writing() as write:
        if not (frame := write.db.get(KeptFrame, event_id)):
            raise NotFound("frame_not_found", "No frame is kept for this event.")
        who = write.db.get(Employee, frame.employee_uid) if frame.employee_uid else None
        record_change(write, caller, "frame_viewed", employee=who, event=event_id)
        return write.secret.open(frame.sealed, "kept", event_id)
