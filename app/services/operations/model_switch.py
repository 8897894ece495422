"""Moving a site to another model while it keeps serving."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from app.db.crypto import DAMAGED
from app.db.tables.access import ConfirmedFrame
from app.db.tables.doors import Door
from app.db.tables.people import Embedding, Employee, Photo, Template
from app.db.tables.site import SiteState
from app.policy.roles import HOST
from app.services.audit.chain import record_change
from app.services.doors.visits import forget_faces
from app.services.people.lookalikes import link_all_lookalikes
from app.services.recognition.engine import Engine
from app.services.storage.models import built_in_models, checksum_of
from app.services.storage.store import Store, Write
from app.services.subjects.faces import embed_stale_faces
from app.settings import Settings
from ml.matching.calibration import ENOUGH_PEOPLE
from ml.models.model_file import parse_model
from ml.models.shipped import model_path
from ml.progress import track
from ml.recognition.recogniser import Recogniser
from ml.types import Floats, InputError, PhotoError
from ml.vision.align import FaceCrop

_PHOTOS_A_WRITE = 16


@dataclass(frozen=True)
class Switch:
    model_id: str
    lookalikes: list[tuple[str, str]]  # pairs of ids that the earlier model told apart
    need_photos: list[str]  # ids of people with a photo that this model would not enrol


def use_model(engine: Engine, path: Path, *, force: bool = False) -> Switch:
    """Embed every stored crop beside the old embeddings, then switch in one commit."""
    store, data = engine.store, path.read_bytes()
    model, need_photos = parse_model(data, str(path)), set[str]()
    if (people := model.calibration.people) < ENOUGH_PEOPLE and not force:
        raise InputError(
            f"{path} was calibrated on {people} people, and a door's rate needs {ENOUGH_PEOPLE}. "
            "Train on more, or check it with `postern evaluate` and run "
            "`postern model use --force`."
        )
    recogniser = Recogniser(model, store.settings.model_dir, store.settings.device)
    recogniser.embed.warm_up()
    while True:
        _carry_door_calibration(engine)
        with store.writing() as write:
            # Checked under the lock that enrolment takes, so no newcomer is missed.
            if not (waiting := _unembedded(write.db, model.id)):
                _commit_switch(write, data, model.id)
                break
        need_photos |= _embed_all(store, recogniser, waiting)
    lookalikes = link_all_lookalikes(engine)
    embed_stale_faces(engine)
    store.scrub()
    return Switch(model.id, lookalikes, sorted(need_photos))


def model_at_start(settings: Settings, checksum: str) -> Path | None:
    """The model that a start would move a site to, from the one with this checksum."""
    if not settings.model:
        return None
    wanted = model_path(settings.model)
    return None if checksum_of(wanted.read_bytes()) == checksum else wanted


def follow_settings(engine: Engine) -> None:
    """At start-up, switch to POSTERN_MODEL."""
    with engine.store.database.reading() as db:
        checksum = db.scalars(select(SiteState.model_checksum)).one()
    if wanted := model_at_start(engine.store.settings, checksum):
        use_model(engine, wanted, force=True)  # refusing here would keep every door shut


def _carry_door_calibration(engine: Engine) -> None:
    """Confirmed frames have no crop to embed again, so each door keeps what they showed."""
    with engine.store.database.reading() as db:
        uids = db.scalars(select(ConfirmedFrame.door_uid).distinct()).all()
    for uid in uids:
        with engine.transaction() as tx:
            if door := tx.db.get(Door, uid):
                at_door = tx.loaded.impostors(tx.db, door)
                door.carried_shift = at_door.shift_from(tx.loaded.cohort.impostors)


def _commit_switch(write: Write, data: bytes, model_id: str) -> None:
    db, state, checksum = write.db, write.state, checksum_of(data)
    if state.model_checksum != checksum:
        # Any other file is kept in the database, so that every process can load it.
        state.model_file = None if checksum in built_in_models() else data
        state.model_checksum = checksum
        db.execute(delete(ConfirmedFrame))
        db.execute(delete(Template))
        forget_faces(db)
        record_change(write, HOST, "model_switched", model=model_id)
    db.execute(delete(Embedding).where(Embedding.model_id != model_id))
    write.mark_for_scrub()


def _unembedded(db: Session, model_id: str) -> Sequence[str]:
    done = Photo.embeddings.any(Embedding.model_id == model_id)
    return db.scalars(select(Photo.uid).where(~done)).all()


def _embed_all(store: Store, recogniser: Recogniser, uids: Sequence[str]) -> set[str]:
    batches = [uids[at : at + _PHOTOS_A_WRITE] for at in range(0, len(uids), _PHOTOS_A_WRITE)]
    pool = ThreadPoolExecutor(store.settings.threads)
    try:
        found = pool.map(partial(_embed_photos, store, recogniser), batches)
        return set().union(*track(found, "Embedding photos", len(batches)))
    finally:
        pool.shutdown(cancel_futures=True)


def _embed_photos(store: Store, recogniser: Recogniser, uids: Sequence[str]) -> set[str]:
    """Returns the ids of those who need new photos, and marks them."""
    query = select(Employee, Photo.uid, Photo.sealed_crop, Photo.is_learned).join(Employee.photos)
    with store.writing() as write:  # so that the encryption key is the current one
        rows = write.db.execute(query.where(Photo.uid.in_(uids))).all()
        crops = []
        for who, uid, sealed, is_learned in rows:
            try:
                crops.append((uid, write.vault.crop(who, uid, sealed), is_learned))
            except DAMAGED:  # an embedding that cannot be opened shuts out this person alone
                write.db.merge(Embedding(photo_uid=uid, model_id=recogniser.model.id, sealed=b""))
    embedded = {uid: _embed(recogniser, crop, is_learned) for uid, crop, is_learned in crops}
    need_photos = set()
    with store.writing() as write:  # some may have been erased meanwhile
        remaining = select(Employee, Photo.uid).join(Employee.photos).where(Photo.uid.in_(embedded))
        for who, uid in write.db.execute(remaining).all():
            embedding, is_trusted = embedded[uid]
            write.db.merge(write.vault.embedding_row(who, uid, embedding, recogniser.model.id))
            if not is_trusted:
                who.weak_match_rate = 1
                need_photos.add(who.id)
    return need_photos


def _embed(recogniser: Recogniser, crop: FaceCrop, is_learned: bool) -> tuple[Floats, bool]:
    """The embedding, and whether it can be trusted. An earlier model had other checks."""
    is_trusted = True
    if recogniser.model.gate:
        with suppress(PhotoError):
            reading = recogniser.read(crop.image, "central")
            is_trusted = not reading.enrolment_doubt
            crop = reading.face.crop if reading.face.quarter_turns else crop
    embed = recogniser.embed if is_learned else recogniser.embed.for_enrolment
    return embed(crop), is_trusted
