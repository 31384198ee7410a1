"""Which dump a cutoff is wound back from, and what happens when dumps or the contract change."""

from datetime import UTC, datetime

import pytest

from snapshot_builder.spec.time import utc_text
from snapshot_builder.store.readiness import due_cutoffs
from stillframe.checkup import check_project
from stillframe.service import auditing
from tests.past.rentals import DUMPED, MARCH, OPEN, POLICY, ROWS, amend, contract, dump, unknown
from tests.projects import edit, refused, rows_of, write

FIRST, SECOND, THIRD, _ = ROWS["rentals"]
EARLY = {"rentals": [FIRST], "customers": ROWS["customers"][:2]}
FILES = """
name: market
time_zone: UTC
daily_cutoff: "00:00"
scope: []
sources:
  orders: {kind: dumps, files: "orders*", fields: {id: integer, placed: date}}
  items: {kind: dumps, files: "items*", fields: {order_id: {type: integer, optional: true}}}
  notes: {kind: dumps, files: "notes*", fields: {note: text}}
tables:
  orders: {source: orders, grain: a row, key: id, history: {appears: placed}, columns: {id: integer, placed: date}}
  items:
    source: items
    grain: a row
    references: {order: {table: orders, columns: order_id}}
    history: {appears: {parent: order}}
    columns: {order_id: {type: integer, nullable: true}}
  notes: {source: notes, grain: a row, columns: {note: text}}
"""


def stale(project):
    return list(map(utc_text, project.snapshots.stale_cutoffs()))


@pytest.mark.heavy
def test_a_correction_is_made_once_and_only_dumps_that_matter_make_a_cutoff_stale(shop):
    first, answer = shop.build(MARCH).manifest.snapshot, shop.query(OPEN, user="owner")
    shop.build("2024-03-02")
    dump(shop, "2024-07-01")
    dump(shop, "2024-02-15", **EARLY)
    assert stale(shop) == []
    dump(shop, rentals=[FIRST, THIRD], replaces="d1", reason="A test rental")
    second = shop.build_stale()[0].manifest.snapshot
    assert [rows_of(shop, OPEN, cutoff=day) for day in (MARCH, "2024-03-02")] == [[[3]], [[3]]]
    assert [step.kind for step in shop.diff(first, second).causes] == ["withdrawal", "dump"]
    assert [step.id for step in shop.describe(second).deliveries] == ["d4"]

    dump(shop, "2024-03-01T12:00:00Z", rentals=[FIRST], customers=EARLY["customers"])
    assert stale(shop) == ["2024-02-29T23:00:00Z"]
    shop.build_stale()
    assert rows_of(shop, OPEN, cutoff=MARCH) == []

    for id in ("d4", "d5"):
        shop.retract_delivery(id, reason="Wrong")
    assert [built.manifest.deliveries for built in shop.build_stale()] == [("d2",), ("d2",)]
    assert first in shop.prune(apply=True, keep_cutoffs=1).pruned
    assert shop.replay(answer.query_id, user="owner").matches
    assert shop.verify(rebuild=True).problems == []
    shop.retract_delivery("d2", reason="Wrong")
    assert shop.describe(shop.snapshots.published()[-1].snapshot).state == "unsupported"


@pytest.mark.heavy
def test_a_later_dump_ranks_above_one_that_is_carried_forward(make_project):
    changes = {"sources__db__carry_forward_days": 30, "tables__customers__history": None}
    shop = make_project(contract(**changes), POLICY)
    dump(shop, "2024-02-15", **EARLY)
    shop.build(MARCH)
    carried = shop.query("SELECT id, status FROM rentals", user="north")
    dump(shop)
    assert shop.build_stale()[0].manifest.completeness["db"].basis == "reconstructed"
    assert rows_of(shop, OPEN) == [[2], [3]]
    assert shop.replay(carried.query_id, user="north").matches
    shop.build("2024-02-15")
    assert rows_of(shop, "SELECT status FROM rentals", cutoff="2024-02-15") == [["closed"]]


def test_a_dump_with_later_times_is_refused_whenever_history_is_declared(make_project):
    shop = make_project(contract(), POLICY)
    with refused("dump_misdated", "rentals.returned_at is later in 1 row, up to 2024-03-05"):
        dump(shop, MARCH, rentals=[SECOND], customers=EARLY["customers"])
    amend(shop, tables__customers__history=None, tables__rentals__history=None)
    dump(shop, MARCH)
    with refused("no_dump", "`history") as refusal:
        shop.build("2024-02-01")
    assert "--as-of" not in refusal.value.message
    amend(shop)
    for step in (lambda: shop.build(MARCH), lambda: shop.build("2024-02-01"), lambda: check_project(shop)):
        with refused("dump_misdated", "retract --delivery d1"):
            step()
    shop.retract_delivery("d1", reason="Misdated")
    dump(shop)
    shop.build(MARCH)
    assert rows_of(shop, OPEN) == [[2], [3]]


