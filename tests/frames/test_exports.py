import csv
import hashlib
import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal
from functools import partial

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from query_runtime.audit.digest import RowDigest, result_digest
from query_runtime.frames.arrays import stored
from query_runtime.results import ResultColumn
from stillframe.exports import csv_file, export
from stillframe.exports.spool import Spool
from tests.frames.sales import BIG, COLUMNS, CUTOFF, counting
from tests.projects import FIRST_ANSWER, WINDOW, refused
from tests.servers import serving

ALL = "SELECT * FROM sales ORDER BY id"
# Wide enough for a few chunks.
MANY = 3000
WIDE = "i, printf('%01000d', i) AS padded"
COVERAGE = ["_stillframe_snapshot", "_stillframe_cutoff", "_stillframe_notices"]
# Ordinary rules refuse this on the data, but only its last rows show why.
FANS_OUT = f"""
    WITH n AS ({counting(150)})
    SELECT n.i, (SELECT sum(s.qty) FROM sales AS s JOIN sales AS t ON t.shop = s.shop WHERE n.i > 140) FROM n"""


def test_parquet_has_true_types_and_the_rest_of_the_result(shop, tmp_path):
    result = shop.export(ALL, user="owner", out=tmp_path / "out.parquet")
    table = pq.read_table(tmp_path / "out.parquet")
    assert table.to_pydict() == COLUMNS
    assert table.schema.types == shop.query(ALL, user="owner").to_arrow().schema.types
    assert json.loads(table.schema.metadata[b"stillframe"]) == result.model_dump(
        mode="json", exclude={"rows"}
    )


def test_csv_opens_with_every_default_reader_and_names_its_snapshot(shop, tmp_path):
    result = shop.export(ALL, user="owner", out=(out := tmp_path / "out.csv"))
    with duckdb.connect() as database:
        frames = [pd.read_csv(out), pl.read_csv(out), pl.DataFrame(database.read_csv(str(out)))]
    for frame in frames:
        assert list(frame.columns) == [*COLUMNS, *COVERAGE]
        assert list(frame["note"])[:2] == ["'=1+1", COLUMNS["note"][1]]
        assert list(frame["_stillframe_snapshot"]) == [result.snapshot] * 3
    sidecar = json.loads((tmp_path / "out.csv.stillframe.json").read_text())
    assert (sidecar["cutoff"], sidecar["sha256"]) == (CUTOFF, hashlib.sha256(out.read_bytes()).hexdigest())


