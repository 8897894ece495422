"""From log-odds under each weight draw to a probability and its uncertainty."""

import math
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from ml.matching.scores import mean_and_half_width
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
    rivals = log_ratios[:, np.arange(log_ratios.shape[1]) != best]
    against = np.logaddexp.reduce(rivals, axis=1, initial=np.log(people))
    return log_ratios[:, best] - against


def belief(log_odds: Floats, next_frame: float) -> Belief:
    """`next_frame` is how far the log-odds of 90% of frames like this one lie from its own."""
    mean, half_width = map(float, mean_and_half_width(log_odds))
    centre, half = min(mean, _MAX_LOG_ODDS), math.hypot(next_frame, half_width)
    draws = [value + centre - mean for value in log_odds.tolist()]
    yes, no = [logistic(value) for value in draws], [logistic(-value) for value in draws]
    aleatoric = fmean(map(_bits, yes, no))
    return Belief(
        probability=logistic(centre),
        uncertainty=Uncertainty(
            interval=(logistic(centre - half), logistic(centre + half)),
            epistemic=max(_bits(fmean(yes), fmean(no)) - aleatoric, 0.0),
            aleatoric=aleatoric,
            samples=len(draws),
        ),
    )


def logistic(log_odds: float) -> float:
    return math.exp(min(log_odds, 0)) / (1 + math.exp(-abs(log_odds)))


def _bits(yes: float, no: float) -> float:
    return math.fsum(-share * math.log2(share) for share in (yes, no) if share)
