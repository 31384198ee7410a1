"""An erasure in a bucket reaches the bucket's audit log, and the copies of other machines."""

import pytest

from snapshot_builder.store.objects import Objects
from tests.erasure.shop import CONTRACT, NAMES, SUBJECTS, assert_sound, fill, holders, in_state
from tests.projects import refused, rows_of, write

pytestmark = pytest.mark.heavy


def test_nothing_is_left_in_the_bucket_or_on_any_machine(machine, monkeypatch):
    server, operator = machine("server"), machine("operator")
    policy = 'roles: {all: {tables: "*", audit: true}}\nusers: {owner: {role: all, grants: [{branch: "*"}]}}'
    for project in (server, operator):
        write(project, "dataset.yaml", CONTRACT + SUBJECTS)
        write(project, "policy.yaml", policy)
    asked, bucket = fill(server), operator.store.storage
    server.audit.send()

    def in_bucket():
        folders = ("journal", "objects", "audit", "audit-attachments", "work")
        keys = [f"{folder}/{name}" for folder in folders for name in bucket.sizes(folder)]
        return holders((key, bucket.read(key)) for key in keys)

    assert {key.partition("/")[0] for key in in_bucket()} == {"journal", "objects", "audit"}
    with server.store.writing() as (building, _):
        with monkeypatch.context() as patch:
            patch.setattr(Objects, "delete", lambda *_: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                operator.erase("customer", "C1", reason="asked", apply=True)
        assert operator.erase("customer", "C1", reason="asked", apply=True).resumed
        with refused("erased_meanwhile"):
            building.commit(lambda history: (history.statements[:1], None))
    assert in_bucket() == in_state(operator) == []
    assert rows_of(server, NAMES)[0][0].startswith("erased-")
    assert in_state(server) == []
    assert server.replay(asked["total"], user="owner").matches
    server.audit.send()
    assert in_bucket() == []
    assert_sound(operator)
    assert server.audit.verify().problems == []
