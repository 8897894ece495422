"""Staff enrolled from unreadable photos, and strangers presented alike, at a default door.

With the gate off, a face is judged as it came, after the plain quality checks alone.
"""

import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import typer
from PIL import Image

from app.policy.doors import DEFAULT_RATES, Mode
from app.policy.matching import identify
from app.policy.outcomes import MATCHED
from benchmarks import faces
from benchmarks.model.unseen_damage import speckle
from ml.folders import list_photos, map_photos
from ml.matching.cohort import CalibrationCohort
from ml.matching.gallery import Gallery
from ml.models.model_file import Model
from ml.recognition.recogniser import Reading, Recogniser
from ml.types import Floats, PhotoError
from ml.vision import damage
from ml.vision.decode import decode
from ml.vision.faces import find_face
from ml.vision.quality import DOOR, ENROLMENT, shortfall

Spoil = Callable[[Image.Image, Floats, damage.Rng], Image.Image]
Usable = tuple[Floats | None, Floats | None]  # the embedding for enrolment, and at a door

_STAFF, _STRANGERS = 200, 600


def _at(kind: damage.Damage, strength: float) -> Spoil:
    return lambda photo, points, rng: kind(photo, points, strength, rng)


_KINDS: dict[str, Spoil] = {
    "Upside down": lambda photo, *_: photo.rotate(180),
    "Sideways": lambda photo, *_: photo.rotate(90),
    # The very same mask on everyone, which is the worst case.
    "One mask": lambda photo, points, _: damage.mask(photo, points, 1, np.random.default_rng(0)),
    "Motion blur": _at(damage.motion_blur, 1),
    "Speckle": _at(speckle, 1.5),
}


def _off_and_on(recogniser: Recogniser, spoil: Spoil, path: Path) -> tuple[Usable, Usable]:
    photo, rng = decode(path.read_bytes()), np.random.default_rng(zlib.crc32(path.name.encode()))
    photo = spoil(photo, find_face(recogniser.detector, photo, "central").detection.landmarks, rng)
    on = off = recogniser.read(photo, "central")
    gated = _unless(on, on.enrolment_fault, on.door_fault)
    if on.face.quarter_turns:
        try:
            off = recogniser.read_face(find_face(recogniser.detector, photo, "central"))
        except PhotoError:
            return (None, None), gated
    return _unless(off, shortfall(off.quality, ENROLMENT), shortfall(off.quality, DOOR)), gated


def _unless(reading: Reading, at_enrolment: object, at_door: object) -> Usable:
    return None if at_enrolment else reading.embedding, None if at_door else reading.embedding


def _site(model: Model, photos: list[Usable]) -> str:
    staff = {str(n): one[None] for n, (one, _) in enumerate(photos[:_STAFF]) if one is not None}
    probes = [one[None] for _, one in photos[_STAFF:] if one is not None]
    granted = 0
    if staff:
        gallery = Gallery(*next(iter(staff.values())).shape[1:])
        gallery.put(list(staff), model.scorer.templates(list(staff.values())))
        cohort = CalibrationCohort(staff, model.scorer, model.calibration)
        impostors, gallery.crowding = cohort.impostors, cohort.crowding
        judge = partial(identify, gallery=gallery, rate=DEFAULT_RATES[Mode.FACE])
        matches = (judge(model.scorer.probes(one), impostors=impostors) for one in probes)
        granted = sum(match.outcome == MATCHED for match in matches)
    return f"{len(staff)} / {len(probes)} / {granted}"


def _refusals(recogniser: Recogniser, paths: list[Path]) -> dict[str, object]:
    """Among the photos that pass the plain quality checks."""

    def faults(path: Path) -> tuple[bool, ...]:
        one = recogniser.read(decode(path.read_bytes()), "central")
        is_plain = not shortfall(one.quality, ENROLMENT)
        return is_plain, bool(one.door_fault), bool(one.enrolment_fault)

    found = map_photos(faults, paths, "Reading", faces.SETTINGS.threads)
    rows = np.array([row[1:] for row in found if not isinstance(row, PhotoError) and row[0]])
    door, enrolment = rows.mean(axis=0)
    return {"Photos": len(rows), "Retry": f"{door:.1%}", "Not enrolled": f"{enrolment:.1%}"}


def main(folders: list[Path] = typer.Argument(None), tune: bool = False) -> None:  # noqa: B008
    """FOLDERS of photos, such as of real masks, also get the share that the gate refuses."""
    recogniser, people = faces.recogniser(), faces.lfw_held_out() if tune else faces.lfw()
    paths = [own[0] for own in people.values()][: _STAFF + _STRANGERS]
    table: list[dict[str, object]] = []
    for kind, spoil in _KINDS.items():
        work = partial(_off_and_on, recogniser, spoil)
        found = map_photos(work, paths, kind, faces.SETTINGS.threads)
        rows = [((None, None),) * 2 if isinstance(one, PhotoError) else one for one in found]
        off, on = (_site(recogniser.model, list(column)) for column in zip(*rows, strict=True))
        table.append({"Photos": kind, "Gate off": off, "Gate on": on})
    print(f"Enrolled of {_STAFF} / judged of {len(paths) - _STAFF} strangers / granted")
    faces.print_table(table)
    sets = {"Clean staff frames": [path for own in people.values() for path in own[3:]]}
    sets |= {folder.name: list_photos(folder) for folder in folders or []}
    faces.print_table([{"Set": name, **_refusals(recogniser, own)} for name, own in sets.items()])


if __name__ == "__main__":
    typer.run(main)
