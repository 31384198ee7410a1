"""What the operator has decided about events holds through later deliveries and edits of the contract."""

import pytest

from stillframe.inbox import Inbox
from tests.ingest.bank import CONTRACT, A, B, C, amend, file
from tests.projects import edit, refused, rows_of, write

DROP_PAYEE = (
    ("    fields:\n      id: text", "    drop: [payee]\n    fields:\n      id: text"),
    ("      payee: text\n", ""),
)
D = "d,2025-01-01 13:00,di,4000"
ROOM = ("max: 1000", "max: 9000")
OTHER_ZONE, MASK = ("zone: UTC}", "zone: Europe/Berlin}"), ("payee: text", "payee: {type: text, mask: true}")


@pytest.fixture
def bank(make_project):
    project = make_project(CONTRACT)
    project.ingest(file(project, 1, A, B), complete_through="2025-02-01")
    return project


def total(project):
    project.build("2025-01-05")
    assert project.verify(rebuild=True).problems == []
    return rows_of(project, "SELECT sum(cents) FROM transfers")[0][0]


@pytest.mark.heavy
@pytest.mark.parametrize("then", ["retract a file", "retract an event", "reread", "replace", "a third form"])
def test_a_corrected_event_outlives_the_field_that_was_corrected(bank, then):
    bank.retract("b", reason="wrong payee")
    corrected = file(bank, 2, A, B.replace("bob", "rob"))
    bank.ingest(corrected, file(bank, 3, C))
    for change in DROP_PAYEE:
        edit(bank, "dataset.yaml", *change)
    assert total(bank) == 321
    expected = 321
    if then == "retract a file":
        bank.ingest(file(bank, 4, A, "d,2025-01-01 13:00,di,0"))
        bank.retract_delivery("tx3.csv", reason="another bank")
        expected -= 300
    elif then == "retract an event":
        bank.retract("a", reason="a test")
        expected -= 1
    elif then == "reread":
        bank.ingest(bank.folder / "inbox", reread=True, reason="no payees")
    elif then == "replace":
        bank.ingest(file(bank, 2, B.replace("bob", "rob")), replaces="tx2.csv", reason="cut down")
    else:
        with refused("file_rejected", "conflicting_event"):
            bank.ingest(file(bank, 4, B.replace("bob,20", "bob,21")))
        bank.dismiss("tx4.csv", reason="wrong")
    assert total(bank) == expected


@pytest.mark.heavy
@pytest.mark.parametrize("change", [OTHER_ZONE, MASK])
def test_a_retraction_follows_its_event_into_a_replacement(bank, change):
    bank.retract("b", reason="a test")
    bank.ingest(path := file(bank, 1, C, A, B), replaces="d1", reason="cut short")
    edit(bank, "dataset.yaml", *change)
    bank.ingest(path, reread=True, reason="a new contract")
    assert total(bank) == 301


def test_a_retraction_outlives_the_field_that_was_corrected(bank):
    bank.retract("b", reason="wrong payee")
    bank.ingest(file(bank, 2, B.replace("bob", "rob")))
    amend(bank, *DROP_PAYEE)
    assert total(bank) == 21
    bank.retract_delivery("tx2.csv", reason="wrong too")
    assert total(bank) == 1


def test_a_new_field_can_be_all_that_corrects_an_event(bank):
    bank.retract("b", reason="it lacks its discount")
    amend(
        bank, ("      payee: text\n", "      payee: text\n      discount: {type: integer, optional: true}\n")
    )
    assert bank.ingest(file(bank, 2, B))[0].new_events == 0
    bank.ingest(write(bank, "tx3.csv", f"id,booked,payee,cents,discount\n{B},40\n"))
    assert total(bank) == 21


@pytest.mark.heavy
@pytest.mark.parametrize("change", [OTHER_ZONE, MASK])
def test_a_retraction_that_no_counting_file_holds_follows_an_edit(bank, change):
    bank.retract("b", reason="a test")
    bank.ingest(file(bank, 1, A, C), replaces="d1", reason="mended")
    amend(bank, change)
    bank.ingest(reread=True, reason="a new contract")
    bank.ingest(file(bank, 2, A, B))
    assert total(bank) == 301


