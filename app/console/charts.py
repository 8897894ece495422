"""Scales for the SVG that the templates draw."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from app.policy.schedules import DAYS, Day, Period

_DAY = 24 * 60


@dataclass(frozen=True)
class Axis:
    """Maps values to pixel positions, on a range that ends at round ticks."""

    ticks: Sequence[float]
    start: float
    end: float

    @classmethod
    def over(cls, values: Iterable[float], start: float, end: float) -> Self:
        low, *_, high = sorted([*values] * 2)
        rough = (high - low or 1) / 5
        unit = 10 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
        first = math.floor(low / step)
        last = max(math.ceil(high / step), first + 1)
        return cls([round(index * step, 10) for index in range(first, last + 1)], start, end)

    def __call__(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)


def open_minutes(periods: Sequence[Period]) -> dict[Day, list[tuple[int, int]]]:
    """Each day's open intervals, in minutes. Time past midnight goes to the next day."""
    found: dict[Day, list[tuple[int, int]]] = {day: [] for day in DAYS}
    for period in periods:
        start, end = period.minutes.start, period.minutes.stop
        for day in period.days:
            found[day].append((start, min(end, _DAY)))
            if end > _DAY and day != "holiday":
                found[DAYS[(DAYS.index(day) + 1) % 7]].append((0, end - _DAY))
    return found
