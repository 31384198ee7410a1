"""Which type and format read a column's dates and times. The first value gives the shape, and all must fit it."""

import re
from collections.abc import Iterator

from snapshot_builder.drafting.column_roles import has_word, is_digit_string, is_id
from snapshot_builder.drafting.files.values import Typing, Values
from snapshot_builder.spec.fields import SourceField

# Stands for the business zone until that is known.
ZONE_TO_ASK = "Etc/UTC"
_ISO = (
    SourceField(type="date"),
    SourceField(type="datetime"),
    SourceField(type="timestamp", format="iso8601"),
    SourceField(type="datetime", nanoseconds="truncate"),
    SourceField(type="timestamp", format="iso8601", nanoseconds="truncate"),
    SourceField(type="timestamp", format="iso8601", zone=ZONE_TO_ASK),
)
_CLOCK = re.compile(
    r"(?P<gap>T|,? +)[0-9]{1,2}:[0-9]{2}(?P<seconds>:[0-9]{2}(?P<fraction>\.[0-9]{1,6})?)?(?P<half> ?[AaPp][Mm])?"
    r"(?:(?P<utc> ?(?:Z|UTC|GMT))|(?P<space> ?)(?P<offset>[+-][0-9]{2}(?::?[0-9]{2})?))?$"
)


def time_typing(name: str, values: Values) -> Typing | None:
    first = (values.plain if len(values.plain) else values.text)[0].as_py()
    if re.match("[0-9]{4}-[0-9]{2}-", first) and (iso := values.first_suited(_ISO)):
        return Typing.of(iso, "Its times are cut to the microsecond." if iso.nanoseconds else "")
    clock = _CLOCK.search(first)
    fields: dict[str, SourceField] = {}
    for order, format in _date_formats(name, first[: clock.start()] if clock else first):
        if order not in fields and values.suit(field := _field(format, clock)):
            fields[order] = field
    if not fields:
        return None
    remark = "Its years have two digits, and are read as 1969 to 2068." if "%y" in str(field.format) else ""
    return Typing(fields, "" if "" in fields else "dates", remark)


def _date_formats(name: str, text: str) -> Iterator[tuple[str, str]]:
    """Yield formats, each after the order that it assumes if there could be another."""
    if found := re.fullmatch(r"[0-9]{4}([-/._])[0-9]{1,2}\1[0-9]{1,2}", text):
        yield "", found[1].join(("%Y", "%m", "%d"))
    elif re.fullmatch("[0-9]{4}年[0-9]{1,2}月[0-9]{1,2}日", text):
        yield "", "%Y年%m月%d日"
    elif re.fullmatch("(19|20)[0-9]{6}", text) and has_word(name, "date|day|dt|datum") and not is_id(name):
        yield "", "%Y%m%d"
    elif found := re.fullmatch(r"[0-9]{1,2}([-/.])[0-9]{1,2}\1([0-9]{4}|[0-9]{2})", text):
        mark, year = found[1], "%Y" if len(found[2]) == 4 else "%y"
        if year == "%y" and (is_id(name) or is_digit_string(name)):
            return
        yield "day-first", mark.join(("%d", "%m", year))
        yield "month-first", mark.join(("%m", "%d", year))
        if year == "%y" and mark != ".":
            yield "year-first", mark.join((year, "%m", "%d"))
    elif found := re.fullmatch(r"[0-9]{1,2}([- /]?)[A-Za-z]{3,9}(,?\1)([0-9]{4}|[0-9]{2})", text):
        for month in ("%b", "%B"):
            yield "", f"%d{found[1]}{month}{found[2]}{'%Y' if len(found[3]) == 4 else '%y'}"
    elif found := re.fullmatch(r"[A-Za-z]{3,9} +[0-9]{1,2}(,?) [0-9]{4}", text):
        for month in ("%b", "%B"):
            yield "", f"{month} %d{found[1]} %Y"


def _field(date_format: str, clock: re.Match[str] | None) -> SourceField:
    if not clock:
        return SourceField(type="date", format=date_format)
    format = f"{date_format}{clock['gap']}{'%I' if clock['half'] else '%H'}:%M"
    format += ":%S" * bool(clock["seconds"]) + ".%f" * bool(clock["fraction"])
    format += f"{clock['half'][:-2]}%p" if clock["half"] else ""
    if clock["utc"]:
        return SourceField(type="timestamp", format=format + clock["utc"], zone="UTC")
    if clock["offset"]:
        return SourceField(type="timestamp", format=f"{format}{clock['space']}%z")
    return SourceField(type="datetime", format=format)