@pytest.mark.parametrize("change", [OTHER_ZONE, MASK])
def test_a_retracted_files_events_are_known_in_another_reading(bank, change):
    bank.ingest(file(bank, 2, C))
    bank.retract_delivery("tx2.csv", reason="a test")
    edit(bank, "dataset.yaml", *change)
    bank.ingest(bank.folder / "inbox", reread=True, reason="a new contract")
    with refused("file_rejected", "retracted_events"):
        bank.ingest(file(bank, 3, C, "d,2025-01-01 13:00,di,0"))


def test_any_retracted_form_can_count_again(bank):
    bank.retract("b", reason="too little")
    bank.ingest(file(bank, 2, B.replace("bob,20", "bob,50")))
    with refused("conflicting_event", "--form 1"):
        bank.retract("b", undo=True, reason="right after all")
    bank.retract("b", reason="too much")
    with refused("unknown_event", "1 (too little), 2 (too much)"):
        bank.retract("b", undo=True, form=3, reason="right after all")
    bank.retract("b", undo=True, form=1, reason="right after all")
    assert total(bank) == 21


@pytest.mark.heavy
def test_a_dismissed_file_stays_out_until_it_is_named(bank):
    with refused("file_rejected"):
        bank.ingest(path := file(bank, 2, C.replace("300", "3000")))
    bank.dismiss("tx2.csv", reason="a test export")
    assert [receipt.status for receipt in bank.ingest(path.parent)] == ["duplicate", "dismissed"]
    edit(bank, "dataset.yaml", "max: 1000", "max: 9000")
    (bank.folder / "inbox" / "tx1.csv").unlink()
    bank.ingest(path.parent)
    assert [receipt.status for receipt in Inbox(bank).take("tx", settle_seconds=0)] == ["dismissed"]
    assert total(bank) == 21
    bank.ingest(path)
    assert (total(bank), bank.ingest(path.parent)[0].status) == (3021, "duplicate")


def test_a_key_is_waived_as_rows_show_it(bank):
    write(
        bank,
        "dataset.yaml",
        CONTRACT + "rules: {small: {description: Small., table: transfers, check: cents < 9}}",
    )
    with refused("bad_key", "timestamp"):
        bank.waive("small", {"id": "b", "booked": "at eleven"}, reason="true")
    bank.waive("small", {"id": "b", "booked": "2025-01-01T12:00:00+01:00"}, reason="true")
    assert total(bank) == 21


@pytest.mark.heavy
@pytest.mark.parametrize("replaces", [None, "d1"])
@pytest.mark.parametrize("what", ["zone", "new field"])
def test_an_event_retracted_after_an_edit_stays_so_in_the_new_reading(make_project, what, replaces):
    bank = make_project(CONTRACT)
    amend(bank, *DROP_PAYEE)
    bank.ingest(path := file(bank, 1, A, B), complete_through="2025-02-01")
    optional = ("payee: text", "payee: {type: text, optional: true}")
    if what == "zone":
        amend(bank, OTHER_ZONE)
    else:
        write(bank, "dataset.yaml", CONTRACT.replace(*optional))
    bank.retract("b", reason="a test")
    bank.ingest(path, reread=not replaces, replaces=replaces or (), reason="a new contract")
    assert total(bank) == 1


def test_a_row_that_may_repeat_a_retracted_event_in_an_unknown_field_is_asked_about(make_project):
    bank = make_project(CONTRACT)
    amend(bank, *DROP_PAYEE)
    bank.ingest(file(bank, 1, A, B), complete_through="2025-02-01")
    bank.retract("b", reason="a test")
    overridden = CONTRACT.replace("calendar:", "overrides: [{through: d1, lacks: payee}]\n    calendar:")
    write(bank, "dataset.yaml", overridden)
    with refused("file_rejected", "retracted_events", "--adds"):
        bank.ingest(path := file(bank, 2, B, C))
    bank.ingest(path, adds=True, reason="it lacked its payee")
    assert total(bank) == 321


