"""A whole training run: from faces to a calibrated model."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ml.matching.calibration import ENOUGH_PEOPLE
from ml.models.model_file import Model
from ml.models.record import Provenance
from ml.models.weights import Arrays, Weights
from ml.networks.offsets import is_factor
from ml.progress import report
from ml.recognition.batching import Batcher
from ml.recognition.embedder import Embedder, torch_network
from ml.runtime.downloads import YUNET, read_weights
from ml.training.curves import write_curves
from ml.training.data.people import Split
from ml.training.fitting.gate import fit_gate
from ml.training.fitting.held_out import embed_people, with_damage
from ml.training.fitting.model import calibrated, with_ranges
from ml.training.loop import Trainer
from ml.training.methods.learner import Learner
from ml.training.methods.posteriors import inverse_softplus
from ml.training.options import Method, Options
from ml.training.processes import rank
from ml.training.siamese import Siamese
from ml.training.verdict import Verdict, compare_models
from ml.vision.detect import Detector

_MOST_HELD_OUT = 2000


@dataclass(frozen=True)
class Run:
    start: Weights | Model  # a model is both the starting point and the prior
    options: Options
    data: str
    folder: Path  # for checkpoints and curves
    model_dir: Path | None
    device: torch.device
    resume: bool = False

    @property
    def weights(self) -> Weights:
        return self.start.weights if isinstance(self.start, Model) else self.start


def learn(run: Run, people: Split) -> Weights | None:
    """The trained weights. Under torchrun, only the first process gets them."""
    options, start = run.options, run.weights
    siamese = Siamese(start, run.model_dir, run.device, bfloat16=options.bfloat16)
    trainer = Trainer(siamese, start, options, people.training, people.validation)
    members = [
        trainer.fit(member, run.folder / f"checkpoint-{member}.pt", resume=run.resume)
        for member in range(options.members if options.method is Method.ENSEMBLE else 1)
    ]
    if rank():
        return None
    write_curves([history for _, history in members], run.folder)
    return _freeze([learner for learner, _ in members], start, options)


def train(run: Run, people: Split) -> tuple[Model, Verdict] | None:
    """Learn, calibrate, and compare with the start."""
    if not (weights := learn(run, people)):
        return None
    options, prior = run.options, run.start if isinstance(run.start, Model) else None
    held_out = people.validation[:_MOST_HELD_OUT]
    if len(held_out) < ENOUGH_PEOPLE:
        report(
            f"Only {len(held_out)} people calibrate this model, so its thresholds are rough, and "
            "`postern model use` will need --force. Check them with `postern evaluate` first."
        )
    detector = Detector(read_weights(YUNET, run.model_dir))
    views = with_damage(held_out, detector)
    weights = with_ranges(weights, views, run.model_dir)
    embed, embed_start = (
        Embedder(one, Batcher(torch_network(one, run.model_dir, str(run.device))))
        for one in (weights, run.weights)
    )
    after = embed_people(embed, views, "Calibrating")
    provenance = Provenance(
        method=options.method,
        data=run.data,
        people=len(people.training),
        photos=sum(map(len, people.training)),
        seed=options.seed,
        options=options.model_dump(mode="json"),
        prior=prior.training if prior else None,
    )
    model = calibrated(weights, after, provenance)
    gate = fit_gate(model, embed, detector, held_out, options.seed)
    if not gate:
        gate = prior.gate if prior else None
        outcome = "keeps its prior's" if gate else "has none, and will judge unreadable faces"
        report(f"Too few people to fit a doubt gate, so this model {outcome}.")
    verdict = compare_models(embed_people(embed_start, views, "Comparing"), after)
    return replace(model, gate=gate), verdict


@torch.no_grad()
def _freeze(learners: list[Learner], start: Weights, options: Options) -> Weights:
    first, mean = learners[0], learners[0].means()
    rho = {name: inverse_softplus(posterior.sigma) for name, posterior in first.random.items()}
    draws: dict[str, Tensor] = {}
    if len(learners) > 1:
        draws = {name: torch.stack([one.points[name] for one in learners]) for name in first.points}
        mean |= {name: members.mean(0) for name, members in draws.items()}
    generator = torch.Generator().manual_seed(options.seed)
    for name, posterior in first.random.items():
        noise = torch.randn((options.samples, *posterior.mean.shape), generator=generator)
        # Centred noise keeps its variance, and stops a few draws from being off to one side.
        draws[name] = posterior.draw((noise - noise.mean(0)).to(posterior.mean.device))
    return replace(
        start,
        mean=_compact(mean),
        rho=_compact(rho),
        draws=_compact(draws),
        rehearsal=0,
        ranges={},
    )


def _compact(tensors: dict[str, Tensor]) -> Arrays:
    """Changes are large in number and small in size, so half precision loses nothing."""
    return {
        name: value.detach().cpu().numpy().astype(np.float32 if is_factor(name) else np.float16)
        for name, value in tensors.items()
    }
