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
from itertools import count, cycle
from pathlib import Path
from urllib.parse import urlencode, urlsplit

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


@contextmanager
def our_server(project: Project) -> Iterator[tuple[int, dict[str, str]]]:
    """Serve with the default settings, but for the limit on a user's rate. Yield its port and headers."""
    (project.folder / "stillframe.toml").write_text("[server]\nrequests_per_minute = 10_000_000\n")
    command = [STILLFRAME, "-p", project.folder, "--json"]
    token = json.loads(run(*command, "tokens", "create", "auditor").output)["token"]
    with subprocess.Popen([*command, "serve", "--port=0"], stdout=subprocess.PIPE) as server:
        try:
            yield (
                urlsplit(json.loads(server.stdout.readline())["url"]).port,
                {"Authorization": f"Bearer {token}"},
            )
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
    with (
        Project(bench.work / "first") as project,
        our_server(project) as (our_port, headers),
        # Stillframe serves with a process on each core, so the peer does too.
        datasette(bench, path) as port,
        datasette(bench, path) as second_port,
    ):
        ports = cycle([port, second_port])
        customers, sql = two_customers(project), project.files.report("pending_shipments").sql
        scoped = sql.replace(FILTER, f"{FILTER} AND o.customer_id IN ({str(customers)[1:-1]})")
        narrow = {"tenant_id": "T1", "customer_id": customers}

        def ours(new_sql: bool) -> Client:
            connection = http.client.HTTPConnection("127.0.0.1", our_port)

            def ask(n: int) -> object:
                body = {"window": window(n), "narrow": narrow} | ({"sql": unseen(sql, n)} if new_sql else {})
                route = "/api/query" if new_sql else "/api/reports/pending_shipments"
                connection.request("POST", route, json.dumps(body).encode(), headers)
                rows = json.loads(connection.getresponse().read())["rows"]
                require_equal("An answer over HTTP", [rows is not None, True])
                return rows

            return ask

        def in_python(n: int) -> object:
            return project.report("pending_shipments", user="auditor", window=window(n), narrow=narrow).rows

        def over_mcp() -> Client:
            connection = http.client.HTTPConnection("127.0.0.1", our_port)
            kinds = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}

            def ask(n: int) -> object:
                arguments = {"name": "pending_shipments", "window": window(n), "narrow": narrow}
                call = {"method": "tools/call", "params": {"name": "run_report", "arguments": arguments}}
                connection.request(
                    "POST", "/mcp", json.dumps({"jsonrpc": "2.0", "id": n, **call}).encode(), headers | kinds
                )
                return json.loads(connection.getresponse().read())["result"]["structuredContent"]["rows"]

            return ask

        def peer(new_sql: bool) -> Client:
            connection = http.client.HTTPConnection("127.0.0.1", next(ports))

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
        for interface, connect in (("in Python", lambda: in_python), ("over MCP", over_mcp)):
            require_equal(interface, [connect()(-1), ours(new_sql=False)(-1)])
            bench.record(f"A report {interface}", per_second(connect, 1, numbers), unit="/s")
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
