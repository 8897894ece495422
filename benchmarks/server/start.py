"""A warm start, its memory and an erasure, beside an earlier release's."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Annotated
from unittest.mock import patch

import httpx
import numpy as np
import psutil
import typer

from app.cli.local_server import local_server
from app.services.recognition.engine import Engine
from app.services.storage.store import Store
from app.settings import Settings
from benchmarks.faces import MODEL_DIR, ROOT, print_table
from benchmarks.serving import camera_frame

_CLIENT = httpx.Client(timeout=60, trust_env=False)  # making one takes a twentieth of a start
_SETTLING = 5  # seconds, for the jobs that run at a start
_DOOR = {"id": "d", "name": "Door", "liveness": "off", "lockout": False}
# Each release makes its own site, with its own default model.
_MAKE = """
import sys, numpy
from app.services.recognition.engine import Engine, Store
from app.settings import Settings
from benchmarks.server.synthetic import add_people
centres = numpy.random.default_rng(0).normal(0, 128**-0.5, (int(sys.argv[2]), 128))
add_people(Engine(Store(Settings(data_dir=sys.argv[1], model_dir=sys.argv[3]))), centres)
"""


def _measure(code: Path, site: Path, turn: int) -> dict[str, float]:
    frame, began = camera_frame(turn), time.perf_counter()
    with (
        # An installed release has its bytecode, so the first start must be let write it.
        patch.dict(os.environ, PYTHONPATH=str(code), PYTHONDONTWRITEBYTECODE=""),
        local_server(site, model_dir=MODEL_DIR, download_liveness=False) as server,
    ):
        found, http = {"Ready, s": time.perf_counter() - began}, _CLIENT
        http.base_url, http.headers["Authorization"] = server.url, f"Bearer {server.admin_key}"
        if not turn:
            http.post("/v1/doors", json=_DOOR).raise_for_status()
        http.post("/v1/doors/d/access", content=frame).raise_for_status()
        found["First decision, s"] = time.perf_counter() - began
        http.get("/v1/doors/d").raise_for_status()
        found["Whole API, s"] = time.perf_counter() - began
        found["MB"] = psutil.Process(server.process.pid).memory_info().rss / 1e6
        time.sleep(_SETTLING)
        asked = time.perf_counter()
        http.delete(f"/v1/employees/e{turn}").raise_for_status()
        return found | {"Erasure, ms": 1000 * (time.perf_counter() - asked)}


def _store_templates(site: Path) -> None:
    """What a server does by itself in its first minutes."""
    settings = Settings(data_dir=site, model_dir=MODEL_DIR)
    with closing(Store(settings)) as store, closing(Engine(store)) as engine:
        while engine.loaded.unchecked:
            engine.store_templates()


def main(
    earlier: Path, sizes: Annotated[list[int] | None, typer.Argument()] = None, turns: int = 5
) -> None:
    """EARLIER is a checkout of the release to compare with."""
    releases, rows = {"Earlier": earlier.resolve(), "This": ROOT}, list[dict[str, object]]()
    for size in sizes or (1000, 100_000):
        folder, found = Path(tempfile.mkdtemp()), defaultdict(list)
        for name, code in releases.items():
            command = [sys.executable, "-P", "-c", _MAKE, folder / name, str(size), MODEL_DIR]
            subprocess.run(
                list(map(str, command)), env=os.environ | {"PYTHONPATH": str(code)}, check=True
            )
        for turn in range(turns + 1):
            for name, code in releases.items():
                found[name].append(_measure(code, folder / name, turn))
            if not turn:
                _store_templates(folder / "This")
        shutil.rmtree(folder)
        for name, each in found.items():
            warm = each[1:]  # the first start fills the caches
            cells = {key: f"{np.median([one[key] for one in warm]):.4g}" for key in warm[0]}
            cells["First start, s"] = f"{each[0]['Ready, s']:.4g}"
            rows.append({"People": f"{size:,}", "Release": name, **cells})
    print_table(rows)


if __name__ == "__main__":
    typer.run(main)
