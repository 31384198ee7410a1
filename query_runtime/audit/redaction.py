"""Taking erased values out of records.

A line keeps its length and its digest, so offsets, indexes, heads and the chain all stay. It then starts with
`erased` in place of `digest`, and the erasure's entry in the journal has the digest of its new bytes. That entry
also has the patches, which hold only filler, so that every copy of a line can be changed without the values.
"""

import hashlib
import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from query_runtime.audit.attachments import Attachments
from query_runtime.audit.chain import ERASED_START, lines_from, read_link, stated_digest
from snapshot_builder.spec.contract import SERVER_PARAMETERS
from snapshot_builder.spec.durable import sync
from snapshot_builder.spec.words import FILLER, Words, blanked

# The digest of the new bytes, and the text to write at some offsets.
Patch = tuple[str, tuple[tuple[int, str], ...]]
# By the digest of a record or of an attachment.
Patches = Mapping[str, Patch]
_Path = tuple[str | None, ...]

_JSON_TOKEN = re.compile(rb'"(?:[^"\\]|\\.)*"|[-0-9][-+.0-9eE]*|[{}\[\]:,]')
_JSON_CHARACTER = re.compile(rb"\\u[0-9a-fA-F]{4}|\\.|[\xc0-\xff][\x80-\xbf]*|.", re.DOTALL)
_SQL_TEXT = re.compile(
    r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|--[^\n]*|/\*.*?(?:\*/|$)|(?i:\bAS)\s+\w+(?=\s*(?:,|$|(?i:FROM)\b))""",
    re.DOTALL,
)
_FREE_TEXT = {"question", "comment", "message", "term", "definition"}
# Until a request has rows, these may be any text.
_UNCHECKED = {"report", "allow", "replay_of"}
_GRANTS = {"grants", "author_grants", "narrow"}


def patches_for(
    chains: Iterable[Path], attachments: Attachments, words: Words, ids: Collection[str]
) -> Patches:
    """`ids` are taken out of grants too. Any other value there is a scope that merely reads the same."""
    found: dict[str, Patch] = {}
    read: dict[str, Any] = {}

    def attached(digest: str) -> Any:
        if digest not in read:
            content = attachments.read(digest) or b"{}"
            read[digest] = json.loads(content)
            if isinstance(read[digest], list) and ids:
                new = _rewritten(content, lambda _, text: FILLER * len(text) if text in ids else text)
                found.update({digest: _patch(content, new)} if new != content else {})
        return read[digest]

    for path in chains:
        with path.open("rb") as file:
            for _, line in lines_from(file, 0):
                if not (link := read_link(line)):
                    continue
                whole = link.record | {n: attached(d) for n, d in link.record.get("attached", {}).items()}
                redact = _Redactor(whole, words, ids, found)
                if (new := _rewritten(line, redact)) != line:
                    found[link.digest] = _patch(line, ERASED_START + new[len(ERASED_START) :].rstrip(b"\n"))
    return found


def patched(content: bytes, patches: Sequence[Patch]) -> bytes:
    new = bytearray(content)
    for offset, text in (edit for _, edits in patches for edit in edits):
        new[offset : offset + len(text)] = text.encode()
    return bytes(new)


def patched_lines(lines: bytes, erasures: Sequence[Patches]) -> bytes:
    return b"\n".join(patched(line, _of(stated_digest(line), erasures)) for line in lines.split(b"\n"))


def patch_chain(path: Path, erasures: Sequence[Patches]) -> None:
    """Write in place, so that a process which is appending to the chain need not stop."""
    with path.open("r+b") as file:
        for offset, line in lines_from(file, 0):
            if (new := patched(line, _of(stated_digest(line), erasures))) != line:
                os.pwrite(file.fileno(), new, offset)
        sync(file.fileno())


def patch_attachments(attachments: Attachments, erasures: Sequence[Patches]) -> list[str]:
    """Store the new form of each attachment that changes, and return the digests of the old ones."""
    replaced = []
    for digest, patch in (each for erasure in erasures for each in erasure.items()):
        if content := attachments.read(digest):
            attachments.store(patch[0], patched(content, [patch]))
            replaced.append(digest)
    return replaced


def _of(digest: str, erasures: Sequence[Patches]) -> list[Patch]:
    return [each[digest] for each in erasures if digest in each]


class _Redactor:
    def __init__(self, record: Mapping[str, Any], words: Words, ids: Collection[str], found: Patches) -> None:
        self._words, self._ids, self._found = words, ids, found
        self._has_rows = "result_digest" in record
        self._names = {n.casefold() for t, names in record.get("columns", {}).items() for n in (t, *names)}
        self._bound = {*SERVER_PARAMETERS, *(name for grant in record.get("grants", ()) for name in grant)}
        self._is_report = self._has_rows and "report" in record

    def __call__(self, path: _Path, text: str) -> str:
        if "attached" in path:
            return self._found[text][0] if text in self._found else text
        is_parameter = path[-2:-1] == ("parameters",)
        if not _GRANTS.isdisjoint(path) or (is_parameter and path[-1] in self._bound):
            return FILLER * len(text) if text in self._ids else text
        if path[-1] == "sql" and self._has_rows and not is_parameter:
            return text if self._is_report else self._in_sql(text)
        is_free = path[-1] in _FREE_TEXT or (not self._has_rows and path[-1] in {"sql", *_UNCHECKED})
        return self._words.blanked(text) if is_free or is_parameter else text

    def _in_sql(self, sql: str) -> str:
        """A surname such as Price must not cost `sum(price)` its replay."""
        if not (spans := self._words.spans(sql)):
            return sql
        texts = [
            each
            for each in _SQL_TEXT.finditer(sql)
            if each[0][0] in "'-/" or each[0][1:-1].casefold() not in self._names
        ]
        return blanked(
            sql,
            (
                (start, end)
                for start, end in spans
                if not sql[start:end].isidentifier()
                or any(
                    each.start() <= start < each.end()
                    and not (each[0][0] in "aA" and sql[start:end].casefold() in self._names)
                    for each in texts
                )
            ),
        )


def _rewritten(content: bytes, change: Callable[[_Path, str], str]) -> bytes:
    """Pass each text and number of some JSON to `change`, with the keys that lead to it. No byte moves."""
    new, keys, is_key = bytearray(content), list[str | None](), False
    for token in _JSON_TOKEN.finditer(content):
        raw = token[0]
        if raw in (b"{", b"[", b","):
            keys += [] if raw == b"," else ["" if raw == b"{" else None]
            is_key = keys[-1] is not None
        elif raw in (b"}", b"]"):
            keys.pop()
        elif raw == b":":
            is_key = False
        elif is_key:
            keys[-1] = _decoded(raw)
        else:
            text = _decoded(raw) if raw.startswith(b'"') else raw.decode()
            if (other := change(tuple(key for key in keys if key is not None), text)) != text:
                new[token.start() : token.end()] = _respelt(raw, text, other)
    return bytes(new)


def _decoded(raw: bytes) -> str:
    return str(json.loads(raw.decode(errors="surrogatepass")))


def _respelt(raw: bytes, old: str, new: str) -> bytes:
    spelt = _JSON_CHARACTER.findall(raw[1:-1])
    if not raw.startswith(b'"') or len(spelt) != len(old):
        return b'"%b"' % (FILLER.encode() * (len(raw) - 2))
    return b'"%b"' % b"".join(
        s if a == b else b.encode() * len(s) for s, a, b in zip(spelt, old, new, strict=True)
    )


def _patch(old: bytes, new: bytes) -> Patch:
    differing = bytes(a != b for a, b in zip(old, new, strict=False))
    edits = tuple(
        (run.start(), new[run.start() : run.end()].decode()) for run in re.finditer(b"\1+", differing)
    )
    return hashlib.sha256(new).hexdigest(), edits
