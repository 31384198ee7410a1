"""What a full snapshot removes, and the values that reach the table."""

import pytest

from snapshot_builder.build import touched
from tests.changes.logs import UNAVAILABLE, change, contract, deliver, replayed, state
from tests.projects import edit, refused


def snapshot(ms, lsn, marks, **more):
    return [
        change("r", ms, lsn, {"id": key}, sent=ms + key, snapshot=mark, **more) for key, mark in marks.items()
    ]


def move(ms, lsn, old, new):
    return [
        change("d", ms, lsn, before={"id": old}, sent=ms + 50),
        change("c", ms, lsn, {"id": new, "note": UNAVAILABLE}, sent=ms + 50),
    ]


FIRST = snapshot(0, 100, {1: "first", 2: "last"})


def test_a_later_snapshot_removes_the_rows_that_it_lacks(make_project, monkeypatch):
    monkeypatch.setattr(touched, "MOST_CHANGED", 100)
    second = snapshot(5000, 200, {1: "first_in_data_collection", 3: "last_in_data_collection"})
    project = deliver(make_project(contract()), a=second, b=FIRST)
    assert (state(project, 1000), state(project)) == ({1: [], 2: []}, {1: [], 3: []})


def test_an_old_connector_has_ended_a_snapshot_once_it_streams(make_project):
    log = snapshot(0, 100, {1: "true", 2: "true"}) + snapshot(5000, 200, {1: "true", 3: "true"})
    log += [change("u", 1000, 150, {"id": 1}, sent=1001), change("c", 9000, 300, {"id": 4}, sent=9001)]
    project = deliver(make_project(contract()), a=log)
    with refused("unclear_snapshot", "the row 2", "all of it has arrived"):
        replayed(project, 6000)
    assert sorted(replayed(project)) == [1, 3, 4]


@pytest.mark.parametrize(("lsn", "sequence"), [(200, '["190","200"]'), (100, '[null,"100"]')])
def test_a_blocking_snapshot_removes_rows_only_if_it_is_declared_whole(lsn, sequence, make_project):
    blocking = snapshot(5000, lsn, {1: "first", 3: "last"}, sequence=sequence)
    project = deliver(make_project(contract()), a=FIRST + blocking)
    with refused("unclear_snapshot", "the row 2", "`snapshots`", "line 2 of a.jsonl"):
        replayed(project)
    edit(project, "dataset.yaml", "kind: changes", "kind: changes\n    snapshots: filtered")
    assert sorted(replayed(project)) == [1, 2, 3]
    edit(project, "dataset.yaml", "filtered", "whole")
    assert sorted(replayed(project)) == [1, 3]


def test_an_interrupted_snapshot_removes_nothing(make_project):
    log = FIRST + snapshot(5000, 200, {0: "first", 1: "true"}) + snapshot(9000, 300, {0: "first", 2: "last"})
    project = deliver(make_project(contract({"snapshots": "whole"})), a=log)
    with refused("unclear_snapshot", "the row 2", "last read is missing"):
        replayed(project, 6000)
    assert sorted(replayed(project)) == [0, 2]


def test_a_snapshot_that_may_have_looked_after_the_cutoff_is_refused(make_project):
    project = deliver(make_project(contract()), a=FIRST + snapshot(4999, 200, {2: "first", 3: "last"}))
    with refused("unclear_snapshot", "may show later changes"):
        replayed(project, 5000)


def test_text_is_kept_as_the_database_has_it(make_project):
    fields = {"note": {"type": "text", "optional": True, "nulls": "-"}, "name": "text"}
    project = make_project(contract(id="text", **fields, code={"type": "text", "trim": True}))
    rows = [("A1", "", " "), ("A1 ", "x", "x"), ("B", None, ""), ("", "-", "é ")]
    log = [
        change("c", 0, lsn, {"id": key, "note": note, "name": name, "code": "c  "})
        for lsn, (key, note, name) in enumerate(rows)
    ]
    deliver(project, a=[*log, change("d", 0, 9, before={"id": "A1 "})])
    assert replayed(project) == {"": [None, "é ", "c"], "A1": ["", " ", "c"], "B": [None, "", "c"]}


def test_an_unavailable_value_follows_its_row_to_new_keys(make_project, monkeypatch):
    monkeypatch.setattr(touched, "MOST_CHANGED", 100)
    log = [change("c", 0, 10, {"id": 1, "note": "long"}, sent=1), *move(200, 30, 1, 2), *move(300, 40, 2, 3)]
    log += [change("c", 400, 50, {"id": 1, "note": "other"}, sent=450)]
    log += [change("u", 500, 60, {"id": 4, "note": UNAVAILABLE}, {"id": 3}, sent=550)]
    project = deliver(make_project(contract(note="text")), a=log)
    assert state(project) == {1: ["other"], 4: ["long"]}
    deliver(project, late=[change("u", 100, 20, {"id": 1, "note": "edited"}, sent=101)])
    assert state(project) == {1: ["other"], 4: ["edited"]}


@pytest.mark.parametrize("is_clear", [True, False])
def test_a_snapshot_that_is_ahead_of_a_key_change_gives_no_other_rows_value(is_clear, make_project):
    """Row 1 becomes row 2 and its key is taken again. The snapshot sees that before the stream does."""
    reads = [
        change("r", 1, 5, {"id": key, "note": note}, sent=21, snapshot=mark)
        for key, note, mark in [(1, "newer", "first"), (2, "moved", "last")]
    ]
    earlier_holder = [] if is_clear else [change("d", 5, 10, before={"id": 2}, sent=55)]
    log = [
        *reads,
        *earlier_holder,
        *move(10, 20, 1, 2),
        change("c", 15, 30, {"id": 1, "note": "newer"}, sent=65),
    ]
    project = deliver(make_project(contract(note="text")), a=log)
    if is_clear:
        assert replayed(project) == {1: ["newer"], 2: ["moved"]}
    else:
        with refused("unavailable_value", "the row 2 has no value of note"):
            replayed(project)
