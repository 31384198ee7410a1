"""Other people's SQL: the gold queries of Spider and BIRD must pass, and keep their meaning."""

import json
import re
from collections import defaultdict

import pytest

from query_runtime.guard.check import check_query
from snapshot_builder.spec.errors import StillframeError
from snapshot_builder.spec.model import quote
from snapshot_builder.spec.tables import Column
from tests.guard.catalogs import catalog_of, contract_of
from tests.guard.databases import as_multiset, connect, database_of, run
from tests.places import public_data

MIXED = Column(type="any", nullable=True)


def gold_queries(folder, field):
    by_database = defaultdict(list)
    for question in json.loads((folder / "dev.json").read_text()):
        by_database[question["db_id"]].append(question[field])
    return by_database


def draft_catalog(connection):
    """Declare the types, keys and references that the data satisfies."""
    names = [name for (name,) in connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
    tables = {name: draft_table(connection, name) for name in names if not name.startswith("sqlite_")}
    for name, table in tables.items():
        listed = connection.execute('SELECT "table", "from" FROM pragma_foreign_key_list(?)', (name,))
        for parent, column in listed.fetchall():
            key = tables.get(parent, {}).get("key", ())
            if len(key) == 1 and column in table["columns"]:
                parents = f"SELECT {quote(key[0])} FROM {quote(parent)}"
                orphans = f"SELECT count(*) FROM {quote(name)} WHERE {quote(column)} NOT IN ({parents})"
                if not connection.execute(orphans).get:
                    table["references"][column] = {"table": parent, "columns": [column]}
    return catalog_of(contract_of(tables))


def draft_table(connection, name):
    described = connection.execute("SELECT name, pk FROM pragma_table_info(?)", (name,)).fetchall()
    columns = {}
    for column, _ in described:
        found = {
            each
            for (each,) in connection.execute(f"SELECT DISTINCT typeof({quote(column)}) FROM {quote(name)}")
        }
        types = found - {"null"} or {"text"}
        columns[column] = MIXED if len(types) > 1 else Column(type=types.pop(), nullable="null" in found)
    key = [column for column, position in described if position]
    is_key = not any(columns[column].nullable for column in key)
    return {"grain": f"one row of {name}", "key": key if is_key else [], "columns": columns, "references": {}}


def rows_from_read_columns(connection, checked):
    """Run the edited SQL with each table hidden behind a view of only the columns that it is said to read."""
    connection.execute("BEGIN")
    for table, columns in checked.reads.items():
        listed = ", ".join(map(quote, columns)) or "1"
        connection.execute(f"CREATE TEMP VIEW {quote(table)} AS SELECT {listed} FROM main.{quote(table)}")
    rows = run(connection, checked.sql)[1]
    connection.execute("ROLLBACK")
    return rows


def assert_passes_unchanged(path, queries):
    original, strict = connect(path, quoted_strings=True), connect(path, quoted_strings=False)
    catalog = draft_catalog(original)
    for sql in dict.fromkeys(queries):
        checked = check_query(sql, catalog)
        names, expected = run(original, sql)
        assert [column.name for column in checked.columns] == names, sql
        assert run(database_of(catalog, {}, checked.reads), checked.sql)[0] == names, sql
        assert as_multiset(rows_from_read_columns(strict, checked)) == as_multiset(expected), sql
    return len(queries)


def test_spider():
    folder = public_data("spider")
    paths = {path.stem: path for path in folder.glob("database/*/*.sqlite")}
    gold = gold_queries(folder, "query")
    assert sum(assert_passes_unchanged(path, gold[name]) for name, path in paths.items()) == 972


def test_bird_with_its_database():
    folder = public_data("bird")
    queries = gold_queries(folder, "SQL")["superhero"]
    assert assert_passes_unchanged(folder / "superhero" / "superhero.sqlite", queries) == 129


@pytest.mark.heavy
def test_bird_against_its_schemas():
    folder = public_data("bird")
    gold, refused, passed = gold_queries(folder, "SQL"), defaultdict(list), 0
    for schema in json.loads((folder / "dev_tables.json").read_text()):
        tables = {name: {"grain": "one row", "columns": {}} for name in schema["table_names_original"]}
        for (at, column), kind in zip(
            schema["column_names_original"][1:], schema["column_types"][1:], strict=True
        ):
            table = tables[schema["table_names_original"][at]]
            table["columns"][column] = kind if kind in ("integer", "real") else "text"
        catalog = catalog_of(contract_of(tables))
        whole = database_of(catalog, {})
        for sql in gold[schema["db_id"]]:
            try:
                checked = check_query(sql, catalog)
            except StillframeError as error:
                refused[error.code].append(sql)
                continue
            names = run(whole, sql)[0]
            assert [column.name for column in checked.columns] == names, sql
            assert run(database_of(catalog, {}, checked.reads), checked.sql)[0] == names, sql
            passed += 1
    assert all(
        re.search(r"'now'|current_|(date|time)\(\)", sql, re.IGNORECASE) for sql in refused.pop("clock")
    )
    assert not refused
    assert passed == 1517
