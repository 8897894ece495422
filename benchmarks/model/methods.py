"""Train SFace by each method with the same photos, stages, steps and loss, and rank the results.

Each network is kept once it is trained, so the run can be stopped and started again.
"""

import pickle
from functools import cache
from typing import Annotated

import numpy as np
import torch
import typer

from benchmarks import faces
from benchmarks.model import paired
from ml.evaluation.metrics import auroc
from ml.matching.scores import spread
from ml.networks.backbones import untouched_sface
from ml.training.data.people import Split, split_people
from ml.training.fitting.held_out import HeldOut
from ml.training.options import Method, Options
from ml.training.run import Run, learn
from ml.training.verdict import compare_models, misses

_COMMON = Options(
    learn="stem..block6", sample="head", members=2, epochs=1, batch=16, rate=0.003,
    distil=3, blend=0.3, damage=0.85, temperature=0.02,
)  # fmt: skip
_FOLDER = faces.WORK / "methods"


@cache
def _training(people: int) -> Split:
    crops = paired.crops_of(faces.lfw("peopleDevTrain"), most=2)
    split = split_people(dict(list(crops.items())[:people]), 0.1)
    return Split(split.training, split.validation[:16])


@cache
def _test() -> list:
    return paired.views_of(faces.lfw(), most=3)


def _result(method: Method | None, people: int) -> list[HeldOut]:
    if not (kept := _FOLDER / f"{method}-{people}.pickle").exists():
        weights, split = untouched_sface(), _training(people)
        if method:
            options = _COMMON.model_copy(update={"method": method})
            run = Run(
                weights, options, "LFW", _FOLDER / method, faces.MODEL_DIR, torch.device("cpu")
            )
            assert (learned := learn(run, split))
            weights = learned
        found = paired.embedded(paired.in_8_bits(weights, split.training), _test())
        _FOLDER.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(pickle.dumps(found))
    return pickle.loads(kept.read_bytes())


def _auroc(people: list[HeldOut]) -> str:
    """Of the spread, for the damaged photos that miss."""
    if people[0].damaged.shape[1] == 1:
        return ""
    doubts = [spread(photo) for one in people for photo in one.damaged[1:]]
    return f"{auroc(misses(people, damaged=True), np.array(doubts)):.3f}"


def main(
    methods: Annotated[list[Method] | None, typer.Argument()] = None, people: int = 300
) -> None:
    torch.set_num_threads(faces.SETTINGS.threads)
    untrained, baseline = _result(None, people), _result(Method.MAP, people)
    rows: list[dict[str, object]] = []
    for method in methods or Method:
        found = _result(method, people)
        gain, lead = compare_models(untrained, found), compare_models(baseline, found)
        rows.append(
            {
                "Method": method,
                "Clean": f"{gain.clean.after:.1%}",
                "Clean, from untrained": paired.points(gain.clean),
                "Damaged": f"{gain.damaged.after:.1%}",
                "Damaged, from untrained": paired.points(gain.damaged),
                "Damaged, from map": paired.points(lead.damaged),
                "AUROC": _auroc(found),
            }
        )
    print(f"Untrained: {gain.clean.before:.1%} clean, {gain.damaged.before:.1%} damaged.")
    faces.print_table(rows)


if __name__ == "__main__":
    typer.run(main)
