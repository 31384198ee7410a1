"""Whatever a query or a worker does, it costs one request."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from query_runtime.sandbox.pool import SandboxPool
from snapshot_builder.spec.errors import NotCompleted
from tests.places import REPOSITORY
from tests.projects import FIRST_ANSWER, pending

ENDLESS = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT count(*) FROM r"
THOUSAND = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 1000)"
PARENT = f"""
import os, sys
sys.path.append({str(REPOSITORY)!r})
from query_runtime.sandbox.pool import Job, SandboxPool
from snapshot_builder.spec.deadline import Deadline
pool = SandboxPool(workers=1, queue=0, memory_bytes=32 << 20)
def run(sql):
    job = Job(sql, dict(), "2026-09-08T01:00:00Z", "UTC", 0, 10, 1000)
    return pool.run(job, int(sys.argv[1]), Deadline(30)).rows
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture
def new_pool():
    pools = []

    def new_pool(workers=1, queue=0):
        pools.append(SandboxPool(workers=workers, queue=queue, memory_bytes=32 << 20))
        return pools[-1]

    yield new_pool
    for pool in pools:
        pool.close()


@pytest.fixture
def start_parent(open_extract):
    """Run a script in a process that has a pool of its own."""

    def start_parent(script, **options):
        extract = open_extract()
        command = [sys.executable, "-W", "error", "-c", PARENT + script, str(extract)]
        return subprocess.Popen(command, pass_fds=[extract], stdout=subprocess.PIPE, text=True, **options)

    return start_parent


def wait_until(condition):
    end = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.005)


def idle_pid(pool):
    pool.warm()
    return pool._idle[0]._process.pid


def failure_of(call, *arguments, **options):
    with pytest.raises(NotCompleted) as raised:
        call(*arguments, **options)
    return raised.value.code


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return None


@pytest.mark.parametrize(
    ("sql", "seconds", "code"),
    [
        pytest.param("SELECT length(printf('%.*c', 900000000, 'x'))", 30, "memory", id="huge string"),
        pytest.param(
            f"{THOUSAND} SELECT zeroblob(1000) || a.n FROM r a, r b, r c ORDER BY a.n + b.n + c.n",
            30,
            "memory",
            id="sorted cross join",
        ),
        pytest.param(f"{THOUSAND} SELECT count(*) FROM r a, r b, r c, r d", 0.2, "timeout", id="cross join"),
        pytest.param(ENDLESS, 0.2, "timeout", id="endless"),
    ],
)
def test_a_runaway_query_costs_one_request(run, sql, seconds, code):
    assert failure_of(run, sql, seconds=seconds) == code
    assert run("SELECT count(*) FROM orders").rows == [[3]]


@pytest.mark.parametrize("padding", [0, 2_000_000], ids=["awaiting the reply", "sending the request"])
def test_a_stopped_worker_is_killed_and_replaced(run, pool, padding):
    pid = idle_pid(pool)
    os.kill(pid, signal.SIGSTOP)
    assert failure_of(run, "SELECT 1" + " " * padding, seconds=0.2) == "timeout"
    with pytest.raises(ChildProcessError):
        os.waitpid(pid, os.WNOHANG)
    assert run("SELECT 2").rows == [[2]]


def test_a_worker_killed_at_work_costs_one_request(run, pool):
    pid = idle_pid(pool)
    with ThreadPoolExecutor() as threads:
        running = threads.submit(run, ENDLESS)
        wait_until(lambda: pool._busy)
        os.kill(pid, signal.SIGKILL)
        assert failure_of(running.result) == "worker_lost"
    assert run("SELECT 2").rows == [[2]]


def test_a_worker_killed_at_rest_costs_nothing(run, pool):
    os.kill(idle_pid(pool), signal.SIGKILL)
    wait_until(lambda: not pool._idle[0].is_alive)
    assert run("SELECT 2").rows == [[2]]


