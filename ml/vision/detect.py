"""YuNet: pixels in, boxes and five landmarks out."""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from ml.runtime.graphs import cached_network
from ml.types import Floats
from ml.vision.pyramid import Pyramid

STRIDES = (8, 16, 32)
_MIN_SCORE = 0.6
_MIN_LOGIT = -math.log(_MIN_SCORE**-2 - 1)  # for either factor of the score, if the other is 1
_MAX_OVERLAP = 0.3


@dataclass(frozen=True)
class Detection:
    box: Floats  # left, top, right, bottom
    landmarks: Floats  # (5, 2): eyes, nose, mouth corners, the image's left first
    score: float

    @property
    def size(self) -> float:
        """The side of a square with the box's area."""
        left, top, right, bottom = self.box.tolist()
        return math.sqrt((right - left) * (bottom - top))

    @property
    def centre(self) -> Floats:
        return (self.box[:2] + self.box[2:]) / 2


class Detector:
    def __init__(self, weights: bytes) -> None:
        self._network = cached_network("detector", "yunet", weights)

    def detect(self, photo: Pyramid, *, side: int, margin: int = 0) -> list[Detection]:
        """Find faces, best first, with the long side scaled to `side` inside a black `margin`."""
        scale = side / max(photo.size)
        width, height = (max(round(length * scale), 1) for length in photo.size)
        rows, columns = (math.ceil((length + 2 * margin) / 32) * 32 for length in (height, width))
        canvas = np.zeros((1, rows, columns, 3), np.uint8)
        canvas[0, margin : margin + height, margin : margin + width] = photo.resized(width, height)

        found = self._network(canvas)[0]
        if not len(cells := np.flatnonzero(np.minimum(found[:, 0], found[:, 1]) >= _MIN_LOGIT)):
            return []
        found, grid = found[cells], _grid(rows, columns)[cells]
        origin, stride = grid[:, :2] - margin, grid[:, 2:]
        scores = (1 + np.exp(-found[:, :2])).prod(axis=1) ** -0.5
        sides = np.exp(found[:, 4:6]) * stride
        corner = origin + found[:, 2:4] * stride - sides / 2
        to_photo = np.array([photo.width / width, photo.height / height])
        boxes = np.concatenate([corner, sides], axis=1)
        return [
            Detection(
                (np.array([corner[at], corner[at] + sides[at]]) * to_photo).ravel(),
                (origin[at] + found[at, 6:].reshape(5, 2) * stride[at]) * to_photo,
                float(scores[at]),
            )
            for at in cv2.dnn.NMSBoxes(boxes.tolist(), scores.tolist(), _MIN_SCORE, _MAX_OVERLAP)
        ]


@lru_cache(16)
def _grid(rows: int, columns: int) -> Floats:
    """Each cell's x, y and stride, in the order of the network's output."""
    return np.array(
        [
            (x, y, stride)
            for stride in STRIDES
            for y in range(0, rows, stride)
            for x in range(0, columns, stride)
        ],
        np.float32,
    )
