import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ml.recognition.batching import MAX_BATCH, Batcher
from ml.recognition.embedder import Embedder, torch_network
from ml.vision.faces import find_face
from tests.photos import MODELS, portrait


def test_concurrent_callers_share_runs_and_each_gets_its_own_result():
    sizes = []

    def double(batch):
        sizes.append(len(batch))
        time.sleep(0.05)
        return [2 * batch]

    with ThreadPoolExecutor(100) as pool:
        results = list(pool.map(Batcher(double), np.arange(200)))
    assert results == [[number] for number in range(0, 400, 2)]
    assert sum(sizes) == 200 and 1 < max(sizes) <= MAX_BATCH


def test_a_failed_run_fails_its_callers_and_no_later_one():
    batcher = Batcher(lambda batch: [np.linalg.inv(batch)])
    with pytest.raises(np.linalg.LinAlgError):
        batcher(np.zeros((2, 2)))
    assert batcher(np.eye(2))[0].trace() == 2


def test_the_gpus_batches_in_half_precision_agree_when_run_on_the_cpu(
    recogniser, model, in_float32
):
    crops = [find_face(recogniser.detector, portrait(n)).crop for n in ("employee-1", "visitor")]
    embed = Embedder(model.weights, Batcher(torch_network(model.weights, MODELS, "cpu", half=True)))
    with ThreadPoolExecutor(4) as pool:
        for crop, found in zip(crops * 2, pool.map(embed, crops * 2), strict=True):
            assert np.linalg.norm(found - in_float32(crop), axis=1).max() < 0.01
