"""Rows too wide to sort in memory are stored whole, in small groups, and alike in any order."""

import pyarrow.parquet as pq

from snapshot_builder.ingest.databases import sorting
from tests.databases.originals import assert_same_answers, run_in_sqlite

ROWS = """
    CREATE TABLE t (n INT, mixed, body BLOB);
    WITH RECURSIVE c(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM c WHERE i < 299)
    INSERT INTO t SELECT nullif(i / 2, 0), CASE i / 2 % 4 WHEN 0 THEN 1 WHEN 1 THEN 1.0 WHEN 2 THEN 'é' END,
        zeroblob(iif(i < 20, 50000, 1))
    FROM c ORDER BY i {}
"""


def test_wide_rows_among_narrow_ones(start, tmp_path, monkeypatch):
    monkeypatch.setattr(sorting, "_MOST_WIDE_BYTES", 100_000)
    monkeypatch.setattr(sorting, "BATCH_BYTES", 100_000)
    stored, store = [], sorting.Objects.add_parquet

    def note(objects, draft, rows):
        with pq.ParquetFile(draft) as file:
            sizes = [file.read_row_group(group).nbytes for group in range(file.num_row_groups)]
        stored.append((draft.read_bytes(), max(sizes)))
        return store(objects, draft, rows)

    monkeypatch.setattr(sorting.Objects, "add_parquet", note)
    dumps = []
    for order in ("ASC", "DESC"):
        stored.clear()
        path = run_in_sqlite(tmp_path / f"{order}.sqlite", ROWS.format(order))
        project, _ = start(path)
        assert_same_answers(project, path, "SELECT n, mixed, length(body) FROM t")
        dumps.append(stored[0])
    assert dumps[0] == dumps[1]
    assert dumps[0][1] < 160_000
