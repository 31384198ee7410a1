"""The parent takes nothing that a worker sends on trust."""

import json
import math
from dataclasses import replace

import pytest

from query_runtime.sandbox import worker_process
from query_runtime.sandbox.job import Job
from query_runtime.sandbox.protocol import LENGTH, framed
from query_runtime.sandbox.reply import BadReply, read_reply
from snapshot_builder.spec.errors import NotCompleted

JOB = Job("SELECT 1", {}, "2026-09-08T01:00:00Z", "UTC", 0, max_rows=2, max_bytes=100)


def reply(**changes):
    sound = {"column_names": ["n"], "rows": [[1]], "cut_by": None, "plan": None}
    return json.dumps(sound | {"sqlite_version": "3", "landlock_abi": 0} | changes).encode()


@pytest.mark.parametrize("chunk", [[], [[]], [1], [[1], [1, 2]], [[True]], [[[1]]]])
def test_a_chunk_is_columns_of_one_length_and_comes_only_if_asked_for(chunk):
    streaming, sound = replace(JOB, receive=print), b'{"chunk": [[1, null], ["a", 0.5]]}'
    assert read_reply(sound, streaming) == [[1, None], ["a", 0.5]]
    for message, job in ((json.dumps({"chunk": chunk}).encode(), streaming), (sound, JOB)):
        with pytest.raises(BadReply):
            read_reply(message, job)


def test_a_sound_reply_is_read():
    assert read_reply(reply(), JOB).rows == [[1]]


@pytest.mark.parametrize(
    "message",
    [
        b"\xff",
        b"[]",
        pytest.param(b"[" * 100_000, id="nested"),
        b'{"code": "unheard_of", "message": ""}',
        reply(rows=[[1], [2], [3]]),
        reply(rows=[[1, 2]]),
        reply(rows=["x"]),
        reply(rows=[[[1]]]),
        reply(rows=[[True]]),
        reply(rows=[[math.nan]]),
        reply(rows=[[{"base64": 1}]]),
        reply(column_names=[1]),
        reply(plan=[1]),
        reply(cut_by="whim"),
    ],
)
def test_a_malformed_reply_is_refused(message):
    with pytest.raises(BadReply):
        read_reply(message, JOB)


@pytest.mark.parametrize(
    "sent", [LENGTH.pack(1 << 40), framed(reply()) * 2], ids=["endless", "a second reply for the next caller"]
)
def test_a_worker_that_breaks_the_framing_is_replaced(run, pool, monkeypatch, sent):
    for worker in pool._idle:
        worker.stop()
    with monkeypatch.context() as patch:
        script = f"import os, sys; os.write(int(sys.argv[1]), {sent!r}); os.read(0, 1)"
        patch.setattr(worker_process, "_BOOTSTRAP", script)
        with pytest.raises(NotCompleted) as raised:
            run("SELECT 2")
    assert raised.value.code == "worker_lost"
    assert run("SELECT 2").rows == [[2]]
