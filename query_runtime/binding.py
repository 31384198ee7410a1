"""Giving each :parameter its value. The server's own are never the caller's to set."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal, InvalidOperation
from typing import Any

from query_runtime.catalog import Catalog
from query_runtime.request import UntypedText
from query_runtime.results import Value
from snapshot_builder.spec import time
from snapshot_builder.spec.contract import SERVER_PARAMETERS
from snapshot_builder.spec.decimals import DECIMAL_DIGITS, passes_for_another
from snapshot_builder.spec.errors import Denied, Invalid, suggestion
from snapshot_builder.spec.grants import Grant
from snapshot_builder.spec.model import INT64_MAX, INT64_MIN
from snapshot_builder.spec.time import Window

MAX_VALUE_LENGTH = 2**20
_NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"


def refuse_server_parameters(given: Mapping[str, Any], catalog: Catalog) -> None:
    reserved = {name.lower() for name in (*SERVER_PARAMETERS, *catalog.contract.scope)}
    for name in given:
        if name.lower() in reserved:
            raise Denied(
                "server_parameter",
                f"The server sets :{name}. Use the window, the snapshot or `narrow` to choose what it covers.",
            )


def own_parameters(bound: Mapping[str, Any], grants: Iterable[Grant]) -> dict[str, Any]:
    """Return a request's bound values without those that the server set."""
    by_server = {*SERVER_PARAMETERS, *(name for grant in grants for name in grant)}
    return {name: value for name, value in bound.items() if name not in by_server}


def bind(
    expected: Mapping[str, str | None],
    given: Mapping[str, Any],
    catalog: Catalog,
    window: Window | None,
    cutoff: str,
) -> dict[str, Value]:
    """Return a value for each expected parameter, in the type that the SQL uses it with."""
    for name in given:
        if name not in expected:
            raise Invalid(
                "unused_parameter", f"The SQL has no parameter :{name[:100]}.{suggestion(name, expected)}"
            )
    values: dict[str, Value] = {}
    for name, type in expected.items():
        if name == "cutoff_utc":
            values[name] = cutoff
        elif name in SERVER_PARAMETERS:
            if window is None:
                raise Invalid(
                    "window_needed", f"The SQL uses :{name}, so give a window such as 2026-09-01..2026-09-07."
                )
            values[name] = getattr(window, name)
        elif name in catalog.contract.scope:
            values[name] = catalog.access.only_value(name)
            if values[name] is None:
                raise Invalid(
                    "narrowing_needed",
                    f"The SQL uses :{name}, but this user is granted several. Narrow the request to one, "
                    f"as in --narrow {name}=VALUE.",
                )
        elif name in given:
            values[name] = typed_value(name, given[name], type)
        else:
            raise Invalid(
                "missing_parameter", f"The SQL uses :{name}. Give its value, as in --param {name}=VALUE."
            )
    return values


def typed_value(name: str, value: Any, type: str | None) -> Value:
    """Convert a value to a contract type exactly, or refuse it."""
    if isinstance(value, Decimal):
        is_fraction = value.is_finite() and value != value.to_integral_value()
        type = "decimal" if type is None or (type == "integer" and is_fraction) else type
        is_rounded = value.is_finite() and Decimal(repr(float(value))) != value
        if is_rounded and type == "decimal" and (is_fraction or not INT64_MIN <= value <= INT64_MAX):
            raise Invalid(
                "bad_parameter",
                f"The parameter :{name} is {str(value)[:60]}, which has more than {DECIMAL_DIGITS} digits. Round it, "
                "or give a float if an approximation will do.",
            )
        # As a double, a long whole number would lose its last digits.
        is_whole = value.is_finite() and not is_fraction and INT64_MIN <= value <= INT64_MAX
        value = UntypedText(
            int(value) if is_whole and (is_rounded or type == "integer") and type != "text" else value
        )
    try:
        if isinstance(value, datetime) and type == "timestamp_us":
            whole = time.parse_instant(value.replace(microsecond=0), f"The parameter :{name}")
            value = f"{time.utc_text(whole)[:-1]}.{value.microsecond:06}Z"
        elif isinstance(value, datetime):
            value = time.utc_text(time.parse_instant(value, f"The parameter :{name}"))
        elif isinstance(value, date):
            value = value.isoformat()
        _check_bindable(value)
        converted = None if value is None else _CONVERTERS.get(type, _as_given)(value)
        _check_bindable(converted)
    except ValueError as error:
        shown = (
            "" if isinstance(value, int) and value.bit_length() > 200 else f" is {ascii(value)[:60]}, which"
        )
        raise Invalid("bad_parameter", f"The parameter :{name}{shown} {error}.") from None
    return converted


