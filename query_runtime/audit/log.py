"""The audit log: a folder of hash chains, one for each process that is writing."""

import heapq
import json
import os
import threading
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from query_runtime.audit.attachments import Attachments
from query_runtime.audit.chain import chain_paths
from query_runtime.audit.encoding import decode_record, encode_record
from query_runtime.audit.index import Filter, newest_links
from query_runtime.audit.record import AuditRecord
from query_runtime.audit.verification import Verification, verify_log
from query_runtime.audit.writer import ChainWriter, take_chain
from snapshot_builder.spec.errors import Invalid, NotCompleted

if TYPE_CHECKING:
    from query_runtime.audit.sharing import SharedStore


def new_query_id() -> str:
    return os.urandom(16).hex()


class AuditLog:
    """Thread-safe, and any number of processes may share the folder.

    With a `shared` store, records go there within seconds, and those of other folders are found too.
    """

    def __init__(self, folder: Path, shared: "SharedStore | None" = None) -> None:
        self._folder = folder.absolute()
        self._attachments = Attachments(self._folder / "attachments")
        self._lock = threading.Lock()
        self._writer: ChainWriter | None = None
        self._sharing = None
        if shared:
            from query_runtime.audit.sharing import Sharing

            self._sharing = Sharing(shared, self._folder, self._attachments)

    def append(self, record: AuditRecord) -> None:
        """Return once the record is on disk, or raise NotCompleted."""
        try:
            encoded = encode_record(record, self._attachments)
        except (TypeError, ValueError):
            raise _not_recorded("it holds a value that SQL cannot take", "Check the parameters.") from None
        except OSError as error:
            raise _not_written(error) from error
        try:
            with self._lock:
                writer = self._usable_writer()
                number = writer.write(encoded, record.query_id, record.user)
            writer.sync_through(number)
        except OSError as error:
            raise _not_written(error) from error
        if self._sharing:
            self._sharing.send_soon()

    def find(self, query_id: str) -> AuditRecord | None:
        """Return the record, or None if there is none that matches its digest."""
        found = next(self._newest(("query_id", query_id), self._chains(fetch=False)), None)
        if found or not self._sharing:
            return found
        return next(self._newest(("query_id", query_id), self._chains()), None)

    def records(self, *, user: str | None = None) -> Iterator[AuditRecord]:
        """Yield records lazily, newest first. Damaged ones are left out; `verify` names them."""
        return self._newest(None if user is None else ("user", user), self._chains())

    def verify(self, head: str | None = None) -> Verification:
        """Check the whole log and, given an earlier head, that all it covered is still there."""
        chains = self._chains()
        return verify_log(
            chains, self._attachments, head, self._sharing.lost_or_changed() if self._sharing else ()
        )

    def send(self) -> int:
        """Send the shared store every record here that it lacks, whoever wrote it. Return the bytes."""
        if self._sharing is None:
            raise Invalid(
                "no_bucket", "The store is a folder, so the audit log is not shared. Nothing is to send."
            )
        return self._sharing.send_all()

    def close(self) -> None:
        """Free this process's chain for another to continue."""
        with self._lock:
            if self._writer is not None:
                self._writer.close()
        if self._sharing:
            self._sharing.close()

    def _chains(self, *, fetch: bool = True) -> dict[str, Path]:
        if self._sharing is None:
            return {path.stem: path for path in chain_paths(self._folder)}
        if fetch:
            self._sharing.fetch()
        return self._sharing.chains()

    def _usable_writer(self) -> ChainWriter:
        if self._writer is None or not self._writer.is_usable:
            if self._writer is not None:
                self._writer.close()
            self._writer = take_chain(self._folder)
        return self._writer

    def _newest(self, wanted: Filter | None, paths: dict[str, Path]) -> Iterator[AuditRecord]:
        @lru_cache(maxsize=32)
        def read_attachment(digest: str) -> Any:
            content = self._attachments.read(digest)
            if content is None:
                raise FileNotFoundError(digest)
            return json.loads(content)

        chains = [newest_links(path, wanted) for path in paths.values()]
        links = heapq.merge(*chains, key=lambda link: str(link.record.get("at")), reverse=True)
        # Two continuations of one chain both have its start.
        for _, (link, *_) in groupby(links, lambda link: link.digest):
            try:
                record = decode_record(link.record, read_attachment)
            except FileNotFoundError:
                continue
            yield record


def _not_written(error: OSError) -> NotCompleted:
    return _not_recorded(
        error.strerror or "the write failed", "Check the audit folder's space and permissions."
    )


def _not_recorded(reason: str, remedy: str) -> NotCompleted:
    return NotCompleted(
        "audit_failed", f"The request could not be recorded ({reason}), so its answer is withheld. {remedy}"
    )
