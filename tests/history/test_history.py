import hashlib
import struct
import tempfile
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stillframe
from snapshot_builder.build import fold
from snapshot_builder.engine.row_digest import row_digest
from tests import reference
from tests.projects import (
    BAD,
    CUTOFF,
    EVENTS,
    FIRST_ANSWER,
    HEADER,
    LATE,
    LATE_ANSWER,
    NEXT_CUTOFF,
    WINDOW,
    as_csv,
    edit,
    new_orders,
    pending,
    refused,
    write,
)

V1, V2, NEXT = "orders-20260908-shanghai-v1", "orders-20260908-shanghai-v2", "orders-20260909-shanghai-v1"


@pytest.fixture
def history(built):
    """Two versions of one cutoff and one of the next, with a correction of each kind on the way."""
    with refused("file_rejected"):
        built.ingest(BAD)
    built.dismiss(BAD, reason="a test export")
    built.ingest(LATE)
    built.retract("E026", reason="never shipped")
    built.build(CUTOFF)
    built.build(NEXT_CUTOFF)
    return built


def files_of(project):
    return sorted(path for path in project.store.disk.root.rglob("*") if path.is_file())


def test_show_says_what_went_in(history, cli):
    _, first = cli(history, "snapshots", "show", V1)
    _, second = cli(history, "snapshots", "show", V2)
    assert (first["state"], first["rows"], first["corrections"]) == (
        "superseded",
        {"orders": 8, "order_lines": 9},
        [],
    )
    assert [step["id"] for step in second["deliveries"]] == ["d1", "d2"]
    assert [(step["kind"], step["reason"]) for step in second["corrections"]] == [
        ("dismissal", "a test export"),
        ("retraction", "never shipped"),
    ]
    assert set(second["rules"]) > set(history.contract().rules)
    assert first["published_at"] <= second["published_at"]


@pytest.mark.heavy
def test_diff_of_two_versions_names_the_rows_and_what_caused_them(history):
    history.retract("E010", reason="keyed in twice")
    edit(history, "dataset.yaml", "      status:\n", "      big: boolean\n      status:\n")
    edit(
        history,
        "tables/orders.sql",
        "placed.customer_id,",
        "placed.customer_id, total_amount_cents > 9000 AS big,",
    )
    found = history.diff(V1, history.build(CUTOFF).manifest.snapshot)
    orders, lines = found.tables["orders"], found.tables["order_lines"]
    assert (orders.added, orders.changed, orders.columns_added) == (1, 0, ["big"])
    assert (lines.added, lines.removed, lines.columns) == (1, 0, {"shipped_qty": 1})
    assert "retraction" in [step.kind for step in lines.rows[0].causes]
    assert lines.rows[0].model_dump(exclude={"causes"}) == {
        "change": "changed",
        "key": {"tenant_id": "T1", "order_id": "O101", "line_id": 1},
        "before": {"shipped_qty": 4},
        "after": {"shipped_qty": 1},
    }
    assert [step.what for step in found.causes] == [
        "late.csv (d2): 3 new of 3 in events",
        "event E010 of events retracted",
        "tables.orders.sql changed",
        "tables.orders.columns.big added",
    ]


def test_diff_of_a_table_without_a_key_counts_equal_rows(orders):
    table = "tables:\n  amounts: {grain: an order, scope: public, columns: {fen: integer}}\n"
    write(orders, "tables/amounts.sql", "SELECT total_amount_cents AS fen FROM orders")
    edit(orders, "dataset.yaml", "tables:\n", table)
    for file in (EVENTS, LATE):
        orders.ingest(file)
        orders.build(CUTOFF)
    amounts = orders.diff(V2, V1, tables=["amounts"]).tables["amounts"]
    assert (amounts.added, amounts.removed, [row.before for row in amounts.rows]) == (0, 1, [{"fen": 4000}])


