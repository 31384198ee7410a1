"""Exact conversion of text to typed values. Text is matched first, because casts round and guess."""

from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.spec.fields import SourceField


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


def to_boolean(text: pa.Array, field: SourceField) -> Converted:
    mend = "Write true or false, yes or no, or 1 or 0."
    text, breaches = matching(text, "(?i)true|false|t|f|yes|no|y|n|1|0", "not_a_boolean", mend)
    return Converted(pc.match_substring_regex(text, "^[tTyY1]"), breaches)
