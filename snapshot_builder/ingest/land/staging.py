"""Landing one file: storing its cells and its first events. This needs no journal, so files go in parallel."""

import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from snapshot_builder.engine import parquet
from snapshot_builder.engine.threads import in_parallel, read_ahead
from snapshot_builder.ingest.faults import FaultLog
from snapshot_builder.ingest.land.cells import CellWriter
from snapshot_builder.ingest.land.erasing import Input, Rewriter
from snapshot_builder.ingest.land.frames import Frame
from snapshot_builder.ingest.land.masking import Masker
from snapshot_builder.ingest.land.splitting import absent_marks
from snapshot_builder.ingest.land.strays import Strays
from snapshot_builder.ingest.land.suppression import Suppression
from snapshot_builder.ingest.parse.parser import Observer, Parser
from snapshot_builder.ingest.parse.tally import Tally
from snapshot_builder.ingest.readers.batches import Fault, TextBatch, Unreadable
from snapshot_builder.ingest.readers.formats import ends_in_line_break, reader_for
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid, NotCompleted
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.sources import Source
from snapshot_builder.store.amendments import with_files
from snapshot_builder.store.arrivals import Arrival, Parsed
from snapshot_builder.store.disk import Signature, signature
from snapshot_builder.store.inbox import end_of_path
from snapshot_builder.store.objects import Objects, file_sha256

_WORTH_A_READER_THREAD = 32 * 2**20


@dataclass(frozen=True)
class Incoming:
    path: Path | Frame
    source: str
    sha256: str
    # The file's size and times when it was hashed.
    signature: Signature | None

    @classmethod
    def of(cls, path: Path | Frame, source: str) -> "Incoming":
        if isinstance(path, Frame):
            return cls(path, source, path.sha256, None)
        try:
            before = signature(path.stat())
            return cls(path, source, file_sha256(path), before)
        except OSError as error:
            raise Invalid("unreadable_file", f"Cannot read {path}: {error.strerror}.") from None

    @property
    def end_of_path(self) -> str:
        return self.path.name if isinstance(self.path, Frame) else end_of_path(self.path)

    @property
    def name(self) -> str:
        return self.path.name if isinstance(self.path, Frame) else self.end_of_path.rpartition("/")[2]


def size_of(path: Path | Frame) -> int:
    return path.size_bytes if isinstance(path, Frame) else path.stat().st_size


@dataclass(frozen=True, eq=False)
class Staged:
    """A checked file. It has no id until it is committed."""

    path: Path | Frame
    arrival: Arrival
    faults: FaultLog
    tally: Tally
    # The delivery with the same bytes, if the file was not parsed for that reason.
    twin: str | None = None


class CheckedFile(Frozen):
    """A sound file whose rows a worker has stored."""

    path: str
    size_bytes: int
    # No copy of the file has the same, so the worker read this very one.
    changed_ns: int
    arrival: Arrival
    ids_may_repeat: bool

    @classmethod
    def of(cls, staged: Staged, seen: Signature | None) -> "CheckedFile":
        assert seen, "Only files go to workers."
        return cls(
            path=str(staged.path),
            size_bytes=seen.size_bytes,
            changed_ns=seen.changed_ns,
            arrival=staged.arrival,
            ids_may_repeat=staged.tally.ids_may_repeat,
        )


