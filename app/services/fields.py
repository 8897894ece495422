"""Field types and shapes that several routes share."""

from datetime import UTC, datetime
from typing import Annotated, Generic, TypeVar

from fastapi import Query
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
)

T = TypeVar("T")

_NO_NUL = r"^[^\x00]*$"


def _fits_a_path(text: str) -> str:
    if text in (".", "..") or "/" in text or "\\" in text or not text.isprintable():
        raise ValueError("an id cannot be . or .., or hold a slash or a control character")
    return text


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it cannot be blank")
    return text


def _blank_to_none(value: object) -> object:
    return None if isinstance(value, str | bytes) and not value.strip() else value


def _in_utc(time: datetime) -> datetime:
    if not 1970 <= time.year <= 9000:
        raise ValueError("the year is out of range")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


BlankIsNone = BeforeValidator(_blank_to_none)
Id = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=128),
    AfterValidator(_fits_a_path),
]
Name = Annotated[str, Field(max_length=500, pattern=_NO_NUL), AfterValidator(_not_blank)]
Badge = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=128, pattern=_NO_NUL)
]
OptionalBadge = Annotated[Badge | None, BlankIsNone]
Time = Annotated[datetime, AfterValidator(_in_utc)]
Cursor = Annotated[str | None, Query(description="The `next` of the page before.", max_length=1000)]
Limit = Annotated[int, Query(ge=1, le=1000)]


class Input(BaseModel):
    """A misspelt field is refused, never ignored."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class Listing(BaseModel, Generic[T]):
    items: list[T]
    next: str | None
