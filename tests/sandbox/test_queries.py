"""What the sandbox runs and refuses with no guard in front of it."""

import math
from contextlib import closing

import apsw
import pytest
import yaml

from query_runtime.sandbox.functions import ALLOWED_FUNCTIONS, CALENDAR_FUNCTIONS
from snapshot_builder.spec.errors import Invalid, MissingData, Rejected
from tests.places import CASES

# The other rejected cases are safe but misleading, and name the guard's rule.
UNSAFE = {
    case["name"]: case["sql"]
    for case in yaml.safe_load((CASES / "queries.yaml").read_text())
    if case.get("outcome") == "rejected" and "code" not in case
}
ENDLESS = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT n FROM r"


@pytest.mark.parametrize("explain", [False, True])
@pytest.mark.parametrize("name", sorted(UNSAFE.keys() - {"the clock"}))
def test_unsafe_case_is_rejected(run, name, explain):
    with pytest.raises(Rejected):
        run(UNSAFE[name], explain=explain)
    assert run("SELECT count(*) FROM order_lines").rows == [[2]]


def test_the_clock_stands_at_each_jobs_cutoff(run):
    assert run(UNSAFE["the clock"]).rows == [["2026-09-08"]]
    assert run(UNSAFE["the clock"], cutoff_utc="1969-07-20T20:17:40Z").rows == [["1969-07-20"]]
    assert run("SELECT datetime('now', 'subsec')").rows == [["2026-09-08 01:00:00.000"]]


@pytest.mark.parametrize(
    ("sql", "code"),
    [
        ("UPDATE orders SET cents = 0 RETURNING cents", "not_a_select"),
        ("CREATE TEMP TABLE t AS SELECT 1", "not_a_select"),
        ("DROP TABLE IF EXISTS absent", "not_a_select"),
        ("VACUUM", "not_a_select"),
        ("BEGIN", "not_a_select"),
        ("PRAGMA query_only = OFF", "not_a_select"),
        ("EXPLAIN SELECT 1", "not_a_select"),
        ("SELECT count(*) FROM json_each('[1]')", "not_a_select"),
        ("SELECT count(*) FROM dbstat", "not_a_select"),
        ("SELECT sql FROM sqlite_schema", "table_not_allowed"),
        ("SELECT count(*) FROM _STILLFRAME", "table_not_allowed"),
        ("SELECT sqlite_version()", "function_not_allowed"),
        ("SELECT current_timestamp", "function_not_allowed"),
        (ENDLESS + "; DELETE FROM orders", "multiple_statements"),
        ("; /* é */ SELECT 1; -- comment\n nonsense", "multiple_statements"),
    ],
)
def test_rejected(run, sql, code):
    with pytest.raises(Rejected) as raised:
        run(sql)
    assert raised.value.code == code


@pytest.mark.parametrize(
    ("sql", "parameters", "code"),
    [
        ("SELEC 1", {}, "sql_error"),
        (" -- nothing", {}, "sql_error"),
        ("SELECT 1\0", {}, "sql_error"),
        ('SELECT "misspelt" FROM orders', {}, "sql_error"),
        ("SELECT sum(9223372036854775807) FROM orders", {}, "integer_overflow"),
        ("SELECT :absent", {}, "bad_parameter"),
        ("SELECT ?", {}, "bad_parameter"),
        ("SELECT :n", {"n": 2**63}, "bad_parameter"),
        ("SELECT :n", {"n": math.nan}, "bad_parameter"),
        ("SELECT :n", {"n": [1]}, "bad_parameter"),
        ("SELECT :n", {"n": "\ud800"}, "bad_text"),
        ("SELECT CAST(x'ff' AS TEXT)", {}, "bad_text"),
        ("SELECT local_date(order_id) FROM orders", {}, "bad_timestamp"),
        ("SELECT utc_start(created_at) FROM orders", {}, "bad_date"),
    ],
)
def test_invalid(run, sql, parameters, code):
    with pytest.raises(Invalid) as raised:
        run(sql, parameters)
    assert raised.value.code == code


