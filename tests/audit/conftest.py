from contextlib import closing

import pytest

from query_runtime.audit.log import AuditLog, new_query_id
from query_runtime.audit.record import AuditRecord
from snapshot_builder.spec.time import now


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "state" / "audit"


@pytest.fixture
def log(folder):
    with closing(AuditLog(folder)) as log:
        yield log


@pytest.fixture
def other_log(folder):
    """A second writer on the same folder."""
    with closing(AuditLog(folder)) as log:
        yield log


@pytest.fixture
def append(log):
    def append(log=log, **fields):
        usual = {"query_id": new_query_id(), "at": now(), "user": "ann", "kind": "query", "outcome": "ok"}
        record = AuditRecord(**usual | fields)
        log.append(record)
        return record

    return append
