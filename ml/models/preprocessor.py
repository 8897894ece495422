"""From aligned faces to the input of the part of a network that Postern can train."""

import numpy as np

from ml.models.record import Preprocessing
from ml.runtime.session import Session
from ml.types import Floats, Pixels


class Preprocessor:
    """Scales the pixels. A user's own ONNX network is run here too, since it cannot learn."""

    def __init__(self, preprocessing: Preprocessing, onnx_network: bytes | None) -> None:
        self._mean = np.array(preprocessing.mean, np.float32).reshape(3, 1, 1)
        self._scale = np.array(preprocessing.scale, np.float32).reshape(3, 1, 1)
        shape = (1, 3, preprocessing.side, preprocessing.side)
        self._session = Session(onnx_network, shape) if onnx_network else None

    def __call__(self, chips: Pixels) -> Floats:
        """`chips` is (faces, side, side, RGB)."""
        inputs = chips.transpose(0, 3, 1, 2).astype(np.float32, order="C")
        inputs -= self._mean
        inputs /= self._scale
        if self._session is None:
            return inputs
        # Many published face models fix their batch size at one.
        return np.stack([self._session(one[None])[0].ravel() for one in inputs])
