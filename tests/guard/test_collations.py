"""Under NOCASE and RTRIM, a sum is refused just where SQLite can count a row twice."""

import pytest

from query_runtime.guard.check import check_query
from snapshot_builder.spec.errors import Rejected
from tests.guard.catalogs import catalog_of, contract_of
from tests.guard.databases import connect, failed_probes

COLLATIONS = {"exact": None, "nocase": "nocase", "rtrim": "rtrim"}
TEXTS = {name: {"type": "text", "collation": each} for name, each in COLLATIONS.items()}
SALE = {"id": "integer", "amount": {"type": "integer", "measure": True}, **TEXTS}
CATALOG = catalog_of(
    contract_of(
        {"sale": {"grain": "one sale", "key": ["id"], "columns": SALE}}
        | {f"by_{n}": {"grain": "one name", "key": ["k"], "columns": {"k": k}} for n, k in TEXTS.items()}
    )
)
JOINS = [
    "JOIN {table} p ON s.{column} = p.k",
    "JOIN {table} p ON p.k = s.{column}",
    "JOIN {table} p ON s.{column} IN (p.k)",
    "JOIN {table} p ON CAST(s.{column} AS TEXT) = p.k",
    "JOIN {table} p ON s.{column} || '' = p.k",
    "JOIN {table} p ON (SELECT s.{column}) = p.k",
    "JOIN {table} p ON s.{column} = p.k COLLATE BINARY",
    "JOIN {table} p ON p.k = lower(s.{column} COLLATE NOCASE)",
    "JOIN {table} p ON (s.{column}, 1) = (p.k, 1)",
    "JOIN (SELECT k AS {column} FROM {table}) USING ({column})",
    "JOIN (SELECT k FROM {table} GROUP BY k) p ON s.{column} = p.k",
    "JOIN (SELECT DISTINCT k FROM {table}) p ON s.{column} = p.k",
    "JOIN (SELECT k FROM {table} UNION SELECT k FROM {table}) p ON s.{column} = p.k",
    "JOIN (SELECT k COLLATE NOCASE AS k FROM {table} GROUP BY 1) p ON p.k = s.{column}",
    "JOIN {table} p ON p.k = 'a'",
    "JOIN {table} p ON p.k IN (SELECT {column} FROM sale WHERE id = 1)",
    "CROSS JOIN (SELECT k COLLATE {collation} AS k FROM {table}) p GROUP BY p.k",
    "JOIN (VALUES ('a'), ('b')) p ON s.{column} = p.column1",
]


@pytest.fixture(scope="module")
def database():
    connection = connect(quoted_strings=False)
    connection.execute("""
        CREATE TABLE sale (id INT, amount INT, exact TEXT, nocase TEXT COLLATE NOCASE, rtrim TEXT COLLATE RTRIM);
        INSERT INTO sale VALUES (1, 1, 'a', 'a', 'a')""")
    for name, collation in COLLATIONS.items():
        connection.execute(f"""
            CREATE TABLE by_{name} (k TEXT COLLATE {collation or "BINARY"} UNIQUE);
            INSERT OR IGNORE INTO by_{name} VALUES ('a'), ('A'), ('a ')""")
    return connection


@pytest.mark.parametrize("join", JOINS)
def test_refused_where_the_one_sale_counts_twice(join, database):
    inflated, refused = [], []
    for column, collation in COLLATIONS.items():
        for parent in COLLATIONS:
            joined = join.format(table=f"by_{parent}", column=column, collation=collation or "BINARY")
            sql = f"SELECT sum(amount) FROM sale s {joined}"
            if max(database.execute(sql)) != (1,):
                inflated.append(sql)
            try:
                checked = check_query(sql, CATALOG)
            except Rejected:
                refused.append(sql)
            else:
                assert checked.notices == ()
                refused += [sql] if "fan_out" in failed_probes(checked, database) else []
    assert refused == inflated
