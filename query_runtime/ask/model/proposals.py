"""Reading a model's plain-text reply. Nothing here is trusted: whatever it proposes goes through the gateway."""

import json
import re
from contextlib import suppress
from typing import Any, Literal

from pydantic import Field

from query_runtime.ask.periods import Readings, StatedCutoffs
from query_runtime.request import validated
from query_runtime.trail import printable
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.model import Frozen, Identifier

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
    r"""'(?:[^']|'')*'|"[^"]*"|--[^\n]*|/\*.*?\*/|(?P<end>;"""
    rf"|\n[ \t*]*(?!(?i:{_SQL_WORDS})\b)"
    rf"(?:Note|Explanation|(?:I|[A-Z][a-z]+)(?: (?!(?:{_SQL_WORDS})\b)[a-z]+){{2}})\b)",
    re.DOTALL,
)
_PART = r"(PARAM(?:ETER)?S|PERIODS?|CUTOFFS?|ASSUME[SD]?|SPELLINGS?|CONFIRMED)"
_PARTS = {
    "PAR": "params",
    "PER": "periods",
    "CUT": "cutoffs",
    "ASS": "assumes",
    "SPE": "spellings",
    "CON": "confirmed",
}
_NOT_JSON = 'The parameters could not be read. Write them as one JSON object, such as {"name": "value"}.'
_LONGEST_NOTE = 500


class Proposal(Frozen):
    kind: Literal["sql", "report", "clarify", "cannot", "nothing"]
    # The SQL, the report's name, the question back, or the reason why there is nothing to run.
    text: str = ""
    params: dict[str, Any] = {}
    periods: dict[Identifier, Readings] = Field({}, max_length=20)
    cutoffs: StatedCutoffs = StatedCutoffs()
    # Words of the question, each with what the model takes it to mean.
    assumes: dict[str, str] = Field({}, max_length=20)
    # For a thing whose spelling it does not know, the values and patterns that it tries.
    spellings: dict[str, list[str | int]] = {}
    # Whether the model stands by the joins and values that it was told have failed their tests.
    confirmed: bool = False


class _Unreadable(Exception):
    pass


def without_thoughts(reply: str) -> str:
    return _THOUGHT.sub("", reply).strip()


def read_proposal(reply: str) -> Proposal:
    """A part that cannot be read spoils the whole, since what ran without it would answer another question."""
    try:
        reply, parts = _labelled_parts(without_thoughts(reply))
        kind, text, own = _main_part(reply)
        if kind not in ("sql", "report"):
            return Proposal(kind=kind, text=text)
        params = {
            name.removeprefix(":"): each
            for name, each in (own.pop("params", {}) | parts.pop("params", {})).items()
        }
        return validated(Proposal, {**own, **parts, "kind": kind, "text": printable(text), "params": params})
    except (_Unreadable, Invalid) as error:
        return Proposal(kind="nothing", text=str(error))


def _labelled_parts(reply: str) -> tuple[str, dict[str, Any]]:
    """Take out each line such as PARAMS {...}, and return the rest."""
    parts: dict[str, Any] = {}
    label = re.compile(
        _LABEL.format(_PART) + r":?[ \t*]*(?:\s*(```(?:json)?|`)\s*|\s*)(?=\{|true\b|false\b)", re.M | re.I
    )
    while found := label.search(reply):
        name = _PARTS[found[1][:3].upper()]
        try:
            value, end = json.JSONDecoder().raw_decode(reply, found.end())
        except (ValueError, RecursionError):
            raise _Unreadable(f"{found[1]} could not be read. Write it as one JSON object.") from None
        if name != "confirmed" and not isinstance(value, dict):
            raise _Unreadable(f"Write {found[1]} as one JSON object.")
        parts[name] = parts.get(name, {}) | value if name != "confirmed" else value
        rest = re.sub(r"\A\s*`+", "", reply[end:]) if found[2] else reply[end:]
        reply = reply[: found.start()] + rest
    if found := re.search(rf"^[ \t*#`]*{_PART}\b", reply, re.MULTILINE):
        raise _Unreadable(f"{found[1]} could not be read. Follow it with JSON, or leave it out.")
    return reply.strip(), parts


