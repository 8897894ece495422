"""Detecting every face in a CompreFace client's photo. A door uses only the largest."""

from dataclasses import dataclass, replace
from functools import partial

from app.services.core.uploads import Upload
from app.services.recognition.engine import Engine
from ml.recognition.recogniser import Recogniser
from ml.types import Floats, PhotoError
from ml.vision.decode import shrunk_by
from ml.vision.faces import Face, find_faces
from ml.vision.pyramid import Pyramid

MAX_FACES = 50


@dataclass(frozen=True)
class DetectionOptions:
    min_score: float  # the detector's
    limit: int = 0  # keep this many of the largest; 0 for all
    whole_image: bool = False  # the client has cropped it to one face


@dataclass(frozen=True)
class DetectedFace:
    face: Face
    box: Floats  # in pixels of the photo as it was sent, turned upright
    landmarks: Floats


def all_faces(
    engine: Engine, recogniser: Recogniser, photo: Upload, options: DetectionOptions
) -> list[DetectedFace]:
    """Largest first."""
    if found := engine.workers.run(partial(_faces, recogniser, photo, options)):
        return found
    raise photo.refusal(PhotoError("no_face", "no face was found"))


def only_face(
    engine: Engine, recogniser: Recogniser, photo: Upload, options: DetectionOptions
) -> DetectedFace:
    first, *others = all_faces(engine, recogniser, photo, options)
    if others:
        raise photo.refusal(PhotoError("several_faces", "there is more than one face"))
    return first


def _faces(recogniser: Recogniser, upload: Upload, options: DetectionOptions) -> list[DetectedFace]:
    photo = upload.decode()
    if options.whole_image:
        options = replace(options, min_score=0, limit=1)
    most, scale = min(options.limit or MAX_FACES, MAX_FACES), shrunk_by(photo)
    found = []
    for face in find_faces(recogniser.detector, Pyramid(photo), options.min_score, most):
        box = face.detection.box.clip(0, photo.size * 2)
        if options.whole_image:
            box[:] = (0, 0, *photo.size)
        found.append(DetectedFace(face, box * scale, face.detection.landmarks * scale))
    return found
