"""Models behind an address: a mock, for each provider's endings and failures, and a real one."""

import asyncio
import json
import os
import socket
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import stillframe
from query_runtime.ask.model import retention
from query_runtime.ask.model.providers import ProvidedModel
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.settings import ModelSettings
from tests.places import need

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FENCED = "```sql\nSELECT count(*) FROM orders\n```"


def completion(text, finish="stop"):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish}
    usage = {"prompt_tokens": 7, "completion_tokens": 4, "total_tokens": 11}
    return {
        "id": "1",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "choices": [choice],
        "usage": usage,
    }


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def mock():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append((self.headers["Authorization"], body))
            if server.is_slow:
                server.closing.wait(30)
                return
            content = json.dumps(server.reply).encode()
            self.send_response(server.status)
            for header in {
                "Content-Type": "application/json",
                "Content-Length": len(content),
                "retry-after-ms": 1,
            }.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.is_slow, server.closing = [], 200, False, threading.Event()
        server.reply = completion("<think>Count.</think>Here:\n```sql\nSELECT count(*) FROM orders\n```")
        server.options = {
            "user": "support-t1",
            "model": "m",
            "model_url": f"http://127.0.0.1:{server.server_port}/v1",
        }
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.mark.heavy
def test_plain_text_is_all_that_is_asked_for_and_only_its_own_key_is_sent(built, mock, cli, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-service")
    words = [
        "ask",
        "How many orders?",
        "--as",
        "support-t1",
        "--model",
        "m",
        "--model-url",
        mock.options["model_url"],
    ]
    status, answer = cli(built, *words)
    assert (status, answer["rows"], answer["tokens"], answer["sql"]) == (
        0,
        [[6]],
        11,
        "SELECT count(*) FROM orders",
    )
    monkeypatch.setenv("STILLFRAME_MODEL_API_KEY", "own")

    async def within_an_event_loop():
        return built.ask("How many orders?", **mock.options)

    assert asyncio.run(within_an_event_loop()).rows == [[6]]
    assert [key for key, _ in mock.requests] == ["Bearer none", "Bearer own"]
    assert not {"tools", "response_format"} & mock.requests[0][1].keys()


@pytest.mark.parametrize(
    ("status", "reply", "code"),
    [
        (429, {"error": {"message": "slow down"}}, "model_rate_limited"),
        (401, {"error": {"message": "bad key sk-123"}}, "model_failed"),
        (500, "oops", "model_failed"),
        (200, {"choices": []}, "model_unreachable"),
    ],
)
def test_a_failing_model_is_not_completed(built, mock, status, reply, code):
    mock.status, mock.reply = status, reply
    answer = built.ask("How many orders?", **mock.options)
    assert (answer.outcome, answer.error.code, "sk-123" in answer.error.message) == (
        "not_completed",
        code,
        False,
    )


@pytest.mark.heavy
def test_a_slow_or_absent_model_is_not_completed(built, mock):
    assert built.ask("How many orders?", **mock.options).outcome == "ok"
    mock.is_slow = True
    assert built.ask("How many orders?", **mock.options, timeout=0.5).error.code == "model_timeout"
    absent = built.ask(
        "How many orders?", **mock.options | {"model_url": f"http://127.0.0.1:{free_port()}/v1"}
    )
    assert (absent.outcome, absent.error.code) == ("not_completed", "model_unreachable")


@pytest.mark.parametrize(
    ("text", "finish"),
    [(FENCED.removesuffix("```"), "content_filter"), (f"<think>Perhaps\n{FENCED}", "stop")],
)
def test_sql_that_was_cut_short_or_is_a_draft_never_runs(built, mock, text, finish):
    mock.reply = completion(text, finish)
    assert built.ask("How many orders are open?", **mock.options).error.code == "no_proposal"


@pytest.fixture
def text_from(mock, monkeypatch):
    """Have the mock stand in for every provider. Return the text that is taken from one reply."""
    address = mock.options["model_url"]
    for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "OLLAMA_BASE_URL"):
        monkeypatch.setenv(name, address)
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.setenv(name, "test")

    def complete(name, reply, **settings):
        mock.reply = reply
        model = ProvidedModel(ModelSettings(name=name, url=None if ":" in name else address, **settings))
        return model.complete("Write SQL.", ["How many orders?"], Deadline(30)).text

    return complete


