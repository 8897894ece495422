"""Calibrate scores on people whom the network has not seen."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri
from sklearn.linear_model import LogisticRegression

from ml.matching.calibration import DEVIATES, Calibration, SitePrior
from ml.matching.density import LocalDensity
from ml.matching.scores import Scorer, Summary, lower_bound, sample_mean, score_table
from ml.models.record import Architecture
from ml.types import Floats

_TEMPLATE_PHOTOS = 3
_GAIN_QUANTILE = 0.995  # of strangers' scores: near the thresholds, and still well counted
_STRANGERS_PER_MATCH = 100  # the fit is best where doors decide: at long odds against a match
_SFACE_SITES = SitePrior(
    likeness=(0, 2), shifts=(0.05, 0.9), blind_shift=0.75, widening=0.2, widening_sd=0.04
)


def site_prior(architecture: Architecture) -> SitePrior:
    """One set of photos cannot show how sites differ, so these were chosen on several."""
    return _SFACE_SITES if architecture == "sface" else SitePrior()


def fit_calibration(people: list[Floats], sites: SitePrior) -> Calibration:
    """`people` holds each person's embeddings, (photos, draws, size)."""
    plain = Scorer(LocalDensity(), photo_gain=0, frame_gain=0, photo_distance=1)
    gain = _photo_gain(people, plain)
    sizes = [min(max(len(one) - 1, 1), _TEMPLATE_PHOTOS) for one in people]
    scorer = replace(plain, photo_gain=gain)
    pairs = _trials(people, [1] * len(people), plain, sample_mean)[0]
    genuine, impostor = _trials(people, sizes, scorer)
    # Thresholds apply to the lower bound of a score, and probabilities to its mean.
    slope, intercept = _likelihood_ratio(*_trials(people, sizes, scorer, sample_mean))
    return Calibration(
        stranger_scores=tuple(_tabulate(impostor).tolist()),
        staff_mean=float(genuine.mean()),
        staff_sd=float(genuine.std()),
        slope=slope,
        intercept=intercept,
        photo_gain=gain,
        people=len(people),
        frame_gain=gain,
        photo_distance=1 - float(pairs.mean()),
        site_prior=sites,
    )


def _trials(
    people: list[Floats], sizes: list[int], scorer: Scorer, summary: Summary = lower_bound
) -> tuple[Floats, Floats]:
    """Every photo against every template, made of the first `sizes` photos of the first people."""
    templates = scorer.templates([one[:n] for one, n in zip(people, sizes, strict=False)])
    scores = score_table(scorer.probes(np.concatenate(people)), templates, summary)
    owner = np.concatenate([np.full(len(photos), index) for index, photos in enumerate(people)])
    position = np.concatenate([np.arange(len(photos)) for photos in people])
    same = owner[:, None] == np.arange(len(sizes))
    return scores[same & (position[:, None] >= sizes)], scores[~same]


def _photo_gain(people: list[Floats], scorer: Scorer) -> float:
    """Compare one photo with several, on the same people."""
    people = sorted(people, key=lambda one: len(one), reverse=True)
    sizes = [min(len(one), _TEMPLATE_PHOTOS) for one in people if len(one) > 1]
    one, several = (
        np.quantile(_trials(people, counts, scorer)[1], _GAIN_QUANTILE)
        for counts in ([1] * len(sizes), sizes)
    )
    return max(float((several - one) / np.mean(1 - 1 / np.array(sizes))), 0.0)


def _tabulate(impostor: Floats) -> Floats:
    """Counted quantiles where there are enough trials, and a Gaussian tail fitted beyond them."""
    last = float(np.clip(-ndtri(min(30 / len(impostor), 0.5)), 1, 4))
    fitted = np.linspace(last - 1.5, last, 16)
    scale, location = np.polyfit(fitted, np.quantile(impostor, ndtr(fitted)), 1)
    counted = DEVIATES.clip(-2, fitted[0])
    table = np.quantile(impostor, ndtr(counted)) + scale * (DEVIATES - counted)
    table = np.where(fitted[0] < DEVIATES, location + scale * DEVIATES, table)
    return np.maximum.accumulate(table) + 1e-6 * DEVIATES  # strictly rising, so it inverts


def _likelihood_ratio(genuine: Floats, impostor: Floats) -> tuple[float, float]:
    scores = np.concatenate([genuine, impostor]).astype(np.float64)
    is_match = np.arange(len(scores)) < len(genuine)
    weights = np.where(is_match, 1, _STRANGERS_PER_MATCH * len(genuine) / len(impostor))
    fit = LogisticRegression(C=100, tol=1e-8, max_iter=1000).fit(scores[:, None], is_match, weights)
    return float(fit.coef_[0, 0]), float(fit.intercept_[0] + np.log(_STRANGERS_PER_MATCH))
