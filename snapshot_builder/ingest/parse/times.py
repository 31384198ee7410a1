"""Exact conversion of text to dates, times without a zone and UTC instants."""

from contextlib import suppress
from datetime import datetime, time, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.engine.database import first_line
from snapshot_builder.ingest.parse.values import Converted, byte_range, convert_either, keep, matching
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.fields import EPOCH_UNITS, SourceField
from snapshot_builder.spec.model import literal
from snapshot_builder.spec.time import utc_offsets

# The pattern knows the calendar, so that whatever it passes can be cast without error.
_DAY_OF_YEAR = "(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31"
_LEAP_YEAR = "[1-9][0-9](?:0[48]|[2468][048]|[13579][26])|(?:[2468][048]|[13579][26])00"
DATE = f"(?:[1-9][0-9]{{3}}-(?:{_DAY_OF_YEAR})|(?:{_LEAP_YEAR})-02-29)"
_MINUTE = "(?:[01][0-9]|2[0-3]):[0-5][0-9]"
_UTC = rf"{DATE}T{_MINUTE}:[0-5][0-9](?:\.0+)?(?:Z|\+00(?::?00)?)"
_WALL_TIME = rf"{DATE}[T ]{_MINUTE}(?::[0-5][0-9](?:\.[0-9]+)?)?"
_OFFSET = "(?:Z|[+-](?:0[0-9]|1[0-4])(?::?[0-5][0-9])?)"
_TOO_FINE = (
    "Times are kept to the microsecond. To cut off finer digits, set the field's `nanoseconds: truncate`."
)
_INSTANT = pa.timestamp("us")
_YEAR_1000_NS, _YEAR_10000_NS = Decimal(-30_610_224_000 * 10**9), Decimal(253_402_300_800 * 10**9)


def to_date(text: pa.Array, field: SourceField) -> Converted:
    if field.format in (None, "iso8601"):
        mend = "Write a real date as YYYY-MM-DD, with no time of day, or set the field's `format`."
        values, breaches = matching(text, DATE, "not_a_date", mend)
    elif field.format in EPOCH_UNITS:
        values, breaches = _from_epoch(text, field, "not_a_date", EPOCH_UNITS["epoch_days"])
    else:
        values, breaches = _by_format(text, str(field.format), "not_a_date")
    return Converted(values.cast(pa.date32(), safe=False), breaches)


def to_datetime(text: pa.Array, field: SourceField) -> Converted:
    """Write times without a zone as PostgreSQL prints them, which sorts as the clock does."""
    if field.format in (None, "iso8601"):
        mend = (
            "Write a real time as YYYY-MM-DD HH:MM:SS, or set the field's `format`. Times with an offset need "
            "the type timestamp."
        )
        text, breaches = matching(text, f"{_WALL_TIME}|{DATE}", "not_a_datetime", mend)
        text, too_fine = _in_microseconds(text, field, "not_a_datetime")
        values, breaches = text.cast(_INSTANT), breaches + too_fine
    else:
        values, breaches = _by_format(text, str(field.format), "not_a_datetime")
    return Converted(pc.ascii_rtrim(pc.ascii_rtrim(values.cast(pa.string()), "0"), "."), breaches)


def to_timestamp(text: pa.Array, field: SourceField) -> Converted:
    if field.format is None:
        mend = (
            "Write a real instant in UTC as YYYY-MM-DDTHH:MM:SSZ. For other spellings set the field's "
            "`format` (iso8601, a unit such as epoch_ms, or a strptime format with `zone`) or its `nulls`."
        )
        if (instants := _if_all_plain_utc(text)) is not None:
            return Converted(instants, [])
        text, breaches = matching(text, _UTC, "not_a_timestamp", mend)
        seconds = pc.utf8_slice_codeunits(text, 0, len("2026-09-08T01:00:00"))
        return Converted(seconds.cast(_INSTANT), breaches)
    if field.format == "iso8601":
        return _from_iso_8601(text, field)
    if field.format in EPOCH_UNITS:
        return _from_epoch(text, field, "not_a_timestamp", EPOCH_UNITS["epoch_us"])
    values, breaches = _by_format(text, field.format, "not_a_timestamp")
    values, unclear = _to_utc(values, field) if field.has_local_times else (values, [])
    return Converted(values, breaches + unclear)


def _if_all_plain_utc(text: pa.Array) -> pa.Array | None:
    """Spare a sound column the pattern. With 20 characters, no space and a Z, Arrow's cast is as strict."""
    lengths = pc.min_max(pc.binary_length(text)).as_py()
    if (
        lengths != {"min": 20, "max": 20}
        or byte_range(text)[0] <= ord(" ")
        or pc.ends_with(text, "Z").false_count
    ):
        return None
    with suppress(pa.ArrowInvalid):
        if not pc.starts_with(text, "0").true_count:
            return text.cast(pa.timestamp("us", "UTC")).cast(_INSTANT)
    return None


