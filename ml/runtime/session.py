"""How every network runs on a CPU: in OpenVINO, on one core a call."""

import io
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from ml.files import write_atomically
from ml.runtime.downloads import cache_dir
from ml.types import Floats

# Importing OpenVINO imports its model converter, which reports usage to its makers. The runtime
# reports nothing and needs no converter, so that import is made to fail.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

Network = Callable[[NDArray], Sequence[Floats]]  # one input to all of its outputs

_CONFIG = {
    # Photos side by side scale better than threads inside one, so a run stays on its caller's.
    "NUM_STREAMS": "0",
    "INFERENCE_NUM_THREADS": "1",
    "ENABLE_CPU_PINNING": "NO",
    # Left to itself, it picks 16-bit floats where it can, and scores would vary with the host.
    "INFERENCE_PRECISION_HINT": "f32",
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",  # nor may it round inputs that we left as floats
    # Kernels are kept for each input shape, which would grow with frames of varied size.
    "CPU_RUNTIME_CACHE_CAPACITY": "200",
}
_SHAPES_KEPT = 6  # changing a compiled network's input shape costs half as much as running it
# A copy keeps the memory of its largest input, so only one is kept for inputs of this many values.
_LARGE_INPUT = 500_000
_compiling = ThreadPoolExecutor(2)


class Session:
    """A network with one input, from an ONNX or TFLite file or its bytes. Thread-safe.

    `shape` replaces the file's input shape, with -1 for a side that varies.
    """

    def __init__(self, source: bytes | Path, shape: tuple[int, ...] | None = None) -> None:
        key = _identity(source, shape)
        self._pool = _pools.get(key) or _pools.setdefault(key, _Pool(key, source, shape))

    def __call__(self, inputs: NDArray) -> list[Floats]:
        """Every output, in the file's order."""
        return self._pool.run(inputs)


class _Pool:
    """Compiled copies of one network. Each serves one call at a time."""

    def __init__(self, key: str, source: bytes | Path, shape: tuple[int, ...] | None) -> None:
        self._source, self._shape, self._lock = source, shape, threading.Lock()
        self._cached = cache_dir() / f"compiled-{key}.blob"
        # Each is listed with the shape that it last ran.
        self._idle: list[tuple[tuple[int, ...], openvino.InferRequest]] = []
        self._large: openvino.InferRequest | None = None
        # A server opens several networks as it starts, and need not wait for each in turn.
        self._first: Future[openvino.CompiledModel] | None = _compiling.submit(self._compile)
        if not self._cached.exists():  # its file has never been read, and may be at fault
            self._first.result()

    def run(self, inputs: NDArray) -> list[Floats]:
        is_large = inputs.size > _LARGE_INPUT
        idle = self._take_large() if is_large else self._take(inputs.shape)
        request = idle or self._compile().create_infer_request()
        # Passing the input to `infer` would do the same, after slow checks of what it might be.
        held = np.require(inputs, None, ("C", "W"))  # the request does not keep it alive
        request.set_input_tensor(openvino.Tensor(held, shared_memory=True))
        results = list(request.infer().values())
        with self._lock:
            if is_large:
                self._large = request
            else:
                self._idle.append((inputs.shape, request))
        return results

    def _take_large(self) -> openvino.InferRequest | None:
        with self._lock:
            request, self._large = self._large, None
            return request

    def _take(self, shape: tuple[int, ...]) -> openvino.InferRequest | None:
        with self._lock:
            if first := self._first:
                self._first = None
                return first.result().create_infer_request()
            for index in reversed(range(len(self._idle))):
                if self._idle[index][0] == shape:
                    return self._idle.pop(index)[1]
            return self._idle.pop(0)[1] if len(self._idle) >= _SHAPES_KEPT else None

    def _compile(self) -> openvino.CompiledModel:
        """OpenVINO's own cache is not written atomically, so a power cut could alter weights."""
        with suppress(FileNotFoundError, RuntimeError):
            return _core().import_model(io.BytesIO(self._cached.read_bytes()), "CPU", _CONFIG)
        graph = _read(self._source)
        if self._shape:
            graph.reshape(list(self._shape))
        compiled = _core().compile_model(graph, "CPU", _CONFIG)
        with suppress(OSError):  # a full disk only slows the next start
            write_atomically(self._cached, compiled.export_model().getvalue())
        return compiled


# Sessions of one network share it, as a site does with the model that it is switching to.
_pools: WeakValueDictionary[str, _Pool] = WeakValueDictionary()


@cache
def _core() -> openvino.Core:
    return openvino.Core()


def _identity(source: bytes | Path, shape: tuple[int, ...] | None) -> str:
    """All that a compiled network depends on."""
    network = (
        (source, source.stat().st_size) if isinstance(source, Path) else sha256(source).digest()
    )
    names = ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
    host = openvino.get_version(), [_core().get_property("CPU", name) for name in names]
    return sha256(repr((network, shape, host, _CONFIG)).encode()).hexdigest()[:32]


def _read(source: bytes | Path) -> openvino.Model:
    if isinstance(source, Path) or source[4:8] != b"TFL3":
        return _core().read_model(source)
    with tempfile.TemporaryDirectory() as folder:  # TFLite is read only from a file
        (path := Path(folder, "graph.tflite")).write_bytes(source)
        return _core().read_model(path)
