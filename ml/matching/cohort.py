"""A bounded sample of a site's staff, whose scores against one another stand for strangers'."""

from dataclasses import dataclass

import numpy as np

from ml.matching.calibration import SAME_FACE_RATE, Calibration
from ml.matching.crowding import Crowding
from ml.matching.impostors import ImpostorDistribution
from ml.matching.scores import Scorer, Templates, score_table
from ml.types import Flags, Floats

COHORT_PEOPLE = 300  # the cost of calibrating stops growing here
_PHOTOS_EACH = 3
_ENOUGH_FRAMES = 30
_SCORES_A_PAIR = 3  # of the six between two people, this many count as independent
_SATURATION = 40  # people: past this, evidence grows with the people and no longer with their pairs


@dataclass(frozen=True)
class Frames:
    """Embeddings, (frames, draws, size), and who each one shows."""

    embeddings: Floats
    people: list[str]


class CalibrationCohort:
    def __init__(self, people: dict[str, Floats], scorer: Scorer, calibration: Calibration) -> None:
        """`people` holds each person's enrolment embeddings, (photos, draws, size)."""
        self._people, self._scorer = people, scorer
        self._prior = self.impostors = ImpostorDistribution.prior(calibration)
        self._names = np.array(list(people))
        self.crowding: Crowding | None = None
        if people:
            self._templates = scorer.templates(list(people.values()))
            self._prior = ImpostorDistribution.prior(calibration, self._own_score())
            photos = [(name, one) for name, own in people.items() for one in own[:_PHOTOS_EACH]]
            names, embeddings = zip(*photos, strict=True)
            frames = Frames(np.stack(embeddings), list(names))
            probes = scorer.probes(frames.embeddings)
            self.crowding = Crowding(list(people), self._templates, probes, calibration)
            self.impostors = self._learn(frames, calibration.rehearsal_gain)

    def impostors_with(self, frames: Frames, carried_shift: float = 0) -> ImpostorDistribution:
        """For a door. Its confirmed frames only ever tighten its thresholds.

        Frames that needed a badge are poorer than most, and strangers' poor frames score low.
        `carried_shift` stands in for the frames of an earlier model, until there are enough new.
        """
        candidates = [self.impostors]
        if frames.people and self._people:
            candidates.append(self._learn(frames))
        if carried_shift and len(frames.people) < _ENOUGH_FRAMES:
            candidates.append(self.impostors.shifted(carried_shift))
        return max(candidates, key=lambda one: one.threshold(1e-4))

    def _own_score(self) -> float | None:
        scores = [
            1 - _mean_distance(photos.mean(axis=1)) / scale
            for photos, scale in zip(self._people.values(), self._templates.scale, strict=True)
            if len(photos) > 1
        ]
        return float(np.mean(scores)) if scores else None

    def _learn(self, frames: Frames, gain: float = 0) -> ImpostorDistribution:
        """`gain` is how much higher these score than a door's frames would."""
        assert self.crowding
        probes = self._scorer.probes(frames.embeddings)
        scores = score_table(probes, self._templates) - gain
        strangers = self._strangers(scores, np.array(frames.people))
        # A gain raises the probe's crowding just as much, so it must not come off twice.
        scores -= self.crowding.penalties(
            probes, self._templates, list(self._people), frames.people, gain
        )
        people = len(set(frames.people))
        pairs = people * len(self._names) * strangers.mean() / 2
        independent = min(_SCORES_A_PAIR * pairs, strangers.sum() / 2) / (1 + people / _SATURATION)
        return self._prior.updated(scores[strangers], independent)

    def _strangers(self, scores: Floats, owners: np.ndarray) -> Flags:
        """Which scores are between two people who do not share a face."""
        _, group = np.unique(owners, return_inverse=True)
        members = np.equal.outer(np.arange(group.max() + 1), group)
        means = (members / members.sum(axis=1, keepdims=True)).astype(np.float32) @ scores
        alike = means >= self._prior.calibration.threshold(SAME_FACE_RATE)
        return (owners[:, None] != self._names) & ~alike[group]

    def staff_scores(self, frames: Frames) -> list[Floats]:
        """Each person's scores against their own template: of frames, else of a photo left out."""
        scores = []
        for name, photos in self._people.items():
            if name in frames.people:
                own = frames.embeddings[np.array(frames.people) == name]
                probes, template = self._scorer.probes(own), self._scorer.templates([photos])
                scores.append(self._fair_scores(probes, template, name)[:, 0])
            elif len(photos) > 1:
                rest = [np.delete(photos, index, axis=0) for index in range(len(photos))]
                probes, templates = self._scorer.probes(photos), self._scorer.templates(rest)
                scores.append(self._fair_scores(probes, templates, name).diagonal())
        return scores

    def _fair_scores(self, probes: Templates, own: Templates, name: str) -> Floats:
        assert self.crowding
        return score_table(probes, own) - self.crowding.penalties(probes, own, [name] * len(own))


def _mean_distance(points: Floats) -> float:
    distances = np.linalg.norm(points[:, None] - points, axis=-1)
    return float(distances.sum() / (len(points) * (len(points) - 1)))
