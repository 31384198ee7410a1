"""What a test of an assumption needs, and what it gives."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from query_runtime.results import Assumption

# Runs a query for one row of counts. None if that cannot be had.
Count = Callable[[str], Sequence[Any] | None]
UNTESTED = "This could not be tested within the request's limits."


class Verdict(NamedTuple):
    assumption: Assumption
    # For a value that failed: its column and, if no row has anything like it, the value.
    column: tuple[str, str] | None = None
    value: str | None = None


def rows_where(conditions: Sequence[str], table: str, count: Count) -> Sequence[int] | None:
    return count(f"SELECT {', '.join(f'count(*) FILTER (WHERE {each})' for each in conditions)} FROM {table}")
