from decimal import Decimal

import pytest

from query_runtime.ask.model.summary import is_borne_out, shown_rows
from query_runtime.results import Result, ResultColumn
from snapshot_builder.spec.contract import ShownUnit
from tests.projects import WINDOW

UNITS = {
    "fen": ShownUnit(shown_as="yuan", decimals=2),
    "cents": ShownUnit(shown_as="USD", decimals=2),
    "Wh": ShownUnit(shown_as="kWh", decimals=3),
}


def codes(answer):
    return [notice.code for notice in answer.notices]


def test_rows_go_to_the_model_only_for_a_summary(ask, built):
    sql = "SELECT order_id, total_amount_cents FROM orders WHERE total_amount_cents > 9000"
    answer, prompts = ask("Largest order?", sql, "It is O101, with 10,000 fen.", summary=True)
    assert (answer.summary, ["O101" in prompt for prompt in prompts]) == (
        "It is O101, with 10,000 fen.",
        [False, True],
    )
    assert answer.query_id in next(built.audit_records(user="support-t1")).comment
    answer, prompts = ask("Largest order?", sql, "It is O101, with 100 yuan.", summary=True)
    assert answer.summary == "It is O101, with 100 yuan."
    assert prompts[1].endswith('"total_amount_cents (yuan)"]\n["O101", 100.00]')
    answer, _ = ask("Largest order?", sql, "It is O101, with 10,000 yuan.", summary=True)
    assert (answer.summary, answer.rows, codes(answer)) == (None, [["O101", 10000]], ["summary_dropped"])
    answer, _ = ask("All orders?", "SELECT order_id FROM orders", summary=True, max_rows=2)
    assert "no_summary" in codes(answer)


def test_a_summary_must_be_borne_out(built):
    result = built.report("pending_shipments", user="support-t1", window=WINDOW)
    true = [
        "C1 has 2 orders with 10 units left, worth 7,000 fen; C2 has one, worth 4000 fen.",
        "Two customers wait for orders placed September 1 through 7, 2026.",
        "As of 2026-09-08, 7000 fen remain for C1.",
        "There are 7000 fen for C1 and 4000 fen for C2.",
    ]
    false = [
        "C1 waits for 11000 fen.",
        "There are 7000 fen for C1 and 7000 fen for C2.",
        "C1 waits for 4000 fen and C2 for 7000 fen.",
        "C1 waits for 7000 yuan.",
        "C1 waits for $7000.",
        "C1 waits for 7000 cents.",
        "C1 waits for 7000 units.",
        "C1 waits for 7k fen.",
        "C1 waits for -7000 fen.",
        "C1 waits for seven thousand fen.",
        "C1 has three orders.",
        "C3 has 2 orders.",
        "C1 has 7000 pending orders.",
        "C2 has 2 pending orders.",
        "The total remaining amount is 7000 fen.",
        "C1 has 7000 CHF left.",
        "C1 has 7000 francs left.",
        "C1 has 10% of the units.",
        "The orders were placed September 1 through 10.",
        "The orders were placed in August.",
        "As of 2026-09-02, C1 has 2 orders.",
        "As of 8 September 2025, C1 has 2 orders.",
        "",
    ]
    for units in ({}, UNITS):
        assert [text for text in true + false if is_borne_out(text, result, units)] == true
    mean = built.query("SELECT 2 / 3.0", user="support-t1")
    assert [is_borne_out(f"It is {text}.", mean) for text in ("0.67", "0.66", "0.667")] == [True, False, True]


def result_of(value, unit):
    columns = [ResultColumn(name="amount", unit=unit), ResultColumn(name="orders")]
    return Result(
        query_id="q",
        outcome="ok",
        columns=columns,
        rows=[[value, 3]],
        cutoff="2026-09-08T00:00:00Z",
        time_zone="UTC",
    )


@pytest.mark.parametrize(
    ("value", "unit", "true", "false"),
    [
        (
            123450,
            "fen",
            ["1,234.50 yuan", "1234.5 yuan", "¥1,234.50", "1234.50元", "123,450 fen"],
            [
                "123,450 yuan",
                "1234.50 fen",
                "¥123,450",
                "$1,234.50",
                "123450, in yuan",
                "3 yuan",
                "¥3",
                "1234 yuan",
            ],
        ),
        (-705, "cents", ["-7.05 USD", "-$7.05"], ["$7.05", "-705 USD", "-$705", "-€7.05", "-HK$7.05"]),
        (1500, "Wh", ["1.5 kWh", "1500 Wh"], ["1500 kWh", "1.5 Wh", "in kWh: 1500"]),
        (250, "fen/units", ["2.50 yuan a unit"], ["250 yuan a unit"]),
        (4, "units/fen", ["400 units per yuan"], ["0.04 units per yuan", "4 units per yuan"]),
        (1000 / 3, "fen", ["3.33 yuan"], ["3.34 yuan", "333.33 yuan"]),
        (Decimal("12.50"), "EUR", ["12.50 EUR", "€12.50", "12.5 €"], ["1250 EUR", "12.05 EUR", "£12.50"]),
        (Decimal("1234567890123456.78"), "fen", ["12345678901234.5678 yuan"], ["12345678901234.5677 yuan"]),
    ],
)
def test_an_amount_holds_only_under_its_own_unit(value, unit, true, false):
    result = result_of(value, unit)
    assert [text for text in true + false if is_borne_out(f"It is {text}.", result, UNITS)] == true


@pytest.mark.parametrize(
    ("value", "unit", "line"),
    [
        (Decimal("1234567890123456.70"), "EUR", "[1234567890123456.70, 3]"),
        (5, "fen", "[0.05, 3]"),
        (4, "units/fen", "[400, 3]"),
        (None, "fen", "[null, 3]"),
    ],
)
def test_the_model_sees_exact_digits(value, unit, line):
    assert shown_rows("How much?", result_of(value, unit), UNITS).splitlines()[-1] == line
