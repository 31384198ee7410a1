"""The worker process: it confines itself, then answers queries on the one extract it was last handed."""

import binascii
import json
import marshal
import os
import socket
from typing import Any

import apsw

from query_runtime.sandbox.confinement import confine
from query_runtime.sandbox.connection import open_extract
from query_runtime.sandbox.descriptor_vfs import DescriptorVFS
from query_runtime.sandbox.protocol import (
    LENGTH,
    MOST_ATTACHED,
    NEXT,
    RECEIVE_BYTES,
    Opening,
    Query,
    framed,
    missing_bytes,
)
from query_runtime.sandbox.statement import Row, as_failure, run_statement

_ENCODER = json.JSONEncoder(
    ensure_ascii=False,
    check_circular=False,
    separators=(",", ":"),
    default=lambda blob: {"base64": binascii.b2a_base64(blob, newline=False).decode()},
)


class _Worker:
    def __init__(self, channel: socket.socket, memory_bytes: int) -> None:
        self._channel = channel
        # Whether the parent has yet to say that it has the last chunk.
        self._is_awaited = False
        self._memory_bytes = memory_bytes
        self._vfs = DescriptorVFS()
        self._descriptors: list[int] = []
        self._connection: apsw.Connection | None = None
        apsw.hard_heap_limit(memory_bytes)
        self._about = {"sqlite_version": apsw.sqlite_lib_version(), "landlock_abi": confine(memory_bytes)}

    def answer(self, request: bytearray, descriptors: list[int]) -> bytes:
        opening, fields = marshal.loads(request)
        query = Query(*fields)
        try:
            if opening is not None:
                self._close_extract()
                self._descriptors = descriptors
                self._connection = open_extract(self._vfs, descriptors, Opening(*opening), self._memory_bytes)
            assert self._connection is not None
            self._vfs.cutoff_utc = query.cutoff_utc
            return _encoded(run_statement(self._connection, query, self._send_chunk) | self._about)
        except Exception as error:
            failure = as_failure(error)
        return _encoded({"code": failure.code, "message": failure.message})

    def send(self, message: bytes) -> None:
        if self._is_awaited and self._channel.recv(len(NEXT)) != NEXT:
            raise SystemExit
        self._is_awaited = False
        self._channel.sendall(message)

    def _send_chunk(self, rows: list[Row]) -> None:
        # By column, since a list for each row would keep the parent's garbage collector busy.
        self.send(_encoded({"chunk": list(zip(*rows, strict=True))}))
        self._is_awaited = True

    def _close_extract(self) -> None:
        """Drop the descriptors, and with the connection every cached page and statement."""
        connection, descriptors = self._connection, self._descriptors
        self._connection, self._descriptors = None, []
        if connection is not None:
            connection.close(force=True)
        for descriptor in descriptors:
            os.close(descriptor)


def _encoded(reply: dict[str, Any]) -> bytes:
    return framed(_ENCODER.encode(reply).encode())


def _receive(channel: socket.socket) -> tuple[bytearray, list[int]]:
    start, descriptors, _, _ = socket.recv_fds(channel, RECEIVE_BYTES, 1 + MOST_ATTACHED)
    received = bytearray(start)
    while missing_bytes(received):
        more = channel.recv(RECEIVE_BYTES)
        if not more:
            raise SystemExit
        received += more
    return received[LENGTH.size :], descriptors


def serve(channel_fd: int, memory_bytes: int) -> None:
    channel = socket.socket(fileno=channel_fd)
    worker = _Worker(channel, memory_bytes)
    while True:
        worker.send(worker.answer(*_receive(channel)))