def _main_part(reply: str) -> tuple[Any, str, dict[str, Any]]:
    fences = _FENCE.findall(reply)
    if any(body.strip() and not end for body, end in fences) or _OPEN_TAG.search(reply):
        raise _Unreadable("The reply ends inside a block, so it may be cut short. Write all of it.")
    fenced = [body.strip() for body, _ in fences]
    for text in (reply, *fenced):
        if proposal := _from_json(text):
            return proposal
    blocks = [*("".join(groups).strip() for groups in _TAG.findall(reply)), *fenced]
    statements = [
        each for each in blocks if re.match(rf"(?:\s|--[^\n]*\n|/\*.*?\*/)*+{_STATEMENT}", each, re.I | re.S)
    ]
    for kind in ("clarify", "cannot"):
        # A model that asks back may well quote SQL, which is then no proposal.
        if found := re.search(_LABEL.format(kind.upper()) + ":?[ \t*]*(.*)", reply, re.MULTILINE):
            return kind, printable(found[1].strip()[:_LONGEST_NOTE]), {}
    if found := re.search(
        _LABEL.format("REPORT") + r":?[ \t*`\"']*([\w.-]*\w)[ \t*`\"'.]*", reply, re.MULTILINE
    ):
        if not statements:
            return "report", found[1], {"params": _report_params(reply[found.end() :])}
        if reply[found.end() :][:1] in ("\n", "{"):
            raise _Unreadable("The reply has both a report and SQL. Give one of them.")
    if len({" ".join(each.rstrip("; ").split()) for each in statements}) > 1:
        raise _Unreadable("The reply holds several queries. Write only the one that answers.")
    if statements:
        sql = statements[0]
    elif found := next(filter(None, (start.search(reply) for start in _STARTS)), None):
        sql = _up_to_prose(reply[found.start() :].lstrip(" \t*"))
    else:
        raise _Unreadable("The reply holds no query. Write one SELECT in a ```sql block.")
    return "sql", sql, _further(fenced)


def _further(fenced: list[str]) -> dict[str, Any]:
    """Read the parts from a JSON block beside the SQL, where a model has put them there."""
    objects = [fields for each in fenced if (fields := _object(each))]
    parts = {
        name.lower(): value
        for each in objects
        for name, value in each.items()
        if name.lower() in _PARTS.values()
    }
    if not isinstance(parts.get("params", {}), dict):
        raise _Unreadable(_NOT_JSON)
    return parts


def _report_params(rest: str) -> dict[str, Any]:
    """Take in every object after a report's name. A condition left unread would let its default run instead."""
    params: dict[str, Any] = {}
    while start := re.match(r"(?:[\s*`]|json|PARAM(?:ETER)?S:?)*(?=\{)", rest, re.IGNORECASE):
        try:
            fields, end = json.JSONDecoder().raw_decode(rest, start.end())
        except (ValueError, RecursionError):
            raise _Unreadable(_NOT_JSON) from None
        params, rest = params | fields, rest[end:]
    if re.search(r"\A[^\n]*\w|[{=<>]|\b(?:REPORT|PARAM|WHERE|SELECT)|(?<!Note)(?<!Explanation):", rest):
        raise _Unreadable(_NOT_JSON)
    return params


def _from_json(text: str) -> tuple[str, str, dict[str, Any]] | None:
    fields = {name: value for name, value in (_object(text) or {}).items() if value is not None}
    params = fields.pop("params", None) or fields.pop("parameters", None) or {}
    parts = {name: fields.pop(name) for name in _PARTS.values() if name in fields}
    for kind in ("report", "sql", "clarify", "cannot"):
        if isinstance(value := fields.pop(kind, None), str) and value.strip():
            if not isinstance(params, dict):
                raise _Unreadable(_NOT_JSON)
            value = value.strip() if kind == "sql" else value.strip()[:_LONGEST_NOTE]
            return kind, printable(value), parts | {"params": fields | params}
    return None


def _object(text: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        return dict(json.JSONDecoder().raw_decode(text)[0]) if text.startswith("{") else None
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
