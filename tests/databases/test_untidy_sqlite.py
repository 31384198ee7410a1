"""What a draft declares of an untidy database, and that no value changes on the way."""

import apsw
import pytest

from snapshot_builder.ingest.databases.secrets import looks_secret
from snapshot_builder.spec.model import quote
from tests.databases.originals import assert_same_answers, original_rows, stored_bytes
from tests.projects import edit, refused, rows_of, write


def test_names_stay_text(start, sqlite):
    names = [
        "Order Details",
        "select",
        'a"b',
        "x.y",
        "no",
        "007",
        "é: #[*]",
        "a\n  b: c",
        "_problem",
        "file_index",
    ]
    columns = ", ".join(f"{quote(name)} INTEGER" for name in names)
    path = sqlite(
        ";".join(
            f"CREATE TABLE {quote(name)} ({columns}, PRIMARY KEY ({quote(name)}));"
            f"INSERT INTO {quote(name)} VALUES {tuple(range(index, index + len(names)))}"
            for index, name in enumerate(names)
        )
    )
    project, _ = start(path)
    assert [(name, *table.key) for name, table in project.contract().tables.items()] == [
        (n, n) for n in names
    ]
    assert_same_answers(project, path, *(f"SELECT *, {quote(name)} FROM {quote(name)}" for name in names))


def test_reserved_names_are_changed_and_reported(start, sqlite):
    path = sqlite("""
        CREATE TABLE _stillframe (sqlite_version TEXT PRIMARY KEY, "" INT, "<<" INT, "É" INT, "é" INT);
        INSERT INTO _stillframe VALUES ('3', 1, 2, 3, 4);
        CREATE TABLE DB (x INT); INSERT INTO DB VALUES (5)""")
    project, findings = start(path)
    result = project.query("SELECT * FROM db__stillframe, DB", user="owner")
    assert [column.name for column in result.columns] == [
        "db_sqlite_version",
        "db_",
        "db_<<",
        "É",
        "é_2",
        "x",
    ]
    assert result.rows == [["3", 1, 2, 3, 4, 5]]
    assert "renamed" in findings["db__stillframe"]
    assert "'sqlite_version'" in findings["db__stillframe.db_sqlite_version"]


@pytest.mark.heavy
@pytest.mark.parametrize("copies", [1, 1000])
def test_every_value_keeps_its_type_and_content(start, sqlite, tmp_path, copies):
    values = "1, 1.0, '1', x'31', NULL, '', x'', 9223372036854775807, -9223372036854775808, 1e999, 0.1, -0.0"
    path = sqlite(f"""
        CREATE TABLE t (mixed, number NUMERIC, words TEXT, bytes BLOB, unused INT, twice AS (number * 2));
        WITH RECURSIVE copy(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy WHERE n < {copies})
        INSERT INTO t SELECT column1, column1, CAST(column1 AS TEXT) || char(0) || ' ', CAST(column1 AS BLOB), NULL
        FROM (VALUES ({values.replace(", ", "), (")})), copy;
        CREATE TABLE empty (id INTEGER PRIMARY KEY, anything, day DATE);
        CREATE TABLE blank (words TEXT, bytes BLOB); INSERT INTO blank VALUES ('', x'');
        CREATE VIEW seen AS SELECT mixed, "old style" AS label FROM t""")
    project, findings = start(path)
    project.extract(user="owner", out=tmp_path / "out.sqlite")
    for table in ("t", "empty", "blank", "seen"):
        before, after = (
            original_rows(file, f"SELECT * FROM {table}") for file in (path, tmp_path / "out.sqlite")
        )
        assert sorted(map(repr, before)) == sorted(map(repr, after))
    assert original_rows(tmp_path / "out.sqlite", "SELECT strict FROM pragma_table_list('t')") == [(1,)]
    assert "Compare it with 5, not '5'" in findings["t.number"]
    assert_same_answers(
        project,
        path,
        "SELECT typeof(mixed), count(*) FROM t WHERE mixed = 1 OR mixed > '' GROUP BY 1",
        "SELECT count(*) FROM t WHERE mixed = CAST('1' AS TEXT)",
        "SELECT * FROM empty",
    )


