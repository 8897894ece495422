"""Weekly hours, read on the wall clock of a door."""

from datetime import date, datetime, time, timedelta
from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun", "holiday"]
DAYS: tuple[Day, ...] = get_args(Day)
_CLOCK = "([01][0-9]|2[0-3]):[0-5][0-9]"
_DAY_MINUTES = 24 * 60


class Period(BaseModel):
    """One that ends before it starts runs past midnight, and belongs to the day it starts on."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    days: list[Day] = Field(min_length=1, max_length=8, examples=[["mon", "tue"]])
    start: Annotated[str, Field(pattern=f"^{_CLOCK}$", examples=["08:00"])]
    end: Annotated[str, Field(pattern=f"^({_CLOCK}|24:00)$", examples=["18:00"])]

    @model_validator(mode="after")
    def _is_not_empty(self) -> Self:
        if self.start == self.end:
            raise ValueError("start and end are the same. A whole day is 00:00 to 24:00")
        return self

    @property
    def minutes(self) -> range:
        start, end = (int(text[:2]) * 60 + int(text[3:]) for text in (self.start, self.end))
        return range(start, end if end > start else end + _DAY_MINUTES)


class Hours(BaseModel):
    model_config = ConfigDict(extra="forbid", from_attributes=True)

    periods: list[Period] = Field(max_length=200)
    holidays: list[date] = Field(
        [], max_length=2000, description="On these dates only periods for `holiday` apply."
    )

    def is_open(self, local: datetime) -> bool:
        return self.open_since(local) is not None

    def open_since(self, local: datetime) -> datetime | None:
        """The start of the period that this time is in, if it is in one."""
        for days_ago in (1, 0):
            day = local.date() - timedelta(days=days_ago)
            kind = "holiday" if day in self.holidays else DAYS[day.weekday()]
            minute = days_ago * _DAY_MINUTES + local.hour * 60 + local.minute
            for period in self.periods:
                if kind in period.days and minute in period.minutes:
                    return datetime.combine(day, time.fromisoformat(period.start), local.tzinfo)
        return None
