"""Stored events stay right, or are refused, when the contract that read them changes."""

import pytest

from tests.projects import edit, refused, rows_of, write

CONTRACT = """
name: till
time_zone: UTC
daily_cutoff: 0:00
scope: []
sources:
  till:
    time: sold
    calendar: none
    drop: [refund]
    fields:
      receipt: text
      sold: {type: timestamp, format: "%m/%d/%Y", zone: UTC}
      paid: {type: timestamp, format: "%m/%d/%Y", zone: UTC}
      amount: {type: integer, optional: true}
tables:
  sales: {grain: a sale, sql: SELECT amount FROM till, columns: {amount: {type: integer, nullable: true}}}
"""
HEADER, FIRST, SECOND = (
    "receipt,sold,paid,amount,refund\n",
    "1,01/06/2025,01/06/2025,100,30\n",
    "2,02/02/2025,02/02/2025,5,\n",
)
DECLARE_REFUND = (
    "    drop: [refund]\n    fields:\n",
    "    fields:\n      refund: {type: integer, optional: true}\n",
)


@pytest.fixture
def till(make_project):
    project = make_project(CONTRACT)
    project.ingest(write(project, "a.csv", HEADER + FIRST), complete_through="2025-12-01")
    assert total(project) == 100
    return project


def total(project):
    return rows_of(
        project, "SELECT sum(amount) FROM sales", snapshot=project.build("2025-03-01").manifest.snapshot
    )[0][0]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("time: sold", "time: paid", 100),
        ("time: sold", "time: sold\n    id: receipt", 100),
        ("{type: integer, optional: true}", "{type: integer, optional: true, scale: 2}", 10_000),
        ("receipt: text", "receipt: {type: text, mask: true}", 100),
        ("    drop: [refund]\n    fields:\n", "    fields:\n      refund: integer\n", 100),
    ],
)
def test_a_change_that_stored_events_cannot_follow_needs_them_read_again(old, new, expected, till):
    edit(till, "dataset.yaml", old, new)
    with refused("field_changed", "a.csv", "--reread"):
        till.build("2025-03-01")
    till.ingest(till.folder / "a.csv", reread=True, reason="a new contract")
    assert total(till) == expected
    till.reopen("till-20250301-utc-v1", reason="its table has only amounts")
    assert rows_of(till, "SELECT sum(amount) FROM sales", snapshot="till-20250301-utc-v1") == [[100]]
    assert till.verify(rebuild=True).problems == []


def test_a_renamed_field_does_not_turn_into_nulls(till):
    edit(
        till,
        "dataset.yaml",
        "amount: {type: integer, optional",
        "pence: {header: amount, type: integer, optional",
    )
    edit(till, "dataset.yaml", "SELECT amount", "SELECT pence AS amount")
    with refused("field_changed", "was named amount"):
        total(till)


def test_a_file_that_now_reads_differently_is_not_taken_for_a_duplicate(till):
    edit(till, "dataset.yaml", "%m/%d", "%d/%m")
    with refused("file_rejected", "--reread"):
        till.ingest(till.folder / "a.csv")
    till.ingest(till.folder / "a.csv", reread=True, reason="the dates are British")
    assert total(till) is None


def test_old_files_still_count_once_after_the_source_changes_its_format(till):
    edit(till, "dataset.yaml", "%m/%d/%Y", "%Y-%m-%d")
    new = write(till, "b.csv", HEADER + "2,2025-02-02,2025-02-02,5,\n")
    assert [receipt.status for receipt in till.ingest(till.folder / "a.csv", new)] == [
        "duplicate",
        "accepted",
    ]
    assert total(till) == 105


def test_a_new_field_does_not_hide_an_overlap(till):
    edit(till, "dataset.yaml", *DECLARE_REFUND)
    with refused("file_rejected", "--replaces d1"):
        till.ingest(write(till, "all.csv", HEADER + FIRST + SECOND))


def test_a_new_field_does_not_revive_a_retracted_event(make_project):
    till = make_project(CONTRACT.replace("time: sold", "time: sold\n    id: receipt"))
    till.ingest(write(till, "a.csv", HEADER + FIRST), complete_through="2025-12-01")
    till.retract("1", reason="a test sale")
    edit(till, "dataset.yaml", *DECLARE_REFUND)
    till.ingest(write(till, "all.csv", HEADER + FIRST + SECOND))
    assert total(till) == 5


