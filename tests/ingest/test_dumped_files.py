"""Dumped files keep their times and corrections through later deliveries and edits of the contract."""

import pytest

from stillframe.inbox import Inbox
from tests.ingest.bank import CONTRACT, A, amend, file
from tests.ingest.shops import advice
from tests.projects import edit, refused, rows_of, write

RATES = CONTRACT.replace(
    "tables:\n",
    """  fx: {kind: dumps, files: ["fx*"], dated_by_name: true, fields: {currency: text, rate: integer}}
tables:
  fx: {source: fx, grain: one currency, columns: {currency: text, rate: integer}}
""",
)
SCALED = (
    "fields: {currency: text, rate: integer}",
    "fields: {currency: text, rate: {type: integer, scale: 1}}",
)


@pytest.fixture
def exchange(make_project):
    project = make_project(RATES)
    file(project, 1, A)
    write(project, "inbox/fx-2025-01-02.csv", "currency,rate\nUSD,100\nCHF,90\n")
    project.ingest(project.folder / "inbox", complete_through="2025-01-02")
    return project


def test_yesterdays_dump_does_not_pass_for_todays(exchange):
    exchange.ingest(exchange.folder / "inbox", complete_through="2025-01-03")
    with refused("no_dump"):
        exchange.build("2025-01-03")


def test_a_dump_counts_once_in_any_order_and_with_a_new_empty_field(exchange):
    edit(
        exchange, "dataset.yaml", "fields: {currency", "fields: {note: {type: text, optional: true}, currency"
    )
    path = write(exchange, "inbox/fx-2025-01-02.csv", "currency,rate\nCHF,90\nUSD,100\n")
    assert exchange.ingest(path)[0].status == "duplicate"
    with refused("file_rejected", "another_dump"):
        exchange.ingest(write(exchange, path.name, "currency,rate,note\nCHF,90,new\nUSD,100,\n"))


def test_a_refusal_in_one_source_keeps_the_command_from_stating_anything(exchange):
    write(exchange, "inbox/fx-2025-01-03.csv", "currency,rate\nUSD,many\n")
    with refused("file_rejected"):
        exchange.ingest(exchange.folder / "inbox", complete_through="2025-01-03")
    assert exchange.store.journal.history().stated_through("tx").day == 2


def test_a_dump_without_a_time_does_not_hold_up_the_inbox(exchange):
    write(exchange, "inbox/fx-latest.csv", "currency,rate\nUSD,1\n")
    Inbox(exchange).take("fx", settle_seconds=0)
    waiting = Inbox(exchange).waiting(exchange.contract(), settle_seconds=0)
    assert (waiting.tokens("fx"), ["fx-latest.csv" in each for each in waiting.strays]) == ([], [True])


def rates(project, cutoff="2025-01-02"):
    snapshot = project.build(cutoff).manifest.snapshot
    return rows_of(project, "SELECT sum(rate) FROM fx", snapshot=snapshot)[0][0]


@pytest.mark.parametrize("reread", [False, True])
@pytest.mark.parametrize("edited", [SCALED, ("daily_cutoff: 0:00", "daily_cutoff: 6:00")])
def test_a_retracted_dump_stays_out_after_an_edit(exchange, edited, reread):
    exchange.retract_delivery("fx-2025-01-02.csv", reason="a test")
    amend(exchange, edited)
    path = exchange.folder / "inbox" / "fx-2025-01-02.csv"
    assert exchange.ingest(path, reread=reread, reason="a new contract")[0].status == "retracted"


def test_a_replaced_dump_does_not_come_back_from_its_folder(exchange):
    mended = write(exchange, "inbox/fx-2025-01-02-b.csv", "currency,rate\nUSD,7\n")
    exchange.ingest(mended, replaces="fx-2025-01-02.csv", reason="wrong rates")
    assert {each.status for each in exchange.ingest(mended.parent)} == {"duplicate", "retracted"}
    amend(exchange, SCALED)
    with refused("field_changed", "rate was 7 and would be 70", "--reread"):
        exchange.ingest(mended)
    exchange.ingest(mended.parent, reread=True, reason="tenths")
    assert rates(exchange) == 70
    amend(exchange, SCALED[::-1])
    exchange.ingest(mended.parent, reread=True, reason="whole after all")
    assert rates(exchange) == 7


def test_an_undated_dump_is_read_again_for_each_of_its_times(exchange):
    path = write(exchange, "fx.csv", "currency,rate\nUSD,3\n")
    for day in ("2025-01-03", "2025-01-04"):
        exchange.ingest(path, as_of=day)
    exchange.ingest(source="tx", complete_through="2025-01-05")
    amend(exchange, SCALED)
    exchange.ingest(path, reread=True, reason="tenths")
    assert [rates(exchange, day) for day in ("2025-01-03", "2025-01-04")] == [30, 30]


def parts(project, pattern, *rates):
    return [
        write(project, pattern.format(n), f"currency,rate\nC{n},{rate}\n") for n, rate in enumerate(rates)
    ]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("pattern", "as_of"),
    [("fx/fx-{}.csv", "2025-01-03"), ("2025-01-03/fx-{}.csv", None), ("fx-2025-01-03-part-{}.csv", None)],
)
def test_a_dump_may_have_many_files(exchange, pattern, as_of):
    exchange.ingest(source="tx", complete_through="2025-01-05")
    files = [*parts(exchange, pattern, 1, 20), write(exchange, pattern.format(9), "currency,rate\n")]
    for status in ("accepted", "duplicate"):
        assert {each.status for each in exchange.ingest(*files, as_of=as_of)} == {status}
    assert rates(exchange, "2025-01-03") == 21
    exchange.ingest(parts(exchange, pattern, 1, 300)[1], as_of=as_of, replaces=files[1].name, reason="mended")
    assert rates(exchange, "2025-01-03") == 301
    exchange.retract_delivery(files[0].name, reason="the wrong server")
    with refused("no_dump"):
        exchange.build("2025-01-03")


def test_a_dump_waits_for_its_refused_part(exchange):
    exchange.ingest(source="tx", complete_through="2025-01-05")
    with refused("file_rejected"):
        exchange.ingest(*parts(exchange, "fx-{}.csv", 1, "many", 300), as_of="2025-01-03")
    with refused("rejected_file", "fx-1.csv"):
        exchange.build("2025-01-03")
    exchange.ingest(parts(exchange, "fx-{}.csv", 1, 20)[1], as_of="2025-01-03")
    assert rates(exchange, "2025-01-03") == 321


def test_a_second_file_for_a_time_is_a_part_only_if_that_is_said(exchange):
    exchange.ingest(source="tx", complete_through="2025-01-05")
    with refused("file_rejected", "another_dump", "--replaces d3", "--adds") as caught:
        exchange.ingest(*parts(exchange, "fx-2025-01-03-v{}.csv", 1, 20))
    advice(exchange, caught, 1)
    assert rates(exchange, "2025-01-03") == 21