def test_a_declared_type_converts_what_it_is_compared_with(start, sqlite):
    path = sqlite("""
        CREATE TABLE t (i INT, r DOUBLE, n DECIMAL(9,2), s VARCHAR(5), day DATE, untyped);
        INSERT INTO t VALUES (5, 5, 5.5, 5, '2024-1-5 9:00', 5)""")
    project, findings = start(path)
    tests = ("i = '5'", "r = '5'", "n > '10'", "s = 5", "s > 10", "i = s", "r / 2", "day")
    assert_same_answers(project, path, f"SELECT {', '.join(tests)} FROM t")
    assert findings.keys() == {"t", "t.day", "t.untyped"}


def test_a_mixed_column_is_not_compared_with_a_quoted_number(start, sqlite):
    path = sqlite("""CREATE TABLE t (price NUMERIC, code TEXT);
                     INSERT INTO t VALUES (14, '14'), (21.5, 'x'), (30, '9'), ('n/a', 'y')""")
    project, _ = start(path)
    count = "SELECT count(*) FROM (SELECT * FROM t) WHERE "
    rewrites = {
        "price > '20'": "price > 20",
        "'14.0' = price": "14.0 = price",
        "price IN ('n/a', '14')": "price IN ('n/a', 14)",
        "price BETWEEN 1 AND '25'": "price BETWEEN 1 AND 25",
        "price = code": "price = CAST(code AS NUMERIC)",
    }
    for quoted, plain in rewrites.items():
        error = project.query(count + quoted, user="owner").error
        assert error.code == "number_as_text"
        assert rows_of(project, count + plain) == [list(row) for row in original_rows(path, count + quoted)]
    assert project.query(count + "price > :p", user="owner", params={"p": "20"}).outcome != "ok"
    assert rows_of(project, count + "price > :p", params={"p": 20}) == [[3]]


def test_text_that_is_not_utf8_keeps_its_bytes(start, sqlite):
    path = sqlite("CREATE TABLE t (name TEXT); INSERT INTO t VALUES ('Zoë'), (CAST(x'5a6feb' AS TEXT))")
    project, findings = start(path)
    assert_same_answers(project, path, "SELECT hex(name) FROM t", "SELECT name FROM t WHERE name = 'Zoë'")
    assert "not valid UTF-8" in findings["t.name"]


def test_a_utf16_database(start, tmp_path):
    connection = apsw.Connection(str(path := tmp_path / "wide.db"))
    connection.execute(
        "PRAGMA encoding = 'UTF-16be'; CREATE TABLE t (name TEXT); INSERT INTO t VALUES ('Zoë')"
    )
    connection.close()
    assert rows_of(start(path)[0], "SELECT name FROM t") == [["Zoë"]]


def test_collations_hold_in_queries_but_not_in_scope(start, sqlite):
    path = sqlite("""
        CREATE TABLE t (mixed, shop TEXT COLLATE NOCASE, code TEXT COLLATE RTRIM, plain TEXT);
        INSERT INTO t VALUES (1, 'ann', 'a', 'a'), ('x', 'ANN', 'a ', 'A'), (2.5, 'Bo', 'A', 'a ');
        CREATE VIEW v AS SELECT shop AS renamed FROM t""")
    project, _ = start(path)
    assert_same_answers(
        project,
        path,
        "SELECT sum(shop = 'Ann'), sum(code = 'a  '), sum(plain = 'a'), count(DISTINCT shop), max(shop) FROM t",
        "SELECT count(*) FROM v WHERE renamed = 'BO'",
    )
    edit(project, "dataset.yaml", "scope: []", "scope: [shop]")
    edit(project, "dataset.yaml", "  t:\n    scope: restricted", "  t:\n    scope: {shop: shop}")
    edit(project, "policy.yaml", "[{}]", "[{shop: ann}]")
    project.build("latest")
    assert rows_of(project, "SELECT mixed, shop FROM t") == [[1, "ann"]]


def test_a_key_must_be_unique_under_its_collation(start, sqlite):
    project, findings = start(
        sqlite("""CREATE TABLE t (name TEXT COLLATE NOCASE NOT NULL, PRIMARY KEY (name COLLATE BINARY));
                  INSERT INTO t VALUES ('ann'), ('Ann'), ('É'), ('é')""")
    )
    assert "repeats 1 value" in findings["t"]
    edit(project, "dataset.yaml", "source: db", "source: db\n    key: [name]")
    with refused("rules_failed", "t.key (1 row)"):
        project.build("latest")


