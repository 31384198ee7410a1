"""The driver against a stand-in on loopback, for what a real server does not do on demand."""

import json
import ssl
import subprocess
import threading
import traceback
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import sqlalchemy

import stillframe_client as driver

TOKEN = "sf_a-secret"
OK = {
    "outcome": "ok",
    "snapshot": "s-v1",
    "cutoff": "2026-01-01T00:00:00Z",
    "time_zone": "UTC",
    "query_id": "q",
}
OK |= {"columns": [{"name": "1", "type": "integer"}], "rows": [[1]], "notices": []}
BUSY = {"outcome": "not_completed", "error": {"code": "busy", "message": "Later."}}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.seen.append((self.client_address, self.path))
        status, headers, body = self.server.replies.pop(0)
        content = json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(content)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)
        self.close_connection = "Then-Hang-Up" in headers

    def log_message(self, *_):
        pass


@pytest.fixture
def stand_in():
    with ExitStack() as stack:

        def start(*replies, tls=None):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
            server.replies, server.seen, server.url = (
                list(replies),
                [],
                f"http://127.0.0.1:{server.server_port}",
            )
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            stack.callback(server.shutdown)
            return server

        yield start


def select(url, **options):
    with driver.connect(url, token=TOKEN, **options) as connection:
        return connection.execute("SELECT 1").fetchall()


def test_one_socket_serves_until_the_server_closes_it(stand_in):
    server = stand_in((200, {}, OK), (200, {"Then-Hang-Up": 1}, OK), (200, {}, OK))
    with driver.connect(f"{server.url}/behind/", token=TOKEN) as connection:
        assert [connection.execute("SELECT 1").fetchone() for _ in range(3)] == [(1,)] * 3
        assert TOKEN not in repr(connection) + repr(vars(connection))
    assert server.seen[0] == server.seen[1] != server.seen[2]
    assert server.seen[0][1] == "/behind/api/query"


def test_it_waits_as_long_as_it_is_told(stand_in, monkeypatch):
    monkeypatch.setattr("stillframe_client.transport.time.sleep", (waits := []).append)
    assert select(stand_in((429, {"Retry-After": 7}, BUSY), (503, {}, "a proxy"), (200, {}, OK)).url) == [
        (1,)
    ]
    for replies in ([(503, {"Retry-After": 3}, BUSY)] * 2, [(429, {"Retry-After": 3600}, BUSY)]):
        with pytest.raises(driver.OperationalError, match="busy"):
            select(stand_in(*replies).url, retries=1)
    assert waits == [7, 2, 3]


def test_a_redirect_is_not_followed(stand_in):
    other = stand_in((200, {}, OK))
    with pytest.raises(driver.OperationalError, match="redirects"):
        select(stand_in((307, {"Location": f"{other.url}/api/query"}, OK)).url)
    assert other.seen == []


@pytest.mark.parametrize(
    "reply", [(200, {}, "<html>"), (502, {}, OK), (200, {"Content-Length": 9999, "Then-Hang-Up": 1}, OK)]
)
def test_another_or_half_a_reply_raises(stand_in, reply):
    with pytest.raises(driver.OperationalError):
        select(stand_in(reply).url)


def test_no_error_shows_the_token(server):
    address = server.address
    for url, token in [(f"http://{address}", each) for each in (TOKEN, f"{TOKEN}\r\nX: y")] + [
        (each, TOKEN) for each in (f"http://:{TOKEN}@{address}", f"http://{address}?token={TOKEN}", TOKEN)
    ]:
        with pytest.raises(driver.Error) as caught, driver.connect(url, token=token) as connection:
            connection.execute("SELECT 1")
        assert TOKEN not in "".join(traceback.format_exception(caught.value))


def test_tls_is_verified(stand_in, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = stand_in((200, {}, OK), tls=context)
    with pytest.raises(driver.OperationalError, match="CERTIFICATE_VERIFY_FAILED"):
        select(server.url.replace("http", "https"))
    engine = sqlalchemy.create_engine(
        f"stillframe+https://:{TOKEN}@127.0.0.1:{server.server_port}?ca_file={certificate}"
    )
    with engine.connect() as connection:
        assert connection.exec_driver_sql("SELECT 1").scalar() == 1
    engine.dispose()
