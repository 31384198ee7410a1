"""The benchmarks' generator makes data that the example's contract accepts. Nothing here is timed."""

import csv

import pytest

from benchmarks import generate
from snapshot_builder.build import touched
from snapshot_builder.ingest.parse import parser
from tests import reference


@pytest.mark.heavy
@pytest.mark.parametrize("opaque_ids", [False, True])
def test_generated_days_build_one_after_another_to_the_plain_fold(opaque_ids, orders, tmp_path, monkeypatch):
    monkeypatch.setattr(generate, "DAYS", 6)
    monkeypatch.setattr(touched, "MOST_CHANGED", 100)
    monkeypatch.setattr(parser, "_FEWEST_ROWS_PER_GROUP", 1)
    files = generate.generate(tmp_path / "events", 3000, seed=2, opaque_ids=opaque_ids)
    for batch in (files[:4], files[4:5], files[5:]):
        orders.ingest(*batch)
        manifest = orders.build(batch[-1].stem).manifest
    events = [event for file in files for event in csv.DictReader(file.read_text().splitlines())]
    assert reference.snapshot_rows(orders, manifest.snapshot) == reference.fold(
        events, "2025-01-06T01:00:00Z"
    )
