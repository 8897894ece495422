"""A person's template as a Gaussian posterior over where their photos' embeddings centre."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ml.matching.scores import Scorer, Templates, unit
from ml.types import Floats

# How far learned frames may pull a template from its enrolment, in units of crowding.
# Two photos of one person lie about 0.7 apart.
MAX_DRIFT = 0.25


@dataclass(frozen=True)
class TemplatePosterior:
    """Conjugate, from a flat prior, with each photo as noisy as any other."""

    mean: Floats
    photos: float

    @classmethod
    def of(cls, embeddings: Floats) -> Self:
        return cls(embeddings.mean(axis=0), len(embeddings))

    def updated(self, embedding: Floats) -> Self:
        photos = self.photos + 1
        return type(self)(self.mean + (embedding - self.mean) / photos, photos)


def posterior_sd(photos: int) -> float:
    """As a share of one photo's noise."""
    return photos**-0.5


def build_template(scorer: Scorer, enrolled: Floats, learned: Floats) -> Templates:
    """One row: the enrolment's posterior, updated by learned frames as far as MAX_DRIFT allows."""
    start = posterior = TemplatePosterior.of(enrolled)
    for embedding in learned:
        posterior = posterior.updated(embedding)
    origin, pull = unit(start.mean), unit(posterior.mean) - unit(start.mean)
    limit = MAX_DRIFT * float(scorer.crowding(unit(origin.mean(axis=0))))
    distance = float(np.linalg.norm(pull, axis=-1).max())
    moved = origin + pull * min(1, limit / max(distance, 1e-9))
    return scorer.rows(moved[None], np.array([posterior.photos]))
