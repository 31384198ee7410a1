"""Cutting an extract: the granted rows and the wanted columns of one snapshot, as a SQLite file."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import cache, partial
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.engine.parquet import ARROW_TYPES
from snapshot_builder.engine.table_files import scope_columns
from snapshot_builder.engine.threads import map_ahead, read_ahead
from snapshot_builder.extracts.cache import FORMAT
from snapshot_builder.extracts.granted_rows import GrantedRows
from snapshot_builder.extracts.matching_rows import RowTest
from snapshot_builder.extracts.moved_rows import withheld_positions
from snapshot_builder.extracts.parts import Parts
from snapshot_builder.extracts.sqlite_file import Statement, table_statements, write_file
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.grants import EVERYTHING, Access, Columns, Grant
from snapshot_builder.spec.manifest import ScopeValue, Snapshot
from snapshot_builder.spec.model import RESERVED_PREFIX
from snapshot_builder.spec.row_filters import RowFilters
from snapshot_builder.spec.tables import Column, Table
from snapshot_builder.spec.visibility import tables_showing, visible_tables
from snapshot_builder.store.snapshots import Snapshots

_STATEMENTS_AHEAD = 8
_FEW_ROWS = 32_768
RowsOf = Callable[[str, Sequence[Grant]], GrantedRows]


def cut(
    snapshots: Snapshots,
    parts: Parts,
    snapshot: Snapshot,
    access: Access,
    columns: Columns,
    path: Path,
    deadline: Deadline | None,
    filters: RowFilters,
) -> tuple[str, ...]:
    """Write the file, and return the tables from which rows were withheld."""
    # Whatever is asked for, only what the caller may see can be looked up here.
    visible = visible_tables(snapshot.contract, access)
    withheld = cache(partial(withheld_positions, snapshots, snapshot, access))

    def rows_of(name: str, grants: Sequence[Grant]) -> GrantedRows:
        return GrantedRows(parts, snapshot, name, grants, withheld(name))

    stored = snapshot.manifest.tables
    granted = {name: rows_of(name, access.grants) for name in columns if name in stored}

    matching: dict[str, pa.Table] = {}
    for name, filter in filters.items():
        if name in granted:
            key = visible[name].key
            test = (
                granted[name].first_by(key, filter.first, deadline)
                if filter.first
                else RowTest.of(filter, matching)
            )
            if test.columns:
                matching[name] = granted[name].read_once(columns[name], deadline, test)

    def prepare(name: str) -> Iterator[Statement]:
        table = visible[name]
        names = [column for column in table.columns if column in columns[name]]
        if name in snapshot.contract.tables:
            constants = _constants(snapshot, access, name, names)
            varying = [each for each in names if each not in constants]
            rows = (
                matching[name].select(varying)
                if name in matching
                else granted[name].read_once(varying, deadline)
            )
        else:
            constants, rows = {}, _granted_values(rows_of, snapshot, access, names, deadline)
        # Without a key the visible values give the order, which must not reveal hidden ones.
        order = [(pc.field(column), "ascending") for column in table.key or names if column not in constants]
        rows = rows.combine_chunks()
        return table_statements(name, table, rows, pc.sort_indices(rows, order) if order else None, constants)

    def write(statements: Iterable[Statement]) -> None:
        write_file(path, chain(_description(snapshot, access), statements), deadline)

    smallest_first = sorted(columns, key=lambda name: stored[name].rows if name in stored else 0)
    if all(matching[n].num_rows < _FEW_ROWS if n in matching else rows.is_few for n, rows in granted.items()):
        write(chain.from_iterable(map(prepare, smallest_first)))
    else:
        # SQLite loads on one core, while the others read, sort and lay out what comes next.
        tables = map_ahead(prepare, smallest_first, threads=1, ahead=2)
        with (
            closing(tables),
            closing(read_ahead(chain.from_iterable(tables), _STATEMENTS_AHEAD)) as statements,
        ):
            write(statements)
    return tuple(name for name in granted if withheld(name))


def is_large(parts: Parts, snapshot: Snapshot, access: Access, tables: Iterable[str]) -> bool:
    """Whether a filter could spare much. A small extract is cut whole, and then serves every query."""
    stored = (name for name in tables if name in snapshot.manifest.tables)
    return not all(GrantedRows(parts, snapshot, name, access.grants, {}).is_few for name in stored)


def _constants(snapshot: Snapshot, access: Access, table: str, names: Sequence[str]) -> dict[str, ScopeValue]:
    """Find the columns that the grants fix to one value, which then need not be read, sorted or bound."""
    fixed = {
        column: access.only_value(each) for each, column in scope_columns(snapshot.contract, table).items()
    }
    constants = {name: value for name, value in fixed.items() if name in names and value is not None}
    return constants if len(constants) < len(names) else {}


def _description(snapshot: Snapshot, access: Access) -> Iterator[Statement]:
    manifest = snapshot.manifest
    facts = {
        "format": str(FORMAT),
        "snapshot": manifest.snapshot,
        "cutoff": manifest.cutoff_utc,
        "schema_version": manifest.schema_version,
        "manifest_sha256": snapshot.manifest_sha256,
        "time_zone": snapshot.contract.time_zone,
        "scope": json.dumps(access.grants),
        **({"reconstructed": " ".join(manifest.reconstruction)} if manifest.reconstruction else {}),
    }
    table = Table(grain="this extract", columns={name: Column(type="text") for name in facts})
    return table_statements(
        RESERVED_PREFIX, table, pa.table({name: [value] for name, value in facts.items()}), None, {}
    )


def _granted_values(
    rows_of: RowsOf, snapshot: Snapshot, access: Access, dimensions: list[str], deadline: Deadline | None
) -> pa.Table:
    """List the combinations that the grants name. Where one says "*", the snapshot supplies the values."""
    types = {each: ARROW_TYPES[snapshot.contract.dimension_types[each]] for each in dimensions}
    tables = []
    for grant in access.grants:
        unlisted = [each for each in dimensions if grant[each] == EVERYTHING]
        rows = (
            _values_in_data(rows_of, snapshot, access, grant, dimensions, unlisted, deadline)
            if unlisted
            else None
        )
        for dimension in dimensions:
            if rows is None or dimension not in rows.column_names:
                rows = _crossed(rows, dimension, pa.array(grant[dimension], types[dimension]))
        assert rows is not None
        tables.append(rows.select(dimensions))
    return _distinct(pa.concat_tables(tables))


def _values_in_data(
    rows_of: RowsOf,
    snapshot: Snapshot,
    access: Access,
    grant: Grant,
    dimensions: Sequence[str],
    unlisted: Sequence[str],
    deadline: Deadline | None,
) -> pa.Table:
    # A customer belongs to its tenant, so the dimensions before an unlisted one come from the data too.
    paired = dimensions[: dimensions.index(unlisted[-1]) + 1]
    showing = tables_showing(snapshot.contract, access, paired)
    from_data = paired if showing else unlisted
    tables = []
    for name in showing or tables_showing(snapshot.contract, access, unlisted):
        stored = [scope_columns(snapshot.contract, name)[each] for each in from_data]
        rows = rows_of(name, [grant]).read(list(dict.fromkeys(stored)), deadline)
        tables.append(_distinct(pa.table([rows[column] for column in stored], from_data).drop_null()))
    return _distinct(pa.concat_tables(tables))


def _crossed(rows: pa.Table | None, name: str, values: pa.Array) -> pa.Table:
    if rows is None:
        return pa.table({name: values})
    repeated = rows.take(pc.divide(pa.arange(0, rows.num_rows * len(values)), len(values)))
    return repeated.append_column(name, pa.chunked_array([values] * rows.num_rows, values.type))


def _distinct(rows: pa.Table) -> pa.Table:
    return rows.group_by(rows.column_names, use_threads=False).aggregate([])