def openai_response(text, ending):
    part = {"type": "output_text", "text": text, "annotations": []}
    message = {"type": "message", "id": "1", "role": "assistant", "status": "completed", "content": [part]}
    status, _, reason = ending.partition(":")
    reply = {
        "id": "1",
        "object": "response",
        "created_at": 1,
        "model": "m",
        "output": [message],
        "status": status,
    }
    return reply | {"incomplete_details": {"reason": reason} if reason else None}


def anthropic_message(text, ending):
    reply = {"id": "1", "type": "message", "role": "assistant", "model": "m", "stop_reason": ending}
    return reply | {
        "content": [{"type": "text", "text": text}],
        "usage": {"input_tokens": 7, "output_tokens": 4},
    }


def gemini_content(text, ending):
    return {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": ending}]}


# Anthropic's current API takes no temperature.
@pytest.mark.heavy
@pytest.mark.filterwarnings("ignore:Sampling parameters")
@pytest.mark.parametrize(
    ("name", "reply", "normal", "others", "store"),
    [
        (
            "m",
            completion,
            ["stop", "eos"],
            ["length", "content_filter", "refusal", "abort", "novel"],
            "unsaid",
        ),
        ("ollama:m", completion, ["stop"], ["tool_calls"], "unsaid"),
        ("openai-chat:m", completion, ["stop"], ["content_filter"], False),
        (
            "openai:m",
            openai_response,
            ["completed"],
            ["incomplete:content_filter", "incomplete", "cancelled"],
            False,
        ),
        # Its client takes seconds to import.
        pytest.param(
            "anthropic:m",
            anthropic_message,
            ["end_turn"],
            ["refusal", "max_tokens", "novel"],
            "unsaid",
            marks=pytest.mark.heavy,
        ),
        ("google:m", gemini_content, ["STOP"], ["SAFETY", "RECITATION", "OTHER"], False),
    ],
)
def test_only_a_normal_ending_counts_and_nothing_is_to_be_stored(
    mock, text_from, name, reply, normal, others, store
):
    texts = {ending: text_from(name, reply(FENCED, ending)) for ending in normal + others}
    assert texts == dict.fromkeys(normal, FENCED) | dict.fromkeys(others, "")
    assert {body.get("store", "unsaid") for _, body in mock.requests} == {store}


def test_a_server_that_gives_no_reason_or_a_false_one_is_not_believed(text_from):
    assert [text_from("m", completion(text, None)) for text in (FENCED, "SELECT 1 FROM orders")] == [
        FENCED,
        "",
    ]
    assert text_from("m", completion(FENCED), max_reply_tokens=4) == ""


def test_openai_is_asked_not_to_store_also_when_it_is_given_as_an_address(mock, text_from, monkeypatch):
    monkeypatch.setattr(retention, "OPENAI_HOSTS", (".127.0.0.1",))
    text_from("m", completion(FENCED))
    assert mock.requests[0][1]["store"] is False


def test_a_name_without_a_provider_says_how_to_mend_it(built):
    answer = built.ask("How many orders?", user="support-t1", model="llama3")
    assert (answer.outcome, "--model-url" in answer.error.message) == ("invalid", True)


@pytest.mark.heavy
def test_a_real_model_over_a_real_server(built, tmp_path):
    """It is too small to be accurate, so this shows only that the exchange works and is on record."""
    program = os.environ.get("STILLFRAME_TEST_TRANSFORMERS")
    need(program, "needs STILLFRAME_TEST_TRANSFORMERS, the path of the transformers program")
    port = free_port()
    options = ["--host=127.0.0.1", f"--port={port}", "--device=cpu", "--dtype=float32"]
    (built.folder / "stillframe.toml").write_text(
        "[model]\ntimeout_seconds = 300\nmax_reply_tokens = 150\nattempts = 2"
    )
    with (
        (tmp_path / "log").open("w") as log,
        subprocess.Popen([program, "serve", SMALL_MODEL, *options], stdout=log, stderr=log) as server,
    ):
        try:
            for _ in range(3000):
                assert server.poll() is None, (tmp_path / "log").read_text()
                with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            with stillframe.open(built.folder) as project:
                answer = project.ask(
                    "How many orders are there?",
                    user="support-t1",
                    model=SMALL_MODEL,
                    model_url=f"http://127.0.0.1:{port}/v1",
                )
        finally:
            server.kill()
    assert answer.outcome != "not_completed", answer.error
    assert answer.tokens > 500
    newest = next(built.audit_records(user="support-t1"))
    assert (newest.query_id, newest.model) == (answer.query_id, SMALL_MODEL)
