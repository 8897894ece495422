"""YuNet: pixels in, boxes and five landmarks out."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from ml.runtime.session import Session
from ml.types import Floats

_STRIDES = (8, 16, 32)
_MIN_SCORE = 0.6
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
        # The file fixes 640x640, though the network is fully convolutional.
        self._session = Session(weights, (1, 3, -1, -1))

    def detect(self, image: Image.Image, *, side: int, margin: int = 0) -> list[Detection]:
        """Find faces, best first, with the long side scaled to `side` inside a black `margin`."""
        scale = side / max(image.size)
        width, height = (max(round(length * scale), 1) for length in image.size)
        small = image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=1.0)
        rows, columns = (math.ceil((length + 2 * margin) / 32) * 32 for length in (height, width))
        canvas = np.zeros((1, 3, rows, columns), np.float32)
        bgr = np.asarray(small).transpose(2, 0, 1)[::-1]
        canvas[0, :, margin : margin + height, margin : margin + width] = bgr

        points, scores = _decode(self._session(canvas), columns)
        points = (points - margin) * (image.width / width, image.height / height)
        return [
            Detection(points[best, :2].ravel(), points[best, 2:], float(scores[best]))
            for best in _suppress_overlaps(points[:, 0], points[:, 1], scores)
        ]


def _decode(heads: list[Floats], columns: int) -> tuple[Floats, Floats]:
    """Return two box corners and five landmarks, (n, 7, 2), and a score per confident cell."""
    points, scores = [np.zeros((0, 7, 2))], [np.zeros(0)]
    for level, stride in enumerate(_STRIDES):
        cls, obj, boxes, landmarks = (head[0] for head in heads[level :: len(_STRIDES)])
        score = np.sqrt(cls * obj)[:, 0]
        if not len(cells := np.flatnonzero(score >= _MIN_SCORE)):
            continue
        origin = np.stack(np.divmod(cells, columns // stride)[::-1], axis=1)[:, None]
        centre, half = boxes[cells, None, :2], np.exp(boxes[cells, None, 2:]) / 2
        offsets = [centre - half, centre + half, landmarks[cells].reshape(-1, 5, 2)]
        points.append((origin + np.concatenate(offsets, axis=1)) * stride)
        scores.append(score[cells])
    return np.concatenate(points), np.concatenate(scores)


def _suppress_overlaps(low: Floats, high: Floats, scores: Floats) -> list[int]:
    areas = (high - low).prod(axis=1)
    waiting, kept = np.argsort(-scores), []
    while waiting.size:
        best, rest = waiting[0], waiting[1:]
        kept.append(int(best))
        sides = np.minimum(high[best], high[rest]) - np.maximum(low[best], low[rest])
        shared = sides.clip(min=0).prod(axis=1)
        waiting = rest[shared < _MAX_OVERLAP * (areas[best] + areas[rest] - shared)]
    return kept
