"""Starting from a real PostgreSQL."""

import json
import re
import sys
from decimal import Decimal

import pytest

from snapshot_builder.ingest.databases.addresses import is_url, shown_address
from stillframe.checkup import check_project
from tests.databases.originals import PASSWORD, run_in_postgres, stored_bytes
from tests.places import REPOSITORY
from tests.projects import edit, refused, rows_of

UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
# PostgreSQL's type and a value, then the drafted type, the answer, and a word of the finding if there is one.
TYPES = [
    ("smallint", "-5", "integer", -5, None),
    ("bigint", "9223372036854775807", "integer", 2**63 - 1, None),
    ("positive", "7", "integer", 7, None),
    ("boolean", "true", "boolean", 1, None),
    ("real", "0.1", "real", 0.1, None),
    ("float8", "0.30000000000000004", "real", 0.1 + 0.2, None),
    ("float8", "NaN", "any", "NaN", "NaN"),
    ("numeric(19)", "9007199254740993", "integer", 2**53 + 1, None),
    ("numeric(10,2)", "19.99", "decimal", Decimal("19.99"), None),
    ("numeric(10,2)", "20", "decimal", Decimal("20.00"), None),
    ("numeric(38,18)", "-0.125", "decimal", Decimal("-0.125"), None),
    ("numeric", "1.5", "decimal", Decimal("1.50"), None),
    ("numeric(18,2)", "12345678901234.56", "real", 12345678901234.56, "approximate"),
    ("money", "3.5", "decimal", Decimal("3.50"), None),
    ("numeric", "12345678901234567.89", "text", "12345678901234567.89", "exact text"),
    ("numeric", "1e400", "text", "1" + "0" * 400, "exact text"),
    ("numeric", "NaN", "text", "NaN", "exact text"),
    ("varchar(9)", "Zoë ", "text", "Zoë ", None),
    ("char(4)", "ab", "text", "ab  ", None),
    ("uuid", UUID.upper(), "text", UUID, None),
    ("json", '{"b": 1.10,  "a": 2}', "text", '{"b": 1.10,  "a": 2}', None),
    ("jsonb", '{"b":1}', "text", '{"b": 1}', None),
    ("text[]", '{a,NULL,"b c"}', "text", '["a",null,"b c"]', "JSON"),
    ("mood", "sad", "text", "sad", "sort as text"),
    ("pair", "(1,)", "text", "(1,)", "text"),
    ("inet", "127.0.0.1", "text", "127.0.0.1", "text"),
    ("interval", "1 month 2 days 03:00:00.5", "text", "P1M2DT3H0.5S", "text"),
    ("time", "10:00", "text", "10:00:00", "text"),
    ("date", "2024-02-29", "date", "2024-02-29", None),
    ("date", "infinity", "text", "infinity", "infinity"),
    ("date", "0044-03-15 BC", "text", "0044-03-15 BC", "1000"),
    ("timestamptz", "2024-03-01 01:00+08", "timestamp", "2024-02-29T17:00:00Z", None),
    ("timestamptz(3)", "1960-01-01 00:00:00.25Z", "timestamp_us", "1960-01-01T00:00:00.250000Z", None),
    ("timestamptz", "-infinity", "text", "-infinity", "infinity"),
    ("timestamp", "2024-03-31 01:30:00.5", "text", "2024-03-31 01:30:00.5", "no zone"),
]


def test_types(start, postgres):
    columns = ", ".join(f"c{index} {case[0]}" for index, case in enumerate(TYPES))
    script = f"""CREATE TYPE mood AS ENUM ('sad', 'glad');
        CREATE TYPE pair AS (a int, b int);
        CREATE DOMAIN positive AS int CHECK (VALUE > 0);
        CREATE TABLE t (id int PRIMARY KEY, {columns});
        INSERT INTO t VALUES (1, {", ".join(f"'{case[1]}'" for case in TYPES)});
        INSERT INTO t VALUES (2);
        CREATE TABLE empty AS SELECT * FROM t LIMIT 0;
        CREATE TABLE files AS SELECT '\\x00ff'::bytea AS content"""
    project, findings = start(run_in_postgres(postgres, script))
    filled, blank = rows_of(project, "SELECT * FROM t ORDER BY id")
    assert blank == [2] + [None] * len(TYPES)
    drafted = project.contract().tables["t"].columns
    for index, (_, _, type, answer, word) in enumerate(TYPES):
        assert (drafted[f"c{index}"].type, repr(filled[index + 1])) == (type, repr(answer))
        assert word in findings[f"t.c{index}"] if word else f"t.c{index}" not in findings
    assert rows_of(project, "SELECT hex(content) FROM files") == [["00FF"]]
    assert rows_of(project, "SELECT * FROM empty") == []
    assert PASSWORD.encode() not in stored_bytes(project)


