"""Each dump is a cutoff, and holds only what the contract listed."""

import apsw
import pytest

from snapshot_builder.ingest.databases import dumping, sqlite_reader
from stillframe.checkup import check_project
from tests.databases.originals import run_in_sqlite, stored_bytes
from tests.projects import edit, refused, rows_of, write

CONTRACT = """
name: shop
time_zone: UTC
daily_cutoff: "00:00"
scope: []
sources:
  db: {kind: dumps}
tables:
  items:
    grain: one item
    source: db
    columns:
      name: text
      amount: {type: integer, nullable: true}
"""
JANUARY, BETWEEN, FEBRUARY = "2025-01-01T00:00:00Z", "2025-01-20T00:00:00Z", "2025-02-01T00:00:00Z"


@pytest.fixture
def shop(make_project, sqlite):
    sqlite("CREATE TABLE items (name TEXT, amount); INSERT INTO items VALUES ('pen', 1)")
    return make_project(CONTRACT)


def publish(project, path, time=JANUARY):
    project.ingest(path, as_of=time)
    return project.build(time)


def dump(project, path):
    with project.store.writing() as (store, scratch):
        return dumping.dump_tables(str(path), project.contract(), "db", store.objects, scratch, None).tables


def test_a_later_dump_is_a_new_cutoff_and_the_time_between_is_unknown(shop, sqlite):
    publish(shop, sqlite("SELECT 1"))
    later = "UPDATE items SET amount = 2; ALTER TABLE items ADD pay DEFAULT 'HIDDEN'; CREATE TABLE HIDDEN (x)"
    publish(shop, sqlite(later), FEBRUARY)
    assert rows_of(shop, "SELECT * FROM items") == [["pen", 2]]
    assert rows_of(shop, "SELECT * FROM items", cutoff=JANUARY) == [["pen", 1]]
    assert b"HIDDEN" not in stored_bytes(shop)
    with refused("no_dump", JANUARY, FEBRUARY):
        shop.build(BETWEEN)
    edit(shop, "dataset.yaml", "kind: dumps", "kind: dumps, carry_forward_days: 19")
    assert shop.build(BETWEEN).manifest.completeness["db"].basis == "carried_forward"
    result = shop.query("SELECT * FROM items", user="owner", cutoff=BETWEEN)
    assert result.rows == [["pen", 1]]
    assert any("carried" in notice.code + notice.message for notice in result.notices)
    with refused("no_dump"):
        shop.build("2025-01-20T00:00:01Z")


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("declared", "values", "expected"),
    [
        ("integer", "(NULL)", [None]),
        ("timestamp", "(NULL)", [None]),
        ("integer", "(2.0), (3)", [2, 3]),
        ("real", "(1.5), (2)", [1.5, 2.0]),
        ("any", "(1), (2), (NULL)", [None, 1, 2]),
        ("boolean", "(0), (1)", [0, 1]),
        ("date", "('2024-02-29')", ["2024-02-29"]),
        ("timestamp_us", "('2024-02-29T10:00:00.25Z')", ["2024-02-29T10:00:00.250000Z"]),
        ("integer", "(1), ('n/a')", "any"),
        ("integer", "(1.5)", "any"),
        ("integer", "(9223372036854775808.0)", "any"),
        ("real", "(9007199254740993), (0.5)", "any"),
        ("real", "(9223372036854775807)", "any"),
        ("text", "(7)", "any"),
        ("boolean", "(2)", "integer"),
        ("date", "('2024-02-29 10:00')", "text"),
        ("timestamp", "('2024-02-29 10:00:00')", "text"),
    ],
)
def test_values_take_the_declared_type_only_if_they_stay_the_same(shop, sqlite, declared, values, expected):
    path = sqlite(f"DELETE FROM items; INSERT INTO items SELECT 'pen', * FROM (VALUES {values})")
    edit(shop, "dataset.yaml", "type: integer", f"type: {declared}")
    if isinstance(expected, list):
        publish(shop, path)
        assert repr([value for (value,) in rows_of(shop, "SELECT amount FROM items ORDER BY 1")]) == repr(
            expected
        )
        return
    with refused("column_changed", "items.amount has 1 value", f"`type: {expected}`"):
        publish(shop, path)
    edit(shop, "dataset.yaml", f"type: {declared}", f"type: {expected}")
    assert shop.build(JANUARY).new


