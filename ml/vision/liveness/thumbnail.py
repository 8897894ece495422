"""A small grey copy of a frame, with the parts that are people marked."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ml.types import Flags, Floats
from ml.vision.faces import Face
from ml.vision.fingerprint import SIZE

_SHAPE = SIZE[::-1]
_BACKGROUND, _PERSON, _FACE = range(3)


def regions_of(face: Face) -> bytes:
    """A label for each cell of the frame's fingerprint."""
    labels = np.full(_SHAPE, _BACKGROUND, np.uint8)
    across, down = SIZE[0] / face.photo.width, SIZE[1] / face.photo.height

    def mark(label: int, left: float, top: float, right: float, bottom: float) -> None:
        """The cells whose middles are in this box."""
        edges = (left * across, top * down, right * across, bottom * down)
        x, y, x_end, y_end = (max(round(edge), 0) for edge in edges)
        labels[y:y_end, x:x_end] = label

    for one in (*face.others, face.detection):
        left, top, right, bottom = one.box.tolist()
        width, height, floor = right - left, bottom - top, face.photo.height
        mark(_PERSON, left - 0.3 * width, top - 0.45 * height, right + 0.3 * width, floor)
        mark(_PERSON, left - 1.1 * width, bottom - 0.05 * height, right + 1.1 * width, floor)
    mark(_FACE, *face.detection.box.tolist())
    return labels.tobytes()


@dataclass(frozen=True)
class Thumbnail:
    grey: Floats
    background: Flags
    face: Flags

    @classmethod
    def of(cls, fingerprint: bytes, regions: bytes) -> Self:
        grey, labels = (np.frombuffer(b, np.uint8).reshape(_SHAPE) for b in (fingerprint, regions))
        return cls(grey.astype(np.float32), labels == _BACKGROUND, labels == _FACE)
