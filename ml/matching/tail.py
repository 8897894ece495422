"""How rare a stranger's score is, on a scale where most strangers are standard normal.

A few unrelated people really do look alike, so the far tail is exponential, not normal. It sets
the threshold of every large gallery. It leaves the normal curve smoothly, at 1 in 2,000.
"""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from ml.types import Floats

_KNEE = 3.3
_KNEE_RATE = float(ndtr(-_KNEE))
_DECAY = math.exp(-(_KNEE**2) / 2) / math.sqrt(2 * math.pi) / _KNEE_RATE


def share_above(deviates: Floats) -> Floats:
    return ndtr(-np.minimum(deviates, _KNEE)) * np.exp(-_DECAY * np.maximum(deviates - _KNEE, 0))


def deviate_at(rate: float) -> float:
    """The inverse of `share_above`."""
    if rate >= _KNEE_RATE:
        return float(-ndtri(rate))
    return _KNEE + math.log(_KNEE_RATE / rate) / _DECAY
