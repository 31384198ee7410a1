"""Storing a table's rows in an order that depends on nothing but the rows, in bounded memory."""

import hashlib
import io
import pickle
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import apsw
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from snapshot_builder.engine import parquet
from snapshot_builder.engine.database import Database, read_parquet
from snapshot_builder.ingest.databases.reader import BATCH_BYTES
from snapshot_builder.spec.errors import NotCompleted
from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.store.objects import Objects

_GROUP_ROWS = 65_536
# Beyond this, sorting a table spills into the scratch folder.
_SORT_MEMORY = "1GiB"
# DuckDB holds rows 2,048 at a time, so it can sort only a few rows wider than this within that limit.
_WIDE_ROW_BYTES = 16_384
_MOST_WIDE_BYTES = 2_048 * _WIDE_ROW_BYTES


def store_sorted(
    sorter: Database,
    objects: Objects,
    scratch: Path,
    types: dict[str, str],
    batches: Iterable[list[pa.Array]],
) -> StoredFile:
    # Sorting comes after masking, so that the order says nothing of the values behind the masks.
    schema = pa.schema([(name, parquet.ARROW_TYPES[type]) for name, type in types.items()])
    unsorted, draft = parquet.draft_path(scratch), parquet.draft_path(scratch)
    rows = size_bytes = wide_bytes = 0
    with parquet.writer(unsorted, schema, []) as output:
        for arrays in batches:
            batch = pa.record_batch(arrays, schema=schema)
            output.write_batch(batch)
            rows, size_bytes = rows + batch.num_rows, size_bytes + batch.nbytes
            wide_bytes += _bytes_in_wide_rows(batch)
    if wide_bytes > _MOST_WIDE_BYTES:
        in_order = _by_digest(unsorted, schema, scratch)
    else:
        in_order = _by_value(unsorted, sorter, size_bytes // max(rows, 1))
    with parquet.writer(draft, schema, []) as output:
        for columns in in_order:
            output.write_batch(pa.record_batch(columns, schema=schema))
    unsorted.unlink()
    return objects.add_parquet(draft, rows)


def _bytes_in_wide_rows(batch: pa.RecordBatch) -> int:
    widths = pa.repeat(pa.scalar(0, pa.int64()), batch.num_rows)
    for column in batch.columns:
        for part in column.flatten() if pa.types.is_struct(column.type) else [column]:
            if part.type in (pa.string(), pa.binary()):
                widths = pc.add(widths, pc.fill_null(pc.binary_length(part), 0))
    return pc.sum(widths.filter(pc.greater(widths, _WIDE_ROW_BYTES))).as_py() or 0


def _by_value(path: Path, sorter: Database, row_bytes: int) -> Iterator[list[pa.Array]]:
    sorter.execute(f"SET memory_limit = '{_SORT_MEMORY}'")
    # A power of two, so that the few bytes that depend on the order of the rows do not change the file.
    group_rows = max(1, min(_GROUP_ROWS, BATCH_BYTES >> row_bytes.bit_length()))
    for batch in sorter.sql(f"FROM {read_parquet([path])} ORDER BY ALL").to_arrow_reader(group_rows):
        yield batch.columns


def _by_digest(path: Path, schema: pa.Schema, scratch: Path) -> Iterator[list[pa.Array]]:
    """Put the rows aside in SQLite, whose index on their digests hands them back one at a time."""
    with _spill(scratch) as connection:
        connection.execute(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
            "CREATE TABLE spilt (digest, content); CREATE INDEX in_order ON spilt (digest)"
        ).fetchall()
        with connection:
            digested = ((hashlib.sha256(row).digest(), row) for row in map(_packed, _rows(path)))
            connection.executemany("INSERT INTO spilt VALUES (?, ?)", digested)
        rows: list[tuple[Any, ...]] = []
        size = 0
        for (content,) in connection.execute("SELECT content FROM spilt ORDER BY digest"):
            if size >= BATCH_BYTES or len(rows) == _GROUP_ROWS:
                yield _columns(rows, schema)
                rows, size = [], 0
            rows.append(pickle.loads(content))
            size += len(content)
        yield _columns(rows, schema)


@contextmanager
def _spill(scratch: Path) -> Iterator[apsw.Connection]:
    path = parquet.draft_path(scratch, "sqlite")
    try:
        with closing(apsw.Connection(str(path))) as connection:
            yield connection
    except (apsw.FullError, apsw.IOError) as error:
        raise NotCompleted("out_of_space", f"The disk ran out, and nothing was changed: {error}") from None
    finally:
        path.unlink(missing_ok=True)


def _rows(path: Path) -> Iterator[tuple[Any, ...]]:
    with pq.ParquetFile(path) as file:
        for group in range(file.num_row_groups):
            columns = file.read_row_group(group, use_threads=False).columns
            yield from zip(*(column.to_pylist() for column in columns), strict=True)


def _packed(row: tuple[Any, ...]) -> bytes:
    pickler = pickle.Pickler(packed := io.BytesIO(), protocol=5)
    # Without a memo, equal rows give equal bytes.
    pickler.fast = True
    pickler.dump(row)
    return packed.getvalue()


def _columns(rows: list[tuple[Any, ...]], schema: pa.Schema) -> list[pa.Array]:
    return [
        pa.array(values, field.type) for field, values in zip(schema, zip(*rows, strict=True), strict=True)
    ]
