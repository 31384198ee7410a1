"""The periods and cutoffs that a model has read. It states them in steps, and the server does the arithmetic."""

import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from query_runtime.ask.answer import Period
from query_runtime.guard.analysis.lineage import compared_pairs, ordering
from query_runtime.guard.tree import Statement
from query_runtime.windows import EARLIEST, LATEST, UNIT, Calendar, Days, shifted
from snapshot_builder.spec import time
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.model import Frozen, Identifier

_STEP = re.compile(
    rf"(?P<count>[+-] ?\d{{1,5}}) (?P<by>{UNIT})s?|(?P<end>start|end) of (?P<of>{UNIT})"
    rf"|(?P<way>previous|next) (?P<weekday>{'|'.join(time.WEEKDAYS)})"
)


def day_at(text: str, calendar: Calendar) -> date:
    """Follow steps such as "today, -1 month, end of month"."""
    start, *steps = (" ".join(each.split()) for each in text.lower().split(","))
    try:
        day = calendar.today if start == "today" else date.fromisoformat(start if time.is_date(start) else "")
        for step in steps:
            if not (found := _STEP.fullmatch(step)):
                raise ValueError(step)
            if found["by"]:
                day = shifted(day, int(found["count"].replace(" ", "")), found["by"])
            elif found["of"]:
                day = calendar.around(day, found["of"])[found["end"] == "end"]
            else:
                way = 1 if found["way"] == "next" else -1
                day += timedelta(
                    way * (way * (time.WEEKDAYS.index(found["weekday"]) - day.weekday()) % 7 or 7)
                )
        if not EARLIEST <= day <= LATEST:
            raise ValueError(day)
    except (ValueError, OverflowError):
        raise Invalid(
            "bad_dates",
            f"{text[:100]!r} is no day. Start from today or a real YYYY-MM-DD, and take only the steps listed.",
        ) from None
    return day


class StatedPeriod(Frozen):
    # Both are required, so that an end is open only if the model says so.
    first: str | None
    last: str | None
    words: str = ""

    def days(self, calendar: Calendar) -> Days:
        days = Days(
            EARLIEST if self.first is None else day_at(self.first, calendar),
            LATEST if self.last is None else day_at(self.last, calendar),
        )
        if days.last < days.first:
            raise Invalid("bad_dates", f"The period {days} ends before it starts.")
        return days


# Several, if the words can be read in several ways.
Readings = Annotated[
    list[StatedPeriod],
    BeforeValidator(lambda stated: stated if isinstance(stated, list) else [stated]),
    Field(min_length=1, max_length=3),
]


class StatedSeries(Frozen):
    first: str
    last: str
    every: Literal["day", "week", "month"]
    # One that moves with each cutoff, such as last-month.
    window: str | None = None


class StatedCutoffs(Frozen):
    at: str | None = None
    series: StatedSeries | None = None
    attach: dict[Identifier, str] = {}

    def options(
        self, calendar: Calendar, published: Sequence[datetime], contract: Contract
    ) -> dict[str, Any]:
        """Return them as a request's options. No other cutoff stands in for one that is not published."""

        def day(text: str) -> date:
            if (found := day_at(text, calendar)) > calendar.today:
                raise Invalid("bad_dates", f"The cutoff {found} is later than today.")
            return found

        def cutoff(text: str) -> str:
            wanted = day(text)
            own = [each for each in published if time.to_local(each, contract.time_zone).date() == wanted]
            return time.utc_text(own[-1]) if own and contract.cutoff_on(wanted) not in own else str(wanted)

        options: dict[str, Any] = {"cutoff": cutoff(self.at)} if self.at else {}
        if series := self.series:
            options |= {"cutoffs": f"{day(series.first)}..{day(series.last)}", "every": series.every}
            options |= {"window": series.window} if series.window else {}
        return options | (
            {"attach": {name: cutoff(each) for name, each in self.attach.items()}} if self.attach else {}
        )


def check_use(period: Period, statement: Statement) -> None:
    """Refuse SQL that leaves out an end of a named period. For the window, a rule of the guard does that."""
    first, last = f"{period.name}_first", f"{period.name}_last"
    used = {node.name for node in statement.nodes if node.op == "parameter"}
    ends = {
        name for name, day in ((first, period.first), (last, period.last)) if day not in (EARLIEST, LATEST)
    }
    if used.isdisjoint((first, last)) or (period.first != period.last and not used.issuperset(ends)):
        raise Invalid(
            "period_unused", f"The SQL must use both :{first} and :{last}. If one end is open, make it null."
        )
    for test, left, right in compared_pairs(statement) if period.first != period.last else ():
        for subject, end in ((left, right), (right, left)):
            if end.op == "parameter" and (end.name, ordering(test, subject, end)) in (
                (last, "<"),
                (first, ">"),
            ):
                raise Invalid(
                    "period_unused", f"{statement.excerpt(test)} leaves out a day that the period includes."
                )
