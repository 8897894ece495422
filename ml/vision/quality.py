"""Whether a face is clear enough to decide on, or to enrol."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ml.types import PhotoError
from ml.vision.align import DLIB_POINTS, DLIB_SIDE, FaceCrop
from ml.vision.faces import Face

_INNER_FACE = np.s_[12:62, 15:60]  # of dlib's chip at half size: no hair and no background
# Gaussian blurs as matrices. Sensor noise is finer than all three, so it does not pass for detail.
_BLURS = np.stack([gaussian_filter1d(np.eye(DLIB_SIDE // 2), s, axis=0) for s in (0.6, 1.2, 3)])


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
    crop = FaceCrop(face.crop.image.convert("L"), face.crop.landmarks)  # one channel warps faster
    grey = np.asarray(crop.align(DLIB_POINTS, DLIB_SIDE).reduce(2), np.float32)
    rows, columns = _INNER_FACE
    fine, middle, coarse = _BLURS[:, rows] @ grey @ _BLURS[:, columns].mT
    levels = grey[_INNER_FACE]
    return Quality(
        size=face.detection.size,
        brightness=float(levels.mean()),
        contrast=float(levels.std()),
        sharpness=float((fine - middle).std() / max((middle - coarse).std(), 1e-3)),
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
