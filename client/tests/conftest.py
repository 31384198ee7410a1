"""A real server on loopback. STILLFRAME_TEST_PYTHON names a Python that has Stillframe, if this one has not."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

import shop
import stillframe_client

PYTHON = os.environ.get("STILLFRAME_TEST_PYTHON", sys.executable)


class Server(NamedTuple):
    folder: Path
    address: str
    tokens: dict

    def connect(self, user="north", **options):
        return stillframe_client.connect(f"http://{self.address}", token=self.tokens[user], **options)

    def url(self, user="north", query=""):
        return f"stillframe://:{self.tokens[user]}@{self.address}{query}"

    def command(self, *words):
        return run(PYTHON, "-m", "stillframe", "-p", self.folder, "--json", *words)


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


@contextmanager
def serving(folder):
    command = [PYTHON, "-m", "stillframe", "-p", folder, "--json", "serve", "--port=0", "--workers=1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())["url"].removeprefix("http://").rstrip("/")
        finally:
            process.terminate()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served") / "shop"
    tokens = run(PYTHON, shop.__file__, folder)
    with serving(folder) as address:
        yield Server(folder, address, tokens)


@pytest.fixture
def connection(server):
    with server.connect() as connected:
        yield connected
