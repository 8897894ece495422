"""Checking enrolment photos: the quality of each, then whether they all show one person."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np
from sqlalchemy import select

from app.db.crypto import DAMAGED
from app.db.tables.people import Employee, Photo
from app.services.core.errors import Invalid
from app.services.core.uploads import Upload
from app.services.recognition.engine import Engine
from app.services.storage.store import Write
from ml.matching.consistency import weakest_split
from ml.matching.scores import sample_mean, score_table
from ml.models.model_file import Model
from ml.recognition.recogniser import Reading, Recogniser
from ml.types import Floats, PhotoError
from ml.vision.align import FaceCrop
from ml.vision.quality import ENROLMENT
from ml.vision.same_photo import is_same_photo

# The false match rates of the two checks that photos show the same person.
_ONE_PERSON_RATE = 1e-2
_SAME_AS_ENROLLED_RATE = 1e-3
# Distances from the middle of a photo, as shares of its width.
_CENTRED, _ASIDE = 0.1, 0.25


@dataclass(frozen=True)
class Verdict:
    index: int
    filename: str | None
    accepted: bool
    reason: str | None = None
    detail: str | None = None
    photo_id: str | None = None


@dataclass(frozen=True)
class EnrolmentPhoto:
    index: int
    png: bytes
    embedding: Floats  # of the photo alone, to compare it with others
    enrolled: Floats  # with enrolment augmentation, for the template

    @property
    def crop(self) -> FaceCrop:
        return FaceCrop.from_png(self.png)


@dataclass(frozen=True)
class CheckedPhotos:
    usable: list[EnrolmentPhoto]
    verdicts: list[Verdict]

    @property
    def embeddings(self) -> Floats:
        return np.stack([checked.embedding for checked in self.usable])

    def refusal(self, code: str, detail: str, culprits: Sequence[int] = ()) -> Invalid:
        blamed = {self.usable[row].index for row in culprits}
        verdicts = [
            replace(one, accepted=False, reason=code, detail=detail) if one.index in blamed else one
            for one in self.verdicts
        ]
        listed = [asdict(one) for one in verdicts]
        at_fault = [one for one in verdicts if one.index in blamed or not blamed]
        names = [one.filename for one in at_fault if one.filename]
        return Invalid(
            code, detail, field="photos", indices=sorted(blamed), verdicts=listed, filenames=names
        )


def check_photos(engine: Engine, recogniser: Recogniser, photos: list[Upload]) -> CheckedPhotos:
    """Skip poor photos. Refuse the lot if a file is not an image, or they show several people."""
    found = CheckedPhotos([], [])
    for index, photo in enumerate(photos):
        checked = engine.workers.run(partial(_check_photo, recogniser, index, photo))
        if isinstance(checked, PhotoError):
            verdict = Verdict(index, photo.filename, False, checked.code, str(checked))
        elif any(checked.png == earlier.png for earlier in found.usable):
            verdict = Verdict(index, photo.filename, False, "duplicate", "it was sent twice")
        else:
            verdict = Verdict(index, photo.filename, True)
            found.usable.append(checked)
        found.verdicts.append(verdict)
    if not found.usable:
        reasons = {str(one.reason): str(one.detail) for one in found.verdicts}
        code = next(iter(reasons)) if len(reasons) == 1 else "no_usable_photo"
        raise found.refusal(code, "; ".join(reasons.values()))
    if len(found.usable) > 1:
        score, odd_ones = weakest_split(found.embeddings, recogniser.model.scorer)
        if score < recogniser.model.calibration.threshold(_ONE_PERSON_RATE):
            detail = "this seems to be someone other than in the rest"
            raise found.refusal("mixed_people", detail, np.flatnonzero(odd_ones).tolist())
    return found


def enrolled_crops(write: Write, who: Employee) -> list[FaceCrop]:
    theirs = select(Photo.uid, Photo.sealed_crop).filter_by(employee_uid=who.uid, is_learned=False)
    crops = []
    for uid, sealed in write.db.execute(theirs):
        with suppress(*DAMAGED):
            crops.append(write.vault.crop(who, uid, sealed))
    return crops


def is_among(crop: FaceCrop, crops: list[FaceCrop]) -> bool:
    return any(is_same_photo(known, crop) for known in crops)


def without_enrolled(found: CheckedPhotos, crops: list[FaceCrop]) -> CheckedPhotos:
    new, verdicts = [], list(found.verdicts)
    for photo in found.usable:
        if is_among(photo.crop, crops):
            name = verdicts[photo.index].filename
            verdicts[photo.index] = Verdict(
                photo.index, name, False, "duplicate", "it is enrolled already"
            )
        else:
            new.append(photo)
    return CheckedPhotos(new, verdicts)


def require_same_person(found: CheckedPhotos, enrolled: Floats, model: Model) -> None:
    probes, template = model.scorer.probes(found.embeddings), model.scorer.templates([enrolled])
    scores = score_table(probes, template, sample_mean)[:, 0]
    threshold = model.calibration.threshold(_SAME_AS_ENROLLED_RATE)
    if others := np.flatnonzero(scores < threshold).tolist():
        raise found.refusal("different_person", "this does not match the enrolled photos", others)


def _check_photo(recogniser: Recogniser, index: int, photo: Upload) -> EnrolmentPhoto | PhotoError:
    image = photo.decode()
    try:
        reading = recogniser.read(image)
    except PhotoError as fault:
        return PhotoError(fault.code, str(fault))  # without the traceback, which holds the pixels
    if (poor := reading.enrolment_fault) and poor.code == "several_faces":
        reading = _portrait_subject(recogniser, reading) or reading
    if poor := reading.enrolment_fault:
        return poor
    crop, clean = reading.face.crop, reading.embedding
    return EnrolmentPhoto(index, crop.to_png(), clean, recogniser.embed.for_enrolment(crop, clean))


def _portrait_subject(recogniser: Recogniser, found: Reading) -> Reading | None:
    """The face in the middle, if the only other face of like size is a bystander's at the side."""
    photo, faces = found.face.photo, (found.face.detection, *found.face.others)
    alike = (one for one in faces if one.size >= ENROLMENT.rival * faces[0].size)
    offsets = sorted(abs(float(one.centre[0]) / photo.width - 0.5) for one in alike)
    if len(offsets) != 2 or offsets[0] > _CENTRED or offsets[1] < _ASIDE:
        return None
    central = recogniser.read(photo, "central")
    if central.face.rival * ENROLMENT.rival > 1:  # a small face is nearer still to the middle
        return None
    return replace(central, quality=replace(central.quality, rival=0))
