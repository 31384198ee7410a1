"""What a model assumes is tested on the caller's rows, and only counts go back to it."""

import shutil
import sqlite3
from contextlib import closing

import pytest

import stillframe
from query_runtime.audit.log import new_query_id
from query_runtime.results import Assumption
from stillframe.from_database import start_from_database
from tests.ask.conftest import Scripted
from tests.ask.replies import part
from tests.projects import refused

# No name tells a draft what refers to what.
DATABASE = """
    CREATE TABLE shops (id INTEGER PRIMARY KEY, land TEXT, town TEXT);
    INSERT INTO shops VALUES (1, 'Deutschland', 'Ulm'), (2, 'France', 'Pau'), (3, 'france ', 'Pau'), (4, 'Peru', 'Ica');
    CREATE TABLE visits (site TEXT, who INTEGER, day TEXT, at INTEGER, PRIMARY KEY (site, who));
    INSERT INTO visits VALUES ('a', 1, '13/06/2026', 0), ('b', 1, '01/06/2026', 0), ('b', 2, '2026-06-02', 0);
    CREATE TABLE sales (n INTEGER PRIMARY KEY, x INTEGER, y INTEGER, z INTEGER, place TEXT, amount INTEGER);
    INSERT INTO sales VALUES (11, 1, 1, 70, 'Pau', 5), (12, 1, 2, 80, 'Pau', 7), (13, 2, 9, 80, 'Ulm', 11),
        (14, NULL, 9, 90, 'Ulm', 13);
"""
BY_LAND = "SELECT land, sum(amount) FROM sales JOIN shops ON {} GROUP BY 1 ORDER BY 1"
RIGHT = BY_LAND.format("sales.x = shops.id")
SHOPS = "SELECT count(*) FROM shops WHERE {}"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("assumptions")
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        database.executescript(DATABASE)
    start_from_database(folder / "shop", folder / "shop.db")
    with stillframe.open(folder / "shop") as opened:
        yield opened


def asked(project, *replies, question="How much?", **options):
    model = Scripted(*replies)
    answer = project.ask(question, user="owner", model=model, **options)
    assert model.replies == []
    return answer, model.prompts


@pytest.mark.parametrize(
    "sql",
    [
        RIGHT,
        "SELECT count(*) FROM shops, sales WHERE id = x",
        "SELECT count(*) FROM shops WHERE id IN (SELECT x FROM sales)",
        "SELECT count(*) FROM shops WHERE NOT EXISTS (SELECT 1 FROM sales WHERE x = id)",
        "WITH t AS (SELECT x AS id, sum(amount) AS s FROM sales GROUP BY 1) SELECT s FROM t JOIN shops USING (id)",
    ],
)
def test_a_join_that_holds_is_listed_and_recorded(project, sql):
    answer, _ = asked(project, sql)
    (join,) = (each for each in answer.assumptions if each.kind == "join")
    assert (join.holds, join.table, join.columns, join.parent, join.parent_columns) == (
        True,
        "sales",
        ("x",),
        "shops",
        ("id",),
    )
    assert project.audit.find(answer.query_id).assumptions == tuple(answer.assumptions)


@pytest.mark.parametrize(
    ("condition", "verdict"),
    [
        ("y = id", "2 of the 3 different values in sales are in shops"),
        ("z = id", "0 of the 3"),
        ("place = town", "both sides repeat"),
        ("lower(place) = lower(land)", "0 of the 2"),
    ],
)
def test_a_join_that_fails_is_fed_back_and_never_answers_unconfirmed(project, condition, verdict):
    sql = f"SELECT count(*) FROM sales JOIN shops ON {condition}"
    answer, prompts = asked(project, sql, RIGHT)
    assert (answer.rows, verdict in prompts[1]) == ([["Deutschland", 12], ["France", 11]], True)
    assert [
        value
        for value in ("Pau", "Ulm", "Deutschland", "80")
        if value in prompts[1].partition("Question:")[2]
    ] == []
    answer, _ = asked(project, *[sql] * 3)
    assert (answer.outcome, answer.error.code, answer.rows) == (
        "needs_clarification",
        "unverified_assumption",
        None,
    )
    key = answer.clarification.key
    for answer, _ in (
        asked(project, *[sql + "\nCONFIRMED true"] * 2),
        asked(project, sql, answers={key: "accept"}),
    ):
        assert (answer.outcome, answer.assumptions[0].holds) == ("ok", False)


