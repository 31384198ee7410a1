"""From checked rows to stored events: ids of several fields, and one event for each of a row's times."""

from collections.abc import Mapping
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.engine.event_log import LINE, OFFENDS
from snapshot_builder.ingest.parse.values import Breach
from snapshot_builder.spec.sources import (
    CHANGE_ID,
    CHANGE_TIME,
    EVENT_ID,
    EVENT_TIME,
    EVENT_TYPE,
    LOG_POSITION,
    ROW_ID,
    Source,
)

Columns = Mapping[str, pa.Array]


def as_events(source: Source, rows: Columns, schema: pa.Schema) -> pa.Table:
    """`rows` holds the checked fields, LINE and OFFENDS."""
    if source.kind == "changes":
        # Time first, so that the ids of different files seldom share a range.
        parts = [
            rows[CHANGE_TIME],
            pc.fill_null(rows[LOG_POSITION], ""),
            *(rows[name] for name in source.entity),
        ]
        rows = {**rows, CHANGE_ID: _joined(parts)}
    if isinstance(source.id, tuple):
        rows = {**rows, ROW_ID: _joined([rows[name] for name in source.id])}
    if not source.times:
        return pa.table([rows[name] for name in schema.names], schema=schema)
    return pa.concat_tables(_events_at(source, name, rows, schema) for name in source.times)


def _events_at(source: Source, type_name: str, rows: Columns, schema: pa.Schema) -> pa.Table:
    moment, count = source.times[type_name], len(rows[LINE])
    known = {*source.entity, *source.key, *moment.required, *moment.optional, LINE, OFFENDS}
    kind = pa.repeat(type_name, count)
    event = {name: rows[name] for name in known} | {
        EVENT_ID: _joined([*(rows[name] for name in source.row_key), kind]),
        EVENT_TYPE: kind,
        EVENT_TIME: rows[moment.at],
    }
    columns = [event[field.name] if field.name in event else pa.nulls(count, field.type) for field in schema]
    # An offending row with no time at all is kept once, so that the file's refusal waits for it.
    untimed = pc.and_not(rows[OFFENDS], _has_a_time(source, rows))
    first = type_name == next(iter(source.times))
    happened = pc.is_valid(rows[moment.at])
    return pa.table(columns, schema=schema).filter(pc.or_(happened, untimed) if first else happened)


def breaches_of_times(source: Source, rows: Columns, already_offending: pa.Array) -> list[tuple[str, Breach]]:
    """Check what only a row with several times can get wrong."""
    found = [
        (name, "missing_value", pc.and_(pc.is_valid(rows[moment.at]), pc.is_null(rows[name])),
         f"The data is incomplete: a row with {moment.at} needs this value. Fill it in.")
        for moment in source.times.values()
        for name in moment.required
    ]  # fmt: skip
    for moment in list(source.times.values())[:1]:
        found.append(
            (moment.at, "missing_value", pc.invert(_has_a_time(source, rows)), "The row has no time at all.")
        )
    breaches = [
        (name, Breach(rule, pc.and_not(bad, already_offending), mend)) for name, rule, bad, mend in found
    ]
    return [(name, breach) for name, breach in breaches if breach.rows.true_count]


def _has_a_time(source: Source, rows: Columns) -> pa.Array:
    return reduce(pc.or_, (pc.is_valid(rows[moment.at]) for moment in source.times.values()))


def _joined(parts: list[pa.Array]) -> pa.Array:
    escaped = (
        pc.replace_substring(pc.replace_substring(p.cast(pa.string()), "%", "%25"), "/", "%2F") for p in parts
    )
    return pc.binary_join_element_wise(*escaped, "/")
