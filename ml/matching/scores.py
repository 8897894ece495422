"""Templates, and the one score that the service, calibration and evaluation all use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from ml.matching.density import LocalDensity
from ml.types import Floats

Summary = Callable[[Floats], Floats]  # over the first axis, the draws

_PROBES_AT_ONCE = 256


def unit(vectors: Floats) -> Floats:
    return vectors / np.sqrt(np.vecdot(vectors, vectors))[..., None]


@dataclass(frozen=True)
class Templates:
    """A row per person or probe; a probe is a template of one photo."""

    samples: Floats  # (rows, draws, size), unit length
    scale: Floats  # (rows,), the unit of distance around each
    offset: Floats  # (rows,), taken off each score so that one threshold suits every photo count

    def __len__(self) -> int:
        return len(self.samples)

    @cached_property
    def centres(self) -> Floats:
        """(rows, size): the mean over draws."""
        return unit(self.samples.sum(axis=1))

    def __getitem__(self, rows: slice | list[int] | np.ndarray) -> Self:
        return type(self)(self.samples[rows], self.scale[rows], self.offset[rows])


@dataclass(frozen=True)
class Scorer:
    """See Calibration for the numbers."""

    density: LocalDensity
    photo_gain: float
    frame_gain: float
    photo_distance: float

    def rows(self, means: Floats, photos: np.ndarray) -> Templates:
        """From mean embeddings, (rows, draws, size), and each one's effective number of photos."""
        samples, offset = unit(means), self.photo_gain * (1 - 1 / photos.astype(np.float32))
        return Templates(samples, self.density(unit(samples.sum(axis=1))), offset)

    def templates(self, people: list[Floats]) -> Templates:
        """One row from each person's embeddings, (photos, draws, size)."""
        means = np.stack([photos.mean(axis=0) for photos in people])
        return self.rows(means, np.array([len(photos) for photos in people]))

    def probes(self, embeddings: Floats) -> Templates:
        """One row from each embedding, (photos, draws, size)."""
        return self.rows(embeddings, np.ones(len(embeddings)))


def score_from_cosine(cosine: Floats, probes: Templates, people: Templates) -> Floats:
    """1 minus the scaled distance. `cosine` ends in (probes, people)."""
    distance = np.sqrt(np.maximum(2 - 2 * cosine, 0))
    scale = np.sqrt(probes.scale[:, None] * people.scale)
    return 1 - distance / scale - probes.offset[:, None] - people.offset


def sampled_scores(probes: Templates, people: Templates) -> Floats:
    """(draws, probes, people). A probe meets a template only under the same weight draw."""
    cosine = probes.samples.transpose(1, 0, 2) @ people.samples.transpose(1, 2, 0)
    return score_from_cosine(cosine, probes, people)


def mean_and_half_width(samples: Floats) -> tuple[Floats, Floats]:
    """Over the first axis. Half the 90% range is t times the standard deviation."""
    mean = samples.sum(axis=0) / len(samples)
    squares = np.square(samples - mean).sum(axis=0)
    return mean, np.sqrt(squares) * _range_factor(len(samples))


@cache
def _range_factor(count: int) -> float:
    """Student's t at 95%, over the root of its degrees of freedom."""
    if count == 1:
        return 0
    # That ratio is the tangent of an angle whose density is a power of its cosine.
    angles, step = np.linspace(0, np.pi / 2, 5000, endpoint=False, retstep=True)
    below = np.cumsum(np.cos(angles + step / 2) ** (count - 2))
    return float(np.tan(np.interp(0.9 * below[-1], below, angles + step)))


def lower_bound(samples: Floats) -> Floats:
    mean, half_width = mean_and_half_width(samples)
    return mean - half_width


def sample_mean(samples: Floats) -> Floats:
    return samples.mean(axis=0)


def score_table(probes: Templates, people: Templates, summary: Summary = lower_bound) -> Floats:
    """(probes, people). The lower bound is the statistic that every threshold applies to."""
    starts = range(0, len(probes), _PROBES_AT_ONCE)
    return np.concatenate(
        [summary(sampled_scores(probes[at : at + _PROBES_AT_ONCE], people)) for at in starts]
    )


def spread(embeddings: Floats) -> Floats:
    """The root mean square distance of (..., draws, size) embeddings from their mean."""
    draws = embeddings.shape[-2]
    offsets = embeddings - embeddings.sum(axis=-2, keepdims=True) / draws
    return np.sqrt(np.vecdot(offsets, offsets).sum(axis=-1) / draws)
