"""Many cutoffs in one pass give what single builds give, and keep every gate."""

import random
import subprocess
import sys
from collections import Counter
from datetime import date

import pytest

from snapshot_builder.build import backfill, fold, layers, touched
from snapshot_builder.engine.event_log import EventLog
from tests import reference
from tests.past import rentals
from tests.projects import BAD, HEADER, as_csv, edit, events_file, new_orders, refused, rows_of, write

FIELDS = HEADER.split(",")
DAYS = "2026-09-02..2026-09-06"


@pytest.fixture(autouse=True)
def _tiny_parts_and_always_incremental(monkeypatch):
    monkeypatch.setattr(layers, "PART_ROWS", 7)
    monkeypatch.setattr(touched, "MOST_CHANGED", 100)


def order(day, *, shipped_on=None, units=1):
    """An order of one unit, placed at noon UTC on a day of September."""
    lines = [
        f"P{day},order_placed,2026-09-{day:02}T12:00:00Z,T1,O{day},C1,100,,,,,",
        f"L{day},line_added,2026-09-{day:02}T12:00:00Z,T1,O{day},,,,1,1,100,",
    ]
    shipment = f"S{day},line_shipped,2026-09-{shipped_on or 0:02}T13:00:00Z,T1,O{day},,,,1,,,{units}"
    return [*lines, shipment] if shipped_on else lines


@pytest.fixture
def week(orders):
    files = [events_file(orders, f"{day}.csv", *order(day)) for day in range(1, 6)]
    orders.ingest(*files, complete_through="2026-09-06")
    return orders


def counts(built):
    return [each.manifest.row_counts["orders"] for each in built]


@pytest.mark.heavy
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.heavy) for seed in range(1, 3))])
def test_each_cutoff_equals_a_plain_fold_and_a_fresh_build(seed, orders, tmp_path, monkeypatch):
    draw = random.Random(seed)
    monkeypatch.setattr(backfill, "WORKING_SET_EVENTS", [10**6, 25, 10**6][seed])
    groups = reference.random_orders(draw, 24)
    late = [group[0] for group in groups if len(group) == 1 and draw.random() < 0.2]
    events = [event for group in groups for event in group if event not in late]
    draw.shuffle(events)
    files = [write(orders, f"{n}.csv", as_csv(events[n::3] + events[:2], FIELDS)) for n in range(3)]
    orders.ingest(*files, complete_through=reference.at(100))
    cutoffs = [reference.at(hours) for hours in sorted(draw.sample(range(65), 6 if seed else 3))]

    def check(built):
        found = [reference.snapshot_rows(orders, each.manifest.snapshot) for each in built]
        assert found == [reference.fold(events, cutoff) for cutoff in cutoffs]
        assert [list(each.manifest.row_counts.values()) for each in built] == [
            list(map(len, tables)) for tables in found
        ]

    # Some cutoffs exist already, so that folds start from either side.
    orders.backfill(draw.sample(cutoffs, seed % 3))
    check(orders.backfill(cutoffs))
    files.append(write(orders, "late.csv", as_csv(late, FIELDS)))
    orders.ingest(files[-1])
    wrong = draw.choice([event for event in events if event["type"] == "line_shipped"])
    orders.retract(wrong["event_id"], reason="wrong")
    events = [event for event in events + late if event is not wrong]
    assert orders.build_stale()
    check(built := orders.backfill(cutoffs))
    assert not any(each.new for each in built)
    for each in built if seed else ():
        with new_orders(tmp_path / each.manifest.snapshot) as fresh:
            fresh.ingest(*files, complete_through=reference.at(100))
            fresh.retract(wrong["event_id"], reason="wrong")
            single = fresh.build(each.manifest.cutoff).manifest
            assert reference.snapshot_rows(fresh, single.snapshot) == reference.snapshot_rows(
                orders, each.manifest.snapshot
            )
            assert (single.rules, single.fingerprints) == (each.manifest.rules, each.manifest.fingerprints)


