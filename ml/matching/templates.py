"""A person's template as a Gaussian posterior over where their photos' embeddings centre."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ml.matching.scores import Scorer, Templates, unit
from ml.types import Floats

# How far learned frames may pull a template from its enrolment, as a share of the distance
# between two photos of one person.
MAX_DRIFT = 5 / 14


class Embeddings(NamedTuple):
    """One person's, each (photos, draws, size)."""

    enrolled: Floats
    learned: Floats


@dataclass(frozen=True)
class TemplatePosterior:
    """A conjugate posterior with a flat prior, in which every photo has the same noise."""

    mean: Floats
    photos: float

    @classmethod
    def of(cls, embeddings: Floats) -> Self:
        return cls(embeddings.sum(axis=0) / len(embeddings), len(embeddings))

    def updated(self, embedding: Floats) -> Self:
        photos = self.photos + 1
        return type(self)(self.mean + (embedding - self.mean) / photos, photos)


def posterior_sd(photos: int) -> float:
    """The template's standard deviation, as a share of one photo's."""
    return photos**-0.5


def build_templates(scorer: Scorer, people: Iterable[Embeddings]) -> Templates:
    """One row for each person, from their enrolment photos and any frames learned at doors."""
    posteriors = [
        _learned(scorer, *own) if len(own.learned) else TemplatePosterior.of(own.enrolled)
        for own in people
    ]
    means, photos = zip(*((one.mean, one.photos) for one in posteriors), strict=True)
    return scorer.rows(np.stack(means), np.array(photos))


def _learned(scorer: Scorer, enrolled: Floats, learned: Floats) -> TemplatePosterior:
    start = posterior = TemplatePosterior.of(enrolled)
    for embedding in learned:
        posterior = posterior.updated(embedding)
    origin, pull = unit(start.mean), unit(posterior.mean) - unit(start.mean)
    limit = MAX_DRIFT * scorer.photo_distance * float(scorer.density(unit(origin.mean(axis=0))))
    distance = float(np.linalg.norm(pull, axis=-1).max())
    return TemplatePosterior(origin + pull * min(1, limit / max(distance, 1e-9)), posterior.photos)