@pytest.mark.parametrize(
    ("condition", "verdict"),
    [
        ("land = 'peru'", "in no row. Apart from letter case and outer spaces, it holds in 1 row"),
        ("land <> 'France'", "in 1 row. Apart from letter case and outer spaces, it holds in 2 rows"),
        ("land IN ('Peru', 'Germany')", "'Germany': It holds in no row."),
        ("land = :v", "'Deutsch': It holds in no row. The text is part of the value in 1 row"),
        ("land LIKE 'france'", "in 1 row. Apart from letter case and outer spaces, it holds in 2 rows"),
        ("land LIKE 'Ger%'", "It holds in no row"),
        ("lower(land) = 'Peru'", "lower(shops.land) = 'Peru': It holds in no row"),
    ],
)
def test_a_value_that_the_data_does_not_bear_out_is_fed_back(project, condition, verdict):
    first = SHOPS.format(condition) + part("PARAMS", v="Deutsch")
    answer, prompts = asked(project, first, SHOPS.format("trim(land) = 'france' COLLATE NOCASE"))
    assert (answer.rows, [each.holds for each in answer.assumptions]) == ([[2]], [True])
    assert (verdict in prompts[1], "Deutschland" in prompts[1]) == (True, False)


def test_a_value_that_no_row_has_is_an_answer_only_if_it_is_meant(project):
    chile = SHOPS.format("land = 'Chile'")
    answer, _ = asked(project, chile, chile, chile + "\nCONFIRMED true")
    assert (answer.rows, answer.notices[0].code) == ([[0]], "assumption_failed")
    assert asked(project, chile, question='How many in "Chile"?')[0].rows == [[0]]
    assert asked(project, SHOPS.format("land IN ('France', 'france ', 'FRANCE')"))[0].rows == [[2]]
    assert asked(project, SHOPS.format("id = 77"), question="Is there a shop 77?")[0].rows == [[0]]
    answer, _ = asked(project, *(SHOPS.format(f"land = '{each}'") for each in ("Germany", "DE", "DEU")))
    assert (answer.rows, answer.clarification.key) == (None, "shops.land")
    assert "Deutschland" in [each.value for each in answer.clarification.choices]


@pytest.mark.parametrize(
    ("sql", "verdict"),
    [
        (
            "FROM visits WHERE date(day) > '2026-01-01'",
            "1 of its 3 values have that form. The others' commonest forms, with 9 for a digit: '99/99/9999'.",
        ),
        (
            "FROM visits WHERE day >= '2026-01-01'",
            "The first number is above 12 in 1 of them, and the second in 0.",
        ),
        ("FROM sales WHERE EXISTS (SELECT 1 FROM visits WHERE who = x)", "part of a key: visits.site"),
        ("FROM (SELECT id FROM shops EXCEPT SELECT z FROM sales)", "0 of the 3 different values"),
    ],
)
def test_what_would_quietly_give_another_number_is_fed_back(project, sql, verdict):
    assert verdict in asked(project, f"SELECT count(*) {sql}", RIGHT)[1][1]


def test_one_of_several_spellings_is_enough_only_if_they_are_of_one_thing(project):
    sql = SHOPS.format("land IN ('Germany', 'Peru') OR land LIKE 'deutsch%'")
    answer, _ = asked(project, sql + part("SPELLINGS", Germany=["Germany", "deutsch%"]))
    assert (answer.rows, [each.holds for each in answer.assumptions]) == ([[2]], [True, True])
    assert "'Germany': It holds in no row" in asked(project, sql, RIGHT)[1][1]


def test_groups_that_spelling_divides_are_pointed_out(project):
    (assumed,) = asked(project, "SELECT land, count(*) FROM shops GROUP BY 1")[0].assumptions
    assert "4 different values, or 3 apart from" in assumed.message


