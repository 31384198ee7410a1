"""Storing the tables and columns that a contract takes from a database."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.engine.database import connect
from snapshot_builder.ingest.databases.addresses import shown_address
from snapshot_builder.ingest.databases.reader import (
    FoundTable,
    Original,
    Reader,
    Unreadable,
    open_database,
)
from snapshot_builder.ingest.databases.sorting import store_sorted
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid, suggestion
from snapshot_builder.spec.tables import Table
from snapshot_builder.store.objects import Objects
from snapshot_builder.store.records import DumpedTable

Mask = Callable[[pa.Array], pa.Array]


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
                    rows = store_sorted(sorter, objects, scratch, types, batches)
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
