import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ml.runtime import graphs
from ml.runtime.downloads import YUNET, read_weights
from ml.runtime.session import Session
from tests.photos import MODELS


def test_a_truncated_graph_in_the_cache_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr(graphs, "cache_dir", lambda: tmp_path)
    whole = read_weights(YUNET, MODELS)
    blank = np.zeros((1, 3, 640, 640), np.float32)
    expected = graphs.cached_session("any", lambda: whole)(blank)[0]
    (cached,) = tmp_path.iterdir()
    for length in (0, len(whole) // 2):
        cached.write_bytes(whole[:length])
        assert np.array_equal(graphs.cached_session("any", lambda: whole)(blank)[0], expected)
        assert cached.read_bytes() == whole


def test_calls_at_once_and_of_any_size_get_the_answers_that_they_get_alone():
    session, rng = Session(read_weights(YUNET, MODELS), (1, 3, -1, -1)), np.random.default_rng(0)
    inputs = [255 * rng.random((1, 3, 32 * (1 + n % 5), 64), np.float32) for n in range(20)]
    alone = [session(one)[-1] for one in inputs]
    with ThreadPoolExecutor(4) as pool:
        for expected, found in zip(alone, pool.map(session, inputs), strict=True):
            np.testing.assert_allclose(found[-1], expected, atol=1e-5)


def test_the_runtime_never_loads_its_telemetry():
    code = "import sys, ml.runtime.session; print(*(m for m in sys.modules.values() if m))"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "'openvino'" in loaded and "telemetry" not in loaded
