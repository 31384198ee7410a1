"""Changes that format 1 stored, trimmed and with only their position, beside those that are read today."""

import pytest

from snapshot_builder.ingest.land import staging
from snapshot_builder.ingest.readers.log_positions import Stamps
from snapshot_builder.spec.fields import SourceField
from snapshot_builder.store.arrivals import Arrival
from tests.changes.logs import change, contract, deliver, replayed
from tests.projects import refused


@pytest.fixture
def upgraded(make_project, monkeypatch):
    def stored_before(log):
        project = make_project(contract(id="text", note={"type": "text", "optional": True}))
        with monkeypatch.context() as patch:
            patch.setattr(Stamps, "stamp", lambda _, message, position, key, is_read: position)
            patch.setattr(SourceField, "trims", True)
            patch.setattr(
                staging, "Arrival", lambda **fields: Arrival(**fields | {"cells": None, "path": None})
            )
            deliver(project, old=log)
        return project

    return stored_before


def test_a_new_file_may_repeat_them_and_retractions_hold(upgraded):
    log = [
        change("c", 0, 10, {"id": "A", "note": ""}, sent=1),
        change("c", 0, 20, {"id": "B", "note": "right"}, sent=2),
        change("u", 5, 30, {"id": "B", "note": "wrong "}, sent=6),
    ]
    project = upgraded(log)
    (delivery,) = project.store.journal.history().deliveries.values()
    project.retract(delivery.id_range[1], reason="a test in production")
    assert replayed(deliver(project, new=[*log, None])) == {"A": [""], "B": ["right"]}


def test_a_trimmed_key_does_not_live_on_beside_its_padded_form(upgraded):
    project = upgraded([change("c", 0, 10, {"id": "A "}, sent=1)])
    deliver(project, new=[change("d", 5, 20, before={"id": "A "}, sent=6)])
    with refused("trimmed_key", "the row A", "--reread"):
        replayed(project)
    project.ingest(project.folder / "old.jsonl", reread=True, reason="to keep spaces")
    assert replayed(project) == {}
