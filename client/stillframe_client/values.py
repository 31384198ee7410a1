"""Python values to and from the server's JSON, and PEP 249's types."""

import base64
import math
import numbers
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timezone, tzinfo
from decimal import Decimal
from typing import Any

from stillframe_client.errors import DataError

Date, Time, Timestamp, Binary = date, time, datetime, bytes


def TimestampFromTicks(ticks: float) -> datetime:
    return datetime.fromtimestamp(ticks, timezone.utc)


def DateFromTicks(ticks: float) -> date:
    return TimestampFromTicks(ticks).astimezone().date()


def TimeFromTicks(ticks: float) -> time:
    return TimestampFromTicks(ticks).astimezone().time()


class TypeGroup:
    """It equals the type code of each of its types."""

    def __init__(self, *codes: str) -> None:
        self._codes = codes

    def __eq__(self, other: object) -> bool:
        return other is self or (isinstance(other, str) and other.partition("(")[0] in self._codes)

    def __hash__(self) -> int:
        return hash(self._codes)


_TIMESTAMP = "TIMESTAMP WITH TIME ZONE"
STRING = TypeGroup("TEXT", "TIME_TEXT")
BINARY = TypeGroup("BLOB")
NUMBER = TypeGroup("BIGINT", "DECIMAL", "DOUBLE", "BOOLEAN")
DATETIME = TypeGroup("DATE", _TIMESTAMP)
ROWID = TypeGroup()
# Programs guess a column's type from its code, so these have the widths that they usually stand for.
_TYPE_CODES = {"integer": "BIGINT", "real": "DOUBLE", "timestamp": _TIMESTAMP, "timestamp_us": _TIMESTAMP}


def type_code(column: Mapping[str, Any]) -> str | None:
    if column.get("form"):
        return f"TIME_TEXT('{column['form']}')"
    contract_type: str | None = column["type"]
    return contract_type and _TYPE_CODES.get(contract_type, contract_type.upper())


def to_json(name: str, value: object, zone: tzinfo | None) -> Any:
    """A datetime without a zone is given `zone`, if there is one."""
    if type(value).__module__ == "numpy" and type(value).__name__ in ("bool", "bool_"):
        value = bool(value)
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, float | Decimal | datetime) and value != value:
        raise DataError(f"The parameter {name} is {value}, which is no value. For NULL, give None.")
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, Decimal):
        return {"decimal": str(value)}
    if isinstance(value, float):
        return {"real": repr(float(value))} if math.isinf(value) else float(value)
    if isinstance(value, datetime):
        if getattr(value, "nanosecond", 0):
            raise DataError(f"The parameter {name} has nanoseconds. Round it to microseconds.")
        return {"datetime": (value if value.tzinfo else value.replace(tzinfo=zone)).isoformat()}
    if isinstance(value, date):
        return {"date": value.isoformat()}
    if isinstance(value, time) and value.tzinfo is None:
        return value.isoformat()
    if isinstance(value, bytes | bytearray | memoryview):
        return {"base64": base64.b64encode(value).decode()}
    raise DataError(
        f"The parameter {name} is a {type(value).__name__}. Give a number, text, bytes, a date or a datetime."
    )


def timestamp_of(text: str) -> datetime:
    # Python 3.10 does not read the Z.
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def _untyped(value: Any) -> Any:
    if isinstance(value, dict):
        return base64.b64decode(value["base64"]) if "base64" in value else float(value["real"])
    return float(value) if isinstance(value, Decimal) else value


_READERS: dict[str | None, Callable[[Any], Any]] = {
    "decimal": Decimal,
    "boolean": bool,
    "date": date.fromisoformat,
    "timestamp": timestamp_of,
    "timestamp_us": timestamp_of,
}


def rows_of(reply: dict[str, Any]) -> list[tuple[Any, ...]]:
    columns = []
    for column, values in zip(reply["columns"], zip(*reply["rows"], strict=True), strict=False):
        read = _READERS.get(column["type"], _untyped)
        try:
            columns.append([None if value is None else read(value) for value in values])
        except ValueError as error:
            raise DataError(
                f"The column {column['name']} has a {column['type']} that Python cannot hold: {error}."
            ) from None
    return list(zip(*columns, strict=True))
