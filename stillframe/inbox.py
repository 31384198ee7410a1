"""A project's `inbox/`: which files and markers are waiting, and taking them in."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid, Rejected
from snapshot_builder.spec.folders import make_private_folder
from snapshot_builder.spec.yaml_file import read_text
from snapshot_builder.store.disk import signature
from snapshot_builder.store.inbox import MARKER_SUFFIX, delivered_files, end_of_path, is_whole
from stillframe.project import Project

if TYPE_CHECKING:
    from snapshot_builder.ingest.land.staging import CheckedFile
    from snapshot_builder.ingest.receipts import Receipt

_TAKEN = "taken"


@dataclass
class Waiting:
    """What has not been taken in yet. Each path comes with a token that changes when the file does."""

    files: dict[str, dict[Path, str]] = field(default_factory=dict)
    markers: dict[str, dict[Path, str]] = field(default_factory=dict)
    unfinished: list[Path] = field(default_factory=list)
    # Why no source takes a file.
    strays: list[str] = field(default_factory=list)

    def tokens(self, source: str) -> list[str]:
        # A marker speaks for the files delivered before it, so it waits until they are whole.
        markers = {} if self.unfinished else self.markers.get(source, {})
        return [*self.files.get(source, {}).values(), *markers.values()]


class Inbox:
    """Files stay where they were delivered. An empty file per token records that one was taken in.

    With a bucket those lie in the bucket, since the step that ingests may run on another machine than the sensor.
    """

    def __init__(self, project: Project) -> None:
        self._project = project
        self._folder = project.folder / "inbox"
        self._storage = project.store.storage

    def waiting(self, contract: Contract, *, settle_seconds: float) -> Waiting:
        waiting, taken = Waiting(), self._taken()
        for path in [*delivered_files(self._folder), *sorted(self._folder.glob(f"*{MARKER_SUFFIX}"))]:
            with suppress(FileNotFoundError):
                self._note(path, waiting, contract, settle_seconds, taken)
        if waiting.unfinished:
            # It may be a part of a dump, which the other parts would pass for.
            waiting.files = {
                n: files for n, files in waiting.files.items() if contract.sources[n].kind != "dumps"
            }
        return waiting

    def _note(
        self, path: Path, waiting: Waiting, contract: Contract, settle_seconds: float, taken: set[str]
    ) -> None:
        def is_taken(token: str) -> bool:
            return token in taken or _token(token, contract.digest) in taken

        token = _token(self._project.store.storage.address, path, signature(path.stat()))
        if is_taken(token) or contract.ignores(end_of_path(path)):
            return
        if not is_whole(path, settle_seconds):
            waiting.unfinished.append(path)
            return
        try:
            if path.suffix == MARKER_SUFFIX:
                source = contract.one_source(path.stem if len(contract.sources) > 1 else None)
                waiting.markers.setdefault(source, {})[path] = token
                return
            sources = contract.sources_taking(end_of_path(path))
            for source in sources:
                # Each source of a workbook takes its sheet by itself.
                if not is_taken(own := _token(token, source) if sources[1:] else token):
                    if contract.sources[source].kind == "dumps":
                        _require_a_time(contract, source, path)
                    waiting.files.setdefault(source, {})[path] = own
        except Invalid as error:
            waiting.strays.append(f"{path.name}: {error.message}")

    def take(
        self, source: str, *, settle_seconds: float, checked: Sequence["CheckedFile"] = ()
    ) -> list["Receipt"]:
        """Ingest one source's waiting files, then its markers. Refusals come back as receipts."""
        contract = self._project.contract()
        waiting = self.waiting(contract, settle_seconds=settle_seconds)
        files = waiting.files.get(source, {})
        receipts = (
            receipts_of(self._project, list(files), source, checked=checked, unattended=True) if files else []
        )
        for token, receipt in zip(files.values(), receipts, strict=True):
            # A refused file gets another try when the contract changes.
            self._mark(_token(token, contract.digest) if receipt.status == "rejected" else token)
        for path, token in waiting.markers.get(source, {}).items() if not waiting.unfinished else ():
            try:
                through = contract.parse_cutoff(read_text(path, "bad_marker").strip(), f"The time in {path}")
                self._project.ingest(source=source, complete_through=through)
            except Invalid:
                self._mark(token)
                raise
            self._mark(token)
        return receipts

    def _taken(self) -> set[str]:
        local = {path.name for path in self._project.state.glob(f"{_TAKEN}/*")}
        return local.union(self._storage.sizes(_TAKEN) if self._storage.is_shared else ())

    def _mark(self, token: str) -> None:
        if self._storage.is_shared:
            self._storage.create(f"{_TAKEN}/{token}", b"")
        else:
            (make_private_folder(self._project.state / _TAKEN) / token).touch()


def _require_a_time(contract: Contract, source: str, path: Path) -> None:
    """A dump without one would fail every ingest, and so hold up every build."""
    from snapshot_builder.ingest.dumps import stated_time
    from snapshot_builder.ingest.intent import Intent

    stated_time(contract, source, end_of_path(path), Intent())


def receipts_of(project: Project, given: Sequence[Any], source: str, **options: Any) -> list["Receipt"]:
    """Ingest files or a frame, and return every receipt whether or not a file was refused."""
    from snapshot_builder.ingest.receipts import Receipt

    try:
        return project.ingest(*given, source=source, **options)
    except Rejected as error:
        if "files" not in error.details:
            raise
        return [Receipt.model_validate(receipt) for receipt in error.details["files"]]


def _token(*facts: object) -> str:
    return hashlib.sha256(os.fsencode(repr(facts))).hexdigest()[:32]
