"""The rows of an export, which pass through in chunks and are never all in memory.

They go to a sink that holds them back. Only when the probes have passed and the audit record is written does
anyone get them, so an export has the guarantees of any other request.
"""

import marshal
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from query_runtime.audit.digest import RowDigest
from query_runtime.guard.checked import CheckedQuery
from query_runtime.results import CUTOFF_COLUMN, ResultColumn, Value
from query_runtime.sandbox.protocol import PLAIN_MARSHAL
from query_runtime.sandbox.reply import BadReply
from snapshot_builder.spec.errors import Incomplete
from snapshot_builder.spec.policy_file import Role
from snapshot_builder.spec.settings import MIB, Limits

Rows = list[list[Value]]
# Some rows, as a list of values for each column.
Chunk = list[list[Value]]
# What the sandbox counts for a row, or a list, beside its values.
_LIST_BYTES = 5


class RowSink(Protocol):
    def add(self, chunk: Chunk, columns: Sequence[ResultColumn]) -> None: ...


class Allowance(NamedTuple):
    """How large an export may be, and what to say of one that is larger."""

    rows: int
    size_bytes: int
    seconds: float
    advice: str

    @classmethod
    def of(cls, limits: Limits, role: Role | None) -> "Allowance":
        """Without a role it is for the folder's owner, who can read every row anyway."""
        advice = "An operator can raise max_export_rows and max_export_mib in stillframe.toml."
        whole = cls(
            limits.max_export_rows, limits.max_export_mib * MIB, limits.export_timeout_seconds, advice
        )
        if role is None or (role.export_rows or 0) >= whole.rows:
            return whole
        if role.export_rows:
            return whole._replace(
                rows=role.export_rows, advice="An operator can raise the role's export_rows."
            )
        advice = "An operator can give the role export_rows in policy.yaml."
        return cls(limits.max_rows, limits.max_result_mib * MIB, limits.timeout_seconds, advice)

    @classmethod
    def again(cls, limits: Limits) -> "Allowance":
        """For an answer that fitted into a result. Its rows must be the same, which bounds its bytes."""
        advice = "The limit was higher when it was first run."
        return cls(limits.max_rows, limits.max_export_mib * MIB, limits.timeout_seconds, advice)

    def lowered(self, rows: int | None, seconds: float | None) -> "Allowance":
        own = self._replace(seconds=min(self.seconds, seconds or self.seconds))
        if rows and rows < self.rows:
            return own._replace(rows=rows, advice="The request itself set that limit.")
        return own

    def exceeded(self, limit: str) -> Incomplete:
        most = f"{self.rows:,} rows" if limit == "rows" else f"{self.size_bytes // MIB:,} MiB"
        return Incomplete(
            "export_limit",
            f"The export has more than {most}, so nothing was written: a part would pass for the whole. "
            f"Filter it, or add a LIMIT. {self.advice}",
        )


class RowStream:
    """Counts, limits and digests the rows of one request, over all cutoffs of a series."""

    def __init__(self, allowance: Allowance, sink: RowSink, scratch: Path | None) -> None:
        self.allowance = allowance
        self.count = 0
        self.digest = RowDigest(scratch)
        self._sink = sink
        self._size_bytes = 0

    def weigh(self, chunk: Chunk) -> None:
        """Count rows as they left the sandbox, in the same measure as it has."""
        self.count += len(chunk[0])
        self._size_bytes += len(marshal.dumps(chunk, PLAIN_MARSHAL)) + _LIST_BYTES * (
            len(chunk[0]) - len(chunk) - 1
        )
        if self.count > self.allowance.rows or self._size_bytes > self.allowance.size_bytes:
            raise self.allowance.exceeded("rows" if self.count > self.allowance.rows else "bytes")

    def add(self, chunk: Chunk, columns: Sequence[ResultColumn], *, ordered: bool) -> None:
        self.digest.add(zip(*chunk, strict=True), ordered=ordered)
        self._sink.add(chunk, columns)


class Receiver:
    """Passes one snapshot's rows from the sandbox to the stream. In a series they start with their cutoff."""

    def __init__(self, stream: RowStream, checked: CheckedQuery, cutoff: str | None) -> None:
        self._stream, self._checked, self._cutoff = stream, checked, cutoff
        self._samples: dict[tuple[int, type], list[Value]] = {}
        self.count = 0

    @property
    def samples(self) -> Rows:
        """Rows that between them show every type of value in the columns whose type is not known."""
        return list(self._samples.values())

    def __call__(self, chunk: Chunk) -> None:
        columns, count = self._checked.columns, len(chunk[0])
        if len(chunk) != len(columns):
            raise BadReply
        self._stream.weigh(chunk)
        self.count += count
        chunk = [self._checked.restored(at, values) for at, values in enumerate(chunk)]
        for at in (at for at, column in enumerate(columns) if column.type is None):
            for kind, row in dict(zip(map(type, chunk[at]), range(count), strict=True)).items():
                self._samples[at, kind] = [values[row] for values in chunk]
        if self._cutoff:
            chunk, columns = [[self._cutoff] * count, *chunk], (CUTOFF_COLUMN, *columns)
        self._stream.add(chunk, columns, ordered=self._checked.ordered)


class SmallRows:
    """Keeps rows as long as they are no more than a result may hold."""

    def __init__(self, limits: Limits) -> None:
        self.rows: Rows | None = []
        self._most_rows, self._bytes_left = limits.max_rows, limits.max_result_mib * MIB

    def add(self, chunk: Chunk, columns: Sequence[ResultColumn]) -> None:
        if self.rows is None:
            return
        self.rows += map(list, zip(*chunk, strict=True))
        self._bytes_left -= sum(
            len(each) if isinstance(each, str | bytes) else 8 for values in chunk for each in values
        )
        if len(self.rows) > self._most_rows or self._bytes_left < 0:
            self.rows = None
