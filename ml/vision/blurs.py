"""Gaussian blurs as matrices. On a small image, one product applies several at once."""

import cv2
import numpy as np

from ml.types import Floats


def blur_matrices(side: int, sigmas: tuple[float, ...]) -> Floats:
    """(sigmas, side, side). Each blurs the columns of an image that it multiplies from the left."""
    sizes = ((1, 2 * round(4 * sigma) + 1) for sigma in sigmas)
    identity, edge = np.eye(side, dtype=np.float32), cv2.BORDER_REFLECT
    return np.array(
        [
            cv2.GaussianBlur(identity, size, sigma, borderType=edge)
            for size, sigma in zip(sizes, sigmas, strict=True)
        ]
    )
