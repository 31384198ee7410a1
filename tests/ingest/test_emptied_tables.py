"""A dump in which a table has lost all its rows counts only once someone has confirmed it."""

import shlex

import pytest

from stillframe.inbox import Inbox
from tests.databases.originals import run_in_sqlite
from tests.projects import edit, refused, rows_of, write

HEAD = "name: shop\ntime_zone: UTC\ndaily_cutoff: '00:00'\nscope: []\n"
FILES = f"""{HEAD}
sources:
  fx: {{kind: dumps, dated_by_name: true, carry_forward_days: 9, fields: {{rate: integer}}}}
tables:
  fx: {{source: fx, grain: one rate, columns: {{rate: integer}}}}
"""
DATABASE = f"""{HEAD}
sources:
  db: {{kind: dumps, may_be_empty: queue}}
tables:
  items: {{source: db, grain: one item, columns: {{n: integer}}}}
  queue: {{source: db, grain: one job, columns: {{n: integer}}}}
"""


def dump(project, day, *rates, suffix=""):
    return write(project, f"inbox/fx-2025-01-0{day}{suffix}.csv", "\n".join(["rate", *map(str, rates), ""]))


def count(project, day, table="fx"):
    snapshot = project.build(f"2025-01-0{day}").manifest.snapshot
    return rows_of(project, f"SELECT count(*) FROM {table}", snapshot=snapshot)[0][0]


def offered_command(refusal):
    (line,) = [line for line in refusal.value.message.splitlines() if "--allow-empty" in line]
    return shlex.split(line.partition("run: stillframe ")[2])


@pytest.fixture
def exchange(make_project):
    project = make_project(FILES)
    project.ingest(dump(project, 2, *range(9116)))
    return project


def test_a_header_alone_blocks_until_the_offered_command_confirms_it(exchange, cli):
    with refused("file_rejected", "emptied_table", "9,116 rows", "may_be_empty") as refusal:
        exchange.ingest(path := dump(exchange, 3))
    with refused("rejected_file", path.name):
        exchange.build("2025-01-03")
    with refused("no_reason"):
        exchange.ingest(path, allow_empty=True)
    assert cli(exchange, *offered_command(refusal))[0] == 0
    assert (count(exchange, 2), count(exchange, 3)) == (9116, 0)
    (step,) = exchange.describe("shop-20250103-utc-v1").corrections
    assert (step.what, step.reason) == (f"fx confirmed empty in {path.name} (d2)", "WHY")
    # It stays empty, and its file comes again: neither is news.
    assert [each.status for each in exchange.ingest(path, dump(exchange, 4))] == ["duplicate", "accepted"]


def test_a_whole_export_settles_the_refusal(exchange):
    with refused("file_rejected", "emptied_table"):
        exchange.ingest(dump(exchange, 3))
    exchange.ingest(dump(exchange, 3, 7))
    assert count(exchange, 3) == 1


def test_an_empty_replacement_replaces_nothing_until_it_is_confirmed(exchange, cli):
    with refused("file_rejected", "emptied_table") as refusal:
        exchange.ingest(path := dump(exchange, 2, suffix="-again"), replaces="d1", reason="exported anew")
    assert list(exchange.store.journal.history().dumps) == ["d1"]
    assert cli(exchange, *offered_command(refusal))[0] == 0
    assert count(exchange, 2) == 0
    exchange.ingest(dump(exchange, 1, 7))
    edit(exchange, "dataset.yaml", "fields: {rate: integer}", "fields: {rate: real}")
    assert exchange.ingest(path, reread=True, reason="fractions")[0].status == "accepted"


def test_dumps_are_compared_in_the_order_of_their_times(make_project):
    project = make_project(FILES)
    with refused("file_rejected") as refusal:
        project.ingest(dump(project, 3), dump(project, 2, 7), dump(project, 1))
    assert [each["status"] for each in refusal.value.details["files"]] == ["rejected", "accepted", "accepted"]


def test_the_inbox_never_confirms_but_follows_the_contract(exchange):
    def take():
        return Inbox(exchange).take("fx", settle_seconds=0)[-1].status

    path = dump(exchange, 3)
    assert take() == "rejected"
    with refused("file_rejected", "emptied_table"):
        exchange.ingest(path, allow_empty=True, reason="a script", unattended=True)
    edit(exchange, "dataset.yaml", "kind: dumps", "kind: dumps, may_be_empty: fx")
    assert (take(), count(exchange, 3)) == ("accepted", 0)


def test_each_table_of_a_database_is_judged_alone(make_project, tmp_path, cli):
    project, path = make_project(DATABASE), tmp_path / "shop.sqlite"
    run_in_sqlite(path, "CREATE TABLE items AS SELECT 1 AS n; CREATE TABLE queue AS SELECT 1 AS n")
    project.ingest(path, as_of="2025-01-01")
    run_in_sqlite(path, "DELETE FROM items; DELETE FROM queue")
    with refused("emptied_table", "items, which has 1 row") as refusal:
        project.ingest(path, as_of="2025-01-02")
    assert "queue" not in refusal.value.message
    with refused("no_dump"):
        project.build("2025-01-02")
    assert cli(project, *offered_command(refusal))[0] == 0
    assert count(project, 2, "items") == 0


def test_events_take_no_confirmation(orders):
    with refused("bad_request", "--allow-empty"):
        orders.ingest(orders.folder / "inbox", allow_empty=True, reason="why not")