@pytest.mark.heavy
def test_a_field_that_is_declared_again_has_its_corrected_values(bank):
    bank.retract("b", reason="wrong payee")
    bank.ingest(file(bank, 2, A, B.replace("bob", "rob")), file(bank, 3, C))
    amend(bank, *DROP_PAYEE)
    bank.retract_delivery("tx3.csv", reason="another bank")
    assert total(bank) == 21
    contract = CONTRACT.replace("booked, cents FROM", "booked, cents, payee FROM")
    write(bank, "dataset.yaml", contract.replace("cents: integer}\n", "cents: integer, payee: text}\n"))
    assert total(bank) == 21
    assert rows_of(bank, "SELECT payee FROM transfers WHERE id = 'b'") == [["rob"]]


def test_a_dismissed_file_is_no_addition_unless_it_is_named(bank):
    with refused("file_rejected"):
        bank.ingest(path := file(bank, 2, D))
    bank.dismiss("tx2.csv", reason="a test export")
    amend(bank, ROOM)
    bank.ingest(path.parent, adds=True, reason="another branch")
    assert total(bank) == 21


def test_a_retraction_does_not_move_to_another_time_of_its_row(make_project):
    start, end = CONTRACT.index("    id: id"), CONTRACT.index("tables:")
    settled = "      settled: {at: settled}\n"
    source = f"""\
    entity: [id]
    calendar: none
    fields:
      id: text
      cents: integer
      booked: timestamp
      settled: timestamp
    times:
      booked: {{at: booked, required: [cents]}}
{settled}"""
    bank = make_project(
        CONTRACT[:start]
        + source
        + CONTRACT[end:].replace("id, booked, cents", "id, occurred_at AS booked, cents")
    )
    path = write(bank, "tx.csv", "id,cents,booked,settled\na,5,2025-01-01T10:00:00Z,2025-01-02T10:00:00Z\n")
    bank.ingest(path, complete_through="2025-02-01")
    bank.retract("a/settled", reason="it bounced")
    amend(bank, (settled, "    drop: [settled]\n"), ("      settled: timestamp\n", ""))
    with refused("retraction_lost", "--undo"):
        bank.ingest(path, reread=True, reason="no settlements")
    bank.retract("a/settled", undo=True, reason="no settlements")
    bank.ingest(path, reread=True, reason="no settlements")
    assert total(bank) == 5


def test_a_field_that_may_be_renamed_is_not_taken_for_a_new_one(bank):
    amend(bank, ("payee: text", "recipient: {type: text, optional: true}"))
    with refused("field_changed", "payee is no longer declared", "`header`"):
        total(bank)
    amend(bank, DROP_PAYEE[0])
    assert total(bank) == 21


def test_a_renamed_source_does_not_shed_its_retractions(bank):
    bank.retract("b", reason="a test")
    amend(bank, ("  tx:", "  ledger:"), ("FROM tx", "FROM ledger"))
    with refused("source_renamed", "tx1.csv"):
        bank.ingest(bank.folder / "inbox")
    bank.ingest(bank.folder / "inbox", adds=True, reason="afresh", complete_through="2025-02-01")
    assert (total(bank), bank.ingest(bank.folder / "inbox")[0].status) == (21, "duplicate")


@pytest.mark.parametrize("declared", ["id: id", "delivery: {replace: [day]}"])
def test_a_retracted_files_events_are_known_when_day_and_month_change_places(make_project, declared):
    bank, old = make_project(CONTRACT.replace("id: id", declared)), "a,2025-03-01 10:00,ann,1"
    bank.ingest(file(bank, 1, old))
    bank.retract_delivery("tx1.csv", reason="a test")
    amend(bank, ("%m-%d", "%d-%m"))
    with refused("file_rejected", "retracted_events"):
        bank.ingest(file(bank, 2, old, B))
