"""The one set of checks that the rows of every file format go through."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import reduce
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.ingest.parse import change_values, numbers, times, values
from snapshot_builder.ingest.parse.fitting import Fitted, fit
from snapshot_builder.ingest.parse.values import (
    Breach,
    Converted,
    Converter,
    byte_range,
    convert_either,
    keep,
)
from snapshot_builder.ingest.readers.batches import TextBatch
from snapshot_builder.ingest.readers.footers import FOOTER_HINT
from snapshot_builder.spec.errors import listing
from snapshot_builder.spec.fields import SourceField
from snapshot_builder.spec.sources import OPERATION, UNAVAILABLE, ChangesAsRead, Source

CONVERTERS: dict[str, Converter] = {
    "text": values.to_text,
    "integer": numbers.to_integer,
    "decimal": numbers.to_decimal,
    "real": numbers.to_real,
    "boolean": values.to_boolean,
    "date": times.to_date,
    "datetime": times.to_datetime,
    "timestamp": times.to_timestamp,
}
_LONGEST_FOOTER = 10
_INCOMPLETE = "The data is incomplete: this event needs the value, and unknown is never taken as zero."


class CheckedBatch(NamedTuple):
    fields: dict[str, pa.Array]
    # A `missing_column` is among them even if the batch has no rows.
    breaches: list[tuple[str, Breach]]


def check_batch(batch: TextBatch, source: Source, now: datetime) -> CheckedBatch:
    """Type every field, and say which rows break which rules."""
    absent = pa.nulls(len(batch.lines), pa.string())
    cells = {name: batch.fields.get(name, absent) for name in source.fields}
    fitted = {
        name: fit(cells[name], batch.kinds[name], field)
        for name, field in source.fields.items()
        if name in batch.kinds
    }
    texts = {
        name: tidy(fitted[name].text if name in fitted else cells[name], field)
        for name, field in source.fields.items()
    }
    if isinstance(source, ChangesAsRead):
        texts[UNAVAILABLE] = change_values.unavailable_fields(texts[UNAVAILABLE], source)
    type_indexes = pc.index_in(texts[source.type], pa.array(list(source.types))) if source.type else None
    # Uniting these bitmaps is far cheaper than a look-up for each row of each field.
    of_type = {kind: pc.equal(type_indexes, index) for index, kind in enumerate(source.types)}
    checked = CheckedBatch({}, [])
    for name, field in source.fields.items():
        flaws = [breach for flawed, breach in batch.breaches if flawed == name]
        flaws += fitted[name].breaches if name in fitted else []
        sound = reduce(lambda text, flaw: pc.if_else(flaw.rows, None, text), flaws, texts[name])
        typed, breaches = _convert(sound, fitted.get(name), field)
        breaches += flaws
        for good, rule, mend in _conditions(typed, field):
            typed, broken = keep(typed, good, rule, mend)
            breaches += broken
        if name == source.time:
            typed, future = not_in_the_future(typed, now)
            breaches += future
        if name == source.type:
            mend = f"The contract's `types` are {listing(source.types, 20)}."
            known = pc.or_(pc.is_valid(type_indexes), pc.is_null(typed))
            breaches += keep(typed, known, "unknown_event_type", mend).breaches
        if batch.headers and name not in batch.fields and source.always_required(name):
            checked.breaches.append((name, _missing_column(field.header or name, pc.is_null(absent))))
        else:
            breaches += _presence(name, texts, source, of_type)
        checked.fields[name] = typed
        found = [breach for breach in breaches if breach.rows.true_count]
        checked.breaches.extend((name, _with_footer_hint(breach, texts[name], source)) for breach in found)
    return checked


def _with_footer_hint(breach: Breach, text: pa.Array, source: Source) -> Breach:
    """Name the setting if only the last few rows lack a value, or have a word for one."""
    count, last = breach.rows.true_count, text[-1].as_py()
    at_the_end = count <= _LONGEST_FOOTER and breach.rows[-count:].true_count == count
    if at_the_end and (last is None or last[:1].isalpha()) and not isinstance(source, ChangesAsRead):
        return breach._replace(mend=f"{breach.mend} {FOOTER_HINT}")
    return breach


def _convert(text: pa.Array, fitted: Fitted | None, field: SourceField) -> Converted:
    convert = CONVERTERS[field.type]
    if fitted is None or field.type in ("text", "boolean"):
        return convert(text, field)
    standard = field.model_copy(update={"format": "iso8601", **numbers.NO_SPELLING})
    return convert_either(
        text, fitted.standard, lambda own: convert(own, standard), lambda own: convert(own, field)
    )


def tidy(text: pa.Array, field: SourceField) -> pa.Array:
    """Trim text, and make the field's spellings of no value NULL."""
    least, greatest = byte_range(text)
    padded = field.trims and (least <= ord(" ") or greatest > ord("~"))
    if padded:
        text = pc.utf8_trim_whitespace(text)
    if padded or field.nulls:
        text = pc.if_else(
            pc.is_in(text, pa.array([*field.nulls, *([""] if field.trims else [])])), None, text
        )
    return text


def _conditions(typed: pa.Array, field: SourceField) -> Iterator[tuple[pa.Array, str, str]]:
    if field.type == "text" and byte_range(typed)[0] == 0:
        # SQLite's text functions stop at a NUL, so such a value would be read in two ways.
        yield pc.invert(pc.match_substring(typed, "\0")), "nul_character", "Remove the NUL character."
    if field.values is not None:
        allowed = pc.or_(pc.is_in(typed, pa.array(field.values, pa.string())), pc.is_null(typed))
        yield allowed, "value_not_allowed", f"The field's `values` are {listing(field.values, 20)}."
    if field.min is not None:
        yield pc.greater_equal(typed, field.min), "below_minimum", f"The field's `min` is {field.min}."
    if field.max is not None:
        yield pc.less_equal(typed, field.max), "above_maximum", f"The field's `max` is {field.max}."


def not_in_the_future(instants: pa.Array, now: datetime) -> Converted:
    past = pc.less_equal(instants, now.astimezone(UTC).replace(tzinfo=None))
    return keep(
        instants, past, "in_the_future", "An event cannot have happened yet. Check its year and zone."
    )


def _missing_value(rows: pa.Array) -> Breach:
    return Breach("missing_value", rows, f"{_INCOMPLETE} Fill it in, or make the field `optional`.")


def _missing_column(header: str, rows: pa.Array) -> Breach:
    return Breach(
        "missing_column", rows, f"The file has no column {header}, and every event needs it. Add it."
    )


def _presence(
    name: str, texts: dict[str, pa.Array], source: Source, of_type: dict[str, pa.Array]
) -> Iterator[Breach]:
    text = texts[name]
    if source.always_required(name):
        yield _missing_value(pc.is_null(text))
    elif isinstance(source, ChangesAsRead) and name in source.needed:
        stated = change_values.states(name, texts[OPERATION], texts[UNAVAILABLE])
        yield _missing_value(pc.and_(stated, pc.is_null(text)))
    elif name in source.typed_fields:
        kinds = source.types.items()
        may_have = reduce(pc.or_, (of_type[n] for n, kind in kinds if name in kind.required + kind.optional))
        if needing := [of_type[n] for n, kind in kinds if name in kind.required]:
            lacking = pc.and_(reduce(pc.or_, needing), pc.is_null(text))
            yield Breach("missing_value", lacking, f"{_INCOMPLETE} Fill it in.")
        yield Breach(
            "unexpected_value",
            pc.and_not(pc.is_valid(text), may_have),
            "This type of event has no such field. Empty it, or list the field for the type under `types`.",
        )
