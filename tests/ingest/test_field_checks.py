import re
from datetime import UTC, date, datetime, timedelta
from fractions import Fraction
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from snapshot_builder.ingest.parse.field_checks import CONVERTERS
from snapshot_builder.spec.fields import SourceField


def read(texts, **settings):
    """Return each text's value, or the name of the rule that it breaks."""
    field = SourceField(**settings)
    values, breaches = CONVERTERS[field.type](pa.array(texts, pa.string()), field)
    results = values.to_pylist()
    for breach in breaches:
        for index, broken in enumerate(breach.rows.to_pylist()):
            if broken:
                assert results[index] is None
                results[index] = breach.rule
    return results


def utc(text):
    return datetime.fromisoformat(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[(text, 3) for text in ("3", "3.0", "3.00", "+3", "003")],
        ("-0", 0),
        ("9223372036854775807", 2**63 - 1),
        ("-9223372036854775808", -(2**63)),
        *[(text, "integer_too_large") for text in ("9223372036854775808", "-9223372036854775809", "1" * 60)],
        *[
            (text, "not_an_integer")
            for text in (
                "1.5",
                "1.000",
                "0x3",
                "true",
                "1e3",
                "1,000",
                "1_000",
                "3.",
                "٣",
                "3\n4",
                "-",
                "NaN",
            )
        ],
    ],
)
def test_integers_are_exact(text, expected):
    assert read([text, None], type="integer") == [expected, None]


@pytest.mark.heavy
@given(
    st.lists(st.from_regex(r"[+-]?[0-9]{0,20}(\.[0-9]{1,5})?", fullmatch=True).filter(bool)),
    st.integers(1, 4),
)
@example(["2.55", "0.1", ".5", "-0.01", "2.550", "92233720368547758.07", "92233720368547758.08"], 2)
def test_scaled_decimals_equal_exact_fractions(texts, scale):
    def expected(text):
        if not re.search("[0-9]", text):
            return "not_an_integer"
        value = Fraction(text) * 10**scale
        if value.denominator != 1 or len(text.partition(".")[2]) > max(scale, 2):
            return "not_an_integer"
        return int(value) if -(2**63) <= value < 2**63 else "integer_too_large"

    assert read(texts, type="integer", scale=scale) == list(map(expected, texts))


def test_a_decimal_comma_is_a_setting():
    assert read(["2,55", "2.55"], type="integer", scale=2, decimal_mark=",") == [255, "not_an_integer"]
    assert read(["2,5", "2.5"], type="real", decimal_mark=",") == [2.5, "not_a_number"]


def test_reals_are_finite_and_booleans_are_spelt_out():
    assert read(["1e3", "+.5", "nan", "inf", "1e999"], type="real") == [1000.0, 0.5, *["not_a_number"] * 3]
    assert read(["TRUE", "no", "1", "2"], type="boolean") == [True, False, True, "not_a_boolean"]


def test_the_date_pattern_is_the_calendar():
    days = [
        (y, m, d)
        for y in (1000, 1600, 1900, 2000, 2023, 2024, 2100, 9996)
        for m in range(14)
        for d in range(33)
    ]

    def expected(day):
        try:
            return date(*day)
        except ValueError:
            return "not_a_date"

    assert read([f"{y}-{m:02}-{d:02}" for y, m, d in days], type="date") == list(map(expected, days))


@pytest.mark.parametrize(
    "text",
    [
        "2026-9-8T1:0:0Z",
        "2026-09-08T01:00:00+08:00",
        "2026-09-08T01:00:00",
        "2026-09-08 01:00:00Z",
        "2026-09-08T01:00:00.5Z",
        "2026-09-08T24:00:00Z",
        "2026-09-08T23:59:60Z",
        "2026-02-29T00:00:00Z",
        "2026-09-08",
    ],
)
def test_only_fixed_width_utc_is_a_timestamp_by_default(text):
    assert read([text, "2024-02-29T23:59:59Z"], type="timestamp") == [
        "not_a_timestamp",
        utc("2024-02-29T23:59:59"),
    ]


def test_declared_formats_keep_their_offsets():
    assert read(["2026-09-08T09:00:00.25+08:00"], type="timestamp", format="iso8601") == [
        utc("2026-09-08T01:00:00.25")
    ]
    assert read(["8/9/2026 9:00 +0800"], type="timestamp", format="%d/%m/%Y %H:%M %z") == [
        utc("2026-09-08T01:00")
    ]
    assert read(["30/02/2026", "epoch", "1/2/26", "01/02/2026", None], type="date", format="%d/%m/%Y") == [
        *["not_a_date"] * 3,
        date(2026, 2, 1),
        None,
    ]


def test_epoch_counts_are_exact_and_in_utc():
    assert read(
        ["1.5", "-1", "1e9", "1750000000000", None], type="timestamp", format="epoch_s", zone="Asia/Tokyo"
    ) == [utc("1970-01-01T00:00:01.5"), utc("1969-12-31T23:59:59"), *["not_a_timestamp"] * 2, None]
    assert read(["1750000000000001000", "1750000000000001001"], type="timestamp", format="epoch_ns") == [
        utc("2025-06-15T15:06:40.000001"),
        "not_a_timestamp",
    ]
    assert read(["86400000", "86400001"], type="date", format="epoch_ms") == [date(1970, 1, 2), "not_a_date"]


LONDON = {"type": "timestamp", "format": "%Y-%m-%d %H:%M", "zone": "Europe/London"}
TWICE, NEVER = "2025-10-26 01:30", "2025-03-30 01:30"


def test_a_local_time_that_occurs_twice_or_never_needs_a_setting():
    assert read([TWICE, NEVER], **LONDON) == ["local_time_repeated", "local_time_skipped"]
    assert read([TWICE, NEVER], **LONDON, when_repeated="earlier", when_skipped="earlier") == [
        utc("2025-10-26T00:30"),
        utc("2025-03-30T00:30"),
    ]
    assert read([TWICE, NEVER], **LONDON, when_repeated="later", when_skipped="later") == [
        utc("2025-10-26T01:30"),
        utc("2025-03-30T01:30"),
    ]


@pytest.mark.parametrize(
    "zone", ["Europe/London", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"]
)
def test_a_year_of_local_times_leads_back_to_its_instants(zone):
    instants = [datetime(2025, 1, 1, tzinfo=UTC) + timedelta(minutes=25 * step) for step in range(21_000)]
    local = [instant.astimezone(ZoneInfo(zone)) for instant in instants]
    texts = [f"{time:%Y-%m-%d %H:%M}" for time in local]
    earlier, later = (
        read(texts, **LONDON | {"zone": zone}, when_repeated=meant) for meant in ("earlier", "later")
    )
    chosen = [
        second if time.fold else first for time, first, second in zip(local, earlier, later, strict=True)
    ]
    assert chosen == [instant.replace(tzinfo=None) for instant in instants]


def test_a_timestamp_is_judged_the_same_alone_and_beside_a_bad_one():
    sound = "2024-02-29T23:59:59Z"
    for at in range(len(sound)):
        for text in (sound[:at] + other + sound[at + 1 :] for other in "0369 +-.:,TZtz"):
            assert read([text], type="timestamp") == read([text, "bad"], type="timestamp")[:1], text
