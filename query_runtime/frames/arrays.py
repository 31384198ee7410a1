"""From SQLite's values to Arrow's types.

A column is first *stored*: an array of its values' own type. It then takes the type that the guard derived, if every
value is of that type. SQLite does not enforce one, so this is verified and nothing is coerced.
"""

from collections.abc import Collection, Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from query_runtime.results import ResultColumn, Value

_STORAGE = {
    int: ("integer", pa.int64()),
    float: ("real", pa.float64()),
    str: ("text", pa.string()),
    bytes: ("blob", pa.binary()),
}
# For values of several types: each is a struct with one member set. Neither Parquet nor Polars has unions.
MIXED = pa.struct(list(_STORAGE.values()))
# Nanoseconds end in 2262, and Parquet has no seconds.
TIMESTAMP = pa.timestamp("us", "UTC")
_TYPES = dict(_STORAGE.values()) | {
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": TIMESTAMP,
    "timestamp_us": TIMESTAMP,
}
_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_FORMS = {pa.date32(): f"^{_DAY}$", TIMESTAMP: f"^{_DAY}T[0-9:]{{8}}(\\.[0-9]{{1,6}})?Z$"}


def stored(values: Sequence[Value], column: ResultColumn) -> pa.Array:
    types = set(map(type, values)) - {type(None)}
    if not types:
        return pa.nulls(len(values))
    if types == {Decimal}:
        return pa.array(values, _declared(column))
    if len(types) == 1:
        return pa.array(values, _STORAGE[types.pop()][1])
    return pa.array([None if each is None else {_STORAGE[type(each)][0]: each} for each in values], MIXED)


def possible_types(array: pa.Array, column: ResultColumn) -> set[pa.DataType] | None:
    """Return the types that hold all of a stored array exactly. None stands for any."""
    if array.null_count == len(array):
        return None
    wanted = {_declared(column), pa.float64()} - {array.type, None}
    return {array.type, MIXED, *(each for each in wanted if _fits(array, each))}


def best_type(possible: Collection[pa.DataType] | None, column: ResultColumn) -> pa.DataType:
    preferred = [_declared(column), *(kind for _, kind in _STORAGE.values()), MIXED]
    if possible is None:
        return preferred[0] or pa.null()
    return next(each for each in preferred if each is not None and each in possible)


def converted(array: pa.Array, kind: pa.DataType) -> pa.Array:
    """Give a stored array one of its possible types."""
    if array.type == kind:
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), kind)
    if kind == MIXED:
        members = [array if each.type == array.type else pa.nulls(len(array), each.type) for each in MIXED]
        return pa.StructArray.from_arrays(members, fields=list(MIXED), mask=array.is_null())
    if array.type == MIXED:
        return pc.coalesce(*(pc.struct_field(array, name).cast(kind) for name in ("real", "integer")))
    return array.cast(kind)


def typed(values: Sequence[Value], column: ResultColumn) -> pa.Array:
    array = stored(values, column)
    return converted(array, best_type(possible_types(array, column), column))


def plain_values(mixed: Any) -> list[Value]:
    return [cell and next(each for each in cell.values() if each is not None) for cell in mixed.to_pylist()]


def _declared(column: ResultColumn) -> pa.DataType | None:
    return _TYPES.get(str(column.type)) if column.scale is None else pa.decimal128(38, column.scale)


def _fits(array: pa.Array, kind: pa.DataType) -> bool:
    if kind == pa.bool_():
        return array.type == pa.int64() and set(pc.min_max(array).as_py().values()) <= {0, 1}
    if kind in _FORMS:
        is_of_form = (
            array.type == pa.string() and not pc.match_substring_regex(array, _FORMS[kind]).false_count
        )
        # Python has no year 0.
        if not is_of_form or pc.min(array).as_py() < "0001":
            return False
    elif kind != pa.float64():
        return False
    elif array.type == MIXED:
        if any(pc.struct_field(array, name).null_count < len(array) for name in ("text", "blob")):
            return False
    elif array.type != pa.int64():
        return False
    try:
        # Arrow refuses a day that does not exist, and an integer that a float would round.
        converted(array, kind)
    except pa.ArrowInvalid:
        return False
    return True
