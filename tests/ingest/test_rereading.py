"""Reading stored cells under an edited contract gives what the file itself would, or is refused as it would be."""

import json
import random
from datetime import UTC, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from snapshot_builder.engine.database import connect
from snapshot_builder.engine.event_log import EventLog, counted_rows
from stillframe import StillframeError
from tests.projects import as_csv, new_project, write

NAIVE, AWARE = datetime(2025, 1, 2, 3, 4, 5), datetime(2025, 1, 2, 3, 4, 5, tzinfo=UTC)  # noqa: DTZ001
TEXTS = [{"type": "text"}, {"type": "text", "trim": False}, {"type": "text", "nulls": ["7", "1"]}]
NUMBERS = [
    {"type": "integer"},
    {"type": "integer", "scale": 2},
    {"type": "integer", "nulls": ["7", "007"]},
    {"type": "decimal", "scale": 3},
    {"type": "real"},
]
TIMES = [
    {"type": "timestamp"},
    {"type": "timestamp", "format": "iso8601", "zone": "UTC"},
    {"type": "timestamp", "format": "iso8601", "zone": "Asia/Tokyo"},
]
READINGS = {
    "at": TIMES[1:],
    "seen": [*TIMES, *TEXTS],
    "number": [*NUMBERS, *TEXTS],
    "flag": [{"type": "boolean"}, NUMBERS[0], *TEXTS],
}
# Several spellings of one value, of which only one is how the value prints.
SPELLINGS = {
    "at": ["2025-01-02T03:04:05Z", "2025-01-02T03:04:05+02:00"],
    "seen": ["2025-01-02T03:04:05Z", "2025-01-02T03:04:05.000Z", "2025-01-02T03:04:05+00:00", ""],
    "number": ["7", "007", " 7", "+7", "7.0", "-0", "0", "", " "],
    "flag": ["true", "TRUE", "1", "0", "no", ""],
}
TYPED = {
    "at": [NAIVE, AWARE],
    "seen": [NAIVE, AWARE],
    "number": [7, 7.0, 2.5, Decimal("7.50")],
    "flag": [True, 1],
}


def spelt(rng, form):
    """Rows in which a column has texts, or values of one of the format's own types."""
    columns = {"id": list("abcd")}
    for name, texts in SPELLINGS.items():
        own = [
            value
            for value in TYPED[name]
            if form == "parquet"
            or (form == "xlsx" and value is not AWARE)
            or (form in ("jsonl", "changes") and isinstance(value, int | float))
        ]
        pool = [rng.choice(own)] if own and rng.random() < 0.6 else rng.sample(texts, 2)
        columns[name] = rng.choices(pool, k=4)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def save(project, form, rows):
    path = project.folder / f"a.{({'times': 'csv', 'changes': 'jsonl'}).get(form, form)}"
    if form == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif form == "xlsx":
        book = openpyxl.Workbook()
        for row in [list(rows[0]), *(list(each.values()) for each in rows)]:
            book.active.append(row)
        book.save(path)
    elif path.suffix == ".csv":
        write(project, path.name, as_csv(rows, list(rows[0])))
    else:
        messages = ({"op": "c", "source": {"ts_ms": 9, "lsn": n}, "after": row} for n, row in enumerate(rows))
        write(project, path.name, "\n".join(map(json.dumps, messages if form == "changes" else rows)))
    return path


def contract_for(form, readings):
    fields = {"id": "text"} | {name: each | {"optional": name != "at"} for name, each in readings.items()}
    source = {
        "times": {"entity": "id", "times": {"made": {"at": "at", "optional": ["seen", "number", "flag"]}}},
        "changes": {"kind": "changes", "entity": "id"},
    }.get(form, {"time": "at", "id": "id"})
    return {
        "name": "m",
        "time_zone": "UTC",
        "daily_cutoff": "0:00",
        "scope": [],
        "sources": {"log": source | {"calendar": "none", "fields": fields}},
        "tables": {"t": {"grain": "one row", "sql": "SELECT id FROM log", "columns": {"id": "text"}}},
    }


def events_after(project, *files, **options):
    """Return the events that count, or None if the ingest is refused."""
    try:
        project.ingest(*files, **options)
    except StillframeError as error:
        if error.code not in ("file_rejected", "field_changed"):
            raise
        return None
    log = EventLog(project.store, project.contract(), "log")
    rows = log.select(list(map(counted_rows, project.store.journal.history().deliveries_of("log"))))
    with connect(project.folder) as database:
        return database.execute(f"FROM ({rows}) ORDER BY id").fetchall()


@pytest.mark.parametrize(
    ("form", "seeds"),
    [
        ("csv", 1),
        *(
            pytest.param(form, 4, marks=pytest.mark.heavy)
            for form in ("csv", "jsonl", "parquet", "xlsx", "times", "changes")
        ),
    ],
)
def test_stored_cells_read_as_their_file_does(form, seeds, tmp_path):
    compared = 0
    for seed in range(seeds):
        rng = random.Random(f"{form} {seed}")
        rows, kept = spelt(rng, form), None
        readings = {"at": TIMES[1], "seen": TIMES[1], "number": NUMBERS[4], "flag": READINGS["flag"][0]}
        for step in range(5):
            name = rng.choice(list(READINGS))
            edited = readings | {
                each: rng.choice(READINGS[each]) for each in (READINGS if not step else [name])
            }
            with new_project(tmp_path / f"{seed}-{step}", contract_for(form, edited)) as fresh:
                expected = events_after(fresh, path := save(fresh, form, rows))
                path.unlink()
                if kept:
                    write(kept, "dataset.yaml", yaml.safe_dump(contract_for(form, edited), sort_keys=False))
                    assert events_after(kept, reread=True, reason="r") == expected, (rows, edited)
                    compared += bool(expected)
                if expected:
                    readings, kept = edited, kept or fresh
    assert compared
