"""The peer for extracts: a DuckDB filter on sorted Parquet, then adbc_ingest into the same STRICT tables.

It runs in the peers' virtualenv: extract.py SNAPSHOT_FOLDER OUT CONDITION REPEATS, and prints its times.
"""

import json
import os
import sys
import time
from pathlib import Path

import adbc_driver_sqlite.dbapi
import duckdb

UTC = "'%Y-%m-%dT%H:%M:%SZ'"
TABLES = {
    "orders": (
        "tenant_id TEXT NOT NULL, order_id TEXT NOT NULL, customer_id TEXT NOT NULL, created_at TEXT NOT NULL, "
        "status TEXT NOT NULL, total_amount_cents INTEGER NOT NULL, promised_at TEXT",
        f"* REPLACE (strftime(created_at, {UTC}) AS created_at, strftime(promised_at, {UTC}) AS promised_at)",
        "tenant_id, order_id",
    ),
    "order_lines": (
        "tenant_id TEXT NOT NULL, order_id TEXT NOT NULL, line_id INTEGER NOT NULL, ordered_qty INTEGER NOT NULL, "
        "shipped_qty INTEGER NOT NULL, unit_price_cents INTEGER NOT NULL",
        "* EXCLUDE (customer_id)",
        "tenant_id, order_id, line_id",
    ),
}


def cut(database, snapshot, out, condition):
    with (
        adbc_driver_sqlite.dbapi.connect(str(out), autocommit=True) as connection,
        connection.cursor() as cursor,
    ):
        cursor.execute("PRAGMA journal_mode = OFF").fetchall()
        cursor.execute("PRAGMA synchronous = OFF")
        for name, (columns, select, key) in TABLES.items():
            cursor.execute(f"CREATE TABLE {name} ({columns}, PRIMARY KEY ({key})) STRICT, WITHOUT ROWID")
            rows = database.sql(
                f"SELECT {select} FROM '{snapshot}/{name}.parquet' WHERE {condition} ORDER BY {key}"
            )
            cursor.adbc_ingest(name, rows.to_arrow_reader(), mode="append")


def main(snapshot, out, condition, repeats):
    database, times = duckdb.connect(), []
    database.execute("SET parquet_metadata_cache = true; SET enable_progress_bar = false")
    for _ in range(int(repeats)):
        Path(out).unlink(missing_ok=True)
        os.sync()
        start = time.perf_counter()
        cut(database, snapshot, out, condition)
        times.append(time.perf_counter() - start)
    print(json.dumps(times))


if __name__ == "__main__":
    main(*sys.argv[1:])
