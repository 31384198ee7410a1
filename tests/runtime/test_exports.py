import csv
import json

import pyarrow.parquet as pq
import pytest

from stillframe.exports import export
from tests.projects import CUTOFF, refused

SQL = """SELECT 9007199254740993 AS a, NULL AS a, '' AS a_2, '=1+1' AS "@b", -2.5e-9 AS c, -1e999 AS d,
                x'00' AS e, 1 AS f
         UNION ALL SELECT -1, NULL, 'é,"', ' +cmd()', 0.5, 1.0, x'ff', '-1'"""


@pytest.fixture
def result(built):
    return built.query(SQL, user="support-t1")


def test_csv_carries_its_coverage_and_holds_no_formula(result, tmp_path):
    export(result, tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines()
    coverage = dict(csv.reader(lines[:8]))
    assert (coverage["# snapshot"], coverage["# cutoff"], coverage["# outcome"]) == (
        result.snapshot,
        CUTOFF,
        "ok",
    )
    assert json.loads(coverage["# scope"]) == [{"tenant_id": ["T1"], "customer_id": ["C1", "C2"]}]
    assert json.loads(coverage["# completeness"])["events"]["basis"] == "inferred"
    assert lines[8:] == [
        '''"a","a","a_2","'@b","c","d","e","f"''',
        """9007199254740993,,"","'=1+1",-2.5e-09,"'-inf","x'00'",1""",
        '''-1,,"é,""","' +cmd()",0.5,1.0,"x'ff'","-1"''',
    ]


def test_parquet_keeps_every_value_and_the_rest_of_the_result(result, tmp_path):
    export(result, tmp_path / "out.parquet")
    table = pq.read_table(tmp_path / "out.parquet")
    assert table.column_names[:3] == ["a", "a_3", "a_2"]
    assert [list(row.values())[:-1] for row in table.to_pylist()] == [row[:-1] for row in result.rows]
    assert [(value["integer"], value["text"]) for value in table["f"].to_pylist()] == [
        (1, None),
        (None, "-1"),
    ]
    assert json.loads(table.schema.metadata[b"stillframe"]) == result.model_dump(
        mode="json", exclude={"rows"}
    )


def test_an_export_says_that_it_was_cut_short_and_a_failure_writes_nothing(built, cli, tmp_path):
    out = tmp_path / "out.csv"
    assert cli(built, "query", "SELECT * FROM orders", "--as", "nobody", "--out", out)[0] == 1
    assert not out.exists()
    assert (
        cli(built, "query", "SELECT * FROM orders", "--as", "auditor", "--max-rows", 2, "--out", out)[0] == 1
    )
    assert '"# outcome","incomplete"' in out.read_text()
    with refused("unknown_format"):
        export(built.query("SELECT 1", user="auditor"), tmp_path / "out.xls")
