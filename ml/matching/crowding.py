"""Adaptive score normalisation against a site's own staff.

The network packs some groups of people closer together than others, so at one threshold their
strangers would get in more often. Taking off each score how crowded the site is around the probe
and around the template evens that out, and needs nobody's group.
"""

from collections.abc import Sequence

import numpy as np

from ml.matching.calibration import SAME_FACE_RATE, Calibration
from ml.matching.scores import Templates, score_from_cosine
from ml.types import Floats, Indices

_NEIGHBOURS = (3, 14)  # a tenth of the cohort, within these bounds
_FEWEST_PEOPLE = 6
_WEIGHT = 0.9  # both faces' crowding holds the same likeness, so the whole of each is too much
# A sparse neighbourhood raises a score. At a small site it may be chance, so between these numbers
# of people the rise goes from nothing to its most. More would favour the site's smallest groups.
_TRUSTED_PEOPLE, _MOST_RISE = (10, 50), 0.6


class Crowding:
    """A row's crowding is its mean score against its nearest strangers in the cohort."""

    def __init__(
        self, people: Sequence[str], templates: Templates, photos: Templates, model: Calibration
    ) -> None:
        """`photos` are these people's own, and show how crowded a probe usually is."""
        self._columns = {person: column for column, person in enumerate(people)}
        self._templates, self._centres = templates, templates.centres
        self._same_face, self._stranger = model.threshold(SAME_FACE_RATE), float(model.score_at(0))
        self._count = int(np.clip(len(people) // 10, *_NEIGHBOURS))
        self._rise = float(np.interp(len(people), _TRUSTED_PEOPLE, (0, _MOST_RISE)))
        if len(people) >= _FEWEST_PEOPLE:
            self._usual_probe = self._usual(photos) - model.rehearsal_gain
            self._usual_template = self._usual(templates)

    def penalties(
        self,
        probes: Templates,
        templates: Templates,
        people: Sequence[str],
        owners: Sequence[str] | None = None,
        gain: float = 0,
    ) -> Floats:
        """What to take off each score, (probes, templates).

        `people` names the templates, and `owners` the probes where that is known. Neither of the
        two who are compared counts as a neighbour, so staff are scored as strangers would be.
        `gain` is how much higher these probes score than a door's frames would.
        """
        if len(self._columns) < _FEWEST_PEOPLE:
            return np.zeros((len(probes), len(templates)), np.float32)
        theirs, own = self._find(people), self._find(owners or [""] * len(probes))
        excess = self._around(probes, own, theirs) - gain - self._usual_probe
        excess += self._around(templates, theirs, own).T - self._usual_template
        return _WEIGHT * np.maximum(excess, self._rise * excess)

    def _find(self, people: Sequence[str]) -> Indices:
        return np.array([self._columns.get(person, -1) for person in people], int)

    def _usual(self, rows: Templates) -> float:
        return float(self._around(rows, np.full(len(rows), -1), np.array([-1])).mean())

    def _around(self, rows: Templates, own: Indices, without: Indices) -> Floats:
        """(rows, without): each row's crowding, with each of these columns left out in turn."""
        # The last column stands for anyone outside the cohort.
        scores = np.full((len(rows), len(self._columns) + 1), self._stranger, np.float32)
        cosines = rows.centres @ self._centres.T
        scores[:, :-1] = score_from_cosine(cosines, rows, self._templates) + rows.offset[:, None]
        scores[np.arange(len(rows)), own] = scores[scores >= self._same_face] = self._stranger
        theirs = scores[:, without]
        scores.partition(-self._count - 1)
        nearest = scores[:, -self._count - 1 :]
        left_out = np.maximum(theirs, nearest[:, :1])
        return (nearest.sum(axis=1, keepdims=True) - left_out) / self._count
