"""Adding to a YAML file that a person wrote, and leaving their comments and layout as they are."""

import json
from collections.abc import Sequence
from typing import Any

import yaml


def with_value(text: str, keys: Sequence[str], value: Any) -> str | None:
    """Add a key, replace a scalar, or put items at the start of a list. None if the layout does not allow that."""
    node, left = yaml.compose(text, Loader=yaml.SafeLoader), list(keys)
    while (
        left
        and isinstance(node, yaml.MappingNode)
        and left[0] in (own := {k.value: v for k, v in node.value})
    ):
        node = own[left.pop(0)]
    nested = value
    for key in reversed(left):
        nested = {key: nested}
    if node is None:
        edited = f"{text}\n{as_yaml(nested)}".lstrip("\n")
    elif isinstance(node, yaml.ScalarNode):
        edited = f"{text[: node.start_mark.index]}{' ' * (not node.value)}{_flow(nested)}{text[node.end_mark.index :]}"
    elif isinstance(node, yaml.CollectionNode) and node.flow_style:
        at = node.start_mark.index + 1
        edited = f"{text[:at]}{_flow(nested)[1:-1]}{', ' * bool(node.value)}{text[at:]}"
    else:
        at, indent = node.start_mark.index, " " * node.start_mark.column
        # Above the comments on what comes first, which would otherwise seem to be about the new lines.
        lines = text[:at].removesuffix(indent).splitlines(keepends=True)
        kept = len(lines)
        while indent and kept and lines[kept - 1].startswith(f"{indent}#"):
            kept -= 1
        added = "".join(indent + line for line in as_yaml(nested).splitlines(keepends=True))
        edited = "".join([*lines[:kept], added, *lines[kept:], indent, text[at:]])
        if not indent and isinstance(node, yaml.MappingNode):
            edited = f"{text.rstrip()}\n\n{added}"
    try:
        expected = _merged(_plain(text), keys, _plain(_flow(value)))
        return edited if _plain(edited) == expected else None
    except (yaml.YAMLError, TypeError, AttributeError):
        return None


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, style="|" if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def as_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)


def _flow(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _plain(text: str) -> Any:
    return yaml.load(text, Loader=yaml.BaseLoader)


def _merged(old: Any, keys: Sequence[str], value: Any) -> Any:
    if keys:
        return {**(old or {}), keys[0]: _merged((old or {}).get(keys[0]), keys[1:], value)}
    return [*value, *(old or ())] if isinstance(value, list) else value
