"""Typed values in a suite's YAML, where every other scalar stays text until a model types it."""

import base64
import re
from typing import Annotated, Any

import yaml
from pydantic import PlainValidator

from query_runtime.results import Value
from snapshot_builder.spec.yaml_file import YamlFile

# Without leading zeros, so that the id 007 stays text.
_INTEGER = r"[+-]?(0|[1-9][0-9]{0,400})"
_REAL = rf"({_INTEGER}(\.[0-9]*)?|[+-]?\.[0-9]+)([eE][+-]?[0-9]+)?"
_WORDS: dict[str, Value] = {"true": 1, "false": 0, ".inf": float("inf"), "-.inf": float("-inf")}


class _Unquoted(str):
    __slots__ = ()


class SuiteFile(YamlFile):
    """Remembers which scalars had no quotes, since that alone tells 7 from "7"."""

    def _plain(self, node: yaml.Node, depth: int) -> Any:
        value = super()._plain(node, depth)
        if not isinstance(node, yaml.ScalarNode) or node.style:
            return value
        return None if value in (None, "~", "null", "Null", "NULL") else _Unquoted(value)


def _typed(written: Any) -> Value:
    if isinstance(written, _Unquoted):
        if re.fullmatch(_INTEGER, written):
            return int(written)
        return float(written) if re.fullmatch(_REAL, written) else _WORDS.get(written.lower(), str(written))
    if isinstance(written, dict) and list(written) == ["base64"]:
        return base64.b64decode(str(written["base64"]), validate=True)
    if written is None or isinstance(written, int | float | str | bytes):
        return written
    raise ValueError("Expected one value: a number, text, null or {base64: ...}. Put quotes around text.")


LiteralValue = Annotated[Value, PlainValidator(_typed)]
