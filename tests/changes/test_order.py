"""Which of a row's messages is its last. Each history has a key of its own, so that they share a project."""

import pytest

from tests.changes.logs import UNAVAILABLE, change, contract, deliver, replayed
from tests.projects import refused


def of_row(key, op, ms, lsn, q=None, sent=None, **more):
    row = {"id": key, "q": q}
    return change(op, ms, lsn, *((None, row) if op == "d" else (row, None)), sent=sent, **more)


def in_binlog(key, op, q, row=0, sent=None, ms=0, pos=50):
    return of_row(key, op, ms, None, q, sent, file="bin.000001", pos=pos, row=row, server_id=1)


@pytest.fixture
def shop(make_project):
    return make_project(contract(q="integer"))


@pytest.mark.parametrize("has_send_times", [True, False])
def test_changes_that_are_sent_after_a_read_outrank_it(has_send_times, shop):
    log = [
        of_row(1, "r", 0, 500, 10, 1, snapshot="first"),
        of_row(2, "r", 0, 500, 20, 2, snapshot="last"),
        # A transaction that was open during the snapshot.
        of_row(1, "u", 5000, 420, 11, 5001),
        of_row(2, "d", 5000, 450, sent=5002),
        # A connector that lags.
        of_row(3, "r", 65_000, None, 100, 65_000, snapshot="incremental"),
        of_row(4, "r", 65_000, None, 5, 65_000, snapshot="incremental"),
        of_row(3, "u", 62_000, 600, 200, 65_010),
        of_row(4, "d", 63_000, 610, sent=65_011),
        # A read that repairs a row.
        of_row(5, "c", 64_000, 620, 1, 65_012),
        of_row(5, "r", 66_000, None, 2, 66_000, snapshot="incremental"),
    ]
    if not has_send_times:
        log = [{name: part for name, part in each.items() if name != "ts_ms"} for each in log]
    assert replayed(deliver(shop, a=log)) == {1: [11], 3: [200], 5: [2]}


def test_no_single_faulty_witness_decides(shop):
    log = [
        # The database's clock was set back.
        *(of_row(1, "u", 5000, 10, 1, 5000), of_row(1, "u", 4000, 20, 2, 5100)),
        # The connector's was.
        *(of_row(2, "u", 4000, 10, 1, 9000), of_row(2, "u", 5000, 20, 2, 6000)),
        # The log started again ten minutes later.
        *(of_row(3, "u", 0, 900, 1, 1), of_row(3, "u", 600_000, 20, 2, 600_001)),
        # An insert was logged, and then waited for the transaction that deleted its key.
        *(of_row(4, "c", 10, 10, 1, 20), of_row(4, "d", 10, 30, sent=21), of_row(4, "c", 10, 20, 2, 22)),
        # After a restart, only the first of two changes has come again so far.
        *(of_row(5, "u", 0, 10, 1, 1), of_row(5, "u", 0, 20, 2, 2), of_row(5, "u", 0, 10, 1, 9000)),
    ]
    assert replayed(deliver(shop, a=log[::-1])) == {key: [2] for key in range(1, 6)}


def test_the_statements_of_a_compressed_transaction_apply_as_they_were_sent(shop):
    first = [
        *(in_binlog(1, "c", 1), in_binlog(1, "u", 2)),
        *(in_binlog(2, "c", 1, row=1, sent=5), in_binlog(2, "u", 2, sent=5)),
        *(in_binlog(3, "u", 2, sent=5), in_binlog(3, "u", 1, sent=5), in_binlog(3, "u", 2, sent=5)),
        in_binlog(4, "c", 1, row=1, sent=5),
    ]
    project = deliver(shop, a=[in_binlog(4, "u", 2, sent=6)], b=first, overlapping=first[:5])
    assert replayed(project) == {key: [2] for key in range(1, 5)}


@pytest.mark.parametrize(
    ("one", "other", "reason"),
    [
        (of_row(7, "u", 0, 10, 1), of_row(7, "r", 5, None, 2, snapshot="incremental"), "no send time"),
        (in_binlog(7, "c", 1, row=1, sent=5), in_binlog(7, "u", 2, sent=5), "in one file"),
        (of_row(7, "u", 5000, 10, 1, 5000), of_row(7, "u", 4000, 20, 2, 4000), "opposite orders"),
    ],
)
def test_an_order_that_nothing_settles_is_refused(one, other, reason, shop):
    with refused("unclear_order", "the row 7", reason, "line 1 of a.jsonl", "line 1 of b.jsonl"):
        replayed(deliver(shop, a=[one], b=[other]))


def test_an_order_that_makes_no_difference_is_not_refused(make_project):
    project = make_project(contract(note="text", q="integer"))
    update = change("u", 0, 10, {"id": 1, "note": UNAVAILABLE, "q": 1})
    read = change("r", 5, None, {"id": 1, "note": "long", "q": 1}, snapshot="incremental")
    assert replayed(deliver(project, a=[update], b=[read])) == {1: ["long", 1]}


def test_a_retracted_change_stays_out_when_it_is_sent_again(shop):
    deliver(shop, a=[of_row(1, "c", 0, 10, 1, 1), of_row(1, "u", 5, 20, 2, 6)])
    (delivery,) = shop.store.journal.history().deliveries.values()
    shop.retract(delivery.id_range[1], reason="a test in production")
    assert replayed(deliver(shop, b=[of_row(1, "u", 5, 20, 2, 9000)])) == {1: [1]}
