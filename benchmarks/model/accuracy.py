"""Models on LFW's test people: clean, damaged, and with damage from another generator."""

import numpy as np
import typer

from benchmarks import faces
from benchmarks.model.unseen_damage import UNSEEN
from ml.evaluation.findings import FMR, FPIR, Damaged, Study
from ml.evaluation.metrics import fnir, fnmr
from ml.evaluation.protocol import Protocol
from ml.evaluation.report import percent
from ml.models.shipped import model_path
from ml.recognition.recogniser import Recogniser
from ml.vision.damage import DAMAGES, Damage

Row = dict[str, object]


def study(recogniser: Recogniser, protocol: Protocol, kinds: dict[str, Damage]) -> Study:
    damaged: Damaged = {}
    for kind, rows in protocol.damage_plan(kinds).items():
        if kind in UNSEEN:  # judged at the clean set's threshold, which needs no strangers
            rows = rows[np.isin(protocol.owners[rows], protocol.enrolled)]
        paths = [protocol.paths[row] for row in rows]
        damaged[kind] = rows, faces.embedded(recogniser, paths, kinds[kind])
    clean = faces.embedded(recogniser, protocol.paths, enrolling=protocol.enrolling)
    return Study(recogniser.model, protocol, clean, damaged, {})


def _summary(found: Study) -> Row:
    findings, poor = found.findings(), found.calibration(found.all_damaged)
    assert poor
    return {
        "FNMR": percent(fnmr(found.trials, FMR)),
        "FNMR, one photo": percent(findings["by_enrolment_photos"][0]["fnmr"]),
        "FNIR": percent(fnir(found.trials, FPIR)),
        "FNMR damaged": percent(fnmr(found.trials_of(found.all_damaged), FMR)),
        "Log loss": f"{findings['calibration']['log_loss']:.4f} / {poor['log_loss']:.3f}",
        "ECE": f"{findings['calibration']['error']:.4f} / {poor['error']:.3f}",
        "AUROC": ", ".join(f"{k} {v:.3f}" for k, v in findings["uncertainty"]["auroc"].items()),
    }


def _by_kind(found: Study) -> Row:
    return {row["name"]: f"{row['fnmr'].value:.1%}" for row in found.by_damage()}


def main(models: list[str], quick: bool = False, unseen: bool = True) -> None:
    """Each model is a file or a name. --quick takes only those who enrol, and 8 photos each."""
    people = faces.lfw()
    if quick:
        people = {name: own[:8] for name, own in people.items() if len(own) > 3}
    protocol = Protocol(people, enrol=3)
    tables: tuple[list[Row], ...] = ([], [], [])
    for path in map(model_path, models):
        recogniser, name = faces.recogniser(path), {"Model": path.stem}
        found = study(recogniser, protocol, DAMAGES)
        tables[0].append(name | _summary(found))
        tables[1].append(name | _by_kind(found))
        if unseen:
            tables[2].append(name | _by_kind(study(recogniser, protocol, UNSEEN)))
    print("The tables by kind of damage give staff refused at the clean set's threshold.")
    for table in filter(None, tables):
        faces.print_table(table)


if __name__ == "__main__":
    typer.run(main)
