"""One table of a draft, as it takes shape."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from snapshot_builder.ingest.databases.reader import FoundTable, Reading
from snapshot_builder.ingest.databases.selection import Remark, usable_names
from snapshot_builder.spec.tables import Reference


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

    @cached_property
    def names(self) -> dict[str, str]:
        """The contract's name for each column."""
        return dict(zip(self.readings, usable_names(list(self.readings)), strict=True))

    def named(self, columns: Iterable[str]) -> tuple[str, ...]:
        return tuple(self.names[column] for column in columns)
