import hashlib
import struct
import sys
from datetime import UTC, date, datetime
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from snapshot_builder.ingest.land.frames import spooled
from tests.frames.sales import BIG, COLUMNS, CUTOFF, contract, table
from tests.projects import edit, refused

WHY = {"reason": "a test"}


def one_shot(rows):
    return pa.RecordBatchReader.from_batches(rows.schema, iter(rows.to_batches(1)))


def by_pandas(**changed):
    return pd.DataFrame(COLUMNS).assign(**changed)


def objects(*values):
    return pd.Series(values, dtype=object)


def stored(project, cutoff=CUTOFF):
    project.ingest(complete_through=cutoff)
    project.build(cutoff)
    return project.query("SELECT * FROM sales ORDER BY id", user="owner").to_arrow().to_pydict()


def test_every_kind_of_frame_gives_the_same_rows_and_counts_once(make_project):
    project = make_project(contract(delivery="append"))
    (first,) = project.ingest(by_pandas(), source="events", name="load-17")
    assert (first.file, first.status, first.new_events) == ("load-17", "accepted", 3)
    rows, polars = table(), pl.from_arrow(table())
    with duckdb.connect() as database:
        for frame in (
            one_shot(rows),
            rows.select(reversed(rows.column_names)),
            polars.with_columns(
                pl.col("shop").cast(pl.Enum(["b", "a"])), pl.col("note").cast(pl.Categorical)
            ),
            polars.lazy(),
            database.from_arrow(rows),
            by_pandas().set_index("id"),
            by_pandas().set_index(pd.RangeIndex(1, 4, name="id")).drop(columns="id"),
            by_pandas().set_index(["id", "shop"], drop=False),
            by_pandas().set_axis([7, 5, 9]),
            by_pandas().astype({"shop": "category", "qty": "Int8", "at": "datetime64[ns, Asia/Tokyo]"}),
            by_pandas(qty=objects(4, pd.NA, 6.0), at=objects(*COLUMNS["at"])),
            rows.to_pandas(types_mapper=pd.ArrowDtype),
        ):
            (again,) = project.ingest(frame, name="another")
            assert (again.status, again.id) == ("duplicate", first.id), frame
    assert stored(project) == COLUMNS
    with refused("file_rejected", "project.ingest(frame, name='load-17', replaces='d1', reason="):
        project.ingest(table(qty=[4, 5, 6]), name="load-17")


def test_a_frames_digest_never_changes_and_tells_cells_apart(tmp_path):
    def digest(**columns):
        with spooled(pa.table(columns), None, tmp_path) as frame:
            return frame.sha256

    cells = [
        ["1", "2"],
        ["2", "1"],
        ["1s2", None],
        [None, "1s2"],
        [1, 2],
        [[1], [2]],
        [[1], [3]],
        [b"\xff", b""],
    ]
    assert len({digest(a=each) for each in cells} | {digest(b=cells[0])}) == len(cells) + 1
    with (
        spooled(pd.DataFrame({"a": [[1]]}), None, tmp_path) as one,
        spooled(pd.DataFrame({"a": [[2]]}), None, tmp_path) as other,
    ):
        assert one.sha256 != other.sha256
    lengths, contents = (hashlib.sha256(each).hexdigest() for each in (struct.pack("<ii", 2, 0), b"n7"))
    assert (
        digest(a=[7, None])
        == hashlib.sha256(f'["frame", [["a", "{lengths}", "{contents}"]]]'.encode()).hexdigest()
    )


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("changed", "rule", "row"),
    [
        ({"qty": [1, None, BIG]}, "inexact_number", 3),
        ({"qty": objects(1, "two", 3)}, "not_an_integer", 2),
        ({"qty": objects(1, 2, True)}, "not_an_integer", 3),
        ({"qty": objects(1, [2], 3)}, "nested_value", 2),
        ({"qty": objects(1, 2j, 3)}, "unreadable_type", 2),
        ({"qty": pd.period_range("2026-01", periods=3, freq="M")}, "not_an_integer", 1),
        ({"qty": pd.cut([1, 2, 3], 2)}, "not_an_integer", 1),
        ({"price": [0.1 + 0.2, 1, 2]}, "not_a_decimal", 1),
        ({"due": objects(date(2026, 1, 1), datetime(2026, 1, 1, 5, tzinfo=UTC), None)}, "not_a_date", 2),
        ({"at": objects(*COLUMNS["at"][:2], COLUMNS["at"][2].replace(tzinfo=None))}, "not_a_timestamp", 3),
        ({"at": pd.to_datetime(["2026-03-01"] * 3)}, "not_a_timestamp", 1),
    ],
)
def test_what_pandas_would_bend_is_refused_by_row(make_project, changed, rule, row):
    with refused("file_rejected") as caught:
        make_project(contract()).ingest(by_pandas(**changed), name="bad")
    offence = caught.value.details["files"][0]["offences"][0]
    assert (offence["rule"], offence["line"], offence["field"]) == (rule, row, *changed)


@pytest.mark.heavy
def test_a_refusal_is_that_of_a_parquet_file_and_blocks_until_it_is_corrected(make_project, tmp_path):
    bad = table(shop=["a", None, "a"], qty=[1.0, 2.0, float("nan")])
    pq.write_table(bad, tmp_path / "bad.parquet")
    found = []
    for given in (tmp_path / "bad.parquet", bad):
        project = make_project(contract())
        with refused("file_rejected") as caught:
            project.ingest(given)
        found.append(caught.value.details["files"][0]["offences"])
    assert found[0] == found[1] != []
    assert "no longer blocks" in project.ingest(table())[0].message


