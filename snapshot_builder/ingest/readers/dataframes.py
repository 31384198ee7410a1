"""Opening a DataFrame, or anything else with the Arrow stream interface, as record batches."""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any, Protocol
from uuid import UUID

import pyarrow as pa

from snapshot_builder.ingest.readers import columns, kinds
from snapshot_builder.ingest.readers.arrow_columns import spelt_cells
from snapshot_builder.ingest.readers.columns import BATCH_ROWS, Cell, Flaw, Flawed
from snapshot_builder.spec.errors import Invalid

_OTHER_OBJECT = Flaw(
    "unreadable_type", "Convert it to text, a number or a time, or list the column under `drop`."
)


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class LazyFrame(Protocol):
    def collect_batches(self) -> Any: ...


def open_stream(frame: Any) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    # Neither library is imported here: a frame of theirs proves that it has been.
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(frame, pandas.DataFrame):
        table = _from_pandas(frame, pandas)
        return table.schema, iter(table.to_batches(BATCH_ROWS))
    if polars and isinstance(frame, polars.DataFrame | polars.LazyFrame):
        for name, kind in frame.collect_schema().items():
            # Arrow has no type for these. An Object would come as its address in memory.
            if kind in (polars.Object, polars.Int128, polars.UInt128):
                raise Invalid(
                    "unreadable_frame",
                    f"The column {name!r} is of the type {kind}, which Arrow lacks. Cast it to a 64-bit integer, "
                    "a decimal or text, or leave it out.",
                )
        if isinstance(frame, polars.LazyFrame):
            frame = frame.collect_batches(chunk_size=BATCH_ROWS)
    if not hasattr(frame, "__arrow_c_stream__"):
        raise Invalid(
            "unreadable_frame",
            f"A {type(frame).__name__} is neither a path nor a frame. Give paths one by one, or one table with "
            "__arrow_c_stream__, such as a DataFrame of pandas or Polars.",
        )
    reader = pa.RecordBatchReader.from_stream(frame)
    return reader.schema, iter(reader)


def _from_pandas(frame: Any, pandas: Any) -> pa.Table:
    """pandas' own stream loses a named index of consecutive numbers, and guesses one type for mixed objects."""
    named = [(_name(name), frame.iloc[:, at]) for at, name in enumerate(frame.columns)]
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if name is None and (not len(frame) or pandas.api.types.is_integer_dtype(values)):
            continue
        own = f"__index_level_{level}__" if name is None else _name(name)
        # set_index(drop=False) leaves the same values in a column.
        if not any(own == other and pandas.Index(column).equals(values) for other, column in named):
            named.append((own, pandas.Series(values)))
    if len(frame) and not named:
        raise ValueError("It has rows, but no columns.")
    arrays = []
    for name, values in named:
        try:
            arrays.append(_array(values, pandas))
        except UnicodeError:
            raise ValueError(f"The column {name!r} holds text that is not valid Unicode.") from None
    return pa.table(arrays, names=[name for name, _ in named])


def _name(label: object) -> str:
    return ".".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def _array(values: Any, pandas: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(values.dtype, pandas.SparseDtype):
        values = values.sparse.to_dense()
    dtype = values.cat.categories.dtype if isinstance(values.dtype, pandas.CategoricalDtype) else values.dtype
    # A period would pass for the integer that stores it.
    if not (
        pandas.api.types.is_object_dtype(dtype)
        or isinstance(dtype, pandas.PeriodDtype | pandas.IntervalDtype)
    ):
        with suppress(pa.ArrowNotImplementedError):
            return pa.array(values, from_pandas=True)
    cells = [
        None if is_missing else cell
        for cell, is_missing in zip(values.tolist(), values.isna().tolist(), strict=True)
    ]
    types = set(map(type, cells)) - {type(None)}
    if types <= {str}:
        return pa.array(cells, pa.large_string())
    if types in ({int}, {date}, {Decimal}):
        # Only a quicker way, for values that fit.
        with suppress(pa.ArrowException, OverflowError, TypeError):
            return pa.array(cells)
    if types == {dict}:
        return _record(cells, pandas)
    # Arrow would cut a datetime among dates to its day, and take a naive time among zoned ones for UTC.
    return spelt_cells([_cell(cell, pandas) for cell in cells])


def _record(cells: list[Any], pandas: Any) -> pa.Array:
    keys = list(dict.fromkeys(key for cell in cells for key in cell or ()))
    members = [
        _array(pandas.Series([cell.get(key) if cell else None for cell in cells], dtype=object), pandas)
        for key in keys
    ]
    return pa.StructArray.from_arrays(members, list(map(str, keys))) if keys else pa.nulls(len(cells))


def _cell(value: Any, pandas: Any) -> Cell:
    numpy = sys.modules["numpy"]
    if isinstance(value, numpy.datetime64):
        value = pandas.Timestamp(value)
    elif isinstance(value, numpy.float16 | numpy.float32):
        return columns.Typed(columns.plain_number(Decimal(str(value))), value.dtype.name)
    elif isinstance(value, numpy.generic) and not isinstance(value, numpy.timedelta64):
        value = value.item()
    if isinstance(value, datetime) and value.utcoffset() is not None:
        # As Arrow's instants are spelt.
        return columns.Typed(value.astimezone(UTC).replace(tzinfo=None).isoformat() + "Z", kinds.TIME)
    if value is None or isinstance(value, str | bool | int | float | Decimal | date | datetime | time):
        return value
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return Flawed(f"x'{value.hex()}'", columns.BINARY)
    if isinstance(value, UUID | pandas.Period | pandas.Interval):
        return str(value)
    # What is shown of a value also goes into the digest, so it must tell values apart and hold no address.
    value = value.tolist() if isinstance(value, numpy.ndarray) else value
    shown = re.sub(
        " at 0x[0-9a-f]+", "", ascii(sorted(map(ascii, value)) if isinstance(value, set) else value)
    )
    return Flawed(shown, columns.NESTED if isinstance(value, list | tuple | set | dict) else _OTHER_OBJECT)
