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
    r"(?:```|~~~)[ \t]*(?:(?!select\b|with\b)[a-z]+\b)?(.*?)(```|~~~|\Z)", re.DOTALL | re.IGNORECASE
)
_TAG = re.compile(r"<sql>(.*?)</sql>|(?<!`)`(select\b[^`]*\bfrom\b[^`]*)`", re.DOTALL | re.IGNORECASE)
_OPEN_TAG = re.compile(r"<sql>(?!.*</sql>)", re.DOTALL | re.IGNORECASE)
_LABEL = r"^[ \t*#`]*{}\b[ \t*`]*"
_WITH = r"with\s+(?:recursive\s+)?\S+\s*(?:\([^()]*\)\s*)?as\s*(?:(?:not\s+)?materialized\s*)?\("
_STATEMENT = r"(?:select|insert|update|delete|drop|create|alter|attach|pragma|replace|values|with)\b"
# In prose, "select" starts SQL in capitals, or at the start of a line or after a label if it looks like SQL.
_WRITES = r"INSERT INTO|DELETE FROM|DROP TABLE|UPDATE \S+ SET|ATTACH|PRAGMA"
_SELECT = r"select\b(?!\s+(?:the|all\s+the|an?|statement|query)\b)"
# Where SQL starts amid prose: at the start of a line or after a label, or else wherever it is in capitals.
_STARTS = (
    re.compile(rf"(?:^|(?<=:))[ \t*]*(?:{_WITH}|{_SELECT}|(?-i:{_WRITES}))", re.MULTILINE | re.IGNORECASE),
    re.compile(rf"\b(?:(?i:{_WITH})|(?=SELECT)(?i:{_SELECT})|{_WRITES})"),
)
_SQL_WORDS = (
    "from|where|group|having|order|limit|union|except|intersect|join|left|right|full|inner|cross|natural|on|using"
    "|and|or|select|case|when|then|else|end|as|window|not|in"
)
# Only a sentence ends SQL that has no fence. In doubt the rest stays, and the guard refuses the whole.
_PIECE = re.compile(
    r"""'(?:[^']|'')*'|"[^"]*"|--[^\n]*|/\*.*?\*/|(?P<end>;|\n[ \t*]*PARAMS\b"""
    rf"|\n[ \t*]*(?!(?i:{_SQL_WORDS})\b)"
    rf"(?:Note|Explanation|(?:I|[A-Z][a-z]+)(?: (?!(?:{_SQL_WORDS})\b)[a-z]+){{2}})\b)",
    re.DOTALL,
)
_NOT_JSON = 'The parameters could not be read. Write them as one JSON object, such as {"name": "value"}.'
_LONGEST_NOTE = 500


@dataclass(frozen=True)
class Proposal:
    kind: Literal["sql", "report", "clarify", "cannot", "nothing"]
    # The SQL, the report's name, the question back, or the reason why there is nothing to run.
    text: str = ""
    params: dict[str, Any] = field(default_factory=dict)


def without_thoughts(reply: str) -> str:
    return _THOUGHT.sub("", reply).strip()


