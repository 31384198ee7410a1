"""Amounts as people read them: in the contract's larger units, such as yuan for fen, and with currency signs."""

import re
from collections.abc import Mapping
from decimal import Decimal

from query_runtime.results import Result, Value
from snapshot_builder.spec.contract import ShownUnit

Units = Mapping[str, ShownUnit]
# The units that a currency's sign can stand for.
_SIGNS = {
    "$": "usd dollar dollars",
    "€": "eur euro euros",
    "£": "gbp pound pounds",
    "¥": "cny rmb yuan jpy yen",
    "￥": "cny rmb yuan jpy yen",
    "元": "cny rmb yuan 元",
}
_AMOUNT = r"\d+(?:,\d{3})*(?:\.\d+)?"


def with_signs_spelt_out(text: str, result: Result) -> str:
    """Write $70 as 70 USD, if that is the one unit of the result that the sign can stand for."""
    units = {column.unit for column in result.columns if column.unit}
    for sign, names in _SIGNS.items():
        if len(meant := [unit for unit in units if unit.lower() in names.split()]) == 1:
            signed = rf"(?<!\w)(?:{re.escape(sign)}({_AMOUNT})|({_AMOUNT}) ?{re.escape(sign)})"
            text = re.sub(signed, rf"\1\2 {meant[0]}", text)
    return text


def in_shown_units(result: Result, units: Units) -> Result:
    """Move the decimal points, exactly. Like the web page, this takes a compound such as fen/units apart."""
    shown = [_shown(column.unit or "", units) for column in result.columns]
    columns = [
        column.model_copy(update={"unit": unit or None})
        for column, (unit, _) in zip(result.columns, shown, strict=True)
    ]
    rows = result.rows and [
        [_moved(value, places) for value, (_, places) in zip(row, shown, strict=True)] for row in result.rows
    ]
    return result.model_copy(update={"columns": columns, "rows": rows})


def _shown(unit: str, units: Units) -> tuple[str, int]:
    parts, places, sign = re.split(r"([*/])", unit), 0, 1
    for at, part in enumerate(parts):
        sign = -1 if part == "/" else sign
        if larger := units.get(part.strip()):
            parts[at], places = larger.shown_as, places + sign * larger.decimals
    return "".join(parts), places


def _moved(value: Value, places: int) -> Value:
    if places and isinstance(value, int | float | Decimal) and (exact := Decimal(str(value))).is_finite():
        return Decimal(f"{exact.scaleb(-places):f}")
    return value