@pytest.mark.parametrize(
    "sql",
    [
        "/* ; */ SELECT count(*) FROM ORDERS; -- done",
        "SELECT count(*) FROM orders WHERE order_id <> '; DROP' ;; /* unfinished",
        "WITH kept AS MATERIALIZED (SELECT * FROM orders) SELECT count(*) FROM kept",
        "WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT n + 1 FROM r WHERE n < 3) SELECT count(*) FROM r",
        "SELECT max(n) FROM (SELECT row_number() OVER () AS n FROM orders WHERE order_id LIKE 'o%')",
        "VALUES ('[3]' ->> 0)",
    ],
)
def test_valid_sql_runs(run, sql):
    assert run(sql).rows == [[3]]


@pytest.mark.parametrize(
    "value",
    [
        None,
        "",
        b"",
        "1",
        1,
        1.0,
        -0.0,
        0.1 + 0.2,
        2**63 - 1,
        -(2**63),
        math.inf,
        -math.inf,
        "\0é😀\n",
        b"\0\xff",
    ],
)
def test_a_value_comes_back_exactly(run, value):
    assert repr(run("SELECT :value", {"value": value}).rows) == repr([[value]])


def test_a_large_request_and_reply_arrive_whole(run):
    text = "\x01" * 900_000
    assert run("SELECT :text", {"text": text}).rows == [[text]]


def test_no_rows_still_have_their_column_names(run):
    execution = run("SELECT order_id, order_id, cents + 1 FROM orders WHERE 0")
    assert (execution.column_names, execution.rows) == (("order_id", "order_id", "cents + 1"), [])
    assert execution.sqlite_version == apsw.sqlite_lib_version()


def test_rows_are_cut_only_beyond_the_limit(run):
    whole, cut = run("SELECT cents FROM orders", max_rows=3), run(ENDLESS, max_rows=3)
    assert (len(whole.rows), whole.cut_by) == (3, None)
    assert (cut.rows, cut.cut_by) == ([[1], [2], [3]], "rows")


def test_the_byte_limit_counts_bytes_not_characters(run):
    execution = run("SELECT :text FROM orders", {"text": "é" * 500}, max_bytes=2500)
    assert (len(execution.rows), execution.cut_by) == (2, "bytes")


def test_explain_gives_the_plan_and_does_not_run(run):
    execution = run(f"SELECT count(*) AS total FROM ({ENDLESS}); -- never ends", explain=True)
    assert (execution.column_names, execution.rows) == (("total",), [])
    assert any(line.startswith("  ") and "RECURSIVE STEP" in line for line in execution.plan)
    assert run("SELECT 1", explain=True).plan
    assert run("SELECT 1").rows == [[1]]


def test_each_job_has_its_own_calendar(run):
    sql = "SELECT local_date(created_at), local_week(created_at) FROM orders ORDER BY order_id"
    assert run(sql).rows == [["2026-09-01", "2026-08-31"]] * 2 + [[None, None]]
    assert run(sql, time_zone="UTC").rows[0] == ["2026-08-31", "2026-08-31"]
    assert run(sql, time_zone="UTC", week_starts=6).rows[0] == ["2026-08-31", "2026-08-30"]


def test_every_listed_function_exists():
    with closing(apsw.Connection(":memory:")) as connection:
        built_in = {name for (name,) in connection.execute("SELECT name FROM pragma_function_list")}
    assert ALLOWED_FUNCTIONS - built_in == CALENDAR_FUNCTIONS


def test_a_job_reads_only_its_own_extract(run, open_extract):
    extracts = {n: open_extract(f"CREATE TABLE t (n); INSERT INTO t VALUES ({n})") for n in (1, 2)}
    for n in (1, 2, 2, 1):
        assert run("SELECT n FROM t", extract=extracts[n]).rows == [[n]]
    with pytest.raises(Invalid, match="no such table"):
        run("SELECT n FROM t")
    assert run("SELECT n FROM t", extract=extracts[1]).rows == [[1]]


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda content: b"", id="empty"),
        pytest.param(lambda content: b"x" * len(content), id="no database"),
        pytest.param(lambda content: content[:-4096], id="a page short"),
        pytest.param(lambda content: content[:-1], id="a byte short"),
        pytest.param(lambda content: content[:-4096] + b"\xff" * 4096, id="a page overwritten"),
    ],
)
def test_a_damaged_extract_is_missing_data(run, open_extract, damage):
    with pytest.raises(MissingData) as raised:
        run("SELECT sum(quantity) FROM order_lines", extract=open_extract(damage=damage))
    assert raised.value.code == "damaged_extract"
    assert run("SELECT sum(quantity) FROM order_lines").rows == [[3]]
