"""Running the application under uvicorn, in one process or several."""

import gc
import multiprocessing
import os
import signal
import socket
import tempfile
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import uvicorn
from uvicorn.supervisors import Multiprocess

from snapshot_builder.spec.errors import NotCompleted

if TYPE_CHECKING:
    from fastapi import FastAPI

_SECONDS_TO_FINISH = 20


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise NotCompleted(
            "cannot_listen", f"Cannot listen on {host}:{port}: {reason}. Choose another --port or --host."
        ) from None


def serve(folder: Path, listener: socket.socket, workers: int) -> None:
    """Return when the process is interrupted or told to end."""
    with tempfile.TemporaryDirectory(prefix="stillframe-") as shared:
        # There is no access log: the audit log is that, and an address can hold a search.
        config = uvicorn.Config(
            partial(_application, folder, Path(shared)),
            factory=True,
            workers=workers,
            access_log=False,
            log_level="warning",
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        if workers > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared
            Multiprocess(config, sockets=[listener]).run()
            return
        # uvicorn raises the signal again once it has shut down.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _application(folder: Path, shared: Path) -> "FastAPI":
    from stillframe.project import Project
    from stillframe.web.app import create_app

    if parent := multiprocessing.parent_process():
        threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    app = create_app(Project(folder), shared)
    # What the imports made stays for good, so collections need not walk through it.
    gc.freeze()
    gc.set_threshold(20_000)
    return app


def _end_with(parent: multiprocessing.process.BaseProcess) -> None:
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
