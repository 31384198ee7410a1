"""What a confined process can still do, even if SQLite itself were subverted."""

import json
import socket
import subprocess
import sys

import pytest

from tests.places import REPOSITORY, need

ATTEMPTS = """
import json, os, socket, sys
from query_runtime.sandbox.confinement import confine

path, port = sys.argv[1], int(sys.argv[2])

def succeeds(attempt):
    try:
        attempt()
    except (OSError, MemoryError):
        return False
    return True

def possible():
    attempts = {
        "read": lambda: os.open(path, os.O_RDONLY),
        "write": lambda: os.write(os.open(path, os.O_WRONLY), b"x"),
        "list": lambda: os.listdir(os.path.dirname(path)),
        "connect": lambda: socket.socket().connect((b"127.0.0.1", port)),
        "allocate": lambda: bytes(1 << 30),
    }
    return [name for name, attempt in attempts.items() if succeeds(attempt)]

before = possible()
print(json.dumps([before, confine(32 << 20), possible()]), flush=True)
"""
WITHOUT_LANDLOCK = """
import py_landlock
def unavailable():
    raise py_landlock.LandlockNotAvailableError("no such system call")
py_landlock.get_abi_version = unavailable
"""
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Landlock is part of Linux")


def attempt(tmp_path, preamble=""):
    other = tmp_path / "another.sqlite"
    other.write_text("rows")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-c", preamble + ATTEMPTS, other, str(listener.getsockname()[1])]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=REPOSITORY) as process:
            before, abi, after = json.loads(process.stdout.readline())
    assert before == ["read", "write", "list", "connect", "allocate"]
    return abi, after


def test_landlock_stops_files_and_connections(tmp_path, run):
    abi, possible = attempt(tmp_path)
    need(abi >= 4, "needs Linux 6.7 or later with Landlock enabled")
    assert possible == []
    assert run("SELECT 1").landlock_abi == abi


def test_without_landlock_only_the_resource_limits_hold(tmp_path):
    assert attempt(tmp_path, WITHOUT_LANDLOCK) == (0, ["read", "list", "connect"])


def test_a_worker_loads_only_apsw_and_the_standard_library():
    script = """
import sys
before = set(sys.modules)
import query_runtime.sandbox.worker
packages = {name.partition(".")[0] for name in sys.modules.keys() - before}
print(*sorted(name for name in packages - sys.stdlib_module_names if not name.startswith("_sysconfig")))
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=REPOSITORY, text=True)
    assert loaded.split() == ["apsw", "query_runtime"]
