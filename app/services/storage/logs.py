"""Appending to the files that are kept outside the database."""

import os
from pathlib import Path


def append_line(path: Path, line: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        # Start with the line break, so that a line cut short by a crash does not spoil the next.
        file.write(f"\n{line}")
        file.flush()
        os.fsync(file.fileno())
