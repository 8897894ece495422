"""What the spread adds to the probability, and whether the interval holds the next photo."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import typer
from scipy.special import logit

from benchmarks import faces
from benchmarks.doors.site_faces import site_faces
from benchmarks.doors.site_rates import cell
from benchmarks.model import paired
from benchmarks.model.accuracy import study
from ml.evaluation.protocol import Protocol
from ml.matching.evidence import Evidence
from ml.models.model_file import Model
from ml.recognition.verification import compare
from ml.training.fitting.evidence import fit_evidence
from ml.training.fitting.held_out import HeldOut
from ml.vision.damage import DAMAGES


def _with(model: Model, evidence: Evidence) -> Model:
    calibration = model.calibration.model_copy(update={"fitted_evidence": evidence})
    return replace(model, calibration=calibration)


def _coverage(model: Model, people: list[HeldOut], kind: str) -> dict[str, object]:
    """Each photo against its owner's first, then their next one of the same quality."""
    holds, widths = [], []
    for one in people:
        found = [compare(model, one.clean[0], photo) for photo in getattr(one, kind)[1:]]
        for this, following in pairwise(found):
            low, high = this.uncertainty.interval
            holds.append(low <= following.probability <= high)
            widths.append((high - low, logit(this.probability) - logit(low)))
    width, reach = np.median(widths, axis=0)
    return {
        "Photos": kind,
        "Pairs": len(holds),
        "Next photo inside": f"{np.mean(holds):.1%}",
        "Median width": f"{width:.2g}",
        "In log-odds": f"±{reach:.1f}",
    }


def main(muct: Path) -> None:
    """MUCT is its `jpg` folder."""
    recogniser = faces.recogniser()
    model = recogniser.model
    test = paired.embedded(model.weights, paired.views_of(faces.lfw(), most=5))
    faces.print_table([_coverage(model, test, kind) for kind in HeldOut._fields])

    held_out = paired.embedded(model.weights, paired.views_of(faces.lfw_held_out(), most=10))
    blind = fit_evidence(held_out, model.scorer, model.calibration, use_spread=False)
    web = study(recogniser, Protocol(faces.lfw(), enrol=3), DAMAGES)
    worse = site_faces(recogniser, faces.muct(muct, odd=True), worse_camera=True)
    rows: list[dict[str, object]] = []
    for title, one in {
        "The score, fitted on clean photos": _with(model, model.calibration.plain_evidence),
        "The score, fitted on damaged ones too": _with(model, blind),
        "The score and the spread": model,
    }.items():
        row: dict[str, object] = {"The probability uses": title}
        for kind, probes in (("clean", None), ("damaged", web.all_damaged)):
            assert (found := replace(web, model=one).calibration(probes))
            row[f"Log loss, {kind}"] = f"{found['log_loss']:.3f}"
        rows.append(row | {"Worse camera": cell(worse, one, 50)[1]["ECE 0.05–0.95"]})
    faces.print_table(rows)


if __name__ == "__main__":
    typer.run(main)
