"""A subject's photos."""

import uuid
from dataclasses import dataclass
from functools import partial

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.db.tables import Subject, SubjectFace
from app.policy.roles import Caller
from app.services.audit import record_change
from app.services.enrolment import MAX_PHOTOS, Enrolment, NewEmployee, enrol
from app.services.errors import NotFound
from app.services.memory import Memory
from app.services.site import Site, Write
from app.services.subjects import names
from app.services.subjects.collection import cipher_of
from app.services.subjects.looking import Look, only_face
from app.services.uploads import Upload
from ml.progress import track
from ml.types import Floats
from ml.vision.align import FaceCrop


@dataclass(frozen=True)
class Example:
    image_id: str
    subject: str


def no_such_image() -> NotFound:
    return NotFound("image_not_found", "No image has this id.")


def find_face(db: Session, image_id: str) -> SubjectFace:
    if face := db.get(SubjectFace, image_id.lower()):
        return face
    raise no_such_image()


def _seal_embedding(write: Write, face: SubjectFace, embedding: Floats, model_id: str) -> None:
    sealed = cipher_of(write.secret, face.subject).seal_array(embedding, face.uid, model_id)
    face.model_id, face.sealed = model_id, sealed
    names.touch(write, face.subject)


def add_face(site: Site, caller: Caller, name: str, photo: Upload, look: Look) -> Example:
    """The subject is created if it is new."""

    def attempt(memory: Memory) -> Example:
        seen = only_face(site, memory.recogniser, photo, look)
        if seen.fault:
            raise photo.refusal(seen.fault)
        crop, embed = seen.face.crop, memory.recogniser.embed
        png, embedding = site.workers.run(lambda: (crop.to_png(), embed.for_enrolment(crop)))
        with site.transaction(memory) as tx:
            subject = names.by_name(tx.db, name) or names.new_subject(tx, caller, name)
            names.require_room(tx.db, subject, more=1)
            face = SubjectFace(uid=str(uuid.uuid4()), subject=subject)
            face.sealed_crop = cipher_of(tx.secret, subject).seal(png, face.uid)
            _seal_embedding(tx, face, embedding, memory.model.id)
            face.number = tx.state.subjects_revision
            tx.db.add(face)
            record_change(tx, caller, "subject_face_added", subject=subject.uid)
            return Example(face.uid, subject.name)

    return site.with_model(attempt)


def list_faces(site: Site, name: str | None, start: int, count: int) -> tuple[list[Example], int]:
    """Oldest first, and how many there are in all."""
    query = select(SubjectFace.uid, Subject.name).join(Subject)
    with site.database.reading() as db:
        if name:
            subject = names.by_name(db, name)
            query = query.where(Subject.uid == (subject.uid if subject else ""))
        rows = db.execute(query.order_by(SubjectFace.number).offset(start).limit(count))
        total = db.scalars(select(func.count()).select_from(query.subquery())).one()
        return [Example(*row) for row in rows], total


def delete_faces(site: Site, caller: Caller, image_ids: list[str]) -> list[Example]:
    """Those that were there."""
    with site.writing() as write:
        wanted = SubjectFace.uid.in_([one.lower() for one in image_ids])
        faces = write.db.scalars(select(SubjectFace).where(wanted)).all()
        for face in faces:
            names.touch(write, face.subject)
            write.db.delete(face)
        if faces:
            names.note_erasure(write, caller, "subject_faces_deleted", faces=[f.uid for f in faces])
    site.scrub()
    return [Example(face.uid, face.subject.name) for face in faces]


def _png(site: Site, face: SubjectFace) -> bytes:
    return cipher_of(site.secret, face.subject).open(face.sealed_crop, face.uid)


def stored_crop(site: Site, image_id: str) -> bytes | None:
    with site.database.snapshot() as db:
        face = db.get(SubjectFace, image_id.lower())
        return _png(site, face) if face else None


def copy_to_employee(site: Site, caller: Caller, name: str, person: NewEmployee) -> Enrolment:
    """An ordinary enrolment from their newest photos. The two are not linked afterwards."""
    with site.database.snapshot() as db:
        faces = names.find_subject(db, name).faces[-MAX_PHOTOS:]
        photos = [Upload(_png(site, face), "photos", n, face.uid) for n, face in enumerate(faces)]
    return enrol(site, caller, person, photos)


def embed_stale_faces(site: Site) -> None:
    """After a switch of model. Until then, their subjects match nobody."""

    def embed(uid: str, memory: Memory) -> None:
        if png := stored_crop(site, uid):
            embedding = memory.recogniser.embed.for_enrolment(FaceCrop.from_png(png))
            with site.transaction(memory) as tx:
                if face := tx.db.get(SubjectFace, uid):
                    _seal_embedding(tx, face, embedding, memory.model.id)

    with site.database.reading() as db:
        has_faces = db.scalar(select(SubjectFace.uid).limit(1))
    if has_faces:
        stale = select(SubjectFace.uid)
        uids = site.in_transaction(
            lambda tx: tx.db.scalars(stale.where(SubjectFace.model_id != tx.memory.model.id)).all()
        )
        for uid in track(uids, "Embedding subjects") if uids else ():
            site.with_model(partial(embed, uid))
