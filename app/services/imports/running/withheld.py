"""A new PIN or photo for someone enrolled. An import applies neither, and must say so."""

from contextlib import suppress
from functools import partial

from app.db.tables.people import Employee
from app.services.core.errors import Invalid
from app.services.core.uploads import Upload
from app.services.imports.running.plan import Entry, Plan
from app.services.people.employees import find_employee
from app.services.people.enrolment import MAX_PHOTOS
from app.services.people.photo_checks import check_photos, enrolled_crops, is_among
from app.services.recognition.engine import Engine
from ml.types import PhotoError
from ml.vision.align import FaceCrop
from ml.vision.faces import find_face


def withheld(engine: Engine, plan: Plan, entry: Entry) -> dict[str, str]:
    """A note for each, by its code. This is slow, so call it outside any transaction."""
    person, notes = entry.person, {}
    has_photos = plan.album and person.consent
    if not (person.pin or has_photos):
        return {}
    with engine.store.writing() as write:  # which brings the vault's key up to date
        who = find_employee(write.db, person.id)
        crops = enrolled_crops(write, who) if has_photos else []
    if person.pin and not (who.pin_hash and engine.hasher.matches(who.pin_hash, person.pin)):
        notes["pin_not_applied"] = "The PIN is not the one they have. Set it on their page."
    if (
        has_photos
        and not who.withdrawn_at
        and (note := _about_photos(engine, plan, entry, who, crops))
    ):
        notes["photo_not_applied"] = note
    return notes


def _about_photos(
    engine: Engine, plan: Plan, entry: Entry, who: Employee, crops: list[FaceCrop]
) -> str | None:
    try:
        photos = [plan.album.upload(name) for name in plan.photos(entry.row)[:MAX_PHOTOS]]
    except Invalid as fault:
        # A zip may hold only the newcomers' photos.
        return None if fault.code == "missing_photo" else f"No photo was applied. {fault}"
    if not who.consented_at:
        return "Their photos were not applied. Enrol their face on their page." if photos else None
    is_enrolled = partial(_is_enrolled, engine, crops)
    others = [one for one in photos if not engine.workers.run(partial(is_enrolled, one))]
    new, unusable = [], []
    for photo in others:
        try:
            (checked,) = check_photos(engine, engine.loaded.recogniser, [photo]).usable
            if not is_among(checked.crop, crops):
                new.append(str(photo.filename))
        except Invalid:
            unusable.append(str(photo.filename))
    if len(unusable) == len(photos):  # beside a good photo, they were skipped at enrolment too
        new = unusable
    return f"Not applied: {', '.join(new)}. Change their photos on their page." if new else None


def _is_enrolled(engine: Engine, crops: list[FaceCrop], photo: Upload) -> bool:
    """Detection alone finds an enrolled photo again, at a fraction of the cost of embedding it."""
    with suppress(Invalid, PhotoError):
        return is_among(find_face(engine.loaded.recogniser.detector, photo.decode()).crop, crops)
    return False
