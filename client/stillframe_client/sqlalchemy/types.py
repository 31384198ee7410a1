"""Column types. The driver already gives exact Python values, so none of these converts a result.

SQLAlchemy 1.4's classes cannot be subscripted, so type arguments stand only in annotations.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import date, datetime, timezone
from decimal import Decimal
from typing import Any

from sqlalchemy import exc, types

from stillframe_client.cursor import DECIMAL_PRECISION


class Timestamp(types.TIMESTAMP):
    def literal_processor(self, dialect: Any) -> Callable[[datetime], str]:
        def literal(value: datetime) -> str:
            if value.tzinfo is None:
                raise exc.CompileError(f"{value} has no time zone, so it cannot be written as a timestamp.")
            return f"'{value.astimezone(timezone.utc).replace(tzinfo=None).isoformat()}Z'"

        return literal


class Day(types.DATE):
    def literal_processor(self, dialect: Any) -> Callable[[date], str]:
        return lambda value: f"'{value.isoformat()}'"


class Exact(types.DECIMAL):  # type: ignore[type-arg]
    """SQLAlchemy's own would turn a real, such as an average, into a Decimal with the column's places."""

    def result_processor(self, dialect: Any, coltype: object) -> Callable[[Any], Any] | None:
        if self.asdecimal:
            return None
        return lambda value: float(value) if isinstance(value, Decimal) else value


class TimeText(types.TEXT):
    """Text that holds times in a declared form, such as YYYY-MM-DD HH:MM:SS. Its values stay text."""

    __visit_name__ = "time_text"

    def __init__(self, form: str) -> None:
        super().__init__()
        self.form = form


class Mixed(types.UserDefinedType):  # type: ignore[type-arg]
    """Numbers and text in one column, or a report's column whose type only its values show."""

    cache_ok = True

    def get_col_spec(self, **_: Any) -> str:
        return "ANY"


_PLAIN: dict[str, Callable[[], types.TypeEngine[Any]]] = {
    "text": types.TEXT,
    "integer": types.BIGINT,
    "real": types.FLOAT,
    "boolean": types.BOOLEAN,
    "blob": types.BLOB,
    "date": types.DATE,
    "timestamp": lambda: types.TIMESTAMP(timezone=True),
    "timestamp_us": lambda: types.TIMESTAMP(timezone=True),
}


def type_of(column: Mapping[str, Any]) -> types.TypeEngine[Any]:
    if column["type"] == "decimal":
        return types.DECIMAL(DECIMAL_PRECISION, column["scale"])
    return TimeText(column["form"]) if column.get("form") else _PLAIN.get(column["type"], Mixed)()
