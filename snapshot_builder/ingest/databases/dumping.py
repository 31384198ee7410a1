"""Storing the tables and columns that a contract takes from a database."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.engine import parquet
from snapshot_builder.engine.database import Database, connect, read_parquet
from snapshot_builder.ingest.databases.addresses import shown_address
from snapshot_builder.ingest.databases.reader import (
    BATCH_BYTES,
    FoundTable,
    Original,
    Reader,
    Unreadable,
    open_database,
)
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid, suggestion
from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.spec.tables import Table
from snapshot_builder.store.objects import Objects
from snapshot_builder.store.records import DumpedTable

Mask = Callable[[pa.Array], pa.Array]
_GROUP_ROWS = 65_536
# Beyond this, sorting a table spills into the scratch folder.
_SORT_MEMORY = "1GiB"
# DuckDB holds rows 2,048 at a time, so those wider than this cannot be sorted within that limit.
_WIDE_ROW_BYTES = 16_384


def dump_tables(
    address: str, contract: Contract, source: str, objects: Objects, scratch: Path, mask: Mask | None
) -> dict[str, DumpedTable]:
    """Read a source's tables in one transaction. Equal rows give equal files, whatever their order."""
    with open_database(address) as reader, connect(scratch) as sorter:
        present, found, dumped = reader.tables(), {}, {}
        for name in contract.dumped_tables(source):
            found[name] = _counterpart(address, name, contract.tables[name], present)
            # This takes PostgreSQL's lock early: a table truncated meanwhile would look empty.
            with _naming(address, name):
                reader.row(f"SELECT count(*) FROM {found[name].relation} WHERE 1 = 0")
        for name in found:
            masked = contract.sources[source].mask.get(name, ())
            with _naming(address, name):
                types, batches = _read(reader, name, contract.tables[name], found[name], masked, mask)
                with closing(batches):
                    rows = _store_sorted(sorter, objects, scratch, types, batches)
            dumped[name] = DumpedTable(rows=rows, columns=types)
    return dumped


@contextmanager
def _naming(address: str, table: str) -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        raise Unreadable(address, f"for the table {table}, {error.reason}") from None


def _originals(table: Table) -> list[str]:
    return [name if column.original is None else column.original for name, column in table.columns.items()]


def _counterpart(address: str, name: str, table: Table, present: dict[Original, FoundTable]) -> FoundTable:
    original = table.original or (name,)
    found = present.get(original[1:] if original[:-1] == ("public",) else original)
    if found is None:
        spelt = ".".join(original)
        lack = f"no table {spelt!r}.{suggestion(spelt, map('.'.join, present))}"
    elif found.obstacle and not found.columns:
        raise Unreadable(address, f"for the table {name}: {found.obstacle}")
    elif absent := [column for column in _originals(table) if column not in found.columns]:
        lack = f"no column {absent[0]!r} in {name}.{suggestion(absent[0], found.columns)}"
    else:
        return found
    raise Invalid(
        "not_in_database",
        f"Nothing was stored: {shown_address(address)} has {lack} Remove it from the contract or, if it was "
        "renamed, give its name in the database as `original`.",
    )


def _read(
    reader: Reader, name: str, table: Table, found: FoundTable, masked: Iterable[str], mask: Mask | None
) -> tuple[dict[str, str], Generator[list[pa.Array], None, None]]:
    originals = _originals(table)
    wanted = {
        original: column.type for original, column in zip(originals, table.columns.values(), strict=True)
    }
    by_original = dict(zip(wanted, reader.survey(found, wanted), strict=True))
    readings = [by_original[original] for original in originals]
    types = {column: reading.type for column, reading in zip(table.columns, readings, strict=True)}
    for column in masked:
        if table.columns[column].type != "text":
            raise Invalid("bad_contract", f"A mask is text. Give {name}.{column} `type: text`.")
    masks = {column: mask for column in masked if mask}
    assert masks.keys() == set(masked), "The caller supplies a mask whenever the source has one."
    batches = (
        [
            masks[column](_as_text(array, f"{name}.{column}")) if column in masks else array
            for column, array in zip(types, arrays, strict=True)
        ]
        for arrays in reader.batches(found, readings)
    )
    return types | dict.fromkeys(masks, "text"), batches


def _as_text(values: pa.Array, subject: str) -> pa.Array:
    parts = values.flatten() if pa.types.is_struct(values.type) else [values]
    try:
        return pc.coalesce(*(part.cast(pa.string()) for part in parts))
    except pa.ArrowInvalid:
        raise Invalid(
            "bad_contract",
            f"{subject} holds bytes, and only text and numbers can be masked. Remove the column.",
        ) from None


def _store_sorted(
    sorter: Database,
    objects: Objects,
    scratch: Path,
    types: dict[str, str],
    batches: Iterable[list[pa.Array]],
) -> StoredFile:
    # Sorting comes after masking, so that the order says nothing of the values behind the masks.
    schema = pa.schema([(name, parquet.ARROW_TYPES[type]) for name, type in types.items()])
    unsorted, draft, rows, size_bytes = parquet.draft_path(scratch), parquet.draft_path(scratch), 0, 0
    has_wide_rows = False
    with parquet.writer(unsorted, schema, []) as output:
        for arrays in batches:
            batch = pa.record_batch(arrays, schema=schema)
            output.write_batch(batch)
            rows, size_bytes = rows + batch.num_rows, size_bytes + batch.nbytes
            has_wide_rows |= batch.nbytes > batch.num_rows * _WIDE_ROW_BYTES
    sorter.execute("RESET memory_limit" if has_wide_rows else f"SET memory_limit = '{_SORT_MEMORY}'")
    # A power of two, so that the few bytes that depend on the order of the rows do not change the file.
    group_rows = max(1, min(_GROUP_ROWS, BATCH_BYTES >> (size_bytes // max(rows, 1)).bit_length()))
    in_order = sorter.sql(f"FROM {read_parquet([unsorted])} ORDER BY ALL").to_arrow_reader(group_rows)
    with parquet.writer(draft, schema, []) as output:
        for batch in in_order:
            output.write_batch(pa.record_batch(batch.columns, schema=schema))
    unsorted.unlink()
    return objects.add_parquet(draft, rows)
