"""How rare a stranger's score is, on a scale where most strangers are standard normal.

A few unrelated people really do look alike, so the far tail is exponential, not normal. It sets
the threshold of every large gallery. It leaves the normal curve smoothly, at 1 in 2,000.
"""

import math
from statistics import NormalDist

import numpy as np

from ml.types import Floats

_KNEE = 3.3
_KNEE_RATE = NormalDist().cdf(-_KNEE)
_DECAY = NormalDist().pdf(_KNEE) / _KNEE_RATE
# SciPy has the normal curve for arrays, but importing it would be a tenth of a server's start.
_DEVIATES = np.linspace(-8, _KNEE, 5000)
_LOG_SHARES = np.log([math.erfc(deviate / math.sqrt(2)) / 2 for deviate in _DEVIATES.tolist()])


def share_above(deviates: Floats) -> Floats:
    normal = np.interp(deviates, _DEVIATES, _LOG_SHARES)
    return np.exp(normal - _DECAY * np.maximum(deviates - _KNEE, 0))


def deviate_at(rate: float) -> float:
    """The inverse of `share_above`."""
    if rate >= _KNEE_RATE:
        return -NormalDist().inv_cdf(rate)
    return _KNEE + math.log(_KNEE_RATE / rate) / _DECAY
