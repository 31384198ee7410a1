import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

import stillframe
from snapshot_builder.build import publish
from tests.projects import (
    CUTOFF,
    EVENTS,
    FIRST_ANSWER,
    LATE,
    LATE_ANSWER,
    NEXT_CUTOFF,
    edit,
    events_file,
    pending,
    refused,
    write,
)

V1, V2 = "orders-20260908-shanghai-v1", "orders-20260908-shanghai-v2"
ORDER = "E400,order_placed,2026-09-07T03:00:00Z,T1,O200,C1,{total},,,,,"
LINE = "E{id},line_added,2026-09-07T03:00:00Z,T1,O200,,,,{line},{quantity},{price},"


def stored_files(project):
    return {path: path.read_bytes() for path in project.store.disk.root.rglob("*") if path.is_file()}


def test_a_late_event_makes_a_new_version_and_leaves_the_old_one(built):
    before = stored_files(built)
    assert (built.build(CUTOFF).new, stored_files(built)) == (False, before)
    built.ingest(LATE)
    assert [each.manifest.snapshot for each in built.build_stale()] == [V2]
    assert before.items() <= stored_files(built).items()
    assert (pending(built, snapshot=V1), pending(built)) == (FIRST_ANSWER, LATE_ANSWER)
    assert built.build_stale() == []


def test_a_new_version_shares_the_files_of_the_old(built):
    built.ingest(LATE)
    old, new = built.snapshots.find(name=V1).manifest, built.build(CUTOFF).manifest
    for name, table in new.tables.items():
        assert table.parts[:-1] == old.tables[name].parts
        assert table.parts[-1].rows == 1


def test_events_at_or_after_the_cutoff_and_comments_change_nothing(built):
    built.ingest(events_file(built, "on.csv", f"E300,order_cancelled,{CUTOFF},T1,O101,,,,,,,"))
    edit(built, "dataset.yaml", "name: orders", "# A comment.\nname: 'orders'")
    assert not built.build(CUTOFF).new


def test_changed_sql_makes_a_new_version(built):
    edit(built, "tables/orders.sql", "WHEN is_cancelled THEN 'cancelled' ", "")
    assert built.build(CUTOFF).manifest.snapshot == V2
    assert pending(built)[1] == ["C2", 2, 5, 10000]
    built.reopen(V1, reason="only the status changed")
    assert pending(built, snapshot=V1) == FIRST_ANSWER


def test_names_come_from_the_local_cutoff(built):
    assert built.build("2026-09-08T09:00:00+08:00").manifest.snapshot == V1
    assert built.build("2026-09-07T16:30:00Z").manifest.snapshot == "orders-20260908-003000-shanghai-v1"


def test_completeness_is_inferred_from_the_latest_event_or_stated(built):
    assert built.build("2026-09-09T02:00:00Z").manifest.completeness["events"].basis == "inferred"
    with refused("source_incomplete", "complete only through 2026-09-09T02:00:00Z", "--complete-through"):
        built.build("2026-09-09T02:00:01Z")
    with refused("in_the_future"):
        built.ingest(complete_through="2999-01-01T00:00:00Z")
    built.ingest(complete_through="2026-09-10T01:00:00Z")
    assert built.build("2026-09-10").manifest.completeness["events"].basis == "stated"


def test_a_refused_file_states_no_completeness(built):
    with refused("file_rejected"):
        built.ingest(events_file(built, "bad.csv", "oops"), complete_through="2026-09-20T00:00:00Z")
    built.dismiss("bad.csv", reason="a test")
    with refused("source_incomplete"):
        built.build("2026-09-10")


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("lines", "rule"),
    [
        (["E400,order_placed,2026-09-07T03:00:00Z,T1,O101,C2,10000,,,,,"], "orders.key"),
        (["E400,line_added,2026-09-07T03:00:00Z,T1,O101,,,,1,10,0,"], "order_lines.key"),
        ([LINE.format(id=401, line=1, quantity=1, price=1)], "order_lines.references.order"),
        (["E400,order_cancelled,2026-08-30T00:00:00Z,T1,O101,,,,,,,"], "event_follows_its_order"),
        (
            [ORDER.format(total=0), LINE.format(id=401, line=1, quantity=0, price=5)],
            "ordered_qty_is_positive",
        ),
        (
            [ORDER.format(total=-5), LINE.format(id=401, line=1, quantity=1, price=-5)],
            "price_is_not_negative",
        ),
        (
            [ORDER.format(total=0), LINE.format(id=401, line=1, quantity=2**32, price=2**32)],
            "line_amount_fits",
        ),
        (
            [f"E40{n},line_shipped,2026-09-07T03:00:00Z,T1,O101,,,,1,,,{2**63 - 1}" for n in range(2)],
            "order_lines.values",
        ),
    ],
)
def test_data_that_breaks_a_rule_publishes_nothing(lines, rule, built):
    built.ingest(events_file(built, "wrong.csv", *lines))
    with refused("rules_failed", rule, lines[0].split(",")[4]):
        built.build(CUTOFF)
    assert [each.snapshot for each in built.snapshots.published()] == [V1]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("coalesce(shipments.shipped_qty, 0)", "coalesce(shipments.shipped_qty, 0) / 1", "as DOUBLE"),
        ("added.ordered_qty,", "added.ordered_qty AS quantity,", "Make them agree"),
        ("added.ordered_qty,", "added.orderd_qty AS ordered_qty,", "orderd_qty"),
        ("FROM events AS added", "FROM evnts AS added", "Did you mean 'events'"),
        ("FROM events AS added", "FROM 'inbox/events.csv' AS added", "no source or table"),
        ("FROM events AS added", "FROM read_csv('inbox/events.csv') AS added", "read_csv"),
        ("FROM events AS added", "FROM events AS added TABLESAMPLE 50%", "sample"),
        ("= 'line_added'", "= 'line_added' AND random() < 2", "random"),
        ("= 'line_added'", "= 'line_added' AND occurred_at < now()", "cutoff()"),
        ("= 'line_added'", "= 'line_added' AND occurred_at < current_date", "cutoff()"),
        ("sum(shipped_qty)", "first(shipped_qty)", "ORDER BY"),
        ("sum(shipped_qty)", "any_value(shipped_qty)", "ORDER BY"),
        ("= 'line_added'", "= 'line_added' LIMIT 5", "ORDER BY"),
        ("= 'line_added'", "= 'line_added' QUALIFY row_number() OVER () = 1", "ORDER BY"),
        ("= 'line_added'", "= 'line_added'; DROP TABLE x", "exactly one SELECT"),
        ("= 'line_added'", "= 'line_added' AND order_id IN (SELECT order_id FROM orders)", "circle"),
        ("GROUP BY", "GROUP", "line 6"),
    ],
)
def test_table_sql_that_could_mislead_is_refused(old, new, says, orders):
    orders.ingest(EVENTS)
    edit(orders, "tables/order_lines.sql", old, new)
    with refused("bad_contract", says):
        orders.build(CUTOFF)