@pytest.mark.heavy
@settings(max_examples=settings().max_examples // 16)
@given(st.randoms(use_true_random=True))
def test_diff_equals_comparing_two_plain_folds(random):
    events = [event for group in reference.random_orders(random, 20) for event in group]
    cutoffs = [reference.at(hours) for hours in random.sample(range(10, 50), 2)]
    with tempfile.TemporaryDirectory() as folder, new_orders(Path(folder, "orders")) as project:
        project.ingest(
            write(project, "all.csv", as_csv(events, HEADER.split(","))), complete_through=reference.at(99)
        )
        found = project.diff(*(project.build(cutoff).manifest.snapshot for cutoff in cutoffs))
        columns = list(project.contract().tables["orders"].columns)
    old, new = ({tuple(row[:2]): row for row in reference.fold(events, cutoff)[0]} for cutoff in cutoffs)
    cells = Counter(
        name for key in old.keys() & new for at, name in enumerate(columns) if old[key][at] != new[key][at]
    )
    orders = found.tables["orders"]
    assert (orders.added, orders.removed, orders.columns) == (
        len(new.keys() - old),
        len(old.keys() - new),
        cells,
    )
    assert [tuple(row.key.values()) for row in orders.rows] == sorted(
        k for k in {*old, *new} if old.get(k) != new.get(k)
    )


@pytest.mark.heavy
def test_a_flipped_byte_in_any_stored_file_is_found(history, cli):
    assert cli(history, "snapshots", "verify", "--rebuild")[1]["rebuilt"] == 3
    paths = files_of(history)
    assert len(paths) > 20
    for path in paths:
        content = path.read_bytes()
        path.chmod(0o600)
        for at in (0, len(content) // 2, len(content) - 1):
            path.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
            status, reply = cli(history, "snapshots", "verify")
            assert (status, path.name in reply["error"]["message"]) == (1, True)
        path.write_bytes(content)
    assert cli(history, "snapshots", "verify")[0] == 0


def test_verifying_one_snapshot_names_those_that_a_lost_file_affects(history):
    part = history.snapshots.find(name=V2).manifest.tables["orders"].parts[-1]
    history.store.objects.checked_path(part).unlink()
    assert history.verify(V1).problems == []
    assert [V2 in problem.snapshots for problem in history.verify().problems] == [True]


def test_rebuilding_finds_rows_that_the_events_do_not_give(orders, monkeypatch):
    orders.ingest(EVENTS)
    with monkeypatch.context() as patch:
        with_scope = fold.with_scope
        patch.setattr(fold, "with_scope", lambda *of: f"FROM ({with_scope(*of)}) WHERE order_id <> 'O107'")
        orders.build(CUTOFF)
    before = files_of(orders)
    assert orders.verify().problems == []
    assert [problem.snapshots for problem in orders.verify(rebuild=True).problems] == [[V1]]
    assert files_of(orders) == before
    orders.build(NEXT_CUTOFF)
    assert list(orders.prune(apply=True, keep_cutoffs=1).not_rebuildable) == [V1]


@pytest.mark.heavy
def test_a_restore_that_gives_other_rows_is_refused(history, monkeypatch):
    history.prune(apply=True, keep_cutoffs=1)
    with_scope = fold.with_scope
    monkeypatch.setattr(fold, "with_scope", lambda *of: f"FROM ({with_scope(*of)}) WHERE order_id <> 'O107'")
    with refused("restore_differs"):
        history.restore(V1)


@pytest.mark.heavy
def test_prune_follows_the_retention_and_previews_by_default(history, cli):
    before = files_of(history)
    assert cli(history, "snapshots", "prune")[1]["pruned"] == []
    assert cli(history, "snapshots", "prune", "--keep-versions", 1)[1]["pruned"] == [V1]
    write(history, "stillframe.toml", "[retention]\nkeep_days = 7\n")
    _, preview = cli(history, "snapshots", "prune")
    assert (preview["pruned"], files_of(history)) == ([V1, V2], before)
    _, done = cli(history, "snapshots", "prune", "--apply")
    assert done == preview | {"applied": True}
    assert len(set(before) - set(files_of(history))) == done["files"] > 0
    # The newest snapshot still reads the old files that it shares.
    assert pending(history) == [["C1", 2, 10, 7000], ["C2", 1, 1, 2000]]
    assert [each["state"] for each in cli(history, "snapshots", "list")[1]["snapshots"]] == [
        "pruned",
        "pruned",
        "current",
    ]
    assert history.verify(rebuild=True).problems == []


@pytest.mark.heavy
def test_replay_restores_a_pruned_snapshot_under_its_own_name(history):
    answer = history.report("pending_shipments", user="support-t1", window=WINDOW, snapshot=V1)
    edit(history, "tables/orders.sql", "'open' ELSE", "'shipped' ELSE")
    history.build(NEXT_CUTOFF)
    history.prune(apply=True, keep_cutoffs=1, keep_versions=1)
    with stillframe.open(history.folder) as project:
        assert project.query("SELECT 1", user="auditor", snapshot=V1).error.code == "pruned"
        assert project.replay(answer.query_id, user="support-t2").outcome == "denied"
        assert V1 in project.store.journal.history().pruned
        replay = project.replay(answer.query_id, user="auditor")
        assert (replay.matches, replay.snapshot, replay.rows) == (True, V1, FIRST_ANSWER)
        assert (project.restore(V2), project.restore(V2)) == (True, False)
        project.prune(apply=True)
        project.reopen(V2, reason="the status is no scope")
        assert pending(project, snapshot=V2) == LATE_ANSWER
        assert project.verify(rebuild=True).problems == []


@pytest.mark.heavy
def test_building_a_pruned_cutoff_restores_it(history):
    history.prune(apply=True, keep_cutoffs=1)
    assert history.build(CUTOFF).manifest.snapshot == V2
    assert pending(history, cutoff=CUTOFF) == LATE_ANSWER


def test_the_row_digest_is_its_documented_format():
    types = {
        "t": "text",
        "i": "integer",
        "r": "real",
        "d": "date",
        "s": "timestamp",
        "x": "blob",
        "b": "boolean",
    }
    rows = """FROM (VALUES
        ('é,', -1, 0.1::DOUBLE, DATE '1970-01-03', TIMESTAMP '1970-01-01 00:00:01', 'a'::BLOB, true),
        (NULL, NULL, NULL, NULL, NULL, NULL, NULL)) v(t, i, r, d, s, x, b)"""
    texts = [f"3:é,,-1,{int.from_bytes(struct.pack('>d', 0.1)):064b},2,1000000,61,1", ",".join("-" * 7)]
    numbers = [int.from_bytes(hashlib.md5(text.encode()).digest(), "little") for text in texts]
    expected = f"2 {sum(n >> 64 for n in numbers)} {sum(n % 2**64 for n in numbers)}"
    with duckdb.connect() as database:
        found = row_digest(database, SimpleNamespace(columns=types, stored_rows=lambda: rows))
    assert found == hashlib.sha256(expected.encode()).hexdigest()


def test_known_at_takes_the_publication_times_that_are_listed(history, cli):
    for listed in cli(history, "snapshots", "list")[1]["snapshots"]:
        assert (
            history.query("SELECT 1", user="auditor", known_at=listed["published_at"]).snapshot
            == listed["snapshot"]
        )
