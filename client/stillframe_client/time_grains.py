"""SQL for time grains and time filters on the business's clock, for each type that holds times."""

import re
from datetime import datetime, time, timedelta

_LOCAL = "local_datetime({col})"


def _minutes(count: int) -> str:
    minute = f"CAST(strftime('%M', {_LOCAL}) AS INTEGER) / {count} * {count}"
    return f"datetime(strftime('%Y-%m-%d %H:00:00', {_LOCAL}), '+' || ({minute}) || ' minutes')"


# By ISO 8601 duration, as Superset names grains: the local time or the local date at which one starts.
_TIMES = {
    "PT1S": _LOCAL,
    "PT1M": f"strftime('%Y-%m-%d %H:%M:00', {_LOCAL})",
    **{f"PT{count}M": _minutes(count) for count in (5, 10, 15, 30)},
    "PT1H": f"strftime('%Y-%m-%d %H:00:00', {_LOCAL})",
}
_DAYS = {
    "P1D": "local_date({col})",
    "P1W": "local_week({col})",
    "P1M": "date(local_date({col}), 'start of month')",
    "P3M": "date(local_date({col}), 'start of month', "
    "'-' || ((CAST(strftime('%m', local_date({col})) AS INTEGER) - 1) % 3) || ' months')",
    "P1Y": "date(local_date({col}), 'start of year')",
}
GRAINS = (*_TIMES, *_DAYS)
_TEXT = re.compile(r"TIME_TEXT\('(YYYY-MM-DD[^']*)'\)")


def grain_sql(grain: str, column_type: str) -> str:
    """Return the start of the period of `{col}`, in a form that `literal_sql` gives for the same type."""
    form = _form(column_type)
    if form is None or form.endswith("Z"):
        start = f"utc_start({_DAYS[grain]})" if grain in _DAYS else f"utc_at({_TIMES[grain]})"
        return start if form is None else _formatted(start, form)
    if grain in _DAYS or form == "YYYY-MM-DD":
        return _DAYS.get(grain, _DAYS["P1D"])
    return _formatted(_TIMES[grain], form.partition(".")[0])


def literal_sql(local: datetime, column_type: str) -> str | None:
    """Write a local time for `column >= it` or `column < it`. Return None if the type holds no times."""
    if not re.match("DATE|TIMESTAMP", column_type.upper()) and not _TEXT.match(column_type):
        return None
    form = _form(column_type)
    # Rounding up to the column's precision changes neither comparison.
    step = (
        timedelta(days=1)
        if form == "YYYY-MM-DD"
        else timedelta(seconds=1 if not form or ":SS" in form else 60)
    )
    local += -(local - datetime.combine(local.date(), time(), local.tzinfo)) % step
    text = local.replace(tzinfo=None).isoformat(" ", "seconds")
    if form is None or form.endswith("Z"):
        return f"utc_at('{text}')" if form is None else _formatted(f"utc_at('{text}')", form)
    # Without the zeros at its end, since some of the column's values may lack them too.
    text = text.removesuffix(" 00:00:00").replace(" ", form[10:11])
    return f"'{text[: len(form)]}'"


def _form(column_type: str) -> str | None:
    """None stands for a timestamp."""
    if found := _TEXT.match(column_type):
        return found[1]
    return "YYYY-MM-DD" if column_type.upper() == "DATE" else None


def _formatted(sql: str, form: str) -> str:
    """Give a timestamp a form that ends in Z, or a local time any other."""
    pattern = form.replace("YYYY-MM-DD", "%Y-%m-%d").replace("HH:MM", "%H:%M").replace(":SS", ":%s")
    return f"strftime('{pattern.replace('S', '0').replace('%s', '%S')}', {sql})"
