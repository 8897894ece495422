"""MediaPipe's face landmarks, and the small grey chip that proof of life is sought in."""

from pathlib import Path
from typing import Self

import cv2
import numpy as np

from ml.runtime.downloads import FACE_MESH, find_weights, read_weights
from ml.runtime.session import Session
from ml.vision.align import FaceCrop, apply_transform, fit_similarity
from ml.vision.liveness.proof import CHIP_EYES, CHIP_SIZE, FaceChip

_SIDE = 192
_POINTS = ((72, 81), (119, 81), (95.5, 107), (77, 130), (114, 130))
# Rows of the mesh's 468 points.
_CORNERS, _LIDS, _LIPS = [[33, 133], [362, 263]], [[159, 145], [386, 374]], [13, 14]


class FaceMesh:
    """Thread-safe."""

    def __init__(self, weights: bytes) -> None:
        self._network = Session(weights)

    @classmethod
    def if_installed(cls, model_dir: Path | None) -> Self | None:
        return cls.load(model_dir) if find_weights(FACE_MESH, model_dir) else None

    @classmethod
    def load(cls, model_dir: Path | None) -> Self:
        """It downloads the weights if they are missing."""
        return cls(read_weights(FACE_MESH, model_dir))

    def chip(self, crop: FaceCrop) -> FaceChip:
        pixels = crop.align(_POINTS, _SIDE)
        points = self._network(pixels[None] * np.float32(1 / 255))[0].reshape(-1, 3)[:, :2]
        to_chip = fit_similarity(points[_CORNERS].mean(axis=1), CHIP_EYES)
        grey = cv2.GaussianBlur(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (0, 0), 1)
        grey = cv2.warpAffine(grey, to_chip, CHIP_SIZE, borderMode=cv2.BORDER_REPLICATE)
        pairs = apply_transform(to_chip, points[[*_CORNERS, *_LIDS, _LIPS]])
        lengths = np.linalg.norm(pairs[:, 0] - pairs[:, 1], axis=1)
        return FaceChip(
            grey.tobytes(), float(np.mean(lengths[2:4] / lengths[:2])), float(lengths[4])
        )
