"""Exact conversion of text to numbers. `plain_spelling` alone knows how people write them."""

import re
from contextlib import suppress
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.engine.parquet import ARROW_TYPES
from snapshot_builder.ingest.parse.values import Breach, Converted, byte_range, keep, matching
from snapshot_builder.spec import decimals
from snapshot_builder.spec.fields import SourceField
from snapshot_builder.spec.model import INT64_MAX, INT64_MIN

# The settings of a field that `plain_spelling` reads, each as it is when unset.
NO_SPELLING = {"decimal_mark": None, "group_mark": None, "currency": None, "negative": None}

_SPACE = "[ \u00a0\u2009\u202f]"
_GROUP_MARKS = {",": ",", ".": r"\.", " ": _SPACE, "'": "['\u2019]"}
_NEGATIVES = {"parentheses": r"^\( *([0-9.,].*?) *\)$", "trailing_minus": "^([0-9.,].*?) *-$"}
_CURRENCY = r"\p{Sc}|[A-Z]{3}.*[0-9]|[0-9].*[A-Z]{3}|kr|zł|Kč|Fr|Rs"
_COMMA_OR_POINT = (
    "If the mark in 1,234 or 1.234 is between thousands, set the field's `group_mark` to it. If it is before "
    "decimals, it is the `decimal_mark`. Only the file's maker knows which."
)
# What a refused value may show, and the setting that reads it.
_HINTS = (
    (r"^[^0-9]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9]*$", _COMMA_OR_POINT),
    (r",(?:[0-9]{1,2}|[0-9]{4,})[^0-9]*$|\.[0-9]{3},|^-?0,", 'For a decimal comma set `decimal_mark: ","`.'),
    (r"\.[0-9]{3}[.,]", 'For points between thousands set `group_mark: "."` and `decimal_mark: ","`.'),
    (r",[0-9]{3}[.,]|,[0-9]{2},[0-9]{3}", 'For commas between thousands set `group_mark: ","`.'),
    (f"[0-9]{_SPACE}[0-9]{{3}}", 'For spaces between thousands set `group_mark: " "`.'),
    ("[0-9]['\u2019][0-9]{3}", 'For apostrophes between thousands set `group_mark: "\'"`.'),
    (_CURRENCY, "If all amounts are in one currency, give its sign as `currency`."),
    (r"\(.*[0-9].*\)", "If (5) means -5, set `negative: parentheses`."),
    ("[0-9] *-[^0-9]*$", "If 5- means -5, set `negative: trailing_minus`."),
    ("^[^0-9]*$", "If it stands for no value, list it under `nulls`."),
)  # fmt: skip


def plain_spelling(text: pa.Array, field: SourceField) -> pa.Array:
    """Rewrite numbers in the field's spelling as a sign, digits and a point. Other text is still no number."""
    if byte_range(text)[1] > ord("~"):
        text = pc.replace_substring(text, "\u2212", "-")
    if field.currency:
        text = _without_currency(text, field.currency)
    for style in field.negative or ():
        text = pc.replace_substring_regex(text, _NEGATIVES[style], r"-\1")
    if field.group_mark:
        text = _without_groups(text, _GROUP_MARKS[field.group_mark], field.decimal_mark or ".")
    if field.decimal_mark == ",":
        # A point that is left must not pass for the decimal mark.
        text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
    return text


def _without_currency(text: pa.Array, signs: tuple[str, ...]) -> pa.Array:
    sign = "|".join(map(re.escape, sorted(signs, key=len, reverse=True)))
    # The point of Rs.50 is no decimal mark, but that of $.50 is.
    amount = "[^.,].*" if any(each[-1].isalpha() for each in signs) else ".*"
    before, after = f"([-+(]?){_SPACE}*(?:{sign}){_SPACE}*({amount})", f"(.*?){_SPACE}*(?:{sign})([-)]?)"
    return pc.replace_substring_regex(text, f"^(?:{before}|{after})$", r"\1\2\3\4")


