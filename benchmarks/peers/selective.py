"""The peer for selective requests: DuckDB picks the rows, adbc_ingest loads them, and SQLite runs the query.

It runs in the peers' virtualenv: selective.py SNAPSHOT_FOLDER OUT SELECTS SQL REPEATS, where SELECTS is JSON with
DuckDB's SELECT for each table. It prints its times and the query's rows.
"""

import json
import os
import sys
import time
from pathlib import Path

import adbc_driver_sqlite.dbapi
import duckdb


def answer(database, out, selects, sql):
    with adbc_driver_sqlite.dbapi.connect(out, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute("PRAGMA journal_mode = OFF").fetchall()
        cursor.execute("PRAGMA synchronous = OFF")
        for name, select in selects.items():
            cursor.adbc_ingest(name, database.sql(select).to_arrow_reader())
        return cursor.execute(sql).fetchall()


def main(snapshot, out, selects, sql, repeats):
    database, times = duckdb.connect(), []
    database.execute("SET parquet_metadata_cache = true; SET enable_progress_bar = false")
    for name in json.loads(selects):
        database.execute(f"CREATE VIEW {name} AS FROM '{snapshot}/{name}.parquet'")
    for _ in range(int(repeats)):
        Path(out).unlink(missing_ok=True)
        os.sync()
        start = time.perf_counter()
        rows = answer(database, out, json.loads(selects), sql)
        times.append(time.perf_counter() - start)
    print(json.dumps({"times": times, "rows": rows}))


if __name__ == "__main__":
    main(*sys.argv[1:])