def test_the_queue_is_bounded_in_length_and_time(run, new_pool):
    pool = new_pool(workers=1, queue=1)
    pid = idle_pid(pool)
    os.kill(pid, signal.SIGSTOP)
    with ThreadPoolExecutor() as threads:
        running = threads.submit(run, "SELECT 1", pool=pool)
        wait_until(lambda: pool._busy)
        assert failure_of(run, "SELECT 2", pool=pool, seconds=0.05) == "timeout"
        waiting = threads.submit(run, "SELECT 3", pool=pool)
        wait_until(lambda: pool._waiting)
        assert failure_of(run, "SELECT 4", pool=pool) == "busy"
        os.kill(pid, signal.SIGCONT)
        assert (running.result().rows, waiting.result().rows) == ([[1]], [[3]])


def test_closing_ends_running_waiting_and_later_jobs(run, new_pool):
    pool = new_pool(workers=1, queue=1)
    with ThreadPoolExecutor() as threads:
        jobs = [threads.submit(run, ENDLESS, pool=pool) for _ in range(2)]
        wait_until(lambda: pool._busy and pool._waiting)
        pool.close()
        assert [failure_of(job.result) for job in jobs] == ["worker_lost"] * 2
    assert failure_of(run, "SELECT 1", pool=pool) == "worker_lost"


def test_threads_get_their_own_rows_from_their_own_extracts(run, new_pool, open_extract):
    pool = new_pool(workers=2, queue=8)
    extracts = [open_extract(f"CREATE TABLE t (n); INSERT INTO t VALUES ({n})") for n in range(5)]

    def ask(request):
        return run("SELECT n, :r FROM t", {"r": request}, pool=pool, extract=extracts[request % 5]).rows

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(ask, range(400))) == [[[request % 5, request]] for request in range(400)]
    assert len(pool._idle) <= 2


@linux_only
def test_a_worker_holds_only_its_latest_extract_and_no_secret(run, new_pool, open_extract, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", "secret")
    pool, latest = new_pool(), open_extract()
    run("SELECT 1", pool=pool)
    run("SELECT 1", pool=pool, extract=latest)
    worker = Path("/proc", str(idle_pid(pool)))
    files = [link.readlink() for link in (worker / "fd").iterdir() if link.is_file()]
    assert files == [Path(f"/proc/self/fd/{latest}").readlink()]
    assert b"secret" not in (worker / "environ").read_bytes()


def test_localtime_is_utc_whatever_the_machines_zone(run, new_pool, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    rows = run("SELECT datetime('now', 'localtime'), datetime('now', 'utc')", pool=new_pool()).rows
    assert rows == [["2026-09-08 01:00:00"] * 2]


@linux_only
def test_a_busy_worker_ends_with_its_parent(start_parent):
    script = f"run('SELECT 1'); print(pool._idle[0]._process.pid, flush=True); run({ENDLESS!r})"
    with start_parent(script) as parent, closing(parent.stdout):
        pid = int(parent.stdout.readline())
        wait_until(lambda: state_of(pid) == "R")
        parent.kill()
    wait_until(lambda: state_of(pid) in (None, "Z"))


def test_a_fork_gets_workers_of_its_own(start_parent):
    script = """
run("SELECT 1")
first = pool._idle[0]._process.pid
if child := os.fork():
    os.waitpid(child, 0)
print(run("SELECT 2"), pool._idle[0]._process.pid == first)
"""
    assert start_parent(script).communicate()[0].splitlines() == ["[[2]] False", "[[2]] True"]


def test_the_parent_stays_light_and_the_worker_ignores_the_current_directory(start_parent, tmp_path):
    (tmp_path / "apsw.py").write_text("raise SystemExit(3)")
    script = """
sys.path.insert(0, os.getcwd())
print(run("SELECT 1"), sys.modules.keys() & {"apsw", "pydantic", "sqlglot"})
"""
    assert start_parent(script, cwd=tmp_path).communicate()[0] == "[[1]] set()\n"


@pytest.mark.own_sandbox
def test_closing_a_project_ends_its_workers(built):
    assert pending(built) == FIRST_ANSWER
    pid = idle_pid(built._sandbox)
    built.close()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
