"""Whether training helped: two models on the same held-out photos."""

from dataclasses import dataclass

import numpy as np

from ml.matching.scores import unit
from ml.training.fitting.held_out import HeldOut
from ml.types import Flags

_RATE = 1e-3  # a few hundred people can show it
_RESAMPLES = 2000


@dataclass(frozen=True)
class Change:
    """In the share of photos that miss their owner's first one, with its 95% interval."""

    before: float
    after: float
    low: float
    high: float

    def __str__(self) -> str:
        change = (100 * x for x in (self.after - self.before, self.low, self.high))
        return "{:.1%} to {:.1%}, {:+.1f} points ({:+.1f} to {:+.1f})".format(
            self.before, self.after, *change
        )


@dataclass(frozen=True)
class Verdict:
    people: int
    clean: Change
    damaged: Change

    @property
    def conclusion(self) -> str:
        is_better = min(self.clean.high, self.damaged.high) < 0
        is_worse = max(self.clean.low, self.damaged.low) > 0
        if is_better and is_worse:
            return "Mixed: it is better on one kind of photo and worse on the other."
        if is_better:
            return "Better: it refuses fewer people than the model that it started from."
        if is_worse:
            return "Worse: keep the model that it started from."
        return "No clear difference: these people give no reason to switch."

    def __str__(self) -> str:
        return (
            f"Refusals of {self.people} held-out people, from one photo, at 1 false match in "
            f"{1 / _RATE:,.0f}. Brackets are 95% intervals.\n"
            f"  Clean photos:   {self.clean}\n  Damaged photos: {self.damaged}\n{self.conclusion}"
        )


def compare_models(before: list[HeldOut], after: list[HeldOut]) -> Verdict:
    """People are resampled, and each brings both models' results, so the interval is paired."""
    probes = np.array([len(one.clean) - 1 for one in before if len(one.clean) > 1])
    count, owner = len(probes), np.repeat(np.arange(len(probes)), probes)
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)

    def change(damaged: bool) -> Change:
        old, new = (misses(people, damaged=damaged) for people in (before, after))
        each = np.bincount(owner, new) - np.bincount(owner, old)
        low, high = np.quantile(weights @ each / (weights @ probes), [0.025, 0.975])
        return Change(old.mean(), new.mean(), low, high)

    return Verdict(count, change(damaged=False), change(damaged=True))


def misses(people: list[HeldOut], *, damaged: bool) -> Flags:
    """For every photo but each person's first, whether it misses their first clean one."""
    templates = unit(np.stack([one.clean[0].mean(axis=0) for one in people]))
    probes = unit(np.concatenate([one[damaged].mean(axis=1) for one in people]))
    owner = np.repeat(np.arange(len(people)), [len(one.clean) for one in people])
    cosines, same = probes @ templates.T, owner[:, None] == np.arange(len(people))
    is_missed = cosines[same] <= np.quantile(cosines[~same], 1 - _RATE, method="higher")
    return is_missed[np.diff(owner, prepend=-1) == 0]
