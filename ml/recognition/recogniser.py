"""A loaded model with its detector: from a photo to an upright face's embeddings. Thread-safe."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PIL import Image

from ml.models.model_file import Model
from ml.recognition.embedder import Device, load_embedder, resolve_device
from ml.runtime.downloads import YUNET, read_weights
from ml.types import Floats, PhotoError
from ml.vision.detect import Detector
from ml.vision.faces import Face, Subject, find_face, no_face, turned_faces
from ml.vision.pyramid import Pyramid
from ml.vision.quality import CLEAR, DOOR, ENROLMENT, Quality, measure, shortfall

Timing = Callable[[str], AbstractContextManager[object]]

_SURELY_UPRIGHT = 0.915  # the detector's score, which faces on their side or head stay under
_LITTLE_DOUBT = 0.25


@dataclass(frozen=True)
class Reading:
    """What the model makes of one face."""

    face: Face
    quality: Quality
    embedding: Floats  # (draws, size), unit length
    length: float  # before it was normalised
    doubt: float  # the lower, the more it can be trusted
    # The doubt gate's refusals, which are None for a model without one.
    door_doubt: PhotoError | None = None
    enrolment_doubt: PhotoError | None = None

    @property
    def door_fault(self) -> PhotoError | None:
        """Why a door would not judge it."""
        return shortfall(self.quality, DOOR) or self.door_doubt

    @property
    def is_poor(self) -> bool:
        """Whether the right person could well fail to match from a face like this."""
        return bool(shortfall(self.quality, CLEAR) or self.enrolment_doubt)

    @property
    def enrolment_fault(self) -> PhotoError | None:
        """Why it would not join a template."""
        return shortfall(self.quality, ENROLMENT) or self.enrolment_doubt


class Recogniser:
    def __init__(self, model: Model, model_dir: Path | None, device: Device) -> None:
        self.model = model
        self.device = resolve_device(device)
        self.detector = Detector(read_weights(YUNET, model_dir))
        self.embed = load_embedder(model.weights, model_dir, self.device)

    def read(
        self,
        photo: Image.Image | Pyramid,
        subject: Subject = "largest",
        timing: Timing = nullcontext,
    ) -> Reading:
        """The subject's face, set upright, or a PhotoError if there is none."""
        face, photo = None, Pyramid.of(photo)
        with suppress(PhotoError), timing("detect"):
            face = find_face(self.detector, photo, subject)
        return self.read_upright(photo, face, subject, timing)

    def read_upright(
        self, photo: Pyramid, face: Face | None, subject: Subject, timing: Timing
    ) -> Reading:
        """Other turns of the photo are tried only if the `face` in it is missing or doubtful."""
        readings, score = [], 0.0
        if face:
            readings, score = [self.read_face(face, timing)], face.detection.score
            is_clear = self.model.gate and readings[0].doubt <= _LITTLE_DOUBT
            if score >= _SURELY_UPRIGHT or is_clear:
                return readings[0]
        with timing("turn"):
            turned = turned_faces(self.detector, photo, subject, score)
        readings += [self.read_face(face, timing) for face in turned]
        if not readings:
            raise no_face()
        return min(readings, key=lambda reading: reading.doubt)

    def read_face(self, face: Face, timing: Timing = nullcontext) -> Reading:
        with timing("quality"):
            quality = measure(face)
        with timing("embed"):
            found = self.embed.outputs(face.crop)
        reading = partial(Reading, face, quality, found.samples, found.length)
        if not (gate := self.model.gate):
            return reading(1 - face.detection.score)
        doubt = gate.miss(found.error_signs(face.detection.score))
        at_enrolment = _unreadable(doubt, gate.enrolment_limit)
        # Masks make strangers alike, so a template must come from bare faces.
        # A heavy blur also looks like a mask, so a face that no door can read stays "unreadable".
        if gate.mask(found.mouth) > gate.mask_limit and doubt <= gate.door_limit:
            at_enrolment = PhotoError("face_covered", "the nose and mouth are covered")
        return reading(doubt, _unreadable(doubt, gate.door_limit), at_enrolment)

    def trusted_embedding(self, photo: Image.Image) -> Floats:
        """Of the largest face, or a PhotoError that says why a door would not judge it."""
        reading = self.read(photo)
        if reading.door_fault:
            raise reading.door_fault
        return reading.embedding


def _unreadable(doubt: float, limit: float) -> PhotoError | None:
    advice = "face the camera, uncovered, still and in good light"
    fault = PhotoError("unreadable_face", f"the face cannot be read reliably: {advice}")
    return fault if doubt > limit else None
