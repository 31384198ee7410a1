import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import pytest

import stillframe
from stillframe.from_database import start_from_database
from tests.databases.originals import PASSWORD, run_in_postgres, run_in_sqlite
from tests.places import need


@pytest.fixture
def start(tmp_path):
    """Start a project from a database. Return it, with the findings' text by TABLE or TABLE.COLUMN."""
    with ExitStack() as projects:
        numbers = count()

        def start_project(database, **options):
            folder, findings = tmp_path / f"started{next(numbers)}", {}
            for each in start_from_database(folder, database, **options).findings:
                subject = each.table if each.column is None else f"{each.table}.{each.column}"
                findings[subject] = f"{findings.get(subject, '')}{each.kind}: {each.message}\n"
            return projects.enter_context(stillframe.open(folder)), findings

        yield start_project


@pytest.fixture
def sqlite(tmp_path):
    """Run a script on this test's SQLite file, and return its path."""
    return lambda script: run_in_sqlite(tmp_path / "shop.sqlite", script)


@pytest.fixture(scope="session")
def postgres_server():
    """A private cluster on loopback. Its URL lacks only a database's name."""
    installed = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    initdb = next(filter(None, installed), None)
    need(initdb, "needs PostgreSQL's initdb on the PATH")
    need(find_spec("adbc_driver_postgresql"), "needs the extra postgres")
    programs = Path(initdb).resolve().parent
    # PostgreSQL refuses to run as root, and another user cannot enter pytest's folders.
    user = pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:

        def run(program, *words):
            subprocess.run([programs / program, "-D", "data", *words], cwd=folder, user=user, check=True)

        if user is not None:
            os.chown(folder, user, -1)
        (Path(folder) / "password").write_text(PASSWORD)
        (Path(folder) / "password").chmod(0o644)
        run(
            "initdb", "-U", "admin", "--pwfile=password", "-A", "md5", "-E", "UTF8", "--locale=C", "--no-sync"
        )
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        run(
            "pg_ctl",
            "-o",
            f"-h 127.0.0.1 -p {port} -k '' -F -c TimeZone=Asia/Tokyo -c wal_level=logical",
            "-l",
            "log",
            "-w",
            "start",
        )
        yield f"postgresql://admin:{PASSWORD}@127.0.0.1:{port}/"
        run("pg_ctl", "-m", "immediate", "-w", "stop")


@pytest.fixture
def postgres(postgres_server):
    """The URL of a new, empty database."""
    name = f"shop_{os.urandom(4).hex()}"
    run_in_postgres(postgres_server + "postgres", f"CREATE DATABASE {name}")
    return postgres_server + name
