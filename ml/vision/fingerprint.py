"""Tell a frame that was sent before, perhaps re-encoded, from the camera's next one."""

import numpy as np
from PIL import Image

_SIZE = (40, 30)
FINGERPRINT_BYTES = _SIZE[0] * _SIZE[1]
_SAME_FRAME = 1.0  # grey levels


def fingerprint(photo: Image.Image) -> bytes:
    """Averages over large cells, which compression keeps and any movement changes."""
    return photo.convert("L").resize(_SIZE, Image.Resampling.BILINEAR).tobytes()


def difference(first: bytes, second: bytes) -> float:
    one, other = (np.frombuffer(cells, np.uint8).astype(np.float32) for cells in (first, second))
    return float((one - other).std())


def is_same_frame(first: bytes, second: bytes) -> bool:
    return difference(first, second) <= _SAME_FRAME
