"""An inferred reference serves like any other, until a snapshot's data breaks it."""

import random
from collections import Counter
from contextlib import nullcontext

import pytest
import yaml

import stillframe
from stillframe.from_database import start_from_database
from stillframe.service import listings
from tests.databases.originals import run_in_sqlite
from tests.history.branches import policy, refusal
from tests.projects import edit, refused, rows_of, write

TOTAL = "SELECT sum(amt) FROM sales"
JOINED = "SELECT sum(s.amt) FROM sales s JOIN shops p ON s.shop_code = p.code"


def grants():
    whole = policy(**{"audit-a": None, "audit-both": None})
    del whole["roles"]["no-amounts"]
    return whole


def shops(**reference):
    """Each event opens a shop or is a sale. A sale names its shop by a code, which is not the shop's key."""
    fields = {
        "id": "integer",
        "ts": "timestamp",
        "kind": "text",
        "code": "text",
        "branch": "text",
        "amt": "integer",
    }
    return {
        "name": "shop",
        "time_zone": "UTC",
        "daily_cutoff": "00:00",
        "scope": ["branch"],
        "sources": {
            "events": {"id": "id", "time": "ts", "calendar": "none", "entity": "code", "fields": fields}
        },
        "tables": {
            "shops": {
                "grain": "one shop",
                "sql": "SELECT id, code, branch FROM events WHERE kind = 'shop'",
                "key": "id",
                "scope": {"branch": "branch"},
                "columns": {"id": "integer", "code": "text", "branch": "text"},
            },
            "sales": {
                "grain": "one sale",
                "sql": "SELECT id, code AS shop_code, amt FROM events WHERE kind = 'sale'",
                "key": "id",
                "scope": {"branch": {"parent": "shop"}},
                "references": {"shop": {"table": "shops", "columns": "shop_code", "to": "code", **reference}},
                "columns": {
                    "id": "integer",
                    "shop_code": "text",
                    "amt": {"type": "integer", "measure": True},
                },
            },
        },
    }


def publish(project, day, *events):
    """Each event is (id, kind, code, branch, amt)."""
    lines = [f"{id},2026-09-{day:02}T10:00:00Z,{','.join(map(str, rest))}\n" for id, *rest in events]
    cutoff = f"2026-09-{day + 1:02}"
    project.ingest(
        write(project, f"{day}.csv", "id,ts,kind,code,branch,amt\n" + "".join(lines)), complete_through=cutoff
    )
    return project.build(cutoff)


FIRST_DAY = (
    (1, "shop", "x", "A", 0),
    (2, "shop", "y", "B", 0),
    (3, "sale", "x", "-", 10),
    (4, "sale", "y", "-", 5),
)


@pytest.mark.heavy
@pytest.mark.parametrize(("event", "total"), [((5, "sale", "z", "-", 1), 16), ((5, "shop", "y", "A", 0), 15)])
def test_a_lapse_closes_what_takes_its_scope_that_way(make_project, cli, event, total):
    project = make_project(shops(inferred=True), grants())
    first = publish(project, 1, *FIRST_DAY).manifest.snapshot
    asked = project.query(JOINED, user="a")
    assert asked.rows == [[10]]

    second = publish(project, 2, event).manifest.snapshot
    assert refusal(project.query(TOTAL, user="a")) == ("denied", "table_closed")
    assert refusal(project.query(TOTAL, user="owner", narrow={"branch": ["A"]})) == ("denied", "table_closed")
    assert project.replay(asked.query_id, user="a", snapshot=second).outcome == "denied"
    assert rows_of(project, "SELECT DISTINCT branch FROM shops", "a") == [["A"]]
    assert rows_of(project, TOTAL) == [[total]]
    assert project.replay(asked.query_id, user="a").matches
    assert rows_of(project, TOTAL, "a", snapshot=first) == [[10]]
    assert cli(project, "build", "--cutoff", "2026-09-03")[1]["lapsed"] == {"sales": ["shop"]}

    project.retract(5, reason="a slip")
    project.build_stale()
    assert rows_of(project, JOINED, "a") == [[10]]


def test_nothing_relies_on_it_once_it_has_lapsed(make_project):
    project = make_project(shops(inferred=True), grants())

    def relied_on():
        tables = listings.catalog(project, "owner", listings.Selection()).tables
        return (
            any(table.references for table in tables.values()),
            [join.kind for join in project.context("sales by shops", user="owner").joins],
            project.query(JOINED, user="owner").outcome == "ok",
        )

    publish(project, 1, *FIRST_DAY)
    assert relied_on() == (True, ["inferred"], True)
    publish(project, 2, (5, "shop", "y", "A", 0))
    assert relied_on() == (False, ["unconfirmed"], False)


def test_a_confirmed_reference_still_stops_the_build(make_project):
    project = make_project(shops(), grants())
    with refused("rules_failed", "sales.references.shop"):
        publish(project, 1, *FIRST_DAY, (5, "sale", "z", "-", 1))


