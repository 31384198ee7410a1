"""Which references a draft infers, which it only guesses, and what that costs."""

import doctest
import random
import sqlite3
from contextlib import closing
from itertools import cycle, islice

import pytest
import yaml

from benchmarks import references as benchmark
from snapshot_builder.drafting.database import draft_tables
from snapshot_builder.drafting.inference import words
from snapshot_builder.ingest.databases.sqlite_reader import SqliteReader
from snapshot_builder.spec.model import quote
from tests.drafting.exports import drafted
from tests.places import CASES, public_data

SCHEMAS = yaml.safe_load((CASES / "references.yaml").read_text())


def values_of(text):
    if ".." in text:
        first, last = map(int, text.split(".."))
        return list(range(first, last + 1))
    return [None if v == "-" else int(v) if v.isdigit() else v.removeprefix("'") for v in text.split(",")]


def database_of(path, tables):
    with closing(sqlite3.connect(path)) as database:
        database.execute("BEGIN")
        for name, text in tables.items():
            marked = {
                column: values_of(values) for column, values in (each.split("=") for each in text.split())
            }
            parts = [
                f"{quote(column.lstrip('*'))} {'TEXT' if isinstance(values[0], str) else 'INT'}"
                for column, values in marked.items()
            ]
            key = ", ".join(quote(column[1:]) for column in marked if column[0] == "*")
            database.execute(
                f"CREATE TABLE {quote(name)} ({', '.join(parts)}{key and f', PRIMARY KEY ({key})'})"
            )
            rows = islice(zip(*map(cycle, marked.values()), strict=False), max(map(len, marked.values())))
            database.executemany(f"INSERT INTO {quote(name)} VALUES ({', '.join('?' * len(marked))})", rows)
        database.commit()
    return str(path)


def references_in(draft):
    tables, found = {table.name: table for table in draft.tables}, {"inferred": set(), "guessed": set()}
    for table in draft.tables:
        for each in table.references.values():
            own, other = ",".join(each.columns), ",".join(each.to or tables[each.table].key)
            assert each.inferred != each.guess
            found["guessed" if each.guess else "inferred"].add(f"{table.name}.{own} {each.table}.{other}")
    return found


@pytest.mark.parametrize("case", SCHEMAS.values(), ids=SCHEMAS)
def test_cases(case, tmp_path):
    found = references_in(draft_tables(database_of(tmp_path / "db", case["tables"]), []))
    assert found == {kind: set(case.get(kind, ())) for kind in found}


def test_files_get_the_same_references(tmp_path):
    files = {
        "customer.csv": "custid,name\n1,Al\n2,Bo\n",
        "accounts.csv": "account_id,label\nAC-101,a\nAC-102,b\n",
        "moves.csv": "id,txcustid,payer,qty\n1,1,AC-101,1\n2,2,AC-102,2\n3,2,AC-102,2\n",
    }
    with drafted(tmp_path, files) as project:
        found = project.contract().tables["moves"].references
    assert {name: (each.table, each.inferred) for name, each in found.items()} == {
        "txcustid": ("customer", True),
        "payer": ("accounts", True),
    }


def test_the_examples_of_taking_names_apart():
    assert doctest.testmod(words) == (0, 3)


def test_one_stray_value_beyond_the_sample_is_found_and_named(tmp_path):
    tables = {"shops": "*id=1..2999", "sales": "*id=1..3000 shop_id=1..3000"}
    draft = draft_tables(database_of(tmp_path / "db", tables), [])
    assert references_in(draft) == {"inferred": set(), "guessed": set()}
    assert [each.message for each in draft.remarks] == [
        "The reference from (shop_id) to shops is not declared: shops has no exact match for 1 value."
    ]


def test_queries_grow_with_the_columns_and_not_with_their_pairs(tmp_path, monkeypatch):
    asked, row, chance = [], SqliteReader.row, random.Random(1)
    monkeypatch.setattr(SqliteReader, "row", lambda self, sql: asked.append(sql) or row(self, sql))

    def queries(size):
        names = ["".join(chance.choices("bcdfgklmnprtv", k=7)) + "_log" for _ in range(size)]
        tables = {
            name: f"*id=1..4 code=X-{n}-1,X-{n}-2,X-{n}-3,X-{n}-4 {names[n - 1]}_id=1,2 "
            f"other=X-{n // 2}-1,X-{n // 2}-2 log_id=1,2 unknown_id=1,2 amount=1,2"
            for n, name in enumerate(names)
        }
        asked.clear()
        assert (
            len(references_in(draft_tables(database_of(tmp_path / str(size), tables), []))["inferred"])
            == 2 * size
        )
        return len(asked)

    assert queries(120) <= 4.1 * queries(30)


@pytest.mark.parametrize("name", ["spider, development", "spider, held out", "northwind", "chinook", "bird"])
@pytest.mark.parametrize("form", ["keys", pytest.param("csv", marks=pytest.mark.heavy)])
def test_public_databases_without_their_foreign_keys(name, form):
    found = benchmark.score(benchmark.sets(public_data("spider").parent)[name], form=form)
    assert found.right >= 0.95 * len(found.inferred)
    assert found.right >= 0.85 * (len(found.declared) - len(found.violated))


@pytest.mark.parametrize("seed", range(5))
def test_whatever_the_names_all_that_is_drafted_holds(tmp_path, seed):
    chance, parts = (
        random.Random(seed),
        ["id", "ID", "_", "s", "2", "é", "to", "by", "no", "shop", "Cust", "'", "name"],
    )

    def names(count):
        made = ("".join(chance.choices(parts, k=chance.randint(1, 3))) for _ in range(count))
        return {name.lower(): name for name in made}.values()

    values = ["1..4", "1,2", "2..5", "-", "'1,'2", "A-01,A-02,A-03,A-04", "A-01,A-02"]
    tables = {
        table: "*"
        + " ".join(f"{each}={chance.choice(values) if n else '1..4'}" for n, each in enumerate(names(9)))
        for table in names(12)
    }
    draft = draft_tables(path := database_of(tmp_path / "db", tables), [])
    keys = {table.name: table.key for table in draft.tables}
    found = [(table.name, each) for table in draft.tables for each in table.references.values()]
    assert found
    with closing(sqlite3.connect(path)) as database:
        for table, each in found:
            (own,), (other,) = map(quote, each.columns), map(quote, each.to or keys[each.table])
            parents = f"SELECT count(*) FROM {quote(each.table)} AS p WHERE p.{other} = c.{own}"
            sql = f"SELECT * FROM {quote(table)} AS c WHERE c.{own} IS NOT NULL AND ({parents}) <> 1"
            assert database.execute(sql).fetchall() == []
