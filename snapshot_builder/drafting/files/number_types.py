"""Which number type holds a column exactly, and how its numbers are spelt."""

import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.drafting.column_roles import is_digit_string, is_id, is_measure
from snapshot_builder.drafting.files.values import Typing, Values, all_match, any_match
from snapshot_builder.ingest.parse.numbers import plain_spelling
from snapshot_builder.ingest.readers import kinds
from snapshot_builder.spec.decimals import DECIMAL_DIGITS
from snapshot_builder.spec.fields import SourceField

CODE = Typing.of(SourceField(type="text"))
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR|HKD|SGD|KRW"
_SIGN = rf"[A-Z]{{0,2}}\p{{Sc}}|{_CODES}|kr\.?|zł|Kč|Fr\.|Rs\.?"
_SAME_CURRENCY = ({"€", "EUR"}, {"£", "GBP"}, {"$", "US$", "USD"})
_NUMERAL = r"[+-]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][+-][0-9]+)?|[+-]?[0-9]\.[0-9]+[eE][0-9]+"
# Beyond this, a binary float's digits are noise rather than a decimal's.
_MOST_FLOAT_PLACES = 8
_GROUP_MARKS = {"point": (None, ",", " ", "'"), "comma": (None, ".", " ", "'")}


def number_typing(name: str, values: Values, *, has_gaps: bool, scale: int) -> Typing | None:
    """`scale` is the one that the file declares. Return CODE for digits that are no quantity."""
    plain = values.plain
    if not all_match(plain, r"[^0-9]{0,6}[0-9][0-9.,'\x{2019}\pZeE+-]*[^0-9]{0,6}") or any(
        "time" in k.partition(":")[0] for k in values.kind_names
    ):
        return None
    is_code = is_digit_string(name) or any_match(plain, r"^\+[0-9]{8,}$")
    is_code |= any(re.fullmatch(f"{kinds.SHEET_NUMBER}:00+", kind) for kind in values.kind_names)
    is_code |= any_match(plain, "^0[0-9]+$") or (
        is_id(name) and not all_match(plain, r"-?(0|[1-9][0-9]*)(\.0+)?")
    )
    if is_code and not (is_measure(name) and not any_match(plain, "^0[0-9]+$")):
        # pandas writes whole numbers as floats if some are missing.
        is_float = any_match(plain, r"\.0$") and all_match(plain, r"[1-9][0-9]{2,}\.0")
        if not is_float and values.suit(CODE.field):
            return CODE
    if (signs := _signs(plain)) is None:
        return None
    typings = {}
    for mark, group_marks in (
        _GROUP_MARKS.items() if any_match(plain, "[.,]") else [("point", (None, " ", "'"))]
    ):
        for group_mark in group_marks:
            spelling = {**signs, "decimal_mark": "," if mark == "comma" else None, "group_mark": group_mark}
            numerals = plain_spelling(plain, SourceField(type="real", **spelling))
            if all_match(numerals, _NUMERAL):
                typings[mark] = _narrowest(name, values, numerals, spelling, has_gaps, scale)
                break
    if not typings:
        return None
    remark = next(iter(typings.values())).remark
    question = "decimal_mark" if any_match(plain, "[.,]") else ""
    return Typing({mark: typing.field for mark, typing in typings.items()}, question, remark)


def _signs(plain: pa.Array) -> dict[str, Any] | None:
    """Return the settings for a currency and for negatives, or None if there are several currencies."""
    marked = plain.filter(pc.match_substring_regex(plain, "[^0-9.,]"))
    signs = set(
        pc.unique(pc.struct_field(pc.extract_regex(marked, f"(?P<sign>{_SIGN})"), 0)).drop_null().to_pylist()
    )
    if len(signs) > 1 and not any(signs <= same for same in _SAME_CURRENCY):
        return None
    styles = {"parentheses": r"\(", "trailing_minus": "[0-9] *-[^0-9]*$"}
    negative = tuple(style for style, pattern in styles.items() if any_match(marked, pattern))
    return {"currency": tuple(sorted(signs)) or None, "negative": negative or None}


def _narrowest(
    name: str, values: Values, numerals: pa.Array, spelling: dict[str, Any], has_gaps: bool, scale: int
) -> Typing:
    def field(type: str, **settings: Any) -> SourceField:
        return SourceField.model_validate({"type": type, **spelling, **settings})

    # A sheet's numbers are rounded as they are read, so their scale is found by trying.
    is_typed = pc.invert(pc.starts_with(values.kinds, kinds.SHEET_NUMBER))
    written = pa.concat_arrays([numerals, values.text.filter(is_typed)])
    places = pc.max(pc.binary_length(pc.replace_substring_regex(written, r"^[^.]*\.?", ""))).as_py() or 0
    is_float = any(kind != kinds.NUMBER for kind in values.kind_names)
    is_binary = any(kind.startswith("float") for kind in values.kind_names)
    shows_places = any(re.search(r"0\.0", kind) for kind in values.kind_names)
    is_padded = (places == 1 or is_binary) and has_gaps and not is_measure(name)
    is_fractional = spelling["currency"] or scale or shows_places or ((places or is_binary) and not is_padded)
    most = _MOST_FLOAT_PLACES if is_float else DECIMAL_DIGITS
    scales = range(max(2, places, scale if scale <= _MOST_FLOAT_PLACES else 0), most + 1)
    decimals = [
        field("decimal", scale=each) for each in (*(scales if is_float else scales[:1]), *[1][: places == 1])
    ]
    whole = [field("integer")]
    if exact := values.first_suited(
        decimals + whole if is_fractional and not is_id(name) else whole + decimals
    ):
        return Typing.of(exact)
    has_noise = any_match(written, r"[eE]|\.[0-9]{9}") and all_match(
        written, r"[+-]?[0.]*(\.?[0-9]){0,17}0*([eE].*)?"
    )
    if (is_float or has_noise) and values.suit(field("real")):
        return Typing.of(
            field("real"),
            "Its values are floating-point numbers, so it is real and its sums are approximate.",
        )
    return Typing.of(
        CODE.field,
        f"Some values have over {DECIMAL_DIGITS} digits, so it is exact text. Sums of it are approximate.",
    )
