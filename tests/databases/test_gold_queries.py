"""Other people's databases and SQL: a snapshot answers as the original file does."""

import json
import operator
import re

import pytest

from snapshot_builder.spec.model import literal, quote
from tests.databases.originals import (
    answer_and_original,
    assert_same_answers,
    original_rows,
    run_in_postgres,
)
from tests.places import REPOSITORY, public_data
from tests.projects import edit, rows_of

# The gold queries whose answer SQL leaves open, with the reason. Their rows may differ from the original's.
LEFT_OPEN = {
    "SELECT T3.race FROM superhero AS T1 INNER JOIN hero_attribute AS T2 ON T1.id = T2.hero_id "
    "INNER JOIN race AS T3 ON T1.race_id = T3.id ORDER BY T2.attribute_value DESC LIMIT 1": (
        "Heroes of several races tie for the highest attribute_value."
    ),
    "SELECT T2.id ,  T2.name FROM death AS T1 JOIN ship AS t2 ON T1.caused_by_ship_id  =  T2.id "
    "GROUP BY T2.id ORDER BY count(*) DESC LIMIT 1": "Two ships tie, with three records each.",
}
# Those that the guard stops. They average the text 'null' as zero, average years, or show any one id of a group.
STOPPED = {
    "SELECT avg(mpg) FROM CARS_DATA WHERE Cylinders  =  4;": ["text_as_number"],
    "SELECT avg(horsepower) FROM CARS_DATA WHERE YEAR  <  1980;": ["text_as_number"],
    "select avg(horsepower) from cars_data where year  <  1980;": ["text_as_number"],
    "SELECT avg(transcript_date) FROM Transcripts": ["timestamp_format"],
    "SELECT id FROM tv_channel GROUP BY country HAVING count(*)  >  2": ["arbitrary_row"],
}


def gold_queries():
    spider, bird = public_data("spider"), public_data("bird")
    paths = [*sorted(spider.glob("database/*/*.sqlite")), bird / "superhero" / "superhero.sqlite"]
    questions = [each for folder in (spider, bird) for each in json.loads((folder / "dev.json").read_text())]
    return {
        path: [each.get("query") or each["SQL"] for each in questions if each["db_id"] == path.stem]
        for path in paths
    }


def differing(project, path, queries):
    different = [
        sql
        for sql in dict.fromkeys(queries)
        if operator.ne(*answer_and_original(project, path, sql, allow=STOPPED.get(sql, ())))
    ]
    for sql in STOPPED.keys() & set(queries):
        assert [project.query(sql, user="owner").error.code] == STOPPED[sql]
    for sql in LEFT_OPEN.keys() & different:
        # With the sort value shown, both agree on it and on every row that could have come first.
        ranked = re.sub(r"SELECT (.*) ORDER BY (\S+) (.*)", r"SELECT \2, \1 ORDER BY \2 \3", sql)
        assert rows_of(project, ranked)[0][0] == original_rows(path, ranked)[0][0]
        assert_same_answers(project, path, ranked.removesuffix(" LIMIT 1"))
    return different


@pytest.mark.heavy
def test_spider_and_bird(start):
    gold, different = gold_queries(), []
    assert sum(map(len, gold.values())) == 972 + 129
    for path, queries in gold.items():
        project, _ = start(path)
        different += differing(project, path, queries)
        project.close()
    assert set(different) <= LEFT_OPEN.keys()


def copy_to_postgres(path, url):
    statements = []
    for (table,) in original_rows(path, "SELECT name FROM sqlite_schema WHERE type = 'table'"):
        columns = original_rows(path, f"SELECT name, pk FROM pragma_table_info({literal(table)})")
        rows = original_rows(path, f"SELECT * FROM {quote(table)}")
        definitions = []
        for index, (name, _) in enumerate(columns):
            (held,) = {type(row[index]) for row in rows} - {type(None)} or {str}
            definitions.append(f"{quote(name)} {({int: 'bigint', float: 'float8', str: 'text'})[held]}")
        if key := [quote(name) for name, position in columns if position]:
            definitions.append(f"PRIMARY KEY ({', '.join(key)})")
        statements.append(f"CREATE TABLE {quote(table)} ({', '.join(definitions)})")
        values = (", ".join("NULL" if each is None else literal(str(each)) for each in row) for row in rows)
        statements += [f"INSERT INTO {quote(table)} VALUES ({'), ('.join(values)})"] if rows else []
    return run_in_postgres(url, ";\n".join(statements))


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["concert_singer", "car_1", "dog_kennels", "superhero"])
def test_the_same_from_postgres(name, start, postgres):
    ((path, queries),) = [pair for pair in gold_queries().items() if pair[0].stem == name]
    project, _ = start(copy_to_postgres(path, postgres))
    assert queries
    assert set(differing(project, path, queries)) <= LEFT_OPEN.keys()


@pytest.mark.heavy
def test_northwinds_tables_and_views_keep_every_value(start):
    path = public_data("northwind") / "northwind.sqlite"
    project, _ = start(path)
    tables = project.contract().tables
    assert len(tables) == 29
    for name, table in tables.items():
        values = (f"hex({quote(n)})" if c.type == "blob" else quote(n) for n, c in table.columns.items())
        assert_same_answers(project, path, f"SELECT {', '.join(values)} FROM {quote(name)}")


@pytest.mark.heavy
def test_chinook_scoped_by_customer_as_the_guide_shows(start):
    path = public_data("chinook") / "chinook.sqlite"
    project, _ = start(path)
    guide = (REPOSITORY / "docs" / "guides" / "from-a-database.md").read_text()
    for name, diff in re.findall(r"^```diff\n--- (\S+)\n(.*?)^```", guide, re.MULTILINE | re.DOTALL):
        for hunk in diff.split("@@\n"):
            old, new = ("".join(x[1:] for x in hunk.splitlines(True) if x[0] != sign) for sign in "+-")
            edit(project, name, old, new)
    project.build("latest")
    spent = (
        "SELECT t.Name, l.UnitPrice, i.InvoiceDate, c.Email FROM InvoiceLine l JOIN Invoice i USING (InvoiceId) "
        "JOIN Customer c USING (CustomerId) JOIN Track t USING (TrackId)"
    )
    own = original_rows(path, f"{spent} WHERE CustomerId = 5")
    assert len(own) == 38
    found, original = answer_and_original(project, path, f"{spent} WHERE CustomerId = 5", "customer-5")
    assert found == original
    assert len(rows_of(project, spent, "customer-5")) == 38
    counts = {"Customer": 1, "Invoice": 7, "InvoiceLine": 38, "Track": 3503}
    for table, rows in counts.items():
        assert rows_of(project, f"SELECT count(*) FROM {table}", "customer-5") == [[rows]]
    assert project.query("SELECT * FROM Employee", user="customer-5").outcome == "denied"
    assert_same_answers(project, path, spent, "SELECT * FROM Employee")
