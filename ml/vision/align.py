"""Similarity alignment of five landmarks, and the loose crop that every model aligns from."""

import io
import json
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from ml.types import Floats

cv2.setNumThreads(1)  # photos side by side scale better than threads inside one

Points = tuple[tuple[float, float], ...]

DLIB_SIDE = 150
DLIB_POINTS: Points = (
    (47.26, 45.44), (103.06, 45.75), (75.09, 77.76), (51.33, 101.45), (99.44, 101.60),
)  # fmt: skip
ARCFACE_SIDE = 112
ARCFACE_POINTS: Points = (
    (38.2946, 51.6963), (73.5318, 51.5014), (56.0252, 71.7366), (41.5493, 92.3655),
    (70.7299, 92.2041),
)  # fmt: skip

_CROP_SPAN = 1.8  # in sides of dlib's chip: room for a tilted head and for looser conventions
_MAX_CROP_SIDE = 320


def fit_similarity(source: Floats, target: Floats) -> Floats:
    """The 2x3 matrix of the least-squares rotation, scale and shift from source to target."""
    start, end = source @ (1, 1j), target @ (1, 1j)
    centred = start - start.mean()
    turn = np.vdot(centred, end - end.mean()) / np.vdot(centred, centred)
    shift = end.mean() - turn * start.mean()
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


def apply_transform(matrix: Floats, points: Floats) -> Floats:
    return points @ matrix[:, :2].T + matrix[:, 2]


def warp(image: Image.Image, to_image: Floats, side: int) -> Image.Image:
    """Sample a square whose pixel (x, y) comes from `to_image @ (x, y, 1)`."""
    # Pillow's convention, in which a pixel's centre is half a pixel from its corner.
    centred = np.c_[to_image[:, :2], apply_transform(to_image, np.full(2, 0.5)) - 0.5]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return Image.fromarray(cv2.warpAffine(np.asarray(image), centred, (side, side), flags=flags))


def _shrunk(square: Image.Image) -> Image.Image:
    """By a whole factor first, since interpolation only smooths a step of under two pixels."""
    whole = square.width // _MAX_CROP_SIDE
    pixels = np.asarray(square.reduce(whole) if whole > 1 else square)
    scale = _MAX_CROP_SIDE * whole / square.width  # exact, though `reduce` rounds its size up
    return Image.fromarray(
        cv2.resize(pixels, None, fx=scale, fy=scale)[:_MAX_CROP_SIDE, :_MAX_CROP_SIDE]
    )


@dataclass(frozen=True)
class FaceCrop:
    """A face with its surroundings. Stored losslessly, it embeds as the photo it came from."""

    image: Image.Image
    landmarks: Floats

    @classmethod
    def cut(cls, photo: Image.Image, landmarks: Floats) -> Self:
        to_photo = fit_similarity(np.array(DLIB_POINTS), landmarks)
        centre = apply_transform(to_photo, np.full(2, DLIB_SIDE / 2))
        side = max(round(np.hypot(*to_photo[:, 0]) * DLIB_SIDE * _CROP_SPAN), 1)
        left, top = (round(value - side / 2) for value in centre)
        image = photo.crop((left, top, left + side, top + side))
        if side > _MAX_CROP_SIDE:  # warping does not filter, so large faces would alias
            image = _shrunk(image)
        return cls(image, (landmarks - (left, top)) * (image.width / side))

    def align(self, points: Points | Floats, side: int) -> Image.Image:
        return warp(self.image, fit_similarity(np.array(points), self.landmarks), side)

    def to_png(self) -> bytes:
        text, buffer = PngInfo(), io.BytesIO()
        text.add_text("landmarks", json.dumps(self.landmarks.tolist()))
        self.image.save(buffer, "PNG", pnginfo=text, compress_level=1)
        return buffer.getvalue()

    @classmethod
    def from_png(cls, data: bytes) -> Self:
        image = Image.open(io.BytesIO(data), formats=["PNG"])
        return cls(image.convert("RGB"), np.array(json.loads(image.info["landmarks"])))
