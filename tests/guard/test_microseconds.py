"""Timestamps with and without decimals compare as the instants that they are."""

import operator
from datetime import UTC, datetime

import pytest

from query_runtime.binding import bind
from query_runtime.guard.check import check_query
from query_runtime.request import UntypedText
from snapshot_builder.spec.errors import Rejected
from tests.guard.catalogs import catalog_of, contract_of
from tests.guard.databases import database_of, run

NOON = "2026-09-01T12:00:00Z"
WHOLE = ["2026-09-01T11:59:59Z", NOON, "2026-09-01T12:00:01Z"]
FINE = ["2026-09-01T11:59:59.999999Z", "2026-09-01T12:00:00.000000Z", "2026-09-01T12:00:00.500000Z"]
ROWS = [{"whole": whole, "fine": fine} for whole in WHOLE for fine in FINE]
CATALOG = catalog_of(
    contract_of({"t": {"grain": "one row", "columns": {"whole": "timestamp", "fine": "timestamp_us"}}})
)
OPERATORS = {"<": operator.lt, "<=": operator.le, "=": operator.eq, ">": operator.gt}
instant = datetime.fromisoformat


def answer(sql, **given):
    checked = check_query(sql, CATALOG)
    values = bind(checked.parameters, given, CATALOG, None, NOON)
    checked.check_values(values)
    names, rows = run(database_of(CATALOG, {"t": ROWS}), checked.sql, values)
    assert names == [column.name for column in checked.columns]
    return rows


@pytest.mark.parametrize("op", OPERATORS)
@pytest.mark.parametrize(
    "noon",
    [":cutoff_utc", f"'{NOON}'", f"'{FINE[1]}'", "(SELECT :cutoff_utc)", "coalesce(NULL, :cutoff_utc)"],
)
def test_one_value_against_both_kinds(op, noon):
    holds = OPERATORS[op]
    assert answer(f"SELECT fine {op} {noon}, {noon} {op} whole, fine {op} whole FROM t") == [
        (holds(fine, instant(NOON)), holds(instant(NOON), whole), holds(fine, whole))
        for whole, fine in ((instant(row["whole"]), instant(row["fine"])) for row in ROWS)
    ]


@pytest.mark.parametrize("op", OPERATORS)
@pytest.mark.parametrize(
    "value",
    [
        UntypedText(NOON),
        UntypedText("2026-09-01T12:00:00.5Z"),
        datetime(2026, 9, 1, 12, tzinfo=UTC),
        datetime(2026, 9, 1, 12, 0, 0, 500_000, tzinfo=UTC),
    ],
)
def test_a_callers_parameter_against_both_kinds(op, value):
    moment = value if isinstance(value, datetime) else instant(value)
    assert answer(f"WITH p(at) AS (SELECT :at) SELECT whole {op} at, fine {op} at FROM t, p", at=value) == [
        tuple(OPERATORS[op](instant(text), moment) for text in row.values()) for row in ROWS
    ]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("sum(fine BETWEEN whole AND :cutoff_utc)", 3),
        ("sum(:cutoff_utc BETWEEN whole AND fine)", 4),
        ("sum(fine IN (:cutoff_utc, whole))", 3),
        ("sum((fine, 1) > (:cutoff_utc, 0))", 6),
        ("sum(coalesce(nullif(fine, fine), 'none') = coalesce(nullif(whole, whole), 'none'))", 9),
        ("sum(fine >= :cutoff_utc) * 1024819115206086200 / 1024819115206086200", 6),
        ("max(max(fine, :cutoff_utc))", FINE[2]),
        ("max(iif(whole = :cutoff_utc, whole, fine))", FINE[2]),
    ],
)
def test_other_comparisons(expression, expected):
    assert answer(f"SELECT {expression} FROM t") == [(expected,)]


def test_a_parameter_of_another_form_is_refused():
    with pytest.raises(Rejected, match="another form"):
        answer("SELECT 1 FROM t WHERE fine <= :at", at="2026-09-01")
