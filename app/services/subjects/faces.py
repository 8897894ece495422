"""A subject's photos."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.db.crypto import DAMAGED
from app.db.tables.subjects import Subject, SubjectFace
from app.policy.roles import Caller
from app.services.audit.chain import record_change
from app.services.core.errors import NotFound
from app.services.core.uploads import Upload
from app.services.people.enrolment import MAX_PHOTOS, Enrolment, NewEmployee, enrol
from app.services.recognition.engine import Engine, retry_on_model_switch
from app.services.recognition.subject_gallery import cipher_of
from app.services.storage.store import Store, Write
from app.services.subjects import names
from app.services.subjects.detection import DetectionOptions, only_face
from ml.progress import track
from ml.types import Floats
from ml.vision.align import FaceCrop


@dataclass(frozen=True)
class StoredFace:
    image_id: str
    subject: str


def no_such_image(*, is_damaged: bool = False) -> NotFound:
    damaged = "This image is damaged. Delete it, and add it again."
    return NotFound("image_not_found", damaged if is_damaged else "No image has this id.")


def find_face(db: Session, image_id: str) -> SubjectFace:
    if face := db.get(SubjectFace, image_id.lower()):
        return face
    raise no_such_image()


def _seal_embedding(write: Write, face: SubjectFace, embedding: Floats, model_id: str) -> None:
    sealed = cipher_of(write.secret, face.subject).seal_array(embedding, face.uid, model_id)
    face.model_id, face.sealed = model_id, sealed
    names.touch(write, face.subject)


@retry_on_model_switch
def add_face(
    engine: Engine, caller: Caller, name: str, photo: Upload, options: DetectionOptions
) -> StoredFace:
    """Add a photo to a subject, creating the subject if it is new."""
    loaded = engine.loaded
    detected = only_face(engine, loaded.recogniser, photo, options)
    recogniser, crop = loaded.recogniser, detected.face.crop
    reading = engine.workers.run(partial(recogniser.read_face, detected.face))
    if fault := reading.door_fault or reading.enrolment_doubt:
        raise photo.refusal(fault)
    png, embedding = engine.workers.run(
        lambda: (crop.to_png(), recogniser.embed.for_enrolment(crop, reading.embedding))
    )
    with engine.transaction(loaded) as tx:
        subject = names.by_name(tx.db, name) or names.new_subject(tx, caller, name)
        names.require_room(tx.db, subject, more=1)
        face = SubjectFace(uid=str(uuid.uuid4()), subject=subject)
        face.sealed_crop = cipher_of(tx.secret, subject).seal(png, face.uid)
        _seal_embedding(tx, face, embedding, loaded.model.id)
        face.number = tx.state.subjects_revision
        tx.db.add(face)
        record_change(tx, caller, "subject_face_added", subject=subject.uid)
        return StoredFace(face.uid, subject.name)


def list_faces(
    store: Store, name: str | None, skip: int, most: int
) -> tuple[list[StoredFace], int]:
    """A page of stored faces, oldest first, and the total count."""
    query = select(SubjectFace.uid, Subject.name).join(Subject)
    with store.database.reading() as db:
        if name:
            subject = names.by_name(db, name)
            query = query.where(Subject.uid == (subject.uid if subject else ""))
        rows = db.execute(query.order_by(SubjectFace.number).offset(skip).limit(most))
        total = db.scalars(select(func.count()).select_from(query.subquery())).one()
        return [StoredFace(*row) for row in rows], total


def delete_faces(store: Store, caller: Caller, image_ids: list[str]) -> list[StoredFace]:
    """Delete faces by id, and return those that existed."""
    with store.writing() as write:
        wanted = SubjectFace.uid.in_([one.lower() for one in image_ids])
        faces = write.db.scalars(select(SubjectFace).where(wanted)).all()
        for face in faces:
            names.touch(write, face.subject)
            write.db.delete(face)
        if faces:
            names.note_erasure(write, caller, "subject_faces_deleted", faces=[f.uid for f in faces])
    store.scrub()
    return [StoredFace(face.uid, face.subject.name) for face in faces]


def _png(store: Store, face: SubjectFace) -> bytes | None:
    """None if it is damaged."""
    with suppress(*DAMAGED):
        return cipher_of(store.secret, face.subject).open(face.sealed_crop, face.uid)
    return None


def stored_crop(store: Store, image_id: str) -> bytes | None:
    with store.database.snapshot() as db:
        face = db.get(SubjectFace, image_id.lower())
        return _png(store, face) if face else None


def copy_to_employee(engine: Engine, caller: Caller, name: str, person: NewEmployee) -> Enrolment:
    """Enrol an employee from a subject's newest photos. The two are not linked afterwards."""
    with (store := engine.store).database.snapshot() as db:
        faces = names.find_subject(db, name).faces[-MAX_PHOTOS:]
        whole = [(face.uid, png) for face in faces if (png := _png(store, face))]
    photos = [Upload(png, "photos", n, uid) for n, (uid, png) in enumerate(whole)]
    return enrol(engine, caller, person, photos)


def embed_stale_faces(engine: Engine) -> None:
    """Embed subjects' photos with the current model. After a switch, none match until then."""
    with engine.store.database.reading() as db:
        if not db.scalar(select(SubjectFace.uid).limit(1)):
            return
    with engine.transaction() as tx:
        stale = select(SubjectFace.uid).where(SubjectFace.model_id != tx.loaded.model.id)
        uids = tx.db.scalars(stale).all()
    with ThreadPoolExecutor(engine.store.settings.threads) as pool:
        list(track(pool.map(partial(_embed_again, engine), uids), "Embedding subjects", len(uids)))


@retry_on_model_switch
def _embed_again(engine: Engine, uid: str) -> None:
    if png := stored_crop(engine.store, uid):
        loaded = engine.loaded
        embedding = loaded.recogniser.embed.for_enrolment(FaceCrop.from_png(png))
        with engine.transaction(loaded) as tx:
            if face := tx.db.get(SubjectFace, uid):
                _seal_embedding(tx, face, embedding, loaded.model.id)
