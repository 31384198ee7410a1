import csv
import gzip
from pathlib import Path

import pytest

from snapshot_builder.ingest.readers import delimited
from tests import reference
from tests.projects import CUTOFF, EVENTS, HEADER, as_csv, events_file, example_events, refused, write

TEXT = EVENTS.read_text()
BODY = TEXT.removeprefix(HEADER)
FIELDS = HEADER.split(",")
RESAVED = {
    "bom and crlf": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "carriage returns": TEXT.replace("\n", "\r"),
    "semicolons": TEXT.replace(",", ";"),
    "tabs": TEXT.replace(",", "\t"),
    "separator hint": "sep=;\n" + TEXT.replace(",", ";"),
    "header case and spaces": HEADER.replace("_", " ").title().replace(",", " , ") + BODY,
    "padded values": TEXT.replace(",", "\u00a0, "),
    "columns reordered": as_csv(example_events(), FIELDS[::-1]),
    "all quoted": as_csv(example_events(), FIELDS, quoting=csv.QUOTE_ALL),
    "title": 'Orders, "September",,,,,,,,,,\nExported: 2026-09-10\n\n' + TEXT,
    "empty rows": TEXT.replace("\nE01", "\n\n  \n,,,,,,,,,,,\n,,\nE01") + "\n\n",
    "empty last column": TEXT.replace("\n", ",\n"),
    "no final newline": TEXT.rstrip(),
    "a quote at the very end": as_csv(example_events(), FIELDS, quoting=csv.QUOTE_ALL).rstrip(),
}


def offences(caught):
    (receipt,) = caught.value.details["files"]
    return [(each["rule"], each["line"], each["field"], each["value"]) for each in receipt["offences"]]


@pytest.mark.heavy
@pytest.mark.parametrize("name", RESAVED)
def test_a_resaved_file_holds_the_same_events(name, orders):
    assert orders.ingest(write(orders, "resaved.csv", RESAVED[name]))[0].new_events == 28
    # Any value that was read differently would conflict with the original.
    assert orders.ingest(EVENTS)[0].new_events == 0


def test_gzip_and_a_folder_named_like_a_column(orders):
    orders.ingest(write(orders, "tenant_id=T9/[a]*.csv.gz", gzip.compress(TEXT.encode())).parent)
    name = orders.build(CUTOFF).manifest.snapshot
    assert reference.snapshot_rows(orders, name) == reference.fold(example_events(), CUTOFF)


@pytest.mark.parametrize(
    ("content", "rule", "line"),
    [
        (TEXT.replace("1,,,3\n", "1,,3\n"), "ragged_row", 11),
        (TEXT.replace("1,,,3\n", "1,,,3,4\n"), "ragged_row", 11),
        (TEXT[:-9], "ragged_row", 29),
        (TEXT.replace("1,,,3\n", '1,,,"3\n'), "unclosed_quote", 11),
        (TEXT + 'X1,line_shipped,2026-09-03T06:00:00Z,T1,O1,,,,1,,,"20', "unclosed_quote", 30),
        (TEXT.replace("promised_at", "promise_at", 1), "unknown_column", 1),
        (TEXT.replace("customer_id", "Order ID", 1), "repeated_column", 1),
        (TEXT.replace("customer_id", "", 1), "unnamed_column", 2),
        ("event_id,type\nE1,order_cancelled\n", "missing_column", None),
        (BODY.lstrip(), "no_header", 1),
        ("", "no_header", 1),
        (BODY.lstrip() + HEADER + "\n", "data_above_header", 1),
        (TEXT.replace("C3", "C\0"), "nul_character", 21),
        (TEXT.replace("O103,,,,,,,", "O103,,,,1,,,"), "unexpected_value", 15),
        (TEXT.replace("1,,,3\n", "1,,,0\n"), "below_minimum", 11),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isidentifier() else "",
)
def test_a_malformed_file_is_refused_at_its_line(content, rule, line, orders):
    with refused("file_rejected", rule) as caught:
        orders.ingest(write(orders, "malformed.csv", content))
    assert offences(caught)[0][:2] == (rule, line)
    assert not orders.store.journal.history().deliveries


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_a_setting_that_the_refusal_names(encoding, orders):
    path = write(orders, "other.csv", TEXT.replace("C3", "Café").encode(encoding))
    with refused("file_rejected", "`encoding`"):
        orders.ingest(path)
    contract = (orders.folder / "dataset.yaml").read_text()
    write(
        orders,
        "dataset.yaml",
        contract.replace("calendar: none", f"calendar: none\n    encoding: {encoding}"),
    )
    orders.ingest(path)
    assert "Café" in {
        row[2] for row in reference.snapshot_rows(orders, orders.build(CUTOFF).manifest.snapshot)[0]
    }


def test_a_gzip_file_cut_short_is_refused(orders):
    with refused("file_rejected", "damaged_file"):
        orders.ingest(write(orders, "cut.csv.gz", gzip.compress(TEXT.encode())[:-20]))


def test_lines_are_physical_across_blocks_titles_and_quoted_newlines(orders, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_ROW_BYTES", 400)
    monkeypatch.setattr("snapshot_builder.ingest.land.staging._WORTH_A_READER_THREAD", 0)
    rows = [f"X{n},line_shipped,2026-09-03T06:00:00Z,T1,O1,,,,1,,,1" for n in range(60)]
    rows[3], rows[20], rows[21] = "", rows[20].replace("O1", '"O\n\n1"'), "  "
    rows[40], rows[41], rows[59] = "ragged", rows[41] + ".5", "last,row"
    text = "\n".join(["A title", "", HEADER, *rows]) + "\n"
    lines = text.split("\n")
    with refused("file_rejected") as caught:
        orders.ingest(write(orders, "long.csv", text))
    assert [line for _, line, _, _ in offences(caught)] == [lines.index(rows[n]) + 1 for n in (40, 41, 59)]


def test_a_refusal_counts_each_rule_and_files_every_row(orders):
    rows = [
        f"X{n},line_shipped,2026-09-03T06:00:00Z,T1,=cmd(),,,,1,,,{'' if n % 4 else '-1.5'}"
        for n in range(40)
    ]
    with refused(
        "file_rejected", "many.csv", "line 2, shipped_qty", "'-1.5'", "`scale`", "incomplete"
    ) as caught:
        orders.ingest(events_file(orders, "many.csv", *rows))
    (receipt,) = caught.value.details["files"]
    assert receipt["rules"] == {"not_an_integer": 10, "missing_value": 30}
    filed = list(csv.DictReader(Path(receipt["offending_rows"]).read_text().splitlines()))
    assert sorted(int(row["line"]) for row in filed) == list(range(2, 42))
    assert {(row["order_id"], row["value"]) for row in filed} == {("'=cmd()", "-1.5"), ("'=cmd()", "")}
