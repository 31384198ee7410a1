"""An edit of the contract never leaves two readings in one snapshot, and needs no files where cells are stored."""

import json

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
    delivery: append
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
WITH_IDS = CONTRACT.replace("delivery: append", "id: receipt")
HEADER = "receipt,sold,paid,amount,refund\n"
FIRST, SECOND = "01,01/06/2025,04/06/2025,100,30\n", "2,02/02/2025,02/02/2025,5,\n"
DECLARE_REFUND = (
    "    drop: [refund]\n    fields:\n",
    "    fields:\n      refund: {type: integer, optional: true}\n",
)
SCALE = ("optional: true}", "optional: true, scale: 2}")


def opened(make_project, contract, text=HEADER + FIRST):
    project = make_project(contract)
    project.ingest(write(project, "a.csv", text))
    project.ingest(complete_through="2025-12-01")
    return project


@pytest.fixture
def till(make_project):
    return opened(make_project, CONTRACT)


def total(project):
    return rows_of(
        project, "SELECT sum(amount) FROM sales", snapshot=project.build("2025-03-01").manifest.snapshot
    )[0][0]


def add_override(project, caught):
    """Paste what a refusal suggests."""
    pasted = caught.value.message[caught.value.message.index("    overrides:") :]
    edit(project, "dataset.yaml", "    calendar: none", f"{pasted}\n    calendar: none")


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("old", "new", "example", "expected"),
    [
        ("time: sold", "time: paid", "was '2025-01-06T00:00:00Z' and would be '2025-04-06T00:00:00Z'", None),
        ("%m/%d", "%d/%m", "line 2: sold was '2025-01-06T00:00:00Z' and would be '2025-06-01", None),
        (*SCALE, "amount was 100 and would be 10000", 10_000),
        ("optional: true}", "optional: true, nulls: [100]}", "amount was 100 and would be NULL", None),
        ("receipt: text", "receipt: integer", "receipt was '01' and would be 1", 100),
        ("receipt: text", "receipt: {type: text, mask: true}", "receipt would be masked", 100),
    ],
)
def test_an_edit_that_changes_values_waits_and_is_then_read_from_the_store(
    old, new, example, expected, till, cli
):
    assert total(till) == 100
    (till.folder / "a.csv").unlink()
    edit(till, "dataset.yaml", old, new)
    with refused("field_changed", "a.csv (d1)", example, "stillframe ingest --reread --reason"):
        till.build("2025-03-01")
    assert cli(till, "check")[1]["error"]["code"] == "field_changed"
    assert "read again" in cli(till, "ingest", "--reread", "--reason", "a new contract", text=True)[1]
    assert total(till) == expected
    till.reopen("till-20250301-utc-v1", reason="its table has only amounts")
    assert rows_of(till, "SELECT sum(amount) FROM sales", snapshot="till-20250301-utc-v1") == [[100]]
    assert till.verify(rebuild=True).problems == []
    assert [step.reason for step in till.describe("till-20250301-utc-v2").corrections] == ["a new contract"]


@pytest.mark.heavy
@pytest.mark.parametrize(
    "edits",
    [
        [("delivery: append", "id: receipt")],
        [("      receipt: text", "      receipt: text\n      tip: {type: integer, optional: true}")],
        [("      receipt: text\n", "")],
        [
            ("amount: {type: integer, opt", "pence: {header: amount, type: integer, opt"),
            ("SELECT amount", "SELECT pence AS amount"),
        ],
        [("amount: {type: integer, optional", "amount: {header: Total, type: integer, optional")],
        [("optional: true}", "optional: true, max: 100, nulls: [NA]}")],
    ],
    ids=["an id", "a new field", "a field less", "a field's name", "a column's name", "a bound that holds"],
)
def test_an_edit_that_changes_no_value_needs_no_decision(edits, till):
    for each in edits:
        edit(till, "dataset.yaml", *each)
    assert total(till) == 100


@pytest.mark.parametrize("reread", [True, False])
def test_a_new_zone_holds_for_old_files_too_or_only_for_later_ones(till, reread):
    edit(till, "dataset.yaml", "zone: UTC}", "zone: Asia/Tokyo}")
    edit(till, "dataset.yaml", "SELECT amount", "SELECT hour(sold) AS amount")
    with refused("field_changed") as caught:
        till.ingest(later := write(till, "b.csv", HEADER + SECOND))
    till.ingest(reread=True, reason="always local") if reread else add_override(till, caught)
    till.ingest(later)
    assert total(till) == (15 + 15 if reread else 0 + 15)


