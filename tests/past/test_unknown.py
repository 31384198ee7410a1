"""What `history` leaves open is refused, and shows nowhere."""

import sqlite3
from contextlib import closing

import pytest

from query_runtime.request import Selection
from snapshot_builder.build.past.column_use import separable_outputs, used_columns
from snapshot_builder.build.sql.syntax import parse_select
from stillframe.exports import export
from stillframe.service import auditing, listings
from tests.past.rentals import DUMPED, MARCH, OPEN, POLICY, contract, unknown
from tests.projects import refused, rows_of

REPORT = (
    "title: Rentals by status\ndefinition: All.\nsql: SELECT status, count(*) AS n FROM rentals GROUP BY 1\n"
)


def test_no_way_of_naming_an_unknown_column_gives_rows(make_shop):
    shop = make_shop({"reports/by_status.yaml": REPORT})
    assert rows_of(shop, "SELECT id, returned_at IS NULL, fee FROM rentals") == [
        [1, 0, 3],
        [2, 1, None],
        [3, 1, None],
    ]
    for sql in (
        "SELECT count(*) FROM rentals WHERE status = 'open'",
        "SELECT * FROM rentals",
        "SELECT r.* FROM rentals r JOIN customers USING (id)",
        "SELECT count(*) FROM rentals NATURAL JOIN (SELECT 'lost' AS status)",
        "SELECT id AS status FROM rentals WHERE status = 1",
    ):
        assert "rentals.status is not known" in unknown(shop, sql)
    assert "films has no `history`" in unknown(shop, "SELECT count(*) FROM films")
    assert shop.report("by_status", user="owner").error.code == "not_known"
    assert shop.ask("rentals by status", user="owner", accept=True).error.code == "not_known"
    # Whoever lacks the column is told that, and their * never had it.
    assert shop.query("SELECT status FROM rentals", user="desk").outcome == "denied"
    everything = shop.query("SELECT * FROM rentals", user="desk")
    assert sorted(everything.rows) == [[1, "2024-02-10 10:00:00"], [2, None]]
    assert shop.replay(everything.query_id, user="owner").matches


def test_every_interface_says_that_it_is_reconstructed_and_holds_nothing_of_the_future(shop, tmp_path):
    told = f"reconstructed from the dump as of {DUMPED}. Rows that were deleted before that dump are unknown"
    result, context = shop.query(OPEN, user="north"), shop.context("gold rentals", user="owner")
    catalog = listings.catalog(shop, "owner", Selection())
    extract = shop.extract(user="owner", out=tmp_path / "past.sqlite")
    for reply in (result, shop.replay(result.query_id, user="owner"), context, catalog, extract):
        assert any(each.code == "reconstructed" and told in each.message for each in reply.notices)
    assert result.completeness["db"].basis == "reconstructed"
    export(result, tmp_path / "open.csv")
    assert told in (tmp_path / "open.csv.stillframe.json").read_text()
    assert told in context.text
    assert "Not known for that time: customers.tier, rentals.status, films" in context.text
    assert "gold" not in context.text
    assert catalog.tables["rentals"].columns["fee"].nullable
    assert "status" not in catalog.tables["rentals"].columns
    with closing(sqlite3.connect(tmp_path / "past.sqlite")) as file:
        text = "\n".join(file.iterdump())
    assert told in text
    assert not [word for word in ("status", "films", "gold", "2024-03-05", ",900") if word in text]
    assert shop.snapshots.find().manifest.tables["rentals"].integer_ranges["fee"] == (3, 3)


def test_a_comparison_and_a_replay_on_another_snapshot_leave_out_the_unknown(shop):
    past, now = (shop.build(cutoff).manifest.snapshot for cutoff in (MARCH, DUMPED))
    scoped = auditing.compare(shop, "north", auditing.Comparing(before=past, after=now))
    whole = shop.diff(past, now)
    for found in (whole, scoped):
        changes = found.tables["rentals"]
        assert list(found.tables) == ["customers", "rentals"]
        assert (changes.added, changes.columns_added, "status" in changes.columns) == (1, [], False)
    assert "reconstructed" in whole.remarks[0]
    assert [notice.code for notice in scoped.notices] == ["reconstructed", "not_known"]
    with refused("not_known"):
        shop.diff(past, now, tables=["films"])
    star = shop.query("SELECT * FROM rentals", user="owner")
    assert shop.replay(star.query_id, user="owner", snapshot=past).error.code == "not_known"


@pytest.mark.parametrize(
    "changes",
    [
        {"tables__customers__history": None},
        pytest.param({"tables__customers__history__fixed": None}, marks=pytest.mark.heavy),
        pytest.param({"tables__rentals__history__fixed": None}, marks=pytest.mark.heavy),
    ],
)
def test_an_unknown_scope_decides_nothing(make_shop, changes):
    shop = make_shop(**changes)
    assert rows_of(shop, OPEN) == [[2], [3]]
    assert "Which store the rows of rentals belonged to is not known" in unknown(shop, OPEN, "north")
    assert "customer" not in unknown(shop, OPEN, "desk")
    assert shop.query(OPEN, user="owner", narrow={"store": "N"}).error.code == "not_known"
    past, _ = (shop.build(cutoff).manifest.snapshot for cutoff in (MARCH, DUMPED))
    today = shop.query(OPEN, user="north")
    assert shop.replay(today.query_id, user="owner", snapshot=past).error.code == "not_known"


