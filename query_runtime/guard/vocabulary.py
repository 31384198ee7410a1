"""The groups of SQLite's operators, types and functions that several rules share."""

from query_runtime.guard.parse.keywords import words

COMPARISONS = frozenset({"=", "<>", "<", "<=", ">", ">=", "is", "is not"})
# In each of these the first argument is compared with all the others.
COMPARING = COMPARISONS | {"in", "not in", "between", "not between"}
PATTERN_MATCHES = frozenset(
    f"{negation}{word}" for word in ("like", "glob", "regexp", "match") for negation in ("", "not ")
)
PREDICATES = COMPARING | PATTERN_MATCHES | words("and or not exists escape")
ARITHMETIC = words("+ - * / negate")

INTEGERS = ("integer", "boolean")
NUMBERS = (*INTEGERS, "decimal", "real")
TIMESTAMPS = ("timestamp", "timestamp_us")
TEXTS = ("text", "date", *TIMESTAMPS)

# SQLite would need days to step through this many rows.
MOST_ROWS = 2**40

SUMS = words("sum total avg")
_AGGREGATES = SUMS | words(
    """count group_concat string_agg json_group_array json_group_object jsonb_group_array jsonb_group_object
    median percentile percentile_cont percentile_disc"""
)
# SQLite's own date functions, and those of the business calendar that take a timestamp.
DATE_FUNCTIONS = words("date time datetime julianday unixepoch strftime timediff")
LOCAL_FUNCTIONS = words("local_date local_month local_year local_week local_time local_datetime")


def is_aggregate(name: str, argument_count: int) -> bool:
    return name in _AGGREGATES or (name in ("min", "max") and argument_count == 1)