def _check_bindable(value: Any) -> None:
    if value is not None and not isinstance(value, int | float | str | bytes):
        raise ValueError("is not one number, text, date or time. For a list, use one parameter per value")
    if isinstance(value, int) and not INT64_MIN <= value <= INT64_MAX:
        raise ValueError("does not fit in 64 bits")
    if isinstance(value, float) and math.isnan(value):
        raise ValueError("is not a number")
    if isinstance(value, str | bytes) and len(value) > MAX_VALUE_LENGTH:
        raise ValueError(f"is longer than the limit of {MAX_VALUE_LENGTH:,}")
    if isinstance(value, str) and re.search("[\0\ud800-\udfff]", value):
        raise ValueError("is not valid text")


def _as_given(value: Any) -> Value:
    if isinstance(value, UntypedText) and re.fullmatch(_NUMBER, value):
        raise ValueError(
            "could be a number or text, and the SQL does not show which. Say so with CAST(... AS INTEGER), "
            "REAL or TEXT"
        )
    return int(value) if isinstance(value, bool) else str(value) if isinstance(value, str) else value


def _as_integer(value: Any) -> Value:
    if isinstance(value, str) and (whole := re.fullmatch(r"\s*([+-]?[0-9]{1,30})(\.00?)?\s*", value)):
        return int(whole[1])
    if isinstance(value, str | bytes):
        raise ValueError("is not an integer")
    return _as_given(value)


def _as_real(value: Any) -> Value:
    if isinstance(value, str) and re.fullmatch(_NUMBER, value.strip()):
        return float(value)
    if isinstance(value, str | bytes):
        raise ValueError("is not a number")
    return _as_given(value)


def _as_number(value: Any) -> Value:
    is_whole = isinstance(value, str) and re.fullmatch(r"\s*[+-]?[0-9]+\s*", value)
    return _as_integer(value) if is_whole else _as_real(value)


def _as_decimal(value: Any) -> Value:
    number = _as_number(value)
    with suppress(InvalidOperation):
        if isinstance(value, str) and isinstance(number, float) and passes_for_another(Decimal(value)):
            raise ValueError(f"has more than {DECIMAL_DIGITS} digits")
    return number


def _as_microseconds(value: Any) -> Value:
    """Fill up a fraction of a second to six decimals. The guard's edit does so for whole seconds."""
    return re.sub(r"\.[0-9]{1,5}(?=Z$)", lambda fraction: fraction[0].ljust(7, "0"), str(_as_text(value)))


def _as_text(value: Any) -> Value:
    if isinstance(value, bool | float | bytes):
        raise ValueError("is not text")
    return str(value)


def _as_boolean(value: Any) -> Value:
    truths = {"true": 1, "1": 1, "false": 0, "0": 0}
    if str(value).lower() not in truths:
        raise ValueError("is not true or false")
    return truths[str(value).lower()]


def _as_date(value: Any) -> Value:
    try:
        if isinstance(value, str) and time.is_date(value):
            return date.fromisoformat(value.strip()).isoformat()
    except ValueError:
        pass
    raise ValueError("is not a real date written as YYYY-MM-DD")


# A timestamp stays as it is written, and the guard's rule timestamp_format judges it.
_CONVERTERS: dict[str | None, Callable[[Any], Value]] = {
    "integer": _as_integer,
    "decimal": _as_decimal,
    "real": _as_real,
    "number": _as_number,
    "timestamp_us": _as_microseconds,
    "text": _as_text,
    "timestamp": _as_text,
    "boolean": _as_boolean,
    "date": _as_date,
}
