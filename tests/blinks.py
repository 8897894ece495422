"""Frames of a walk-up, with a blink drawn on a demo photo."""

import io
from functools import cache

import cv2
import numpy as np
from PIL import Image

from ml.runtime.downloads import YUNET, read_weights
from ml.vision.detect import Detector
from ml.vision.faces import find_face
from tests.photos import MODELS, encode, frame


@cache
def _detector():
    return Detector(read_weights(YUNET, MODELS))


def landmarks_of(image):
    return find_face(_detector(), image).detection.landmarks


def eyes_closed(jpeg):
    """Each upper lid is drawn down over its eye."""
    image = Image.open(io.BytesIO(jpeg)).convert("RGB")
    eyes = landmarks_of(image)[:2]
    unit = np.linalg.norm(eyes[1] - eyes[0])
    rows, columns = np.indices(image.size[::-1], np.float32)
    for x, y in eyes:
        down, across = (rows - y) / unit, (columns - x) / unit
        pull = np.interp(down, [-0.16, 0.05, 0.12], [0, 0.15, 0]) * np.exp(-((across / 0.24) ** 4))
        rows = rows - (unit * pull).astype(np.float32)
    return encode(Image.fromarray(cv2.remap(np.asarray(image), columns, rows, cv2.INTER_LINEAR)))


@cache
def blink(name="employee-3", number=0):
    """Three frames: eyes open, closed, and open again."""
    still = frame(name, number)
    return still, eyes_closed(still), still
