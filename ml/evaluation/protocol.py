"""Who enrols, who probes, and the scores between them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ml.evaluation.embedded import Embedded
from ml.matching.cohort import COHORT_PEOPLE
from ml.matching.crowding import Crowding
from ml.matching.scores import Summary, lower_bound, score_table, spread
from ml.models.model_file import Model
from ml.types import Flags, Floats, Indices, InputError
from ml.vision.damage import DAMAGES


@dataclass(frozen=True)
class Protocol:
    """People with more than `enrol` photos enrol their first ones; every other photo probes."""

    people: dict[str, list[Path]]
    enrol: int

    def __post_init__(self) -> None:
        if not len(self.enrolled):
            raise InputError(f"Nobody has more than {self.enrol} photos. Lower --enrol.")
        if len(self.people) < 2:
            raise InputError("It takes two people or more to measure false matches.")

    @cached_property
    def paths(self) -> list[Path]:
        return [path for photos in self.people.values() for path in photos]

    @cached_property
    def owners(self) -> Indices:
        return np.repeat(np.arange(len(self.people)), [len(p) for p in self.people.values()])

    @cached_property
    def enrolled(self) -> Indices:
        return np.flatnonzero(np.bincount(self.owners) > self.enrol)

    @cached_property
    def enrolment_rows(self) -> Indices:
        """(enrolled, enrol)"""
        return np.searchsorted(self.owners, self.enrolled)[:, None] + np.arange(self.enrol)

    @cached_property
    def enrolling(self) -> set[Path]:
        return {self.paths[row] for row in self.enrolment_rows.ravel()}

    @cached_property
    def probe_rows(self) -> Indices:
        return np.setdiff1d(np.arange(len(self.paths)), self.enrolment_rows)

    def damage_plan(self, kinds: Collection[str] = DAMAGES) -> dict[str, Indices]:
        """The probes take the kinds of damage in turn, so each is damaged once."""
        turns = {kind: self.probe_rows[n :: len(kinds)] for n, kind in enumerate(kinds)}
        return {kind: rows for kind, rows in turns.items() if len(rows)}


@dataclass(frozen=True)
class Trials:
    scores: Floats  # (probes, enrolled); -inf where either has no face
    genuine: Flags
    owners: Indices  # of the probes
    uncertainty: Floats  # each probe's spread over weight samples
    template_spreads: Floats

    @property
    def is_staff(self) -> Flags:
        return self.genuine.sum(axis=1) > 0

    def of_probes(self, rows: np.ndarray) -> "Trials":
        columns = ("scores", "genuine", "owners", "uncertainty")
        return replace(self, **{name: getattr(self, name)[rows] for name in columns})


def run_trials(
    protocol: Protocol,
    model: Model,
    clean: Embedded,
    *,
    probes: tuple[Indices, Embedded] | None = None,
    photos: int | None = None,
    summary: Summary = lower_bound,
) -> Trials:
    """`probes` puts other embeddings of the given rows in place of the protocol's own probes."""
    rows, seen = probes or (protocol.probe_rows, clean[protocol.probe_rows])
    enrolments = [clean[own[:photos]] for own in protocol.enrolment_rows]
    usable = [
        own.embeddings[own.has_face] if own.has_face.any() else own.embeddings for own in enrolments
    ]
    scorer, names, cohort = model.scorer, list(map(str, protocol.enrolled)), slice(COHORT_PEOPLE)
    faces, templates = scorer.probes(seen.embeddings), scorer.templates(usable)
    own = scorer.probes(np.concatenate(usable[cohort]))
    crowding = Crowding(names[cohort], templates[cohort], own, model.calibration)
    owners = protocol.owners[rows]
    scores = score_table(faces, templates, summary)
    scores -= crowding.penalties(faces, templates, names, list(map(str, owners)))
    scores[~seen.has_face] = -np.inf
    scores[:, [not own.has_face.any() for own in enrolments]] = -np.inf
    # No face is more doubtful than any face: unit vectors spread by less than 1.
    doubt = np.where(seen.has_face, spread(seen.embeddings), 1)
    genuine = owners[:, None] == protocol.enrolled
    return Trials(scores, genuine, owners, doubt, spread(templates.samples))
