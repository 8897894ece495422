"""Frames of a walk-up, with a blink drawn on a demo photo."""

from functools import cache

from benchmarks.doors.presentations import eyes_closed
from ml.runtime.downloads import YUNET, read_weights
from ml.vision.decode import decode
from ml.vision.detect import Detector
from ml.vision.faces import find_face
from tests.photos import MODELS, frame


@cache
def _detector():
    return Detector(read_weights(YUNET, MODELS))


def landmarks_of(image):
    return find_face(_detector(), image).detection.landmarks


@cache
def blink(name="employee-3", number=0):
    """Three frames: eyes open, closed, and open again."""
    still = frame(name, number)
    image = decode(still)
    return still, eyes_closed(image, _detector()), still
