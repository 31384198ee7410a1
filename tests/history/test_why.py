"""Each row that differs, in a table or in an answer, has its own causes and no others."""

import random

import pytest

from query_runtime.provenance import tracing
from tests import reference
from tests.history import branches
from tests.history.branches import CUTOFF, V1, V2, deliver, set_contract, set_policy
from tests.past import rentals
from tests.projects import HEADER, as_csv, new_project, write

FIELDS = HEADER.split(",")
SUMS = "SELECT branch, sum(amt) FROM t GROUP BY branch"


def files(causes):
    return [step.what.partition(" (")[0] for step in causes]


@pytest.fixture(scope="module")
def sales(tmp_path_factory):
    """Since the first version, A has gained a sale of 5 and B one of 50, each in a file of its own."""
    with new_project(
        tmp_path_factory.mktemp("why") / "shop", branches.contract(), branches.policy()
    ) as project:
        deliver(project, "first.csv", (1, "A", 10), (2, "B", 20), (3, "C", 30))
        project.build(CUTOFF)
        deliver(project, "a.csv", (4, "A", 5))
        deliver(project, "b.csv", (5, "B", 50))
        project.build(CUTOFF)
        yield project


def why(project, sql, author="owner", user=None):
    answer = project.query(sql, user=author, snapshot=V1)
    assert answer.error is None
    found = project.why(answer.query_id, user=user or author)
    assert found.error is None
    return found


A, B, BOTH = ["a.csv"], ["b.csv"], ["a.csv", "b.csv"]
ANSWERS = {
    SUMS: [(["A", 10], ["A", 15], A), (["B", 20], ["B", 70], B)],
    "SELECT count(*) FROM t WHERE amt < 40": [([3], [4], A)],
    "SELECT id FROM t WHERE amt > 25": [(None, [5], B)],
    "SELECT lower(branch) AS b, max(amt) FROM t GROUP BY 1 HAVING count(*) = 1": [
        (["a", 10], None, A),
        (["b", 20], None, B),
    ],
    "WITH s AS (SELECT branch, sum(amt) AS n FROM t GROUP BY branch) SELECT branch, n FROM s WHERE n > 25": [
        (None, ["B", 70], B)
    ],
    # The number of sales that makes a group is itself an aggregate, so it names no row.
    "SELECT n, count(*) FROM (SELECT count(*) AS n FROM t WHERE branch <> 'B' GROUP BY branch) GROUP BY n": [
        (None, [1, 1], A),
        (None, [2, 1], A),
        ([1, 2], None, A),
    ],
}


@pytest.mark.parametrize("sql", ANSWERS)
def test_an_answers_row_has_the_causes_of_the_rows_that_go_into_it(sales, sql):
    rows = why(sales, sql).rows
    assert sorted(repr((row.before, row.after, files(row.causes))) for row in rows) == sorted(
        map(repr, ANSWERS[sql])
    )
    assert all(row.traced for row in rows)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id, sum(amt) OVER () FROM t",
        "SELECT id FROM t WHERE amt > (SELECT avg(amt) FROM t)",
        "SELECT id FROM t ORDER BY amt DESC LIMIT 1",
    ],
)
def test_where_rows_bear_on_each_other_no_cause_is_left_out(sales, sql):
    assert {(row.traced, *files(row.causes)) for row in why(sales, sql).rows} == {(False, *BOTH)}


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT u.id FROM u LEFT JOIN t USING (id)",
        "SELECT id FROM t UNION SELECT 1",
        "SELECT id FROM u WHERE id IN (SELECT id FROM t)",
        "SELECT id FROM (SELECT id FROM t ORDER BY amt LIMIT 2)",
        "WITH s AS (SELECT id FROM t) SELECT one.id FROM s AS one, s AS other",
        "WITH t AS (SELECT 1 AS id) SELECT id FROM t",
        "SELECT u.id FROM (SELECT sum(amt) AS n FROM t) AS s JOIN u ON u.id = s.n",
    ],
)
def test_what_is_not_recognised_is_not_traced(sql):
    assert tracing(sql, "t", ["id"], [[1]]) is None


