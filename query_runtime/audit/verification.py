"""Checks every line, link, attachment and index of an audit log."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from query_runtime.audit.attachments import Attachments
from query_runtime.audit.chain import SUFFIX, Link, lines_from, origin_digest, read_link
from query_runtime.audit.encoding import attached_digests
from query_runtime.audit.head import Tip, format_head, parse_head, parse_tips, tip_text
from query_runtime.audit.index import entry_of, index_path, usable_index
from snapshot_builder.spec.durable import sync
from snapshot_builder.spec.model import Frozen

_MOST_PROBLEMS_PER_CHAIN = 100


class Problem(Frozen):
    code: str
    file: str
    # The line of the chain, which in a sound chain is the record's number.
    record: int | None
    message: str

    def __str__(self) -> str:
        return self.message


class Verification(Frozen):
    records: int
    chains: int
    head: str
    problems: list[Problem]
    # Those of the journal's tips that the log no longer has.
    lost_tips: list[str] = []


def verify_log(
    chains: Mapping[str, Path],
    attachments: Attachments,
    head: str | None,
    vouched: Iterable[str],
    damaged_in_store: Iterable[str],
    erased: Collection[str],
) -> Verification:
    """`vouched` are the tips that the journal's entries name, and `erased` the digests of rewritten lines."""
    is_intact = cache(lambda digest: attachments.read(digest) is not None)
    given, in_journal = list(parse_head(head).items()) if head is not None else [], parse_tips(vouched)
    wanted = {tip for _, tip in (*given, *in_journal)}
    checks = [_ChainCheck(path, wanted, is_intact, erased) for path in chains.values()]
    problems = [problem for check in checks for problem in check.problems]
    # A chain's digests start from its name, so a tip can be in no other chain, except a copy of its own.
    found = {tip for check in checks for tip in check.found}
    lost = [(name, tip) for name, tip in sorted(in_journal) if tip not in found]
    for witness, tips in (
        ("the head", [each for each in given if each[1] not in found]),
        ("the journal", lost),
    ):
        for name, tip in dict(tips).items():
            code, what = (
                ("tail_removed", "names this record, but it has been removed or rewritten.")
                if name in chains
                else ("chain_removed", "reaches it, but the chain is gone.")
            )
            problems.append(_problem(code, name + SUFFIX, tip.number, f"{witness} {what}"))
    for name in damaged_in_store:
        message = (
            f"The store has lost or changed some of audit/{name}. Keep {chains[name]}. "
            "`stillframe audit send` replaces a lost end."
        )
        problems.append(Problem(code="store_differs", file=chains[name].name, record=None, message=message))
    return Verification(
        records=sum(check.records for check in checks),
        chains=len(checks),
        head=format_head(
            {name: check.tip for name, check in zip(chains, checks, strict=True) if check.tip.number}
        ),
        problems=problems,
        lost_tips=[tip_text(*each) for each in lost],
    )


def _problem(code: str, file: str, record: int, what: str) -> Problem:
    message = f"{file}, record {record}: {what} Compare the log with a backup."
    return Problem(code=code, file=file, record=record, message=message)


class _ChainCheck:
    def __init__(
        self, path: Path, wanted: Collection[Tip], is_intact: Callable[[str], bool], erased: Collection[str]
    ) -> None:
        self.path = path
        self.records = 0
        self.tip = Tip(0, origin_digest(path))
        self.problems: list[Problem] = []
        self._is_intact = is_intact
        self._erased = erased
        entries = bytearray()
        self.found: list[Tip] = []
        with path.open("rb") as file:
            index_bytes, _ = usable_index(path, file)
            for offset, link in self._sound_links(lines_from(file, 0)):
                entries += entry_of(link, offset)
                if self.tip in wanted:
                    self.found.append(self.tip)
            # The head must not name a record that a power cut could still take. A backup may be read-only.
            with suppress(OSError):
                sync(file.fileno())
        if index_bytes and not self.problems:
            self._check_index(entries[:index_bytes], index_bytes)

    def _sound_links(self, lines: Iterator[tuple[int, bytes]]) -> Iterator[tuple[int, Link]]:
        follows_damage = False
        for offset, line in lines:
            self.records += 1
            link = read_link(line)
            if link is None or (
                link.is_erased and hashlib.sha256(line.rstrip(b"\n")).hexdigest() not in self._erased
            ):
                self._report("record_edited", "it does not match its digest.")
                follows_damage = True
                continue
            if link.number != self.tip.number + 1 and not follows_damage:
                self._report(
                    "chain_broken",
                    f"expected number {self.tip.number + 1} but found {link.number}, "
                    "so records were removed, added or reordered.",
                )
            elif link.previous != self.tip.digest and not follows_damage:
                self._report("chain_broken", "what stands before it has been rewritten or renamed.")
            for field, digest in attached_digests(link.record).items():
                if not self._is_intact(digest):
                    self._report("attachment_damaged", f"{digest}.json, its {field}, is missing or edited.")
            follows_damage = False
            self.tip = Tip(link.number, link.digest)
            yield offset, link

    def _check_index(self, expected: bytearray, index_bytes: int) -> None:
        path = index_path(self.path)
        with path.open("rb") as index:
            if index.read(index_bytes) != expected:
                message = f"{path.name} would hide records of its chain. Delete it; it is rebuilt."
                self.problems.append(
                    Problem(code="index_wrong", file=path.name, record=None, message=message)
                )

    def _report(self, code: str, what: str) -> None:
        if len(self.problems) < _MOST_PROBLEMS_PER_CHAIN:
            self.problems.append(_problem(code, self.path.name, self.records, what))
