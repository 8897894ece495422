"""Parsing dates as people write them. An ambiguous date is refused, never guessed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import Literal

from dateutil import parser

Order = Literal["dmy", "mdy"]
_YEAR_LAST = re.compile(r"(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})\b")
_FULL_YEAR = re.compile(r"\d{4}")
# What databases and spreadsheets write for an empty date.
_NO_DATE = re.compile(r"0+[./-]0+[./-]0+( 00:00:00)?|0{8}|00:00:00|1/0/1900|00/01/1900")
_EMPTY_DATES = ("0001-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01")
_NO_END = ("never", "no end", "open", "ongoing", "indefinite", "permanent", "unlimited")
# A spreadsheet's count of days, in a cell that has lost its format: 1954 to 2119, or 9999-12-31.
_SERIAL, _SERIAL_ZERO = re.compile(r"[2-7]\d{4}([.,]\d+)?|2958465"), datetime(1899, 12, 30)
_LONGEST = 100  # characters
_OPEN_ENDED = 4712  # Oracle's last year. Most systems write 9999.


class _Century(parser.parserinfo):
    """Two-digit years from 50 up are in `century`, whatever the year is now."""

    def __init__(self, century: int) -> None:
        super().__init__()
        self.century = century

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        if year >= 100 or century_specified:
            return year
        return year + (self.century if year >= 50 else 2000)


_PAST, _FUTURE = _Century(1900), _Century(2000)


class BadDate(ValueError):
    def __init__(self, problem: str, advice: str = "") -> None:
        super().__init__(f"{problem}. {advice}" if advice else problem)
        self.problem = problem


def order_shown_by(texts: Iterable[str]) -> Order | None:
    """Infer the order from unambiguous dates: 31/01/2027 shows how to read 01/02/2027."""
    seen: set[Order] = set()
    for match in filter(None, map(_YEAR_LAST.match, texts)):
        if int(match[1]) > 12 or match[2] == ".":
            seen.add("dmy")
        if int(match[3]) > 12:
            seen.add("mdy")
    return seen.pop() if len(seen) == 1 else None


def first_day(text: str, order: Order | None) -> str:
    """Blank for no date, and for one too long ago to keep anybody out."""
    moment = "" if _NO_DATE.fullmatch(text) else iso_moment(text, order)
    return moment if moment >= "1970" else ""


def last_day(text: str, order: Order | None) -> str | None:
    """Blank for no date, and None for a date that means no end."""
    if text.casefold() in _NO_END:
        return None
    if _NO_DATE.fullmatch(text) or (moment := iso_moment(text, order))[:10] in _EMPTY_DATES:
        return ""
    later = iso_moment(text, order, _FUTURE) if moment < "2000" else moment
    if later != moment and later.startswith("2099-12-31"):
        return later
    # A spreadsheet stores a typed 12/31/99 as 1999, and a wrong century lets a leaver in.
    if later != moment or moment.startswith("1999-12-31"):
        advice = "Write its year in full, or 9999-12-31 for no end"
        raise BadDate(f"the century of '{text}' is in doubt", advice)
    return None if int(moment[:4]) >= _OPEN_ENDED else moment


@lru_cache(20_000)  # parsing is slow, and a roster has the same dates again and again
def iso_moment(text: str, order: Order | None, years: parser.parserinfo = _PAST) -> str:
    if len(text) > _LONGEST:
        raise BadDate(f"'{text[:_LONGEST]}…' is not a date", "Write it as 2027-03-31")
    with suppress(ValueError):
        return date.fromisoformat(text).isoformat()
    if _SERIAL.fullmatch(text):
        return _plain(
            _SERIAL_ZERO + timedelta(minutes=round(float(text.replace(",", ".")) * 24 * 60))
        )
    is_day_first = order == "dmy"
    if numeric := _YEAR_LAST.match(text):
        first, second = int(numeric[1]), int(numeric[3])
        if order is None and first != second and max(first, second) <= 12:
            raise BadDate(f"'{text}' may be day or month first", "Set the date order: dmy or mdy")
        if order and (second if is_day_first else first) > 12:
            raise BadDate(f"'{text}' is not in the order {order}")
    elif _FULL_YEAR.match(text):
        is_day_first = False
    else:
        is_day_first = True  # with a month's name, as in 03-Feb-27
    try:
        # Parse with two different defaults. If the results differ, part of the date was missing.
        one, other = (
            parser.parse(text, years, dayfirst=is_day_first, default=datetime(year, month, month))
            for year, month in ((2001, 1), (2002, 3))
        )
    except (ValueError, OverflowError):
        one, other = datetime.min, datetime.max
    if one != other or text.isdigit():
        raise BadDate(f"'{text}' is not a whole date", "Write it as 2027-03-31")
    return _plain(one)


def _plain(moment: datetime) -> str:
    """Exports write a plain date as its midnight."""
    return (moment.date() if moment.time() == time() and not moment.tzinfo else moment).isoformat()
