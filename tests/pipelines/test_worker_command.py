import socket
import sys

import pytest

from tests.pipelines import large
from tests.projects import write


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("executor", "broker", "code", "text"),
    [
        ("multiprocess", "", "bad_settings", 'executor = "celery"'),
        ("celery", "", "bad_settings", "STILLFRAME_BROKER"),
        ("celery", "amqp://me:hunter2@127.0.0.1:PORT", "bad_settings", "redis://"),
        ("celery", "redis://:hunter2/x@127.0.0.1:PORT/0", "bad_settings", "percent-encoded"),
        ("celery", "redis://:hunter2@127.0.0.1:PORT/0", "broker_unavailable", "127.0.0.1"),
    ],
)
def test_a_worker_says_why_it_cannot_start(orders, cli, monkeypatch, executor, broker, code, text):
    write(orders, "stillframe.toml", f"[workers]\nexecutor = '{executor}'")
    # Bound but not listening, so that the port is this test's own and refuses.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("STILLFRAME_BROKER", broker.replace("PORT", str(closed.getsockname()[1])))
        status, reply = cli(orders, "worker")
    assert (status, reply["error"]["code"]) == (1, code)
    assert text in reply["error"]["message"]
    assert "hunter2" not in str(reply)


def test_a_worker_without_the_extra_names_it(orders, cli, monkeypatch):
    large.set_workers(orders, executor="celery")
    monkeypatch.setitem(sys.modules, "dagster_celery", None)
    assert '".[celery]"' in cli(orders, "worker")[1]["error"]["message"]