def test_a_meaning_is_shown(project):
    (meaning,) = asked(project, "SELECT sum(amount) FROM sales" + part("ASSUMES", takings="amount"))[
        0
    ].assumptions
    assert (meaning.kind, meaning.term, meaning.definition, meaning.holds) == (
        "meaning",
        "takings",
        "amount",
        None,
    )


def test_tests_count_only_the_callers_rows_and_skip_declared_joins(ask, built):
    sql = "SELECT count(*) FROM orders JOIN order_lines USING (tenant_id, order_id) WHERE order_id = '{}'"
    theirs = built.query("SELECT order_id FROM orders WHERE customer_id = 'C3'", user="auditor").rows[0][0]
    verdicts = [ask(f"Lines of {each}?", sql.format(each))[0].assumptions for each in (theirs, "O000")]
    assert [[each.message.partition(": ")[2] for each in own] for own in verdicts] == [
        ["It holds in no row."]
    ] * 2
    answer, _ = ask("Lines?", sql.format("O101"), user="auditor")
    shown = built.gateway().reader("support-t1").shown
    assert (len(answer.assumptions), shown(built.audit.find(answer.query_id))) == (1, None)


def test_an_owner_keeps_what_was_good(project, tmp_path, cli):
    shutil.copytree(project.folder, tmp_path / "shop")
    sql = "SELECT sum(amount) FROM sales JOIN shops ON x = id WHERE land = :land"
    reply = sql + part("PARAMS", land="Deutschland") + part("ASSUMES", takings="The sum of amount: no tax.")
    with stillframe.open(tmp_path / "shop") as own:
        before = (own.folder / "dataset.yaml").read_text().splitlines()
        query_id = asked(own, reply, question="German takings?")[0].query_id
        with refused("bad_request", "--words"):
            own.keep(query_id, assumption=3)
        for options in (
            ["--assumption", "1"],
            ["--assumption", "2"],
            ["--assumption", "3", "--words", "German"],
        ):
            assert cli(own, "keep", query_id, *options)[0] == 0
        own.keep(query_id, example=True)
        with refused("bad_request", "with any values"):
            own.keep(query_id, report="takings")
        own.keep(query_id, report="takings", words="Takings of a land")
        for again in (
            {"example": True},
            {"report": "Takings", "words": "x"},
            {"assumption": 1},
            {"assumption": 2},
        ):
            with refused("exists", "already"):
                own.keep(query_id, **again)
        after = iter((own.folder / "dataset.yaml").read_text().splitlines())
        assert all(line in after for line in before)

        assert own.report("takings", user="owner").rows == [[12]]
        assert own.report("takings", user="owner", params={"land": "France"}).rows == [[11]]
        own.build_stale(outdated=True)
        answer, (prompt,) = asked(own, reply, question="German takings?")
        assert [each.kind for each in answer.assumptions] == ["meaning", "value"]
        shown = ["sales.x = shops.id", "no tax", "German: shops.land = 'Deutschland'", f"```sql\n{sql}"]
        assert [each for each in shown if each not in prompt] == []


def test_a_join_that_holds_only_in_one_scope_is_not_kept(ask, built):
    sql = "SELECT count(*) FROM orders AS a JOIN order_lines AS b ON a.order_id = b.order_id"
    answer, _ = ask("Lines?", sql)
    assumed = Assumption(
        kind="join",
        message="",
        table="order_lines",
        columns=("order_id",),
        parent="orders",
        parent_columns=("order_id",),
    )
    record = built.audit.find(answer.query_id)
    built.audit.append(
        record.model_copy(update={"query_id": (other := new_query_id()), "assumptions": (assumed,)})
    )
    with refused("reference_fails", "repeat in orders: 1"):
        built.keep(other, assumption=1)


def test_a_kept_report_takes_its_period_from_the_window(ask, built):
    sql = "SELECT count(*) FROM orders WHERE local_date(created_at) BETWEEN :p_first AND :p_last"
    answer, _ = ask("Orders lately?", sql + part("PERIODS", p={"first": "today, -30 days", "last": "today"}))
    built.keep(answer.query_id, report="lately", words="Orders placed")
    assert built.report("lately", user="support-t1", window="2026-09-01..2026-09-03").rows == [[2]]
    assert built.report("lately", user="support-t1").error.code == "missing_parameter"