@pytest.mark.heavy
def test_a_live_database_may_have_rows_of_this_very_moment(make_project):
    shop = make_project(contract(), POLICY)
    (receipt,) = dump(shop, None, rentals=[(1, 1, datetime.now(UTC).isoformat(), None, 0, "open")])
    assert shop.build("latest").manifest.cutoff_utc == receipt.as_of


@pytest.mark.heavy
def test_editing_history_closes_only_what_was_wound_back(shop):
    now = shop.build(DUMPED).manifest.snapshot
    amend(shop, tables__customers__history__fixed=None)
    assert shop.query(OPEN, user="north", cutoff=MARCH).error.code == "table_closed"
    assert rows_of(shop, OPEN, "north", snapshot=now) == [[4]]
    shop.build_stale(outdated=True)
    assert "Which store" in unknown(shop, OPEN, "north")


def test_only_the_day_before_a_dump_is_built_unasked(make_project):
    shop = make_project(contract(first_cutoff="2020-01-01"), POLICY)
    dump(shop)
    due = due_cutoffs(shop.contract(), shop.store.journal.history())
    assert list(map(utc_text, due)) == ["2024-05-31T22:00:00Z", DUMPED]


@pytest.mark.heavy
def test_an_auditor_and_dagster_can_build_a_past_cutoff(make_project):
    import dagster as dg
    from stillframe.dagster.project_definitions import project_definitions

    shop = make_project(contract(first_cutoff="2024-01-01"), POLICY)
    dump(shop)
    assert auditing.build(shop, "owner", auditing.Building(cutoff="2024-02-15")).outcome == "ok"
    job = project_definitions(shop.folder).resolve_job_def("build_snapshot")
    with dg.DagsterInstance.ephemeral() as instance:
        run = job.execute_in_process(partition_key=MARCH, instance=instance)
    skipped = [each.check_name for each in run.get_asset_check_evaluations() if "not run" in each.metadata]
    assert len(skipped) == 1
    assert rows_of(shop, OPEN, cutoff=MARCH) == [[2], [3]]


@pytest.fixture
def market(make_project):
    project = make_project(FILES)
    write(project, "inbox/orders-part-0.csv", "id,placed\n1,2024-01-10\n")
    write(project, "inbox/orders-part-1.csv", "id,placed\n2,2024-04-10\n")
    write(project, "inbox/items.csv", "order_id\n1\n1\n2\n")
    write(project, "inbox/notes.csv", "note\nhello\n")
    return project


def test_a_file_dated_before_its_last_day_blocks_nothing_once_it_has_its_true_time(market):
    with refused("file_rejected", "dump_misdated"):
        market.ingest(*sorted(market.folder.glob("inbox/orders*")), as_of="2024-04-10")
    assert market.store.journal.history().dumps == {}
    market.ingest(market.folder / "inbox", as_of=DUMPED)
    assert market.store.journal.history().open_rejections == {}
    market.build(MARCH)
    assert rows_of(market, "SELECT order_id FROM items") == [[1], [1]]
    assert "notes has no `history`" in unknown(market, "SELECT * FROM notes")
    with refused("no_dump", "Build one of those cutoffs, or ingest a new dump"):
        market.build("2024-06-02")


@pytest.mark.heavy
def test_sources_that_were_not_dumped_again_do_not_block_the_past(market):
    market.ingest(market.folder / "inbox", as_of=DUMPED)
    market.ingest(
        *(path for path in market.folder.glob("inbox/*") if path.stem != "notes"), as_of="2024-07-01"
    )
    assert market.build("2024-06-15").manifest.unknown.names() == ["notes"]
    with refused("no_dump", "notes"):
        market.build("2024-07-01")
    edit(market, "dataset.yaml", "source: notes,", "source: notes, history: timeless,")
    assert market.build("latest").manifest.cutoff_utc == "2024-07-01T00:00:00Z"
    assert rows_of(market, "SELECT note FROM notes") == [["hello"]]


@pytest.mark.heavy
def test_a_refused_part_of_the_later_dump_blocks_the_cutoffs_before_it(market):
    write(market, "inbox/orders-part-1.csv", "id,placed\n2,soon\n")
    with refused("file_rejected"):
        market.ingest(market.folder / "inbox", as_of=DUMPED)
    with refused("rejected_file"):
        market.build(MARCH)


@pytest.mark.heavy
def test_a_row_without_a_parent_is_refused_unless_the_parent_came_between_the_dumps(market):
    market.ingest(*(path for path in market.folder.glob("inbox/*") if path.stem != "items"), as_of=DUMPED)
    market.ingest(write(market, "items.csv", "order_id\n1\n3\n"), as_of="2024-07-01")
    assert market.build(MARCH).manifest.row_counts == {"orders": 1, "items": 1}
    market.ingest(market.folder / "items.csv", as_of=DUMPED)
    with refused("rules_failed", "has no parent in orders", "order_id=3"):
        market.build(MARCH)


@pytest.mark.heavy
def test_a_row_that_appears_before_its_parent_is_refused(make_project):
    shop = make_project(contract(), POLICY)
    dump(shop, rentals=[(1, 3, "2024-02-01", None, 0, "open")])
    with refused("rules_failed", "no such row in customers", "look at their `history`"):
        shop.build(MARCH)
