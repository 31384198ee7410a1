"""In every snapshot, an erasure changes the person's values and nothing else, whichever way it gets there."""

import random
from itertools import count

import pytest

from snapshot_builder.history.erase.snapshots import Refolding
from tests.erasure.shop import assert_sound, in_state
from tests.projects import rows_of, write

CONTRACT = """
name: shop
time_zone: UTC
daily_cutoff: "00:00"
scope: [branch]
sources:
  events:
    id: id
    time: at
    entity: order_id
    calendar: none
    fields:
      {id: integer, at: timestamp, order_id: integer, branch: text, amount: integer,
       customer: {type: integer, optional: true}, note: {type: text, optional: true}}
tables:
  orders:
    grain: one order
    key: order_id
    scope: {branch: branch}
    sql: >
      SELECT order_id, max(branch) AS branch, sum(amount)::BIGINT AS amount, upper(arg_max(note, id)) AS note
      FROM events GROUP BY order_id
    columns: {order_id: integer, branch: text, amount: integer, note: {type: text, nullable: true}}
subjects: {customer: {events: {id: customer, personal: note}}}
"""
ORDERS, DAYS = 60, 5


def expected(events, cutoff_day, erased_orders):
    orders = {}
    for _, day, order, amount, _, note in sorted(events):
        if day < cutoff_day:
            total, last = orders.get(order, (0, None))
            orders[order] = (
                total + amount,
                (note and ("ERASED" if order in erased_orders else note.upper())) or last,
            )
    return [[order, *values] for order, values in sorted(orders.items())]


@pytest.mark.heavy
@pytest.mark.parametrize("seed", range(2))
def test_only_the_persons_values_change(make_project, monkeypatch, seed):
    draw, project = random.Random(seed), make_project(CONTRACT)
    owners = {order: draw.randrange(6) for order in range(ORDERS)}
    theirs = {order for order, owner in owners.items() if owner in (0, 1)}
    events, built, files = [], {}, count()

    def deliver(places):
        new = [
            (id, day, order, draw.randrange(99), owners[order] if names else "",
             draw.choice(["", f"{'canary' if order in theirs else 'stays'}-{id}"]))
            for id, (day, order, names) in enumerate(places, 1000 * next(files))
        ]  # fmt: skip
        lines = (f"{id},2025-03-0{d}T10:00:00Z,{o},B{o % 3},{a},{c},{n}\n" for id, d, o, a, c, n in new)
        text = "id,at,order_id,branch,amount,customer,note\n" + "".join(lines)
        project.ingest(write(project, f"{next(files)}.csv", text), complete_through="2025-03-09")
        events.extend(new)

    deliver([(1, order, True) for order in range(ORDERS)])
    for _ in range(6):
        day = draw.randrange(2, DAYS + 2)
        built[project.build(f"2025-03-0{day}").manifest.snapshot] = list(events), day
        deliver([(draw.randrange(1, day), draw.randrange(ORDERS), False) for _ in range(8)])
        taken_back = draw.choice(events[ORDERS:])
        project.retract(taken_back[0], reason="wrong")
        events.remove(taken_back)
    pruned = project.prune(apply=True, keep_cutoffs=2).pruned if seed else []
    refolded, refold = [], Refolding._refolded
    monkeypatch.setattr(Refolding, "_refolded", lambda *a: refolded.append(a[1].snapshot) or refold(*a))
    project.erase("customer", 0, 1, reason="asked", apply=True)
    assert sorted(refolded) == sorted(pruned)
    sql = "SELECT order_id, amount, iif(note LIKE 'erased-%', 'ERASED', note) FROM orders ORDER BY 1"
    for name, (then, day) in built.items():
        project.restore(name)
        assert rows_of(project, sql, snapshot=name) == expected(then, day, theirs)
    assert in_state(project, ["canary"]) == []
    assert_sound(project)
