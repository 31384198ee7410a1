"""Parameter values as HTTP carries them: exact numbers and tagged values in JSON, and text in an address."""

import base64
import json
from collections.abc import Callable, Iterable
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from snapshot_builder.spec.errors import Invalid

_TAGS: dict[str, Callable[[str], Any]] = {
    "base64": lambda text: base64.b64decode(text, validate=True),
    "real": float,
    "decimal": Decimal,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
}


def with_exact_parameters(given: dict[str, Any], body: bytes | bytearray) -> dict[str, Any]:
    """`given` is the body as parsed with doubles."""
    if not isinstance(params := given.get("params"), dict):
        return given
    if any(isinstance(value, float) for value in params.values()):
        params = json.loads(body, parse_float=_number)["params"]
    return given | {"params": {name: _untagged(name, value) for name, value in params.items()}}


def _number(text: str) -> float | Decimal:
    try:
        exact = Decimal(text)
    except ArithmeticError:
        raise Invalid("bad_parameter", f"The number {text[:60]} is out of range.") from None
    return float(text) if Decimal(repr(float(text))) == exact else exact


def _untagged(name: str, value: Any) -> Any:
    if not isinstance(value, dict) or len(value) != 1:
        return value
    ((tag, text),) = value.items()
    if tag not in _TAGS or not isinstance(text, str):
        return value
    try:
        return _TAGS[tag](text)
    except (ValueError, ArithmeticError):
        raise Invalid(
            "bad_parameter",
            f"The parameter :{name[:100]} is {ascii(text)[:60]}, which is not valid as {tag}.",
        ) from None


def from_query_string(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """Read a request's options, with `param.NAME` and `narrow.DIMENSION`. Only the latter may be repeated."""
    options: dict[str, Any] = {}
    params: dict[str, str] = {}
    narrow: dict[str, list[str]] = {}
    for key, value in pairs:
        kind, _, name = key.partition(".")
        if kind == "narrow" and name:
            narrow.setdefault(name, []).append(value)
            continue
        within, name = (params, name) if kind == "param" and name else (options, key)
        if name in within:
            raise Invalid("bad_request", f"The address has {key[:100]!r} twice. Give it once.")
        within[name] = value
    return {"params": params, "narrow": narrow} | options
