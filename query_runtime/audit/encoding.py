"""A record as JSON, with every value kept exactly and large fields moved into attachments."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from query_runtime.audit.attachments import Attachments
from query_runtime.audit.record import FORMAT, AuditRecord
from query_runtime.results import value_from_json
from snapshot_builder.spec.errors import Invalid

_LONGEST_INLINE_BYTES = 1024
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))
_LONE_SURROGATE = re.compile("[\ud800-\udbff](?![\udc00-\udfff])|(?<![\ud800-\udbff])[\udc00-\udfff]")

_Pairs = tuple[tuple[str, Any], ...]


def encode_record(record: AuditRecord, attachments: Attachments) -> bytes:
    """Return one line of JSON, once the attachments that it names are durable."""
    fields = {name: value for name, value in vars(record).items() if value is not None}
    for name in ("notices", "withheld", "assumptions"):
        if listed := fields.pop(name, None):
            fields[name] = list(map(dict, listed))
    if any(isinstance(value, dict) for value in record.parameters.values()):
        raise TypeError("a parameter is a mapping, which would be read back as a tagged value")
    fields["at"] = record.at.isoformat(timespec="microseconds").replace("+00:00", "Z")
    fields["parameters"] = record.parameters_as_json(record.parameters)
    if record.window is not None:
        fields["window"] = dict(record.window)
    attached = {}
    for name, hashable in (
        ("grants", tuple(map(_pairs, record.grants))),
        ("columns", (_pairs(record.columns),)),
        ("extract_columns", (_pairs(record.extract_columns),)),
        ("author_grants", tuple(map(_pairs, record.author_grants or ()))),
        ("author_columns", (_pairs(record.author_columns or {}),)),
    ):
        if attachment := _as_attachment(hashable, is_list=name.endswith("grants")):
            attachments.store(*attachment)
            attached[name] = attachment[0]
            del fields[name]
    if attached:
        fields["attached"] = attached
    return _json_bytes(fields)


def attached_digests(fields: Mapping[str, Any]) -> dict[str, str]:
    """Return the digest of each field that is kept in an attachment."""
    return dict(fields.get("attached", {}))


def decode_record(fields: Mapping[str, Any], read_attachment: Callable[[str], Any]) -> AuditRecord:
    if fields.get("format") not in range(1, FORMAT + 1):
        raise Invalid(
            "audit_format",
            f"Audit record {fields['query_id']} has format {fields.get('format')}, "
            f"but this version reads formats up to {FORMAT}. Upgrade Stillframe.",
        )
    whole = {name: value for name, value in fields.items() if name != "attached"}
    whole |= {name: read_attachment(digest) for name, digest in attached_digests(fields).items()}
    whole["parameters"] = {name: value_from_json(value) for name, value in fields["parameters"].items()}
    return AuditRecord(**whole)


def _pairs(lists: Mapping[str, Any]) -> _Pairs:
    return tuple([(name, items if isinstance(items, str) else tuple(items)) for name, items in lists.items()])


# The same grants come with request after request, and looking one up costs far less than writing it out.
@lru_cache(maxsize=128)
def _as_attachment(mappings: tuple[_Pairs, ...], *, is_list: bool) -> tuple[str, bytes] | None:
    content = _json_bytes(list(map(dict, mappings)) if is_list else dict(mappings[0]))
    return (hashlib.sha256(content).hexdigest(), content) if len(content) > _LONGEST_INLINE_BYTES else None


def _json_bytes(value: object) -> bytes:
    text = _ENCODER.encode(value)
    try:
        return text.encode()
    except UnicodeEncodeError:
        # Two surrogates that happen to form a pair stay raw: escaped, they would be read as one character.
        escaped = _LONE_SURROGATE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
        return escaped.encode(errors="surrogatepass")
