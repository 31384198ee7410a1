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
from snapshot_builder.spec.errors import NotCompleted
from snapshot_builder.spec.settings import ModelSettings
from tests.places import need

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FENCED = "```sql\nSELECT count(*) FROM orders\n```"


def completion(text, finish="stop", read=7):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish}
    usage = {"prompt_tokens": read, "completion_tokens": 4, "total_tokens": read + 4}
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
            self.answer(*(server.first.pop(0) if server.first else (server.status, server.reply)))

        def do_GET(self):
            self.answer(*((200, server.loaded) if self.path == "/api/ps" and server.loaded else (404, {})))

        def answer(self, status, reply, wait="0"):
            content = json.dumps(reply).encode()
            self.send_response(status)
            for header in {
                "Content-Type": "application/json",
                "Content-Length": len(content),
                **({"Retry-After": wait} if wait else {}),
            }.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.is_slow, server.closing = [], 200, False, threading.Event()
        server.first, server.loaded = [], None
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
        (429, {"error": {"message": "pay", "code": "insufficient_quota"}}, "model_quota"),
        (529, {"error": {"message": "busy"}}, "model_overloaded"),
        (400, {"error": {"message": "sk-123", "type": "exceed_context_size_error"}}, "model_context"),
        (400, {"error": {"message": "no", "code": "content_filter"}}, "model_refused"),
        (200, completion(FENCED.removesuffix("```"), "content_filter"), "model_refused"),
        (200, completion(FENCED, "length"), "model_reply_limit"),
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


def test_the_tokens_of_a_reply_that_was_cut_short_count(built, mock):
    mock.reply = completion(FENCED, "length")
    assert built.ask("How many orders?", **mock.options).tokens == 11


def test_sql_in_a_think_block_that_never_ends_does_not_run(built, mock):
    mock.reply = completion(f"<think>Perhaps\n{FENCED}")
    answer = built.ask("How many orders are open?", **mock.options)
    assert (answer.rows, answer.sql) == (None, None)


@pytest.fixture
def text_from(mock, monkeypatch):
    """Have the mock stand in for every provider. Return the text of one reply, or the code of the failure."""
    address = mock.options["model_url"]
    for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "OLLAMA_BASE_URL"):
        monkeypatch.setenv(name, address)
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.setenv(name, "test")

    def complete(name, reply, prompt="How many orders?", **settings):
        mock.reply = reply
        model = ProvidedModel(ModelSettings(name=name, url=None if ":" in name else address, **settings))
        try:
            return model.complete("Write SQL.", [prompt], Deadline(30)).text
        except NotCompleted as error:
            complete.message = error.message
            return error.code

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


ENDINGS = {
    "m": (
        completion,
        {"stop": FENCED, "eos": FENCED, "length": "model_reply_limit", "abort": "model_interrupted"}
        | {"content_filter": "model_refused", "refusal": "model_refused"},
    ),
    "ollama:m": (completion, {"stop": FENCED, "tool_calls": "model_interrupted"}),
    "openai-chat:m": (completion, {"stop": FENCED, "content_filter": "model_refused"}),
    "openai:m": (
        openai_response,
        {"completed": FENCED, "incomplete:content_filter": "model_refused", "cancelled": "model_interrupted"}
        | {"incomplete:max_output_tokens": "model_reply_limit", "incomplete": "model_interrupted"},
    ),
    "anthropic:m": (
        anthropic_message,
        {"end_turn": FENCED, "refusal": "model_refused", "max_tokens": "model_reply_limit"}
        | {"novel": "model_interrupted"},
    ),
    "google:m": (
        gemini_content,
        {"STOP": FENCED, "SAFETY": "model_refused", "RECITATION": "model_refused"}
        | {"MAX_TOKENS": "model_reply_limit", "OTHER": "model_interrupted"},
    ),
}


@pytest.mark.heavy
@pytest.mark.parametrize("name", ENDINGS)
def test_only_a_normal_ending_counts_and_nothing_is_to_be_stored(mock, text_from, name):
    reply, expected = ENDINGS[name]
    assert {ending: text_from(name, reply(FENCED, ending)) for ending in expected} == expected
    store = False if name.startswith(("openai", "google")) else "unsaid"
    assert {body.get("store", "unsaid") for _, body in mock.requests} == {store}


