"""What S3 does and SeaweedFS does not, from a mock: conflicts between writes. Also conflicts between settings."""

import hashlib
import os

import pytest

from query_runtime.audit.attachments import Attachments
from query_runtime.audit.sharing import Sharing
from snapshot_builder.spec.settings import S3Settings
from snapshot_builder.store import bucket
from snapshot_builder.store.disk import Disk
from tests.buckets import CREDENTIALS, free_ports, proxy_to
from tests.projects import refused

EMPTY_LISTING = b"<ListBucketResult></ListBucketResult>"


@pytest.fixture
def mock(monkeypatch):
    """A bucket in memory. The next `conflicts` puts get a 409, and write nothing."""

    def answer(request, _send):
        status, body = 200, b""
        if request.command == "PUT" and server.conflicts:
            status, server.conflicts = 409, server.conflicts - 1
        elif request.command == "PUT":
            if request.headers["If-None-Match"] and request.path in server.keys and server.is_safe:
                status = 412
            else:
                server.keys[request.path] = request.body
        elif "list-type" in request.path:
            body = EMPTY_LISTING
        elif request.path in server.keys:
            body = server.keys[request.path]
        else:
            status = 404
        headers = {"ETag": '"1"', "Last-Modified": request.date_time_string(), "Content-Length": len(body)}
        return status, headers.items(), body

    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in CREDENTIALS.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(bucket, "_FIRST_PAUSE_SECONDS", 0)
    with proxy_to(None) as server:
        server.keys, server.conflicts, server.is_safe, server.meddle = {}, 0, True, answer
        yield server


def opened(folder, endpoint):
    return bucket.Bucket("s3://shop/live", Disk(folder), S3Settings(endpoint=endpoint))


def test_a_conflict_is_not_taken_for_a_key_that_exists(mock, tmp_path):
    store, mock.conflicts = opened(tmp_path, mock.endpoint), 2
    assert store.create("a", b"first")
    mock.conflicts = 1
    assert [store.create("a", b"second"), store.create("a", b"third")] == [False, False]
    assert mock.keys == {"/shop/live/a": b"first"}


def test_audit_records_never_reach_the_store_without_their_attachment(mock, tmp_path):
    digest, attachments = hashlib.sha256(b"grant").hexdigest(), Attachments(tmp_path / "attachments")
    attachments.store(digest, b"grant")
    line = b'{"record":{"attached":{"scope":"%s"}}}\n' % digest.encode()
    (tmp_path / "ab.jsonl").write_bytes(line)
    sharing, mock.conflicts = Sharing(opened(tmp_path, mock.endpoint), tmp_path, attachments), 100
    with refused("store_unavailable", "conflict"):
        sharing.send_all()
    mock.conflicts = 1
    sharing.send_all()
    assert list(mock.keys.values()) == [b"grant", line]


def test_conflicts_do_not_decide_whether_a_store_is_safe(mock, tmp_path):
    mock.conflicts = 1
    opened(tmp_path, mock.endpoint).prepare_to_write()
    mock.conflicts, mock.is_safe = 2, False
    with refused("store_not_safe"):
        opened(tmp_path, mock.endpoint).prepare_to_write()


@pytest.mark.parametrize(
    ("setting", "variables"),
    [
        ("{here}", {"AWS_ENDPOINT_URL": "{elsewhere}", "AWS_ENDPOINT": "{elsewhere}"}),
        (
            "{here}",
            {"AWS_ENDPOINT_URL_S3": "{here}/", "AWS_CONDITIONAL_PUT": "disabled", "AWS_BUCKET": "other"},
        ),
        ("", {"AWS_ENDPOINT_URL_S3": "{here}", "AWS_ENDPOINT_URL": "{elsewhere}"}),
    ],
)
def test_the_most_specific_setting_holds(mock, tmp_path, monkeypatch, setting, variables):
    places = {"here": mock.endpoint, "elsewhere": f"http://127.0.0.1:{free_ports(1)[0]}"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(**places))
    opened(tmp_path, setting.format(**places) or None).create("a", b"first")
    assert mock.keys == {"/shop/live/a": b"first"}


@pytest.mark.parametrize(
    ("name", "value"), [("AWS_ENDPOINT_URL_S3", "{here}/other"), ("AWS_VIRTUAL_HOSTED_STYLE_REQUEST", "True")]
)
def test_a_variable_that_would_override_the_settings_is_refused(mock, tmp_path, monkeypatch, name, value):
    monkeypatch.setenv(name, value.format(here=mock.endpoint))
    with refused("bad_settings", name):
        opened(tmp_path, mock.endpoint)
