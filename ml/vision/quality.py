"""Whether a face is clear enough to decide on, or to enrol."""

from dataclasses import dataclass

import cv2
import numpy as np

from ml.types import PhotoError
from ml.vision.align import DLIB_POINTS, DLIB_SIDE
from ml.vision.blurs import blur_matrices
from ml.vision.faces import Face
from ml.vision.pyramid import Pyramid

_INNER_FACE = np.s_[12:62, 15:60]  # of dlib's chip at half size: no hair and no background
# Sensor noise is finer than all three, so it does not pass for detail.
_BLURS = blur_matrices(DLIB_SIDE // 2, (0.6, 1.2, 3))
_DOWN, _ACROSS = _BLURS[:, _INNER_FACE[0]].copy(), _BLURS[:, _INNER_FACE[1]].mT.copy()


@dataclass(frozen=True)
class Quality:
    size: float  # pixels
    brightness: float  # mean grey level, 0 to 255
    contrast: float  # standard deviation of the grey levels
    sharpness: float  # fine detail as a share of coarse detail
    rival: float


@dataclass(frozen=True)
class Limits:
    size: float
    brightness: float
    sharpness: float
    rival: float


# Enrolment is stricter than a door, because a poor template lowers every later score.
DOOR = Limits(size=28, brightness=15, sharpness=0.205, rival=np.inf)
ENROLMENT = Limits(size=40, brightness=30, sharpness=0.27, rival=0.8)
CLEAR = Limits(size=48, brightness=45, sharpness=0.27, rival=np.inf)


def measure(face: Face) -> Quality:
    # One channel warps faster.
    crop = face.crop.showing(cv2.cvtColor(face.crop.pixels, cv2.COLOR_RGB2GRAY))
    grey = Pyramid(crop.align(DLIB_POINTS, DLIB_SIDE)).half.pixels.astype(np.float32)
    fine, middle, coarse = _DOWN @ grey @ _ACROSS
    (brightness, contrast), (_, detail), (_, outline) = (
        [figure.item() for figure in cv2.meanStdDev(one)]
        for one in (grey[_INNER_FACE], fine - middle, middle - coarse)
    )
    return Quality(
        size=face.detection.size,
        brightness=brightness,
        contrast=contrast,
        sharpness=detail / max(outline, 1e-3),
        rival=face.rival,
    )


def shortfall(quality: Quality, limits: Limits) -> PhotoError | None:
    if quality.rival >= limits.rival:
        return PhotoError("several_faces", "two faces are of like size: crop to one")
    if quality.size < limits.size:
        message = f"the face is {quality.size:.0f} pixels across; {limits.size} are needed"
        return PhotoError("face_too_small", message)
    if quality.brightness < limits.brightness:
        return PhotoError("too_dark", "the face is too dark")
    if quality.contrast < 4:
        return PhotoError("low_contrast", "the face is washed out")
    if quality.sharpness < limits.sharpness:
        return PhotoError("too_blurred", "the face is too blurred")
    return None
