"""Column types. A damaged value is read as one that grants nothing, so other rows still load."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

_UNREADABLE = "unreadable"  # what a damaged text or JSON value is saved as, so that it stays one
UNREADABLE_TIME = datetime(1900, 1, 1, tzinfo=UTC)


class _UnreadableText(str):
    pass


class _UnreadableList(list[Any]):
    pass


class _UnreadableDict(dict[str, Any]):
    pass


def is_unreadable(value: object) -> bool:
    """Whether this stands in for a damaged value."""
    stand_ins = _UnreadableText | _UnreadableList | _UnreadableDict
    return isinstance(value, stand_ins) or value is UNREADABLE_TIME


class _Tolerant(sa.TypeDecorator[Any]):
    def stand_in(self) -> object:
        raise NotImplementedError

    def result_processor(self, dialect: sa.Dialect, coltype: Any) -> Callable[[Any], Any]:
        read = super().result_processor(dialect, coltype)
        assert read

        def read_or_stand_in(stored: Any) -> Any:
            try:
                return read(stored)
            except (ValueError, TypeError):
                return self.stand_in()

        return read_or_stand_in


class UtcTime(_Tolerant):
    """SQLite keeps no zone, so times are stored as UTC without one."""

    impl = sa.DateTime
    cache_ok = True

    def stand_in(self) -> datetime:
        return UNREADABLE_TIME

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        time = value and value.replace(tzinfo=UTC)
        return UNREADABLE_TIME if time == UNREADABLE_TIME else time


class IsoMoment(_Tolerant):
    """A date or time as ISO text, because a date is read in each door's own zone."""

    impl = sa.String
    cache_ok = True

    def __init__(self, if_damaged: str) -> None:
        super().__init__()
        self.if_damaged = if_damaged

    def stand_in(self) -> str:
        return _UnreadableText(self.if_damaged)

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return _UNREADABLE if is_unreadable(value) else value

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> str | None:
        if value is None:
            return None
        parsed = datetime.fromisoformat(value)
        is_whole = 1 < parsed.year < 9999 and ("T" in value or len(value) == 10)
        return value if is_whole else self.stand_in()


class Json(_Tolerant):
    impl = sa.JSON
    cache_ok = True

    def __init__(self, kind: type) -> None:
        super().__init__()
        self.kind = kind

    def stand_in(self) -> object:
        return _UnreadableList() if self.kind is list else _UnreadableDict()

    def coerce_compared_value(self, op: Any, value: Any) -> Any:
        return self.impl_instance.coerce_compared_value(op, value)

    def process_bind_param(self, value: object, dialect: sa.Dialect) -> object:
        return _UNREADABLE if is_unreadable(value) else value

    def process_result_value(self, value: object, dialect: sa.Dialect) -> object:
        return value if value is None or isinstance(value, self.kind) else self.stand_in()


class Text(sa.TypeDecorator[str]):
    """Drivers reject NUL and lone surrogates. No stored text has one, so such a search misses."""

    impl = sa.String
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.encode(errors="backslashreplace").decode().replace("\0", "\ufffd")
