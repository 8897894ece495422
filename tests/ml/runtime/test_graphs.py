import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.special import expit

from ml.networks.yunet import yunet
from ml.runtime import graphs
from ml.runtime.downloads import YUNET, read_weights
from ml.runtime.session import Session
from tests.photos import MODELS, portrait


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
    inputs[::7] = (255 * rng.random((1, 3, 448, side), np.float32) for side in (416, 448, 416))
    alone = [session(one)[-1] for one in inputs]
    with ThreadPoolExecutor(4) as pool:
        for expected, found in zip(alone, pool.map(session, inputs), strict=True):
            np.testing.assert_allclose(found[-1], expected, atol=1e-5)


def test_an_input_that_must_be_copied_gives_the_same_answer():
    session = Session(read_weights(YUNET, MODELS), (1, 3, -1, -1))
    plain = 255 * np.random.default_rng(0).random((1, 3, 64, 96), np.float32)
    read_only = np.frombuffer(plain.tobytes(), np.float32).reshape(plain.shape)
    expected = session(plain)[-1]
    for other in (np.asfortranarray(plain), read_only):
        assert np.array_equal(session(other)[-1], expected)


def test_a_compiled_network_is_kept_for_the_next_start_and_made_again_if_cut(tmp_path, monkeypatch):
    monkeypatch.setattr("ml.runtime.session.cache_dir", lambda: tmp_path)
    inputs = 255 * np.random.default_rng(0).random((1, 3, 96, 32), np.float32)

    def start():
        monkeypatch.setattr("ml.runtime.session._pools", {})  # as in a new process
        return Session(read_weights(YUNET, MODELS), inputs.shape)(inputs)[-1]

    expected, (kept,) = start(), tmp_path.iterdir()
    written = kept.stat()
    assert np.array_equal(start(), expected) and kept.stat().st_ino == written.st_ino
    for length in (0, written.st_size // 2):
        kept.write_bytes(kept.read_bytes()[:length])
        assert np.array_equal(start(), expected) and kept.stat().st_size > length


def test_the_rearranged_detector_gives_its_makers_numbers():
    weights, pixels = read_weights(YUNET, MODELS), np.array(portrait("visitor"))[None, :, 64:384]
    bgr = pixels[..., ::-1].transpose(0, 3, 1, 2).astype(np.float32)
    heads = Session(weights, (1, 3, -1, -1))(bgr)
    expected = np.hstack([np.hstack(heads[at : at + 3])[0] for at in range(0, 12, 3)])
    found = Session(yunet(weights))(pixels)[0]
    found[:, :2] = expit(found[:, :2])
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert expected[:, :2].prod(axis=1).max() > 0.8


def test_the_runtime_never_loads_its_telemetry():
    code = "import sys, ml.runtime.session; print(*(m for m in sys.modules.values() if m))"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "'openvino'" in loaded and "telemetry" not in loaded
