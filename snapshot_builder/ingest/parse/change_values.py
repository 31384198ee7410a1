"""What a change leaves to the contract: values that its message does not explain, and those that it lacks."""

import json
import re
from collections.abc import Callable
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.ingest.readers import kinds
from snapshot_builder.ingest.readers.batches import Headers
from snapshot_builder.ingest.readers.columns import BINARY, Cell, Flaw, Flawed, Typed
from snapshot_builder.ingest.readers.connect_values import MALFORMED, unscaled, wall_time
from snapshot_builder.spec.fields import EPOCH_UNITS, NUMBER_TYPES, SourceField
from snapshot_builder.spec.sources import ChangesAsRead

_INSTANT = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)")
_DECIMAL = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")

_UNKNOWN_DECIMAL = Flaw(
    "unknown_encoding",
    "Without a schema, this may be a decimal in base64. Set the field's `decimal_handling` to the connector's "
    "decimal.handling.mode: string, or precise with the column's decimal places as `column_scale`.",
)
_UNKNOWN_UNIT = Flaw(
    "unknown_encoding",
    f"Without a schema, this number's unit is unknown. Set the field's `format` ({', '.join(EPOCH_UNITS)}), and "
    "for a timestamp the `zone` of the database's clock.",
)


def unavailable_fields(columns: pa.Array, source: ChangesAsRead) -> pa.Array:
    """Turn JSON lists of a log's columns into lists of today's fields."""
    headers, lists = Headers(source), pc.dictionary_encode(columns)

    def fields(names: str) -> str | None:
        known = {headers.field_named(name, None) for name in json.loads(names) if headers.declares(name)}
        return json.dumps(sorted(found)) if (found := set(filter(None, known))) else None

    return pa.array(map(fields, lists.dictionary.to_pylist()), pa.string()).take(lists.indices)


def states(name: str, operations: pa.Array, unavailable: pa.Array) -> pa.Array:
    """Return the changes that state a field: not deletes, and not those for which it is unavailable."""
    silent = [each for each in pc.unique(unavailable).drop_null().to_pylist() if name in json.loads(each)]
    return pc.and_not(pc.not_equal(operations, "d"), pc.is_in(unavailable, pa.array(silent, pa.string())))


def is_text_as_sent(kind: str, field: SourceField) -> bool:
    is_encoded = kind == kinds.SCHEMALESS_STRING and field.column_scale is not None
    return field.type == "text" and not is_encoded


def read(text: str, field: SourceField, *, kind: str) -> Cell:
    try:
        return _READERS[kind](text, field)
    except (ValueError, ArithmeticError):
        return Flawed(text, MALFORMED)


def _string(text: str, field: SourceField) -> Cell:
    if field.type == "timestamp" and _INSTANT.fullmatch(text):
        return Typed(text, kinds.TIME)
    if field.type in NUMBER_TYPES and not field.decimal_mark and _DECIMAL.fullmatch(text):
        return Decimal(text)
    return text or None


def _bytes(text: str, field: SourceField) -> Cell:
    return Flawed(text, BINARY)


def _schemaless_string(text: str, field: SourceField) -> Cell:
    if field.column_scale is not None:
        return unscaled(text, field.column_scale)
    # "1234" is as good base64 as "AOs=".
    may_be_encoded = field.type in NUMBER_TYPES and text and _BASE64.fullmatch(text)
    if may_be_encoded and not field.decimal_handling and text not in field.nulls:
        return Flawed(text, _UNKNOWN_DECIMAL)
    return _string(text, field)


def _schemaless_number(text: str, field: SourceField) -> Cell:
    number = int(text) if text.removeprefix("-").isdigit() else Decimal(text)
    if field.type in ("date", "timestamp"):
        if field.format not in EPOCH_UNITS:
            return Flawed(text, _UNKNOWN_UNIT)
        return Typed(wall_time(number, field.format), kinds.TIME) if field.zone else number
    # Only decimal.format=NUMERIC writes a fraction that is not a double's, and a double would change it.
    is_double = isinstance(number, Decimal) and Decimal(repr(float(number))) == number
    return float(number) if is_double else number


_READERS: dict[str, Callable[[str, SourceField], Cell]] = {
    kinds.CHANGE_STRING: _string,
    kinds.CHANGE_BYTES: _bytes,
    kinds.SCHEMALESS_STRING: _schemaless_string,
    kinds.SCHEMALESS_NUMBER: _schemaless_number,
}
