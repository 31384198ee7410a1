from datetime import date

import pytest

from snapshot_builder.ingest.readers.log_positions import log_position
from stillframe import StillframeError
from tests.changes.logs import HOUR_MS, UNAVAILABLE, as_log, change, contract, ingest, state
from tests.formats.reading import read, utc
from tests.places import public_data
from tests.projects import refused, write


def test_the_public_products_log_reaches_its_known_state(make_project):
    project = make_project(contract(name="text", description="text", weight="real"))
    ingest(project, public_data("debezium") / "products.jsonl")
    early, final = state(project, "2020-05-13T09:00:00Z"), state(project, "2020-05-14T00:00:00Z")
    assert (sorted(early), early[106][1]) == (list(range(101, 110)), "16oz carpenter's hammer")
    assert (sorted(final), final[106][1]) == (list(range(101, 111)), "18oz carpenter hammer")
    assert (final[107][2], final[110][2]) == pytest.approx((5.1, 0.5))


def test_the_public_customers_log_reaches_its_known_state(make_project):
    project = make_project(contract(first_name="text", last_name="text", email="text"))
    ingest(project, public_data("debezium") / "customers-with-schema.jsonl")
    early, final = state(project, "2022-08-24T08:07:00Z"), state(project, "2022-08-25T00:00:00Z")
    assert (early[1005][1], early[1006][1]) == ("add", "add1")
    assert (sorted(final), final[1004][0], final[1005][1]) == (list(range(1001, 1006)), "Anne1", "add2")


def test_a_read_yields_to_a_later_position_unless_that_is_days_old(make_project):
    project = make_project(contract(note="text", n="integer"))
    log = [
        change("r", 5000, 10, {"id": 1, "note": "read", "n": 1}),
        change("u", 4000, 11, {"id": 1, "note": UNAVAILABLE, "n": 2}),
        change("r", 5000, 10, {"id": 2, "note": "read", "n": 1}),
        change("d", 4000, 12, before={"id": 2}),
        change("r", 5000, 10, {"id": 3, "note": "read", "n": 1}),
        change("u", -25 * HOUR_MS, 99, {"id": 3, "note": "old log", "n": 0}),
        change("u", 4000, 9, {"id": 3, "note": "before the read", "n": 0}),
    ]
    ingest(project, write(project, "a.jsonl", as_log(log)))
    assert state(project, HOUR_MS) == {1: ["read", 2], 3: ["read", 1]}


def binlog(key, op, ms, pos, server=1, name="bin"):
    message = change(op, ms, None, {"id": key, "pos": pos}, {"id": key})
    message["source"] |= {"file": f"{name}.000001", "pos": pos, "server_id": server}
    return message


def test_the_log_decides_within_a_day_and_time_across_logs(make_project):
    histories = [
        # Each is the position that must win, and the changes as operation, time, position, server and log.
        (20, [("u", 5000, 10), ("u", 4000, 20)]),
        (30, [("c", 3000, 10), ("u", 2000, 20), ("u", 1000, 30)]),
        (None, [("u", 5000, 10), ("d", 4000, 20)]),
        (20, [("d", 5000, 10), ("c", 4000, 20)]),
        (10, [("u", 5000, 10, 2), ("u", 4000, 20, 1)]),
        (10, [("u", 5000, 10, 1, "new"), ("u", 4000, 20)]),
        (6, [("u", 0, 90, 1), ("u", 5000, 5, 2), ("u", 4000, 6, 2)]),
        (20, [("r", 5000, 10, 0), ("u", 4000, 20)]),
        (10, [("r", 5000, 10, 0, "new"), ("u", 4000, 20)]),
        (5, [("u", 4000, 20), ("r", 5000, 10, 0), ("u", 6000, 5, 2)]),
        (7, [("u", 0, 5), ("r", 1000, 90, 0), ("r", 2000, 7, 0)]),
        *((20, [("u", at * HOUR_MS, 10), ("u", (at - 24) * HOUR_MS, 20)]) for at in range(-48, 0, 7)),
        *((10, [("u", at * HOUR_MS + 1, 10), ("u", (at - 24) * HOUR_MS, 20)]) for at in range(-48, 0, 7)),
    ]
    project = make_project(contract({"snapshots": "filtered"}, pos="integer"))
    log = [binlog(key, *each) for key, (_, changes) in enumerate(histories) for each in changes]
    ingest(project, write(project, "a.jsonl", as_log(log)))
    assert state(project, HOUR_MS) == {key: [last] for key, (last, _) in enumerate(histories) if last}


def test_a_snapshot_that_repeats_a_key_shows_that_it_is_none(tmp_path):
    reads = [(0, 1, 5), (1, 1, 5), (2, 2, 6), (3, 1, 7)]
    log = as_log(change("r", ms, lsn, {"id": 1, "n": n}) for ms, lsn, n in reads)
    (path := tmp_path / "a.jsonl").write_text(log)
    found = read(path, {"id": "integer", "n": "integer"}, kind="changes", entity="id")
    assert found == {1: (1, 5), 2: (1, 5), 3: (1, 6), 4: "not_the_key"}


@pytest.mark.parametrize(
    "earlier", [[], [change("c", 0, 1, {"id": 7, "note": "a"}), change("d", 0, 2, before={"id": 7})]]
)
def test_an_unavailable_value_with_no_earlier_state_stops_the_build(earlier, make_project):
    project = make_project(contract(note="text"))
    ingest(
        project,
        write(project, "a.jsonl", as_log([*earlier, change("c", 0, 3, {"id": 7, "note": UNAVAILABLE})])),
    )
    with pytest.raises(StillframeError, match="the row 7 has no value of note"):
        state(project, HOUR_MS)


