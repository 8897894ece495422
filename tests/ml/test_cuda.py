"""These need only `ml` and its libraries."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from ml.recognition.embedder import load_embedder
from ml.training.data.people import Split
from ml.training.options import Method, Options
from ml.training.run import Run, learn
from ml.vision.faces import find_face
from tests.photos import MODELS, portrait

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture
def crops(recogniser):
    names = ("employee-1", "employee-2", "employee-3", "visitor")
    return [find_face(recogniser.detector, portrait(name)).crop for name in names]


def test_cuda_agrees_with_the_cpu(in_float32, model, crops):
    on_gpu = load_embedder(model.weights, MODELS, "cuda")
    with ThreadPoolExecutor(8) as pool:  # so that they share batches, in half precision
        for crop, found in zip(crops * 4, pool.map(on_gpu, crops * 4), strict=True):
            assert np.linalg.norm(found - in_float32(crop), axis=1).max() < 0.01


@pytest.mark.parametrize("method", Method)
def test_training_on_cuda_moves_the_weights_as_on_the_cpu(model, crops, method, tmp_path):
    people = [crops[:3], [crops[3]] * 2] * 3
    options = Options(method=method, epochs=1, batch=8, margin=1, members=2)
    cpu, gpu = (
        learn(
            Run(model, options, "test", tmp_path / d, MODELS, torch.device(d)),
            Split(people, people),
        )
        for d in ("cpu", "cuda")
    )
    name = "change:block14.0.weight"
    steps = [(one.mean[name] - model.weights.mean.get(name, 0)).ravel() for one in (cpu, gpu)]
    assert np.corrcoef(steps)[0, 1] > 0.3  # mixed precision blurs a step, but keeps its direction
