"""Which rows a query can use. A cut may leave out the others; SQLite still tests those that stay."""

from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

Bound = int | str | date


class Among(NamedTuple):
    column: str
    values: tuple[int | str, ...]


class Between(NamedTuple):
    """Both ends are included, and None is open. A date stands for all of that day in UTC."""

    column: str
    low: Bound | None
    high: Bound | None


class Match(NamedTuple):
    """The column has a value that a column of an earlier table has, in the rows that stay there."""

    column: str
    table: str
    other: str


class TableFilter(NamedTuple):
    # A row stays if it meets all the conditions of one of these, and every match.
    any_of: tuple[tuple[Among | Between, ...], ...] = ((),)
    matches: tuple[Match, ...] = ()
    # If set, only this many rows are needed: the first by key.
    first: int | None = None


# In the order in which to read the tables. One that is not listed is cut whole.
RowFilters = Mapping[str, TableFilter]
