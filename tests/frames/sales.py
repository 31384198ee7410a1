"""A small dataset with a field of every type."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa

CUTOFF = "2026-03-05T00:00:00Z"
BIG = 2**53 + 1
COLUMNS = {
    "id": [1, 2, 3],
    "at": [datetime(2026, 3, day, 9, 30, tzinfo=UTC) for day in (1, 2, 3)],
    "shop": ["a", "b", "a"],
    "qty": [4, None, 6],
    "price": [Decimal("0.10"), Decimal("1234567890123.45"), None],
    "due": [date(2026, 4, 1), None, date(9999, 12, 31)],
    "paid": [True, None, False],
    "note": ["=1+1", 'é,"\n<b>', None],
}
ROWS = [list(row) for row in zip(*COLUMNS.values(), strict=True)]
POLICY = """
    roles:
      all: {tables: "*", audit: true}
      bulk: {tables: "*", export_rows: 500}
    users:
      owner: {role: all, grants: [{shop: "*"}]}
      bulk: {role: bulk, grants: [{shop: "*"}]}
      a: {role: bulk, grants: [{shop: a}]}
"""
SELECT = 'SELECT id, "at", shop, qty, price, due, paid, note FROM events'


def contract(**source):
    optional = {"qty": "integer", "due": "date", "paid": "boolean", "note": "text"}
    types = {"id": "integer", "at": "timestamp", "shop": "text"}
    price = {"type": "decimal", "scale": 2}
    fields = types | {name: {"type": type, "optional": True} for name, type in optional.items()}
    fields |= {"price": price | {"optional": True}} | source.pop("fields", {})
    identity = {} if "delivery" in source or "kind" in source else {"id": "id"}
    time = {} if "kind" in source else {"time": "at", "calendar": "none"}
    columns = types | {name: {"type": type, "null_means": "Unknown."} for name, type in optional.items()}
    columns = {name: columns.get(name, price | {"null_means": "Unknown."}) for name in COLUMNS}
    return {
        "name": "sales",
        "time_zone": "UTC",
        "daily_cutoff": "00:00",
        "scope": ["shop"],
        "sources": {"events": {"fields": fields, **time, **identity, **source}},
        "tables": {
            "sales": {
                "grain": "one sale",
                "scope": {"shop": "shop"},
                "key": ["id"],
                "columns": columns,
                "sql": SELECT,
            }
        },
    }


def table(**changed):
    return pa.table(COLUMNS | changed)


def counting(rows, select="i"):
    return f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows}) SELECT {select} FROM n"
