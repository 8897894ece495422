import json
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from ml.folders import list_people
from ml.matching.scores import spread
from ml.models.model_file import model_bytes, parse_model
from ml.networks import backbones
from ml.recognition.batching import Batcher
from ml.recognition.embedder import Embedder, load_embedder, torch_network
from ml.training.data.people import Split, load_people, split_people
from ml.training.fitting.held_out import HeldOut
from ml.training.loop import Trainer
from ml.training.options import Form, Method, Options
from ml.training.run import Run, train
from ml.training.verdict import compare_models
from ml.types import InputError, ModelError
from tests.photos import MODELS

QUICK = {"epochs": 2, "batch": 8, "damage": 0, "distil": 0, "margin": 1.2, "members": 2}
SFACE = {"learn": "block14", "sample": "head", "rate": 0.02}


@pytest.fixture(scope="module")
def people(orl, recogniser):
    return load_people(list_people(orl, max_photos=4), recogniser.detector, threads=2)


@pytest.fixture(scope="module")
def few(people):
    """So few cannot improve SFace on others, so it is judged on those that it learns from."""
    chosen = [crops[:2] for crops in list(people.values())[:4]]
    return Split(chosen, chosen)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A user's own network, small enough to learn from all of the people in a second."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        layers = nn.Conv2d(3, 8, 16, 16), nn.Tanh(), nn.Flatten(), nn.Linear(392, 64)
    path = tmp_path_factory.mktemp("own") / "own.onnx"
    torch.onnx.export(
        nn.Sequential(*layers).eval(), (torch.zeros(1, 3, 112, 112),), path, external_data=False
    )
    weights = backbones.untouched_onnx(path, raw_pixels=False)
    path.write_bytes(b"not a network")  # the model holds its own copy
    with pytest.raises(ModelError, match="112x112"):
        backbones.untouched_onnx(path, raw_pixels=False)
    return weights


@pytest.fixture
def run(few, tmp_path):
    def run(start=None, people=few, resume=False, **options):
        start, options = start or backbones.untouched_sface(), Options(**QUICK | options)
        plan = Run(start, options, "orl", tmp_path, MODELS, torch.device("cpu"), resume)
        model = parse_model(model_bytes(train(plan, people)[0]), "trained")
        return model, json.loads((tmp_path / "curves.json").read_text())

    return run


@pytest.fixture
def run_small(run, small, people):
    options = {"epochs": 4, "batch": 16, "margin": 0.5, "rate": 0.02}
    return partial(run, small, split_people(people, 0.2), **options)


def _embedder(model):
    return Embedder(model.weights, Batcher(torch_network(model.weights, MODELS, "cpu")))


def _assert_learned(curves):
    for member in curves:
        losses = [epoch["validation_triplet_loss"] for epoch in member]
        assert min(losses[1:]) < 0.95 * losses[0], losses


def test_training_lowers_the_held_out_triplet_loss(run_small):
    _assert_learned(run_small(method=Method.MLE)[1])


@pytest.mark.parametrize("method", [Method.BBB, Method.IVON])
def test_a_posterior_learns_without_any_point_weights(run, small, few, method):
    options = {
        "learn": "none",
        "posterior": Form.WEIGHTS,
        "rate": 0.1,
        "epochs": 12,
        "temperature": 1e-5,
    }
    model, curves = run(small, few, method=method, **options)
    _assert_learned(curves)
    assert model.weights.draws["change:head.weight"].shape == (8, 64, 64)


def test_an_ensemble_serves_the_networks_that_its_members_learned(run_small, people):
    (model, curves), (lone, _) = run_small(method=Method.ENSEMBLE), run_small(method=Method.MAP)
    _assert_learned(curves)
    # The first member sees the very batches that a lone `map` run does, and the second others.
    members, alone = (_embedder(one)(people["s1"][0]) for one in (model, lone))
    assert (members.shape, alone.shape) == ((2, 64), (1, 64))
    np.testing.assert_allclose(members[0], alone[0], atol=1e-5)
    assert np.linalg.norm(members[1] - alone[0]) > 0.01


@pytest.mark.slow
@pytest.mark.parametrize("method", Method)
def test_every_method_trains_sface(run, method):
    model, curves = run(**SFACE, method=method, epochs=3)
    _assert_learned(curves)
    assert model.weights.samples == {"ensemble": 2, "bbb": 8, "ivon": 8}.get(method, 1)


def test_a_resumed_run_equals_an_unbroken_one(run_small, monkeypatch):
    run, options = run_small, {"epochs": 2, "damage": 0.5}
    unbroken, run_epoch, epochs = run(**options)[0], Trainer._run_epoch, []

    def fails_once(self, learner, member, epoch):
        epochs.append(epoch)
        if epochs == [1, 2]:
            raise KeyboardInterrupt
        return run_epoch(self, learner, member, epoch)

    monkeypatch.setattr(Trainer, "_run_epoch", fails_once)
    with pytest.raises(KeyboardInterrupt):
        run(**options)
    assert (run(resume=True, **options)[0].id, epochs) == (unbroken.id, [1, 2, 2])
    with pytest.raises(InputError, match="other options"):
        run(resume=True, **options, seed=1)


def test_training_stops_when_validation_stalls(run_small, monkeypatch):
    monkeypatch.setattr(Trainer, "_run_epoch", lambda *_: 0.0)
    assert len(run_small(method=Method.MLE, epochs=50, patience=2)[1][0]) == 4


def test_no_person_is_on_both_sides_of_the_split(people):
    split = split_people(people, 0.2)
    sides = [
        {id(crop) for person in side for crop in person}
        for side in (split.training, split.validation)
    ]
    assert (len(split.training), len(split.validation), sides[0] & sides[1]) == (32, 8, set())


@pytest.mark.slow
def test_a_resnet_learns_from_scratch(run):
    start = backbones.untouched_resnet("resnet18", imagenet=False, seed=0)
    options = {"method": Method.MLE, "learn": "all", "mining": "random", "rate": 0.01}
    model, curves = run(start, **options)
    _assert_learned(curves)
    assert model.weights.backbone.architecture == "resnet18-groupnorm"


@pytest.mark.slow
def test_a_users_onnx_network_gets_a_bayesian_head_and_a_calibration(run_small, people):
    model, curves = run_small()
    _assert_learned(curves)
    crop = people["s1"][0]
    served = load_embedder(model.weights, None, "cpu")(crop)
    np.testing.assert_allclose(served, _embedder(model)(crop), atol=1e-5)
    assert served.shape == (8, 64) and spread(served) > 0
    assert model.calibration.slope > 0


def test_a_prior_keeps_its_provenance_and_what_it_does_not_relearn(run, model):
    adapted = run(model, learn="none", sample=model.training.options["sample"], epochs=1)[0]
    assert (adapted.training.prior, adapted.gate) == (model.training, model.gate)
    for name, value in model.weights.mean.items():
        assert np.array_equal(adapted.weights.mean[name], value) == (name not in model.weights.rho)


def test_the_verdict_tells_a_gain_from_a_loss_and_from_no_change():
    rng = np.random.default_rng(0)
    centres, noise = rng.normal(size=(80, 1, 1, 32)), rng.normal(size=(2, 80, 4, 1, 32))
    poor, good = (list(map(HeldOut, *(centres + level * noise))) for level in (0.9, 0.6))
    pairs = ((poor, good), (good, poor), (poor, poor))
    words = [compare_models(*pair).conclusion.partition(":")[0] for pair in pairs]
    assert words == ["Better", "Worse", "No clear difference"]
