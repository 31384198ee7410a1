import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

from snapshot_builder.spec.errors import NotCompleted
from snapshot_builder.spec.settings import Limits
from stillframe.web.admission import Rates, TooMany, Turns
from tests.projects import write
from tests.servers import serving

ENDLESS = {"sql": "WITH n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n", "timeout": 2.5}


@pytest.mark.heavy
def test_one_users_slow_queries_do_not_starve_the_others(server):
    greedy, other = server.calls_as("support-t1"), server.calls_as("support-t2")
    with ThreadPoolExecutor(40) as pool:
        flood = [pool.submit(greedy, "/api/query", ENDLESS) for _ in range(40)]
        first = next(as_completed(flood)).result()
        assert (first.code, first.headers["Retry-After"]) == ((429, "too_many_at_once"), "1")
        assert other("/api/query", {"sql": "SELECT count(*) FROM orders"}).json["rows"] == [[1]]
        assert greedy("/api/snapshots").status == 200
        assert not any(each.done() and each.result().status != 429 for each in flood)


@pytest.mark.heavy
def test_a_users_rate_holds_over_all_worker_processes(built):
    write(built, "stillframe.toml", "[server]\nrequests_per_minute = 4")
    with serving(built, workers=2) as server:
        call = server.calls_as("support-t1")
        assert server.call(None, "/health").status == 200
        with ThreadPoolExecutor(4) as pool:
            assert [each.status for each in pool.map(call, ["/api/me"] * 4)] == [200] * 4
            assert {each.code for each in pool.map(call, ["/api/me"] * 12)} == {(429, "rate_limited")}
        assert 'operation="me",outcome="ok"} 4.0' in server.calls_as("auditor")("/metrics").content.decode()


def test_an_allowance_refills_and_is_shared_through_its_file(tmp_path, monkeypatch):
    one, other = (Rates(tmp_path / "rates", per_minute=2) for _ in range(2))
    monkeypatch.setattr("time.monotonic", lambda: 100)
    for rates, user in ((one, "a"), (other, "a"), (one, "b")):
        rates.spend(user)
    with pytest.raises(TooMany, match="in 30 s"):
        one.spend("a")
    monkeypatch.setattr("time.monotonic", lambda: 130)
    one.spend("a")


def test_beyond_workers_and_queue_the_server_is_busy_at_once():
    async def crowd():
        turns, release = Turns(Limits(workers=2, queue=1)), threading.Event()
        held = [asyncio.create_task(turns.run(user, "rows", release.wait)) for user in "abc"]
        await asyncio.sleep(0)
        with pytest.raises(NotCompleted, match="all that it can"):
            await turns.run("d", "rows", lambda: None)
        release.set()
        await asyncio.gather(*held)
        assert await turns.run("d", "rows", lambda: 5) == 5
        turns.close()

    asyncio.run(crowd())


def test_a_port_in_use_is_said_to_be(built, cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, reply = cli(built, "serve", "--port", taken.getsockname()[1])
    assert (status, reply["error"]["code"]) == (1, "cannot_listen")
