import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from snapshot_builder.build import layers, touched
from tests import reference
from tests.projects import HEADER, as_csv, new_orders, write

FIELDS = HEADER.split(",")
FEW = settings(max_examples=settings().max_examples // 8)


@pytest.fixture(autouse=True, scope="module")
def _tiny_parts_and_always_incremental():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layers, "PART_ROWS", 7)
        patch.setattr(layers, "GROUP_ROWS", 3)
        patch.setattr(touched, "MOST_CHANGED", 100)
        yield


def check(project, events, hours):
    manifest = project.build(reference.at(hours)).manifest
    expected = reference.fold(events, reference.at(hours))
    assert reference.snapshot_rows(project, manifest.snapshot) == expected
    assert list(manifest.row_counts.values()) == list(map(len, expected))
    return manifest


@pytest.mark.heavy
@FEW
@given(st.randoms(use_true_random=True))
def test_random_streams_in_random_files_equal_a_plain_fold(random):
    events = [event for group in reference.random_orders(random, 12) for event in group]
    shuffled = events + random.sample(events, len(events) // 4)
    random.shuffle(shuffled)
    with tempfile.TemporaryDirectory() as folder, new_orders(Path(folder, "orders")) as project:
        files = [
            write(project, f"{n}.csv", as_csv(shuffled[n::5], FIELDS)) for n in random.sample(range(5), 5)
        ]
        project.ingest(*files[:3])
        project.ingest(*files[3:], complete_through=reference.at(100))
        for hours in random.sample(range(65), 2):
            check(project, events, hours)


@pytest.mark.heavy
@FEW
@given(st.randoms(use_true_random=True))
def test_builds_on_earlier_snapshots_equal_a_plain_fold(random):
    groups = reference.random_orders(random, 24)
    due = {}
    for group in groups:
        order = (group[0]["tenant_id"], group[0]["order_id"])
        due.setdefault(order, random.choice([0, 0, 0, 1, 2, 3]))
    rounds = [
        random.randint(first := due[g[0]["tenant_id"], g[0]["order_id"]], first if len(g) > 1 else 3)
        for g in groups
    ]
    delivered, snapshots = [], []
    with tempfile.TemporaryDirectory() as folder, new_orders(Path(folder, "orders")) as project:
        for number in range(4):
            batch = [
                event for group, when in zip(groups, rounds, strict=True) if when == number for event in group
            ]
            project.ingest(
                write(project, f"{number}.csv", as_csv(batch, FIELDS)), complete_through=reference.at(100)
            )
            delivered += batch
            if wrong := [event for event in delivered if event["type"] not in ("order_placed", "line_added")]:
                event = random.choice(wrong)
                project.retract(event["event_id"], reason="wrong")
                delivered.remove(event)
            hours = random.choice([25, 30, 30, 45, 61])
            snapshots.append(
                (check(project, delivered, hours).snapshot, reference.fold(delivered, reference.at(hours)))
            )
        for name, expected in snapshots:
            assert reference.snapshot_rows(project, name) == expected
