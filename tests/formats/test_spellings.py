"""Numbers and times as people and programs write them."""

import random

import pytest

from snapshot_builder.spec.contract_file import load_contract
from tests.formats.reading import advice, saved, utc, values
from tests.formats.test_typed_values import sheet_of
from tests.projects import edit, refused

CENTS = {"type": "integer", "scale": 2}


def column(folder, *texts):
    return saved(folder, "".join(f'"{text}"\n' for text in ("v", *texts)))


@pytest.mark.parametrize(
    ("text", "settings", "cents"),
    [
        ("2.480,75", {"group_mark": ".", "decimal_mark": ","}, 248075),
        ("1,234.56", {"group_mark": ","}, 123456),
        ("1,234", {"group_mark": ","}, 123400),
        ("12,34,567.00", {"group_mark": ","}, 123456700),
        ("1\u202f234,5", {"group_mark": " ", "decimal_mark": ","}, 123450),
        ("1\u2019234.50", {"group_mark": "'"}, 123450),
        ("6,50-", {"decimal_mark": ",", "negative": "trailing_minus"}, -650),
        ("(6.50)", {"negative": "parentheses"}, -650),
        ("€ 5.00", {"currency": "€"}, 500),
        ("$.50", {"currency": "$"}, 50),
        ("\u22125.00 EUR", {"currency": ["€", "EUR"]}, -500),
    ],
)
def test_an_amount_is_read_with_the_settings_that_its_refusal_names(text, settings, cents, tmp_path):
    path = column(tmp_path, text)
    assert values(path, CENTS) == ["not_an_integer"]
    assert all(f"`{setting}" in advice(path, {"v": CENTS}) for setting in settings)
    assert values(path, CENTS | settings) == [cents]
    assert values(path, {"type": "real"} | settings) == [cents / 100]


def test_what_the_settings_do_not_cover_is_still_refused(tmp_path):
    field = CENTS | {
        "group_mark": ",",
        "currency": ["$", "Rs"],
        "negative": ["parentheses", "trailing_minus"],
    }
    groups = ["1,23", "0,123", "1234,567", "1.234,56", ",123", "1,,234"]
    signs = ["(-5)", "-(5)", "(5)-", "-5-", "(5", "()", "5%"]
    texts = [*groups, *signs, "€5", "$5$", "$", "$-", "1$2", "-$-5", "Rs.50"]
    assert set(values(column(tmp_path, *texts), field)) == {"not_an_integer"}


def test_a_files_own_numbers_ignore_the_fields_marks(tmp_path):
    path = saved(tmp_path, '{"v": 1.234}\n{"v": "1.234"}', "a.jsonl")
    assert values(path, {"type": "real", "group_mark": ".", "decimal_mark": ","}) == [1.234, 1234]


def test_an_amount_is_right_in_its_own_spelling_and_refused_in_any_other(tmp_path):
    rng = random.Random(14)
    marks = [(",", "."), (".", ","), (" ", ","), ("'", ".")]
    amounts = [rng.randint(-(10 ** (size := rng.randint(1, 17))), 10**size) for _ in range(300)]

    def spelt(cents, group, point):
        digits = (
            f"{abs(cents) // 100:,}".replace(",", rng.choice([group, ""])) + f"{point}{abs(cents) % 100:02}"
        )
        forms = ["-{}", "{}-", "({})", "-€{}", "€ -{}", "(€{})", "€ ({})", "{}- €"]
        return rng.choice(forms if cents < 0 else ["{}", "+{}", "€{}", "{}\u00a0€"]).format(digits)

    for written in marks:
        path = column(tmp_path, *(spelt(cents, *written) for cents in amounts))
        for group, point in marks:
            settings = {
                "group_mark": group,
                "decimal_mark": point,
                "negative": ["parentheses", "trailing_minus"],
            }
            found = values(path, CENTS | settings | {"currency": "€"})
            wrong = {value for value, cents in zip(found, amounts, strict=True) if value != cents}
            assert wrong == (set() if (group, point) == written else {"not_an_integer"})


def test_a_spreadsheets_residue_is_dropped_only_where_the_cell_hides_it(tmp_path):
    cent, nothing = 1234.56 - 1234.55, 0.3 - 0.1 - 0.2
    accounting = '_-* #,##0.00\\ "€"_-;[Red]\\-* #,##0.00\\ "€"_-;_-* "-"??\\ "€"_-;_-@_-'
    hidden = [cent, (cent, "0.00"), (-cent, accounting), (cent, "0%"), (nothing, "#,##0.00")]
    shown = [(cent, "0." + "0" * 17), nothing, (2.555, "0.00"), (2.55001, "0.00"), (cent, "0.00E+00")]
    sheet_of(tmp_path / "a.xlsx", *hidden, *shown)
    assert values(tmp_path / "a.xlsx", CENTS) == [1, 1, -1, 1, 0, *["not_an_integer"] * 5]


def test_seven_decimals_are_read_if_no_digit_is_lost_or_the_loss_is_declared(tmp_path):
    path = column(tmp_path, "2026-09-08T09:00:00.1234560+08:00", "2026-09-08T23:59:59.9999999Z")
    field, exact = {"type": "timestamp", "format": "iso8601"}, utc("2026-09-08T01:00:00.123456")
    assert values(path, field) == [exact, "not_a_timestamp"]
    assert "`nanoseconds: truncate`" in advice(path, {"v": field})
    field["nanoseconds"] = "truncate"
    assert values(path, field) == [exact, utc("2026-09-08T23:59:59.999999")]
    assert values(column(tmp_path, -1), field | {"format": "epoch_ns"}) == [utc("1969-12-31T23:59:59.999999")]


def test_the_default_format_takes_other_spellings_of_a_whole_second_in_utc(tmp_path):
    path = column(
        tmp_path, *(f"2026-09-08T01:00:00{end}" for end in ("+00:00", ".000Z", ".0000000+00:00", "+00:30"))
    )
    assert values(path, "timestamp") == [*[utc("2026-09-08T01:00")] * 3, "not_a_timestamp"]


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ("type: integer, group_mark: '.'", "also the decimal mark"),
        ("type: real, group_mark: ',', decimal_mark: ','", "also the decimal mark"),
        ("type: integer, currency: '-'", "part of a number"),
        ("type: integer, min: 2, max: 1", "`min` or `max`"),
        ("type: text, values: [NA, EU], nulls: NA", "one of the `values`"),
        ("type: timestamp, when_repeated: later", "`zone`"),
    ],
)
def test_settings_that_contradict_each_other_are_refused(settings, told, orders):
    edit(
        orders,
        "dataset.yaml",
        "promised_at: timestamp",
        f"promised_at: timestamp\n      extra: {{{settings}}}",
    )
    with refused("bad_contract", told):
        load_contract(orders.folder)
