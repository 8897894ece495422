"""A warm start, its memory and an erasure, beside an earlier release's."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Annotated
from unittest.mock import patch

import httpx
import numpy as np
import psutil
import typer

from app.cli.local_server import local_server
from benchmarks.faces import MODEL_DIR, ROOT, print_table

# Each release makes its own site, with its own default model.
_MAKE = """
import sys, numpy
from app.services.recognition.engine import Engine, Store
from app.settings import Settings
from benchmarks.server.synthetic import add_people
centres = numpy.random.default_rng(0).normal(0, 128**-0.5, (int(sys.argv[2]), 128))
add_people(Engine(Store(Settings(data_dir=sys.argv[1], model_dir=sys.argv[3]))), centres)
"""


def _measure(code: Path, site: Path, turn: int) -> tuple[float, float, float]:
    began = time.perf_counter()
    with (
        patch.dict(os.environ, PYTHONPATH=str(code)),
        local_server(site, model_dir=MODEL_DIR, download_liveness=False) as server,
    ):
        ready, memory = time.perf_counter(), psutil.Process(server.process.pid).memory_info().rss
        key = {"Authorization": f"Bearer {server.admin_key}"}
        with httpx.Client(base_url=server.url, headers=key, timeout=60, trust_env=False) as http:
            asked = time.perf_counter()
            http.delete(f"/v1/employees/e{turn}").raise_for_status()
            return ready - began, memory / 1e6, 1000 * (time.perf_counter() - asked)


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
        shutil.rmtree(folder)
        for name, each in found.items():
            start, memory, erasure = np.median(each[1:], axis=0)  # the first start warms the caches
            cells = {
                "Start, s": f"{start:.1f}",
                "MB": f"{memory:.0f}",
                "Erasure, ms": f"{erasure:.0f}",
            }
            rows.append({"People": f"{size:,}", "Release": name, **cells})
    print_table(rows)


if __name__ == "__main__":
    typer.run(main)
