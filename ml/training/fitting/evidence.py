"""Fit the likelihood ratio and the predictive interval, on clean and damaged photos."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression, QuantileRegressor

from ml.matching.calibration import Calibration
from ml.matching.cohort import COHORT_PEOPLE
from ml.matching.crowding import Crowding
from ml.matching.evidence import Evidence
from ml.matching.scores import Scorer, sample_mean, score_table, spread
from ml.training.fitting.held_out import HeldOut
from ml.types import Flags, Floats, Indices

_TEMPLATE_PHOTOS = (1, 3)
_STRANGERS_PER_MATCH = 300  # the fit is best where doors decide: at long odds against a match
_COMMON_STRANGERS = 20_000  # of the low scores, which all say the same, a sample is enough
_FEWEST_PAIRS = 30


class _Trials(NamedTuple):
    scores: Floats
    probe: Floats  # spreads
    template: Floats
    is_match: Flags
    series: Indices  # the same for all probes of one person and quality against one template

    def rows(self, chosen: Flags) -> "_Trials":
        return _Trials(**{name: column[chosen] for name, column in self._asdict().items()})


def fit_evidence(
    people: list[HeldOut], scorer: Scorer, calibration: Calibration, *, use_spread: bool = True
) -> Evidence:
    each = (_trials(people, scorer, calibration, photos) for photos in _TEMPLATE_PHOTOS)
    trials = _Trials(*map(np.concatenate, zip(*each, strict=True)))
    evidence, spreads = calibration.plain_evidence, spread(np.concatenate(sum(people, ())))
    if use_spread and spreads.min() > 0:
        usual = float(np.median(spreads))
        least, most = np.quantile(trials.template, 0.005), np.quantile(spreads, 0.995)
        doubts = tuple(np.log(np.array([least, most]) / usual).tolist())
        evidence = evidence.model_copy(update={"usual_spread": usual, "doubts": doubts})
    evidence = evidence.model_copy(update=_line(trials, evidence))
    return evidence.model_copy(update=_next_frame(trials, evidence))


def _trials(people: list[HeldOut], scorer: Scorer, calibration: Calibration, most: int) -> _Trials:
    """Every photo against everyone's first photos, as a site of these people would score them."""
    sizes = np.array([min(max(len(one.clean) - 1, 1), most) for one in people])
    templates = scorer.templates([one.clean[:n] for one, n in zip(people, sizes, strict=True)])
    names, photos = list(map(str, range(len(people)))), [len(one.clean) for one in people]
    owner = np.tile(np.repeat(np.arange(len(people)), photos), 2)
    position = np.tile(np.concatenate([np.arange(count) for count in photos]), 2)
    probes = scorer.probes(np.concatenate([one[side] for side in (0, 1) for one in people]))
    cohort = slice(COHORT_PEOPLE)
    crowding = Crowding(names[cohort], templates[cohort], probes[: sum(photos)], calibration)
    scores = score_table(probes, templates, sample_mean)
    scores -= crowding.penalties(probes, templates, names, list(map(str, owner)))
    same = owner[:, None] == np.arange(len(people))
    rows, columns = np.nonzero(~same | (position[:, None] >= sizes))
    series = (2 * most + (rows >= sum(photos))) * len(people) + columns
    ours, theirs = spread(probes.samples)[rows], spread(templates.samples)[columns]
    return _Trials(scores[rows, columns], ours, theirs, same[rows, columns], series)


def _line(trials: _Trials, evidence: Evidence) -> dict[str, object]:
    is_common = ~trials.is_match & (trials.scores < np.quantile(trials.scores, 0.98))
    step = max(int(is_common.sum()) // _COMMON_STRANGERS, 1)
    kept = ~is_common | (np.arange(len(is_common)) % step == 0)
    scores, probe, template, is_match, _ = trials.rows(kept)
    stranger = _STRANGERS_PER_MATCH * trials.is_match.sum() / (~trials.is_match).sum()
    weights = np.where(is_match, 1, stranger * np.where(is_common[kept], step, 1))
    doubts = np.stack([np.ones(len(scores)), evidence.doubt(probe), evidence.doubt(template)], 1)
    features = np.hstack([doubts, doubts * scores[:, None]])
    fit = LogisticRegression(C=100, fit_intercept=False, solver="newton-cholesky")
    intercept, slope = fit.fit(features, is_match, weights).coef_.reshape(2, 3)
    intercept[0] += np.log(_STRANGERS_PER_MATCH)
    return {"slope": tuple(slope.tolist()), "intercept": tuple(intercept.tolist())}


def _next_frame(trials: _Trials, evidence: Evidence) -> dict[str, object]:
    """From each of a person's probes to their next, and back. It never narrows with the doubt."""
    scores, probe, template, _, series = trials.rows(trials.is_match)
    pairs = np.flatnonzero(series[:-1] == series[1:])
    if len(pairs) < _FEWEST_PAIRS:
        return {}
    steps = np.tile(np.abs(np.diff(evidence.log_ratio(scores, probe, template)))[pairs], 2)
    doubts = evidence.doubt(probe[np.concatenate([pairs, pairs + 1])])
    fit = QuantileRegressor(quantile=0.9, alpha=0).fit(doubts[:, None], steps)
    if fit.coef_[0] <= 0:
        return {"next_frame": (float(np.quantile(steps, 0.9)), 0.0)}
    return {"next_frame": (float(fit.intercept_), float(fit.coef_[0]))}
