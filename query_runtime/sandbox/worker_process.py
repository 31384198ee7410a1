"""The parent's end of one worker: starting it, one exchange at a time, and ending it."""

import marshal
import os
import socket
import subprocess
import sys
import weakref
from pathlib import Path
from typing import Any

from query_runtime.sandbox.job import Execution, Job
from query_runtime.sandbox.protocol import LENGTH, NEXT, RECEIVE_BYTES, Opening, Query, framed, missing_bytes
from query_runtime.sandbox.reply import BadReply, longest_reply_bytes, read_reply
from query_runtime.sandbox.zone_file import zone_file
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import Invalid, MissingData, NotCompleted, StillframeError

# The worker runs this very copy of the package, and finds its libraries where the parent would.
_BOOTSTRAP = """\
import sys
channel, memory_bytes, package_root, *libraries = sys.argv[1:]
sys.path.insert(0, package_root)
import query_runtime
sys.path[:] = [*sys.path[1:], *libraries, package_root]
from query_runtime.sandbox.worker import serve
serve(int(channel), int(memory_bytes))
"""
_PACKAGE_ROOT = str(Path(__file__).absolute().parents[2])
# A socket cannot wait for more than 2**31 milliseconds.
_LONGEST_WAIT_SECONDS = 2_000_000

Setting = tuple[object, ...]


def setting_of(job: Job, extract_fd: int) -> Setting:
    """Identify what a worker must have open for a job.

    The inode cannot pass to another file meanwhile, because the worker holds it open.
    """
    files = map(os.fstat, (extract_fd, *job.attached.values()))
    identities = ((file.st_dev, file.st_ino, file.st_size, file.st_mtime_ns) for file in files)
    return *identities, *job.attached, job.time_zone, job.week_starts


class WorkerProcess:
    def __init__(self, memory_bytes: int) -> None:
        self.setting: Setting | None = None
        try:
            self._channel, self._process = _start(memory_bytes)
        except OSError as error:
            raise NotCompleted(
                "worker_lost",
                f"A sandbox process could not be started: {error.strerror}. "
                "Check the limits on processes, memory and open files.",
            ) from error
        self._finalizer = weakref.finalize(self, _stop, self._channel, self._process, os.getpid())

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        """End the process from any thread. The thread that uses it must still call `stop`."""
        self._process.kill()

    def stop(self) -> None:
        self._finalizer()

    def run(self, job: Job, extract_fd: int, setting: Setting, deadline: Deadline) -> Execution:
        is_open = setting == self.setting
        request = _request(
            job, None if is_open else Opening(zone_file(job.time_zone), job.week_starts, tuple(job.attached))
        )
        deadline.check("waiting for a sandbox")
        try:
            self._send(request, [] if is_open else [extract_fd, *job.attached.values()], deadline)
            while isinstance(
                reply := read_reply(self._receive(longest_reply_bytes(job), deadline), job), list
            ):
                # The worker goes on while this chunk is dealt with.
                self._send(NEXT, [], deadline)
                _hand_over(reply, job)
        except BaseException as error:
            # Whatever interrupted the exchange, a late reply must never reach the next request.
            self.stop()
            if isinstance(error, TimeoutError):
                raise deadline.error("running the query") from None
            if isinstance(error, OSError | EOFError | BadReply):
                raise NotCompleted(
                    "worker_lost",
                    f"The sandbox process ended (status {self._process.returncode}) without an answer. "
                    "Try again; if it recurs, simplify the query.",
                ) from None
            raise
        if not isinstance(reply, StillframeError):
            self.setting = setting
            return reply
        if not is_open:
            # The worker has dropped its last extract, and may have failed to open this one.
            self.setting = None
        if isinstance(reply, NotCompleted | MissingData):
            # Start clean after exhausted memory or a corrupt file.
            self.stop()
        raise reply

    def _send(self, request: bytes, descriptors: list[int], deadline: Deadline) -> None:
        self._wait_until(deadline)
        if descriptors:
            # A descriptor travels with data, and one byte always fits.
            socket.send_fds(self._channel, [request[:1]], descriptors)
            request = request[1:]
        self._channel.sendall(request)

    def _receive(self, longest_bytes: int, deadline: Deadline) -> bytearray:
        received = bytearray()
        while missing := missing_bytes(received):
            if not 0 < missing <= longest_bytes:
                raise BadReply
            self._wait_until(deadline)
            more = self._channel.recv(RECEIVE_BYTES)
            if not more:
                raise EOFError
            received += more
        return received[LENGTH.size :]

    def _wait_until(self, deadline: Deadline) -> None:
        seconds = deadline.seconds_left
        if not seconds:
            raise TimeoutError
        self._channel.settimeout(min(seconds, _LONGEST_WAIT_SECONDS))


def _hand_over(chunk: list[list[Any]], job: Job) -> None:
    assert job.receive
    try:
        job.receive(chunk)
    except OSError as error:
        # It must not pass for the loss of the worker.
        raise NotCompleted("io_error", f"The rows could not be kept on disk: {error.strerror}.") from None


def _request(job: Job, opening: Opening | None) -> bytes:
    query = Query(
        job.sql,
        dict(job.parameters),
        job.cutoff_utc,
        job.max_rows,
        job.max_bytes,
        job.explain,
        "none" if job.discard else "chunks" if job.receive else "whole",
    )
    for name, value in query.parameters.items():
        # SQLite would bind NaN as NULL.
        if value != value or type(value) not in (int, float, str, bytes, bool, type(None)):
            raise Invalid("bad_parameter", f"The parameter {name!r} must be a number, text, a BLOB or NULL.")
    return framed(marshal.dumps((opening and tuple(opening), tuple(query))))


def _start(memory_bytes: int) -> tuple[socket.socket, "subprocess.Popen[bytes]"]:
    folders = [folder for folder in map(Path, sys.path) if folder.is_absolute() and folder.exists()]
    libraries = [str(folder) for folder in folders if not folder.samefile(os.curdir)]
    ours, theirs = socket.socketpair()
    with theirs:
        arguments = [str(theirs.fileno()), str(memory_bytes), _PACKAGE_ROOT, *libraries]
        try:
            return ours, subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _BOOTSTRAP, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                cwd="/",
                # Some builds of Python cannot start without this one variable.
                env={name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ},
                # Ctrl-C in a terminal is for the parent to handle.
                process_group=0,
            )
        except BaseException:
            ours.close()
            raise


def _stop(channel: socket.socket, process: "subprocess.Popen[bytes]", parent_pid: int) -> None:
    if os.getpid() == parent_pid:
        process.kill()
        process.wait()
    else:
        # A fork of the parent only lets go of its copies of the descriptors.
        process.returncode = 0
    channel.close()
    assert process.stdin is not None
    process.stdin.close()