def test_a_tie_without_a_position_is_refused(make_project):
    project = make_project(contract(n="integer"))
    with refused("file_rejected", "line 2"):
        ingest(
            project,
            write(project, "a.jsonl", as_log(change("u", 0, None, {"id": 1, "n": n}) for n in (1, 2))),
        )


def test_messages_that_cannot_be_replayed_are_faults(tmp_path):
    log = [
        change("c", 0, 1, {"id": 1, "n": 1}),
        change("c", 0, 2, {"other": 1}, table="others"),
        change("t", 0, 3),
        change("u", 0, 4, {"id": 1, "n": None}),
        change("d", 0, 5),
        {"id": 1, "n": 1},
        change("c", 0, "0/1", {"id": 1, "n": 1}),
        {"status": "END", "id": "1", "event_count": 1},
    ]
    (path := tmp_path / "a.log").write_text(as_log(log) + '{"op": "c", "op": "d"}\n{"op": "\\ud800"}\n{"op":')
    fields, source = {"id": "integer", "n": "integer"}, {"kind": "changes", "entity": "id"}
    assert read(path, fields, table="pg.public.items", **source) == {
        1: (1, 1),
        3: "truncate",
        4: (1, "missing_value"),
        **dict.fromkeys([5, 6, 7], "not_a_change"),
        9: "repeated_key",
        10: "not_json",
        11: "not_json",
    }
    assert read(path, fields, table="tems", **source)[None] == "no_such_table"
    assert read(path, fields, drop="other", **source)[None] == "several_tables"


@pytest.mark.parametrize(
    ("keys", "places"),
    [
        ("file pos row", [("b.999999", 9, 9), ("b.999999", 9, 10), ("b.999999", 10, 0), ("b.1000000", 4, 0)]),
        ("lsn", [(0,), (9,), (10,)]),
        (
            "commit_lsn change_lsn event_serial_no",
            [("0a:01", None, None), ("0a:01", "09:0f", 1), ("0a:01", "09:0f", 2), ("0B:00", "01:00", 1)],
        ),
        (
            "commit_scn scn rs_id ssn",
            [
                (None, "9", None, 0),
                ("11", "10", " 0x0a.01 ", 1),
                ("11", "10", "0x0b.00", 0),
                ("12", "8", None, 0),
            ],
        ),
    ],
)
def test_positions_sort_as_the_log_does(keys, places):
    positions = [log_position(dict(zip(keys.split(), place, strict=True))) for place in places]
    assert positions == sorted(set(positions))


PENCE, BERLIN = {"type": "integer", "scale": 2}, {"type": "timestamp", "zone": "Europe/Berlin"}
DECIMAL = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "3"}}


def named(time_type):
    return {"name": f"io.debezium.time.{time_type}"}


@pytest.mark.parametrize(
    ("field", "schema", "value", "expected"),
    [
        (PENCE, DECIMAL, "CfY=", 255),
        (PENCE, DECIMAL, "9go=", -255),
        (PENCE, DECIMAL, "Cfc=", "not_an_integer"),
        (PENCE, DECIMAL, "2.55", "bad_encoding"),
        (PENCE, None, {"scale": 1, "value": "GQ=="}, 250),
        (PENCE, None, "2.5500", 255),
        (PENCE, None, 2.55, 255),
        (PENCE, None, "1234", "unknown_encoding"),
        (PENCE | {"decimal_handling": "string"}, None, "1234", 123400),
        (PENCE | {"decimal_handling": "precise", "column_scale": 3}, None, "CfY=", 255),
        ("integer", None, 2.0**53, "inexact_number"),
        ("date", named("Date"), -1, date(1969, 12, 31)),
        ("date", named("IsoDate"), "2019-07-09Z", date(2019, 7, 9)),
        ("date", None, 17702, "unknown_encoding"),
        ({"type": "date", "format": "epoch_days"}, None, 17702, date(2018, 6, 20)),
        ("text", named("MicroTime"), 3_723_500_000, "01:02:03.5"),
        ("timestamp", named("Timestamp"), 1529507596945, "not_a_timestamp"),
        (BERLIN, named("MicroTimestamp"), 1529507596945104, utc("2018-06-20T13:13:16.945104")),
        (BERLIN, named("NanoTimestamp"), 1529507596945104001, "not_a_timestamp"),
        (BERLIN, named("ZonedTimestamp"), "2018-06-20T15:13:16.9Z", utc("2018-06-20T15:13:16.9")),
        (BERLIN, None, 1529507596945, "unknown_encoding"),
        (BERLIN | {"format": "epoch_ms"}, None, 1529507596945, utc("2018-06-20T13:13:16.945")),
    ],
)
def test_values_are_decoded_and_never_guessed(field, schema, value, expected, tmp_path):
    message = change("c", 0, 1, {"id": 1, "v": value})
    if schema:
        message = {
            "schema": {"fields": [{"field": "after", "fields": [{"field": "v", **schema}]}]},
            "payload": message,
        }
    (path := tmp_path / "a.jsonl").write_text(as_log([message]))
    assert read(path, {"id": "integer", "v": field}, kind="changes", entity="id") == {1: (1, expected)}
