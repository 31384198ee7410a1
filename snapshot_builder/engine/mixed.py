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
STORAGE_CLASSES = tuple(MIXED.names)


def array_of(values: Sequence[int | float | str | bytes | None], expected: str | None = None) -> pa.Array:
    """Make a plain array if the values agree in type, and a MIXED one if not. `expected` types an empty one."""
    types = set(map(type, values)) - {type(None)}
    if len(types) > 1:
        return mixed_array(values)
    plain = _FIELDS[types.pop()][1] if types else dict(_FIELDS.values()).get(str(expected), pa.string())
    return pa.array(values, plain)


def mixed_array(values: Sequence[int | float | str | bytes | None]) -> pa.Array:
    return pa.array([None if value is None else {_FIELDS[type(value)][0]: value} for value in values], MIXED)


def mixed_sql(value: str, storage_class: str) -> str:
    """Return DuckDB SQL that turns a value of one storage class into a mixed one."""
    fields = ", ".join(f"'{each}': {value if each == storage_class else 'NULL'}" for each in STORAGE_CLASSES)
    return f"(CASE WHEN {value} IS NOT NULL THEN {{{fields}}} END)"
