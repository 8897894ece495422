"""Progress of long work, on standard error."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def track(items: Iterable[T], title: str, total: int | None = None) -> Iterator[T]:
    yield from tqdm(items, title, total, mininterval=1, delay=1, dynamic_ncols=True)


def report(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
