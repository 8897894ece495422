"""Whether a site gets the false-accept rate it sets: the service's rules on cached embeddings."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path

import numpy as np
import typer

from app.policy.matching import face_threshold, identify, shows_one_person, verify
from app.policy.outcomes import Decision
from benchmarks import faces
from benchmarks.doors.site_faces import SiteFaces, site_faces
from ml.evaluation.metrics import balanced, calibration_error, share
from ml.evaluation.protocol import Protocol
from ml.matching.cohort import COHORT_PEOPLE, CalibrationCohort
from ml.matching.fusion import fuse
from ml.matching.gallery import Gallery
from ml.matching.scores import Templates, score_table
from ml.models.model_file import Model
from ml.types import Floats, Indices

_DRAWS = 12
_STRANGERS_EXPLAINED = 150  # a draw's sample, for the calibration of probabilities
Tally = dict[str, list[tuple[np.ndarray, ...]]]


class EveryoneEnrols(Protocol):
    """For a gallery larger than the number of people who have photos to spare."""

    @cached_property
    def enrolled(self) -> Indices:
        return np.arange(len(self.people))

    @cached_property
    def probe_rows(self) -> Indices:
        return np.arange(len(self.paths))


class Site:
    """One draw of a gallery. Everyone outside it is a stranger, and calibrates nothing."""

    def __init__(self, data: SiteFaces, model: Model, chosen: Indices, count: int) -> None:
        protocol, self.data, self.scorer = data.protocol, data, model.scorer
        self.staff = protocol.enrolled[chosen]
        photos = data.embeddings[protocol.enrolment_rows[chosen, :count]]
        self._enrolment_rows = protocol.enrolment_rows[chosen]
        self.templates = self.scorer.templates(list(photos))
        self.gallery = Gallery(*photos.shape[2:])
        self.gallery.put(list(map(str, self.staff)), self.templates)
        people = dict(zip(map(str, self.staff[:COHORT_PEOPLE]), photos, strict=False))
        cohort = CalibrationCohort(people, self.scorer, model.calibration)
        self.impostors, self.gallery.crowding = cohort.impostors, cohort.crowding

    def scores(self, probes: Templates) -> Floats:
        """As the gallery would give them, against everyone at once."""
        assert (crowding := self.gallery.crowding)
        penalties = crowding.penalties(probes, self.templates, list(map(str, self.staff)))
        return score_table(probes, self.templates) - penalties

    def admits(self, probes: Templates, rate: float) -> np.ndarray:
        """Only a probe that reaches the threshold can be granted, so only those are judged."""
        threshold = face_threshold(self.impostors, rate, len(self.gallery))
        granted = self.scores(probes).max(axis=1) >= threshold
        for row in np.flatnonzero(granted).tolist():
            match = identify(probes[[row]], self.gallery, self.impostors, rate)
            granted[row] = match.outcome.decision is Decision.GRANT
        return granted

    def try_strangers(self, tally: Tally, rng: np.random.Generator) -> None:
        rows = self._probes(is_staff=False)
        owners, usable = self.data.protocol.owners[rows], self.data.usable[rows]
        probes = self.scorer.probes(self.data.embeddings[rows])
        granted = self.admits(probes, 1e-3) & usable
        tally["face 1e-3"].append((granted, owners))
        tally["face 1e-2"].append((self.admits(probes, 1e-2) & usable, owners))
        with_badge = self.scores(probes) >= self.impostors.threshold(1e-4)
        tally["badge 1e-4"].append((with_badge.mean(axis=1) * usable, owners))
        fives = _groups(owners, 5, rng)
        tally["five tries"].append((granted[fives].any(axis=1), owners[fives[:, 0]]))
        threes = rows[_groups(owners, 3, rng)]
        tally["strangers, 3 frames"].append(
            (self._fused_grants(threes), self.data.protocol.owners[threes[:, 0]])
        )
        for row in rng.choice(rows[usable], _STRANGERS_EXPLAINED):
            self._explain(row, tally)

    def try_staff(self, tally: Tally, rng: np.random.Generator) -> None:
        rows = self._probes(is_staff=True)
        owners = self.data.protocol.owners[rows]
        results = np.zeros((len(rows), 3), bool)
        for index in np.flatnonzero(self.data.usable[rows]):
            decision, is_right = self._explain(rows[index], tally)
            probe = self.scorer.probes(self.data.embeddings[rows[[index]]])
            badged = verify(
                probe, self.gallery, self.impostors, 1e-4, str(owners[index])
            ).outcome.decision
            granted = decision is Decision.GRANT and is_right
            results[index] = (
                granted,
                granted or decision is Decision.CHALLENGE,
                badged is Decision.GRANT,
            )
        for name, column in zip(("granted", "or challenged", "with badge"), results.T, strict=True):
            tally[name].append((column, owners))
        threes = _groups(owners, 3, rng)
        tally["missed, 1 frame"].append((~results[threes.ravel(), 0], owners[threes.ravel()]))
        tally["missed, 3 frames"].append((~self._fused_grants(rows[threes]), owners[threes[:, 0]]))

    def try_one_photo(self, tally: Tally) -> None:
        for name, is_staff in (("one photo", False), ("granted, one photo", True)):
            rows = self._probes(is_staff=is_staff)
            granted = self.admits(self.scorer.probes(self.data.embeddings[rows]), 1e-3)
            tally[name].append((granted & self.data.usable[rows], self.data.protocol.owners[rows]))

    def _probes(self, *, is_staff: bool) -> Indices:
        protocol = self.data.protocol
        rows = np.setdiff1d(protocol.probe_rows, self._enrolment_rows)
        return rows[np.isin(protocol.owners[rows], self.staff) == is_staff]

    def _explain(self, row: int, tally: Tally) -> tuple[Decision, bool]:
        match = identify(
            self.scorer.probes(self.data.embeddings[[row]]), self.gallery, self.impostors, 1e-3
        )
        assert match.belief
        owner = self.data.protocol.owners[row]
        facts = (match.belief.probability, match.person == str(owner), owner in self.staff)
        tally["probability"].append(tuple(np.array([fact]) for fact in facts))
        return match.outcome.decision, match.person == str(owner)

    def _fused_grants(self, attempts: Indices) -> np.ndarray:
        granted = np.zeros(len(attempts), bool)
        for index, rows in enumerate(attempts):
            frames = self.data.embeddings[rows[self.data.usable[rows]]]
            if len(frames) and self.admits(fuse(frames, self.scorer), 1e-3)[0]:
                granted[index] = shows_one_person(frames, self.scorer, self.impostors)
        return granted


def _groups(owners: Indices, size: int, rng: np.random.Generator) -> Indices:
    """Each person's probes, shuffled, in whole groups of `size`."""
    people, counts = np.unique(owners, return_counts=True)
    own = (rng.permutation(np.flatnonzero(owners == person)) for person in people[counts >= size])
    groups = [rows[: len(rows) // size * size].reshape(-1, size) for rows in own]
    return np.concatenate([np.zeros((0, size), int), *groups])


def cell(data: SiteFaces, model: Model, size: int) -> tuple[dict[str, object], dict[str, object]]:
    rng, enrollable = np.random.default_rng(size), len(data.protocol.enrolled)
    tally: Tally = defaultdict(list)
    draws = 1 if size == enrollable else min(enrollable, 100) if size == 1 else _DRAWS
    order = rng.permutation(enrollable)
    for draw in range(draws):
        chosen = order[[draw]] if size == 1 else rng.choice(enrollable, size, replace=False)
        site, single = (Site(data, model, chosen, count) for count in (3, 1))
        single.try_one_photo(tally)
        site.try_strangers(tally, rng)
        site.try_staff(tally, rng)
    pooled = {
        name: [np.concatenate(c) for c in zip(*parts, strict=True)] for name, parts in tally.items()
    }
    # Overlapping galleries meet the same strangers again, which adds no evidence.
    fresh = len(pooled["face 1e-3"][0]) / draws * min(draws, enrollable / size)

    def multiple(name: str, rate: float, comparisons: int = 1) -> str:
        found = share(*pooled[name])
        assert found
        mark = "†" if fresh * comparisons * rate < 3 else ""
        return f"{found.value / rate:.2f} ({found.low / rate:.1f}–{found.high / rate:.1f}){mark}"

    probability, is_right, is_staff = pooled["probability"]
    attempts, unsure = (probability, is_right, balanced(is_staff)), abs(probability - 0.5) <= 0.45
    middle = calibration_error(*(column[unsure] for column in attempts))
    shares = (
        "granted",
        "granted, one photo",
        "or challenged",
        "with badge",
        "missed, 1 frame",
        "missed, 3 frames",
    )
    return {
        "face 1e-3": multiple("face 1e-3", 1e-3),
        "face 1e-2": multiple("face 1e-2", 1e-2),
        "one photo": multiple("one photo", 1e-3),
        "badge 1e-4": multiple("badge 1e-4", 1e-4, size),
        **{
            name: f"{pooled[name][0].mean() / 1e-3:.2f}" if len(pooled[name][0]) else "none"
            for name in ("strangers, 3 frames", "five tries")
        },
    }, {
        **{name: f"{pooled[name][0].mean():.1%}" for name in shares},
        "ECE": f"{calibration_error(*attempts):.3f}",
        "ECE 0.05–0.95": f"{middle:.2f} (n={unsure.sum()})",
    }


def main(muct: Path, tune: bool = False) -> None:
    """MUCT is its `jpg` folder. --tune takes the people on whom settings may be chosen."""
    recogniser, studio = faces.recogniser(), faces.muct(muct, odd=not tune)
    web = faces.lfw_held_out() if tune else faces.lfw()
    sets = [("LFW", web, False, 1000), ("MUCT", studio, False, 100)]
    sets += [] if tune else [("ORL", faces.orl(), False, 30)]
    sets += [("MUCT, worse camera", studio, True, 100)]
    tables: tuple[list[dict[str, object]], ...] = ([], [])
    for name, people, worse_camera, most in sets:
        data = site_faces(recogniser, people, worse_camera=worse_camera)
        most = min(most, len(data.protocol.enrolled))
        for size in (size for size in (1, 10, 50, most) if size <= most):
            for table, row in zip(tables, cell(data, recogniser.model, size), strict=True):
                table.append({"Set": name, "Gallery": size, **row})
    print("Strangers granted, as a multiple of the set rate. † marks too few people to tell.")
    for table in tables:
        faces.print_table(table)


if __name__ == "__main__":
    typer.run(main)