def test_only_keys_and_references_that_hold_are_declared(start, sqlite):
    project, findings = start(
        sqlite("""
        CREATE TABLE customers (id INTEGER PRIMARY KEY, code TEXT, town TEXT);
        INSERT INTO customers VALUES (1, 'A', 'York'), (2, 'B', 'York');
        CREATE TABLE pairs (a INT, b INT, PRIMARY KEY (a, b)); INSERT INTO pairs VALUES (1, 2);
        CREATE TABLE holes (id TEXT PRIMARY KEY); INSERT INTO holes VALUES (NULL);
        CREATE TABLE mixed (id PRIMARY KEY); INSERT INTO mixed VALUES (1), ('1');
        CREATE TABLE child (
            good INT REFERENCES CUSTOMERS, orphan INT REFERENCES customers (ID), as_text TEXT REFERENCES customers,
            code TEXT REFERENCES customers (code), town TEXT REFERENCES customers (town), lost INT REFERENCES gone,
            short INT REFERENCES pairs, x INT, y INT, as_int INT REFERENCES customers (code),
            FOREIGN KEY (y, x) REFERENCES pairs (b, a));
        INSERT INTO child VALUES (1, 9, '1', 'A', 'York', 1, 1, 1, 2, 1), (NULL, 1, '2', NULL, NULL, 1, 1, NULL, 7, 1);
        CREATE TABLE notes (CustomerId INT); INSERT INTO notes VALUES (2);
        CREATE TABLE calls (customer_id INT); INSERT INTO calls VALUES (3)""")
    )
    tables = project.contract().tables
    assert {name: table.key for name, table in tables.items() if table.key} == {
        "customers": ("id",),
        "pairs": ("a", "b"),
    }
    references = tables["child"].references
    assert {name for name, each in references.items() if each.guess} == {"as_int", "orphan", "town"}
    assert {name: (each.table, each.to) for name, each in references.items() if not each.guess} == {
        "good": ("customers", ()),
        "as_text": ("customers", ()),
        "code": ("customers", ("code",)),
        "x_y": ("pairs", ()),
    }
    faults = (
        "no primary key",
        "no exact match for 1",
        "integer with text",
        "repeats 1",
        "missing",
        "not fit",
    )
    assert [fault for fault in faults if fault not in findings["child"]] == []
    assert "NULL in 1 row" in findings["holes"]
    assert "no single type" in findings["mixed"]
    assert "# The key (id) is not declared" in (project.folder / "dataset.yaml").read_text()
    assert tables["notes"].references["CustomerId"].inferred
    assert "inferred" in findings["notes.CustomerId"]
    assert not tables["calls"].references


def test_what_is_left_out_is_never_stored(start, sqlite):
    path = sqlite("""
        CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT, email TEXT, PasswordHash TEXT,
            hint TEXT AS (substr([passwordhash], 1, 9)), louder AS (upper("hint")), initial AS (substr(name, 1, 1)));
        INSERT INTO users VALUES (1, 'Ann', 'HIDDEN@example.org', 'HIDDEN1');
        CREATE TABLE pay_2024 (amount TEXT); INSERT INTO pay_2024 VALUES ('HIDDEN2');
        CREATE VIEW logins AS SELECT PasswordHash AS p FROM users;
        CREATE VIEW inner_pay AS SELECT * FROM pay_2024; CREATE VIEW outer_pay AS SELECT * FROM inner_pay;
        CREATE VIEW made AS SELECT 'HIDDEN4' AS email; CREATE VIEW remade AS SELECT email AS e FROM MADE;
        CREATE VIEW broken AS SELECT * FROM gone;
        CREATE VIRTUAL TABLE search USING fts5(body); INSERT INTO search VALUES ('HIDDEN3')""")
    project, findings = start(path, exclude=["PAY_*", "*.email"])
    assert list(project.contract().tables) == ["users"]
    assert rows_of(project, "SELECT * FROM users") == [[1, "Ann", "A"]]
    assert b"HIDDEN" not in stored_bytes(project)
    assert b"Ann" in stored_bytes(project)
    assert {name for name, text in findings.items() if "left_out" in text} == {
        *("users.email", "users.PasswordHash", "users.hint", "users.louder"),
        *("pay_2024", "logins", "inner_pay", "outer_pay", "made", "remade", "broken", "search"),
    }
    edit(project, "dataset.yaml", "    columns:\n", "    columns:\n      PasswordHash: text\n")
    with refused("dump_outdated", "lacks the column users.PasswordHash", "stillframe ingest"):
        project.build("latest")