def test_null_in_a_column_without_null_means_is_refused(orders):
    orders.ingest(EVENTS)
    edit(orders, "tables/order_lines.sql", "coalesce(shipments.shipped_qty, 0)", "shipments.shipped_qty")
    with refused("rules_failed", "shipped_qty is NULL"):
        orders.build(CUTOFF)


def test_a_rule_across_entities_sees_the_whole_snapshot_in_a_later_build(built):
    rule = "rules:\n  few_orders: {description: At most 8., sql: SELECT 1 FROM orders HAVING count(*) > 8}\n"
    edit(built, "dataset.yaml", "rules:\n", rule)
    built.build(CUTOFF)
    built.ingest(LATE)
    with refused("rules_failed", "few_orders"):
        built.build(CUTOFF)


def test_events_that_arrive_during_a_build_are_in_its_snapshot(orders, monkeypatch):
    orders.ingest(EVENTS)
    fold = publish._folded_on

    def fold_then_deliver(*arguments):
        folded = fold(*arguments)
        orders.ingest(LATE)
        return folded

    monkeypatch.setattr(publish, "_folded_on", fold_then_deliver)
    assert orders.build(CUTOFF).manifest.snapshot == V1
    assert pending(orders) == LATE_ANSWER


def test_racing_writers_deliver_and_publish_once(orders):
    def work(_):
        with stillframe.open(orders.folder) as project:
            return project.ingest(EVENTS)[0].new_events, project.build(CUTOFF).manifest.snapshot

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(work, range(4))) == [(0, V1)] * 3 + [(28, V1)]


def test_a_damaged_snapshot_is_not_built_upon(built):
    part = built.snapshots.find().manifest.tables["orders"].parts[0]
    built.store.objects.checked_path(part).unlink()
    built.build(NEXT_CUTOFF)
    assert pending(built) == [["C2", 1, 1, 2000]]


def test_the_store_is_private_read_only_and_free_to_move(tmp_path, orders, monkeypatch):
    monkeypatch.setenv("STILLFRAME_STORE", str(tmp_path / "tenant_id=T9" / "it's [here]?"))
    with stillframe.open(orders.folder) as project:
        project.ingest(EVENTS)
        project.build(CUTOFF)
        project.build(NEXT_CUTOFF)
        assert pending(project, cutoff=CUTOFF) == FIRST_ANSWER
        assert {stat.S_IMODE(path.stat().st_mode) for path in stored_files(project)} == {0o400}
        assert stat.S_IMODE(project.store.disk.root.stat().st_mode) == 0o700
    assert orders.snapshots.published() == []


@pytest.mark.parametrize("damage", ["edit", "remove"])
def test_a_damaged_journal_is_never_taken_for_a_shorter_one(damage, built):
    entry = built.store.disk.root / "journal" / "0000000001.json"
    content = entry.read_bytes()
    entry.unlink()
    if damage == "edit":
        write(built, entry, content.replace(b"events.csv", b"others.csv"))
    with stillframe.open(built.folder) as project, refused("damaged_store", entry.name):
        project.ingest(LATE)


def test_one_refused_cutoff_does_not_hold_up_the_other_stale_ones(built):
    built.build(NEXT_CUTOFF)
    # The order's line comes between the two cutoffs, so only the first breaks a rule.
    line = LINE.format(id=401, line=1, quantity=1, price=5).replace("09-07", "09-08")
    built.ingest(events_file(built, "late.csv", ORDER.format(total=5), line))
    with refused("rules_failed", f"Not built: {CUTOFF}. Built: orders-20260909-shanghai-v2"):
        built.build_stale()


def test_a_build_that_does_not_fit_the_frugal_limit_takes_more_memory(orders, monkeypatch):
    monkeypatch.setattr("snapshot_builder.engine.database.FRUGAL_MIB", 0.3)
    orders.ingest(EVENTS, events_file(orders, "again.csv", EVENTS.read_text().splitlines()[1]))
    orders.build(CUTOFF)
    assert pending(orders) == FIRST_ANSWER
