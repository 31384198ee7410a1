"""One table of a draft, as it takes shape, and the data that it is verified on. Both serve files and databases."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

from snapshot_builder.ingest.databases.reader import FoundTable, Reading
from snapshot_builder.ingest.databases.selection import Remark, usable_names
from snapshot_builder.spec.sources import Source
from snapshot_builder.spec.tables import Reference


class Data(Protocol):
    """A database's reader, or typed files in DuckDB. So SQL must suit SQLite, PostgreSQL and DuckDB alike."""

    def row(self, sql: str) -> tuple[Any, ...]: ...

    def batches(self, table: FoundTable, readings: Sequence[Reading]) -> Iterator[list[pa.Array]]: ...

    def as_compared(self, reading: Reading) -> str:
        """Return SQL under which values are equal if they are so in an extract."""


@dataclass(eq=False)
class DraftedTable:
    name: str
    found: FoundTable
    # `readings`, `forms` and `key` name columns as the database does; `references` and `remarks` as the contract does.
    readings: dict[str, Reading]
    forms: dict[str, str] = field(default_factory=dict)
    key: tuple[str, ...] = ()
    references: dict[str, Reference] = field(default_factory=dict)
    remarks: list[Remark] = field(default_factory=list)
    # A table of dumps has a source, and one of events has SQL.
    source: str | None = None
    sql: str = ""

    @cached_property
    def names(self) -> dict[str, str]:
        """The contract's name for each column."""
        return dict(zip(self.readings, usable_names(list(self.readings)), strict=True))

    def named(self, columns: Iterable[str]) -> tuple[str, ...]:
        return tuple(self.names[column] for column in columns)


class Draft(NamedTuple):
    # That of the database, folder or file.
    name: str
    tables: list[DraftedTable]
    # On the tables and files that it does not take.
    omissions: list[Remark]
    sources: dict[str, Source]
    ignore_files: tuple[str, ...] = ()

    @property
    def remarks(self) -> list[Remark]:
        return [*self.omissions, *(remark for table in self.tables for remark in table.remarks)]
