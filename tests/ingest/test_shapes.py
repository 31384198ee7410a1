"""Rows with several times, masked fields, and dumps beside events."""

import hmac
import sqlite3
from contextlib import closing

import pytest

from snapshot_builder.store.readiness import due_cutoffs
from tests.places import public_data
from tests.projects import edit, refused, rows_of, write

SHIPPING = """
name: shipping
time_zone: UTC
daily_cutoff: 0:00
scope: []
sources:
  rows:
    entity: [order_id]
    calendar: none
    fields:
      order_id: integer
      email: {type: text, mask: true, optional: true}
      placed_at: {type: timestamp, format: "%Y-%m-%d", zone: UTC}
      shipped_at: {type: timestamp, format: "%Y-%m-%d", zone: UTC, optional: true}
      carrier: {type: text, optional: true}
    times:
      placed: {at: placed_at, optional: [email]}
      shipped: {at: shipped_at, required: [carrier]}
tables:
  orders:
    grain: one order
    key: order_id
    sql: SELECT order_id, max(email) AS email, max(carrier) AS carrier FROM rows GROUP BY order_id
    columns: {order_id: integer, email: {type: text, nullable: true}, carrier: {type: text, null_means: Unshipped.}}
"""
HEADER = "order_id,email,placed_at,shipped_at,carrier\n"
ROWS = "1,ann@example.org,2025-01-01,2025-01-05,DHL\n2, ann@example.org ,2025-01-02,,\n3,,2025-01-06,,\n"


def at(project, cutoff, sql):
    return rows_of(project, sql, snapshot=project.build(cutoff).manifest.snapshot)


def stored_bytes(project):
    return b"".join(path.read_bytes() for path in project.state.rglob("*") if path.is_file())


def test_no_cutoff_sees_a_rows_later_times_and_a_row_may_come_again_with_more(make_project):
    project, carriers = make_project(SHIPPING), "SELECT order_id, carrier FROM orders ORDER BY 1"
    assert (
        project.ingest(write(project, "a.csv", HEADER + ROWS), complete_through="2025-02-01")[0].new_events
        == 4
    )
    assert at(project, "2025-01-05", carriers) == [[1, None], [2, None]]
    (receipt,) = project.ingest(write(project, "b.csv", HEADER + ROWS.replace("-02,,", "-02,2025-01-08,UPS")))
    assert (receipt.new_events, receipt.repeated_events) == (1, 4)
    assert not project.build("2025-01-05").new
    assert at(project, "2025-01-09", carriers) == [[1, "DHL"], [2, "UPS"], [3, None]]
    project.retract("1/shipped", reason="still in the warehouse")
    assert at(project, "2025-01-09", carriers)[0] == [1, None]


@pytest.mark.parametrize(
    ("row", "says"),
    [
        ("4,,2025-01-01,2025-01-02,", "carrier: missing_value"),
        ("4,,2025-01-01,2999-01-02,DHL", "shipped_at: in_the_future"),
        ("4,,,,", "placed_at: missing_value"),
        ("1,,2025-01-01,2025-01-06,DHL", "conflicting_event"),
    ],
)
def test_each_time_of_a_row_is_checked(row, says, make_project):
    project = make_project(SHIPPING)
    with refused("file_rejected", says):
        project.ingest(write(project, "a.csv", HEADER + ROWS + row + "\n"))


def test_a_field_must_say_when_it_becomes_known(make_project):
    with refused("bad_contract", "fields.carrier", "when it becomes known"):
        make_project(SHIPPING.replace(", required: [carrier]", "")).contract()


def test_northwinds_unshipped_orders_at_past_cutoffs(make_project):
    path = public_data("northwind") / "northwind.sqlite"
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
        columns = [row[1] for row in database.execute("PRAGMA table_info(Orders)")]
        orders = database.execute("SELECT OrderDate, ShippedDate FROM Orders").fetchall()
    day = {"type": "timestamp", "format": "%Y-%m-%d %H:%M:%S.%g", "zone": "UTC"}
    fields = {"OrderID": "integer", "OrderDate": day, "ShippedDate": day | {"optional": True}}
    times = {"placed": {"at": "OrderDate"}, "shipped": {"at": "ShippedDate"}}
    source = {"table": "Orders", "entity": "OrderID", "calendar": "none", "fields": fields, "times": times}
    table = {
        "grain": "one order",
        "key": "OrderID",
        "sql": "SELECT OrderID, bool_or(type = 'shipped') AS shipped FROM log GROUP BY OrderID",
        "columns": {"OrderID": "integer", "shipped": "boolean"},
    }
    project = make_project(
        {"name": "northwind", "time_zone": "UTC", "daily_cutoff": "0:00", "scope": [], "tables": {"orders": table},
         "sources": {"log": source | {"drop": [name for name in columns if name not in fields]}}}
    )  # fmt: skip
    project.ingest(path)
    for cutoff in (sorted(orders, key=lambda order: order[0])[index][0][:10] for index in (100, 400, 800)):
        unshipped = sum(placed < cutoff and not (shipped and shipped < cutoff) for placed, shipped in orders)
        assert unshipped > 0
        assert at(project, cutoff, "SELECT count(*) FROM orders WHERE NOT shipped") == [[unshipped]]