def test_schemas_views_partitions_and_references(start, postgres):
    script = """CREATE SCHEMA sales;
        CREATE TABLE users (id int PRIMARY KEY, password text, hint text GENERATED ALWAYS AS (left(password, 9)) STORED,
                            twice int GENERATED ALWAYS AS (id * 2) STORED);
        COMMENT ON COLUMN users.id IS 'The "number": #1';
        INSERT INTO users VALUES (1, 'HIDDEN');
        CREATE TABLE "Users" AS SELECT 2 AS id;
        CREATE TABLE sales.users AS SELECT 3 AS id;
        CREATE TABLE sales.orders (id int PRIMARY KEY, buyer int REFERENCES users) PARTITION BY RANGE (id);
        CREATE TABLE sales.orders_1 PARTITION OF sales.orders FOR VALUES FROM (0) TO (9);
        INSERT INTO sales.orders VALUES (4, 1);
        CREATE TABLE lines (order_id int REFERENCES sales.orders, lost int);
        INSERT INTO lines VALUES (4, 7);
        ALTER TABLE lines ADD FOREIGN KEY (lost) REFERENCES users NOT VALID;
        CREATE VIEW totals AS SELECT count(*) AS n FROM sales.orders;
        CREATE VIEW logins AS SELECT to_json(u) AS whole FROM users u;
        CREATE FUNCTION peek() RETURNS text LANGUAGE sql AS 'SELECT password FROM public.users';
        CREATE MATERIALIZED VIEW peeked AS SELECT peek();
        CREATE VIEW failing AS SELECT 1 / (id - 4) AS x FROM sales.orders"""
    project, findings = start(run_in_postgres(postgres, script))
    tables = project.contract().tables
    assert {name: rows_of(project, f"SELECT * FROM {name}") for name in tables} == {
        "Users": [[2]],
        "users_2": [[1, 2]],
        "sales_users": [[3]],
        "orders": [[4, 1]],
        "lines": [[4, 7]],
        "totals": [[1]],
    }
    assert tables["users_2"].columns["id"].description == 'The "number": #1'
    references = [each for table in tables.values() for each in table.references.values()]
    assert [each.table for each in references if not each.guess] == [
        "orders",
        "users_2",
    ]
    assert "no exact match" in findings["lines"]
    assert "division by zero" in findings["failing"]
    assert b"HIDDEN" not in stored_bytes(project)


def test_the_references_sql_makes_exact_pence_and_instants(make_project, postgres):
    script = """CREATE TABLE payments (id int, amount numeric(12,2), paid_at timestamp);
        INSERT INTO payments VALUES (1, 0.29, '2024-07-01 12:00:00.5'), (2, 9999999999.99, '2024-01-01 12:00')"""
    (table,) = re.findall(r"```yaml\n(.*?)```", (REPOSITORY / "docs" / "databases.md").read_text(), re.DOTALL)
    head = "name: shop\ntime_zone: UTC\ndaily_cutoff: '00:00'\nscope: []\nsources: {db: {kind: dumps}}\ntables:\n"
    project = make_project(head + table)
    assert check_project(project).tables == ["payments"]
    project.ingest(run_in_postgres(postgres, script))
    project.build("latest")
    assert rows_of(project, "SELECT * FROM payments ORDER BY id") == [
        [1, 29, "2024-07-01T11:00:00.500000Z"],
        [2, 999_999_999_999, "2024-01-01T12:00:00.000000Z"],
    ]


