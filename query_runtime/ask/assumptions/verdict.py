"""What a test of an assumption needs, and what it gives."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from query_runtime.results import Assumption

# Runs a query on the caller's rows. None if its whole result cannot be had.
Read = Callable[[str], Sequence[Sequence[Any]] | None]
UNTESTED = "This could not be tested within the request's limits."


class Verdict(NamedTuple):
    assumption: Assumption
    # For a value: its column if it failed, itself, and whether no row has anything like it.
    column: tuple[str, str] | None = None
    value: str = ""
    is_like_none: bool = False


def rows_where(conditions: Sequence[str], table: str, read: Read) -> Sequence[int] | None:
    rows = read(f"SELECT {', '.join(f'count(*) FILTER (WHERE {each})' for each in conditions)} FROM {table}")
    return rows[0] if rows else None