@dataclass(frozen=True)
class Stager:
    contract: Contract
    objects: Objects
    scratch: Path
    masker: Masker | None
    suppression: Suppression

    def no_faults(self, source: str) -> FaultLog:
        return FaultLog(self.contract.sources[source], parquet.draft_path(self.scratch, "csv"))

    def adopt(self, checked: CheckedFile, source: str) -> Staged | None:
        """Take a worker's word, if it read the same file in the same way and its rows are still stored."""
        path, arrival = Path(checked.path), checked.arrival
        seen = signature(path.stat())
        if (
            (seen.size_bytes, seen.changed_ns) != (checked.size_bytes, checked.changed_ns)
            or (arrival.source, arrival.contract, arrival.mask_key)
            != (source, self.contract.digest, self._mask_key(source))
            or not all(map(self.objects.has, arrival.files))
        ):
            return None
        return Staged(path, arrival, self.no_faults(source), Tally(ids_may_repeat=checked.ids_may_repeat))

    def stage(
        self, incoming: Incoming, *, again: tuple[str, str] | None = None, excused: Sequence[int] = ()
    ) -> Staged:
        """`again` has the id and name of the delivery that the file is, if it is landed anew."""
        source = self.contract.sources[incoming.source].for_delivery(*again or ("", incoming.name))
        batches = _read(incoming.path, source)
        if size_of(incoming.path) > _WORTH_A_READER_THREAD:
            batches = read_ahead(batches, 2)
        parser = self.parser(incoming.source, source, incoming.end_of_path, excused=excused)
        with CellWriter(source, parquet.draft_path(self.scratch)) as cells:
            parsed = self.parse(incoming.source, parser, batches, cells.add)
        landed = None
        if not parser.faults.counts:
            shape = _shape(incoming.path, source)
            landed = cells.stored(self.objects, parsed.events, parsed.contract).model_copy(update=shape)
        if isinstance(incoming.path, Path) and signature(incoming.path.stat()) != incoming.signature:
            raise NotCompleted(
                "file_changed",
                f"{incoming.path} changed while it was being read. Ingest it when it is whole.",
            )
        arrival = Arrival(
            **parsed.parsed,
            id="",
            source=incoming.source,
            name=incoming.name,
            path=incoming.end_of_path,
            sha256=incoming.sha256,
            cells=landed,
        )
        return Staged(incoming.path, arrival, parser.faults, parser.tally)

    def without_erased(self, files: Sequence[Staged]) -> list[Staged]:
        """Take the values of erased people out of files. One file may name the entities of another's events."""
        new = [each for each in files if not each.twin and self.suppression.covers(each.arrival.source)]
        for each in new:
            self.suppression.learn(
                self.objects, Input(self.contract, each.arrival.source), each.arrival.events
            )

        def erased(staged: Staged) -> Staged:
            arrival = self.suppression.applied(self.objects, self.scratch, staged.arrival)
            # A row that could not be read may be anyone's.
            if staged.faults.counts and (
                arrival != staged.arrival or staged.faults.may_name(self.suppression.is_erased)
            ):
                staged.faults.forget_values()
                strays = Rewriter(self.objects, self.scratch, Strays(bool))
                strays.rewrite(Input(self.contract, arrival.source), arrival.events)
                arrival = with_files(arrival, strays.files)
            return replace(staged, arrival=arrival)

        done = dict(zip(new, in_parallel(erased, new), strict=True))
        return [done.get(each, each) for each in files]

    def parser(
        self,
        name: str,
        source: Source,
        path: str,
        *,
        masked: Collection[str] = (),
        excused: Sequence[int] = (),
    ) -> Parser:
        mask = self.masker.apply if self.masker else None
        return Parser(source, self.contract.time_zone, path, self.no_faults(name), mask, masked, excused)

    def parse(
        self, name: str, parser: Parser, batches: Iterable[TextBatch], observe: Observer | None = None
    ) -> Parsed:
        parser.write(batches, draft := parquet.draft_path(self.scratch), observe)
        return Parsed(
            contract=self.contract.digest,
            events=self.objects.add_parquet(draft, parser.tally.rows),
            mask_key=self._mask_key(name),
            **parser.tally.summary(),
        )

    def _mask_key(self, source: str) -> str | None:
        return self.masker.fingerprint if self.masker and self.contract.sources[source].masks else None


def _shape(path: Path | Frame, source: Source) -> dict[str, object]:
    if isinstance(path, Frame):
        return {"is_frame": True}
    return {
        "ends_in_line_break": ends_in_line_break(path, source),
        "absent_marks": absent_marks(path, source),
    }


def _read(path: Path | Frame, source: Source) -> Iterator[TextBatch]:
    try:
        yield from path.read(source) if isinstance(path, Frame) else reader_for(path)(path, source)
    except (OSError, EOFError, zlib.error) as error:
        mend = f"The file cannot be read to its end ({error}). Deliver a whole copy."
        raise Unreadable(Fault("damaged_file", None, None, None, mend)) from None
