import os
import sqlite3
from contextlib import closing

import pytest

from query_runtime.sandbox.pool import Job, SandboxPool
from snapshot_builder.spec.deadline import Deadline

ORDERS = """
    CREATE TABLE _stillframe (snapshot TEXT) STRICT;
    CREATE TABLE orders (order_id TEXT PRIMARY KEY, cents INTEGER, created_at TEXT) STRICT;
    CREATE TABLE order_lines (order_id TEXT, quantity INTEGER) STRICT;
    INSERT INTO orders VALUES
        ('O1', 100, '2026-08-31T16:00:00Z'), ('O2', 250, '2026-09-01T15:59:59Z'), ('O3', NULL, NULL);
    INSERT INTO order_lines VALUES ('O1', 1), ('O1', 2);
"""


@pytest.fixture
def open_extract(tmp_path):
    """Write a database from a script, let `damage` change its bytes, and return a read-only descriptor."""
    descriptors = []

    def open_extract(script=ORDERS, damage=None):
        path = tmp_path / f"{len(descriptors)}.sqlite"
        with closing(sqlite3.connect(path)) as database:
            database.executescript("PRAGMA synchronous = OFF;" + script)
        if damage:
            path.write_bytes(damage(path.read_bytes()))
        descriptors.append(os.open(path, os.O_RDONLY))
        return descriptors[-1]

    yield open_extract
    for descriptor in descriptors:
        os.close(descriptor)


@pytest.fixture(scope="module")
def pool():
    with closing(SandboxPool(workers=1, queue=0, memory_bytes=32 << 20)) as pool:
        yield pool


@pytest.fixture
def run(pool, open_extract):
    orders = open_extract()

    def run(sql, parameters=None, *, pool=pool, extract=orders, seconds=30, **changes):
        settings = {
            "cutoff_utc": "2026-09-08T01:00:00Z",
            "time_zone": "Asia/Shanghai",
            "week_starts": 0,
            "max_rows": 10_000,
            "max_bytes": 1 << 20,
        }
        return pool.run(Job(sql, parameters or {}, **settings | changes), extract, Deadline(seconds))

    return run
