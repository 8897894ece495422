"""A picture moves as one flat thing. Behind a person, the room stands still."""

import numpy as np

from ml.types import Floats
from ml.vision.blurs import blur_matrices
from ml.vision.fingerprint import SIZE
from ml.vision.liveness.thumbnail import Thumbnail

_LEAST_CELLS = 100
_NOISE = 0.1  # grey levels, so that two still frames show nothing
_FLAT = 0.75  # of the background's change that remains once the face's motion is undone
_ACROSS, _DOWN = (blur_matrices(side, (0.7, 3)) for side in SIZE)


def moves_as_one(before: Thumbnail, after: Thumbnail) -> bool:
    """Whether the background went where the face went."""
    shared = (before.background & after.background)[2:-2, 2:-2]
    if shared.sum() < _LEAST_CELLS or not (before.face.any() and after.face.any()):
        return False
    old, new = _detail(before.grey), _detail(after.grey)
    # Lucas-Kanade steps refine the boxes' motion to a small part of a cell.
    step = np.argwhere(after.face).mean(axis=0) - np.argwhere(before.face).mean(axis=0)
    solve = np.linalg.pinv(np.array(np.gradient(new))[:, after.face].T)
    for _ in range(3):
        step += solve @ (_moved(old, step) - new)[after.face]
    undone, as_it_is = (
        abs(one - new)[2:-2, 2:-2][shared].mean() + _NOISE for one in (_moved(old, step), old)
    )
    return bool(undone < _FLAT * as_it_is)


def _detail(grey: Floats) -> Floats:
    fine, coarse = _DOWN @ grey @ _ACROSS.mT
    return fine - coarse


def _moved(image: Floats, step: Floats) -> Floats:
    """Linear interpolation along each side, as two matrix products."""
    down, across = (
        np.maximum(1 - abs((cells - by).clip(0, cells[-1])[:, None] - cells), 0)
        for cells, by in zip(map(np.arange, image.shape), step, strict=True)
    )
    return down @ image @ across.T
