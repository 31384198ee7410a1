"""Recording and finding."""

import json
import math
from datetime import timedelta
from itertools import islice

import pytest

from query_runtime.audit import index
from snapshot_builder.spec.errors import Invalid, NotCompleted
from snapshot_builder.spec.time import Window, now

HIGH, LOW = "\ud83d", "\ude00"


def test_an_empty_log_reads_without_creating_anything(log, folder):
    assert (log.find("absent"), list(log.records())) == (None, [])
    assert log.verify(log.verify().head).problems == []
    assert not folder.exists()


def test_every_value_is_kept_exactly(log, append, folder):
    values = [None, "", b"", b"\0\xff", "1", 1, 1.0, -0.0, 2**63 - 1, -(2**63), math.inf, -math.inf]
    record = append(
        sql="SELECT '\0\n\r\u2028😀'",
        question="lone \udc80 and \\\ud800",
        parameters={f"p{n}": value for n, value in enumerate(values)} | {"base64": "AA==", "real": "1"},
        window=Window.of_days("2026-09-01", "Asia/Shanghai"),
        allow=["fan_out"],
        grants=[{"tenant_id": [1, "1"], "customer_id": "*"}],
        columns={"orders": ["order_id"]},
    )
    assert repr(log.find(record.query_id)) == repr(record)
    (chain,) = folder.glob("*.jsonl")
    json.loads(chain.read_text(encoding="utf-8"), parse_constant=pytest.fail)


@pytest.mark.parametrize("text", [HIGH, HIGH + LOW, LOW + HIGH, HIGH + HIGH + LOW], ids=ascii)
def test_surrogates_survive_wherever_a_caller_can_put_them(log, append, text):
    record = append(user=text, sql=text, allow=[text], parameters={text: text}, grants=[{text: [text]}])
    assert list(log.records(user=text)) == [record]


@pytest.mark.parametrize("value", [object(), math.nan, {"real": "1"}])
def test_a_value_that_could_not_be_read_back_is_not_recorded(append, value):
    with pytest.raises(NotCompleted):
        append(parameters={"p": value})


def test_a_record_of_a_later_format_is_not_guessed_at(log, append):
    with pytest.raises(Invalid, match="Upgrade"):
        log.find(append(format=3).query_id)


def test_large_grants_and_column_lists_are_stored_once(log, append, other_log, folder):
    large = {
        "grants": [{"tenant_id": "*", "customer_id": [f"C{n}" for n in range(100_000)]}],
        "columns": {f"table_{n}": ["a", "b"] for n in range(900)},
    }
    records = [append(writer, **large) for writer in (log, log, other_log)]
    assert list(log.records()) == records[::-1]
    assert len(list((folder / "attachments").iterdir())) == 2
    assert sum(chain.stat().st_size for chain in folder.glob("*.jsonl")) < 3000


def test_everything_is_owner_only(append, folder):
    append(grants=[{"n": list(range(1000))}])
    assert {path.stat().st_mode & 0o777 for path in folder.parent.rglob("*")} == {0o600, 0o700}


def test_records_come_newest_first_across_chains(log, other_log, append):
    start = now().replace(microsecond=0)
    records = [
        append(log if n % 3 else other_log, at=start + timedelta(seconds=n / 2), user=f"user{n % 2}")
        for n in range(12)
    ]
    assert list(log.records()) == records[::-1]
    assert list(log.records(user="user1")) == records[::-2]
    assert list(log.records(user="nobody")) == []


def test_a_look_up_reads_only_a_few_records(log, append, monkeypatch):
    oldest = append(user="rare")
    for _ in range(100):
        append()
    read = []
    link_at = index.link_at
    monkeypatch.setattr(index, "_BLOCK_BYTES", 7 * index.ENTRY.size)
    monkeypatch.setattr(index, "link_at", lambda *place: read.append(place) or link_at(*place))
    monkeypatch.setattr(index, "read_link", pytest.fail)
    assert log.find(oldest.query_id) == oldest
    assert log.find("absent") is None
    assert list(log.records(user="rare")) == [oldest]
    assert len(list(islice(log.records(), 3))) == 3
    assert len(read) < 15
    assert len(list(log.records())) == 101


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda path: path.unlink(), id="deleted"),
        pytest.param(lambda path: path.write_bytes(path.read_bytes()[:30]), id="lagging"),
        pytest.param(lambda path: path.write_bytes(path.read_bytes() + bytes(48)), id="zeros at the end"),
        pytest.param(lambda path: path.write_bytes(b"\xff" * 72), id="garbage"),
    ],
)
def test_the_index_is_only_a_cache(log, append, folder, damage):
    records = [append() for _ in range(3)]
    log.close()
    (path,) = folder.glob("*.index")
    sound = path.read_bytes()
    damage(path)
    assert list(log.records()) == records[::-1]
    assert log.verify().problems == []
    append()
    assert path.read_bytes()[: -index.ENTRY.size] == sound