def test_granted_values_are_not_listed_from_what_is_unknown(make_shop):
    shop = make_shop(tables__customers__history=None)
    assert "authorized_store" in unknown(shop, "SELECT * FROM authorized_store")
    assert rows_of(shop, "SELECT * FROM authorized_store", "north") == [["N"]]


def test_tables_and_rules_that_read_other_tables_know_what_those_know(make_shop):
    def table(sql, *columns):
        return {
            "grain": "one row",
            "scope": "restricted",
            "sql": sql,
            "columns": dict.fromkeys(columns, "integer"),
        }

    shop = make_shop(
        tables__totals=table(
            "SELECT customer_id, count(*) AS n, count(*) FILTER (status = 'lost') AS lost FROM rentals GROUP BY 1",
            *("customer_id", "n", "lost"),
        ),
        tables__most=table("SELECT max(n) AS n, max(lost) AS lost FROM totals", "n", "lost"),
        tables__lost=table("SELECT id FROM rentals WHERE status = 'lost'", "id"),
        tables__raw=table("SELECT count(*) AS n FROM db.rentals", "n"),
        rules={
            "has_status": {"description": "x", "table": "rentals", "check": "status IS NOT NULL"},
            "has_films": {"description": "x", "sql": "SELECT 1 WHERE NOT EXISTS (FROM films)"},
            "fair": {"description": "x", "table": "rentals", "check": "fee >= 0"},
        },
    )
    assert rows_of(shop, "SELECT customer_id, n FROM totals UNION ALL SELECT 0, n FROM most") == [
        [1, 2],
        [2, 1],
        [0, 2],
    ]
    for sql in ("SELECT lost FROM totals", "SELECT lost FROM most", "SELECT count(*) FROM lost"):
        assert "rentals does not mention status" in unknown(shop, sql)
    assert "reads a dump itself" in unknown(shop, "SELECT n FROM raw")
    skipped = [each.rule for each in shop.build(MARCH).rules if not each.ran and "." not in each.rule]
    assert skipped == ["has_status", "has_films"]


@pytest.mark.parametrize(
    ("sql", "affected"),
    [
        ("SELECT id FROM t JOIN u USING (id) WHERE u.x = 1", []),
        ("SELECT count(*) AS n FROM t, (SELECT * FROM u)", []),
        ("SELECT id, upper(T.X) AS y FROM t ORDER BY id", ["y"]),
        ("SELECT id, (SELECT max(x) FROM t) AS y FROM u", ["y"]),
        ("SELECT id, to_json(r) AS y FROM t r", ["y"]),
        ("SELECT id, x AS y FROM t WHERE y > 1", None),
        ("SELECT x AS y, y + 1 AS z FROM t", None),
        ("SELECT id, x FROM t GROUP BY 1, 2", None),
        ("SELECT id, x FROM t GROUP BY ALL", None),
        ("SELECT DISTINCT id, x FROM t", None),
        ("SELECT id, x FROM t ORDER BY 2 LIMIT 1", None),
        ("SELECT id, unnest([x, 1]) AS y FROM t", None),
        ("SELECT id, x FROM t UNION SELECT 1, 2", None),
        ("SELECT id FROM t JOIN u USING (x)", None),
        ("SELECT id FROM t NATURAL JOIN u", None),
        ("SELECT id FROM t AS r(id, y) WHERE y > 1", None),
        ("SELECT id FROM t WHERE #2 > 1", None),
        ("SELECT id FROM t WHERE COLUMNS('.') > 1", None),
        ("WITH w AS (FROM t) SELECT DISTINCT * FROM w", None),
        ("SELECT id FROM u WHERE EXISTS (SELECT 1 FROM t AS u WHERE u.x = 1)", None),
    ],
)
def test_what_depends_on_a_column(sql, affected):
    tree = parse_select(sql, ["t", "u"], "the table").tree
    found = separable_outputs(tree, lambda part: bool(used_columns(tree, part, "t", ["x"])))
    assert (found if found is None else list(found)) == affected


@pytest.mark.parametrize(
    ("changes", "text"),
    [
        ({"tables__rentals__history__appears": "fee"}, "'fee' is integer"),
        ({"tables__rentals__history__known_from__id": "rented_at"}, "never NULL"),
        ({"tables__rentals__history__fixed": ["fee"]}, "also `fixed`"),
        (
            {
                "tables__rentals__references__itself": {"table": "rentals", "columns": "id"},
                "tables__rentals__history__appears": {"parent": "itself"},
            },
            "circle",
        ),
    ],
)
def test_a_history_that_cannot_hold_is_refused(make_project, changes, text):
    with refused("bad_contract", text):
        make_project(contract(**changes), POLICY).contract()
