"""Adapt to MUCT's even people, with the shipped posterior as prior and by plain fine-tuning.

Each result is judged on MUCT's odd people, and on LFW's test people for what it has forgotten.
"""

from pathlib import Path

import torch
import typer

from benchmarks import faces
from benchmarks.model import paired
from ml.models.model_file import load_model
from ml.models.shipped import SHIPPED_MODEL
from ml.training.data.people import Split
from ml.training.options import Method, Options
from ml.training.run import Run, learn
from ml.training.verdict import compare_models

# The triplet loss alone, so that only the prior holds the old knowledge.
_COMMON = Options(damage=0.5, distil=0, epochs=1, batch=32, margin=0.5, sample="head")
_RUNS: dict[str, dict[str, object]] = {
    "--prior, --learn none": {"learn": "none", "rate": 0.02, "temperature": 0.02},
    "--prior, --learn block14": {"learn": "block14", "rate": 0.01, "temperature": 0.02},
    "Fine-tuned (mle), block14": {"method": Method.MLE, "learn": "block14", "rate": 0.01},
}


def main(muct: Path) -> None:
    """MUCT is its `jpg` folder."""
    torch.set_num_threads(faces.SETTINGS.threads)
    shipped = load_model(SHIPPED_MODEL)
    even, odd = (
        {name: own[2::2] for name, own in faces.muct(muct, odd=is_odd).items()}
        for is_odd in (False, True)
    )
    people = list(paired.crops_of(even, most=6).values())
    sets = {"MUCT": paired.views_of(odd, most=3), "LFW": paired.views_of(faces.lfw(), most=2)}
    before = {name: paired.embedded(shipped.weights, views) for name, views in sets.items()}
    rows: list[dict[str, object]] = []
    for title, changes in _RUNS.items():
        options, folder = _COMMON.model_copy(update=changes), faces.WORK / "forgetting"
        run = Run(shipped, options, "MUCT", folder, faces.MODEL_DIR, torch.device("cpu"))
        assert (weights := learn(run, Split(people[8:], people[:8])))
        weights = paired.in_8_bits(weights, people)
        rows.append({"Run": title})
        for name, views in sets.items():
            found = compare_models(before[name], paired.embedded(weights, views))
            for kind, change in (("clean", found.clean), ("damaged", found.damaged)):
                rows[-1][f"{name}, {kind} ({change.before:.1%})"] = paired.points(change)
    print("The change in refusals from one photo, in points, from the shipped model's in brackets.")
    faces.print_table(rows)


if __name__ == "__main__":
    typer.run(main)