def test_the_rows_are_the_requests_and_the_causes_the_callers(sales, cli):
    for user in ("a", "audit-a", "owner"):
        found = why(sales, SUMS, "a", user)
        assert [(row.after, files(row.causes)) for row in found.rows] == [(["A", 15], A)]
        assert "b.csv" not in repr(found)
        assert [row.key for row in found.tables["t"].rows] == [{"id": 4}]
    denied = sales.why(found.replay_of, user="b")
    assert (denied.outcome, denied.before, denied.rows) == ("denied", None, [])
    status, text = cli(sales, "why", found.replay_of, "--as", "a", text=True)
    assert (status, "~ branch=A: sum(amt) 10 -> 15\n      from a.csv (d2)" in text) == (0, True)
    cut = sales.query("SELECT id FROM t", user="owner", snapshot=V1, max_rows=3)
    assert sales.why(cut.query_id, user="owner").error.code == "answer_cut_short"


def row_causes(found, table="t"):
    return {tuple(row.key.values()): files(row.causes) for row in found.tables[table].rows}


@pytest.mark.heavy
def test_a_replacement_is_the_cause_only_of_what_it_changed(shop):
    project = shop()
    deliver(project, "secret-b.csv", (3, "A", 1), (4, "B", 2))
    project.build(CUTOFF)
    deliver(project, "secret-c.csv", (3, "A", 1), (4, "B", 9), replaces="d2", reason="B's 777")
    project.retract(3, reason="B's 777")
    after = project.build(CUTOFF).manifest.snapshot
    assert row_causes(project.diff(V2, after))[4,] == ["secret-b.csv", "secret-c.csv"]
    assert "event 3 of events retracted" not in row_causes(project.diff(V2, after))[4,]
    own = project.compare(V2, after, user="b")
    assert row_causes(own) == {(4,): ["a withdrawal in events", "a delivery to events"]}
    set_policy(project, a=("no-amounts", "A"))
    narrow = project.compare(V2, after, user="a")
    assert {step.at for row in narrow.tables["t"].rows for step in row.causes} == {None}
    assert not any(word in repr((own, narrow)) for word in ("secret", "777"))


@pytest.mark.heavy
def test_an_edit_and_a_table_that_mixes_entities(shop):
    project = shop()
    set_contract(
        project,
        branches.contract(sql="SELECT id, ts, branch, sum(amt) OVER () AS amt FROM events", grain="a sale"),
    )
    deliver(project, "late.csv", (3, "B", 1))
    project.build(CUTOFF)
    found = project.diff(V1, V2)
    assert (found.tables["t"].untraced, row_causes(found)[1,]) == (
        ["events"],
        ["late.csv", "tables.t.sql changed"],
    )
    project.reopen(V1, reason="A sum over all branches is public")
    assert row_causes(project.compare(V1, V2, user="a")) == {(1,): ["tables.t.sql changed"]}


@pytest.mark.heavy
def test_a_dump_is_the_cause_of_its_rows(make_project):
    shop = make_project(rentals.contract(), rentals.POLICY)
    rentals.dump(shop)
    rentals.dump(shop, "2024-07-01", rentals=rentals.ROWS["rentals"][1:])
    names = [each.manifest.snapshot for each in shop.backfill([rentals.DUMPED, "2024-07-01"])]
    assert [step.id for step in shop.diff(*names).tables["rentals"].rows[0].causes] == ["d2"]
    assert row_causes(shop.compare(*names, user="north"), "rentals") == {(1,): ["a dump of db"]}


@pytest.mark.heavy
@pytest.mark.parametrize("seed", range(3))
def test_a_rows_causes_are_the_files_with_an_event_of_its_key_that_one_side_lacks(orders, seed):
    draw = random.Random(seed)
    groups = reference.random_orders(draw, 16)
    batches = {name: [] for name in ("first.csv", "a.csv", "b.csv", "c.csv")}
    for group in groups:
        batches["first.csv" if len(group) > 1 else draw.choice(list(batches))] += group
    cutoffs = [reference.at(35), reference.at(draw.choice([35, 50]))]
    names = []
    for cutoff, own in zip(cutoffs, (["first.csv"], ["a.csv", "b.csv", "c.csv"]), strict=True):
        for name in own:
            orders.ingest(
                write(orders, name, as_csv(batches[name], FIELDS)), complete_through=reference.at(100)
            )
        names.append(orders.build(cutoff).manifest.snapshot)
    rows = [row for table in orders.diff(*names).tables.values() for row in table.rows]
    assert rows
    for row in rows:
        assert files(row.causes) == [
            name
            for name, events in batches.items()
            if any(
                row.key.items() <= event.items()
                and (cutoffs[0] if name == "first.csv" else "") <= event["occurred_at"] < cutoffs[1]
                for event in events
            )
        ]
