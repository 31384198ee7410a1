"""Writing Parquet files."""

import uuid
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from snapshot_builder.engine.mixed import MIXED
from snapshot_builder.spec.decimals import DECIMAL_DIGITS, SCALES, full_type
from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.store.objects import Objects

ARROW_TYPES = {
    "text": pa.string(),
    "integer": pa.int64(),
    "real": pa.float64(),
    **{full_type("decimal", scale): pa.decimal128(DECIMAL_DIGITS, scale) for scale in SCALES},
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "datetime": pa.string(),
    "timestamp": pa.timestamp("us"),
    "timestamp_us": pa.timestamp("us"),
    "blob": pa.binary(),
    "any": MIXED,
}


def draft_path(scratch: Path, suffix: str = "parquet") -> Path:
    return scratch / f"{uuid.uuid4().hex}.{suffix}"


def writer(
    path: Path, schema: pa.Schema, repetitive: list[str], bounded: Sequence[str] = ()
) -> pq.ParquetWriter:
    """Open a writer. Dictionaries and bounds are slow to make, so only the columns named get them."""
    deltas = {
        field.name: "DELTA_BINARY_PACKED"
        for field in schema
        if field.name not in repetitive
        and (
            pa.types.is_integer(field.type)
            or pa.types.is_timestamp(field.type)
            or pa.types.is_decimal(field.type)
        )
    }
    return pq.ParquetWriter(
        path,
        schema,
        compression="snappy",
        use_dictionary=repetitive,
        write_statistics=list(bounded),
        column_encoding=deltas,
        store_schema=False,
        store_decimal_as_integer=True,
    )


def store_table(
    objects: Objects, scratch: Path, table: pa.Table, repetitive: list[str], group_rows: int | None = None
) -> StoredFile:
    draft = draft_path(scratch)
    with writer(draft, table.schema, repetitive, bounded=repetitive) as output:
        output.write_table(table, row_group_size=group_rows)
    return objects.add_parquet(draft, table.num_rows)


def read_table(objects: Objects, file: StoredFile) -> pa.Table:
    """Read the very bytes whose digest was checked."""
    return pq.ParquetFile(pa.BufferReader(objects.read_parquet(file))).read(use_threads=False)
