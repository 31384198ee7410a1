"""Decoding the values of a Debezium row: as far as its Kafka Connect schema explains them."""

import json
from base64 import b64decode, b64encode
from collections.abc import Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, cast

from snapshot_builder.ingest.readers import kinds
from snapshot_builder.ingest.readers.columns import NESTED, Cell, Flaw, Flawed, Typed
from snapshot_builder.spec.fields import EPOCH_UNITS

_PLACEHOLDER = "__debezium_unavailable_value"
# As text, as bytes, and as an hstore.
_PLACEHOLDERS = (
    _PLACEHOLDER,
    b64encode(_PLACEHOLDER.encode()).decode(),
    json.dumps({_PLACEHOLDER: _PLACEHOLDER}, separators=(",", ":")),
)

_CONNECT, _TIME = "org.apache.kafka.connect.data.", "io.debezium.time."
# These count from midnight of 1 January 1970 on the database's wall clock, which need not be UTC.
_WALL_CLOCK_UNITS = {
    f"{_TIME}Date": "epoch_days",
    f"{_CONNECT}Date": "epoch_days",
    f"{_TIME}Timestamp": "epoch_ms",
    f"{_CONNECT}Timestamp": "epoch_ms",
    f"{_TIME}MicroTimestamp": "epoch_us",
    f"{_TIME}NanoTimestamp": "epoch_ns",
}
_TIME_OF_DAY_UNITS = {
    f"{_TIME}Time": "epoch_ms",
    f"{_CONNECT}Time": "epoch_ms",
    f"{_TIME}MicroTime": "epoch_us",
    f"{_TIME}NanoTime": "epoch_ns",
}
# Wall-clock values too, although they end in Z.
_ISO_WALL_CLOCK = (f"{_TIME}IsoDate", f"{_TIME}IsoTime", f"{_TIME}IsoTimestamp")

MALFORMED = Flaw("bad_encoding", "The value is not what its schema or the field's settings say. Check both.")


def is_unavailable(value: object) -> bool:
    """Whether Debezium sent its placeholder for a large value that an update left as it was."""
    return value in _PLACEHOLDERS


def decode(value: Any, schema: Mapping[str, Any] | None) -> Cell:
    if value is None:
        return None
    try:
        if isinstance(value, dict) and value.keys() == {"scale", "value"}:
            return unscaled(value["value"], value["scale"])
        if isinstance(value, dict | list):
            return Flawed(json.dumps(value, default=str), NESTED)
        return _by_schema(value, schema) if schema else _schemaless(value)
    except (ValueError, TypeError, KeyError, ArithmeticError):
        return Flawed(str(value), MALFORMED)


def wall_time(count: object, unit: str) -> str:
    """Spell a count since 1970 in ISO 8601, without a zone."""
    seconds, fraction = _split_seconds(_whole(count) * EPOCH_UNITS[unit])
    moment = datetime.fromisoformat("1970-01-01") + timedelta(seconds=seconds)
    return moment.date().isoformat() if unit == "epoch_days" else moment.isoformat() + fraction


def _by_schema(value: Any, schema: Mapping[str, Any]) -> Cell:
    name = schema.get("name")
    if name == f"{_CONNECT}Decimal":
        return (
            unscaled(value, int(schema["parameters"]["scale"])) if isinstance(value, str) else Decimal(value)
        )
    if name in _WALL_CLOCK_UNITS:
        return Typed(wall_time(value, _WALL_CLOCK_UNITS[name]), kinds.TIME)
    if name in _TIME_OF_DAY_UNITS:
        return Typed(_time_of_day(_whole(value) * EPOCH_UNITS[_TIME_OF_DAY_UNITS[name]]), kinds.TIME)
    if name in _ISO_WALL_CLOCK:
        return Typed(str(value).removesuffix("Z"), kinds.TIME)
    if schema.get("type") == "bytes":
        return Typed(str(value), kinds.CHANGE_BYTES)
    if schema.get("type") in ("float", "double", "float32", "float64") and not isinstance(value, str | bool):
        return float(value)
    return Typed(value, kinds.CHANGE_STRING) if isinstance(value, str) else cast(Cell, value)


def _schemaless(value: str | int | float | Decimal) -> Cell:
    if isinstance(value, bool | float):
        # The only floats are NaN and the infinities.
        return value
    return Typed(str(value), kinds.SCHEMALESS_STRING if isinstance(value, str) else kinds.SCHEMALESS_NUMBER)


def unscaled(encoded: str, scale: object) -> Decimal:
    """Read the base64 of a big-endian two's-complement integer, with `scale` of its digits after the point."""
    if not (raw := b64decode(encoded, validate=True)):
        raise ValueError("no digits")
    return Decimal(f"{int.from_bytes(raw, signed=True)}E{-_whole(scale)}")


def _time_of_day(nanoseconds: int) -> str:
    # MySQL's TIME can be negative, or longer than a day.
    seconds, fraction = _split_seconds(abs(nanoseconds))
    return (
        f"{'-' * (nanoseconds < 0)}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{fraction}"
    )


def _split_seconds(nanoseconds: int) -> tuple[int, str]:
    seconds, rest = divmod(nanoseconds, 10**9)
    return seconds, f".{rest:09}".rstrip("0") if rest else ""


def _whole(count: object) -> int:
    if type(count) is not int:
        raise ValueError(f"{str(count)[:40]!r} is not a whole number")
    return count
