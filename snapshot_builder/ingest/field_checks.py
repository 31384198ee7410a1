"""The one set of checks that the rows of every file format go through."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.ingest import times, values
from snapshot_builder.ingest.batches import TextBatch, byte_range
from snapshot_builder.ingest.values import Breach, Converted, Converter, keep
from snapshot_builder.spec.errors import listing
from snapshot_builder.spec.fields import SourceField
from snapshot_builder.spec.sources import Source

CONVERTERS: dict[str, Converter] = {
    "text": values.to_text,
    "integer": values.to_integer,
    "real": values.to_real,
    "boolean": values.to_boolean,
    "date": times.to_date,
    "timestamp": times.to_timestamp,
}


class CheckedBatch(NamedTuple):
    fields: dict[str, pa.Array]
    breaches: list[tuple[str, Breach]]


def check_batch(batch: TextBatch, source: Source, now: datetime) -> CheckedBatch:
    """Type every field, and say which rows break which rules."""
    absent = pa.nulls(len(batch.lines), pa.string())
    texts = {name: _tidy(batch.fields.get(name, absent), field) for name, field in source.fields.items()}
    type_indexes = pc.index_in(texts[source.type], pa.array(list(source.types))) if source.type else None
    checked = CheckedBatch({}, [])
    for name, field in source.fields.items():
        typed, breaches = CONVERTERS[field.type](texts[name], field)
        for good, rule, mend in _conditions(typed, field):
            typed, broken = keep(typed, good, rule, mend)
            breaches += broken
        if name == source.time:
            typed, future = _not_in_the_future(typed, now)
            breaches += future
        if name == source.type:
            mend = f"The contract's `types` are {listing(source.types, 20)}."
            known = pc.or_(pc.is_valid(type_indexes), pc.is_null(typed))
            breaches += keep(typed, known, "unknown_event_type", mend).breaches
        breaches += _presence(name, texts[name], source, type_indexes)
        checked.fields[name] = typed
        checked.breaches.extend((name, breach) for breach in breaches if breach.rows.true_count)
    return checked


def _tidy(text: pa.Array, field: SourceField) -> pa.Array:
    least, greatest = byte_range(text)
    padded = (field.trim or field.type != "text") and (least <= ord(" ") or greatest > ord("~"))
    if padded:
        text = pc.utf8_trim_whitespace(text)
    if padded or field.nulls:
        text = pc.if_else(pc.is_in(text, pa.array(["", *field.nulls])), None, text)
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


def _not_in_the_future(instants: pa.Array, now: datetime) -> Converted:
    past = pc.less_equal(instants, now.astimezone(UTC).replace(tzinfo=None))
    return keep(
        instants, past, "in_the_future", "An event cannot have happened yet. Check its year and zone."
    )


def _presence(name: str, text: pa.Array, source: Source, type_indexes: pa.Array | None) -> Iterator[Breach]:
    incomplete = "The data is incomplete: this event needs the value, and unknown is never taken as zero."
    if source.always_required(name):
        yield Breach(
            "missing_value", pc.is_null(text), f"{incomplete} Fill it in, or make the field `optional`."
        )
    elif name in source.typed_fields:
        kinds = source.types.values()
        needs = pa.array([name in kind.required for kind in kinds]).take(type_indexes)
        may_have = pa.array([name in kind.required + kind.optional for kind in kinds]).take(type_indexes)
        yield Breach("missing_value", pc.and_(needs, pc.is_null(text)), f"{incomplete} Fill it in.")
        yield Breach(
            "unexpected_value",
            pc.and_not(pc.is_valid(text), may_have),
            "This type of event has no such field. Empty it, or list the field for the type under `types`.",
        )
