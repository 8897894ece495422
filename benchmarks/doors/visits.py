"""Whether a door's rate holds per visit, and what more frames do for staff.

A visit is five different photos of one person, judged by the service's rules on cached embeddings.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import astuple
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import typer

from app.policy.doors import Mode
from app.policy.matching import Match, face_threshold, identify, shows_one_person, verify
from app.policy.outcomes import MATCHED
from app.policy.visits.state import LOOKS
from app.policy.visits.verdicts import RATE_SHARE, retry_instead
from benchmarks import faces
from benchmarks.doors.site_faces import SiteFaces, site_faces
from benchmarks.doors.site_rates import Site
from ml.evaluation.metrics import share
from ml.matching.fusion import fuse
from ml.matching.scores import Templates
from ml.models.model_file import Model
from ml.types import Floats, Indices

_DRAWS, _SHUFFLES = 20, 3
_FACE_RATES, _BADGE_RATE = {"face 1e-3": 1e-3, "face 1e-2": 1e-2}, 1e-4
Judge = Callable[[Templates, float], Match]  # a probe, and its share of the door's rate
Tally = dict[str, list[tuple[float, int]]]


class Visit:
    """A frame that the door cannot use still takes up one of the five, which is harsher."""

    def __init__(self, data: SiteFaces, model: Model, rows: Indices) -> None:
        self.rows, self.owner = rows, int(data.protocol.owners[rows[0]])
        self.frames: Floats = data.embeddings[rows[data.usable[rows]]]
        self.looks = [fuse(self.frames[: n + 1], model.scorer) for n in range(len(self.frames))]

    def granted(self, site: Site, judge: Judge) -> tuple[str | None, int]:
        """Whom it opens for, and after how many frames."""
        for count, probe in enumerate(self.looks, 1):
            if not shows_one_person(self.frames[:count], site.scorer, site.impostors):
                break  # the person has changed
            match = judge(probe, RATE_SHARE)
            if match.outcome == MATCHED:
                return match.person, count
            if not retry_instead(match, Mode.FACE):
                break
        return None, 0


def _visits(data: SiteFaces, model: Model, rng: np.random.Generator) -> list[Visit]:
    rows = data.protocol.probe_rows
    owners, found = data.protocol.owners[rows], []
    for person in np.flatnonzero(np.bincount(owners) >= LOOKS):
        for _ in range(_SHUFFLES):
            own = rng.permutation(rows[owners == person])
            groups = own[: len(own) // LOOKS * LOOKS].reshape(-1, LOOKS)
            found += [Visit(data, model, group) for group in groups]
    return found


def _by_face(site: Site, rate: float, probe: Templates, part: float) -> Match:
    return identify(probe, site.gallery, site.impostors, rate * part)


def _by_badge(site: Site, owner: int, probe: Templates, part: float) -> Match:
    return verify(probe, site.gallery, site.impostors, _BADGE_RATE * part, str(owner))


@lru_cache(4)
def _threshold(site: Site, rate: float, people: int) -> float:
    return face_threshold(site.impostors, rate, people)


def _try_stranger(site: Site, visit: Visit, best: Floats, alone: Floats, tally: Tally) -> None:
    """`best` is its best look's score against each employee. Below the threshold it cannot open."""
    for name, rate in _FACE_RATES.items():
        may_open = best.max() >= _threshold(site, rate * RATE_SHARE, len(best))
        opens = may_open and visit.granted(site, partial(_by_face, site, rate))[0]
        tally[name].append((bool(opens), visit.owner))
    passes = alone[visit.rows] >= _threshold(site, 1e-3, len(best))
    tally["one frame"].append((passes.mean(), visit.owner))
    tally["five tries"].append((bool(passes.any()), visit.owner))
    badges = site.staff[best >= _threshold(site, _BADGE_RATE * RATE_SHARE, 1)]
    opened = [visit.granted(site, partial(_by_badge, site, one))[0] for one in badges]
    tally["badge 1e-4"].append((sum(map(bool, opened)) / len(site.staff), visit.owner))


