"""What a score means: how often strangers reach it, and how strongly it favours a match."""

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from ml.matching.evidence import Evidence
from ml.matching.tail import deviate_at
from ml.types import Floats

ONE_TO_ONE_RATE = 1e-4
ENOUGH_PEOPLE = 100  # with fewer to calibrate on, thresholds rest on extrapolation
SAME_FACE_RATE = 1e-7  # duplicates and twins score this high, and are not strangers
_NEXT_FRAME = 1.7  # 90% of steps between a person's photos, in standard deviations of staff scores
# Standard normal deviates at which the strangers' score distribution is tabulated.
DEVIATES = np.arange(-6, 12.5, 0.5)


class SitePrior(BaseModel):
    """How much higher than on web photos a new site's strangers are expected to score.

    Shifts are in standard deviations of the strangers' scores on the web.
    """

    model_config = ConfigDict(frozen=True)

    # The shift follows how many standard deviations more alike each person's own photos are.
    likeness: tuple[float, float] = (0.3, 2)
    shifts: tuple[float, float] = (-0.1, 1.0)
    shift_sd: float = 0.18
    # Where nobody has two photos.
    blind_shift: float = 0.55
    blind_shift_sd: float = 0.3
    # One camera also widens the strangers' scores: the log of that scale, per unit of shift.
    widening: float = 0
    widening_sd: float = 0.06


class Calibration(BaseModel):
    """A default is the constant that was used with model files of format 1."""

    model_config = ConfigDict(frozen=True)

    stranger_scores: tuple[float, ...]  # the quantile at each of DEVIATES
    staff_mean: float
    staff_sd: float
    slope: float  # on clean photos, the log likelihood ratio is slope * score + intercept
    intercept: float
    photo_gain: float  # how much closer strangers come to a template of many photos than of one
    people: int
    rehearsal_gain: float = 0  # how much higher an enrolment photo scores than it would as a frame
    frame_gain: float = Field(default_factory=lambda known: 1.75 * known.get("photo_gain", 0))
    photo_distance: float = 0.7  # between one person's unrelated photos, in units of the density
    site_prior: SitePrior = SitePrior()
    fitted_evidence: Evidence | None = None  # from format 3

    def score_at(self, deviate: float | Floats) -> Floats:
        return np.asarray(np.interp(deviate, DEVIATES, self.stranger_scores))

    def deviate_of(self, scores: Floats) -> Floats:
        """Scores on a scale where the calibration's strangers are standard normal."""
        return np.interp(scores, self.stranger_scores, DEVIATES)

    def threshold(self, false_match_rate: float) -> float:
        """The score that this share of comparisons with strangers reaches."""
        return float(self.score_at(deviate_at(false_match_rate)))

    @property
    def plain_evidence(self) -> Evidence:
        """For a model that was not fitted on damaged photos: it ignores the spread."""
        next_frame = _NEXT_FRAME * self.staff_sd * self.slope
        slope, intercept = (self.slope, 0, 0), (self.intercept, 0, 0)
        return Evidence(slope=slope, intercept=intercept, next_frame=(next_frame, 0))

    @property
    def evidence(self) -> Evidence:
        return self.fitted_evidence or self.plain_evidence


def rate_per_comparison(false_accept_rate: float, people: int) -> float:
    """The rate at which a stranger may match each person, to match any at the given rate."""
    return float(-np.expm1(np.log1p(-false_accept_rate) / max(people, 1)))
