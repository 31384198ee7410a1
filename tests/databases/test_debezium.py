"""The real Debezium on a real PostgreSQL under concurrent writers: our table equals the database's."""

import json
import os
import random
import re
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from snapshot_builder.build import touched
from tests.changes.logs import UNAVAILABLE, contract, state
from tests.databases.originals import PASSWORD, run_in_postgres
from tests.places import REPOSITORY, need
from tests.projects import write

pytestmark = pytest.mark.heavy

# A text that PostgreSQL stores out of line, and so leaves out of an update that does not change it.
LONG = "repeat(md5(random()::text), 70)"
TABLES = f"""CREATE TABLE items (id int PRIMARY KEY, q int DEFAULT 7, name text NOT NULL, note text NOT NULL);
    ALTER TABLE items ALTER note SET STORAGE EXTERNAL;
    INSERT INTO items SELECT n, n, '', {LONG} FROM generate_series(1, 300) AS n;
    CREATE SEQUENCE new_ids START 1000;
    CREATE TABLE signals (id text PRIMARY KEY, type text, data text)"""
SOME_ROW = "id = (SELECT id FROM items WHERE id > 10 ORDER BY random() LIMIT 1)"
STATEMENTS = [
    f"UPDATE items SET q = q + 1 WHERE {SOME_ROW}",
    f"UPDATE items SET q = NULL, name = ' padded ' WHERE {SOME_ROW}",
    f"UPDATE items SET q = 0, name = '', note = {LONG} WHERE {SOME_ROW}",
    f"UPDATE items SET id = nextval('new_ids') WHERE {SOME_ROW}",
    f"DELETE FROM items WHERE {SOME_ROW}",
    f"INSERT INTO items VALUES (11 + (random() * 600)::int, 1, 'new', {LONG}) ON CONFLICT DO NOTHING",
]


def documented_settings():
    """The settings that the manual asks for."""
    page = (REPOSITORY / "docs" / "change-logs.md").read_text()
    (block,) = re.findall(r"```properties\n(.*?)```", page, re.DOTALL)
    settings = dict(line.split("=") for line in block.splitlines())
    # The embedded engine has one converter for keys and values.
    return {
        name.removeprefix("value."): value for name, value in settings.items() if name != "value.converter"
    }


class Connector:
    def __init__(self, url, folder):
        self.url, self.folder, self.log = url, folder, folder / "sent.jsonl"
        self.log.touch()
        self._marks = count()

    @contextmanager
    def running(self, **settings):
        """It ends by a kill, so that its last offsets are lost and the next run sends changes again."""
        address = urlsplit(self.url)
        properties = {
            "name": "shop",
            "topic.prefix": "shop",
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.hostname": address.hostname,
            "database.port": str(address.port),
            "database.dbname": address.path[1:],
            "database.user": address.username,
            "database.password": PASSWORD,
            "offset.storage": "org.apache.kafka.connect.storage.FileOffsetBackingStore",
            "offset.storage.file.filename": str(self.folder / "offsets"),
            "offset.flush.interval.ms": "600000",
            "signal.data.collection": "public.signals",
            "incremental.snapshot.chunk.size": "40",
            "poll.interval.ms": "50",
        }
        properties |= documented_settings() | {
            name.replace("_", "."): value for name, value in settings.items()
        }
        command = [os.environ["STILLFRAME_TEST_DEBEZIUM"], Path(__file__).with_name("run_debezium.py")]
        with (
            (self.folder / "output").open("w") as output,
            subprocess.Popen(
                [*command, json.dumps(properties), self.log],
                # The engine writes a log of its own into this folder.
                cwd=self.folder,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
            ) as process,
        ):
            try:
                yield
            finally:
                process.kill()
        self.log.write_text("".join(self.lines()))

    def lines(self):
        return [line for line in self.log.read_text().splitlines(keepends=True) if line.endswith("\n")]

    def wait_for(self, text, times=1):
        deadline = time.monotonic() + 60
        while self.log.read_text().count(text) < times:
            assert time.monotonic() < deadline, (text, (self.folder / "output").read_text()[-3000:])
            time.sleep(0.2)

    def signal(self, kind, data):
        mark = f"signal-{next(self._marks)}"
        run_in_postgres(self.url, f"INSERT INTO signals VALUES ('{mark}', '{kind}', '{json.dumps(data)}')")
        self.wait_for(f'"{mark}"')

    def catch_up(self):
        self.signal("log", {"message": "here"})


