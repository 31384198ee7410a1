"""SeaweedFS on loopback, and a proxy in front of it that can misbehave."""

import http.client
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.places import need

BUCKET = "stillframe"
# Always set, so that the client never goes looking for credentials elsewhere.
CREDENTIALS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_REGION": "us-east-1"}


def free_ports(count):
    with ExitStack() as probes:
        return [
            probes.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for _ in range(count)
        ]


class Seaweed:
    def __init__(self, folder):
        need(shutil.which("weed"), "needs SeaweedFS 4.18 or later: the program weed")
        self._folder, self._process = folder, None
        names = [
            f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")
        ]
        self._ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.port = self._ports["s3.port"]
        self.endpoint = f"http://127.0.0.1:{self.port}"

    def start(self):
        options = ["-s3", "-s3.port.iceberg=0", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={self._folder}"]
        options += [
            "-master.volumeSizeLimitMB=64",
            "-volume.max=100",
            "-master.raftHashicorp",
            "-master.electionTimeout=1s",
        ]
        environment = os.environ | CREDENTIALS
        with (self._folder / "log").open("a") as log:
            command = ["weed", "server", *options, *(f"-{name}={port}" for name, port in self._ports.items())]
            self._process = subprocess.Popen(
                command, cwd=self._folder, stdout=log, stderr=log, env=environment
            )
        options = {"client_options": {"allow_http": True}, "retry_config": {"max_retries": 0}}
        store = S3Store(
            BUCKET, endpoint=self.endpoint, access_key_id="test", secret_access_key="test", **options
        )
        for _ in range(300):
            assert self._process.poll() is None, (self._folder / "log").read_text()[-3000:]
            with suppress(OSError, BaseError):
                # A bucket is a folder of the filer.
                with closing(
                    http.client.HTTPConnection("127.0.0.1", self._ports["filer.port"], timeout=20)
                ) as filer:
                    filer.request("POST", f"/buckets/{BUCKET}/")
                    filer.getresponse()
                # Large enough to need a volume, and conditional, since the first such put waits for its locks.
                store.put(os.urandom(8).hex(), b"x" * 2**16, mode="create")
                # So does the first plain one.
                store.put("ready", b"x" * 2**16)
                return
            time.sleep(0.1)
        raise AssertionError("SeaweedFS did not start")

    def kill(self):
        self._process.kill()
        self._process.wait()


@contextmanager
def seaweed(folder):
    server = Seaweed(folder)
    try:
        server.start()
        yield server
    finally:
        server.kill()


@contextmanager
def proxy_to(port):
    """Pass requests on. `meddle(request, send)` may change a request, and returns the reply: status, headers, body."""

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.requests.append((self.command, self.path))
            with suppress(OSError, http.client.HTTPException):
                status, headers, body = server.meddle(self, self.send)
                self.send_response(status)
                for name, value in headers:
                    if name.lower() != "transfer-encoding":
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        def send(self):
            with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=20)) as connection:
                connection.request(self.command, self.path, self.body, dict(self.headers))
                reply = connection.getresponse()
                return reply.status, reply.getheaders(), reply.read()

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        server.requests, server.meddle = [], lambda request, send: send()
        server.endpoint = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