def test_a_masked_value_is_stored_nowhere_but_still_matches(make_project):
    project = make_project(SHIPPING)
    project.ingest(write(project, "a.csv", HEADER + ROWS))
    key = (project.state / "mask.key").read_bytes()
    mask = hmac.digest(key, b"ann@example.org", "sha256")[:16].hex()
    assert at(project, "2025-01-06", "SELECT email FROM orders") == [[mask], [mask]]
    with refused("file_rejected") as caught:
        project.ingest(
            write(project, "bad.csv", HEADER + "x,bo@example.org,2025-01-01,,\n9,cy@example.org\n")
        )
    assert b"example.org" not in stored_bytes(project) + repr(caught.value.args).encode()


def test_another_mask_key_is_refused(make_project, monkeypatch):
    project = make_project(SHIPPING)
    project.ingest(write(project, "a.csv", HEADER + ROWS))
    key = (project.state / "mask.key").read_text()
    (project.state / "mask.key").unlink()
    more = write(project, "b.csv", HEADER + "4,ann@example.org,2025-01-07,,\n")
    with refused("wrong_mask_key", "STILLFRAME_MASK_KEY"):
        project.ingest(more)
    monkeypatch.setenv("STILLFRAME_MASK_KEY", key)
    assert project.ingest(more)[0].new_events == 1


MARKET = """
name: market
time_zone: UTC
daily_cutoff: 0:00
scope: [region]
sources:
  sold:
    files: sales*
    id: id
    time: sold_at
    entity: id
    calendar: none
    fields: {id: integer, sold_at: timestamp, seller: text}
  sellers:
    kind: dumps
    files: sellers*
    carry_forward_days: 31
    dated_by_name: true
    fields: {seller: text, region: text}
tables:
  sellers:
    grain: one seller
    source: sellers
    key: seller
    scope: {region: region}
    columns: {seller: text, region: text}
  sales:
    grain: one sale
    sql: SELECT id, seller FROM sold
    key: id
    references: {seller: {table: sellers, columns: seller}}
    scope: {region: {parent: seller}}
    columns: {id: integer, seller: text}
"""
NORTH = 'roles: {r: {tables: "*"}}\nusers: {owner: {role: r, grants: [{region: north}]}}'
SOLD = "SELECT id FROM sales ORDER BY 1"


@pytest.fixture
def market(make_project):
    project = make_project(MARKET, NORTH)
    sales = (
        "id,sold_at,seller\n1,2025-01-01T10:00:00Z,A\n2,2025-01-02T10:00:00Z,B\n3,2025-04-01T10:00:00Z,B\n"
    )
    project.ingest(write(project, "sales.csv", sales), sellers(project, "2025-01-01", "north", "south"))
    return project


def sellers(project, day, *regions):
    return write(
        project, f"sellers-{day}.csv", "seller,region\n" + "".join(map("{},{}\n".format, "AB", regions))
    )


def test_a_dump_is_carried_forward_for_its_stated_time_and_results_say_so(market):
    assert at(market, "2025-02-01", SOLD) == [[1]]
    result = market.query(SOLD, user="owner")
    assert [notice.code for notice in result.notices] == ["carried_forward"]
    assert result.completeness["sellers"].basis == "carried_forward"
    for cutoff in ("2025-02-02", "2024-12-31"):
        with refused("no_dump", "2025-01-01T00:00:00Z", "carry_forward_days"):
            market.build(cutoff)
    assert market.build("latest").manifest.snapshot == "market-20250201-utc-v1"