def test_sql_reads_a_table_as_dumped(shop, sqlite):
    sql = "SELECT name, epoch(strptime(amount, '%d/%m/%Y'))::BIGINT AS amount FROM db.items"
    edit(shop, "dataset.yaml", "source: db", f'source: db\n    sql: "{sql}"')
    assert check_project(shop).tables == ["items"]
    publish(shop, sqlite("UPDATE items SET amount = '02/01/1970'"))
    assert rows_of(shop, "SELECT amount FROM items") == [[86_400]]


def test_a_column_that_the_database_lost_is_refused_until_it_is_named(shop, sqlite):
    path = sqlite("ALTER TABLE items RENAME amount TO amounts")
    with refused("not_in_database", "no column 'amount' in items", "'amounts'", "`original`"):
        publish(shop, path)
    edit(shop, "dataset.yaml", "nullable: true", "nullable: true, original: amounts")
    publish(shop, path)
    assert rows_of(shop, "SELECT amount FROM items") == [[1]]
    with refused("not_in_database", "no table 'items'"):
        publish(shop, sqlite("DROP TABLE items"), FEBRUARY)


def test_a_masked_column_is_never_stored(shop, sqlite):
    edit(shop, "dataset.yaml", "kind: dumps", "kind: dumps, mask: {items: [name, amount]}")
    edit(shop, "dataset.yaml", "type: integer", "type: text")
    publish(shop, sqlite("INSERT INTO items VALUES ('HIDDEN', '1'), ('HIDDEN', NULL)"))
    counts = (
        "SELECT count(DISTINCT name), count(DISTINCT amount), count(amount), min(length(name)) FROM items"
    )
    assert rows_of(shop, counts) == [[2, 1, 2, 32]]
    assert b"HIDDEN" not in stored_bytes(shop)


def test_a_dump_from_before_a_mask_is_not_published_under_it(shop, sqlite):
    publish(shop, sqlite("SELECT 1"))
    edit(shop, "dataset.yaml", "kind: dumps", "kind: dumps, mask: {items: name}")
    with refused("dump_outdated", "items.name", "`mask`"):
        shop.build(JANUARY)


def test_equal_rows_give_equal_files_whatever_their_order(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_reader, "BATCH_BYTES", 10_000)
    dumps = []
    for order in ("ASC", "DESC"):
        script = f"""CREATE TABLE items AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 999)
                     SELECT 'n' || (i % 7) AS name, iif(i < 900, i, 'many') AS amount FROM n ORDER BY i {order}"""
        dumps.append(dump(shop, run_in_sqlite(tmp_path / order, script))["items"])
    assert dumps[0] == dumps[1]
    assert (dumps[0].rows.rows, dumps[0].columns) == (999, {"name": "text", "amount": "any"})


def test_a_write_during_a_dump_is_not_seen(shop, sqlite, monkeypatch):
    writer = apsw.Connection(str(path := sqlite("SELECT 1")))
    writer.pragma("journal_mode", "wal")
    survey = sqlite_reader.SqliteReader.survey

    def after_a_write(*arguments):
        writer.execute("INSERT INTO items VALUES ('ink', 2)")
        return survey(*arguments)

    monkeypatch.setattr(sqlite_reader.SqliteReader, "survey", after_a_write)
    assert [dump(shop, path)["items"].rows.rows for _ in range(2)] == [1, 2]
    writer.close()


def test_scope_finds_its_column_behind_a_mixed_one(shop, sqlite):
    edit(shop, "dataset.yaml", "name: text", "name: any")
    edit(shop, "dataset.yaml", "scope: []", "scope: [amount]")
    edit(shop, "dataset.yaml", "source: db", "source: db\n    scope: {amount: amount}")
    write(
        shop, "policy.yaml", "{roles: {all: {tables: '*'}}, users: {owner: {role: all, grants: {amount: 2}}}}"
    )
    publish(
        shop,
        sqlite("DROP TABLE items; CREATE TABLE items AS SELECT 7.5 AS name, 1 AS amount UNION SELECT 8.5, 2"),
    )
    assert rows_of(shop, "SELECT * FROM items") == [[8.5, 2]]


def test_a_failing_disk_stops_a_draft_and_leaves_no_table_out(sqlite, start, monkeypatch):
    survey = sqlite_reader.SqliteReader.survey

    def fail(*_):
        raise apsw.IOError("disk I/O error")

    def on_a_failing_disk(reader, *arguments):
        reader._connection.create_scalar_function("text_class", fail, 1)
        return survey(reader, *arguments)

    monkeypatch.setattr(sqlite_reader.SqliteReader, "survey", on_a_failing_disk)
    with refused("database_interrupted", "the table words"):
        start(sqlite("CREATE TABLE numbers AS SELECT 1 AS n; CREATE TABLE words AS SELECT 'a' AS word"))