@pytest.mark.heavy
def test_a_pass_reads_each_file_no_more_often_for_having_more_cutoffs(week, monkeypatch):
    reads, select = Counter(), EventLog.select

    def counting(log, files, *more):
        reads.update(file.delivery[1] for file in files)
        return select(log, files, *more)

    week.ingest(events_file(week, "long.csv", order(1, shipped_on=2)[-1]))
    week.ingest(
        events_file(
            week,
            "promises.csv",
            *(
                f"D{d},delivery_promised,2026-09-0{d}T14:00:00Z,T1,O1,,,2026-10-0{d}T00:00:00Z,,,,"
                for d in range(1, 6)
            ),
        )
    )
    monkeypatch.setattr(EventLog, "select", counting)
    assert counts(week.backfill(DAYS)) == [1, 2, 3, 4, 5]
    # For the first cutoff, for the entities of the others, and for their events.
    assert max(reads.values()) == reads["promises.csv"] == 3
    week.ingest(events_file(week, "late.csv", "C1,order_cancelled,2026-09-01T20:00:00Z,T1,O1,,,,,,,"))
    reads.clear()
    assert len(week.build_stale()) == 5
    assert reads["promises.csv"] == 1


@pytest.mark.heavy
def test_a_stopped_pass_goes_on_and_takes_in_what_arrives_meanwhile(week, cli):
    def stop(attempt, total):
        assert total == 5
        if attempt.cutoff.day == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        week.backfill(DAYS, progress=stop)

    def deliver(attempt, _):
        if attempt.cutoff.day == 4:
            week.ingest(events_file(week, "late.csv", order(4, shipped_on=4)[-1], order(3, shipped_on=4)[-1]))

    assert [each.new for each in week.backfill(DAYS, progress=deliver)] == [False, False, True, True, True]
    assert rows_of(week, "SELECT sum(shipped_qty) FROM order_lines", "auditor", cutoff="2026-09-05") == [[2]]
    assert cli(week, "build", "--cutoffs", DAYS, text=True) == (
        0,
        "5 cutoffs: 0 published, 5 up to date already.\n",
    )


@pytest.mark.heavy
def test_each_gate_stops_its_own_cutoffs_and_the_rest_are_published(week, cli, monkeypatch):
    # The order breaks a rule until its line is added.
    week.ingest(
        events_file(
            week,
            "early.csv",
            "P9,order_placed,2026-09-02T05:00:00Z,T1,O9,C1,100,,,,,",
            "L9,line_added,2026-09-04T05:00:00Z,T1,O9,,,,1,1,100,",
        )
    )
    folded, run = [], fold.Fold.run
    monkeypatch.setattr(fold.Fold, "run", lambda self: (folded.append(self.cutoff.day), run(self))[1])
    status, reply = cli(week, "build", "--cutoffs", "2026-09-02..2026-09-08")
    assert (status != 0, reply["built"]) == (True, [f"orders-2026090{day}-shanghai-v1" for day in (2, 5, 6)])
    assert [(each["cutoff"][8:10], each["code"]) for each in reply["not_built"]] == [
        *((day, "rules_failed") for day in ("03", "04")),
        *((day, "source_incomplete") for day in ("07", "08")),
    ]
    for words in ("4 of 7 cutoffs", "2026-09-03..2026-09-04", "order_id=O9", "2026-09-07..2026-09-08"):
        assert words in reply["error"]["message"]
    assert folded == [2, 3, 5, 6]

    week.withdraw("orders-20260905-shanghai-v1", reason="wrong")
    with refused("withdrawn", "would repeat it"):
        week.backfill("2026-09-05..2026-09-06")
    with refused("file_rejected"):
        week.ingest(BAD)
    with refused("rejected_file"):
        week.backfill(["2026-09-09"])


@pytest.mark.heavy
def test_a_waiver_is_listed_by_every_cutoff_that_needs_it(week):
    week.ingest(events_file(week, "gift.csv", order(2, shipped_on=2, units=2)[-1]))
    with refused("rules_failed", "stillframe waive shipped_within_ordered"):
        week.backfill(DAYS)
    week.waive("shipped_within_ordered", {"tenant_id": "T1", "order_id": "O2", "line_id": 1}, reason="a gift")
    assert [len(each.manifest.waived) for each in week.backfill(DAYS)] == [0, 1, 1, 1, 1]
    edit(
        week,
        "tables/order_lines.sql",
        "added.unit_price_cents",
        "added.unit_price_cents + 0 AS unit_price_cents",
    )
    assert counts(week.build_stale(outdated=True)) == [1, 2, 3, 4, 5]
    assert week.verify(rebuild=True).problems == []


