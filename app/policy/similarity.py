"""A score as the 0-to-1 similarity that CompreFace's clients put a threshold on."""

from scipy.special import expit, logit

from ml.matching.calibration import Calibration

ACCEPTED = 0.6  # Double Take's default


def similarity(margin: float, calibration: Calibration, is_refused: bool) -> float:
    """`margin` is how far the score passes Postern's threshold; the odds follow the evidence."""
    value = round(float(expit(logit(ACCEPTED) + calibration.slope * margin)), 5)
    # Clients round to a whole percent before they compare.
    return min(value, ACCEPTED - 0.01) if is_refused or margin < 0 else value