@pytest.mark.heavy
@pytest.mark.parametrize("name", ENDINGS)
def test_a_busy_provider_is_waited_for_as_long_as_it_asks_and_the_deadline_allows(mock, text_from, name):
    reply, endings = ENDINGS[name]
    whole, busy = reply(FENCED, next(iter(endings))), {"error": {"message": "busy"}}
    text_from(name, whole)
    mock.first, started = [(429, busy, "0.2"), (503, busy), (529, busy)], time.monotonic()
    assert (text_from(name, whole), len(mock.requests)) == (FENCED, 5)
    assert time.monotonic() - started >= 0.2
    mock.first = [(429, busy, "3600")]
    assert (text_from(name, whole), len(mock.requests)) == ("model_rate_limited", 6)
    assert "Try again in 3,600 s" in text_from.message


@pytest.mark.heavy
def test_googles_wait_is_read_from_its_body_and_one_that_is_not_given_is_chosen(mock, text_from):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "45s"}]
    error = {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Slow down."}
    mock.first = [(429, {"error": error}, None), (429, {"error": error | {"details": details}}, None)]
    assert (text_from("google:m", None), len(mock.requests)) == ("model_rate_limited", 2)
    assert "45 s" in text_from.message


@pytest.mark.parametrize(
    ("refusal", "sent"),
    [
        ("'temperature' does not support 0 with this model.", {"max_tokens": 16_000}),
        (
            "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
            {"temperature": 0, "max_completion_tokens": 16_000},
        ),
        (
            "This model's maximum context length is 8192 tokens. However, you requested 19000.",
            {"temperature": 0},
        ),
        ("Invalid max_tokens value, the valid range is [1, 8192]", {"temperature": 0}),
    ],
)
def test_a_setting_that_the_server_refuses_is_done_without(mock, text_from, refusal, sent):
    mock.first = [(400, {"error": {"message": refusal}})]
    assert text_from("m", completion(FENCED)) == FENCED
    names = ("temperature", "max_tokens", "max_completion_tokens")
    bodies = [{name: body[name] for name in names if name in body} for _, body in mock.requests]
    assert bodies == [{"temperature": 0, "max_tokens": 16_000}, sent]


@pytest.mark.parametrize(
    ("words", "read", "context", "is_cut"),
    [
        (5000, 5020, None, False),
        (5000, 2050, None, True),
        (4200, 4096, None, True),
        (4080, 4096, 8192, False),
        (3100, 3000, 3000, True),
        (2980, 2998, 3000, True),
        (5000, 165, 3000, True),
        (5000, 0, None, False),
    ],
)
def test_a_reply_to_a_prompt_that_was_cut_is_not_used(mock, text_from, words, read, context, is_cut):
    mock.loaded = context and {"models": [{"name": "m:latest", "context_length": context}]}
    reply = completion(FENCED, read=read) | {"system_fingerprint": "fp_ollama"}
    assert text_from("m", reply, "order " * words) == ("model_context" if is_cut else FENCED)
    assert not is_cut or "OLLAMA_CONTEXT_LENGTH" in text_from.message


def test_a_server_that_gives_no_reason_or_a_false_one_is_not_believed(text_from):
    texts = [text_from("m", completion(text, None)) for text in (FENCED, "SELECT 1 FROM orders")]
    assert texts == [FENCED, "model_interrupted"]
    assert text_from("m", completion(FENCED), max_reply_tokens=4) == "model_reply_limit"
    assert "`max_reply_tokens` under [model]" in text_from.message


def test_openai_is_asked_not_to_store_also_when_it_is_given_as_an_address(mock, text_from, monkeypatch):
    monkeypatch.setattr(retention, "OPENAI_HOSTS", (".127.0.0.1",))
    text_from("m", completion(FENCED))
    assert (mock.requests[0][1]["store"], mock.requests[0][1]["max_completion_tokens"]) == (False, 16_000)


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
    # It may ramble on to the limit, or write no query.
    failures = ("model_failed", "model_unreachable", "model_timeout", "model_context", "model_interrupted")
    assert not answer.error or answer.error.code not in failures, answer.error
    assert answer.tokens > 500
    newest = next(built.audit_records(user="support-t1"))
    assert (newest.query_id, newest.model) == (answer.query_id, SMALL_MODEL)
