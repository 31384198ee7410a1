"""What is ranked: tables and joins from which all that is ungranted has been removed."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from query_runtime.ask.context.result import Join
from snapshot_builder.spec.tables import Column, Table

ColumnName = tuple[str, str]
_NAMESPACE = re.compile(r"(.+)(?:__|\.)(.+)", re.DOTALL)


@dataclass(frozen=True)
class Schema:
    """Equal for callers who are shown the same, whatever their rows, so that they share one index."""

    description: str = field(compare=False)
    tables: Mapping[str, Table] = field(compare=False)
    joins: tuple[Join, ...] = field(compare=False)
    digest: str

    @cached_property
    def columns(self) -> Mapping[ColumnName, Column]:
        return {(name, each): it for name, table in self.tables.items() for each, it in table.columns.items()}

    def joins_among(self, tables: Collection[str]) -> list[Join]:
        return [join for join in self.joins if join.table in tables and join.parent in tables]


def split_namespace(name: str) -> tuple[str, str]:
    """Split sales__orders or sales.orders. A name without a namespace gets an empty one."""
    found = _NAMESPACE.fullmatch(name)
    return (found[1], found[2]) if found else ("", name)


def stated_grain(name: str, table: Table) -> str:
    """Leave out a drafted grain, which only repeats the table's name."""
    return "" if table.grain in (f"one row of {name}", f"one row of the view {name}") else table.grain
