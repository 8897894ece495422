"""Strangers admitted by group at mixed sites, and at sites of thousands."""

import zlib
from pathlib import Path

import numpy as np
import typer
from scipy.sparse.csgraph import connected_components

from app.policy.matching import face_threshold
from benchmarks import faces
from benchmarks.doors.site_faces import SiteFaces, site_faces
from benchmarks.doors.site_rates import EveryoneEnrols, Site
from ml.evaluation.metrics import share
from ml.matching.scores import score_table, unit
from ml.models.model_file import Model
from ml.recognition.recogniser import Recogniser
from ml.types import Indices

_GROUPS = [
    f"{origin} {sex}"
    for sex in ("men", "women")
    for origin in ("White", "Black", "Asian", "Indian")
]
_RATES = (1e-1, 1e-2, 1e-3)
# Cosines above which two photos are taken for one person. UTKFace repeats hundreds of people, and
# LFW only a few, so its limit can lie above every true stranger.
_REPEATED, _MISLABELLED = 0.55, 0.6


def adults(folder: Path, *, tune: bool) -> faces.People:
    """Half of UTKFace's photos of people from 20 to 65. Its names are age_sex_origin_date."""
    fields = {path: path.name.split("_") for path in sorted(folder.glob("*_[01]_[0-3]_*.jpg"))}
    return {
        path.name: [path]
        for path, (age, *_) in fields.items()
        if 20 <= int(age) <= 65 and zlib.crc32(path.name.encode()) % 2 != tune
    }


def _distinct(recogniser: Recogniser, sets: list[faces.People], limit: float) -> SiteFaces:
    """The sets as one, with each face under one name alone."""
    each = [site_faces(recogniser, people, worse_camera=False, enrol=0) for people in sets]
    people = {name: paths for one in sets for name, paths in one.items()}
    owners = EveryoneEnrols(people, enrol=1).owners
    embeddings = np.concatenate([one.embeddings for one in each])
    usable = np.concatenate([one.usable for one in each])
    centres = unit(embeddings.mean(axis=1)) * usable[:, None]
    faces_of = connected_components((centres @ centres.T > limit) | (owners[:, None] == owners))[1]
    first = np.unique(faces_of, return_index=True)[1]
    kept = owners[first[usable[first]]]
    names, rows = list(people), np.isin(owners, kept)
    protocol = EveryoneEnrols({names[n]: people[names[n]] for n in np.sort(kept)}, enrol=1)
    return SiteFaces(protocol, embeddings[rows], usable[rows])


def _grants(data: SiteFaces, model: Model, size: int, draws: int) -> tuple[np.ndarray, Indices]:
    """Each stranger's attempts at each rate, over draws of the staff, and whose they are."""
    rng, owners, found = np.random.default_rng(size), data.protocol.owners, []
    for _ in range(draws):
        site = Site(data, model, rng.choice(len(data.protocol.people), size, replace=False), 1)
        rows = np.flatnonzero(~np.isin(owners, site.staff) & data.usable)
        best = site.scores(model.scorer.probes(data.embeddings[rows])).max(axis=1)
        thresholds = [face_threshold(site.impostors, rate, size) for rate in _RATES]
        found.append((best[:, None] >= thresholds, owners[rows]))
    granted, strangers = map(np.concatenate, zip(*found, strict=True))
    return granted.T, strangers


def _multiple(granted: np.ndarray, owners: Indices, rate: float) -> str:
    assert (found := share(granted, owners))
    return f"{found.value / rate:.2f} ({found.low / rate:.1f}–{found.high / rate:.1f})"


def _refusals(data: SiteFaces, poor: np.ndarray, model: Model) -> np.ndarray:
    """For each person, whether a poor copy of their photo misses it: normalised, then not."""
    missed = np.full((2, len(poor)), np.nan)
    for chosen in np.array_split(np.random.default_rng(0).permutation(len(poor)), len(poor) // 300):
        site, probes = Site(data, model, chosen, 1), model.scorer.probes(poor[chosen])
        threshold = face_threshold(site.impostors, 1e-3, len(chosen))
        for row, scores in enumerate((site.scores(probes), score_table(probes, site.templates))):
            missed[row, chosen] = scores.diagonal() < threshold
    return missed


def main(utkface: Path, tune: bool = False) -> None:
    """UTKFACE is its `crop_part1` folder. --tune takes the half on which settings are chosen."""
    recogniser, people = faces.recogniser(), adults(utkface, tune=tune)
    data, model = _distinct(recogniser, [people], _REPEATED), recogniser.model
    codes = (name.split("_") for name in data.protocol.people)
    group = np.array([4 * int(sex) + int(origin) for _, sex, origin, *_ in codes])
    members = {name: group == n for n, name in enumerate(_GROUPS)} | {"Everyone": group >= 0}
    rows: dict[str, dict[str, object]] = {
        name: {"Group": name, "People": own.sum()} for name, own in members.items()
    }
    for size, draws, rates in ((300, 40, 3), (50, 100, 2), (10, 200, 2)):
        granted, owners = _grants(data, model, size, draws)
        for rate, at_rate in zip(_RATES[:rates], granted, strict=False):
            for name, own in members.items():
                cell = _multiple(at_rate[own[owners]], owners[own[owners]], rate)
                rows[name][f"{size} staff, {rate:g}"] = cell
    poor = site_faces(recogniser, data.protocol.people, worse_camera=True, enrol=0).embeddings
    for title, missed in zip(
        ("Staff refused", "Unnormalised"), _refusals(data, poor, model), strict=True
    ):
        for name, own in members.items():
            rows[name][title] = f"{missed[own].mean():.1%}"
    print("Strangers granted, as a multiple of the set rate.")
    faces.print_table(list(rows.values()))

    web = _distinct(recogniser, [faces.lfw()], _MISLABELLED)
    both = _distinct(recogniser, [faces.lfw(), people], _REPEATED)
    table: list[dict[str, object]] = []
    for title, own_data, size, draws in (
        ("LFW", web, 1000, 20),
        ("LFW and UTKFace", both, 3000, 30),
    ):
        granted, owners = _grants(own_data, model, size, draws)
        cells = {
            f"{rate:g}": _multiple(at_rate, owners, rate)
            for rate, at_rate in zip(_RATES, granted, strict=True)
        }
        table.append({"Set": title, "Staff": size, "Attempts": len(owners), **cells})
    faces.print_table(table)


if __name__ == "__main__":
    typer.run(main)
