import bz2
import hashlib
import json
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
import torch
from torch.nn.functional import normalize

from ml.matching.scores import spread
from ml.models.model_file import load_model, model_bytes, parse_model
from ml.models.shipped import BUILT_IN, SHIPPED_MODEL
from ml.networks.backbones import build_network
from ml.networks.minifasnet import LivenessNetwork
from ml.networks.offsets import run_shifted
from ml.recognition.batching import Batcher
from ml.recognition.embedder import Embedder, resolve_device, torch_network
from ml.runtime import downloads
from ml.types import ModelError
from ml.vision.damage import mask
from ml.vision.decode import decode
from ml.vision.faces import find_face
from ml.vision.liveness.texture import TextureCheck, views
from ml.vision.pyramid import Pyramid
from tests.photos import MODELS, portrait


@pytest.fixture
def crop(recogniser):
    return find_face(recogniser.detector, portrait("visitor")).crop


def _in_torch(weights):
    return Embedder(weights, Batcher(torch_network(weights, MODELS, "cpu")))


def test_the_shipped_model_is_small_trained_and_describes_itself(model):
    assert SHIPPED_MODEL.stat().st_size <= 15_000_000
    assert (model.training.method, model.weights.samples) == ("bbb", 8)
    assert "peopleDevTrain" in model.training.data
    assert model.weights.backbone.base_sha256 == downloads.SFACE.sha256
    assert not model.weights.base
    assert model.weights.rho["in:head.1.weight"].std() > 0.02  # training starts them all alike
    assert model.gate and not (model.weights.mirror or model.weights.rehearsal)


def test_openvino_agrees_with_torch(in_float32, model, crop):
    in_torch = _in_torch(model.weights)(crop)
    np.testing.assert_allclose(in_float32(crop), in_torch, atol=1e-5)
    assert np.ptp(in_torch, axis=0).max() > 1e-3


def test_8_bits_keep_the_embedding_and_its_spread_so_earlier_templates_match(recogniser, crop):
    earlier = load_model(BUILT_IN["sface"])
    assert recogniser.model.weights.ranges and recogniser.model.id == earlier.id
    rounded, exact = recogniser.embed(crop), _in_torch(earlier.weights)(crop)
    assert (rounded * exact).sum(axis=1).min() > 0.99
    assert spread(rounded) == pytest.approx(spread(exact), rel=0.05)


@pytest.mark.parametrize("name", ["sface2", "resnet29"])
def test_draws_that_share_a_batch_equal_separate_networks(name, crop):
    weights = load_model(BUILT_IN[name]).weights
    chip = np.asarray(
        crop.align(weights.backbone.preprocessing.points, len(weights.blank_views()[0]))
    )
    face, mirror = torch.from_numpy(weights.preprocessor()(np.stack([chip, chip[:, ::-1]]))).split(
        1
    )
    network, served = build_network(weights, MODELS), _in_torch(weights)(crop)
    mean = {name: torch.tensor(value).float() for name, value in weights.mean.items()}
    for index in (0, 7):
        draw = {name: torch.tensor(value[index]) for name, value in weights.draws.items()}
        both = run_shifted(network, mean | draw, face)
        both += weights.mirror * run_shifted(network, mean, mirror)
        np.testing.assert_allclose(served[index], normalize(both)[0], atol=1e-5)


def test_a_model_file_round_trips_and_its_id_covers_preprocessing(model):
    assert parse_model(model_bytes(model), "copy").record == model.record
    backbone = model.weights.backbone
    preprocessing = backbone.preprocessing.model_copy(update={"side": 160})
    changed = backbone.model_copy(update={"preprocessing": preprocessing})
    assert replace(model.weights, backbone=changed).id != model.id


def test_an_incomplete_or_altered_model_file_does_not_load(model):
    tensors, record = safetensors.numpy.load(model_bytes(model)), model.record.model_dump()
    name = next(name for name in tensors if name.startswith("draws/"))
    files = [
        b"",
        safetensors.numpy.save(tensors),
        safetensors.numpy.save(tensors, {"postern": json.dumps(record | {"calibration": None})}),
        safetensors.numpy.save(
            tensors | {name: tensors[name] + 1}, {"postern": json.dumps(record)}
        ),
    ]
    for data in files:
        with pytest.raises(ModelError, match="the file"):
            parse_model(data, "the file")


def test_weights_come_from_the_folder_checked_or_the_failure_says_what_to_do(tmp_path, monkeypatch):
    def unreachable(*_, **__):
        raise OSError

    monkeypatch.setattr("pooch.retrieve", unreachable)
    packed = bz2.compress(b"weights")
    sums = [hashlib.sha256(data).hexdigest() for data in (b"weights", packed)]
    file = downloads.Download("w.dat", sums[0], "https://makers.example/w.dat.bz2", sums[1])
    with pytest.raises(ModelError, match="w.dat from https://makers.example.*POSTERN_MODEL_DIR"):
        downloads.read_weights(file, tmp_path)
    with pytest.raises(ModelError, match="makers.example.* or https://mirror.example"):
        downloads.read_weights(replace(file, mirror="https://mirror.example/w"), tmp_path)
    (tmp_path / "w.dat.bz2").write_bytes(packed)
    assert downloads.read_weights(file, tmp_path) == b"weights"
    (tmp_path / "w.dat").write_bytes(b"other")
    with pytest.raises(ModelError, match="SHA-256"):
        downloads.read_weights(file, tmp_path)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_asking_for_a_missing_gpu_is_an_error():
    with pytest.raises(ModelError, match="no CUDA GPU"):
        resolve_device("cuda")


def test_liveness_in_openvino_agrees_with_torch(recogniser, models_with_liveness, liveness_samples):
    liveness = TextureCheck.if_installed(models_with_liveness)
    files = [downloads.read_weights(one, models_with_liveness) for one in downloads.MINIFASNETS]
    for name, is_live in (("T1", True), ("F1", False), ("F2", False)):
        image = Pyramid(decode((liveness_samples / f"image_{name}.jpg").read_bytes()))
        face = find_face(recogniser.detector, image).detection
        in_torch = LivenessNetwork(files)(torch.from_numpy(views(image, face))).item()
        assert liveness(image, face) == pytest.approx(in_torch, abs=1e-4)
        assert (in_torch > 0.5) == is_live


def test_rehearsal_brings_a_template_closer_to_its_masked_face(crop):
    model = load_model(BUILT_IN["resnet29"])
    embed = _in_torch(model.weights)
    masked = mask(crop.image, crop.landmarks, 0.9, np.random.default_rng(5))
    probe = embed(crop.showing(masked))
    enrolled = embed.for_enrolment(crop)
    assert np.linalg.norm(enrolled - probe) < np.linalg.norm(embed(crop) - probe)
    assert np.array_equal(enrolled, embed.for_enrolment(crop))
    assert replace(model.weights, rehearsal=0).id != model.id
