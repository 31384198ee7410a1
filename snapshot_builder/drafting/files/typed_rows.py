"""The typed rows of files in DuckDB, where a draft asks of them what it asks of a database."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa

from snapshot_builder.drafting.drafted_table import DraftedTable
from snapshot_builder.drafting.files.field_types import FieldTypes
from snapshot_builder.engine import parquet
from snapshot_builder.engine.database import Database, one_row, read_parquet
from snapshot_builder.ingest.databases.reader import FoundColumn, FoundTable, Reading
from snapshot_builder.spec.fields import SourceField
from snapshot_builder.spec.model import RESERVED_PREFIX, quote

# The position of a row's file among those of its table.
PIECE = f"{RESERVED_PREFIX}_piece"
_BATCH_ROWS = 2**16


class TypedRows:
    def __init__(self, database: Database, scratch: Path) -> None:
        self.database = database
        self._scratch = scratch
        self._numbers = count()

    def row(self, sql: str) -> tuple[Any, ...]:
        return one_row(self.database, sql)

    def batches(self, table: FoundTable, readings: Sequence[Reading]) -> Iterator[list[pa.Array]]:
        with self.database.cursor() as cursor:
            rows = cursor.sql(f"SELECT {', '.join(each.sql for each in readings)} FROM {table.relation}")
            yield from (batch.columns for batch in rows.to_arrow_reader(_BATCH_ROWS))

    def as_compared(self, reading: Reading) -> str:
        return reading.sql

    def load(self, types: FieldTypes) -> DraftedTable:
        name, fields = types.cells.group.name, types.fields
        columns = [(each, parquet.ARROW_TYPES[own.full_type]) for each, own in fields.items()]
        schema = pa.schema([(PIECE, pa.int32()), *columns])
        with parquet.writer(path := parquet.draft_path(self._scratch), schema, []) as output:
            for batch in types.typed_batches():
                output.write_table(pa.table(list(batch.values()), schema=schema))
        found = FoundTable((name,), f"rows_{next(self._numbers)}")
        self.database.execute(f"CREATE VIEW {found.relation} AS FROM {read_parquet([path])}")
        rows, *filled = self.row(
            f"SELECT count(*), {', '.join(f'count({quote(each)})' for each in fields)} FROM {found.relation}"
        )
        for (column, own), values in zip(fields.items(), filled, strict=True):
            # Text is often left empty. An amount or a time that always was there should not go missing unseen.
            found.columns[column] = FoundColumn(column, own.type, 0 < rows == values and own.type != "text")
        table = DraftedTable(name, found, {}, remarks=list(types.remarks))
        self._read_as(table, fields)
        return table

    def keep_pieces(self, table: DraftedTable, pieces: Sequence[int]) -> None:
        whole, table.found.relation = table.found.relation, f"rows_{next(self._numbers)}"
        self.database.execute(
            f"CREATE VIEW {table.found.relation} AS FROM {whole} WHERE {PIECE} IN {list(pieces)}"
        )

    def _read_as(self, table: DraftedTable, fields: Mapping[str, SourceField]) -> None:
        for name, field in fields.items():
            value, type = quote(name), str(field.type)
            if type in ("datetime", "timestamp"):
                (is_fine,) = self.row(
                    f"SELECT bool_or(epoch_us({value}::TIMESTAMP) % 1000000 <> 0) FROM {table.found.relation}"
                )
                if type == "datetime":
                    table.forms[name] = "YYYY-MM-DD HH:MM:SS" + ".SSSSSS" * bool(is_fine)
                type = "text" if type == "datetime" else "timestamp_us" if is_fine else type
            table.readings[name] = Reading(type, value, scale=field.scale if type == "decimal" else None)
