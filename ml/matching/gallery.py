"""Everyone's templates as one matrix. Thread-safe."""

import threading
from dataclasses import dataclass

import numpy as np

from ml.matching.crowding import Crowding
from ml.matching.scores import (
    Templates,
    lower_bound,
    mean_and_half_width,
    sampled_scores,
    score_from_cosine,
    spread,
)
from ml.types import Floats

_SHORTLIST = 16
_ROWS_AT_ONCE = 128
_MOST_RISE = 0.05  # how far a sparse neighbourhood can be expected to raise a score


@dataclass(frozen=True)
class Candidates:
    """The people closest to a probe, best first."""

    people: list[str]
    scores: Floats  # (draws, people)
    spreads: Floats  # of their templates
    means: Floats  # over the draws
    half_widths: Floats  # of their 90% ranges


class Gallery:
    def __init__(self, draws: int, size: int) -> None:
        self.crowding: Crowding | None = None  # without it, scores are not normalised
        self._people: list[str] = []
        self._rows: dict[str, int] = {}
        shapes = ((0, draws, size), (0,), (0,), (0, size))
        # Each template's samples, scale and offset, then its centre, with room to grow.
        self._columns = [np.zeros(shape, np.float32) for shape in shapes]
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._people)

    def __contains__(self, person: str) -> bool:
        return person in self._rows

    def reserve(self, more: int) -> None:
        """Before adding many people in parts, so that the matrix is copied once."""
        with self._lock:
            self._make_room(more)

    def put(self, people: list[str], templates: Templates) -> None:
        values = (templates.samples, templates.scale, templates.offset, templates.centres)
        with self._lock:
            self._make_room(len(people))
            for person in people:
                if person not in self._rows:
                    self._rows[person] = len(self._people)
                    self._people.append(person)
            rows = [self._rows[person] for person in people]
            for column, value in zip(self._columns, values, strict=True):
                column[rows] = value

    def remove(self, person: str) -> None:
        with self._lock:
            if (row := self._rows.pop(person, None)) is None:
                return
            last = self._people.pop()
            for column in self._columns:
                column[row] = column[len(self)]
                column[len(self)] = 0
            if last != person:
                self._people[row], self._rows[last] = last, row

    def search(self, probe: Templates) -> Candidates:
        """Shortlist by the mean over draws, then score the shortlist under each draw."""
        centre = probe.centres.astype(np.float32)
        with self._lock:
            templates, rows = self._templates(), np.arange(len(self))
            if len(self) > _SHORTLIST:
                cosines = centre @ self._columns[3][: len(self)].T
                rough = score_from_cosine(cosines, probe, templates)[0]
                rows = (-rough).argpartition(_SHORTLIST)[:_SHORTLIST]
            people, templates = [self._people[row] for row in rows.tolist()], templates[rows]
        return self._ranked(probe, people, templates)

    def compare(self, probe: Templates, person: str) -> Candidates:
        """There is no candidate if the person is not in the gallery."""
        with self._lock:
            people = [person] if person in self else []
            templates = self._templates()[[self._rows[one] for one in people]]
        return self._ranked(probe, people, templates)

    def pairs_above(self, threshold: float) -> list[tuple[str, str]]:
        """Every two people whose templates score this much. Nothing may change meanwhile."""
        templates, centres, pairs = self._templates(), self._columns[3][: len(self)], []
        for at in range(0, len(self), _ROWS_AT_ONCE):
            block = slice(at, at + _ROWS_AT_ONCE)
            cosines = centres[block] @ centres[at:].T
            rough = score_from_cosine(cosines, templates[block], templates[at:])
            for one, other in np.argwhere(np.triu(rough >= threshold - _MOST_RISE, 1)) + at:
                found = self.compare(templates[[one]], self._people[other])
                if lower_bound(found.scores)[0] >= threshold:
                    pairs.append((self._people[one], self._people[other]))
        return pairs

    def _make_room(self, more: int) -> None:
        """Spare rows take no memory until they are written."""
        if (used := len(self)) + more > len(self._columns[0]):
            for at, column in enumerate(self._columns):
                self._columns[at] = np.zeros((2 * (used + more), *column.shape[1:]), column.dtype)
                self._columns[at][:used] = column[:used]

    def _templates(self) -> Templates:
        return Templates(*(column[: len(self)] for column in self._columns[:3]))

    def _ranked(self, probe: Templates, people: list[str], templates: Templates) -> Candidates:
        scores = sampled_scores(probe, templates)[:, 0]
        if crowding := self.crowding:
            scores = scores - crowding.penalties(probe, templates, people)
        means, half_widths = mean_and_half_width(scores)
        order = (half_widths - means).argsort()
        ranked = (
            one[..., order] for one in (scores, spread(templates.samples), means, half_widths)
        )
        return Candidates([people[at] for at in order.tolist()], *ranked)