def test_csv_keeps_values_apart_and_holds_no_formula(shop, tmp_path):
    sql = f"""SELECT {BIG} AS a, NULL AS a, '' AS _stillframe_cutoff, '=1+1' AS "@b", -2.5e-9 AS c, -1e999 AS d,
                     x'00' AS e, 1 AS f
              UNION ALL SELECT -1, NULL, 'é,"', ' +cmd()', 0.5, 1.0, x'ff', '-1'"""
    export(result := shop.query(sql, user="owner"), tmp_path / "out.csv")
    end = f',"{result.snapshot}","{CUTOFF}",'
    assert (tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines() == [
        '''"a","a_2","_stillframe_cutoff_2","'@b","c","d","e","f","''' + '","'.join(COVERAGE) + '"',
        f"""{BIG},,"","'=1+1",-2.5e-09,"'-inf","x'00'",1{end}""",
        f'''-1,,"é,""","' +cmd()",0.5,1.0,"x'ff'","-1"{end}''',
    ]


SPACES = [each for each in map(chr, range(0x3001)) if each.isspace()]
TEXTS = st.text(st.sampled_from([*SPACES, *"=+-@＝1.e\"',a\0"]), max_size=4)  # noqa: RUF001
VALUES = [st.integers(-(2**63), 2**63 - 1), st.floats(allow_nan=False), TEXTS, st.binary(max_size=2)]
CELLS = st.one_of(*(st.lists(st.none() | each, min_size=1) for each in (*VALUES, st.one_of(VALUES))))


@pytest.mark.heavy
@given(CELLS)
def test_whole_arrays_are_spelt_as_single_cells_are(values):
    for some in (values, [f"{space}=1" for space in SPACES]):
        spelt = csv_file._cells(stored(some, ResultColumn(name="c"))).fill_null("")
        assert spelt.to_pylist() == list(map(csv_file.cell, some))


@pytest.mark.parametrize("scale", [0, 6, 7, 15])
def test_a_small_decimal_has_no_exponent(scale):
    values = [Decimal(units).scaleb(-scale) for units in (0, 1, -1)]
    spelt = csv_file._cells(stored(values, ResultColumn(name="c", type="decimal", scale=scale)))
    assert spelt.to_pylist() == [f"{each:f}" for each in values]


@given(st.lists(st.lists(st.lists(st.one_of(VALUES), min_size=1, max_size=2), max_size=4)), st.booleans())
def test_the_digest_of_chunks_is_that_of_all_rows(chunks, ordered):
    with closing(RowDigest(None, run_bytes=200)) as digest:
        for rows in chunks:
            digest.add(rows, ordered=ordered)
        whole = [row for rows in chunks for row in rows]
        assert digest.hexdigest(ordered=ordered) == result_digest(whole, ordered=ordered)


def test_an_export_passes_the_row_limit_has_one_record_and_replays(shop, cli, tmp_path):
    before = len(list(shop.audit_records(user="a")))
    status, reply = cli(shop, "query", counting(MANY, WIDE), "--as", "a", "--out", tmp_path / "out.parquet")
    rows = [[i, f"{i:01000}"] for i in range(1, MANY + 1)]
    assert (status, reply["row_count"]) == (0, MANY)
    assert [list(row.values()) for row in pq.read_table(tmp_path / "out.parquet").to_pylist()] == rows
    record, *earlier = shop.audit_records(user="a")
    assert (len(earlier), record.row_count) == (before, MANY)
    assert record.result_digest == result_digest(rows, ordered=False)
    replay = shop.replay(record.query_id, user="owner")
    assert (replay.outcome, replay.matches, replay.rows) == ("ok", True, None)
    assert shop.replay(replay.query_id, user="owner").matches


def test_a_small_export_replays_as_a_query_does(shop):
    exported = shop.export(ALL, user="a")
    assert shop.replay(exported.query_id, user="a").rows == shop.query(ALL, user="a").rows
    earlier = shop.query(ALL, user="a", cutoff="2026-03-03").snapshot
    assert not shop.replay(exported.query_id, user="a", snapshot=earlier).matches


def test_a_type_that_changes_in_a_late_chunk_changes_the_column(shop):
    late = (
        f"{WIDE}, iif(i < {MANY}, NULL, 'x') AS a, iif(i < {MANY}, 1, 0.5) AS b, iif(i < {MANY}, 1, 'x') AS c"
    )
    exported = shop.export(counting(MANY, late), user="owner")
    assert exported.to_reader().read_next_batch().num_rows < MANY
    assert pa.table(exported).schema.types[2:4] == [pa.string(), pa.float64()]
    frame = exported.to_pandas()
    assert (list(frame["b"])[-2:], list(frame["c"])[-2:]) == ([1, 0.5], [1, "x"])


def test_a_series_names_each_rows_own_snapshot(shop, tmp_path):
    asked = {"user": "owner", "cutoffs": ["2026-03-03", CUTOFF]}
    exported, shown = shop.export(ALL, out=tmp_path / "out.csv", **asked), shop.query(ALL, **asked)
    first, last = (each["snapshot"] for each in shown.snapshots)
    assert list(pd.read_csv(tmp_path / "out.csv")["_stillframe_snapshot"]) == [first] * 2 + [last] * 3
    assert exported.to_arrow().equals(shown.to_arrow())
    assert len({shop.audit.find(each.query_id).result_digest for each in (exported, shown)}) == 1
    assert shop.replay(exported.query_id, user="owner").matches
    assert shop.export(ALL, max_rows=4, **asked).error.code == "export_limit"
    assert shop.export(ALL, max_rows=5, **asked).row_count == 5


def test_an_attached_snapshot_is_named_too(shop, tmp_path):
    sql, out = "SELECT id FROM previous.sales", tmp_path / "out.csv"
    shop.export(sql, user="owner", attach={"previous": "2026-03-03"}, out=out)
    assert list(pd.read_csv(out)["_stillframe_previous_cutoff"]) == ["2026-03-03T00:00:00Z"] * 2


@pytest.mark.parametrize(
    ("sql", "options", "code"),
    [
        (counting(MANY, WIDE), {"max_rows": MANY - 1}, "export_limit"),
        (counting(20, "printf('%01000000d', i)"), {}, "export_limit"),
        (counting(MANY, f"{WIDE}, iif(i < {MANY}, 1, i * {2**62})"), {}, "integer_overflow"),
        (counting(10**12, "count(*)"), {"timeout": 0.1}, "timeout"),
        (FANS_OUT, {}, "fan_out"),
    ],
)
def test_a_failure_midway_leaves_the_old_file_and_gives_no_rows(shop, tmp_path, sql, options, code):
    (out := tmp_path / "out.csv").write_text("old")
    result = shop.export(sql, user="owner", out=out, **options)
    assert (result.error.code, shop.audit.find(result.query_id).result_digest) == (code, None)
    assert (list(tmp_path.iterdir()), out.read_text()) == ([out], "old")
    with refused(code):
        result.to_arrow()
    assert shop.query("SELECT 7", user="owner").rows == [[7]]


@pytest.mark.heavy
def test_long_exports_leave_workers_for_other_requests(shop):
    entered, go_on = threading.Semaphore(0), threading.Event()

    class Slow:
        def add(self, *_):
            entered.release()
            go_on.wait(20)

    with ThreadPoolExecutor(4) as pool:
        run = partial(shop.gateway().export, "owner", {}, Slow(), sql="SELECT 1", as_owner=True)
        running = [pool.submit(run) for _ in range(4)]
        try:
            assert [entered.acquire(timeout=seconds) for seconds in (20, 20, 1)] == [True, True, False]
            assert shop.query("SELECT 7", user="owner").rows == [[7]]
        finally:
            go_on.set()
    assert [each.result().row_count for each in running] == [1] * 4


def test_a_full_disk_is_named(shop, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Spool, "_write", full)
    assert "No space left" in shop.export(ALL, user="owner").error.message


def test_only_a_whole_result_is_written(shop, tmp_path):
    with refused("cut_short"):
        export(shop.query(counting(101), user="owner"), tmp_path / "out.csv")
    with refused("unknown_format"):
        shop.export(ALL, user="owner", out=tmp_path / "out.xls")
    assert not list(tmp_path.iterdir())


@pytest.mark.heavy
def test_over_http_only_a_role_with_export_rows_passes_the_row_limit(shop):
    with serving(shop) as server:
        owner, bulk = server.calls_as("owner"), server.calls_as("bulk")

        def rows(answer):
            assert int(answer.headers["Content-Length"]) == len(answer.content)
            return len(list(csv.reader(io.StringIO(answer.content.decode())))) - 1

        for call, most in ((owner, 100), (bulk, 500)):
            assert rows(call("/api/exports", {"sql": counting(most)})) == most
            over = call("/api/exports", {"sql": counting(most + 1), "max_rows": 10**6})
            assert over.code == (422, "export_limit")

        def rest_of(call, sql):
            cut = call("/api/query", {"sql": sql}).json
            assert cut["outcome"] == "incomplete"
            return call(f"/api/exports/{cut['query_id']}")

        assert rows(rest_of(bulk, counting(300))) == 300
        assert rest_of(owner, counting(300)).code == (422, "export_limit")
        assert rest_of(bulk, FANS_OUT).code == (422, "fan_out")
        theirs = bulk("/api/exports", {"sql": counting(300)}).headers["Stillframe-Query-Id"]
        assert rows(bulk(f"/api/exports/{theirs}")) == 300
        assert owner(f"/api/exports/{theirs}").code == (422, "export_limit")
        replayed = owner(f"/api/replay/{theirs}", {}).json
        assert (replayed["matches"], replayed["rows"]) == (True, None)
        assert owner(f"/api/exports/{replayed['query_id']}").code == (422, "export_limit")
        assert bulk("/api/exports", {}).code == (400, "bad_request")


@pytest.mark.heavy
def test_a_report_is_exported_with_its_window(built, cli, tmp_path):
    out = tmp_path / "out.parquet"
    status, printed = cli(
        built,
        "report",
        "pending_shipments",
        "--as",
        "support-t1",
        "--window",
        WINDOW,
        "--out",
        out,
        text=True,
    )
    assert (status, "(2 rows)" in printed, "Means" in printed) == (0, True, True)
    assert list(map(list, pl.read_parquet(out).rows())) == FIRST_ANSWER