def _without_groups(text: pa.Array, mark: str, decimal_mark: str) -> pa.Array:
    # In threes, or in India's twos before the last three. Anything else, such as 1,23, is another file's decimal.
    thousands = f"(?:[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})*|[1-9][0-9]?(?:{mark}[0-9]{{2}})+){mark}[0-9]{{3}}"
    grouped = pc.match_substring_regex(text, f"^[+-]?{thousands}(?:[{decimal_mark}][0-9]*)?$")
    return pc.if_else(grouped, pc.replace_substring_regex(text, mark, ""), text)


def to_integer(text: pa.Array, field: SourceField) -> Converted:
    scale = field.scale or 0
    least, greatest = byte_range(text)
    if not scale and ord("0") <= least and greatest <= ord("9"):
        # On digits alone the cast is exact, or fails.
        with suppress(pa.ArrowInvalid):
            return Converted(text.cast(pa.int64()), [])
    plain, breaches = _within_scale(text, field)
    too_large = "The value does not fit in 64 bits. Correct it, or declare the field as text."
    plain, long = matching(plain, r"[+-]?0*[0-9]{0,19}(?:\..*)?", "integer_too_large", too_large)
    parts = pc.extract_regex(plain, r"^(?P<sign>-?)[+]?0*(?P<whole>[0-9]*)\.?(?P<fraction>[0-9]*)$")
    places = pc.utf8_slice_codeunits(pc.ascii_rpad(pc.struct_field(parts, "fraction"), scale, "0"), 0, scale)
    sign, whole = pc.struct_field(parts, "sign"), pc.struct_field(parts, "whole")
    wide = pc.binary_join_element_wise(sign, "0", whole, places, "").cast(pa.decimal128(38, 0))
    fits = pc.and_(pc.greater_equal(wide, Decimal(INT64_MIN)), pc.less_equal(wide, Decimal(INT64_MAX)))
    wide, large = keep(wide, fits, "integer_too_large", too_large)
    return Converted(wide.cast(pa.int64()), breaches + long + large)


def to_decimal(text: pa.Array, field: SourceField) -> Converted:
    scale = field.scale or 0
    plain, breaches = _within_scale(text, field)
    mend = f"It {decimals.too_large(scale)}. Correct it, lower the `scale`, or declare the field as text."
    digits = rf"[+-]?0*[0-9]{{0,{decimals.DECIMAL_DIGITS - scale}}}(?:\..*)?"
    plain, long = matching(plain, digits, "decimal_too_large", mend)
    return Converted(plain.cast(ARROW_TYPES[field.full_type]), breaches + long)


def _within_scale(text: pa.Array, field: SourceField) -> Converted:
    scale = field.scale or 0
    # Further zeros are refused: 1.000 is a thousand to half the world.
    fraction = f"[0-9]{{1,{scale}}}0{{0,{max(0, 2 - scale)}}}" if scale else "00?"
    pattern = rf"[+-]?(?:[0-9]+(?:\.{fraction})?|\.{fraction})"
    mend = (
        f"Write a number with at most {scale} decimal places, which is the field's `scale`."
        if scale
        else "Write a whole number; only .0 or .00 may follow. Amounts with decimals need the field's `scale`."
    )
    rule = "not_a_decimal" if field.type == "decimal" else "not_an_integer"
    plain, breaches = matching(plain_spelling(text, field), pattern, rule, mend)
    return Converted(plain, _with_hints(breaches, text))


def to_real(text: pa.Array, field: SourceField) -> Converted:
    mend = "Write a finite number."
    pattern = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
    plain, breaches = matching(plain_spelling(text, field), pattern, "not_a_number", mend)
    values = plain.cast(pa.float64())
    values, infinite = keep(values, pc.is_finite(values), "not_a_number", mend)
    return Converted(values, _with_hints(breaches, text) + infinite)


def _with_hints(breaches: list[Breach], text: pa.Array) -> list[Breach]:
    def hints(refused: pa.Array) -> list[str]:
        return [hint for pattern, hint in _HINTS if pc.match_substring_regex(refused, pattern).true_count]

    return [each._replace(mend=" ".join([each.mend, *hints(text.filter(each.rows))])) for each in breaches]
