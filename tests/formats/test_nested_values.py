import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.formats.reading import advice, read, saved

FIELDS = {
    "id": {"type": "text", "header": "data.order.id"},
    "amount": {"type": "integer", "scale": 2, "header": "data.amount", "optional": True},
}
ROWS = [
    {"meta": {"v": 1}, "data": {"order": {"id": "A", "note": "x"}, "amount": 2.55}},
    {"meta": None, "data": {"order": {"id": "B", "note": None}, "amount": None}},
    {"meta": None, "data": None},
]


@pytest.fixture(params=["jsonl", "parquet"])
def save(request, tmp_path):
    def as_parquet(rows):
        pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
        return tmp_path / "a.parquet"

    def as_json_lines(rows):
        return saved(tmp_path, "\n".join(map(json.dumps, rows)), "a.jsonl")

    return as_parquet if request.param == "parquet" else as_json_lines


@pytest.mark.parametrize("drop", [["meta", "data.order.note"], ["meta.v", "data"]])
def test_a_dotted_header_reaches_into_records(save, drop):
    assert read(save(ROWS), FIELDS, drop=drop) == {1: ("A", 255), 2: ("B", None), 3: ("missing_value", None)}


@pytest.mark.parametrize("drop", ["meta", "data.order.note"])
def test_undeclared_members_are_refused(save, drop):
    assert list(read(save(ROWS), FIELDS, drop=drop).values()) == ["unknown_column"]


def test_the_refusal_of_a_record_names_the_dotted_header(save):
    assert "dotted `header`" in advice(save(ROWS), {"id": "text"}, drop="meta")


def test_a_flat_key_may_have_dots_but_not_repeat_a_nested_one(save):
    assert read(save([{"data.order.id": "A", "data": {"amount": 1}}]), FIELDS) == {1: ("A", 100)}
    twice = save([{"data.order.id": "A", "data": {"order": {"id": "B"}}}])
    assert read(twice, FIELDS) in ({1: ("repeated_key", None)}, {None: "repeated_column"})


def test_a_list_in_place_of_a_record_is_not_taken_for_no_value(save):
    path = save([{"data": [{"amount": 1}]}])
    assert list(read(path, {"amount": FIELDS["amount"]}, drop="data").values()) == ["nested_value"]


def test_nested_json_keeps_every_digit_and_no_record_comes_twice(tmp_path):
    line = '{"Data": {"order": {"id": 1.10}, "amount": 92233720368547758.07}}'
    assert read(saved(tmp_path, line, "a.jsonl"), FIELDS) == {1: ("1.10", 2**63 - 1)}
    twice = saved(tmp_path, line[:-1] + ', "Data": {}}', "a.jsonl")
    assert read(twice, FIELDS) == {1: "repeated_key"}
