"""Many writers, crashes and failing disks."""

import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from query_runtime.audit import writer
from query_runtime.audit.log import AuditLog
from snapshot_builder.spec.errors import NotCompleted
from tests.places import REPOSITORY

WRITER = """
import os, pathlib, sys
from query_runtime.audit.log import AuditLog, new_query_id
from query_runtime.audit.record import AuditRecord
from snapshot_builder.spec.time import now
log = AuditLog(pathlib.Path(sys.argv[1]))
def append():
    record = AuditRecord(query_id=new_query_id(), at=now(), user="ann", kind="query", outcome="ok")
    log.append(record)
    os.write(1, record.query_id.encode() + b"\\n")
"""


def start_writer(folder, script):
    command = [sys.executable, "-c", WRITER + script, folder]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=REPOSITORY)


def summary(log):
    verification = log.verify()
    return verification.records, verification.chains, verification.problems


def test_threads_share_one_chain(log, append):
    with ThreadPoolExecutor(8) as threads:
        written = list(threads.map(lambda _: append().query_id, range(200)))
    assert sorted(record.query_id for record in log.records()) == sorted(written)
    assert summary(log) == (200, 1, [])


def test_writers_that_follow_one_another_continue_one_chain(log, append, folder):
    for _ in range(10):
        with closing(AuditLog(folder)) as brief:
            append(brief)
    assert summary(log) == (10, 1, [])


def test_killed_processes_lose_nothing_they_acknowledged(log, append, folder):
    with ExitStack() as stack:
        processes = [stack.enter_context(start_writer(folder, "while True: append()")) for _ in range(2)]
        for process in processes:
            stack.callback(process.kill)
        acknowledged = [process.stdout.readline().strip() for process in processes for _ in range(30)]
        assert log.verify().problems == []
        for process in processes:
            process.kill()
            acknowledged += process.stdout.read().split()
    acknowledged.append(append().query_id)
    assert {record.query_id for record in log.records()} >= set(acknowledged)
    assert summary(log)[1:] == (2, [])


def test_a_fork_writes_a_chain_of_its_own(log, folder):
    script = "append()\nif child := os.fork(): os.waitpid(child, 0)\nappend()"
    start_writer(folder, script).communicate()
    assert summary(log) == (3, 2, [])


@pytest.mark.parametrize("whole_records", [0, 1])
@pytest.mark.parametrize(("torn_at", "kept"), [(1, 0), (100, 0), (-2, 0), (-1, 1)])
def test_a_torn_last_line_is_not_tampering(log, append, folder, whole_records, torn_at, kept):
    for _ in range(whole_records + 1):
        append()
    log.close()
    (chain,) = folder.glob("*.jsonl")
    *whole, last = chain.read_bytes().splitlines(keepends=True)
    chain.write_bytes(b"".join(whole) + last[:torn_at])
    assert summary(log) == (whole_records + kept, 1, [])
    append()
    assert summary(log) == (whole_records + kept + 1, 1, [])
    assert len(list(log.records())) == whole_records + kept + 1


def test_a_full_disk_fails_the_request_and_the_log_recovers(log, append, monkeypatch):
    def write_half(descriptor, content):
        os.write(descriptor, content[: len(content) // 2])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    first = append()
    with monkeypatch.context() as patch:
        patch.setattr(writer, "write_all", write_half)
        for _ in range(3):
            with pytest.raises(NotCompleted, match="No space") as raised:
                append()
    assert raised.value.code == "audit_failed"
    assert [append(), first] == list(log.records())
    assert summary(log) == (2, 1, [])


def test_append_returns_only_after_the_record_is_synced(append, folder, monkeypatch):
    synced_sizes = []
    monkeypatch.setattr(writer, "sync", lambda descriptor: synced_sizes.append(os.fstat(descriptor).st_size))
    for _ in range(2):
        append()
        assert [chain.stat().st_size for chain in folder.glob("*.jsonl")] == synced_sizes[-1:]


def test_a_failed_sync_fails_the_request(log, append, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    with monkeypatch.context() as patch:
        patch.setattr(writer, "sync", fail)
        with pytest.raises(NotCompleted):
            append()
    assert log.find(append().query_id)
    assert log.verify().problems == []


def test_a_folder_that_cannot_be_made_fails_the_request(append, folder):
    folder.parent.write_text("a file in the way")
    with pytest.raises(NotCompleted):
        append()


def test_a_record_is_never_written_to_a_file_that_has_lost_its_name(log, append, folder):
    append()
    (chain,) = folder.glob("*.jsonl")
    copy = folder / "copy"
    copy.write_bytes(chain.read_bytes())
    copy.replace(chain)
    append()
    assert summary(log) == (2, 1, [])