@contextmanager
def transaction(url):
    from adbc_driver_postgresql import dbapi

    with dbapi.connect(url) as connection, connection.cursor() as cursor:
        yield cursor
        connection.commit()


@contextmanager
def writers(url):
    from adbc_driver_postgresql import dbapi

    done = threading.Event()

    def write_at_random(chance):
        for _ in range(600):
            # Deadlocks are rolled back, and so are no part of the log.
            with suppress(dbapi.Error), transaction(url) as cursor:
                for statement in chance.choices(STATEMENTS, k=3):
                    cursor.execute(statement)
                    time.sleep(0.02)
            if done.wait(0.02):
                return

    with ThreadPoolExecutor(3) as pool:
        running = [pool.submit(write_at_random, random.Random(seed)) for seed in range(3)]
        try:
            yield
        finally:
            done.set()
        for each in running:
            each.result()


def table_now(url):
    """Return the next whole second, once it has passed, and the table."""
    time.sleep(1.05 - time.time() % 1)
    with transaction(url) as cursor:
        cursor.execute("SELECT id, q, name, note FROM items")
        return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", {key: rest for key, *rest in cursor.fetchall()}


def test_the_table_equals_the_databases(postgres, make_project, tmp_path, monkeypatch):
    need(
        os.environ.get("STILLFRAME_TEST_DEBEZIUM"),
        "needs STILLFRAME_TEST_DEBEZIUM, a Python with pydbzengine",
    )
    connector, tables = Connector(run_in_postgres(postgres, TABLES), tmp_path), []
    snapshot_end = '"snapshot":"last'
    with connector.running():
        with writers(postgres):
            connector.wait_for(snapshot_end)
            connector.catch_up()
        tables.append(table_now(postgres))
        with writers(postgres):
            connector.signal("execute-snapshot", {"data-collections": ["public.items"]})
            connector.wait_for('"snapshot":"incremental"', 200)
        tables.append(table_now(postgres))
        connector.catch_up()
    with connector.running():
        with writers(postgres):
            connector.catch_up()
        tables.append(table_now(postgres))
        connector.catch_up()
    # This start skips what happened meanwhile, so only its snapshot shows that these rows are gone.
    run_in_postgres(postgres, "DELETE FROM items WHERE id IN (1, 2)")
    ends = connector.log.read_text().count('"snapshot":"last"')
    with connector.running(snapshot_mode="always"):
        with writers(postgres), transaction(postgres) as cursor:
            cursor.execute("UPDATE items SET q = -1 WHERE id = 3")
            cursor.execute("DELETE FROM items WHERE id = 4")
            connector.wait_for('"snapshot":"last"', ends + 1)
        tables.append(table_now(postgres))
        connector.catch_up()

    lines = connector.lines()
    assert_all_of_it_happened([message["payload"] for message in map(json.loads, lines) if message])
    rules = contract({"table": "items"}, q={"type": "integer", "optional": True}, name="text", note="text")
    rules["tables"]["items"]["columns"]["q"] = {"type": "integer", "null_means": "not counted"}
    project = make_project(rules)
    random.Random(0).shuffle(lines)
    files = [write(project, f"{part}.jsonl", "".join(lines[part::3])) for part in range(3)]
    project.ingest(*files, complete_through=tables[-1][0])
    monkeypatch.setattr(touched, "MOST_CHANGED", 100)
    for cutoff, table in tables:
        assert state(project, cutoff) == table


def assert_all_of_it_happened(messages):
    messages = [each for each in messages if each["source"]["table"] == "items"]
    changes = [each for each in messages if each["op"] != "r"]
    sendings = Counter((each["op"], each["source"]["lsn"]) for each in changes)
    second_snapshot = max(each["source"]["lsn"] or 0 for each in messages if each["op"] == "r")
    deletes = {each["before"]["id"]: each["source"]["lsn"] for each in changes if each["op"] == "d"}
    assert max(sendings.values()) > 1
    assert {each["op"] for each in changes if (each["after"] or {}).get("note") == UNAVAILABLE} == {"c", "u"}
    assert 1 not in deletes
    assert deletes[4] < second_snapshot
