"""The tables and columns of a draft as inference sees them. The data is asked only when needed, and once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from snapshot_builder.drafting.drafted_table import Data, DraftedTable
from snapshot_builder.drafting.inference.words import (
    ColumnName,
    Words,
    column_name,
    is_named_after,
    table_subjects,
    without_table_prefix,
)

# A sample only picks and weighs candidates. Whether one holds is verified on all rows.
_SAMPLE_ROWS = 1000


class Values(NamedTuple):
    """What a column holds besides NULL."""

    filled: int
    distinct: int
    least: Any
    greatest: Any


@dataclass(eq=False)
class Table:
    data: Data
    drafted: DraftedTable
    subject: Words
    columns: dict[str, "Column"] = field(default_factory=dict)

    @cached_property
    def rows(self) -> int:
        return int(self.data.row(f"SELECT count(*) FROM {self.drafted.found.relation}")[0])


@dataclass(eq=False)
class Column:
    table: Table
    original: str
    words: Words

    @cached_property
    def name(self) -> ColumnName:
        return column_name(self.words)

    @property
    def type(self) -> str:
        return self.table.drafted.readings[self.original].type

    @property
    def sql(self) -> str:
        return self.table.drafted.readings[self.original].sql

    @property
    def is_key(self) -> bool:
        return self.table.drafted.key == (self.original,)

    @property
    def is_time(self) -> bool:
        return self.type.startswith(("date", "time")) or self.original in self.table.drafted.forms

    @cached_property
    def sample(self) -> Values:
        some = f"SELECT {self.sql} AS v FROM {self._relation} WHERE ({self.sql}) IS NOT NULL LIMIT {_SAMPLE_ROWS}"
        return Values(
            *self.table.data.row(
                f"SELECT count(*), count(DISTINCT v), min(v), max(v) FROM ({some}) AS sampled"
            )
        )

    @cached_property
    def bounds(self) -> tuple[Any, ...]:
        return self.table.data.row(f"SELECT min({self.sql}), max({self.sql}) FROM {self._relation}")

    @property
    def may_be_unique(self) -> bool:
        return self.is_key or self.sample.distinct == self.sample.filled

    @property
    def is_own_id(self) -> bool:
        """Whether it is the key, or looks like one that was not declared."""
        stem, marker = self.name
        is_so_named = marker is not None and (not stem or is_named_after(stem, self.table.subject))
        return self.is_key or (is_so_named and self.may_be_unique)

    @property
    def is_numeral(self) -> bool:
        return self.type == "integer" or (str(self.sample.least) + str(self.sample.greatest)).isdigit()

    def count(self, condition: str) -> int:
        """Count the rows of its table that meet a condition."""
        return int(self.table.data.row(f"SELECT count(*) FROM {self._relation} WHERE {condition}")[0])

    @property
    def _relation(self) -> str:
        return self.table.drafted.found.relation


def tables_of(data: Data, drafted: Sequence[DraftedTable]) -> Iterator[Table]:
    """Leave out the columns whose types identify nothing."""
    subjects = table_subjects([each.found.original[-1] for each in drafted])
    for each, subject in zip(drafted, subjects, strict=True):
        table = Table(data, each, subject)
        for original, words in zip(each.readings, without_table_prefix(list(each.readings)), strict=True):
            if each.readings[original].type in ("integer", "text", "date"):
                table.columns[original] = Column(table, original, words)
        yield table
