"""Events on a wall clock. They are stored in UTC, and SQLite knows no time zones."""

from datetime import UTC, datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement, Integer, case, cast, extract, func, select

from app.db.tables.audit import Event
from app.db.tables.doors import Door
from app.services.storage.store import Store

_DAY = 24 * 60
_EARLIEST = datetime(2020, 1, 1, tzinfo=UTC)  # before any site's first event


def site_zone(store: Store) -> ZoneInfo | None:
    """The zone that most doors are in. UTC does not count: a door has it until one is chosen."""
    zones = select(Door.time_zone).where(Door.time_zone != "UTC").group_by(Door.time_zone)
    with store.database.reading() as db:
        name = db.scalar(zones.order_by(func.count().desc(), Door.time_zone).limit(1))
    return ZoneInfo(name) if name else None


def door_zones(store: Store) -> list[str]:
    with store.database.reading() as db:
        return list(db.scalars(select(Door.time_zone).distinct()))


def in_hours(start: time, end: time, zone: ZoneInfo, now: datetime) -> ColumnElement[bool]:
    """From the minute `start` through the minute `end`, which may be on the next day."""
    first, last = (one.hour * 60 + one.minute for one in (start, end))
    in_utc = cast(extract("hour", Event.time) * 60 + extract("minute", Event.time), Integer)
    changes = [(Event.time >= since, offset) for since, offset in _offsets(zone, now.year)]
    offset = case(*reversed(changes), else_=_offset(zone, _EARLIEST))
    return (in_utc + offset + 2 * _DAY - first) % _DAY <= (last - first) % _DAY


def _offset(zone: ZoneInfo, moment: datetime) -> int:
    return (moment.astimezone(zone).utcoffset() or timedelta()) // timedelta(minutes=1)


@lru_cache(32)
def _offsets(zone: ZoneInfo, last_year: int) -> list[tuple[datetime, int]]:
    """Each of the zone's offsets in minutes, with the moment at which it began."""
    found, day = [(_EARLIEST, _offset(zone, _EARLIEST))], _EARLIEST
    while day.year <= last_year:
        if (offset := _offset(zone, day + timedelta(1))) != found[-1][1]:
            quarters = (day + timedelta(minutes=n) for n in range(15, _DAY + 1, 15))
            found.append((next(one for one in quarters if _offset(zone, one) == offset), offset))
        day += timedelta(1)
    return found
