"""After `init --from` is killed, the next one needs no help."""

import signal
import subprocess
import sys

import pytest

import stillframe
from stillframe.from_database import start_from_database
from tests.projects import refused, rows_of

KILLED_AT_A_RENAME = """
import os, signal, sys
from stillframe.from_database import start_from_database

def kill(event, arguments):
    if event == "os.rename" and str(arguments[0]).endswith(sys.argv[3]):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(kill)
start_from_database(sys.argv[1], sys.argv[2])
"""


@pytest.mark.heavy
@pytest.mark.parametrize("renamed", [".stillframe-building", "dataset.yaml"])
def test_the_next_init_recovers_and_keeps_what_is_not_its_own(renamed, sqlite, tmp_path):
    path, folder = sqlite("CREATE TABLE t (id INT); INSERT INTO t VALUES (7)"), tmp_path / "new"
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_A_RENAME, folder, path, renamed], check=False)
    assert killed.returncode == -signal.SIGKILL
    (folder / ".git").mkdir()
    start_from_database(folder, path)
    with refused("folder_not_empty"):
        start_from_database(folder, path)
    names = {each.name for each in folder.iterdir()}
    assert names == {".git", ".gitignore", ".stillframe", "dataset.yaml", "policy.yaml"}
    with stillframe.open(folder) as project:
        assert rows_of(project, "SELECT id FROM t") == [[7]]