@pytest.mark.heavy
def test_a_name_is_text_by_which_a_delivery_is_corrected(make_project, tmp_path):
    project, names = make_project(contract()), ["../../x/load", "load", "s3://a/*.csv.gz", "é" * 255]
    with refused("file_rejected") as caught:
        project.ingest(table(id=[None] * 3), name="/../" + "é" * 200)
    assert Path(caught.value.details["files"][0]["offending_rows"]).parent == project.state / "rejected"
    project.dismiss("/../" + "é" * 200, **WHY)
    for number, name in enumerate(names):
        assert project.ingest(table().slice(0, 1).set_column(0, "id", [[number]]), name=name)[0].file == name
    project.retract_delivery(names[0], **WHY)
    project.ingest(table(id=[7, 8, 9]), name="again", replaces=names[2], **WHY)
    project.retract(8, **WHY)
    assert stored(project)["id"] == [1, 3, 7, 9]
    for name in ("", "a\nb", "d1", 17):
        with refused("bad_name"):
            project.ingest(table(), name=name)


@pytest.mark.heavy
def test_a_frame_replaces_its_partitions_and_may_be_empty(make_project):
    project = make_project(contract(delivery={"replace": ["shop"]}))
    project.ingest(table(), name="all")
    project.ingest(table(id=[4, 5, 6]).slice(0, 1), name="shop a", replaces="all", **WHY)
    for empty in (table().slice(0, 0), by_pandas().head(0), pd.DataFrame(columns=list(COLUMNS))):
        assert project.ingest(empty)[0].new_events == 0
    assert stored(project)["id"] == [2, 4]


@pytest.mark.heavy
def test_frames_are_dumps_as_of_a_time_or_of_the_date_in_their_name(make_project):
    project = make_project(contract(kind="dumps", dated_by_name=True))
    assert project.ingest(table(), name="sales-2026-03-03")[0].as_of.startswith("2026-03-0")
    project.ingest(table().slice(1), name="now", as_of=CUTOFF)
    project.build(CUTOFF)
    assert project.query("SELECT id FROM sales ORDER BY id", user="owner").rows == [[2], [3]]


@pytest.mark.heavy
def test_a_dropped_column_is_read_again_from_the_same_frame(make_project):
    declared = contract(drop=["note", "extra"])
    declared["sources"]["events"]["fields"]["note"]["header"] = "absent"
    project = make_project(declared)
    frame = by_pandas(extra=objects({"a": [1]}, object(), 3))
    project.ingest(frame, name="load.csv")
    edit(project, "dataset.yaml", "    drop:\n    - note\n", "    encoding: latin-1\n    drop:\n")
    edit(project, "dataset.yaml", "header: absent", "header: note")
    assert "read again" in project.ingest(frame, name="load.csv", reread=True, **WHY)[0].message
    edit(project, "dataset.yaml", "latin-1", "utf-16")
    assert stored(project) == COLUMNS


@pytest.mark.heavy
def test_a_dotted_header_reaches_into_dicts(make_project):
    project = make_project(
        contract(fields={"qty": {"type": "integer", "optional": True, "header": "data.qty"}})
    )
    project.ingest(by_pandas(data=objects({"qty": BIG}, None, {"qty": 6.0})).drop(columns="qty"))
    assert stored(project)["qty"] == [BIG, None, 6]


def test_no_masked_or_dropped_value_reaches_the_disk_even_for_a_while(make_project):
    project = make_project(contract(drop=["card"], fields={"note": {"type": "text", "mask": True}}))
    secret, searched = "Xq7Zk2Wv9Jb4Ym6T", []

    def search(*_):
        links = [each for each in Path("/proc/self/fd").glob("*") if each.exists()]
        unnamed = [each for each in links if str(each.readlink()).startswith(str(project.state))]
        for path in (*unnamed, *project.state.rglob("*")):
            content = path.read_bytes() if path.is_file() else b""
            searched.append(path in unnamed and bool(content))
            assert secret.encode() not in content, path
            if content.endswith(b"PAR1"):
                assert secret not in str(pq.read_table(path).to_pydict())

    project.ingest(table(note=[secret] * 3, card=[secret] * 3), progress=search)
    with refused("file_rejected"):
        project.ingest(table(note=[secret] * 3, card=[secret] * 3, qty=["x"] * 3), progress=search)
    search()
    assert any(searched) or sys.platform != "linux"


@pytest.mark.heavy
def test_an_erased_person_stays_out_of_later_frames(make_project):
    subjects = {"subjects": {"buyer": {"events": {"id": "qty", "personal": ["note"]}}}}
    project = make_project(contract() | subjects)
    project.ingest(table(note=["Ann", "Bo", "Cy"]))
    project.erase("buyer", 4, apply=True, **WHY)
    project.ingest(table(id=[4, 5, 6], note=["Ann", "Bo", "Cy"]))
    assert ["Ann" in str(note) for note in stored(project)["note"]] == [False] * 6


def test_what_is_no_whole_table_is_an_error_and_records_nothing(make_project):
    project = make_project(contract())

    def broken():
        yield from table().to_batches()
        raise ConnectionError("The database went away.")

    with refused("unreadable_frame", "The database went away."):
        project.ingest(pa.RecordBatchReader.from_batches(table().schema, broken()))
    for frame in (["a.csv"], pd.Series([1]), pl.DataFrame({"id": [object()]}), pl.LazyFrame().select("x")):
        with refused("unreadable_frame"):
            project.ingest(frame)
    for given, options in (([table(), table()], {}), (["a.csv"], {"name": "a"})):
        with refused("bad_request"):
            project.ingest(*given, **options)
    assert project.store.journal.history().position == 0
