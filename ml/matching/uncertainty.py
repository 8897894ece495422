"""From log-odds under each weight draw to a probability and its uncertainty."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import entr, expit

from ml.matching.scores import half_width
from ml.types import Floats

# Beyond this a double cannot tell a probability from 1, and an interval would close to a point.
_MAX_LOG_ODDS = 30


@dataclass(frozen=True)
class Uncertainty:
    """`interval` is the 90% range of the probability for another frame of this face and quality.

    `epistemic` is the doubt that is due to the model's weights, and `aleatoric` the rest, in bits.
    """

    interval: tuple[float, float]
    epistemic: float
    aleatoric: float
    samples: int


@dataclass(frozen=True)
class Belief:
    probability: float
    uncertainty: Uncertainty

    @classmethod
    def impossible(cls, samples: int) -> "Belief":
        """There is nobody whom the face could match."""
        return cls(0.0, Uncertainty((0.0, 0.0), 0.0, 0.0, samples))


def identification_log_odds(log_ratios: Floats, best: int, people: int) -> Floats:
    """Log-odds, per draw, that column `best` of (draws, candidates) is the person at the door.

    The prior gives half of all attempts to strangers and spreads the rest over `people`.
    """
    rivals = np.delete(log_ratios, best, axis=1)
    against = np.logaddexp.reduce(rivals, axis=1, initial=np.log(people))
    return log_ratios[:, best] - against


def belief(log_odds: Floats, next_frame: float) -> Belief:
    """`next_frame` is how far the log-odds of 90% of frames like this one lie from its own."""
    log_odds = log_odds - max(log_odds.mean() - _MAX_LOG_ODDS, 0)
    centre, half = log_odds.mean(), math.hypot(next_frame, half_width(log_odds))
    yes, no = expit(log_odds), expit(-log_odds)
    aleatoric = float(_bits(yes, no).mean())
    return Belief(
        probability=float(expit(centre)),
        uncertainty=Uncertainty(
            interval=(float(expit(centre - half)), float(expit(centre + half))),
            epistemic=max(float(_bits(yes.mean(), no.mean())) - aleatoric, 0.0),
            aleatoric=aleatoric,
            samples=len(log_odds),
        ),
    )


def _bits(yes: Floats, no: Floats) -> Floats:
    return (entr(yes) + entr(no)) / np.log(2)
