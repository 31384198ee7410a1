"""Readers yield the same cells under any field settings, so that stored cells can be parsed again."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from snapshot_builder.ingest.parse.field_checks import check_batch
from snapshot_builder.ingest.readers.formats import reader_for
from snapshot_builder.spec.sources import UNAVAILABLE, Source
from tests.formats.reading import saved
from tests.formats.test_edges import as_workbook
from tests.formats.test_same_events import FIELDS, as_json_lines, as_parquet, as_sqlite
from tests.projects import EVENTS

SETTINGS = [
    "text",
    {"type": "integer", "scale": 2, "decimal_mark": ",", "nulls": ["1"], "optional": True},
    {"type": "timestamp", "format": "epoch_s", "zone": "Asia/Tokyo"},
]
NOW = datetime.now(UTC)


def batches(path, **settings):
    return list(reader_for(path)(path, Source(**settings)))


def as_changes(path, rows):
    messages = ({"op": "u", "source": {"ts_ms": 1, "lsn": n}, "after": row} for n, row in enumerate(rows))
    path.write_text("\n".join(map(json.dumps, messages)))


@pytest.mark.parametrize(
    ("name", "save", "settings"),
    [
        ("a.csv", lambda path: path.write_text(EVENTS.read_text()), {}),
        ("a.xlsx", lambda path: as_workbook(path.parent, EVENTS.read_text()), {}),
        ("a.jsonl", as_json_lines, {}),
        ("a.parquet", as_parquet, {}),
        ("a.db", as_sqlite, {}),
        (
            "a.log",
            lambda path: as_changes(path, [dict(zip(FIELDS, [1, "AOs=", 2.5, ""] * 3, strict=True))]),
            {"kind": "changes", "entity": FIELDS[0]},
        ),
    ],
)
def test_cells_do_not_depend_on_how_fields_are_read(name, save, settings, tmp_path):
    save(path := tmp_path / name)
    first, *others = (
        batches(path, fields=dict.fromkeys(FIELDS[:-1], each), drop=FIELDS[-1], **settings)
        for each in SETTINGS
    )
    assert others == [first, first]
    assert (first[0].headers, first[0].dropped) == ({name: name for name in FIELDS[:-1]}, (FIELDS[-1],))


def test_a_file_without_rows_still_says_which_columns_it_has(tmp_path):
    pq.write_table(
        pa.table({"A": pa.array([], pa.int64()), "x": pa.array([], pa.int64())}), tmp_path / "a.parquet"
    )
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        database.execute("CREATE TABLE t (A, x)")
    settings = {"fields": {"a": "integer", "b": "integer"}, "drop": "x"}
    for path in (
        saved(tmp_path, "A,x"),
        as_workbook(tmp_path, "A,x"),
        tmp_path / "a.parquet",
        tmp_path / "a.db",
    ):
        (batch,) = batches(path, **settings)
        assert (len(batch.lines), batch.headers, batch.dropped) == (0, {"a": "A"}, ("x",))
        ((name, breach),) = check_batch(batch, Source(**settings), NOW).breaches
        assert (name, breach.rule) == ("b", "missing_column")


def test_an_unavailable_value_follows_its_column_to_a_renamed_field(tmp_path):
    as_changes(path := tmp_path / "a.jsonl", [{"id": 1, "note": "__debezium_unavailable_value"}])
    (batch,) = batches(path, kind="changes", entity="id", fields={"id": "integer", "note": "text"})
    renamed = Source(
        kind="changes", entity="id", fields={"id": "integer", "memo": {"type": "text", "header": "note"}}
    )
    values, breaches = check_batch(batch, renamed.as_read, NOW)
    assert (values[UNAVAILABLE].to_pylist(), breaches) == (['["memo"]'], [])
