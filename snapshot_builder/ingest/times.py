"""Exact conversion of text to dates and UTC instants."""

from datetime import datetime, time, timedelta

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.engine.database import first_line
from snapshot_builder.ingest.values import Converted, keep, matching
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.fields import SourceField
from snapshot_builder.spec.model import literal
from snapshot_builder.spec.time import utc_offsets

# The pattern knows the calendar, so that whatever it passes can be cast without error.
_DAY_OF_YEAR = "(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31"
_LEAP_YEAR = "[1-9][0-9](?:0[48]|[2468][048]|[13579][26])|(?:[2468][048]|[13579][26])00"
DATE = f"(?:[1-9][0-9]{{3}}-(?:{_DAY_OF_YEAR})|(?:{_LEAP_YEAR})-02-29)"
_MINUTE = "(?:[01][0-9]|2[0-3]):[0-5][0-9]"
_UTC = f"{DATE}T{_MINUTE}:[0-5][0-9]Z"
_ISO_8601 = (
    rf"{DATE}[T ]{_MINUTE}(?::[0-5][0-9](?:\.[0-9]{{1,6}})?)?(?:Z|[+-](?:0[0-9]|1[0-4])(?::?[0-5][0-9])?)"
)
_INSTANT = pa.timestamp("us")


def to_date(text: pa.Array, field: SourceField) -> Converted:
    if field.format in (None, "iso8601"):
        mend = "Write a real date as YYYY-MM-DD, or set the field's `format`."
        values, breaches = matching(text, DATE, "not_a_date", mend)
    else:
        values, breaches = _by_format(text, str(field.format), "not_a_date")
    return Converted(values.cast(pa.date32(), safe=False), breaches)


def to_timestamp(text: pa.Array, field: SourceField) -> Converted:
    if field.format is None:
        pattern = _UTC
        mend = (
            "Write a real instant in UTC as YYYY-MM-DDTHH:MM:SSZ. For other spellings set the field's "
            "`format` (iso8601, or a strptime format with `zone`) or its `nulls`."
        )
    elif field.format == "iso8601":
        pattern, mend = _ISO_8601, "Write a real ISO 8601 time with Z or an offset, to microseconds at most."
    else:
        values, breaches = _by_format(text, field.format, "not_a_timestamp")
        values, unclear = _to_utc(values, field) if field.zone else (values, [])
        return Converted(values, breaches + unclear)
    text, breaches = matching(text, pattern, "not_a_timestamp", mend)
    return Converted(text.cast(pa.timestamp("us", "UTC")).cast(_INSTANT), breaches)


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