@pytest.mark.parametrize(
    ("old", "new", "row"),
    [
        ("%m/%d/%Y", "%Y-%m-%d", "2,2025-02-02,2025-02-02,5,\n"),
        ("optional: true}", "optional: true, max: 50}", SECOND),
        (
            "    drop: [refund]\n    fields:\n",
            "    fields:\n      refund: integer\n",
            SECOND.replace(",\n", ",1\n"),
        ),
    ],
)
def test_files_that_the_contract_can_no_longer_read_need_an_override(old, new, row, till):
    edit(till, "dataset.yaml", old, new)
    with refused("field_changed", "cannot read 1 stored file") as caught:
        till.ingest(reread=True, reason="a new contract")
    add_override(till, caught)
    receipts = till.ingest(till.folder / "a.csv", write(till, "b.csv", HEADER + row))
    assert ([receipt.status for receipt in receipts], total(till)) == (["duplicate", "accepted"], 105)


def test_an_event_that_a_new_bound_refuses_can_be_retracted(make_project):
    till = opened(make_project, WITH_IDS, HEADER + FIRST + SECOND)
    edit(till, "dataset.yaml", "optional: true}", "optional: true, max: 50}")
    with refused("field_changed", "line 2, amount: above_maximum '100'"):
        total(till)
    till.retract("01", reason="too much")
    assert total(till) == 5
    with refused("field_changed", "refuses line 2 of a.csv"):
        till.retract("01", undo=True, reason="right after all")


@pytest.mark.parametrize(
    ("first", "then", "missing"),
    [
        (DECLARE_REFUND[:1] * 2, DECLARE_REFUND, "refund was dropped"),
        (
            ("receipt: text", "receipt: {type: text, mask: true}"),
            ("{type: text, mask: true}", "text"),
            "masked",
        ),
    ],
)
def test_what_was_never_stored_needs_the_file(make_project, first, then, missing):
    till = opened(make_project, CONTRACT.replace(*first))
    edit(till, "dataset.yaml", *then)
    column = "refund" if "refund" in missing else "length(receipt)"
    edit(till, "dataset.yaml", "SELECT amount", f"SELECT {column} AS amount")
    with refused("field_changed", missing, "FILES --reread"):
        till.ingest(reread=True, reason="a new contract")
    (receipt,) = till.ingest(till.folder / "a.csv", reread=True, reason="a new contract")
    assert (receipt.id, total(till)) == ("d1", 30 if column == "refund" else 2)


def test_a_dropped_column_is_never_stored(till):
    till.ingest(write(till, "noted.csv", HEADER + SECOND.replace(",\n", ",XYZZY\n")))
    with refused("file_rejected"):
        till.ingest(write(till, "bad.csv", HEADER + "3,x,y,z,XYZZY\n"))
    stored = [path.read_bytes() for path in till.state.rglob("*") if path.is_file()]
    assert any(b"02/02/2025" in content for content in stored)
    assert not any(b"XYZZY" in content for content in stored)


def test_an_override_can_choose_files_by_name(make_project):
    override = {"files": "us-*", "fields": {"amount": {"type": "integer", "scale": 2}}}
    till = opened(
        make_project, CONTRACT.replace("calendar:", f"overrides: [{json.dumps(override)}]\n    calendar:")
    )
    till.ingest(write(till, "us-1.csv", HEADER + SECOND))
    assert total(till) == 100 + 500
    edit(till, "dataset.yaml", '"files": "us-*"', '"through": "d3"')
    with refused("bad_contract", "no such delivery"):
        total(till)


def test_an_id_that_two_stored_events_share_is_refused(make_project):
    till = opened(make_project, CONTRACT, HEADER + FIRST + FIRST.replace("100", "7"))
    edit(till, "dataset.yaml", "delivery: append", "id: receipt")
    with refused("field_changed", "contradict each other", "amount 7 on line 3 of a.csv"):
        till.ingest(reread=True, reason="ids")
    till.retract("d1:3", reason="keyed in wrongly")
    assert total(till) == 100


