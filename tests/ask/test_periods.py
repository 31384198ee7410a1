import random
from datetime import date, timedelta
from pathlib import Path

import pytest
import yaml

from query_runtime.ask.calendar_words import BusinessDays
from query_runtime.ask.periods import time_phrases

CASES = yaml.safe_load(Path(__file__).with_name("periods.yaml").read_text())


@pytest.mark.parametrize(("question", "expected"), CASES.items())
def test_a_phrase_means_its_days(question, expected):
    phrases = time_phrases(question, BusinessDays(date(2026, 9, 8), week_starts=0))
    assert [list(map(str, phrase.readings)) for phrase in phrases] == ([] if expected is None else [expected])


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Q2 sales 2025", ["2026-04-01..2026-06-30", "2025-04-01..2025-06-30"]),
        ("Sales in Q2 '25", ["2026-04-01..2026-06-30", "2025-04-01..2025-06-30"]),
        ("Our 2025 sales in March", ["2025-03-01..2025-03-31", "2026-03-01..2026-03-31"]),
        ("Sales in 2026 vs 2025", ["2026-01-01..2026-12-31", "2025-01-01..2025-12-31"]),
        ("Sales in June vs May", ["2026-06-01..2026-06-30", "2026-05-01..2026-05-31"]),
        ("Sales over 2000 in June", ["2026-06-01..2026-06-30"]),
        ("Sales of store 3 June", []),
    ],
)
def test_a_year_or_month_apart_from_the_period_is_not_passed_over(question, expected):
    phrases = time_phrases(question, BusinessDays(date(2026, 9, 8), week_starts=0), {"store"})
    assert [str(days) for phrase in phrases for days in phrase.readings] == expected


def test_relative_periods_agree_with_counting_days():
    draw = random.Random(6)
    for _ in range(300):
        today, week_starts = date(2020, 1, 1) + timedelta(draw.randrange(3000)), draw.randrange(7)
        earlier = [today - timedelta(back) for back in range(800)]
        starts = [day for day in earlier if day.weekday() == week_starts]
        expected = {
            "last week": [day for day in earlier if starts[1] <= day < starts[0]],
            "last month": [d for d in earlier if d.year * 12 + d.month == today.year * 12 + today.month - 1],
            "last quarter": [
                d
                for d in earlier
                if (d.year * 12 + d.month - 1) // 3 == (today.year * 12 + today.month - 1) // 3 - 1
            ],
            "the last 10 days": earlier[1:11],
        }
        for words, days in expected.items():
            (phrase,) = time_phrases(f"Sales in {words}?", BusinessDays(today, week_starts))
            assert phrase.readings == [(min(days), max(days))]


def test_any_run_of_date_words_is_read_or_asked_about():
    draw, words = random.Random(1), " ".join(CASES).split()
    for _ in range(3000):
        question = " ".join(draw.choices(words, k=draw.randint(1, 7)))
        for phrase in time_phrases(question, BusinessDays(date(2024, 2, 29), 6)):
            assert question[phrase.start : phrase.end] == phrase.text
            assert all(days.first <= days.last for days in phrase.readings)
