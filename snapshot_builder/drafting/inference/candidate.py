"""A reference that names or values suggest, before it is verified."""

from typing import NamedTuple

from snapshot_builder.drafting.inference.columns import Column, Table
from snapshot_builder.ingest.databases.reader import ForeignKey


class Candidate(NamedTuple):
    columns: tuple[Column, ...]
    to: tuple[Column, ...]
    # Whether to infer it if it holds and has no rival, and not just to propose it.
    is_convincing: bool
    # Whether its name is so plain that a user would want to know why it does not hold.
    is_expected: bool = False

    @property
    def table(self) -> Table:
        return self.columns[0].table

    @property
    def parent(self) -> Table:
        return self.to[0].table

    @property
    def foreign_key(self) -> ForeignKey:
        own, other = (tuple(each.original for each in columns) for columns in (self.columns, self.to))
        return ForeignKey(own, self.parent.drafted.found.original, other)