def test_repeats_count_again_only_by_a_declaration_and_a_decision(make_project):
    till = opened(make_project, WITH_IDS)
    till.ingest(write(till, "b.csv", HEADER + FIRST + SECOND))
    edit(till, "dataset.yaml", "    id: receipt\n", "")
    with refused("field_changed", "delivery: append"):
        till.ingest(reread=True, reason="no ids")
    write(till, "dataset.yaml", CONTRACT)
    with refused("field_changed", "b.csv (d2): the number of its events that count was 1 and would be 2"):
        total(till)
    till.ingest(reread=True, reason="they are further sales")
    assert total(till) == 205


def test_a_renamed_source_is_not_built_empty(till):
    edit(till, "dataset.yaml", "  till:", "  pos:")
    till.ingest(complete_through="2025-12-01")
    with refused("source_incomplete", "named till"):
        total(till)


def test_earlier_contracts_are_rebuilt_on_request(till, cli):
    assert total(till) == 100
    edit(till, "dataset.yaml", "SELECT amount", "SELECT amount * 2 AS amount")
    assert "with an earlier contract: 1 cutoff" in cli(till, "build", "--stale", text=True)[1]
    assert [each["snapshot"] for each in cli(till, "build", "--outdated")[1]["snapshots"]] == [
        "till-20250301-utc-v2"
    ]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("old", "new", "id", "expected"),
    [
        ("zone: UTC}", "zone: Asia/Tokyo}", "01", 5),
        (*SCALE, "01", 500),
        ("receipt: text", "receipt: integer", "1", 5),
    ],
)
def test_a_retracted_event_stays_so_in_a_new_reading_and_in_later_files(old, new, id, expected, make_project):
    till = opened(make_project, WITH_IDS, HEADER + FIRST + SECOND)
    till.retract("01", reason="a test sale")
    edit(till, "dataset.yaml", old, new)
    till.ingest(reread=True, reason="a new contract")
    assert till.ingest(write(till, "b.csv", HEADER + FIRST))[0].new_events == 0
    assert total(till) == expected
    till.retract(id, undo=True, reason="a real sale after all")
    assert total(till) == expected * 21


def test_reading_one_source_again_keeps_the_same_retraction_in_another(make_project):
    source = WITH_IDS[WITH_IDS.index("  till:") : WITH_IDS.index("tables:")]
    mirror = source.replace("till:", "mirror:")
    till = make_project(WITH_IDS.replace(source, source + mirror).replace("FROM till", "FROM mirror"))
    path = write(till, "a.csv", HEADER + FIRST + SECOND)
    for name in ("till", "mirror"):
        till.ingest(path, source=name, complete_through="2025-12-01")
        till.retract("01", source=name, reason="a test sale")
    edit(till, "dataset.yaml", source, source.replace(*SCALE))
    till.ingest(path, source="till", reread=True, reason="amounts in pence")
    till.ingest(write(till, "b.csv", HEADER + FIRST), source="mirror")
    assert total(till) == 5


@pytest.mark.parametrize("contract", [CONTRACT, WITH_IDS], ids=["no ids", "ids"])
def test_reading_a_folder_again_does_not_revive_its_retracted_files(contract, make_project):
    till = opened(make_project, contract)
    till.ingest(other := write(till, "b.csv", HEADER + SECOND))
    till.retract_delivery("b.csv", reason="a test file")
    edit(till, "dataset.yaml", *SCALE)
    receipts = till.ingest(till.folder / "a.csv", other, reread=True, reason="amounts in pence")
    assert ([receipt.status for receipt in receipts], total(till)) == (["accepted", "retracted"], 10_000)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("setting", "receipt", "length"),
    [
        ("quote: none", '"Big"', 5),
        ("encoding: cp1252", "é", 2),
        ("escape: backslash", "a\\\\b", 3),
        ("footer: Total", "Total", None),
    ],
)
@pytest.mark.parametrize("with_file", [True, False])
def test_a_file_that_might_split_in_another_way_waits_too(make_project, setting, receipt, length, with_file):
    contract = CONTRACT.replace("SELECT amount", "SELECT length(receipt) AS amount")
    till = opened(make_project, contract, HEADER + FIRST.replace("01", receipt, 1))
    till.ingest(write(till, "plain.csv", HEADER + SECOND))
    edit(till, "dataset.yaml", "time: sold", f"time: sold\n    {setting}")
    with refused("field_changed", "1 stored file", f"another `{setting.split(':')[0]}`") as caught:
        total(till)
    till.ingest(till.folder / "a.csv", reread=True, reason="so written") if with_file else add_override(
        till, caught
    )
    assert total(till) == 1 + ((length or 0) if with_file else len(receipt.strip('"')))
