"""Networks as ONNX graphs: each is exported once, then read from the cache."""

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from ml.files import write_atomically
from ml.runtime.downloads import cache_dir
from ml.runtime.session import Network, Session
from ml.types import ModelError

_VERSION = 7  # raise it when an exported network's code changes, to retire cached graphs


def cached_session(name: str, make: Callable[[], bytes]) -> Session:
    """A graph that is missing or damaged is made again."""
    cached = cache_dir() / f"{name}-v{_VERSION}.onnx"
    with suppress(FileNotFoundError, RuntimeError):
        return Session(cached)
    write_atomically(cached, make())
    return Session(cached)


def cached_network(
    kind: Literal["detector", "embedder", "liveness"], name: str, *arguments: object
) -> Network:
    """`arguments` go to the function `kind` of ml.networks.export, and `name` identifies them."""
    return cached_session(f"{kind}-{name}", lambda: _export_in_child(kind, arguments))


def _export_in_child(kind: str, arguments: tuple[object, ...]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        graph = Path(folder, "graph.onnx")
        child = subprocess.run(
            # -P: a folder named `ml` in the working directory must not stand in for ours.
            [sys.executable, "-P", "-m", "ml.networks.export", kind, graph],
            input=pickle.dumps(arguments),
            capture_output=True,
        )
        if child.returncode:
            raise ModelError(f"Export to ONNX failed: {child.stderr.decode(errors='replace')}")
        return graph.read_bytes()
