"""A run's losses by epoch, as JSON and as a picture."""

import json
from dataclasses import asdict
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ml.training.loop import Epoch

_PANELS = {
    "training_loss": "Training loss (mined triplets)",
    "validation_loss": "Held-out loss (random triplets)",
    "validation_triplet_loss": "Held-out triplet loss alone",
}


def write_curves(members: list[list[Epoch]], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rows = [[asdict(epoch) for epoch in history] for history in members]
    (folder / "curves.json").write_text(json.dumps(rows, indent=1))
    figure = Figure(figsize=(12, 3.4), layout="constrained")
    for axes, (field, title) in zip(figure.subplots(1, 3), _PANELS.items(), strict=True):
        for history in rows:
            axes.plot([epoch[field] for epoch in history], marker=".")
        axes.set(title=title, xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.savefig(folder / "curves.png", dpi=110)