def _from_iso_8601(text: pa.Array, field: SourceField) -> Converted:
    def local(text: pa.Array) -> Converted:
        if field.zone:
            return _to_utc(text.cast(_INSTANT), field)
        mend = "This is a local time, with no offset. Say which zone it means in the field's `zone`, such as UTC."
        return keep(pa.nulls(len(text), _INSTANT), pc.is_null(text), "not_a_timestamp", mend)

    mend = "Write a real ISO 8601 time, such as 2026-09-08T01:00:00Z, or change the field's `format`."
    text, breaches = matching(text, f"{_WALL_TIME}{_OFFSET}?", "not_a_timestamp", mend)
    text, too_fine = _in_microseconds(text, field, "not_a_timestamp")
    is_local = pc.match_substring_regex(text, "[T ][0-9:.]+$")
    values, unclear = convert_either(text, is_local, local, _with_offset)
    return Converted(values, breaches + too_fine + unclear)


def _in_microseconds(text: pa.Array, field: SourceField, rule: str) -> Converted:
    if (pc.max(pc.binary_length(text)).as_py() or 0) <= len("2026-09-08T01:00:00.000000"):
        return Converted(text, [])
    exact = pc.invert(pc.match_substring_regex(text, r"\.[0-9]{6}0*[1-9]"))
    text, breaches = (text, []) if field.nanoseconds else keep(text, exact, rule, _TOO_FINE)
    return Converted(pc.replace_substring_regex(text, r"(\.[0-9]{6})[0-9]+", r"\1"), breaches)


def _with_offset(text: pa.Array) -> Converted:
    return Converted(text.cast(pa.timestamp("us", "UTC")).cast(_INSTANT), [])


def _from_epoch(text: pa.Array, field: SourceField, rule: str, step_ns: int) -> Converted:
    format = str(field.format)
    finest = "day" if step_ns == EPOCH_UNITS["epoch_days"] else "microsecond"
    mend = (
        f"Write a count in the unit {format} that is a whole {finest} between the years 1000 and 9999, or "
        "change the field's `format`."
    )
    mend += f" {_TOO_FINE}" if field.type == "timestamp" else ""
    text, breaches = matching(text, r"-?[0-9]{1,21}(?:\.[0-9]{1,9})?", rule, mend)
    exact_ns = pc.multiply(text.cast(pa.decimal256(30, 9)), Decimal(EPOCH_UNITS[format]))
    steps = pc.divide(exact_ns, Decimal(step_ns))
    steps = pc.floor(steps) if field.nanoseconds else steps
    in_range = pc.and_(pc.greater_equal(exact_ns, _YEAR_1000_NS), pc.less(exact_ns, _YEAR_10000_NS))
    steps, inexact = keep(steps, pc.and_(in_range, pc.equal(steps, pc.trunc(steps))), rule, mend)
    return Converted(pc.multiply(steps.cast(pa.int64()), step_ns // 1000).cast(_INSTANT), breaches + inexact)


def _by_format(text: pa.Array, format: str, rule: str) -> Converted:
    # Arrow's strptime takes 30 February. DuckDB's does not, but it takes the word "epoch" and the year 10.
    distinct = pc.unique(text)
    with duckdb.cursor() as cursor:
        cursor.register("texts", pa.table({"text": distinct}))
        try:
            parsed = cursor.sql(
                f"SELECT text, make_timestamp(epoch_us(try_strptime(text, {literal(format)}))) AS value "
                "FROM texts WHERE regexp_matches(text, '[0-9]') AND year(value) BETWEEN 1000 AND 9999"
            ).to_arrow_table()
        except duckdb.InvalidInputException as error:
            raise Invalid(
                "bad_contract", f"The time format {format!r} is wrong: {first_line(error)}"
            ) from None
    values = parsed["value"].combine_chunks().take(pc.index_in(text, parsed["text"].combine_chunks()))
    mend = f"Write a real date or time in the format {format}, or change the field's `format`."
    return keep(values, pc.or_(pc.is_valid(values), pc.is_null(text)), rule, mend)


def _to_utc(wall_times: pa.Array, field: SourceField) -> Converted:
    zone = str(field.zone)

    def changes_clocks(day: datetime) -> bool:
        return len({*utc_offsets(day, zone), *utc_offsets(datetime.combine(day, time.max), zone)}) > 1

    # The zone is asked once per day, and once per distinct time only on the days when the clocks change.
    days = pc.floor_temporal(wall_times, unit="day")
    changing = [day for day in pc.unique(days).drop_null().to_pylist() if changes_clocks(day)]
    probes = pc.dictionary_encode(pc.if_else(pc.is_in(days, pa.array(changing, _INSTANT)), wall_times, days))
    offsets = [utc_offsets(probe, zone) for probe in probes.dictionary.to_pylist()]

    def spread(per_probe: list[timedelta] | list[bool], type: pa.DataType) -> pa.Array:
        return pa.array(per_probe, type).take(probes.indices)

    def chosen(before: timedelta, after: timedelta) -> timedelta:
        meant = field.when_repeated if before > after else field.when_skipped
        return max(before, after) if meant == "earlier" else min(before, after)

    values = pc.subtract(wall_times, spread([chosen(*pair) for pair in offsets], pa.duration("us")))
    breaches = []
    for setting, rule, happens, clear in (
        ("when_repeated", "local_time_repeated", "twice", [before <= after for before, after in offsets]),
        ("when_skipped", "local_time_skipped", "never", [before >= after for before, after in offsets]),
    ):
        if getattr(field, setting) is None:
            mend = (
                f"In {zone} this time occurs {happens}, because the clocks change. Correct it, or set the "
                f"field's `{setting}` to earlier or later."
            )
            values, unclear = keep(values, spread(clear, pa.bool_()), rule, mend)
            breaches += unclear
    return Converted(values, breaches)
