"""Similarity alignment of five landmarks, and the loose crop that every model aligns from."""

import io
import json
import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from ml.types import Floats, Pixels
from ml.vision.pyramid import Pyramid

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


def fit_similarity(source: Points | Floats, target: Points | Floats) -> Floats:
    """The 2x3 matrix of the least-squares rotation, scale and shift from source to target."""
    # For a handful of points, Python's own numbers are faster than arrays.
    start, end = ([complex(*xy) for xy in np.asarray(one).tolist()] for one in (source, target))
    start_mean, end_mean = sum(start) / len(start), sum(end) / len(end)
    centred = [point - start_mean for point in start]
    turn = sum(old.conjugate() * new for old, new in zip(centred, end, strict=True))
    turn /= sum(abs(point) ** 2 for point in centred) or 1
    shift = end_mean - turn * start_mean
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


def apply_transform(matrix: Floats, points: Floats) -> Floats:
    return points @ matrix[:, :2].T + matrix[:, 2]


def warp(pixels: Pixels, to_pixels: Floats, side: int) -> Pixels:
    """Sample a square whose pixel (x, y) comes from `to_pixels @ (x, y, 1)`."""
    # Pillow's convention, in which a pixel's centre is half a pixel from its corner.
    centred = np.array([(a, b, shift + (a + b - 1) / 2) for a, b, shift in to_pixels.tolist()])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(pixels, centred, (side, side), flags=flags))


@dataclass(frozen=True)
class FaceCrop:
    """A face with its surroundings. Stored losslessly, it embeds as the photo it came from."""

    pixels: Pixels
    landmarks: Floats

    @classmethod
    def cut(cls, photo: Pyramid, landmarks: Floats) -> Self:
        to_photo = fit_similarity(DLIB_POINTS, landmarks).tolist()
        side = max(round(math.hypot(*to_photo[0][:2]) * DLIB_SIDE * _CROP_SPAN), 1)
        left, top = (round((a + b) * DLIB_SIDE / 2 + shift - side / 2) for a, b, shift in to_photo)
        kept = min(side, _MAX_CROP_SIDE)  # warping does not filter, so large faces would alias
        pixels = photo.square(left, top, side).resized(kept, kept)
        # A view would keep the whole photo in memory.
        return cls(np.require(pixels, requirements="O"), (landmarks - (left, top)) * (kept / side))

    @property
    def image(self) -> Image.Image:
        return Image.fromarray(self.pixels)

    def showing(self, image: Image.Image | NDArray) -> Self:
        """The same face in an altered copy of its image."""
        return type(self)(np.asarray(image), self.landmarks)

    def align(self, points: Points | Floats, side: int) -> Pixels:
        return warp(self.pixels, fit_similarity(points, self.landmarks), side)

    def to_png(self) -> bytes:
        text, buffer = PngInfo(), io.BytesIO()
        text.add_text("landmarks", json.dumps(self.landmarks.tolist()))
        self.image.save(buffer, "PNG", pnginfo=text, compress_level=1)
        return buffer.getvalue()

    @classmethod
    def from_png(cls, data: bytes) -> Self:
        image = Image.open(io.BytesIO(data), formats=["PNG"])
        return cls(np.asarray(image.convert("RGB")), np.array(json.loads(image.info["landmarks"])))
