"""The forms that times take in SQL, and how date functions move them."""

import re
from collections.abc import Sequence

from query_runtime.guard.analysis.lineage import passed_on
from query_runtime.guard.tree import Node
from query_runtime.guard.vocabulary import DATE_FUNCTIONS
from query_runtime.results import Value
from query_runtime.sandbox.functions import CALENDAR_FUNCTIONS

SERVER_TIMESTAMPS = ("start_utc", "end_utc", "cutoff_utc")
MONTH_FORM = "0000-00"
DATE_FORM = "0000-00-00"
TIME_FORM = "00:00:00"
DATETIME_FORM = f"{DATE_FORM} {TIME_FORM}"
SECOND_FORM = f"{DATE_FORM}T{TIME_FORM}Z"
MICROSECOND_FORM = f"{DATE_FORM}T{TIME_FORM}.000000Z"
TIMESTAMP_FORMS = (SECOND_FORM, MICROSECOND_FORM)
FROM_SECONDS = "strftime('%Y-%m-%dT%H:%M:%SZ', seconds, 'unixepoch')"
_LONGEST_FORM = 60
_AS_ZEROS = str.maketrans("123456789", "0" * 9)
# The fields of strftime. Those without a form vary in width, or are words.
_FIELD_FORMS = (
    {"F": DATE_FORM, "T": TIME_FORM, "R": "00:00", "f": "00.000", "j": "000", "%": "%"}
    | dict.fromkeys("YG", "0000")
    | dict.fromkeys("mdHIMSUVWg", "00")
    | dict.fromkeys("uw", "0")
    | dict.fromkeys("eJklpPs")
)
_MODIFIER = re.compile(
    r"""[-+]?[0-9.]+(e[-+]?[0-9]+)?\s+(second|minute|hour|day|month|year)s?
    | [-+]?[0-9]+[-:][-0-9:.\s]+z? | start\ of\ (day|month|year) | weekday\ \s*[0-6](\.0*)?\s*
    | unixepoch | julianday | auto | ceiling | floor | subsec | subsecond | localtime | utc""",
    re.IGNORECASE | re.VERBOSE,
)
_SHIFT = re.compile(r"([-+]?[0-9]{1,9}(?:\.[0-9]{0,9})?) +(hour|minute|second)s?", re.IGNORECASE)
_CLOCK_SHIFT = re.compile(r"([-+]?)([0-9]{2}):([0-9]{2})(:00)?")
_SECONDS = {"hour": 3600, "minute": 60, "second": 1}


def form_of(text: str) -> str:
    return text[:_LONGEST_FORM].translate(_AS_ZEROS)


def form_of_declaration(declared: str) -> str:
    return re.sub("[YMDHS]", "0", declared)


def shared_declaration(nodes: Sequence[Node]) -> str | None:
    """Write the form of dates with times as a contract declares it, if all these values have that one."""
    forms, pending = set(), list(nodes)
    seen = set(pending)
    while pending:
        node = pending.pop()
        if choices := passed_on(node):
            pending += set(choices) - seen
            seen.update(choices)
        elif node.facts.type != "null":
            forms.add(node.facts.form)
    form = forms.pop() if len(forms) == 1 else None
    if not form or not re.fullmatch(rf"{DATE_FORM}[ T]00:00(:00(\.0+)?)?Z?", form):
        return None
    return f"YYYY-MM-DD{form[10]}HH:MM{form[16:].replace('0', 'S')}"


def example_of(form: str) -> str:
    for start, example in ((DATE_FORM, "2026-09-01"), (MONTH_FORM, "2026-09"), ("0000", "2026")):
        if form.startswith(start):
            return example + form[len(start) :]
    return re.sub("0(?!0)", "1", form)


def is_leading_part(short: str, long: str) -> bool:
    """Whether one form is the first fields of another, as a month is of a date."""
    return long.startswith(short) and not long[len(short) :].startswith("0")


def form_of_pattern(pattern: Value) -> str | None:
    """Return the form that strftime gives with this pattern, if it is always the same."""
    if not isinstance(pattern, str) or len(pattern) > _LONGEST_FORM:
        return None
    form = re.sub("%(.)", lambda field: _FIELD_FORMS.get(field[1]) or "\0", pattern)
    return None if "\0" in form else form_of(form)


def is_unknown_pattern(pattern: Value) -> bool:
    return isinstance(pattern, str) and not _FIELD_FORMS.keys() >= set(re.findall("%(.?)", pattern))


def is_unknown_modifier(modifier: Value) -> bool:
    return modifier is not None and not _MODIFIER.fullmatch(str(modifier)[:_LONGEST_FORM])


def formats_calendar_only(pattern: Value) -> bool:
    """Whether strftime with this pattern gives a day, week, month or year, without the time of day."""
    fields = set(re.findall("%(.)", pattern)) if isinstance(pattern, str) else set()
    return not fields.isdisjoint("deFjmuUVwWYGg") and fields.isdisjoint("HIklRTsJ")


def time_arguments(call: Node) -> Sequence[Node]:
    """Return a date function's time and modifiers."""
    return call.args[1:] if call.name == "strftime" else call.args


def counts_from_1970(times: Sequence[Node]) -> bool:
    """Whether a date function's time is a number of seconds, which count in UTC."""
    return any(str(each.value).lower() == "unixepoch" for each in times[1:2])


def seconds_added(modifiers: Sequence[Node]) -> int:
    """Add up the modifiers that change the time of day."""
    seconds = 0
    for text in (each.value for each in modifiers if isinstance(each.value, str)):
        if found := _SHIFT.fullmatch(text):
            seconds += round(float(found[1]) * _SECONDS[found[2].lower()])
        elif found := _CLOCK_SHIFT.fullmatch(text):
            seconds += (int(found[2]) * 3600 + int(found[3]) * 60) * (-1 if found[1] == "-" else 1)
    return seconds


def end_of_substring(call: Node) -> int | None:
    """Return the last position that substr takes, if its arguments are plain numbers."""
    numbers = [each.value for each in call.args[1:] if isinstance(each.value, int)]
    return sum(numbers) - 1 if call.name in ("substr", "substring") and len(numbers) == 2 else None


def same_moment(node: Node) -> Sequence[Node]:
    """List the expressions whose time this one gives, perhaps in another form, without moving it."""
    if node.op == "cast" or (node.op == "call" and node.name in CALENDAR_FUNCTIONS | {"substr", "substring"}):
        return node.args[:1]
    if node.op == "call" and node.name in DATE_FUNCTIONS:
        times = time_arguments(node)
        # A few hours forward are a shift to the business zone, which gives the same moment's local date.
        is_zone_shift = node.name == "date" and len(times) == 2 and seconds_added(times[1:]) > 0
        return times[:1] if len(times) == 1 or is_zone_shift else ()
    return passed_on(node)


def day_before(node: Node) -> Node | None:
    """Return the x of date(x, '+1 day')."""
    is_date = (node.op, node.name, len(node.args)) == ("call", "date", 2)
    return node.args[0] if is_date and str(node.args[1].value).lower().strip("+s") == "1 day" else None
