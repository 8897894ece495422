"""Error rates and calibration, with intervals from resampling people rather than pairs."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve

from ml.evaluation.protocol import Trials
from ml.types import Flags, Floats, Indices

_RESAMPLES = 300
_BINS = 10


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float  # of a 95% interval
    high: float
    trials: int


def threshold_at(impostor: Floats, rate: float) -> float:
    """At most this share of the impostor scores lie above it."""
    return float(np.quantile(impostor, 1 - rate, method="higher"))


def _resamples(owners: Indices) -> Indices:
    """(resamples, people): how often each person is drawn. The first row is the sample itself."""
    people = np.unique(owners)
    counts = np.zeros((_RESAMPLES + 1, people[-1] + 1), int)
    counts[0, people] = 1
    odds = np.full(len(people), 1 / len(people))
    counts[1:, people] = np.random.default_rng(0).multinomial(len(people), odds, _RESAMPLES)
    return counts


def _estimate(values: Floats, trials: int) -> Estimate:
    low, high = np.nanquantile(values, [0.025, 0.975]).tolist()
    # Resampling cannot find an outcome that never occurred, so the exact binomial bound stands in.
    unseen = 1 - 0.025 ** (1 / max(trials, 1))
    low, high = 1 - unseen if low == 1 else low, high or unseen
    return Estimate(float(values[0]), low, high, trials)


def share(flags: Flags, owners: Indices) -> Estimate | None:
    if not len(flags):
        return None
    counts = _resamples(owners)
    return _estimate(
        counts @ np.bincount(owners, flags) / (counts @ np.bincount(owners)), len(flags)
    )


def _misses(
    genuine: Floats, staff: Indices, impostor: Floats, strangers: Indices, rate: float
) -> Estimate:
    """The share of genuine scores not above the threshold, which each resample sets anew."""
    counts = _resamples(np.concatenate([staff, strangers]))
    totals = counts @ np.bincount(strangers, minlength=counts.shape[1])
    kept = min(int(4 * rate * len(impostor)) + 200, len(impostor))
    top = np.argpartition(-impostor, kept - 1)[:kept]
    top = top[np.argsort(-impostor[top])]
    values = []
    for weights, total in zip(counts, totals, strict=True):
        above = np.searchsorted(weights[strangers[top]].cumsum(), rate * total, side="right")
        missed = genuine <= impostor[top[min(above, kept - 1)]]
        values.append(
            np.average(missed, weights=weights[staff]) if weights[staff].any() else np.nan
        )
    return _estimate(np.array(values), len(genuine))


def fnmr(trials: Trials, rate: float) -> Estimate:
    """Staff refused, at a false match rate per comparison."""
    owners, same = np.broadcast_to(trials.owners[:, None], trials.scores.shape), trials.genuine
    return _misses(trials.scores[same], owners[same], trials.scores[~same], owners[~same], rate)


def fnir(trials: Trials, rate: float) -> Estimate | None:
    """Staff not identified, at a share of strangers who match anyone. None without strangers."""
    staff, best = trials.is_staff, trials.scores.max(axis=1)
    if staff.all() or not staff.any():
        return None
    own = trials.scores[trials.genuine]
    own = np.where(own >= best[staff], own, -np.inf)
    return _misses(own, trials.owners[staff], best[~staff], trials.owners[~staff], rate)


def equal_error_rate(trials: Trials) -> float:
    """Where refusals and false matches are equally common."""
    fmr, matched, _ = roc_curve(trials.genuine.ravel(), trials.scores.ravel().clip(min=-1e6))
    return float(np.interp(0, fmr + matched - 1, fmr))


def auroc(is_error: Flags, doubt: Floats) -> float | None:
    return float(roc_auc_score(is_error, doubt)) if 0 < is_error.mean() < 1 else None


def balanced(is_staff: Flags) -> Floats:
    """Weights under which half of all attempts are by strangers."""
    weights = np.where(is_staff, 1 / max(is_staff.sum(), 1), 1 / max((~is_staff).sum(), 1))
    return weights / weights.sum()


def reliability(probability: Floats, is_right: Flags, weights: Floats) -> list[dict[str, float]]:
    bins = np.minimum((probability * _BINS).astype(int), _BINS - 1)
    return [
        {
            "stated": float(np.average(probability[bins == one], weights=weights[bins == one])),
            "observed": float(np.average(is_right[bins == one], weights=weights[bins == one])),
            "weight": float(weights[bins == one].sum() / weights.sum()),
            "attempts": int((bins == one).sum()),
        }
        for one in np.unique(bins)
    ]


def calibration_error(probability: Floats, is_right: Flags, weights: Floats) -> float:
    bins = reliability(probability, is_right, weights)
    return sum(one["weight"] * abs(one["stated"] - one["observed"]) for one in bins)


def log_loss(probability: Floats, is_right: Flags, weights: Floats) -> float:
    likelihood = np.where(is_right, probability, 1 - probability).clip(1e-12)
    return float(np.average(-np.log(likelihood), weights=weights))
