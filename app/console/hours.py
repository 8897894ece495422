"""A schedule as people type it: hours such as '8-12, 13:00–17:30', and holidays."""

import re
from collections import defaultdict
from collections.abc import Mapping
from datetime import date, timedelta

from app.policy.schedules import DAYS, Day, Period
from app.services.core.errors import Invalid
from app.services.imports.rosters.dates import BadDate, iso_moment

_TIME = r"([01]?\d|2[0-4])(?:[:.]([0-5]\d))?"
_STRETCH = re.compile(rf"{_TIME} *(?:[-–—]|to) *{_TIME}", re.ASCII)
_THROUGH = re.compile(
    r" +(?:-|to|until) +| *(?:\.\.+|[–—]) *|(?<=\d{4}-\d\d-\d\d)[-/]|(?<=\.\d{4})-"
)
_LONGEST_RANGE = 366


def as_typed(periods: list[Period]) -> dict[Day, str]:
    in_order = sorted(periods, key=lambda period: period.start)
    return {
        day: ", ".join(f"{one.start}-{one.end}" for one in in_order if day in one.days)
        for day in DAYS
    }


def read_periods(typed: Mapping[Day, str]) -> list[dict[str, object]]:
    days: dict[tuple[str, str], list[Day]] = defaultdict(list)
    for day, text in typed.items():
        for part in dict.fromkeys(filter(None, map(str.strip, re.split("[,;]", text)))):
            days[_stretch(day, part)].append(day)
    return [{"days": each, "start": start, "end": end} for (start, end), each in days.items()]


def _stretch(day: Day, text: str) -> tuple[str, str]:
    if not (found := _STRETCH.fullmatch(text)):
        raise Invalid("invalid_field", f"write '{text[:40]}' as in 08:00-17:30.", field=day)
    start, end = (f"{int(found[n]):02}:{found[n + 1] or '00'}" for n in (1, 3))
    # 9-5 is ambiguous: read as overnight, it would open the door for twenty hours.
    if start > end and start < "13:00" and re.fullmatch("[1-9]", found[3]):
        detail = f"'{text}' could end in the morning or the afternoon. Write 05:00 or 17:00."
        raise Invalid("invalid_field", detail, field=day)
    if start > "23:59" or end > "24:00" or start == end:
        detail = f"'{text}' is no stretch of time. A whole day is 00:00-24:00."
        raise Invalid("invalid_field", detail, field=day)
    return start, end


def read_holidays(text: str) -> list[date]:
    """Each line is a date, or a range such as 2027-12-24 to 2027-12-31."""
    days: set[date] = set()
    for line in filter(None, map(str.strip, re.split(r"[\n;]|,(?= *\d{4}-)", text))):
        ends = [_day(part) for part in _THROUGH.split(line, 1)]
        if not 0 <= (length := (ends[-1] - ends[0]).days) < _LONGEST_RANGE:
            detail = f"'{line[:60]}' must run forwards, and for at most a year."
            raise Invalid("invalid_field", detail, field="holidays")
        days.update(ends[0] + timedelta(n) for n in range(length + 1))
    return sorted(days)


def _day(text: str) -> date:
    try:
        return date.fromisoformat(iso_moment(text, None))
    except BadDate as error:
        problem = error.problem
    except ValueError:
        problem = f"'{text[:40]}' is not a day"
    detail = f"{problem}. Write 2027-03-31, or 2027-12-24 to 2027-12-31."
    raise Invalid("invalid_field", detail, field="holidays")
