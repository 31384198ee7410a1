import random
from datetime import date, timedelta
from pathlib import Path

import pytest
import yaml

from query_runtime.ask.period_phrases import read_period
from query_runtime.ask.periods import day_at
from query_runtime.windows import Calendar
from snapshot_builder.spec.time import WEEKDAYS
from tests.projects import refused

CASES = yaml.safe_load(Path(__file__).with_name("periods.yaml").read_text())
TUESDAY = Calendar(date(2026, 9, 8), week_starts=0)


def readings(question, calendar=TUESDAY):
    read = read_period(question, calendar)
    return read and ([] if read.several else list(map(str, read.days)))


def test_a_phrase_means_its_days():
    assert {question: readings(question) for question in CASES} == CASES


def test_phrases_and_a_models_steps_agree_with_counting_days():
    draw = random.Random(6)
    for _ in range(150):
        today, week_starts = date(2020, 1, 1) + timedelta(draw.randrange(3000)), draw.randrange(7)
        calendar, earlier = Calendar(today, week_starts), [today - timedelta(back) for back in range(800)]
        starts = [day for day in earlier if day.weekday() == week_starts]
        months = {day: day.year * 12 + day.month - 1 for day in earlier}
        expected = {
            "week": [day for day in earlier if starts[1] <= day < starts[0]],
            "month": [day for day in earlier if months[day] == months[today] - 1],
            "quarter": [day for day in earlier if months[day] // 3 == months[today] // 3 - 1],
            "year": [day for day in earlier if day.year == today.year - 1],
        }
        for unit, days in expected.items():
            assert readings(f"Sales of last {unit}?", calendar) == [f"{min(days)}..{max(days)}"]
            stepped = [day_at(f"today, -1 {unit}, {end} of {unit}", calendar) for end in ("start", "end")]
            assert stepped == [min(days), max(days)]
        weekday = draw.randrange(7)
        previous = next(day for day in earlier[1:] if day.weekday() == weekday)
        assert day_at(f"today, previous {WEEKDAYS[weekday]}", calendar) == previous
        assert day_at(f"{previous}, next {WEEKDAYS[weekday]}", calendar) == previous + timedelta(7)


@pytest.mark.parametrize("text", ["", "now", "2026-02-30", "20260901", "today, soon", "today, -9999 years"])
def test_steps_that_are_not_listed_are_refused(text):
    with refused("bad_dates", "is no day"):
        day_at(text, TUESDAY)


def test_any_run_of_date_words_is_read_or_asked_about():
    draw, words = random.Random(1), " ".join(CASES).split()
    for _ in range(2000):
        question = " ".join(draw.choices(words, k=draw.randint(1, 7)))
        if (read := read_period(question, Calendar(date(2024, 2, 29), 6))) and not read.several:
            assert read.words in question
            assert all(days.first <= days.last for days in read.days)
