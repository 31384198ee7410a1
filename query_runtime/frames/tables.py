"""A result as an Arrow table or a DataFrame, which still says what it covers."""

import importlib
import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from query_runtime.frames.arrays import MIXED, plain_values, typed
from query_runtime.results import Result
from snapshot_builder.spec.errors import Invalid


def to_arrow(result: Result) -> pa.Table:
    rows = result.whole_rows()
    arrays = [typed([row[at] for row in rows], column) for at, column in enumerate(result.columns)]
    return pa.Table.from_arrays(arrays, schema=schema_of(result, [each.type for each in arrays]))


def schema_of(result: Result, types: Sequence[pa.DataType]) -> pa.Schema:
    names = distinct_names([column.name for column in result.columns])
    fields = [
        pa.field(name, kind, metadata={"unit": column.unit} if column.unit else None)
        for name, kind, column in zip(names, types, result.columns, strict=True)
    ]
    metadata = {
        "snapshot": str(result.snapshot),
        "cutoff": str(result.cutoff),
        "query_id": result.query_id,
        "stillframe": result.model_dump_json(exclude={"rows"}),
    }
    return pa.schema(fields, metadata)


def distinct_names(names: Sequence[str]) -> list[str]:
    """Polars and Parquet readers refuse a repeated name, so later ones get a number."""
    taken: dict[str, str] = {}
    given = {name.lower() for name in names}
    for name in names:
        candidate, number = name, 1
        while candidate.lower() in taken or (number > 1 and candidate.lower() in given):
            number += 1
            candidate = f"{name}_{number}"
        taken[candidate.lower()] = candidate
    return list(taken.values())


def to_pandas(table: pa.Table) -> Any:
    pandas = _library("pandas")
    # NumPy's integers have no NULL, so pandas would turn them into floats, which round.
    nullable = {pa.int64(): pandas.Int64Dtype(), pa.bool_(): pandas.BooleanDtype()}
    frame = table.to_pandas(types_mapper=nullable.get)
    for name in (each.name for each in table.schema if each.type == MIXED):
        frame[name] = pandas.Series(plain_values(table[name]), dtype=object)
    frame.attrs = _attributes(table.schema)
    return frame


def to_polars(table: pa.Table) -> Any:
    frame = _library("polars").from_arrow(table)
    # Polars has no metadata. This attribute is on this frame alone, not on those made from it.
    frame.attrs = _attributes(table.schema)
    return frame


def with_pandas_metadata(schema: pa.Schema) -> pa.Schema:
    """Have `pandas.read_parquet` give what `to_pandas` gives. It would round large integers beside NULLs."""
    nullable = {pa.int64(): ("int64", "Int64"), pa.bool_(): ("bool", "boolean")}
    columns = [
        {"name": each.name, "field_name": each.name, "metadata": None}
        | dict(zip(("pandas_type", "numpy_type"), nullable[each.type], strict=True))
        for each in schema
        if each.type in nullable
    ]
    described = {"index_columns": [], "column_indexes": [], "columns": columns}
    added = {b"pandas": json.dumps(described), b"PANDAS_ATTRS": json.dumps(_attributes(schema))}
    return schema.with_metadata(schema.metadata | added)


def _attributes(schema: pa.Schema) -> dict[str, Any]:
    described = json.loads(schema.metadata[b"stillframe"])
    kept = ("snapshot", "cutoff", "snapshots", "query_id", "time_zone", "window", "scope", "notices")
    return {name: described[name] for name in kept}


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        raise Invalid("not_installed", f"to_{name}() needs {name}. Run: pip install {name}") from None
