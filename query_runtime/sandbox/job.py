"""What the sandbox is asked to run, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from query_runtime.results import Value


@dataclass(frozen=True)
class Job:
    sql: str
    parameters: Mapping[str, Value]
    cutoff_utc: str
    time_zone: str
    week_starts: int  # 0 is Monday.
    max_rows: int
    max_bytes: int  # Counts text as UTF-8, BLOBs, and a few bytes for each value and row.
    explain: bool = False
    # Descriptors of further extracts, by the name that the SQL gives each.
    attached: Mapping[str, int] = field(default_factory=dict)
    # If set, the rows go here in chunks, as a list for each column. If it raises, the query is stopped.
    receive: Callable[[list[list[Value]]], None] | None = None
    # The rows are stepped through, and none is sent.
    discard: bool = False


@dataclass(frozen=True)
class Execution:
    column_names: tuple[str, ...]
    rows: list[list[Value]]
    cut_by: Literal["rows", "bytes"] | None
    plan: list[str] | None
    sqlite_version: str
    landlock_abi: int = 0  # The version of Landlock that confined the worker; 0 if none did.
