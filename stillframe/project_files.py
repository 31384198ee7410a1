"""A project's contract, policy, reports and examples, read again whenever they change."""

import errno
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.contract_file import CONTRACT_FILE, load_contract
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.policy import Policy
from snapshot_builder.spec.policy_file import POLICY_FILE, PolicyFile, load_policy_file
from snapshot_builder.spec.yaml_file import MAX_FILE_BYTES
from snapshot_builder.store.disk import signature

if TYPE_CHECKING:
    from query_runtime.ask.context.examples import Examples
    from query_runtime.reports import Report

T = TypeVar("T")
# File times are coarse, so a file this fresh could change again without its times showing it.
_SETTLED_AFTER_NS = 2_000_000_000


class _Watched(Generic[T]):
    """What was last made from a file, for as long as the file and `basis` stay the same."""

    def __init__(self, path: Path, read: Callable[[Path], object] = Path.read_bytes) -> None:
        self._path = path
        self._read = read
        self._last: tuple[object, object, object, T] | None = None

    def get(self, load: Callable[[], T], basis: object = None) -> T:
        return self.parsed(lambda _: load(), lambda _: load(), basis)

    def parsed(
        self, parse: Callable[[Any], T], unreadable: Callable[[OSError], T], basis: object = None
    ) -> T:
        """Make the value from the very content that is remembered, which a second read might not give."""
        last = self._last
        try:
            current = signature(self._path.stat())
            if last and last[0] == current and last[2] is basis:
                return last[3]
            settled = time.time_ns() - current.changed_ns > _SETTLED_AFTER_NS
            content = self._read(self._path)
        except OSError as error:
            return unreadable(error)
        value = last[3] if last and last[1] == content and last[2] is basis else parse(content)
        self._last = (current if settled else None, content, basis, value)
        return value

    def content(self) -> bytes:
        with suppress(OSError):
            return self._path.read_bytes()
        return b""

    def sql_files(self) -> list["_Watched[bytes]"]:
        return list(map(_Watched, sorted(self._path.glob("*.sql")))) if self._path.is_dir() else []


def _read_at_rest(path: Path) -> bytes:
    """A read that overlaps a write could join the start of an old row to the end of a new one."""
    for _ in range(3):
        before = signature(path.stat())
        if before.size_bytes > MAX_FILE_BYTES:
            raise OSError(errno.EFBIG, f"it is larger than {MAX_FILE_BYTES >> 20} MiB")
        content = path.read_bytes()
        if signature(path.stat()) == before:
            return content
    raise OSError(errno.EBUSY, "it is being written")


class ProjectFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._contract = _Watched[Contract](folder / CONTRACT_FILE)
        self._sql_folders = [
            _Watched[list[_Watched[bytes]]](folder / each, os.listdir) for each in ("tables", "rules")
        ]
        self._sql: list[bytes] = []
        self._policy_file = _Watched[PolicyFile](folder / POLICY_FILE)
        self._policy: tuple[PolicyFile, Callable[[], Policy]] | None = None
        self._listing = _Watched[dict[str, Path]](folder / "reports", os.listdir)
        self._reports: dict[Path, _Watched[Report]] = {}
        self._examples: _Watched[Examples] | None = None

    def contract(self) -> Contract:
        sql = [
            each.get(each.content) for folder in self._sql_folders for each in folder.get(folder.sql_files)
        ]
        if sql != self._sql:
            self._sql = sql
        return self._contract.get(lambda: load_contract(self._folder), self._sql)

    def policy(self) -> Policy:
        return self.policy_and_contract()[0]

    def policy_and_contract(self) -> tuple[Policy, Contract]:
        contract = self.contract()
        file = self._policy_file.get(lambda: load_policy_file(self._folder, contract), contract)
        last = self._policy
        if last is None or last[0] is not file:
            last = self._policy = file, self._policy_source(file, contract)
        return last[1](), contract

    def _policy_source(self, file: PolicyFile, contract: Contract) -> Callable[[], Policy]:
        if file.users_from is None:
            policy = Policy(file, contract)
            return lambda: policy
        path = self._folder / file.users_from
        table = _Watched[Policy](path, _read_at_rest)

        def unreadable(error: OSError) -> Policy:
            raise Invalid("bad_policy", f"Cannot read {path}, which `users_from` names: {error.strerror}.")

        return lambda: table.parsed(lambda content: Policy(file, contract, (path, content)), unreadable)

    def report_names(self) -> list[str]:
        return list(self._report_paths())

    def report(self, name: str) -> "Report":
        from query_runtime.reports import load_report

        path = self._report_paths()[name]
        return self._reports.setdefault(path, _Watched(path)).get(lambda: load_report(path))

    def examples(self) -> "Examples":
        from query_runtime.ask.context.examples import EXAMPLES_FILE, load_examples

        path = self._folder / EXAMPLES_FILE
        self._examples = self._examples or _Watched(path)
        return self._examples.get(lambda: load_examples(path))

    def _report_paths(self) -> dict[str, Path]:
        return self._listing.get(self._list_reports)

    def _list_reports(self) -> dict[str, Path]:
        folder = self._folder / "reports"
        paths = sorted(folder.iterdir()) if folder.is_dir() else []
        return {path.stem: path for path in paths if path.suffix in (".yaml", ".yml") and path.name[0] != "."}
