"""The journal's file. Each line is a numbered entry: one transaction's rows, or all the rows.

Entries are sealed under the site's secret. A line is written before its transaction commits.
Each restore begins a new generation of the site, and numbers count only within one.
"""

import base64
import json
import logging
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from app.db.crypto import DAMAGED, Cipher
from app.services.storage.journal.tables import Row
from app.services.storage.logs import append_line

# Matched apart from the rest, so that a line that is cut short still shows what is missing.
_HEAD = re.compile(rb'\{"site": "(\w+)", "generation": "(\w*)", "number": (\d+), ')


@dataclass(frozen=True)
class Entry:
    number: int
    time: datetime
    is_whole: bool
    rows: list[Row]


class Journal:
    def __init__(self, path: Path, secret: Cipher, generation: str) -> None:
        self.path, self._secret, self._site = path, secret, secret.digest(b"journal")[:16]
        self.generation = generation
        self._unwritten: list[str] = []

    def line(self, number: int, time: datetime, rows: Iterable[Row], *, whole: bool = False) -> str:
        packer = zlib.compressobj(1)
        packed = b"".join(packer.compress(f"{json.dumps(row)}\n".encode()) for row in rows)
        sealed = self._secret.seal(packed + packer.flush(), "journal", str(number), str(whole))
        head = {"site": self._site, "generation": self.generation, "number": number}
        return json.dumps(
            head
            | {
                "whole": whole,
                "time": time.isoformat(),
                "sealed": base64.b64encode(sealed).decode(),
            }
        )

    def append(self, number: int, line: str) -> None:
        """It never fails, since a full disk must not stop a suspension. Hold the site's lock."""
        self._unwritten.append(line)
        if not self.catch_up():
            logging.getLogger("postern").error("%s cannot be written.", self.path)
            with suppress(OSError):  # an empty file often still fits
                self.path.with_name(f"{self.path.name}.lacks-{self.generation}-{number}").touch()

    def catch_up(self) -> bool:
        """Write any line that could not be written earlier. Returns whether none is left."""
        if lines := list(self._unwritten):
            try:
                append_line(self.path, "\n".join(lines))
            except OSError:
                return False
            del self._unwritten[: len(lines)]
        return True

    def generations(self) -> set[str]:
        return {generation for generation, _, _ in self._site_lines()}

    def numbers(self) -> set[int]:
        """Of the entries that should be in it, whether or not they can be read."""
        lacking = (mark.name.rpartition("-")[2] for mark in self._marks())
        return {number for number, _ in self._own_lines()} | set(map(int, lacking))

    def entries(self, *, with_rows: bool = True) -> Iterator[Entry]:
        for number, line in self._own_lines():
            with suppress(*DAMAGED, KeyError):
                found = json.loads(line)
                sealed, is_whole = base64.b64decode(found["sealed"]), found["whole"]
                packed = self._secret.open(sealed, "journal", str(number), str(is_whole))
                texts = zlib.decompress(packed).splitlines() if with_rows else []
                rows = [(name, tuple(key), values) for name, key, values in map(json.loads, texts)]
                yield Entry(number, datetime.fromisoformat(found["time"]), is_whole, rows)

    def event_lines(self) -> list[bytes]:
        """Before schema 0012 the file held events, which still say what an old backup lacks."""
        return [line for line in self._lines() if line.startswith(b'{"id":')]

    def replace(self, number: int, whole: str) -> None:
        """Put one whole entry in place of those up to its number. Hold the site's lock."""
        kept = [line for line in self.event_lines() if b'"employee_erased"' in line]
        later = [line for other, line in self._own_lines() if other > number]
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with (draft := self.path.with_name(f"{self.path.name}.new")).open("wb") as file:
            file.write(b"\n".join([*kept, whole.encode(), *later]))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.path)
        for mark in self._marks():
            if int(mark.name.rpartition("-")[2]) <= number:
                mark.unlink(missing_ok=True)

    def _marks(self) -> list[Path]:
        return list(self.path.parent.glob(f"{self.path.name}.lacks-{self.generation}-[0-9]*"))

    def _lines(self) -> list[bytes]:
        return self.path.read_bytes().splitlines() if self.path.is_file() else []

    def _site_lines(self) -> Iterator[tuple[str, int, bytes]]:
        for line in self._lines():
            if (head := _HEAD.match(line)) and head[1].decode() == self._site:
                yield head[2].decode(), int(head[3]), line

    def _own_lines(self) -> Iterator[tuple[int, bytes]]:
        return ((n, line) for its, n, line in self._site_lines() if its == self.generation)
