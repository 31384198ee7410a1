"""Plain SQLite, as the judge of what SQL means."""

import random
from collections import Counter, defaultdict
from zoneinfo import ZoneInfo

import apsw

from query_runtime.probing import columns_needed
from query_runtime.sandbox.connection import add_functions
from query_runtime.sandbox.probe_functions import FOUND
from query_runtime.sandbox.protocol import Failure
from snapshot_builder.spec.model import quote

STORAGE = {
    "integer": "INTEGER",
    "boolean": "INTEGER",
    "decimal": "REAL",
    "real": "REAL",
    "blob": "BLOB",
    "any": "BLOB",
}


def connect(path=":memory:", *, quoted_strings):
    flags = apsw.SQLITE_OPEN_READWRITE if path == ":memory:" else apsw.SQLITE_OPEN_READONLY
    connection = apsw.Connection(str(path), flags=flags, statementcachesize=0)
    connection.config(apsw.SQLITE_DBCONFIG_DQS_DML, int(quoted_strings))
    add_functions(connection, ZoneInfo("Asia/Shanghai"), 0)
    return connection


def database_of(catalog, rows, reads=None):
    """Load rows, given as dictionaries. With `reads`, hold only those columns, and take no "string"."""
    connection = connect(quoted_strings=reads is None)
    for name in catalog.tables if reads is None else reads:
        table = catalog.tables[name]
        kept = [each for each in table.columns if reads is None or each in reads[name]]
        columns = [f"{quote(each)} {STORAGE.get(table.columns[each].type, 'TEXT')}" for each in kept]
        connection.execute(f"CREATE TABLE {quote(name)} ({', '.join(columns) or '_placeholder'})")
        values = [[row[each] for each in kept] or [None] for row in rows.get(name, ())]
        marks = ", ".join("?" * max(len(kept), 1))
        if values:
            with connection:
                connection.executemany(f"INSERT INTO {quote(name)} VALUES ({marks})", values)
    return connection


def columns_of_extract(checked, catalog):
    """Those that the query and its probes are said to read, and the keys, which every extract has."""
    needed = columns_needed(checked, catalog.access, None)
    return {name: (*columns, *catalog.tables[name].key) for name, columns in needed.items()}


def run(connection, sql, values=None):
    """Return the column names and the rows. A parameter that is not given is 1."""
    names = []

    def note_names(cursor, *_):
        names.extend(name for name, _ in cursor.get_description())
        return True

    cursor = connection.cursor()
    cursor.exec_trace = note_names
    return names, list(cursor.execute(sql, defaultdict(lambda: 1, values or {})))


def as_multiset(rows):
    # repr tells 1 from 1.0.
    return Counter(map(repr, rows))


def sample_rows(catalog):
    """Make up a few rows for each table, with values that meet in joins."""
    chance = random.Random(7)
    choices = {
        "integer": [0, 1, 2, 3, 5],
        "real": [0.5, 2.0],
        "timestamp": ["2026-08-31T16:00:00Z", "2026-09-03T02:00:00Z", "2026-09-08T00:30:00Z"],
        "timestamp_us": ["2026-08-31T16:00:00.000000Z", "2026-09-03T02:00:00.500000Z"],
        "any": [1, 2.5, "open"],
        "date": ["2026-09-01", "2026-09-02"],
        "text": ["T1", "C1", "open"],
    }

    def value(column):
        return chance.choice(choices[column.type] + [None] * column.may_be_null)

    return {
        name: [{each: value(column) for each, column in table.columns.items()} for _ in range(6)]
        for name, table in catalog.tables.items()
    }


def assert_same_meaning(sql, checked, catalog, rows):
    """The edited SQL, on only the columns it is said to read, gives what the caller's SQL gives on all."""
    names, expected = run(database_of(catalog, rows), sql)
    edited_names, found = run(database_of(catalog, rows, checked.reads), checked.sql)
    assert [column.name for column in checked.columns] == names
    assert edited_names == names
    assert as_multiset(found) == as_multiset(expected)


def failed_probes(checked, connection, values=None):
    """Map the rules whose probes find the query wrong on this data to their messages."""

    def finding(probe):
        try:
            run(connection, probe.sql, values)
        except Failure as failure:
            if failure.code != FOUND:
                raise
            return probe.messages[int(failure.message)]
        return None

    wanted = (
        each for each in checked.probes if not each.when or each.when[1]((values or {}).get(each.when[0], 1))
    )
    unsettled = (each for each in wanted if not each.first or any(map(finding, each.first)))
    return {each.rule: message for each in unsettled if (message := finding(each))}
