"""A series equals its single requests, and an attached cutoff its own extract."""

import json
import random
from collections import Counter
from datetime import date, timedelta

import pytest

from stillframe.service.operations import OPERATIONS
from tests.projects import edit, new_project, rows_of

CONTRACT = """
name: shop
time_zone: Asia/Tokyo
daily_cutoff: "00:00"
scope: [shop, buyer]
sources:
  sales:
    time: at
    id: id
    entity: [shop, sold_no]
    calendar: none
    fields: {id: integer, at: timestamp, shop: text, buyer: text, sold_no: integer, amount: {type: decimal, scale: 2}}
tables:
  sold:
    grain: one sale
    key: [shop, sold_no]
    scope: {shop: shop, buyer: buyer}
    sql: SELECT shop, sold_no, min(buyer) buyer, sum(amount) amount, min("at") began FROM sales GROUP BY 1, 2
    columns:
      {shop: text, sold_no: integer, buyer: text, amount: {type: decimal, scale: 2, measure: true}, began: timestamp}
"""
CUTOFFS = ["2026-01-01", "2026-02-01", "2026-03-01", "2026-04-01"]
MONTHS = {"cutoffs": "2026-01-01..2026-04-01", "every": "month"}
USERS = [f"u{number}" for number in range(5)]
IN_WINDOW = "SELECT count(*), sum(amount) FROM sold WHERE began >= :start_utc AND began < :end_utc"


def make(folder):
    chance = random.Random(17)

    def some(values):
        return chance.choice(["*", chance.sample(values, 1), chance.sample(values, 2)])

    users = {
        name: {
            "role": "reader",
            "grants": [
                {"shop": some(["a", "b", "c"]), "buyer": some(["x", "y", "z"])}
                for _ in range(chance.randint(1, 2))
            ],
        }
        for name in USERS
    }
    users["owner"] = {"role": "auditor", "grants": [{"shop": "*", "buyer": "*"}]}
    users["a"] = {"role": "reader", "grants": [{"shop": "a", "buyer": "*"}]}
    users["auditor-a"] = {"role": "auditor", "grants": [{"shop": "a", "buyer": "*"}]}
    roles = {"reader": {"tables": "*"}, "auditor": {"tables": "*", "audit": True}}
    project = new_project(folder / "shop", CONTRACT, json.dumps({"roles": roles, "users": users}))
    lines = ["id,at,shop,buyer,sold_no,amount"]
    for number in range(200):
        day, sale = date(2025, 12, 1) + timedelta(chance.randrange(120)), chance.randrange(40)
        amount = f"{chance.randrange(999) / 100:.2f}"
        lines.append(f"{number},{day}T20:00:00Z,{chance.choice('abc')},{'xyz'[sale % 3]},{sale},{amount}")
    (folder / "sales.csv").write_text("\n".join([*lines, ""]))
    project.ingest(folder / "sales.csv", complete_through="2026-05-01")
    for cutoff in CUTOFFS:
        project.build(cutoff)
    return project


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with make(tmp_path_factory.mktemp("series")) as project:
        yield project


@pytest.mark.parametrize("user", USERS)
def test_a_series_is_its_single_requests(shop, user):
    sql = "SELECT buyer, sum(amount * :rate), :cutoff_utc FROM sold GROUP BY 1 ORDER BY 1"
    singles = [shop.query(sql, user=user, cutoff=each, params={"rate": 0.5}) for each in CUTOFFS]
    before = len(list(shop.audit.records()))
    series = shop.query(sql, user=user, cutoffs=CUTOFFS[::-1], params={"rate": 0.5})
    assert len(list(shop.audit.records())) == before + 1
    assert series.rows == [[each.cutoff, *row] for each in singles for row in each.rows] != []
    assert series.snapshots == [{"snapshot": each.snapshot, "cutoff": each.cutoff} for each in singles]
    assert [each.snapshots for each in singles] == [[each] for each in series.snapshots]
    again = shop.replay(series.query_id, user="owner")
    assert (again.matches, again.snapshots, again.columns[0].name) == (True, series.snapshots, "cutoff")


@pytest.mark.parametrize("user", USERS)
def test_an_attached_cutoff_is_its_own_extract(shop, user):
    earlier, later = (
        rows_of(shop, "SELECT shop, sold_no, amount FROM sold", user, cutoff=each) for each in CUTOFFS[1:3]
    )
    options = {"cutoff": CUTOFFS[2], "attach": {"Before": CUTOFFS[1], "first": "shop-20260101-tokyo-v1"}}
    found = rows_of(shop, "SELECT shop, sold_no, amount FROM before.sold", user, **options)
    assert Counter(map(tuple, found)) == Counter(map(tuple, earlier))
    sql = "SELECT sum(main.sold.amount - coalesce(before.sold.amount, 0)) "
    sql += "FROM sold LEFT JOIN before.sold USING (shop, sold_no)"
    result = shop.query(sql, user=user, **options)
    assert result.rows == [[sum(row[2] for row in later) - sum(row[2] for row in earlier)]], result.error
    assert [each.get("name") for each in result.snapshots] == [None, "Before", "first"]
    assert shop.replay(result.query_id, user="owner").matches


