"""Tell a frame that was sent before, perhaps re-encoded, from the camera's next one."""

import cv2
import numpy as np
from PIL import Image

from ml.types import Flags
from ml.vision.pyramid import Pyramid

SIZE = (64, 48)
_CELLS = SIZE[0] * SIZE[1]
_MOST_CHANGED = _CELLS // 100
_SAME_FRAME = 3.3  # grey levels


def fingerprint(photo: Pyramid) -> bytes:
    """Grey averages over large cells, which compression keeps and any movement changes."""
    grey = Image.fromarray(cv2.cvtColor(photo.pixels, cv2.COLOR_RGB2GRAY))
    return grey.resize(SIZE, Image.Resampling.BILINEAR, reducing_gap=3).tobytes()


def same_frames(known: list[bytes], new: bytes) -> Flags:
    """Only the cells that differ most are compared, since the background never changes."""
    cells = np.frombuffer(b"".join(known), np.uint8).reshape(-1, _CELLS)
    change = cells - np.frombuffer(new, np.uint8).astype(np.float32)
    change = np.abs(change - change.mean(axis=1, keepdims=True))
    return np.partition(change, -_MOST_CHANGED)[:, -_MOST_CHANGED:].mean(axis=1) <= _SAME_FRAME


def mean_level(cells: bytes) -> float:
    """The whole frame's grey level, from its fingerprint."""
    return float(np.frombuffer(cells, np.uint8).mean())
