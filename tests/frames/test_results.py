import json
import sys
from datetime import UTC, datetime
from decimal import Decimal
from html.parser import HTMLParser

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from query_runtime.frames.arrays import typed
from query_runtime.results import ResultColumn
from stillframe.exports import export
from tests.frames.sales import BIG, COLUMNS, CUTOFF, ROWS, counting
from tests.projects import refused

ALL = "SELECT * FROM sales ORDER BY id"
INSTANT = pa.timestamp("us", "UTC")
TYPES = [
    pa.int64(),
    INSTANT,
    pa.string(),
    pa.int64(),
    pa.decimal128(38, 2),
    pa.date32(),
    pa.bool_(),
    pa.string(),
]


def test_each_library_gets_the_values_that_were_ingested_and_the_snapshot(shop):
    result = shop.query(ALL, user="owner")
    table, by_pandas, by_polars = result.to_arrow(), result.to_pandas(), result.to_polars()
    assert (table.schema.types, table.to_pydict()) == (TYPES, COLUMNS)
    assert by_pandas.astype(object).where(by_pandas.notna(), None).to_numpy().tolist() == ROWS
    assert list(map(list, by_polars.rows())) == ROWS
    assert by_polars.schema["price"] == pl.Decimal(38, 2)
    metadata = {name.decode(): value.decode() for name, value in table.schema.metadata.items()}
    for each in (metadata, by_pandas.attrs, by_pandas.head(1).attrs, by_polars.attrs):
        assert (each["snapshot"], each["cutoff"]) == (result.snapshot, CUTOFF)
    assert json.loads(metadata["stillframe"])["scope"] == [{"shop": "*"}]


def test_a_result_is_an_arrow_stream_and_its_parquet_file_reads_as_its_frame(shop, tmp_path):
    result = shop.query(f"SELECT *, nullif({BIG}, {BIG} * (id = 1)) AS big FROM sales", user="owner")
    assert pl.DataFrame(result).equals(result.to_polars())
    export(result, tmp_path / "sales.parquet")
    read = pd.read_parquet(tmp_path / "sales.parquet")
    assert (read["big"].isna().any(), int(read["big"].max()), read.attrs["cutoff"]) == (True, BIG, CUTOFF)
    pd.testing.assert_frame_equal(read, result.to_pandas())


def test_no_rows_and_all_nulls_keep_their_types(shop):
    empty = shop.query("SELECT * FROM sales WHERE id < 0", user="owner")
    assert empty.to_arrow().schema.types == TYPES
    assert empty.to_pandas().dtypes.equals(shop.query(ALL, user="owner").to_pandas().dtypes)
    nulls = shop.query('SELECT max("at"), sum(price) FROM sales WHERE id < 0', user="owner")
    assert nulls.to_arrow().schema.types == [INSTANT, pa.decimal128(38, 2)]


def test_large_integers_mixed_values_and_repeated_names(shop):
    sql = f"SELECT {BIG} AS a, 1 AS A, 1 AS a_2, {BIG} AS b UNION ALL SELECT NULL, 'x', 0.5, 0.5"
    result = shop.query(sql, user="owner")
    frame = result.to_pandas()
    assert frame.to_dict("list") == {"a": [BIG, None], "A_3": [1, "x"], "a_2": [1, 0.5], "b": [BIG, 0.5]}
    assert list(frame.dtypes[["a", "a_2"]]) == [pd.Int64Dtype(), "float64"]
    assert result.to_polars()["b"].struct.field("integer").to_list() == [BIG, None]


@pytest.mark.parametrize(
    ("type", "values"),
    [
        ("timestamp", ["2026-03-01T00:00:00Z", "2026-03-01 00:00:00"]),
        ("timestamp", ["2026-03-01T00:00:00+01:00"]),
        ("date", ["2026-02-30"]),
        ("date", ["0000-01-01"]),
        ("date", [20260301]),
        ("boolean", [0, 2]),
        ("integer", [1.5]),
        ("real", [BIG]),
        ("text", [1]),
    ],
)
def test_a_value_is_never_bent_to_the_type_that_was_derived(type, values):
    assert typed(values, ResultColumn(name="c", type=type)).to_pylist() == values


def test_a_series_has_its_cutoffs_as_timestamps(shop):
    result = shop.query("SELECT sum(price) AS total FROM sales", user="a", cutoffs=["2026-03-03", CUTOFF])
    assert result.to_polars().rows() == [
        (datetime(2026, 3, day, tzinfo=UTC), Decimal("0.10")) for day in (3, 5)
    ]
    assert result.to_pandas().attrs["snapshots"] == result.snapshots


@pytest.mark.parametrize("convert", ["to_arrow", "to_pandas", "to_polars"])
def test_only_a_whole_answer_converts(shop, convert):
    with refused("cut_short", "100 rows", "project.export("):
        getattr(shop.query(counting(101), user="owner"), convert)()
    with refused("unknown_user") as caught:
        getattr(shop.query(ALL, user="nobody"), convert)()
    assert caught.value.outcome == "denied"


def test_a_missing_library_is_named(shop, monkeypatch):
    monkeypatch.setitem(sys.modules, "polars", None)
    with refused("not_installed", "pip install polars"):
        shop.query(ALL, user="owner").to_polars()


class Page(HTMLParser):
    def __init__(self, result):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(result._repr_html_())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_a_notebook_shows_text_as_text_and_says_what_the_rows_cover(shop):
    cut = shop.query(counting(101, """'<script>' AS "<img>" """), user="owner")
    failed = shop.query('SELECT "<img>" FROM sales', user="owner")
    for result, told in ((cut, ["<script>", "incomplete", "cut short"]), (failed, [failed.error.message])):
        page = Page(result)
        assert not page.tags & {"script", "img"}
        assert all(each in page.text for each in ["<img>", result.snapshot, CUTOFF, *told])
    assert repr(cut) == (
        f"<Result incomplete, 100 rows, snapshot {cut.snapshot}, cutoff {CUTOFF}, notices: row_limit>"
    )