@pytest.mark.heavy
def test_a_later_dump_moves_scope_only_for_the_cutoffs_that_it_covers(market):
    market.ingest(sellers(market, "2025-02-01", "south", "north"))
    assert (at(market, "2025-01-20", SOLD), at(market, "2025-02-10", SOLD)) == ([[1]], [[2]])
    market.ingest(sellers(market, "2025-01-15", "north", "north"))
    assert [each.manifest.snapshot for each in market.build_stale()] == ["market-20250120-utc-v2"]
    assert at(market, "2025-01-20", SOLD) == [[1], [2]]
    market.retract_delivery("sellers-2025-01-15.csv", reason="a draft")
    assert at(market, "2025-01-20", SOLD) == [[1]]
    due = list(due_cutoffs(market.contract(), market.store.journal.history()))
    assert (str(due[0].date()), str(due[-1].date()), len(due)) == ("2025-01-01", "2025-03-04", 61)
    assert market.verify(rebuild=True).problems == []


def test_one_time_has_one_dump(market):
    assert market.ingest(sellers(market, "2025-01-01", "north", "south"))[0].status == "duplicate"
    other = sellers(market, "2025-01-01", "north", "north")
    with refused("file_rejected", "--replaces d2"):
        market.ingest(other)
    with refused("rejected_file"):
        market.build("2025-01-10")
    market.ingest(other, replaces="d2", reason="B moved")
    assert at(market, "2025-01-10", SOLD) == [[1], [2]]


def test_a_refused_dump_blocks_its_cutoffs_until_mended_and_needs_a_time(market):
    with refused("file_rejected", "missing_value"):
        market.ingest(sellers(market, "2025-01-15", "north", ""))
    market.ingest(sellers(market, "2025-02-01", "north", "south"))
    assert at(market, "2025-01-14", SOLD) == at(market, "2025-02-02", SOLD) == [[1]]
    with refused("rejected_file"):
        market.build("2025-01-15")
    edit(market, "dataset.yaml", "dated_by_name: true", "")
    with refused("no_dump_time", "--as-of"):
        market.ingest(mended := sellers(market, "mended", "north", "north"))
    market.ingest(mended, as_of="2025-01-15")
    assert at(market, "2025-01-15", SOLD) == [[1], [2]]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("shipped: {at", "sent: {at"),
        ("optional: [email]", "optional: [email, carrier]"),
        ("    calendar", "    key: [order_id, carrier]\n    calendar"),
    ],
)
def test_stored_events_do_not_follow_a_change_of_times(old, new, make_project):
    project = make_project(SHIPPING.replace("carrier: {type: text, optional: true}", "carrier: text"))
    project.ingest(write(project, "a.csv", HEADER + ROWS.splitlines()[0]))
    edit(project, "dataset.yaml", old, new)
    with refused("field_changed", "--reread"):
        project.build("2025-01-05")


def test_a_masked_value_in_the_wrong_column_is_not_kept_either(make_project):
    project = make_project(SHIPPING)
    with refused("file_rejected", "line 2") as caught:
        project.ingest(write(project, "bad.csv", HEADER + "1,,2025-01-01,bo@example.org,cy@example.org\n"))
    assert b"example.org" not in stored_bytes(project) + repr(caught.value.args).encode()


def test_a_later_mask_closes_the_table_in_old_snapshots(make_project):
    renamed = SHIPPING.replace("AS email", "AS contact").replace(
        "email: {type: text, null", "contact: {type: text, null"
    )
    project = make_project(renamed.replace("mask: true, ", ""))
    project.ingest(write(project, "a.csv", HEADER + ROWS))
    assert at(project, "2025-01-02", "SELECT * FROM orders") == [[1, "ann@example.org", None]]
    edit(project, "dataset.yaml", "email: {type: text,", "email: {type: text, mask: true,")
    assert project.query("SELECT * FROM orders", user="owner").error.code == "table_closed"


def test_a_corrected_scope_closes_old_snapshots_and_the_tables_below(market):
    market.build("2025-01-10")
    edit(market, "dataset.yaml", "scope: {region: region}", "scope: {region: seller}")
    assert [market.query(f"SELECT * FROM {name}", user="owner").outcome for name in ("sellers", "sales")] == [
        "denied"
    ] * 2


def test_a_retracted_dump_is_no_longer_the_default_answer(market):
    market.build("2025-01-10")
    market.ingest(sellers(market, "2025-03-01", "south", "north"))
    assert at(market, "2025-03-01", SOLD) == [[2]]
    market.retract_delivery("sellers-2025-03-01.csv", reason="another company's")
    assert (market.build_stale(), rows_of(market, SOLD)) == ([], [[1]])
