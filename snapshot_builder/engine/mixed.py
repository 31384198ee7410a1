"""Columns whose values have several types, as SQLite allows. In Arrow each value is a struct with one field set."""

from collections.abc import Sequence

import pyarrow as pa

_FIELDS = {
    int: ("integer", pa.int64()),
    float: ("real", pa.float64()),
    str: ("text", pa.string()),
    bytes: ("blob", pa.binary()),
}
MIXED = pa.struct(list(_FIELDS.values()))


def array_of(values: Sequence[int | float | str | bytes | None], expected: str | None = None) -> pa.Array:
    """Make a plain array if the values agree in type, and a MIXED one if not. `expected` types an empty one."""
    types = set(map(type, values)) - {type(None)}
    if len(types) > 1:
        return mixed_array(values)
    plain = _FIELDS[types.pop()][1] if types else dict(_FIELDS.values()).get(str(expected), pa.string())
    return pa.array(values, plain)


def mixed_array(values: Sequence[int | float | str | bytes | None]) -> pa.Array:
    return pa.array([None if value is None else {_FIELDS[type(value)][0]: value} for value in values], MIXED)
