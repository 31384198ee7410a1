"""How a snapshot's table lies in its parts, and SQL that reads it back."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from snapshot_builder.engine.database import SQL_TYPES, column_list, read_parquet
from snapshot_builder.engine.threads import in_parallel
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.manifest import StoredTable
from snapshot_builder.spec.model import RESERVED_PREFIX, quote
from snapshot_builder.store.objects import Objects

# A row whose scope comes through children is stored once per scope. This numbers the copies from 0.
COPY = f"{RESERVED_PREFIX}_copy"
# Where a row lies. These are also the columns of a table's `removed` file.
PART = f"{RESERVED_PREFIX}_part"
POSITION = f"{RESERVED_PREFIX}_position"


def scope_columns(contract: Contract, table: str) -> dict[str, str]:
    """Map each dimension that a table's rows have to the stored column that holds it."""
    reaches = {dimension: contract.tables[table].reach(dimension) for dimension in contract.scope}
    return {
        dimension: reach.column or f"{RESERVED_PREFIX}_scope_{dimension}"
        for dimension, reach in reaches.items()
        if not (reach.public or reach.restricted)
    }


def stored_columns(contract: Contract, table: str) -> dict[str, str]:
    """Map the columns of a table's parts, in order, to their full types."""
    columns: dict[str, str] = {
        name: column.full_type for name, column in contract.tables[table].columns.items()
    }
    for dimension, name in scope_columns(contract, table).items():
        columns.setdefault(name, contract.dimension_types[dimension])
    return columns | ({COPY: "integer"} if contract.is_shared(table) else {})


def declared_rows(contract: Contract, table: str, stored_rows: str) -> str:
    columns = column_list(contract.tables[table].columns)
    return f"SELECT {columns} FROM ({stored_rows}) WHERE {_is_first_copy(contract, table)}"


def _is_first_copy(contract: Contract, table: str) -> str:
    return f"{COPY} = 0" if contract.is_shared(table) else "true"


class TableFiles:
    """One stored table, with its files checked against their digests."""

    def __init__(self, objects: Objects, contract: Contract, name: str, stored: StoredTable) -> None:
        self.stored = stored
        self.columns = stored_columns(contract, name)
        self.is_first_copy = _is_first_copy(contract, name)
        self._contract, self._name = contract, name
        self._parts: Sequence[Path] = in_parallel(objects.checked_path, stored.parts)
        self._removed = objects.checked_path(stored.removed) if stored.removed else None

    def removed(self) -> str:
        if self._removed is None:
            return f"SELECT 0::BIGINT AS {PART}, 0::BIGINT AS {POSITION} WHERE false"
        return f"SELECT {PART}, {POSITION} FROM {read_parquet([self._removed])}"

    @property
    def digests(self) -> list[str]:
        return [part.sha256 for part in self.stored.parts]

    def stored_rows(self, first_part: int = 0) -> str:
        """Select the live rows of the parts from `first_part` on: all stored columns, PART and POSITION."""
        rows = self._select(self._parts[first_part:], f"file_index::BIGINT + {first_part}")
        return self.live(rows) if self._parts[first_part:] else rows

    def rows_of_parts(self, numbers: Mapping[str, int]) -> str:
        """Select all the rows of the parts with these digests, each with the number given as its PART."""
        paths = dict(zip(self.digests, self._parts, strict=True))
        return self._select(
            [paths[each] for each in numbers], f"{[*numbers.values()]}[file_index::BIGINT + 1]"
        )

    def live(self, rows: str) -> str:
        if self._removed is None:
            return rows
        return f"SELECT * FROM ({rows}) ANTI JOIN ({self.removed()}) USING ({PART}, {POSITION})"

    def _select(self, paths: Sequence[Path], part: str) -> str:
        if not paths:
            nulls = ", ".join(
                f"NULL::{SQL_TYPES[type]} AS {quote(name)}" for name, type in self.columns.items()
            )
            return f"SELECT {nulls}, 0::BIGINT AS {PART}, 0::BIGINT AS {POSITION} WHERE false"
        # Renamed, so that no column can hide DuckDB's file_index or file_row_number.
        aliases = [f"c{index}" for index in range(len(self.columns))]
        named = ", ".join(
            f"{alias} AS {quote(name)}" for alias, name in zip(aliases, self.columns, strict=True)
        )
        return (
            f"SELECT {named}, {part} AS {PART}, file_row_number AS {POSITION} "
            f"FROM {read_parquet(paths)} AS part({', '.join(aliases)})"
        )

    def rows(self) -> str:
        """Select the table as the contract declares it."""
        return declared_rows(self._contract, self._name, self.stored_rows())
