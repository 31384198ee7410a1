"""Storing a table as layers: a base, and the changes of later builds.

A snapshot shares the parts of the one that it was built from. It lists the positions of the rows that no
longer hold, and adds one layer with their successors. Small layers are merged as they pile up.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.build.scope import with_scope
from snapshot_builder.engine import parquet
from snapshot_builder.engine.database import Database, column_list, one_row
from snapshot_builder.engine.table_files import PART, POSITION, TableFiles, scope_columns, stored_columns
from snapshot_builder.engine.threads import CORES, map_ahead
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.manifest import Part, StoredFile, StoredTable
from snapshot_builder.spec.model import RESERVED_PREFIX, quote
from snapshot_builder.store.objects import Objects

# An extract checks the digest of each part that it needs, but decodes only the row groups that it needs.
PART_ROWS = 32_768
GROUP_ROWS = 4_096
_PART_BYTES = 16 * 2**20
# A layer is merged with the newer ones once they hold this share of its rows. A smaller share means fewer
# layers for an extract to read, and more rewriting.
_MERGE_RATIO = 0.75
_OLD, _FRESH, _REMOVED = (f"{RESERVED_PREFIX}_{name}" for name in ("old", "fresh", "removed"))


class LayerWriter:
    def __init__(
        self, objects: Objects, contract: Contract, name: str, database: Database, scratch: Path
    ) -> None:
        self._objects = objects
        self._contract = contract
        self._name = name
        self._database = database
        self._scratch = scratch
        self._columns = stored_columns(contract, name)
        self._scope = list(scope_columns(contract, name).values())
        self._ranges: dict[str, tuple[int, int]] = {}

    def write_whole(self, stored_rows: str) -> StoredTable:
        parts = self._write(stored_rows, layer=0)
        return StoredTable(rows=self._row_count(), parts=parts, integer_ranges=self._ranges)

    def write_changes(self, base: TableFiles, superseded: str) -> StoredTable:
        """Replace the stored rows of `base` that `superseded` selects with the table's rows."""
        database, old, columns = self._database, base.stored, column_list(self._columns)
        database.execute(f"CREATE OR REPLACE TABLE {_OLD} AS {superseded}")
        (gone,) = one_row(database, f"SELECT count(*) FROM {_OLD} WHERE {base.is_first_copy}")
        fresh = self._set_aside_unchanged_rows()
        if not fresh and not one_row(database, f"SELECT count(*) FROM {_REMOVED}")[0]:
            return old
        database.execute(f"INSERT INTO {_REMOVED} {base.removed()}")
        kept = self._parts_to_keep(old.parts, fresh)
        self._ranges = dict(old.integer_ranges) if kept else {}
        parts = self._write(
            f"SELECT {columns} FROM {_FRESH} UNION ALL SELECT {columns} FROM ({base.stored_rows(len(kept))}) "
            f"ANTI JOIN {_REMOVED} USING ({PART}, {POSITION})",
            layer=kept[-1].layer + 1 if kept else 0,
        )
        removed = database.sql(f"FROM {_REMOVED} WHERE {PART} < {len(kept)} ORDER BY ALL").to_arrow_table()
        return StoredTable(
            rows=old.rows - gone + self._row_count(),
            parts=(*kept, *parts),
            removed=parquet.store_table(self._objects, self._scratch, removed, [])
            if removed.num_rows
            else None,
            integer_ranges=self._ranges,
        )

    def _set_aside_unchanged_rows(self) -> int:
        """Most rows of a touched entity stay as they were, and so can stay where they are."""
        # Without a key, equal rows cannot be paired off one to one. As text, 0.0 is not -0.0.
        same = " AND ".join(
            "old.{0} IS NOT DISTINCT FROM new.{0}".format(
                quote(name) + ("::VARCHAR" if type in ("real", "any") else "")
            )
            for name, type in self._columns.items()
        )
        same = same if self._contract.tables[self._name].key else "false"
        new = f"({with_scope(self._contract, self._name)}) AS new"
        self._database.execute(f"""
            CREATE OR REPLACE TABLE {_FRESH} AS FROM {new} ANTI JOIN {_OLD} AS old ON {same};
            CREATE OR REPLACE TABLE {_REMOVED} AS
            SELECT {PART}, {POSITION} FROM {_OLD} AS old ANTI JOIN {new} ON {same}""")
        return int(one_row(self._database, f"SELECT count(*) FROM {_FRESH}")[0])

    def _row_count(self) -> int:
        return int(one_row(self._database, f"SELECT count(*) FROM {quote(self._name)}")[0])

    def _parts_to_keep(self, parts: Sequence[Part], fresh_rows: int) -> Sequence[Part]:
        removed = dict(
            self._database.execute(f"SELECT {PART}, count(*) FROM {_REMOVED} GROUP BY 1").fetchall()
        )
        live: Counter[int] = Counter()
        for index, part in enumerate(parts):
            live[part.layer] += part.rows - removed.get(index, 0)
        newer = live.total() + fresh_rows
        for layer, rows in live.items():
            newer -= rows
            if rows * _MERGE_RATIO <= newer:
                return [part for part in parts if part.layer < layer]
        return parts

    def _write(self, rows: str, layer: int) -> tuple[Part, ...]:
        table = self._contract.tables[self._name]
        order = column_list(dict.fromkeys([*self._scope, *(table.key or table.columns)]))
        rows_per_part = self._rows_per_part()
        batches = self._database.sql(f"SELECT * FROM ({rows}) ORDER BY {order}").to_arrow_reader(
            rows_per_part
        )
        write = partial(self._write_part, layer=layer)
        return tuple(map_ahead(write, self._noting_ranges(batches), ahead=2 * CORES))

    def _rows_per_part(self) -> int:
        lengths = {
            "text": "strlen({})",
            "blob": "octet_length({})",
            "any": "coalesce(strlen({0}.text), octet_length({0}.blob))",
        }
        columns = self._contract.tables[self._name].columns
        sizes = [
            f"coalesce(avg({lengths[column.type].format(quote(name))}), 0)"
            for name, column in columns.items()
            if column.type in lengths
        ]
        (texts,) = one_row(
            self._database, f"SELECT {' + '.join(sizes) or 0} FROM {quote(self._name)} GROUP BY ()"
        )
        return max(1, min(PART_ROWS, int(_PART_BYTES / (texts + 8 * len(columns)))))

    def _noting_ranges(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        columns = self._contract.tables[self._name].columns
        factors = {n: 10 ** (c.scale or 0) for n, c in columns.items() if c.type in ("integer", "decimal")}
        for batch in batches:
            for name, factor in factors.items():
                bounds = pc.min_max(batch[name]).as_py().values()
                known = [int(bound * factor) for bound in bounds if bound is not None]
                if known := [*known, *self._ranges.get(name, ())]:
                    self._ranges[name] = (min(known), max(known))
            yield batch

    def _write_part(self, batch: pa.RecordBatch, layer: int) -> Part:
        file = store_part(
            self._objects, self._scratch, self._contract, self._name, pa.Table.from_batches([batch])
        )
        first, last = (tuple(batch[name][row].as_py() for name in self._scope) for row in (0, -1))
        return Part(**dict(file), layer=layer, first_scope=first, last_scope=last)


def store_part(objects: Objects, scratch: Path, contract: Contract, name: str, rows: pa.Table) -> StoredFile:
    listed = [each for each, column in contract.tables[name].columns.items() if column.values]
    return parquet.store_table(
        objects, scratch, rows, [*scope_columns(contract, name).values(), *listed], GROUP_ROWS
    )
