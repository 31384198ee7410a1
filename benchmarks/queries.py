"""Requests on a warm extract, against Datasette and sqlite-utils on an indexed file of the whole snapshot."""

import http.client
import json
import random
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from itertools import count
from pathlib import Path
from urllib.parse import urlencode

import apsw

from benchmarks.bench import STILLFRAME, Bench, medians, require_equal, run, seconds
from benchmarks.extracts import peer_extract, two_customers
from benchmarks.generate import FIRST_DAY
from snapshot_builder.spec.time import Window
from stillframe.project import Project

REQUESTS = 2000
FILTER = "o.tenant_id = :tenant_id"
Client = Callable[[int], object]


def whole_snapshot(bench: Bench) -> Path:
    path = bench.work / "whole.sqlite"
    peer_extract(bench, path, "true", 1)
    with closing(apsw.Connection(str(path))) as database:
        database.execute(
            "CREATE INDEX by_customer ON orders (tenant_id, customer_id, created_at, status); ANALYZE"
        )
    return path


@contextmanager
def datasette(bench: Bench, path: Path) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = ["--setting", "suggest_facets", "off", "--setting", "allow_facet", "off"]
    command = [
        bench.peers / "datasette",
        "--immutable",
        path,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        *settings,
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(600):
                with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield port
        finally:
            server.terminate()


def window(number: int) -> str:
    draw = random.Random(number)
    first = FIRST_DAY + timedelta(days=draw.randrange(300))
    return f"{first}..{first + timedelta(days=draw.randrange(7, 60))}"


def unseen(sql: str, number: int) -> str:
    return sql.replace("o.status = 'open'", f"o.status = 'open' AND l.ordered_qty < {number + 1000}")


def per_second(connect: Callable[[], Client], clients: int, numbers: Iterator[int]) -> float:
    def work(client: Client) -> None:
        for _ in range(REQUESTS // clients):
            client(next(numbers))

    with ThreadPoolExecutor(clients) as pool:
        return REQUESTS / seconds(lambda: list(pool.map(work, [connect() for _ in range(clients)])))


def requests(bench: Bench) -> None:
    path, numbers = whole_snapshot(bench), count()
    with Project(bench.work / "first") as project, datasette(bench, path) as port:
        customers, sql = two_customers(project), project.files.report("pending_shipments").sql
        scoped = sql.replace(FILTER, f"{FILTER} AND o.customer_id IN ({str(customers)[1:-1]})")
        scope = {"user": "auditor", "narrow": {"tenant_id": "T1", "customer_id": customers}}

        def ours(new_sql: bool) -> Client:
            if new_sql:
                return lambda n: project.query(unseen(sql, n), window=window(n), **scope).model_dump(
                    mode="json"
                )["rows"]
            return lambda n: project.report("pending_shipments", window=window(n), **scope).model_dump(
                mode="json"
            )["rows"]

        def peer(new_sql: bool) -> Client:
            connection = http.client.HTTPConnection("127.0.0.1", port)

            def ask(n: int) -> object:
                values = {"tenant_id": "T1", **dict(Window.of_days(window(n), "Asia/Shanghai"))}
                query = urlencode(
                    {"sql": unseen(scoped, n) if new_sql else scoped, "_shape": "arrays", **values}
                )
                connection.request("GET", f"/whole.json?{query}")
                return json.loads(connection.getresponse().read())["rows"]

            return ask

        for work, new_sql in (("A report", False), ("SQL never seen before", True)):
            require_equal(work, [[side(new_sql)(n) for n in range(-100, 0)] for side in (ours, peer)])
            for clients in (1, 8):
                sides = [
                    lambda s=side, c=clients, n=new_sql: per_second(lambda: s(n), c, numbers)
                    for side in (ours, peer)
                ]
                bench.record(f"{work}, {clients} at once", *medians(bench.repeats, *sides), unit="/s")
    whole_process(bench, path, sql, scoped, customers)


def whole_process(bench: Bench, path: Path, sql: str, scoped: str, customers: list[str]) -> None:
    days, numbers = "2025-03-01..2025-06-30", count()
    narrow = [f"--narrow={pair}" for pair in ("tenant_id=T1", *(f"customer_id={name}" for name in customers))]
    values = {"tenant_id": "T1", **dict(Window.of_days(days, "Asia/Shanghai"))}
    ours = [
        STILLFRAME,
        "-p",
        bench.work / "first",
        "--json",
        "query",
        "--as=auditor",
        f"--window={days}",
        *narrow,
    ]
    peer = [
        bench.peers / "sqlite-utils",
        "query",
        path,
        "--arrays",
        *(w for p in values.items() for w in ("-p", *p)),
    ]
    require_equal("CLI", [json.loads(run(*ours, sql).output)["rows"], json.loads(run(*peer, scoped).output)])
    sides = [
        lambda c=c, s=s: run(*c, unseen(s, next(numbers))).seconds * 1e3
        for c, s in ((ours, sql), (peer, scoped))
    ]
    bench.record("A query as a whole process", *medians(7 * bench.repeats, *sides), unit="ms")
