"""Whether two embeddings show one person."""

from dataclasses import dataclass

import numpy as np

from ml.matching.calibration import ONE_TO_ONE_RATE
from ml.matching.scores import lower_bound, sampled_scores, spread
from ml.matching.uncertainty import Uncertainty, belief
from ml.models.model_file import Model
from ml.types import Floats


@dataclass(frozen=True)
class Verification:
    """`same` is whether `score` reaches `threshold`, which one stranger in 10,000 does.

    `probability` takes a match to be as likely as not beforehand, so it can be high where `same`
    is false. `explanation` says which case this is.
    """

    same: bool
    score: float
    probability: float
    uncertainty: Uncertainty
    threshold: float = 0
    explanation: str = ""


def compare(model: Model, first: Floats, second: Floats) -> Verification:
    both, calibration = model.scorer.probes(np.stack([first, second])), model.calibration
    scores = sampled_scores(both[:1], both[1:])[:, 0, 0]
    evidence, spreads = calibration.evidence, spread(both.samples)
    # The more doubtful photo stands for the probe, so that the order of the two does not matter.
    log_ratios = evidence.log_ratio(scores, spreads.max(), spreads.min())
    found = belief(log_ratios, evidence.next_frame_range(spreads.max()))
    score = float(lower_bound(scores))
    threshold = calibration.threshold(ONE_TO_ONE_RATE)
    same, strangers = score >= threshold, f"1 stranger in {1 / ONE_TO_ONE_RATE:,.0f}"
    if same:
        explanation = f"At most {strangers} scores this high."
    elif found.probability > 0.5:
        explanation = (
            f"More likely one person than two, but more than {strangers} scores this high, "
            "so it does not count as a match. Try a better photo."
        )
    else:
        explanation = "More likely two people than one."
    return Verification(same, score, found.probability, found.uncertainty, threshold, explanation)
