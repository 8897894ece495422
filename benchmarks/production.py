"""Speed, scale, memory, overload and faults, in one long run on a quiet Linux host.

Needs the `benchmark` extra, PostgreSQL and Caddy. Put the liveness weights in POSTERN_MODEL_DIR.
"""

import tempfile
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import faults, scale, speed
from benchmarks.serving import Building


class Part(StrEnum):
    SPEED = "speed"
    LOAD = "load"
    GALLERY = "gallery"
    MEMORY = "memory"
    FAULTS = "faults"


def main(parts: Annotated[list[Part] | None, typer.Argument()] = None) -> None:
    """All parts, or those named."""
    parts = parts or list(Part)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        usual = Building.make(folder / "usual", 1000)
        if Part.SPEED in parts:
            speed.measure(usual.copy("speed"))
        if Part.LOAD in parts:
            scale.overload(usual.copy("overload"), capacity=scale.cores(usual))
        if Part.GALLERY in parts:
            large = Building.make(folder / "large", 100_000)
            scale.galleries({1000: usual.copy("small"), 100_000: large})
        if Part.MEMORY in parts:
            scale.long_run(usual.copy("memory"), frames=20_000)
        if Part.FAULTS in parts:
            faults.measure(folder, kills=50)


if __name__ == "__main__":
    typer.run(main)
