"""Fitting the cells that a file has typed to a field: as text that loses nothing, or not at all."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.ingest.parse import change_values, sheet_numbers
from snapshot_builder.ingest.parse.floats import float_breaches
from snapshot_builder.ingest.parse.values import Breach
from snapshot_builder.ingest.readers import kinds
from snapshot_builder.ingest.readers.columns import Cell, from_cells
from snapshot_builder.spec.fields import TIME_TYPES, SourceField


class Fitted(NamedTuple):
    text: pa.Array
    # The rows in the standard spelling of a number or time, to which the field's own spelling does not apply.
    standard: pa.Array
    breaches: list[Breach]


def fit(text: pa.Array, cell_kinds: pa.Array, field: SourceField) -> Fitted:
    fitted = Fitted(text, pa.repeat(False, len(text)), [])
    for kind in pc.unique(cell_kinds).drop_null().to_pylist():
        rows = pc.fill_null(pc.equal(cell_kinds, kind), False)
        if not rows.false_count:
            return _fit_kind(text, kind, field)
        own = _fit_kind(pc.if_else(rows, text, None), kind, field)
        fitted = Fitted(
            pc.if_else(rows, own.text, fitted.text),
            pc.if_else(rows, own.standard, fitted.standard),
            fitted.breaches + own.breaches,
        )
    return fitted


def _fit_kind(text: pa.Array, kind: str, field: SourceField) -> Fitted:
    word, _, number_format = kind.partition(":")
    # A number in a field of times is not a time yet: the field's format says what it means.
    as_number = pa.repeat(field.type not in TIME_TYPES, len(text))
    match word:
        case kinds.NUMBER:
            return Fitted(text, as_number, [])
        case kinds.FLOAT16 | kinds.FLOAT32 | kinds.FLOAT64:
            return Fitted(text, as_number, float_breaches(text, kind, field))
        case kinds.SHEET_TIME if field.type == "text":
            # Excel makes dates of codes such as 1-2 and MAR1. A time of day has no other type than text.
            is_clock = pc.match_substring_regex(text, r"^\d\d:\d\d:\d\d(?:\.\d+)?$")
            return Fitted(text, as_number, [sheet_numbers.NOT_TEXT.at(pc.invert(is_clock))])
        case kinds.TIME | kinds.SHEET_TIME:
            return Fitted(_time_text(text, field), pc.match_substring_regex(text, "^[0-9]{4}-"), [])
        case kinds.SHEET_NUMBER:
            return _fit_each(text, partial(sheet_numbers.read, number_format=number_format), field)
        case kinds.CHANGE_STRING | kinds.CHANGE_BYTES | kinds.SCHEMALESS_STRING if (
            change_values.is_text_as_sent(kind, field)
        ):
            return Fitted(pc.if_else(pc.equal(text, ""), None, text) if field.trims else text, as_number, [])
        case kinds.CHANGE_STRING | kinds.CHANGE_BYTES | kinds.SCHEMALESS_STRING | kinds.SCHEMALESS_NUMBER:
            return _fit_each(text, partial(change_values.read, kind=kind), field)
    raise ValueError(f"{kind!r} is not a kind of cell")


def _fit_each(text: pa.Array, read: Callable[[str, SourceField], Cell], field: SourceField) -> Fitted:
    """Turn each distinct text into a cell of a simpler kind, and fit that."""
    distinct = pc.dictionary_encode(text)
    column = from_cells([read(each, field) for each in distinct.dictionary.to_pylist()])
    own = fit(column.text, column.kinds, field)
    breaches = [
        breach._replace(rows=pc.fill_null(breach.rows.take(distinct.indices), False))
        for breach in (*column.breaches, *own.breaches)
    ]
    return Fitted(own.text.take(distinct.indices), own.standard.take(distinct.indices), breaches)


def _time_text(text: pa.Array, field: SourceField) -> pa.Array:
    """A date is its local midnight, and a local midnight is its date."""
    if field.type == "timestamp":
        return pc.replace_substring_regex(text, r"^(\d{4}-\d\d-\d\d)$", r"\1T00:00:00")
    if field.type == "date":
        return pc.replace_substring_regex(text, r"[T ]00:00:00(?:\.0+)?$", "")
    return text
