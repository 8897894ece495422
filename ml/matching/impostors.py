"""How high strangers score at one site: a posterior that starts from the model's calibration.

Scores are mapped so that strangers on web photos are standard normal. A site's upper tail is taken
to have the same shape (see ml.matching.tail), with an unknown shift and scale. The posterior over
those two is a grid.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np

from ml.matching.calibration import Calibration
from ml.matching.tail import deviate_at, share_above
from ml.types import Floats

_PIVOT = 2.0  # scaling leaves this deviate in place; a site has enough scores near it to count
_SHIFT_STEP, _MOST_STEPS, _SCALE_COUNT = 0.05, 100, 21
_SHIFTS, _SCALES = np.meshgrid(
    np.arange(-2, 5, _SHIFT_STEP), np.exp(np.linspace(-0.2, 0.4, _SCALE_COUNT))
)
_SHIFTS, _SCALES = _SHIFTS.ravel(), _SCALES.ravel()
_EDGES = np.arange(-3, 9.01, 0.125)
_TAIL_SHARE = 0.1
# At a mixed site most pairs are of unlike people and score low, but the pairs within each group
# score as high as anywhere. So a shift downward stretches the tail, up to this log scale.
_MIXED_WIDENING = 0.22
_CEILING = 2.5  # deviates above the tail's start: so that a few relatives do not set the threshold
_LEVELS = np.arange(-2, 12, 0.05)


def _standardised(deviates: Floats) -> Floats:
    """(grid, deviates): where each deviate falls among each hypothesis's strangers."""
    return (deviates - _PIVOT - _SHIFTS[:, None]) / _SCALES[:, None] + _PIVOT


@cache
def _above_levels() -> Floats:
    return share_above(_standardised(_LEVELS))


@dataclass(frozen=True)
class ImpostorDistribution:
    calibration: Calibration
    log_weights: Floats
    comparisons: int = 0

    @classmethod
    def prior(cls, calibration: Calibration, own_score: float | None = None) -> Self:
        """`own_score` is how alike one person's enrolment photos are, where that is known.

        One camera and one light make a person's photos alike, and strangers' photos with them.
        """
        site = calibration.site_prior
        expected, sd = site.blind_shift, site.blind_shift_sd
        if own_score is not None:
            likeness = (own_score - calibration.staff_mean) / max(calibration.staff_sd, 1e-6)
            expected, sd = float(np.interp(likeness, site.likeness, site.shifts)), site.shift_sd
        shift = (_SHIFTS - expected) / sd
        widening = site.widening * _SHIFTS.clip(min=0) + (-_SHIFTS).clip(0, _MIXED_WIDENING)
        scale = (np.log(_SCALES) - widening) / site.widening_sd
        return cls(calibration, -0.5 * (shift**2 + scale**2))

    def updated(self, scores: Floats, effective_sample_size: float) -> Self:
        """Learn from scores between different people, which count as so many independent ones.

        Only the upper tail's shape counts: scores below it are censored.
        """
        if not len(scores):
            return self
        deviates = self.calibration.deviate_of(scores)
        start = np.quantile(deviates, 1 - _TAIL_SHARE).clip(_EDGES[0], _EDGES[-1] - _CEILING)
        kept = (start - 0.125 < _EDGES) & (start + _CEILING >= _EDGES)
        shares = np.bincount(np.searchsorted(_EDGES[kept], deviates), minlength=kept.sum() + 1)
        below = 1 - share_above(_standardised(_EDGES[kept]))
        expected = np.diff(below, prepend=0, append=1).clip(min=1e-12)
        evidence = np.log(expected) @ (shares * effective_sample_size / len(scores))
        comparisons = self.comparisons + len(scores)
        return replace(self, log_weights=self.log_weights + evidence, comparisons=comparisons)

    def shift_from(self, other: Self) -> float:
        """How many deviations higher this one's thresholds lie."""
        mine, theirs = self.calibration.deviate_of(
            np.array([d.threshold(1e-4) for d in (self, other)])
        )
        return float(mine - theirs)

    def shifted(self, deviations: float) -> Self:
        """The same belief about strangers who score this much higher."""
        steps = np.clip(round(deviations / _SHIFT_STEP), 0, _MOST_STEPS)
        rows = self.log_weights.reshape(_SCALE_COUNT, -1)
        moved = np.pad(rows, ((0, 0), (steps, 0)), constant_values=-np.inf)[:, : rows.shape[1]]
        return replace(self, log_weights=moved.ravel())

    @cached_property
    def _weights(self) -> Floats:
        weights = np.exp(self.log_weights - self.log_weights.max())
        return weights / weights.sum()

    @cached_property
    def _predictive(self) -> Floats:
        """Minus the log of the expected share of strangers above each level."""
        return -np.log((self._weights @ _above_levels()).clip(min=1e-300))

    def threshold(self, false_match_rate: float) -> float:
        """The rate is averaged over the posterior, so little evidence gives a high threshold."""
        level = np.interp(-np.log(false_match_rate), self._predictive, _LEVELS)
        return float(self.calibration.score_at(level))

    def false_match_rate(self, score: float) -> tuple[float, float, float]:
        """The expected rate at this threshold, then the ends of its 90% interval."""
        rates = share_above(_standardised(self.calibration.deviate_of(np.array([score])))[:, 0])
        low, high = np.quantile(rates, [0.05, 0.95], weights=self._weights, method="inverted_cdf")
        return float(self._weights @ rates), float(low), float(high)

    @cached_property
    def score_shift(self) -> float:
        """How much higher strangers score here than where the model was calibrated."""
        usual = deviate_at(1e-4)
        here = self._weights @ (_PIVOT + _SHIFTS + _SCALES * (usual - _PIVOT))
        return float(self.calibration.score_at(here) - self.calibration.score_at(usual))
