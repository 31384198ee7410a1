"""The store and the audit log reach the disk in the same way, on every system."""

import errno
import fcntl
import os
from contextlib import closing
from types import SimpleNamespace

import pytest

from query_runtime.audit.log import AuditLog, new_query_id
from query_runtime.audit.record import AuditRecord
from snapshot_builder.spec import durable
from snapshot_builder.spec.time import now
from snapshot_builder.store.disk import Disk

F_FULLFSYNC = 51


@pytest.fixture
def macos(monkeypatch):
    """Note the inodes that each kind of sync is given. A full sync fails with `error`, if that is set."""
    system = SimpleNamespace(full=set(), plain=set(), error=None)

    def control(descriptor, command):
        assert command == F_FULLFSYNC
        if system.error:
            raise OSError(system.error, os.strerror(system.error))
        system.full.add(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(durable, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", F_FULLFSYNC, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda descriptor: system.plain.add(os.fstat(descriptor).st_ino))
    return system


def test_on_macos_files_and_their_folders_leave_the_drives_cache(macos, tmp_path):
    disk = Disk(tmp_path / "store")
    disk.create("journal/1.json", b"{}")
    (tmp_path / "draft").write_bytes(b"rows")
    disk.move_in("objects/a", tmp_path / "draft")
    disk.flush("objects")
    with closing(AuditLog(tmp_path / "audit")) as log:
        log.append(AuditRecord(query_id=new_query_id(), at=now(), user="ann", kind="query", outcome="ok"))
    (chain,) = (tmp_path / "audit").glob("*.jsonl")
    files = [disk.path("journal/1.json"), disk.path("objects/a"), chain]
    assert macos.full >= {path.stat().st_ino for file in files for path in (file, file.parent)}
    assert not macos.plain


def test_a_file_system_without_full_syncs_gets_a_plain_one(macos, tmp_path):
    macos.error = errno.ENOTSUP
    durable.write_whole(tmp_path / "file", b"new")
    assert macos.plain == {(tmp_path / "file").stat().st_ino}


def test_a_failed_sync_is_not_tried_again_and_leaves_the_old_file(macos, tmp_path):
    macos.error = errno.EIO
    (tmp_path / "file").write_bytes(b"old")
    with pytest.raises(OSError, match=os.strerror(errno.EIO)):
        durable.write_whole(tmp_path / "file", b"new")
    assert ([path.read_bytes() for path in tmp_path.iterdir()], macos.plain) == ([b"old"], set())
