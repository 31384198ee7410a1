"""A fold in shards gives what a fold in one piece gives: the same rows, refusals and waivers."""

import random
from pathlib import Path

import pytest

from snapshot_builder.build import fold, shards
from snapshot_builder.spec.manifest import StoredFile
from tests import reference
from tests.projects import CUTOFF, EVENTS, HEADER, as_csv, edit, events_file, refused, write

OVERSHIPPED = {"O101": 1, "O102": 1, "O104": 1}


@pytest.fixture
def in_shards(monkeypatch):
    """Make shards of a few events, and list how many each fold had."""
    counts, run = [], fold.fold_shards

    def turn_on(rows=5):
        monkeypatch.setattr(shards, "FEWEST_SHARDS", 2)
        monkeypatch.setattr(shards, "SHARD_ROWS", rows)
        monkeypatch.setattr(fold, "fold_shards", lambda *a, **k: counts.append(a[3]) or run(*a, **k))
        return counts

    return turn_on


@pytest.mark.heavy
@pytest.mark.parametrize(("seed", "rows"), [(1, 70), (2, 25), (3, 9)])
def test_rows_do_not_depend_on_the_number_of_shards(orders, in_shards, seed, rows):
    counts, draw = in_shards(rows), random.Random(seed)
    events = [event for group in reference.random_orders(draw, 30) for event in group]
    delivered = events + draw.sample(events, 20)
    draw.shuffle(delivered)
    files = [write(orders, f"{n}.csv", as_csv(delivered[n::3], HEADER.split(","))) for n in range(3)]
    orders.ingest(*files, complete_through=reference.at(100))
    manifest = orders.build(reference.at(40)).manifest

    expected = reference.fold(events, reference.at(40))
    assert reference.snapshot_rows(orders, manifest.snapshot) == expected
    assert list(manifest.row_counts.values()) == list(map(len, expected))
    assert counts[0] > 1


def overship(project):
    lines = [
        f"X{order},line_shipped,2026-09-07T23:00:00Z,T1,{order},,,,{line},,,99"
        for order, line in OVERSHIPPED.items()
    ]
    project.ingest(EVENTS, events_file(project, "extra.csv", *lines))


def refusal_of(project, code):
    with refused(code) as caught:
        project.build(CUTOFF)
    files = sorted((project.state / "offending").glob("*/*.csv"))
    return caught.value.message, caught.value.details, [Path.read_text(path) for path in files]


def test_offenders_from_all_shards_are_reported_with_their_exact_values(orders, in_shards):
    overship(orders)
    edit(
        orders,
        "rules/order_equals_its_lines.sql",
        "sum(ordered_qty::HUGEINT",
        "sum(1 + (1::HUGEINT << 70) * ordered_qty",
    )
    whole = refusal_of(orders, "rules_failed")
    counts = in_shards()
    assert refusal_of(orders, "rules_failed") == whole
    assert "shipped_within_ordered (3 rows)" in whole[0]
    assert counts


def test_sql_that_fails_on_a_value_is_reported_as_in_one_piece(orders, in_shards):
    orders.ingest(EVENTS)
    edit(
        orders,
        "tables/order_lines.sql",
        "    added.unit_price_cents",
        "added.unit_price_cents::HUGEINT << 62 AS unit_price_cents",
    )
    whole = refusal_of(orders, "rules_failed")
    counts = in_shards()
    assert refusal_of(orders, "rules_failed") == whole
    assert counts


@pytest.mark.heavy
def test_waivers_hold_across_shards(orders, in_shards):
    counts = in_shards()
    overship(orders)
    refusal_of(orders, "rules_failed")
    for order, line in OVERSHIPPED.items():
        orders.waive(
            "shipped_within_ordered", {"tenant_id": "T1", "order_id": order, "line_id": line}, reason="true"
        )
    waived = orders.build(CUTOFF).manifest.waived
    assert [row.key["order_id"] for row in waived] == list(OVERSHIPPED)
    assert all(row.scopes for row in waived)
    assert counts


@pytest.mark.parametrize(
    ("rows", "mib", "expected"),
    [(0, 0, 1), (11_000_000, 170, 1), (60_000_000, 900, 100), (1_000_000, 2400, 100), (10**10, 10**5, 1024)],
)
def test_shards_are_sized_by_rows_and_by_bytes(rows, mib, expected):
    assert shards.shard_count([StoredFile(sha256="", rows=rows, size_bytes=mib * 2**20)]) == expected
