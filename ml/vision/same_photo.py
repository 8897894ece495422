"""Whether two crops are of one photo, wherever each release's detector placed them."""

import cv2
import numpy as np

from ml.types import Floats
from ml.vision.align import FaceCrop

# A rough look and a close one: the side in pixels, and the most that grey levels may differ.
_LOOKS = ((50, 1.2), (200, 0.7))
_MARGIN = 0.2  # of a crop, which the other may not cover
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-6)


def is_same_photo(one: FaceCrop, other: FaceCrop) -> bool:
    """A copy that was saved again is the same, and so is a frame in which nothing has moved."""
    warp = np.array([[1, 0, _MARGIN], [0, 1, _MARGIN]], np.float32)  # shifts in sides of a crop
    for side, most in _LOOKS:
        edge, in_pixels = round(_MARGIN * side), np.array([1, 1, side], np.float32)
        middle, whole = _grey(one, side)[edge:-edge, edge:-edge], _grey(other, side)
        warp *= in_pixels
        try:  # it refines `warp` in place
            cv2.findTransformECC(
                middle, whole, warp, cv2.MOTION_AFFINE, _STOP, np.ones_like(whole, np.uint8), 1
            )
        except cv2.error:  # they have too little in common
            return False
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        change = cv2.warpAffine(whole, warp, middle.shape, flags=flags) - middle
        # Two ways of shrinking a photo differ in the finest detail, so that is blurred away.
        if np.abs(cv2.GaussianBlur(change, (0, 0), 3)).mean() > most:
            return False
        warp /= in_pixels
    return True


def _grey(crop: FaceCrop, side: int) -> Floats:
    grey = cv2.cvtColor(crop.pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    smoothing = cv2.INTER_AREA if len(grey) > side else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(grey, (side, side), interpolation=smoothing))