def test_a_dump_is_wound_back_to_each_month_end(make_project):
    shop = make_project(rentals.contract(), rentals.POLICY)
    rentals.dump(shop)
    built = shop.backfill("2024-01-31..2024-04-30", every="month")
    days = [shop.contract().day_of_cutoff(each.manifest.cutoff) for each in built]
    assert days == [date(2024, 1, 31), date(2024, 2, 29), date(2024, 3, 31), date(2024, 4, 30)]
    assert [rows_of(shop, rentals.OPEN, cutoff=day) for day in days] == [[], [[2]], [[3]], [[3], [4]]]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--every", "month"], "--every needs --cutoffs"),
        (["--cutoffs", DAYS, "--cutoff", "latest"], "either"),
        (["--cutoffs", DAYS, "--every", "year"], "Give day, week or month"),
        (["--cutoffs", "2026-09-06..2026-09-02"], "ends before it starts"),
    ],
)
def test_a_wrong_range_builds_nothing(orders, cli, words, said):
    status, text = cli(orders, "build", *words, text=True)
    assert (status != 0, said in text, orders.snapshots.published()) == (True, True, [])


TWO_SOURCES = """
name: loans
time_zone: UTC
daily_cutoff: "00:00"
scope: []
sources:
  loans: {files: "loans*", id: loan, time: at, entity: loan, calendar: none, fields: {loan: integer, at: timestamp}}
  payments:
    files: "payments*"
    delivery: append
    time: at
    entity: loan
    calendar: none
    fields: {loan: integer, at: timestamp, amount: integer}
tables:
  balances:
    grain: a loan
    key: loan
    sql: SELECT loan, count(amount) AS paid FROM loans LEFT JOIN payments USING (loan) GROUP BY loan
    columns: {loan: integer, paid: integer}
  amounts: {grain: a payment, sql: "SELECT loan, amount FROM payments", columns: {loan: integer, amount: integer}}
  total: {grain: all, sql: "SELECT count(*) AS payments FROM amounts", columns: {payments: integer}}
"""


@pytest.mark.heavy
def test_a_killed_backfill_of_two_sources_goes_on(make_project):
    project, draw = make_project(TWO_SOURCES), random.Random(1)
    payments = [(draw.randint(1, 5), draw.randint(2, 9)) for _ in range(40)]
    loans = "".join(f"{loan},2026-09-01T01:00:00Z\n" for loan in range(1, 6))
    lines = "".join(f"{loan},2026-09-0{day}T01:00:00Z,5\n" for loan, day in payments)
    files = [
        write(project, "loans.csv", f"loan,at\n{loans}"),
        write(project, "payments.csv", f"loan,at,amount\n{lines}"),
    ]
    project.ingest(*files, complete_through="2026-09-10")
    words = [
        sys.executable,
        "-m",
        "stillframe",
        "-p",
        project.folder,
        "build",
        "--cutoffs",
        "2026-09-02..2026-09-10",
    ]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as running:
        assert [running.stdout.readline()[:9] for _ in range(3)] == [b"Published"] * 3
        running.kill()
    built = project.backfill("2026-09-02..2026-09-10")
    assert not any(each.new for each in built[:3])
    for day, each in enumerate(built, 2):
        paid = Counter(loan for loan, when in payments if when < day)
        tables = [
            rows_of(project, f"SELECT * FROM {name}", snapshot=each.manifest.snapshot)
            for name in project.contract().tables
        ]
        assert list(map(sorted, tables)) == [
            [[loan, paid[loan]] for loan in range(1, 6)],
            [[loan, 5] for loan in sorted(paid.elements())],
            [[paid.total()]],
        ]
    changed = project.diff(built[0].manifest.snapshot, built[-1].manifest.snapshot).tables
    assert [[step.id for step in row.causes] for row in changed["balances"].rows] == [["d2"]] * 5
    assert [each.untraced for each in changed.values()] == [[], [], ["payments"]]
    assert project.verify().problems == []
