"""Speed, scale, memory, overload and faults, in one long run on a quiet Linux host.

Needs the `benchmark` extra, PostgreSQL and Caddy. Put the liveness weights in POSTERN_MODEL_DIR.
"""

import tempfile
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.server import faults, kills, lock, neighbours, scale
from benchmarks.serving import Building


class Part(StrEnum):
    SPEED = "speed"
    LOCK = "lock"
    LOAD = "load"
    GALLERY = "gallery"
    MEMORY = "memory"
    NEIGHBOURS = "neighbours"
    FAULTS = "faults"
    KILLS = "kills"


def main(
    parts: Annotated[list[Part] | None, typer.Argument()] = None,
    times: Annotated[int, typer.Option("--kills", min=1)] = 300,
) -> None:
    """All parts, or those named."""
    parts = parts or list(Part)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if set(parts) - {Part.LOCK, Part.FAULTS, Part.KILLS}:  # those make their own sites
            usual = Building.make(folder / "usual", 1000)
        if Part.SPEED in parts:
            from benchmarks.server import speed  # only this part needs dlib

            speed.measure(usual.copy("speed"))
        if Part.LOCK in parts:
            lock.measure(folder / "lock")
        if Part.LOAD in parts:
            scale.overload(usual.copy("overload"), capacity=scale.cores(usual))
        if Part.GALLERY in parts:
            large = Building.make(folder / "large", 100_000)
            scale.galleries({1000: usual.copy("small"), 100_000: large})
        if Part.MEMORY in parts:
            scale.long_run(usual.copy("memory"), frames=20_000)
        if Part.NEIGHBOURS in parts:
            neighbours.measure(usual.copy("neighbours"))
        if Part.FAULTS in parts:
            faults.measure(folder, kills=50)
        if Part.KILLS in parts:
            kills.measure(folder / "kills", times)


if __name__ == "__main__":
    typer.run(main)
