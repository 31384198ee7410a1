"""A datetime parameter as text in the form, zone and precision of what it is compared with."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from query_runtime.guard.analysis.time_forms import example_of
from query_runtime.guard.analysis.time_parameters import TimeUse
from snapshot_builder.spec import time
from snapshot_builder.spec.errors import Invalid

_FORM = re.compile(r"0000-00-00(?:(?P<separator>[ T])00:00(?P<seconds>:00(?:\.(?P<fraction>0+))?)?Z?)?")
_TRAILING_ZEROS = re.compile(r"([ T]00:00(:00)?|(?<=:[0-9]{2}):00)?(\.0+)?$")


def with_datetimes_as_text(
    given: Mapping[str, Any], uses: Mapping[str, TimeUse], zone: str
) -> dict[str, Any]:
    return {
        name: _as_text(name, value, uses[name], zone)
        if isinstance(value, datetime) and name in uses
        else value
        for name, value in given.items()
    }


def _as_text(name: str, value: datetime, use: TimeUse, zone: str) -> str:
    if not (form := _FORM.fullmatch(use.form or "")):
        raise Invalid(
            "bad_parameter",
            f"The parameter :{name} is a datetime, but is compared with text that is not known to hold dates or "
            "times. Give it as text in the same form, or declare the column's `form` in the contract.",
        )
    if use.utc_shift is not None and value.utcoffset() is None:
        raise Invalid(
            "bad_time",
            f"The parameter :{name} is {value.isoformat()}, which has no time zone, and is compared with timestamps. "
            f"Give it one, such as {zone} or UTC.",
        )
    step = _precision(form)
    try:
        clock = _on_the_clock(value, use.utc_shift, zone)
        if excess := (clock - clock.replace(hour=0, minute=0, second=0, microsecond=0)) % step:
            if use.rounding is None:
                raise Invalid(
                    "bad_time",
                    f"The parameter :{name} is {clock.isoformat()}, which is finer than the times like "
                    f"'{example_of(form[0])}' that it is compared with. Round it, or compare it with one of >= and <.",
                )
            clock += step - excess if use.rounding == "up" else -excess
    except (OverflowError, ValueError):
        raise Invalid("bad_time", f"The parameter :{name} falls outside the years 1 to 9999.") from None
    length = len(form[0].removesuffix("Z"))
    text = clock.isoformat(form["separator"] or " ", "microseconds").ljust(length, "0")[:length]
    if form[0].endswith("Z"):
        return f"{text}Z"
    # A column may leave out the zeros at the end of a time. A start sorts before all its spellings only if it does too.
    return _TRAILING_ZEROS.sub("", text) if use.rounding == "up" else text


def _on_the_clock(value: datetime, utc_shift: int | None, zone: str) -> datetime:
    """Dates, and times without a zone, are the business's own."""
    if utc_shift is not None:
        value = value.astimezone(UTC) + timedelta(seconds=utc_shift)
    elif value.utcoffset() is not None:
        value = time.to_local(value, zone)
    return datetime.combine(value.date(), value.time())


def _precision(form: re.Match[str]) -> timedelta:
    if form["seconds"]:
        return timedelta(microseconds=10 ** max(0, 6 - len(form["fraction"] or "")))
    return timedelta(minutes=1) if form["separator"] else time.ONE_DAY
