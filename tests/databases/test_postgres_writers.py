"""Dumps and drafts of a real PostgreSQL while others reload its tables, and under a role's limits."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from snapshot_builder.drafting.database import draft_tables
from snapshot_builder.ingest.databases import dumping, reader
from tests.databases.originals import PASSWORD, run_in_postgres
from tests.projects import refused

# With `may_be_empty`, so that it is not the check of emptied tables that keeps a wrong dump out.
CONTRACT = """
name: shop
time_zone: UTC
daily_cutoff: "00:00"
scope: []
sources: {db: {kind: dumps, may_be_empty: t}}
tables:
  t: {grain: one number, source: db, columns: {n: integer}}
"""
PLAIN = "CREATE TABLE t AS SELECT 1 AS n"
PARTITIONED = """CREATE TABLE t (n int) PARTITION BY RANGE (n);
    CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
    CREATE TABLE base PARTITION OF t FOR VALUES FROM (10) TO (20);
    INSERT INTO t VALUES (1), (11)"""
INHERITED = f"{PLAIN};\nCREATE TABLE base () INHERITS (t);\nINSERT INTO base VALUES (11)"
BASE = "CREATE TABLE base AS SELECT 11 AS n;\n"
BEHIND_A_FUNCTION = f"""{BASE}
    CREATE FUNCTION numbers() RETURNS SETOF int LANGUAGE plpgsql AS 'BEGIN RETURN QUERY TABLE public.base; END';
    CREATE VIEW t AS SELECT numbers() AS n"""
RELOAD = "TRUNCATE base;\nINSERT INTO base VALUES (12), (13)"
SWAP = "CREATE TABLE new AS SELECT 2 AS n;\nALTER TABLE t RENAME TO old;\nALTER TABLE new RENAME TO t"


@pytest.fixture(scope="module")
def shared_database(postgres_server):
    script = f"CREATE DATABASE written;\nCREATE ROLE dumper LOGIN PASSWORD '{PASSWORD}'"
    run_in_postgres(postgres_server + "postgres", script)
    return postgres_server + "written"


@pytest.fixture
def database(shared_database):
    """An empty database, for less than a new one costs."""
    script = """DROP SCHEMA public CASCADE;
        CREATE SCHEMA public;
        GRANT USAGE ON SCHEMA public TO dumper;
        ALTER ROLE dumper RESET ALL"""
    return run_in_postgres(shared_database, script)


@pytest.fixture
def shop(make_project):
    return make_project(CONTRACT)


def dumped(project, url):
    import pyarrow.parquet as pq

    (receipt,) = project.ingest(url)
    rows = project.store.journal.history().dumps[receipt.id].tables["t"].rows
    return pq.read_table(project.store.objects.checked_path(rows))["n"].to_pylist()


@contextmanager
def open_transaction(url, script):
    from adbc_driver_postgresql import dbapi

    with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        for statement in f"BEGIN;\n{script}".split(";\n"):
            cursor.execute(statement)
        yield cursor


@contextmanager
def once_awaited(url, script, then=lambda cursor: None):
    """Run a script in a transaction, and commit only when a reader waits for one of its locks."""

    def commit(cursor):
        try:
            for _ in range(2000):
                cursor.execute("SELECT count(*) FROM pg_locks WHERE NOT granted")
                if cursor.fetchall() != [(0,)]:
                    return then(cursor)
                time.sleep(0.005)
            raise AssertionError("No reader came to wait.")
        finally:
            cursor.execute("COMMIT")

    with open_transaction(url, script) as cursor, ThreadPoolExecutor(1) as thread:
        committing = thread.submit(commit, cursor)
        yield committing
        committing.result()


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("schema", "change", "expected"),
    [
        pytest.param(
            PLAIN, "TRUNCATE t;\nINSERT INTO t SELECT generate_series(1, 1000)", range(1, 1001), id="table"
        ),
        pytest.param(PARTITIONED, RELOAD, [1, 12, 13], id="partition"),
        pytest.param(INHERITED, RELOAD, [1, 12, 13], id="child"),
        pytest.param(BASE + "CREATE VIEW t AS TABLE base", RELOAD, [12, 13], id="view"),
        pytest.param(PLAIN, "ALTER TABLE t ALTER n TYPE bigint USING n * 7", [7], id="rewrite"),
        pytest.param(PLAIN, SWAP, [2], id="swap"),
    ],
)
def test_a_dump_waits_for_a_reload(shop, database, monkeypatch, schema, change, expected):
    monkeypatch.setattr(reader, "ATTEMPTS", 1)
    with once_awaited(run_in_postgres(database, schema), change):
        assert dumped(shop, database) == list(expected)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("schema", "change", "expected"),
    [
        pytest.param(BEHIND_A_FUNCTION, RELOAD, [12, 13], id="function"),
        pytest.param(PARTITIONED, RELOAD, [1, 12, 13], id="partition"),
        pytest.param(PLAIN, f"{SWAP};\nGRANT SELECT (n) ON t TO dumper", [2], id="swap"),
        pytest.param(
            PARTITIONED, "ALTER TABLE t DETACH PARTITION base;\nINSERT INTO t VALUES (2)", [1, 2], id="detach"
        ),
        pytest.param(
            f"{BASE}CREATE MATERIALIZED VIEW m AS TABLE base;\nCREATE VIEW t AS TABLE m UNION ALL TABLE base",
            "UPDATE base SET n = 12;\nREFRESH MATERIALIZED VIEW m",
            [12, 12],
            id="materialized view",
        ),
    ],
)
def test_a_dump_starts_again_if_it_could_not_lock_first(shop, database, schema, change, expected):
    # A grant of columns alone does not allow LOCK.
    rights = "GRANT SELECT (n) ON t TO dumper" + (";\nGRANT SELECT ON base TO dumper" * ("base" in schema))
    with once_awaited(run_in_postgres(database, f"{schema};\n{rights}"), change):
        assert dumped(shop, database.replace("admin", "dumper")) == expected


def before_each_survey(monkeypatch, act):
    from snapshot_builder.ingest.databases.postgres_reader import PostgresReader

    survey = PostgresReader.survey
    monkeypatch.setattr(PostgresReader, "survey", lambda *arguments: (act(), survey(*arguments))[1])


@pytest.mark.parametrize(
    ("schema", "joining"),
    [
        (PARTITIONED, "ALTER TABLE t ATTACH PARTITION extra FOR VALUES FROM (20) TO (30)"),
        (INHERITED, "ALTER TABLE extra INHERIT t"),
    ],
)
def test_a_table_that_joins_another_meanwhile_does_not_mix_two_states(
    shop, database, monkeypatch, schema, joining
):
    run_in_postgres(database, f"{schema};\nCREATE TABLE extra AS SELECT 21 AS n")
    changes = [f"BEGIN;\nDELETE FROM t WHERE n = 1;\n{joining};\nCOMMIT"]
    before_each_survey(monkeypatch, lambda: changes and run_in_postgres(database, changes.pop()))
    assert dumped(shop, database) == [11, 21]


@pytest.mark.heavy
def test_a_dump_that_is_overtaken_every_time_stores_nothing(shop, database, monkeypatch):
    run_in_postgres(database, BEHIND_A_FUNCTION)
    before_each_survey(monkeypatch, lambda: run_in_postgres(database, RELOAD))
    with refused("database_interrupted", "public.base"):
        shop.ingest(database)
    assert shop.store.journal.history().position == 0


def test_a_draft_sees_the_reloaded_rows_and_waits_for_no_excluded_table(database):
    run_in_postgres(database, "CREATE TABLE t AS SELECT 1::numeric AS n;\nCREATE TABLE busy (n int)")
    with (
        open_transaction(database, "LOCK busy"),
        once_awaited(database, "TRUNCATE t;\nINSERT INTO t VALUES (1.5)"),
    ):
        (table,) = draft_tables(f"{database}?options=-c%20lock_timeout%3D5s", ["busy"]).tables
    assert table.readings["n"].type == "real"


def test_a_reload_that_takes_its_tables_in_another_order_meets_no_deadlock(database, monkeypatch):
    monkeypatch.setattr(reader, "ATTEMPTS", 1)
    run_in_postgres(database, BASE + PLAIN)
    with once_awaited(database, "TRUNCATE t", then=lambda cursor: cursor.execute("TRUNCATE base")):
        assert [table.name for table in draft_tables(database, []).tables] == ["base", "t"]


@pytest.mark.heavy
def test_a_roles_timeouts_do_not_stop_a_dump_which_is_as_of_the_end_of_its_wait(shop, database, monkeypatch):
    limits = ["statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout"]
    with open_transaction(
        database, "SELECT name FROM pg_settings WHERE name = 'transaction_timeout'"
    ) as cursor:
        limits += [name for (name,) in cursor.fetchall()]
    script = [
        PLAIN,
        "GRANT SELECT ON t TO dumper",
        *(f"ALTER ROLE dumper SET {name} = 400" for name in limits),
    ]
    run_in_postgres(database, ";\n".join(script))
    store_sorted = dumping.store_sorted
    monkeypatch.setattr(dumping, "store_sorted", lambda *each: (time.sleep(0.5), store_sorted(*each))[1])

    def a_second_later(cursor):
        time.sleep(1)
        return datetime.now(UTC).replace(microsecond=0)

    with once_awaited(database, "TRUNCATE t;\nINSERT INTO t VALUES (2)", a_second_later) as committed:
        assert dumped(shop, database.replace("admin", "dumper")) == [2]
    assert shop.store.journal.history().dumps["d1"].as_of >= committed.result()


def test_a_timeout_in_the_url_holds_and_leaves_no_table_out(database):
    run_in_postgres(database, f"{BASE}{PLAIN}")
    with open_transaction(database, "LOCK t"), refused("database_interrupted", "the table t", "lock timeout"):
        draft_tables(f"{database}?options=-c%20lock_timeout%3D20", [])


@pytest.mark.parametrize(
    "failure",
    [
        "RAISE query_canceled",
        "RAISE disk_full",
        "PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(5)",
    ],
)
def test_a_failure_that_may_pass_fails_the_draft_and_blames_no_right(database, failure):
    script = f"""{BASE}CREATE FUNCTION fail() RETURNS int LANGUAGE plpgsql AS 'BEGIN {failure}; RETURN 1; END';
        CREATE VIEW t AS SELECT fail() AS n"""
    with refused("database_interrupted", "the table t") as caught:
        draft_tables(run_in_postgres(database, script), [])
    assert (caught.value.outcome, "rights" in caught.value.message) == ("not_completed", False)
