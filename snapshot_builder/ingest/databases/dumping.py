"""Storing the tables and columns that a contract takes from a database."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.engine.database import connect
from snapshot_builder.ingest.databases.addresses import shown_address
from snapshot_builder.ingest.databases.reader import (
    FoundTable,
    Original,
    Reader,
    Unreadable,
    naming,
    read_database,
)
from snapshot_builder.ingest.databases.sorting import store_sorted
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid, suggestion
from snapshot_builder.spec.tables import Table
from snapshot_builder.spec.time import now
from snapshot_builder.store.arrivals import DumpedTable
from snapshot_builder.store.objects import Objects

Mask = Callable[[pa.Array], pa.Array]


class Dumped(NamedTuple):
    # When the state was fixed, which can be long after the start if a table was locked.
    at: datetime
    tables: dict[str, DumpedTable]


def dump_tables(
    address: str, contract: Contract, source: str, objects: Objects, scratch: Path, mask: Mask | None
) -> Dumped:
    """Read a source's tables in one transaction. Equal rows give equal files, whatever their order."""
    tables = {name: contract.tables[name] for name in contract.dumped_tables(source)}

    def dump(reader: Reader) -> Dumped:
        reader.lock({_original_of(name, table) for name, table in tables.items()})
        dumped, present = Dumped(now(), {}), reader.tables()
        found = {name: _counterpart(address, name, table, present) for name, table in tables.items()}
        with connect(scratch) as sorter:
            for name, table in tables.items():
                masked = contract.sources[source].mask.get(name, ())
                with naming(address, name):
                    types, batches = _read(reader, name, table, found[name], masked, mask)
                    with closing(batches):
                        rows = store_sorted(sorter, objects, scratch, types, batches)
                dumped.tables[name] = DumpedTable(rows=rows, columns=types)
        return dumped

    return read_database(address, dump)


def _original_of(name: str, table: Table) -> Original:
    original = table.original or (name,)
    return original[1:] if original[:-1] == ("public",) else original


def _originals(table: Table) -> list[str]:
    return [name if column.original is None else column.original for name, column in table.columns.items()]


def _counterpart(address: str, name: str, table: Table, present: dict[Original, FoundTable]) -> FoundTable:
    found = present.get(_original_of(name, table))
    if found is None:
        spelt = ".".join(table.original or (name,))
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