def test_secrets_are_told_from_ordinary_columns():
    secrets = "password passwd user_pwd PasswordHash hashed_password api_key APIKey access_token token salt"
    secrets += " client_secret secret_key private_key otp_secret password2 ssn cvv credit_card_number"
    ordinary = (
        "password_changed_at has_password token_count tokens secretary secret_identity passport pass key"
    )
    ordinary += (
        " passenger foreign_key sort_key public_key commit_hash salt_grams basalt bypass token_type pin"
    )
    secrets += " password_confirmation password_old private_key_pem api_keys refresh_tokens pw db_pass jwt card_number"
    assert [name for name in secrets.split() if not looks_secret(name, "TEXT")] == []
    assert [name for name in ordinary.split() if looks_secret(name, "TEXT")] == []
    assert not looks_secret("salt", "REAL")
    assert not looks_secret("secret", "BOOLEAN")


@pytest.mark.heavy
def test_many_tables(start, sqlite):
    path = sqlite(
        ";".join(
            f"CREATE TABLE t{n} (id INTEGER PRIMARY KEY, up INT REFERENCES t{n // 2}); INSERT INTO t{n} VALUES (1, 1)"
            for n in range(60)
        )
    )
    project, findings = start(path)
    assert findings == {}
    assert sum(len(table.references) for table in project.contract().tables.values()) == 60
    assert_same_answers(project, path, "SELECT * FROM t59 JOIN t29 ON t59.up = t29.id")


def test_the_command_reports_what_it_published(cli, sqlite, tmp_path):
    path = sqlite("CREATE TABLE t (id INTEGER PRIMARY KEY, token TEXT); INSERT INTO t VALUES (1, 'x')")
    status, reply = cli(None, "init", tmp_path / "new", "--from", path, "--time-zone", "Asia/Tokyo")
    assert (status, reply["rows"]) == (0, {"t": 1})
    assert [(each["kind"], each["column"]) for each in reply["findings"]] == [("left_out", "token")]
    _, answer = cli(tmp_path / "new", "query", "SELECT * FROM t", "--as", "owner")
    assert (answer["rows"], answer["time_zone"]) == ([[1]], "Asia/Tokyo")
    assert (answer["snapshot"], answer["cutoff"]) == (reply["snapshot"], reply["cutoff"])
    assert cli(None, "init", tmp_path / "other", "--exclude", "x")[0] == 2


def test_a_failure_leaves_nothing(cli, sqlite, tmp_path, monkeypatch):
    path, folder = sqlite("CREATE TABLE t (id INT)"), tmp_path / "deep" / "new"
    (tmp_path / "notes.txt").write_text(
        "This is no database, though it is long enough to have a header. " * 4
    )

    def code(*words):
        status, reply = cli(None, "init", folder, "--from", *words)
        assert status == 1
        assert not folder.parent.exists()
        return reply["error"]["code"]

    assert code(tmp_path / "absent.db") == "no_such_file"
    assert code(tmp_path / "notes.txt") == "not_a_database"
    assert code("mysql://127.0.0.1/shop") == "unknown_database"
    assert code(path, "--exclude", "t.di") == "unknown_exclusion"
    assert code(path, "--exclude", "*") == "no_tables"
    assert code(path, "--time-zone", "London") == "bad_time"
    monkeypatch.setenv("STILLFRAME_STORE", str(tmp_path / "notes.txt" / "store"))
    assert code(path)


def test_a_time_that_stays_text_has_its_form_declared(start, sqlite):
    project, _ = start(
        sqlite(
            "CREATE TABLE t (at DATETIME, due_date TEXT, odd DATE, note TEXT);"
            "INSERT INTO t VALUES ('2021-01-11', '2021-01-11', '1/11/21', '2021-01-11'),"
            "('2021-01-31 08:00:00.000', NULL, NULL, NULL), ('2021-02-01', NULL, NULL, NULL)"
        )
    )
    forms = [column.form for column in project.contract().tables["t"].columns.values()]
    assert forms == ["YYYY-MM-DD HH:MM:SS.SSS", "YYYY-MM-DD", None, "YYYY-MM-DD"]
    assert "as YYYY-MM-DD HH:MM:SS.SSS" in project.context("t", user="owner").text
    short = project.query("SELECT count(*) FROM t WHERE at <= '2021-01-31'", user="owner")
    assert (short.rows, short.error.code) == (None, "timestamp_format")
    sql = "SELECT count(*) FROM t WHERE at >= local_date(:start_utc) AND at < local_date(:end_utc)"
    write(project, "reports/visits.yaml", f"title: Visits\ndefinition: A count.\nsql: {sql}")
    assert project.ask("Visits in January 2021", user="owner", accept=True).rows == [[2]]
