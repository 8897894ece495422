"""Measuring a request's frames, and no more of each than can change the answer."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from PIL import Image

from app.policy import outcomes
from app.policy.outcomes import Decision, Outcome
from app.policy.visits.evidence import Frame, Observation, Proof
from app.services.core.errors import Invalid
from app.services.core.uploads import Upload
from app.services.recognition.engine import Engine
from ml.recognition.doorway import Doorway
from ml.recognition.recogniser import Reading, Recogniser
from ml.types import PhotoError
from ml.vision.faces import Face
from ml.vision.fingerprint import fingerprint, mean_level
from ml.vision.liveness.proof import FaceChip, find_gesture
from ml.vision.liveness.texture import light_on
from ml.vision.liveness.thumbnail import regions_of
from ml.vision.pose import Place, faces_the_camera

MAX_FRAMES = 5
_STEP_BACK = 0.8  # the share of `near` that a followed face may shrink to
_WALK_UP = 0.6  # the share of `near` from which a face is watched for a blink


@dataclass(frozen=True)
class Wanted:
    """What a visit needs from its next frames."""

    is_single: bool
    last: Place | None  # where its face was
    is_following: bool  # someone has come into range
    near: float | None  # if set, a face must be this large, and turned to the camera
    is_private: bool  # their face is located and nothing more
    embedding: bool
    liveness: bool
    learning: bool
    chips: list[FaceChip] | None  # the latest ones, if proof of life is sought


def observe(
    engine: Engine, recogniser: Recogniser, doorway: Doorway, frames: list[Upload], wanted: Wanted
) -> Observation:
    """If no frame is usable, the fault is the first one's."""
    whole: Observation | None = None
    for upload in frames:
        measure = partial(_Measuring(engine, recogniser, doorway, wanted).run, upload)
        seen = engine.workers.run(measure, for_door=True)
        if wanted.chips is not None:
            wanted = replace(wanted, chips=None if seen.proof else wanted.chips + seen.chips)
        whole = _joined(whole, seen) if whole else seen
    return whole or Observation(outcomes.FACE_REQUIRED)


def _joined(first: Observation, then: Observation) -> Observation:
    return replace(
        first if then.fault else then,
        frames=then.frames + first.frames,
        chips=first.chips + then.chips,
        proof=first.proof or then.proof,
    )


@dataclass(frozen=True)
class _Measuring:
    engine: Engine
    recogniser: Recogniser
    doorway: Doorway
    wanted: Wanted

    def run(self, upload: Upload) -> Observation:
        try:
            with self.engine.metrics.timing("decode"):
                photo = upload.decode()
        except Invalid:
            if self.wanted.is_private:  # a broken camera must not stop someone who does not need it
                return Observation(outcomes.FACE_REQUIRED)
            raise
        with suppress(PhotoError):
            return self._measure(photo)
        return Observation(outcomes.FACE_REQUIRED if self.wanted.is_private else outcomes.NO_FACE)

    def _measure(self, photo: Image.Image) -> Observation:
        wanted, timing = self.wanted, self.engine.metrics.timing
        search = self.doorway.search(self.recogniser, photo, timing, is_alone=wanted.is_single)
        if wanted.is_private:
            seen = self._placed(search.locate(wanted.last))
            return replace(seen, fault=seen.fault or outcomes.FACE_REQUIRED)
        face = search.find(wanted.last, is_tracked=not wanted.embedding)
        seen = self._placed(face)
        if wanted.embedding and not seen.fault:
            face = search.read().face  # which may have been set upright
            seen = self._placed(face)
        elif seen.fault == outcomes.NOT_FACING and search.is_thorough:  # or it lies on its side
            seen = self._placed(face := search.read().face)
        gesture, is_close = None, Place.of(face).size >= _WALK_UP * (wanted.near or 0)
        if wanted.chips is not None and is_close and (mesh := self.engine.face_mesh):
            with timing("proof"):
                chip = mesh.chip(face.crop)
                seen, gesture = replace(seen, chips=[chip]), find_gesture(wanted.chips, chip)
        is_look = wanted.embedding and not seen.fault
        if not (is_look or gesture):
            return seen
        reading = search.read()
        if poor := reading.door_fault:
            fault = Outcome(Decision.RETRY, poor.code)
            return replace(seen, fault=seen.fault or fault, quality=_quality(reading))
        frame = self._frame(reading)
        seen = replace(seen, proof=Proof(gesture, frame)) if gesture else seen
        if not is_look:
            return seen
        may_teach = wanted.learning and not reading.enrolment_fault
        crop_png = face.crop.to_png() if may_teach else b""
        quality = _quality(reading, frame.fingerprint)
        return replace(seen, frames=[frame], quality=quality, crop_png=crop_png)

    def _placed(self, face: Face) -> Observation:
        place, wanted = Place.of(face), self.wanted
        if wanted.last and not wanted.embedding:  # only its surroundings were searched
            place = replace(place, has_company=place.has_company or wanted.last.has_company)
        if place.size < (wanted.near or 0) * (_STEP_BACK if wanted.is_following else 1):
            return Observation(outcomes.TOO_FAR, place)
        if wanted.near is not None and not faces_the_camera(face.detection):
            return Observation(outcomes.NOT_FACING, place, is_in_range=wanted.is_following)
        return Observation(None, place, is_in_range=True)

    def _frame(self, reading: Reading) -> Frame:
        face = reading.face
        frame = Frame(reading.embedding, fingerprint(face.photo), reading.is_poor)
        if not self.wanted.liveness:
            return frame
        with self.engine.metrics.timing("liveness"):
            check = self.engine.texture
            texture = check(face.photo, face.detection) if check else None
            return replace(frame, regions=regions_of(face), texture=texture, light=light_on(face))


def _quality(reading: Reading, thumbnail: bytes | None = None) -> dict[str, float]:
    background = mean_level(thumbnail or fingerprint(reading.face.photo))
    measures = vars(reading.quality) | {"background": background}
    return {name: round(float(value), 2) for name, value in measures.items()}