def test_row_security_never_gives_a_short_table(start, postgres):
    role = postgres.rpartition("/")[2]
    script = f"""CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}';
        CREATE TABLE open AS SELECT 1 AS id;
        CREATE TABLE guarded AS SELECT 1 AS id;
        CREATE TABLE closed AS SELECT 1 AS id;
        GRANT SELECT ON open, guarded TO {role};
        ALTER TABLE guarded ENABLE ROW LEVEL SECURITY"""
    url = run_in_postgres(postgres, script).replace("admin", role)
    project, findings = start(url)
    assert list(project.contract().tables) == ["open"]
    assert "row-level security" in findings["guarded"]
    assert "permission denied" in findings["closed"]
    run_in_postgres(postgres, "ALTER TABLE open ENABLE ROW LEVEL SECURITY")
    with refused("unreadable_database", "the table open", "row-level security"):
        project.ingest(url, as_of="2025-01-01T00:00:00Z")


def test_a_dump_is_one_transaction_and_can_keep_decimals_as_text(start, postgres, monkeypatch):
    from snapshot_builder.ingest.databases.postgres_reader import PostgresReader

    project, _ = start(run_in_postgres(postgres, "CREATE TABLE t AS SELECT 1.10::numeric(9,2) AS price"))
    edit(project, "dataset.yaml", "type: decimal, scale: 2", "type: text")
    survey = PostgresReader.survey

    def after_a_write(*arguments):
        run_in_postgres(postgres, "INSERT INTO t VALUES (2)")
        return survey(*arguments)

    monkeypatch.setattr(PostgresReader, "survey", after_a_write)
    project.ingest(postgres, as_of="2025-01-01T00:00:00Z")
    project.build("2025-01-01T00:00:00Z")
    assert rows_of(project, "SELECT price FROM t", cutoff="2025-01-01T00:00:00Z") == [["1.10"]]


@pytest.mark.parametrize(
    ("form", "code"),
    [
        ("postgresql://admin:WRONG@{place}/postgres", "unreadable_database"),
        ("postgres://{place}/postgres?user=admin&pass%77ord=WRONG", "unreadable_database"),
        ("postgresql+psycopg://admin:WRONG@{place}/postgres", "unreadable_database"),
        ("postgresql://admin:WRONG%zz@{place}/postgres", "bad_address"),
        ("postgresql://admin:a@WRONG@{place}/postgres", "bad_address"),
        ("postgresql://admin:WRONG/WRONG?WRONG@{place}/postgres", "bad_address"),
        ("postgresql://{place}/postgres?password=a&WRONG", "bad_address"),
        ("host=127.0.0.1 password=WRONG", "bad_address"),
        ("postgresql:/admin:WRONG@{place}/postgres", "bad_address"),
        ("admin:WRONG@{place}/postgres", "bad_address"),
    ],
)
def test_a_password_is_never_shown(cli, postgres_server, tmp_path, form, code):
    address = form.format(place=postgres_server.rpartition("@")[2].rstrip("/"))
    assert is_url(address)
    assert "WRONG" not in shown_address(address)
    _, reply = cli(None, "init", tmp_path / "new", "--from", address)
    assert reply["error"]["code"] == code
    assert "WRONG" not in json.dumps(reply)
    assert code == "bad_address" or "password authentication failed" in reply["error"]["message"]


def test_without_the_driver_the_error_names_the_extra(start, monkeypatch):
    monkeypatch.delitem(sys.modules, "snapshot_builder.ingest.databases.postgres_reader", raising=False)
    monkeypatch.setitem(sys.modules, "adbc_driver_postgresql", None)
    with refused("missing_extra", ".[postgres]"):
        start("postgresql://127.0.0.1/shop")


def test_a_timestamp_without_a_zone_has_its_form_even_with_no_rows(start, postgres):
    run_in_postgres(
        postgres,
        "CREATE TABLE t (at timestamp, later timestamp(0)); INSERT INTO t VALUES ('2024-03-31 01:30')",
    )
    project, _ = start(postgres)
    assert [column.form for column in project.contract().tables["t"].columns.values()] == [
        "YYYY-MM-DD HH:MM:SS"
    ] * 2
