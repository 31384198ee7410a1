"""Exact conversion of text to typed values. Text is matched first, because casts round and guess."""

from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.spec.fields import SourceField
from snapshot_builder.spec.model import INT64_MAX, INT64_MIN


class Breach(NamedTuple):
    """The rows of a column that break one rule."""

    rule: str
    rows: pa.Array
    mend: str


class Converted(NamedTuple):
    """Typed values, NULL where the text is missing or breaks a rule."""

    values: pa.Array
    breaches: list[Breach]


Converter = Callable[[pa.Array, SourceField], Converted]


def byte_range(text: pa.Array) -> tuple[int, int]:
    """Return bounds on the bytes of a text array. This is far cheaper than any search of its values."""
    data = text.buffers()[2]
    if data is None or not data.size:
        return ord("0"), ord("0")
    bounds = pc.min_max(pa.Array.from_buffers(pa.uint8(), data.size, [None, data])).as_py()
    return bounds["min"], bounds["max"]


def keep(values: pa.Array, good: pa.Array, rule: str, mend: str) -> Converted:
    """Blank the values for which `good` is false, as breaches of a rule."""
    if not good.false_count:
        return Converted(values, [])
    bad = pc.fill_null(pc.invert(good), False)
    return Converted(pc.if_else(bad, None, values), [Breach(rule, bad, mend)])


def matching(text: pa.Array, pattern: str, rule: str, mend: str) -> Converted:
    return keep(text, pc.match_substring_regex(text, f"^(?:{pattern})$"), rule, mend)


def convert_either(
    text: pa.Array,
    rows: pa.Array,
    these: Callable[[pa.Array], Converted],
    others: Callable[[pa.Array], Converted],
) -> Converted:
    """Convert the chosen rows in one way and the rest in another."""
    rows = pc.fill_null(rows, False)
    if not rows.true_count:
        return others(text)
    chosen, rest = these(pc.if_else(rows, text, None)), others(pc.if_else(rows, None, text))
    return Converted(pc.if_else(rows, chosen.values, rest.values), chosen.breaches + rest.breaches)


def to_text(text: pa.Array, field: SourceField) -> Converted:
    return Converted(text, [])


def to_integer(text: pa.Array, field: SourceField) -> Converted:
    scale = field.scale or 0
    least, greatest = byte_range(text)
    if not scale and ord("0") <= least and greatest <= ord("9"):
        # On digits alone the cast is exact, or fails.
        with suppress(pa.ArrowInvalid):
            return Converted(text.cast(pa.int64()), [])
    # Further zeros are refused: 1.000 is a thousand to half the world.
    fraction = f"[0-9]{{1,{scale}}}0{{0,{max(0, 2 - scale)}}}" if scale else "00?"
    mark = f"[{field.decimal_mark or '.'}]"
    pattern = f"[+-]?(?:[0-9]+(?:{mark}{fraction})?|{mark}{fraction})"
    text, breaches = matching(text, pattern, "not_an_integer", _integer_mend(field))
    too_large = "The value does not fit in 64 bits. Correct it, or declare the field as text."
    text, long = matching(text, "[+-]?0*[0-9]{0,19}(?:[.,].*)?", "integer_too_large", too_large)
    parts = pc.extract_regex(text, "^(?P<sign>-?)[+]?0*(?P<whole>[0-9]*)[.,]?(?P<fraction>[0-9]*)$")
    places = pc.utf8_slice_codeunits(pc.ascii_rpad(pc.struct_field(parts, "fraction"), scale, "0"), 0, scale)
    sign, whole = pc.struct_field(parts, "sign"), pc.struct_field(parts, "whole")
    wide = pc.binary_join_element_wise(sign, "0", whole, places, "").cast(pa.decimal128(38, 0))
    fits = pc.and_(pc.greater_equal(wide, Decimal(INT64_MIN)), pc.less_equal(wide, Decimal(INT64_MAX)))
    wide, large = keep(wide, fits, "integer_too_large", too_large)
    return Converted(wide.cast(pa.int64()), breaches + long + large)


def _integer_mend(field: SourceField) -> str:
    if field.scale:
        return (
            f"Write a plain number with at most {field.scale} decimal places and no thousands separator. "
            "The field's `scale`, `decimal_mark` and `nulls` settings allow other spellings."
        )
    return (
        "Write a whole number in plain digits; only .0 or .00 may follow. For amounts with decimals set the "
        "field's `scale`, and for spellings of no value its `nulls`."
    )


def to_real(text: pa.Array, field: SourceField) -> Converted:
    mark = f"[{field.decimal_mark or '.'}]"
    mend = "Write a finite number with no thousands separator, or set the field's `decimal_mark` or `nulls`."
    pattern = f"[+-]?(?:[0-9]+{mark}?[0-9]*|{mark}[0-9]+)(?:[eE][+-]?[0-9]+)?"
    text, breaches = matching(text, pattern, "not_a_number", mend)
    values = pc.replace_substring(text, ",", ".").cast(pa.float64())
    values, infinite = keep(values, pc.is_finite(values), "not_a_number", mend)
    return Converted(values, breaches + infinite)


def to_boolean(text: pa.Array, field: SourceField) -> Converted:
    mend = "Write true or false, yes or no, or 1 or 0."
    text, breaches = matching(text, "(?i)true|false|t|f|yes|no|y|n|1|0", "not_a_boolean", mend)
    return Converted(pc.match_substring_regex(text, "^[tTyY1]"), breaches)