def test_a_renamed_source_is_not_built_empty(till):
    edit(till, "dataset.yaml", "  till:", "  pos:")
    till.ingest(complete_through="2025-12-01")
    with refused("source_incomplete", "named till"):
        total(till)


def test_earlier_contracts_are_rebuilt_on_request(till, cli):
    edit(till, "dataset.yaml", "SELECT amount", "SELECT amount * 2 AS amount")
    assert "with an earlier contract: 1 cutoff" in cli(till, "build", "--stale", text=True)[1]
    assert [each["snapshot"] for each in cli(till, "build", "--outdated")[1]["snapshots"]] == [
        "till-20250301-utc-v2"
    ]


WITH_IDS = CONTRACT.replace("time: sold", "time: sold\n    id: receipt")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("zone: UTC}", "zone: Asia/Tokyo}", 5),
        ("optional: true}", "optional: true, scale: 2}", 500),
        ("receipt: text", "receipt: integer", 5),
    ],
)
def test_a_retracted_event_stays_so_when_its_file_is_read_again(old, new, expected, make_project):
    till = make_project(WITH_IDS)
    till.ingest(path := write(till, "a.csv", HEADER + FIRST + SECOND), complete_through="2025-12-01")
    till.retract("1", reason="a test sale")
    edit(till, "dataset.yaml", old, new)
    till.ingest(path, reread=True, reason="a new contract")
    assert total(till) == expected
    till.retract("1", undo=True, reason="a real sale after all")
    assert total(till) == expected * 21


def test_reading_one_source_again_keeps_the_same_retraction_in_another(make_project):
    source = WITH_IDS[WITH_IDS.index("  till:") : WITH_IDS.index("tables:")]
    mirror = source.replace("till:", "mirror:")
    till = make_project(WITH_IDS.replace(source, source + mirror).replace("FROM till", "FROM mirror"))
    path = write(till, "a.csv", HEADER + FIRST + SECOND)
    for name in ("till", "mirror"):
        till.ingest(path, source=name, complete_through="2025-12-01")
        till.retract("1", source=name, reason="a test sale")
    edit(till, "dataset.yaml", source, source.replace("optional: true}", "optional: true, scale: 2}"))
    till.ingest(path, source="till", reread=True, reason="amounts in pence")
    till.ingest(write(till, "b.csv", HEADER + FIRST), source="mirror")
    assert total(till) == 5


def test_a_retraction_is_not_undone_beside_its_corrected_form(make_project):
    till = make_project(WITH_IDS)
    till.ingest(write(till, "a.csv", HEADER + FIRST), complete_through="2025-12-01")
    till.retract("1", reason="wrong amount")
    till.ingest(write(till, "b.csv", HEADER + FIRST.replace("100", "10")))
    with refused("conflicting_event"):
        till.retract("1", undo=True, reason="right after all")
    assert total(till) == 10


def test_a_copy_does_not_answer_a_question_to_the_operator(till):
    edit(till, "dataset.yaml", "%m/%d", "%d/%m")
    with refused("file_rejected"):
        till.ingest(till.folder / "a.csv")
    with refused("file_rejected", "--replaces d1"):
        till.ingest(copy := write(till, "copy.csv", HEADER + FIRST.replace("100", "100.0")))
    with refused("rejected_file"):
        total(till)
    till.ingest(till.folder / "a.csv", copy, reread=True, reason="the dates are British")
    till.build("2025-12-01")
    assert rows_of(till, "SELECT sum(amount) FROM sales") == [[100]]


def test_files_that_were_declared_additions_can_be_read_again(till):
    till.ingest(other := write(till, "york/a.csv", HEADER + SECOND), adds=True, reason="another shop")
    edit(till, "dataset.yaml", *DECLARE_REFUND)
    till.ingest(till.folder / "a.csv", other, reread=True, reason="refunds")
    assert total(till) == 105


@pytest.mark.parametrize("contract", [CONTRACT, WITH_IDS], ids=["no ids", "ids"])
def test_reading_a_folder_again_does_not_revive_its_retracted_files(contract, make_project):
    till = make_project(contract)
    write(till, "in/a.csv", HEADER + FIRST)
    till.ingest(write(till, "in/b.csv", HEADER + SECOND).parent, complete_through="2025-12-01")
    till.retract_delivery("b.csv", reason="a test file")
    edit(till, "dataset.yaml", "optional: true}", "optional: true, scale: 2}")
    receipts = till.ingest(till.folder / "in", reread=True, reason="amounts in pence")
    assert ([receipt.status for receipt in receipts], total(till)) == (["accepted", "retracted"], 10_000)