@pytest.mark.heavy
@pytest.mark.parametrize("seed", range(3))
def test_it_lapses_exactly_where_the_rows_break_it_however_they_are_folded(make_project, seed):
    project, chance = make_project(shops(inferred=True), grants()), random.Random(seed)
    events = [(n, "shop", f"s{n}", "AB"[n % 2], 0) for n in range(40)]
    publish(project, 1, *events)
    asked, lapses = [], {}
    for day in range(2, 8):
        new = [(day * 100, "sale", f"s{chance.randrange(40)}", "-", 2**day)]
        stray = [each for each in events if each[0] % 100 == 99]
        if stray and chance.random() < 0.5:
            project.retract(stray[0][0], reason="a slip")
            events.remove(stray[0])
        elif not stray and chance.random() < 0.6:
            new.append((day * 100 + 99, *chance.choice([("sale", "lost"), ("shop", new[0][2])]), "A", 1))
        events += new
        built = publish(project, day, *new)

        owners = {code: branch for _, kind, code, branch, _ in events if kind == "shop"}
        uses = Counter(each[2] for each in events if each[1] == "shop")
        sales = [(code, amt) for _, kind, code, _, amt in events if kind == "sale"]
        holds = max(uses.values()) == 1 and all(code in owners for code, _ in sales)
        assert built.manifest.lapsed == ({} if holds else {"sales": ("shop",)})
        assert rows_of(project, TOTAL) == [[sum(amt for _, amt in sales)]]
        lapses[built.manifest.snapshot] = not holds
        answer = project.query(TOTAL, user="a")
        own = sum(amt for code, amt in sales if owners.get(code) == "A") or None
        assert answer.rows == [[own]] if holds else answer.outcome == "denied"
        asked.append(project.query(TOTAL, user="owner"))
    assert len(project.prune(keep_cutoffs=1, apply=True).pruned) == 6
    for (name, lapsed), each in zip(lapses.items(), asked, strict=True):
        assert project.replay(each.query_id, user="owner").matches
        assert project.query(TOTAL, user="a", snapshot=name).outcome == ("denied" if lapsed else "ok")


def test_a_draft_is_scoped_through_digits_in_text_and_a_later_dump_is_told_of(tmp_path, cli):
    database = run_in_sqlite(
        tmp_path / "db.sqlite",
        """CREATE TABLE shops (id INTEGER PRIMARY KEY, branch TEXT); INSERT INTO shops VALUES (1, 'A'), (2, 'B');
        CREATE TABLE sales (id INTEGER PRIMARY KEY, shop_id TEXT, amt INT);
        INSERT INTO sales VALUES (1, '1', 10), (2, '2', 5), (3, NULL, 2)""",
    )
    start_from_database(tmp_path / "shop", database)
    with stillframe.open(tmp_path / "shop") as project:
        edit(project, "dataset.yaml", "scope: []", "scope: [branch]")
        edit(project, "dataset.yaml", "shops:\n    scope: restricted", "shops:\n    scope: {branch: branch}")
        edit(project, "dataset.yaml", "    scope: restricted", "    scope: {branch: {parent: shop_id}}")
        write(project, "policy.yaml", yaml.safe_dump(grants()))
        project.build("latest")
        assert rows_of(project, f"{TOTAL} JOIN shops ON shop_id = shops.id", "a") == [[10]]

        run_in_sqlite(database, "INSERT INTO sales VALUES (4, '01', 1), (5, 'web', 1)")
        project.ingest(database)
        assert project.build("latest").manifest.lapsed == {"sales": ("shop_id",)}
        assert refusal(project.query(TOTAL, user="a")) == ("denied", "table_closed")
        assert rows_of(project, TOTAL) == [[19]]


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ("SELECT 1", None),
        ("INSERT INTO lines VALUES (3, '9', 1)", "has no parent"),
        ("INSERT INTO orders VALUES (3, 7, '2025-03-01')", "has several parents"),
    ],
)
def test_rows_appear_with_an_inferred_parent_only_while_it_holds(tmp_path, change, fault):
    database = run_in_sqlite(
        tmp_path / "db.sqlite",
        """CREATE TABLE orders (id INTEGER PRIMARY KEY, order_no INT, placed TEXT);
        INSERT INTO orders VALUES (1, 7, '2025-01-01'), (2, 8, '2025-03-01');
        CREATE TABLE lines (id INTEGER PRIMARY KEY, order_no TEXT, amt INT);
        INSERT INTO lines VALUES (1, '7', 10), (2, '8', 5)""",
    )
    start_from_database(tmp_path / "shop", database)
    with stillframe.open(tmp_path / "shop") as project:
        for table, appears in (("orders", "placed"), ("lines", "{parent: order_no}")):
            start = f"\n  {table}:\n"
            edit(project, "dataset.yaml", start, f'{start}    history: {{appears: {appears}, fixed: "*"}}\n')
        if fault:
            project.retract_delivery("d1", reason="a later one follows")
            project.ingest(run_in_sqlite(database, change))
        with refused("rules_failed", fault) if fault else nullcontext():
            project.build("2025-02-01")
            assert rows_of(project, "SELECT sum(amt) FROM lines", cutoff="2025-02-01") == [[10]]


@pytest.mark.heavy
def test_dagster_warns_and_goes_on(make_project):
    import dagster as dg
    from stillframe.dagster.local import LocalRunner
    from stillframe.dagster.project_definitions import project_definitions

    project = make_project(shops(inferred=True) | {"first_cutoff": "2026-09-02"}, grants())
    publish(project, 1, *FIRST_DAY, (5, "sale", "z", "-", 1))
    with dg.DagsterInstance.ephemeral() as instance:
        run = LocalRunner(project_definitions(project.folder), instance).run(
            "build_snapshot", partition="2026-09-02"
        )
    failed = [
        (each.check_name, each.severity.value)
        for each in run.get_asset_check_evaluations()
        if not each.passed
    ]
    assert (run.success, failed) == (True, [("sales__references__shop", "WARN")])
