"""How strongly a score favours a match, given how doubtful the two faces are."""

import numpy as np
from pydantic import BaseModel, ConfigDict

from ml.types import Floats

# A site's strangers score high because they share a camera and a light. A doubtful frame has lost
# some of that likeness too: this share for each unit of doubt.
_SHIFT_LOST = 2.5


class Evidence(BaseModel):
    """A log likelihood ratio that is linear in the score, on a line that moves with the doubt.

    A face's doubt is the log of its spread over weight samples, as a multiple of the usual one.
    The owner of a doubtful face scores low too, so a low score then says less against a match.
    """

    model_config = ConfigDict(frozen=True)

    # Each is a constant, then a weight on the probe's doubt and one on the template's.
    slope: tuple[float, float, float]
    intercept: tuple[float, float, float]
    # How far the log ratios of 90% of a face's other frames lie from one frame's: a constant, and
    # a weight on that frame's doubt.
    next_frame: tuple[float, float]
    usual_spread: float = 1
    doubts: tuple[float, float] = (0, 0)  # the range that was fitted, which is never left

    def doubt(self, spread: Floats | float) -> Floats:
        return np.log(np.maximum(spread, 1e-9) / self.usual_spread).clip(*self.doubts)

    def line(self, probe: Floats | float, template: Floats | float) -> tuple[Floats, Floats]:
        """The slope and the intercept, for faces with these spreads."""
        ours, theirs = self.doubt(probe), self.doubt(template)
        slope, intercept = (a + b * ours + c * theirs for a, b, c in (self.slope, self.intercept))
        return slope.clip(min=self.slope[0] / 10), intercept

    def log_ratio(
        self, scores: Floats, probe: Floats | float, template: Floats | float, shift: float = 0
    ) -> Floats:
        """`shift` is how much higher strangers' enrolment photos score at this site."""
        slope, intercept = self.line(probe, template)
        kept = (1 - _SHIFT_LOST * self.doubt(probe)).clip(0, 1.25)
        return slope * (scores.astype(np.float64) - kept * shift) + intercept

    def next_frame_range(self, probe: float) -> float:
        constant, weight = self.next_frame
        return max(constant + weight * float(self.doubt(probe)), 0)
