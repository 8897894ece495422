"""Stored pictures: the frames that a site chose to keep, and one person's export."""

import io
import zipfile

import numpy as np
from sqlalchemy import select

from app.db.tables import ConfirmedFrame, Door, Employee, Event, KeptFrame, Photo
from app.policy.outcomes import Decision
from app.policy.roles import Caller
from app.services.audit import record_change
from app.services.employees import find_employee, profiles
from app.services.errors import NotFound
from app.services.events import EventFilter, all_events
from app.services.site import Site, Transaction, Write
from app.services.uploads import Upload

_KEPT_SIDE = 640


def small_copy(frame: Upload) -> bytes:
    """Encoded anew, so that it is bounded and carries no metadata."""
    image, buffer = frame.decode(), io.BytesIO()
    image.thumbnail((_KEPT_SIDE, _KEPT_SIDE))
    image.save(buffer, "JPEG", quality=80, comment=b"")
    return buffer.getvalue()


def keep_frame(write: Write, event: Event, jpeg: bytes) -> None:
    frame = KeptFrame(event_id=event.id, employee_uid=event.employee_uid, seen_at=write.now)
    frame.sealed = write.secret.seal(jpeg, "kept", event.id)
    write.db.add(frame)


def kept_frame(site: Site, caller: Caller, event_id: str) -> bytes:
    with site.writing() as write:
        if not (frame := write.db.get(KeptFrame, event_id)):
            raise NotFound("frame_not_found", "No frame is kept for this event.")
        record_change(write, caller, "frame_viewed", event=event_id)
        return write.secret.open(frame.sealed, "kept", event_id)


def enrolled_photo(site: Site, employee_id: str, photo_id: str) -> bytes:
    with site.writing() as write:
        who = find_employee(write.db, employee_id)
        for photo in who.photos:
            if photo.uid == photo_id:
                return _png(site, who, photo)
    raise NotFound("photo_not_found", "This employee has no photo with this id.")


def export_employee(site: Site, caller: Caller, employee_id: str) -> bytes:
    """A zip of what is held about one person."""

    def collect(tx: Transaction) -> tuple[dict[str, bytes], str]:
        who = find_employee(tx.db, employee_id)
        record_change(tx, caller, "employee_exported", employee=who)
        files = {"person.json": profiles(tx.db, [who])[0].model_dump_json(indent=2).encode()}
        files |= {f"photos/{photo.uid}.png": _png(site, who, photo) for photo in who.photos}
        return files | _embeddings(site, tx, who), who.uid

    (files, uid), buffer = site.in_transaction(collect), io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
        with archive.open("events.jsonl", "w") as log:
            for entries in all_events(site, EventFilter(kind="all", employee_id=employee_id)):
                log.writelines(entry.model_dump_json().encode() + b"\n" for entry in entries)
        # Grants only: any other frame may show a stranger who merely resembles them.
        theirs = select(Event.id, KeptFrame.sealed).join(KeptFrame, KeptFrame.event_id == Event.id)
        theirs = theirs.where(KeptFrame.employee_uid == uid, Event.decision == Decision.GRANT)
        with site.database.reading() as db:
            for id, sealed in db.execute(theirs):
                archive.writestr(f"frames/{id}.jpg", site.secret.open(sealed, "kept", id))
    return buffer.getvalue()


def _png(site: Site, who: Employee, photo: Photo) -> bytes:
    return site.vault.cipher(who).open(photo.sealed_crop, "crop", who.uid, photo.uid)


def _embeddings(site: Site, tx: Transaction, who: Employee) -> dict[str, bytes]:
    if not (own := site.vault.embeddings(tx.db, [who.uid], tx.memory.model.id).get(who.uid)):
        return {}
    doors = select(Door).join(ConfirmedFrame).where(ConfirmedFrame.employee_uid == who.uid)
    confirmed = [
        embedding
        for frames in (tx.memory.frames(tx.db, door) for door in set(tx.db.scalars(doors)))
        for embedding, uid in zip(frames.embeddings, frames.people, strict=True)
        if uid == who.uid
    ]
    buffer = io.BytesIO()
    np.savez(buffer, enrolled=own.enrolled, learned=own.learned, confirmed=np.array(confirmed))
    return {"embeddings.npz": buffer.getvalue()}