def read_proposal(reply: str) -> Proposal:
    reply = without_thoughts(reply)
    fences = _FENCE.findall(reply)
    if any(body.strip() and not end for body, end in fences) or _OPEN_TAG.search(reply):
        return Proposal("nothing", "The reply ends inside a block, so it may be cut short. Write all of it.")
    fenced = [body.strip() for body, _ in fences]
    for text in (reply, *fenced):
        if proposal := _from_json(text):
            return proposal
    label = re.search(_LABEL.format("PARAM(?:ETER)?S") + r"(?::|(?=\{))", reply, re.MULTILINE | re.IGNORECASE)
    params = _object_after(label, reply) if label else {}
    blocks = [*("".join(groups).strip() for groups in _TAG.findall(reply)), *fenced]
    statements = [
        each for each in blocks if re.match(rf"(?:\s|--[^\n]*\n|/\*.*?\*/)*+{_STATEMENT}", each, re.I | re.S)
    ]
    for kind in ("clarify", "cannot"):
        # A model that asks back may well quote SQL, which is then no proposal.
        if found := re.search(_LABEL.format(kind.upper()) + ":?[ \t*]*(.*)", reply, re.MULTILINE):
            return Proposal(kind, found[1].strip()[:_LONGEST_NOTE])
    if found := re.search(
        _LABEL.format("REPORT") + r":?[ \t*`\"']*([\w.-]*\w)[ \t*`\"'.]*", reply, re.MULTILINE
    ):
        if not statements:
            return _report(found[1], reply[found.end() :])
        if reply[found.end() :][:1] in ("\n", "{"):
            return Proposal("nothing", "The reply has both a report and SQL. Give one of them.")
    if len({" ".join(each.rstrip("; ").split()) for each in statements}) > 1:
        return Proposal("nothing", "The reply holds several queries. Write only the one that answers.")
    if statements:
        sql = re.split(r"\n\s*PARAMS\b", statements[0])[0].strip()
    elif found := next(filter(None, (start.search(reply) for start in _STARTS)), None):
        sql = _up_to_prose(reply[found.start() :].lstrip(" \t*"))
    else:
        return Proposal("nothing")
    # SQL that needs the parameters fails without them, whereas a report would run on its defaults.
    return Proposal("sql", sql, params or {})


def _report(name: str, rest: str) -> Proposal:
    """Take in every object after a report's name. A condition left unread would let its default run instead."""
    params: dict[str, Any] = {}
    while start := re.match(r"(?:[\s*`]|json|PARAM(?:ETER)?S:?)*(?=\{)", rest, re.IGNORECASE):
        try:
            fields, end = json.JSONDecoder().raw_decode(rest, start.end())
        except (ValueError, RecursionError):
            return Proposal("nothing", _NOT_JSON)
        params, rest = params | {key.removeprefix(":"): value for key, value in fields.items()}, rest[end:]
    if re.search(r"\A[^\n]*\w|[{=<>]|\b(?:REPORT|PARAM|WHERE|SELECT)|(?<!Note)(?<!Explanation):", rest):
        return Proposal("nothing", _NOT_JSON)
    return Proposal("report", name, params)


def _from_json(text: str) -> Proposal | None:
    fields = _object_after(re.match(r"(?=\{)", text), text) or {}
    params = fields.pop("params", None) or fields.pop("parameters", None) or {}
    for kind in ("report", "sql", "clarify", "cannot"):
        if isinstance(value := fields.pop(kind, None), str) and value.strip():
            if not isinstance(params, dict):
                return Proposal("nothing", _NOT_JSON)
            value = value.strip() if kind == "sql" else value.strip()[:_LONGEST_NOTE]
            return Proposal(
                kind, value, {name: each for name, each in fields.items() if each is not None} | params
            )
    return None


def _object_after(label: re.Match[str] | None, text: str) -> dict[str, Any] | None:
    if label and (start := text.find("{", label.end())) >= 0:
        with suppress(ValueError, RecursionError):
            fields = json.JSONDecoder().raw_decode(text, start)[0]
            return {name.removeprefix(":"): value for name, value in fields.items()}
    return None


def _up_to_prose(text: str) -> str:
    for piece in _PIECE.finditer(text):
        if piece["end"]:
            # A second statement stays, so that the guard refuses the whole and no half of it runs.
            goes_on = piece["end"] == ";" and re.match(rf"\s*(?:{_SQL_WORDS.upper()})\b", text[piece.end() :])
            if goes_on or (
                piece["end"] == ";"
                and re.match(rf"\s*{_STATEMENT}(?-i:(?<![a-z]))", text[piece.end() :], re.I)
            ):
                continue
            return text[: piece.start()].strip()
    return text.strip().removesuffix("`").removesuffix("**")
