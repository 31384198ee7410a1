"""On which days a contract publishes by itself."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.time import ONE_DAY, WEEKDAYS, WeekdayName

_WORDS = {"daily": "day", "weekly": "week", "monthly": "month"}
# Every month has these.
_DAYS_OF_MONTH = (*map(str, range(1, 29)), "last")


class Cadence(Frozen):
    every: Literal["day", "week", "month"] = "day"
    day: Annotated[str, BeforeValidator(lambda day: str(day).lower().lstrip("0") or "0")] | None = Field(
        None, description="A weekday, by default `week_starts`; or 1 to 28 or `last`, by default 1."
    )

    @model_validator(mode="after")
    def _day_fits(self) -> Self:
        days, hint = {
            "day": ((), "Leave `day` out, or set `every` to week or month."),
            "week": (WEEKDAYS, "Give a weekday, such as friday."),
            "month": (_DAYS_OF_MONTH, "Give 1 to 28, or last."),
        }[self.every]
        if self.day is not None and self.day not in days:
            raise ValueError(f"{self.day!r} is not a day of every {self.every}. {hint}")
        return self

    def includes(self, day: date, week_starts: WeekdayName) -> bool:
        if self.every == "week":
            return WEEKDAYS[day.weekday()] == (self.day or week_starts)
        if self.every == "month":
            return (day + ONE_DAY).day == 1 if self.day == "last" else day.day == int(self.day or 1)
        return True


def _from_word(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if value.lower() not in (*_WORDS, *_WORDS.values()):
        raise ValueError(f"{value!r} is not a cadence. Write daily, weekly or monthly.")
    return {"every": _WORDS.get(value.lower(), value.lower())}


WrittenCadence = Annotated[Cadence, BeforeValidator(_from_word)]