def test_a_window_can_follow_each_cutoff(shop):
    series = shop.query(IN_WINDOW, user="owner", window="last-month", **MONTHS)
    months = [
        "2025-12-01..2025-12-31",
        "2026-01-01..2026-01-31",
        "2026-02-01..2026-02-28",
        "2026-03-01..2026-03-31",
    ]
    singles = [
        shop.query(IN_WINDOW, user="owner", window=month, cutoff=each)
        for month, each in zip(months, CUTOFFS, strict=True)
    ]
    assert [row[1:] for row in series.rows] == [each.rows[0] for each in singles]
    assert [each["window"] for each in series.snapshots] == [dict(each.window) for each in singles]
    assert shop.replay(series.query_id, user="owner").matches
    for relative, days in {
        "last-quarter": "2026-01-01..2026-03-31",
        "last-year": "2025-01-01..2025-12-31",
        "last-week": "2026-03-23..2026-03-29",
        "last-3-days": "2026-03-29..2026-03-31",
    }.items():
        assert (
            shop.query(IN_WINDOW, user="a", window=relative).window
            == shop.query(IN_WINDOW, user="a", window=days).window
        )


def test_no_cutoff_is_silently_left_out(shop):
    missing = shop.query(
        "SELECT count(*) FROM sold", user="a", cutoffs="2026-01-01..2026-06-01", every="month"
    )
    assert (missing.outcome, missing.rows) == ("missing_data", None)
    assert "2026-05-01, 2026-06-01" in missing.error.message.replace(" and", ",")
    assert "build --cutoffs 2026-01-01..2026-06-01 --every month" in missing.error.message
    late = shop.query(
        "SELECT DISTINCT 1 FROM sold WHERE local_date(began) >= '2026-01-05'", user="a", **MONTHS
    )
    assert (len(late.rows), [each.message for each in late.notices]) == (
        3,
        ["At 2025-12-31T15:00:00Z: No rows match."],
    )
    short = shop.query("SELECT DISTINCT buyer FROM sold ORDER BY 1", user="owner", max_rows=6, **MONTHS)
    assert (short.outcome, len(short.rows), [each.code for each in short.notices]) == (
        "incomplete",
        6,
        ["row_limit"],
    )
    assert shop.replay(short.query_id, user="owner").matches


@pytest.mark.parametrize(
    ("sql", "options", "code"),
    [
        ("SELECT sum(s.amount) FROM sold s JOIN p.sold o USING (shop)", {}, "fan_out"),
        ("SELECT s.shop FROM sold s JOIN p.sold o USING (sold_no)", {}, "partial_key"),
        ("SELECT * FROM p.sqlite_schema", {}, "unknown_table"),
        ("SELECT * FROM p._stillframe", {}, "unknown_table"),
        ("SELECT * FROM q.sold", {}, "system_table"),
        ("SELECT 1", {"attach": {"main": CUTOFFS[0]}}, "bad_request"),
        ("SELECT 1", {"attach": {'p"; --': CUTOFFS[0]}}, "bad_request"),
        ("SELECT 1", {"attach": {"p": "2026-01-02"}}, "no_snapshot"),
        ("SELECT 1", MONTHS, "bad_request"),
    ],
)
def test_the_guard_covers_what_is_attached(shop, sql, options, code):
    assert shop.query(sql, user="owner", **{"attach": {"p": CUTOFFS[0]}} | options).error.code == code


def test_an_auditor_replays_only_within_their_grant(shop):
    for options in (MONTHS, {"attach": {"p": CUTOFFS[0]}}):
        wide, own = (shop.query("SELECT count(*) FROM sold", user=user, **options) for user in ("owner", "a"))
        assert shop.replay(wide.query_id, user="auditor-a").outcome == "denied"
        assert shop.replay(own.query_id, user="auditor-a").matches
    narrowed = shop.query(
        "SELECT count(*) FROM secret.sold", user="owner", narrow={"shop": "a"}, attach={"secret": CUTOFFS[0]}
    )
    again = shop.replay(narrowed.query_id, user="auditor-a")
    seen = [again.model_dump_json(), *(str(each.as_json()) for each in shop.gateway().records("auditor-a"))]
    assert (again.matches, [text for text in seen if "secret" in text]) == (True, [])


def test_contracts_are_never_mixed(tmp_path):
    with make(tmp_path) as project:
        edit(project, "dataset.yaml", "sum(amount) amount", "sum(amount) * 2 amount")
        project.build(CUTOFFS[-1])
        for options in (MONTHS, {"attach": {"p": CUTOFFS[0]}}):
            error = project.query("SELECT 1", user="owner", **options).error
            assert (error.code, error.message.endswith("stillframe build")) == ("mixed_contracts", True)


def test_the_command_line_and_the_service(shop, cli):
    words = ["query", "SELECT count(*) FROM sold", "--as", "a"]
    status, reply = cli(shop, *words, "--cutoffs", MONTHS["cutoffs"], "--every", "month")
    operation = OPERATIONS["query"]
    served = operation.run(shop, "a", operation.takes(sql=words[1], cutoffs=CUTOFFS))
    assert (status, len(reply["rows"]), reply["rows"], reply["snapshots"]) == (
        0,
        4,
        served.rows,
        served.snapshots,
    )
    assert "p is shop-20260101-tokyo-v1" in cli(shop, *words, "--attach", f"p={CUTOFFS[0]}", text=True)[1]
    for repeated in (
        ["--cutoff", CUTOFFS[0], f"--cutoff={CUTOFFS[1]}"],
        ["--as", "owner"],
        ["--attach", "p=x"] * 2,
    ):
        status, reply = cli(shop, *words, *repeated)
        assert (status, reply["error"]["code"]) == (2, "usage")