def _try_staff(site: Site, visit: Visit, is_admitted: np.ndarray, tally: Tally) -> None:
    person, frames = visit.granted(site, partial(_by_face, site, 1e-3))
    tally["Refused, one frame"].append((1 - is_admitted[visit.rows].mean(), visit.owner))
    tally["Refused, a visit"].append((person != str(visit.owner), visit.owner))
    tally["frames"] += [(frames, visit.owner)] if person else []


def cell(data: SiteFaces, model: Model, visits: list[Visit], size: int) -> dict[str, object]:
    rng, probes = np.random.default_rng(size), model.scorer.probes(data.embeddings)
    tally: Tally = defaultdict(list)
    each = [astuple(look) for visit in visits for look in visit.looks]
    looks = Templates(*map(np.concatenate, zip(*each, strict=True)))
    ends = np.cumsum([len(visit.looks) for visit in visits])
    for _ in range(_DRAWS):
        site = Site(data, model, rng.choice(len(data.protocol.enrolled), size, replace=False), 3)
        alone = np.where(data.usable, site.scores(probes).max(axis=1), -np.inf)
        is_admitted = np.zeros(len(alone), bool)
        own = np.flatnonzero(np.isin(data.protocol.owners, site.staff) & data.usable)
        for row in np.intersect1d(own, data.protocol.probe_rows).tolist():
            match = _by_face(site, 1e-3, probes[[row]], 1)
            is_theirs = match.person == str(data.protocol.owners[row])
            is_admitted[row] = match.outcome == MATCHED and is_theirs
        by_visit = np.split(site.scores(looks), ends[:-1])
        for visit, scores in zip(visits, by_visit, strict=True):
            if visit.owner in site.staff:
                _try_staff(site, visit, is_admitted, tally)
            else:
                _try_stranger(site, visit, scores.max(axis=0, initial=-np.inf), alone, tally)
    columns = {name: np.array(pairs).T for name, pairs in tally.items()}

    def multiple(name: str, rate: float) -> str:
        found = share(columns[name][0], columns[name][1].astype(int))
        assert found
        return f"{found.value / rate:.2f} ({found.low / rate:.1f}–{found.high / rate:.1f})"

    rates = _FACE_RATES | {"badge 1e-4": _BADGE_RATE}
    return {
        "Strangers": len(set(columns["one frame"][1])),
        **{name: f"{columns[name][0].mean() / 1e-3:.2f}" for name in ("one frame", "five tries")},
        **{f"visit, {name}": multiple(name, rate) for name, rate in rates.items()},
        **{name: f"{own[0].mean():.2%}" for name, own in columns.items() if "Refused" in name},
        "Frames to a grant": f"{columns['frames'][0].mean():.2f}",
    }


def main(muct: Path, tune: bool = False) -> None:
    """MUCT is its `jpg` folder. --tune takes the people on whom settings may be chosen."""
    recogniser, studio = faces.recogniser(), faces.muct(muct, odd=not tune)
    web = faces.lfw_held_out() if tune else faces.lfw()
    sets = [("LFW", web, False), ("MUCT", studio, False), ("MUCT, worse camera", studio, True)]
    rows: list[dict[str, object]] = []
    for name, people, worse_camera in sets:
        data = site_faces(recogniser, people, worse_camera=worse_camera)
        visits = _visits(data, recogniser.model, np.random.default_rng(0))
        for size in (10, 50, 100):
            if size < 0.8 * len(data.protocol.enrolled):  # or too few strangers are left
                rows.append(
                    {"Set": name, "Staff": size, **cell(data, recogniser.model, visits, size)}
                )
    print("Strangers granted, as a multiple of the set rate; and staff refused at 1e-3.")
    faces.print_table(rows)


if __name__ == "__main__":
    typer.run(main)
