"""The audit log: a folder of hash chains, one for each process that is writing."""

import json
import os
import threading
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing, nullcontext, suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from query_runtime.audit.attachments import Attachments
from query_runtime.audit.chain import Link, chain_paths
from query_runtime.audit.encoding import decode_record, encode_record
from query_runtime.audit.head import Tip, tip_text
from query_runtime.audit.index import Filter, newest_links
from query_runtime.audit.listing import Listing
from query_runtime.audit.record import AuditRecord
from query_runtime.audit.redaction import Patches, patch_attachments, patch_chain, patches_for
from query_runtime.audit.verification import Problem, Verification, verify_log
from query_runtime.audit.writer import ChainWriter, take_chain
from snapshot_builder.spec.durable import sync
from snapshot_builder.spec.errors import Invalid, NotCompleted
from snapshot_builder.spec.words import Words

if TYPE_CHECKING:
    from query_runtime.audit.sharing import SharedStore


def new_query_id() -> str:
    return os.urandom(16).hex()


class Counterpart(Protocol):
    """The store's journal. It and the log vouch for each other's heads."""

    def vouched_tips(self) -> Iterable[str]: ...

    def erasures(self) -> Sequence[Patches]:
        """Say how each erasure has rewritten records, oldest first."""

    def loss(self) -> str | None:
        """Say what the journal has lost, if anything."""


class AuditLog:
    """Thread-safe, and any number of processes may share the folder.

    With a `shared` store, records go there within seconds, and those of other folders are found too.
    """

    def __init__(self, folder: Path, shared: "SharedStore | None" = None) -> None:
        self.folder = folder.absolute()
        self._attachments = Attachments(self.folder / "attachments")
        self._lock = threading.Lock()
        self._writer: ChainWriter | None = None
        self.counterpart: Counterpart | None = None
        self._sharing = None
        if shared:
            from query_runtime.audit.sharing import Sharing

            self._sharing = Sharing(shared, self.folder, self._attachments)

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

    def records(self, *, user: str | None = None, cursor: str | None = None, fetch: bool = True) -> Listing:
        """Yield records lazily, newest first. Damaged ones are left out; `verify` names them."""
        return self._newest(None if user is None else ("user", user), self._chains(fetch=fetch), cursor)

    def tips(self) -> tuple[str, ...]:
        """Say how far this folder's chains have come, once that much is on disk."""
        tips = []
        for path in chain_paths(self.folder):
            with suppress(OSError), path.open("rb") as file, closing(newest_links(path, None)) as links:
                for link in islice(links, 1):
                    sync(file.fileno())
                    tips.append(tip_text(path.stem, Tip(link.number, link.digest)))
        return tuple(tips)

    def verify(self, head: str | None = None) -> Verification:
        """Check the whole log, also against the journal, and that all which an earlier head covered is there."""
        vouched = self.counterpart.vouched_tips() if self.counterpart else ()
        erasures = self.counterpart.erasures() if self.counterpart else ()
        chains = self._chains()
        found = verify_log(
            chains,
            self._attachments,
            head,
            vouched,
            self._sharing.lost_or_changed(erasures) if self._sharing else (),
            {digest for each in erasures for digest, _ in each.values()},
        )
        if self.counterpart and (loss := self.counterpart.loss()):
            found.problems.append(
                Problem(code="journal_truncated", file="journal", record=None, message=loss)
            )
        return found

    def patches_for(self, words: Words, ids: Collection[str]) -> Patches:
        """Work out how to take erased values out of every record, also those of other machines."""
        self._chains()
        return patches_for(self._every_copy(), self._attachments, words, ids)

    def redact(self, erasures: Sequence[Patches]) -> None:
        """Rewrite this folder's records. It may be repeated, and no writer has to stop."""
        if any(erasures):
            with self._sharing.alone() if self._sharing else nullcontext():
                replaced = patch_attachments(self._attachments, erasures)
                for path in self._every_copy():
                    patch_chain(path, erasures)
                for digest in replaced:
                    self._attachments.path(digest).unlink(missing_ok=True)

    def redact_shared(self, erasures: Sequence[Patches], scratch: Path) -> None:
        if self._sharing and any(erasures):
            self._sharing.redact(erasures, scratch)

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
            return {path.stem: path for path in chain_paths(self.folder)}
        if fetch:
            self._sharing.fetch()
        return self._sharing.chains()

    def _every_copy(self) -> list[Path]:
        return [path for each in (self.folder, *self.folder.glob("others/*")) for path in chain_paths(each)]

    def _usable_writer(self) -> ChainWriter:
        if self._writer is None or not self._writer.is_usable:
            if self._writer is not None:
                self._writer.close()
            self._writer = take_chain(self.folder)
        return self._writer

    def _newest(self, wanted: Filter | None, paths: dict[str, Path], cursor: str | None = None) -> Listing:
        @lru_cache(maxsize=32)
        def read_attachment(digest: str) -> Any:
            content = self._attachments.read(digest)
            if content is None:
                raise FileNotFoundError(digest)
            return json.loads(content)

        def decode(link: Link) -> AuditRecord | None:
            with suppress(FileNotFoundError):
                return decode_record(
                    link.record | ({"erased": True} if link.is_erased else {}), read_attachment
                )
            return None

        return Listing(paths, wanted, cursor, decode)


def _not_written(error: OSError) -> NotCompleted:
    return _not_recorded(
        error.strerror or "the write failed", "Check the audit folder's space and permissions."
    )


def _not_recorded(reason: str, remedy: str) -> NotCompleted:
    return NotCompleted(
        "audit_failed", f"The request could not be recorded ({reason}), so its answer is withheld. {remedy}"
    )
