"""A real `stillframe serve` on loopback, and clients of it."""

import http.client
import json
import subprocess
import sys
from contextlib import closing, contextmanager
from datetime import timedelta
from typing import NamedTuple
from urllib.parse import urlsplit

from query_runtime.identity.tokens import Tokens
from snapshot_builder.spec.time import now
from tests.projects import CUTOFF, EVENTS, LATE, NEXT_CUTOFF

V1, V2, NEXT = "orders-20260908-shanghai-v1", "orders-20260908-shanghai-v2", "orders-20260909-shanghai-v1"


def with_history(project):
    """Build the three snapshots of the orders case."""
    project.ingest(EVENTS)
    project.build(CUTOFF)
    project.build(NEXT_CUTOFF)
    project.ingest(LATE)
    project.build(CUTOFF)
    return project


def token_for(project, user, lasting=timedelta(hours=1)):
    return Tokens(project.state / "tokens").create(user, now() + lasting)[0]


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    content: bytes

    @property
    def json(self):
        return json.loads(self.content)

    @property
    def code(self):
        return self.status, self.json["error"] and self.json["error"]["code"]


class Server(NamedTuple):
    project: object
    url: str
    process: subprocess.Popen

    def connect(self):
        return http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=60)

    def call(self, token, path, body=None, headers=None, over=None):
        """GET or, with a body, POST."""
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        content = body if body is None or isinstance(body, bytes) else json.dumps(body)
        with closing(self.connect()) as own:
            (over or own).request("GET" if body is None else "POST", path, content, headers)
            response = (over or own).getresponse()
            return Answer(response.status, response.headers, response.read())

    def calls_as(self, user):
        token = token_for(self.project, user)
        return lambda *arguments, **options: self.call(token, *arguments, **options)


@contextmanager
def serving(project, workers=1):
    command = [sys.executable, "-m", "stillframe", "-p", project.folder, "--json", "serve", "--port=0"]
    with (
        (project.folder / "server.log").open("w") as log,
        subprocess.Popen([*command, f"--workers={workers}"], stdout=subprocess.PIPE, stderr=log) as process,
    ):
        try:
            yield Server(project, json.loads(process.stdout.readline())["url"], process)
        finally:
            process.terminate()
