"""Reading a model's plain-text reply. Nothing here is trusted: whatever it proposes goes through the gateway."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

_THOUGHT = re.compile(
    r"^.*</(?:think|thinking|reasoning)>|<(?:think|thinking|reasoning)>.*", re.DOTALL | re.IGNORECASE
)
_FENCE = re.compile(
    r"(?:```|~~~)[ \t]*(?:(?!select\b|with\b)[a-z]+\b)?(.*?)(?:```|~~~|\Z)", re.DOTALL | re.IGNORECASE
)
_TAG = re.compile(r"<sql>(.*?)</sql>|(?<!`)`(select\b[^`]*\bfrom\b[^`]*)`", re.DOTALL | re.IGNORECASE)
_LABEL = r"^[ \t*#`]*{}\b[ \t*`]*"
_WITH = r"with\s+(?:recursive\s+)?\S+\s*(?:\([^()]*\)\s*)?as\s*(?:(?:not\s+)?materialized\s*)?\("
_STATEMENT = r"(?:select|insert|update|delete|drop|create|alter|attach|pragma|replace|values|with)\b"
# In prose, "select" starts SQL in capitals, or at the start of a line or after a label if it looks like SQL.
_START = re.compile(
    rf"(?i:\b{_WITH})|\bSELECT\b|(?i:(?:^|(?<=:))[ \t*]*select\b(?!\s+(?:the|all\s+the|an?)\b))"
    r"|\b(?:INSERT INTO|DELETE FROM|DROP TABLE|UPDATE \S+ SET|ATTACH|PRAGMA)\b",
    re.MULTILINE,
)
_PIECE = re.compile(
    r"""'(?:[^']|'')*'|"[^"]*"|--[^\n]*|/\*.*?\*/"""
    r"""|(?P<end>;|\n[ \t*]*PARAMS\b|\n[ \t]*(?=(?:This|The|It|Note|Here|I|Explanation)\b[: ]))"""
    r"""|(?P<gap>\n[ \t]*\n\s*(?P<next>\w+|\S))""",
    re.DOTALL,
)
_GOES_ON = re.compile(
    r"select|from|where|group|having|order|limit|union|except|intersect|join|left|inner|cross|on|and|or|[(),-]",
    re.I,
)
_LONGEST_NOTE = 500


@dataclass(frozen=True)
class Proposal:
    kind: Literal["sql", "report", "clarify", "cannot", "nothing"]
    # The SQL, the report's name, the question back, or the reason.
    text: str = ""
    params: dict[str, Any] = field(default_factory=dict)


def without_thoughts(reply: str) -> str:
    return _THOUGHT.sub("", reply).strip()


def read_proposal(reply: str) -> Proposal:
    reply = without_thoughts(reply)
    fenced = [body.strip() for body in _FENCE.findall(reply)]
    for text in (reply, *fenced):
        if proposal := _from_json(text):
            return proposal
    params = _object_after(re.search(_LABEL.format("PARAM(?:ETER)?S") + ":?", reply, re.M | re.I), reply)
    if found := re.search(_LABEL.format("REPORT") + r":?[ \t*`\"']*([\w.-]*\w)", reply, re.MULTILINE):
        return Proposal("report", found[1], params or _object_after(found, reply))
    # The last block is the model's final word, if it has thought aloud.
    for block in reversed([*("".join(groups).strip() for groups in _TAG.findall(reply)), *fenced]):
        if re.match(rf"(?:\s|--[^\n]*\n|/\*.*?\*/)*+{_STATEMENT}", block, re.IGNORECASE | re.DOTALL):
            return Proposal("sql", re.split(r"\n\s*PARAMS\b", block)[0].strip(), params)
    for kind in ("clarify", "cannot"):
        if found := re.search(_LABEL.format(kind.upper()) + ":?[ \t*]*(.*)", reply, re.MULTILINE):
            return Proposal(kind, found[1].strip()[:_LONGEST_NOTE])
    if found := _START.search(reply):
        return Proposal("sql", _up_to_prose(reply[found.start() :].lstrip(" \t*")), params)
    return Proposal("nothing")


def _from_json(text: str) -> Proposal | None:
    fields = _object_after(re.match(r"(?=\{)", text), text)
    params = fields.get("params") or fields.get("parameters")
    for kind in ("report", "sql", "clarify", "cannot"):
        if isinstance(value := fields.get(kind), str) and value.strip():
            value = value.strip() if kind == "sql" else value.strip()[:_LONGEST_NOTE]
            return Proposal(kind, value, params if isinstance(params, dict) else {})
    return None


def _object_after(label: re.Match[str] | None, text: str) -> dict[str, Any]:
    if label and (start := text.find("{", label.end())) >= 0:
        with suppress(ValueError, RecursionError):
            fields = json.JSONDecoder().raw_decode(text, start)[0]
            return {name.removeprefix(":"): value for name, value in fields.items()}
    return {}


def _up_to_prose(text: str) -> str:
    for piece in _PIECE.finditer(text):
        if piece["end"] or (piece["gap"] and not _GOES_ON.fullmatch(piece["next"])):
            # A second statement stays, so that the guard refuses the whole and no half of it runs.
            if piece["end"] == ";" and re.match(
                rf"\s*{_STATEMENT}(?-i:(?<![a-z]))", text[piece.end() :], re.I
            ):
                continue
            return text[: piece.start()].strip()
    return text.strip().removesuffix("`").removesuffix("**")
