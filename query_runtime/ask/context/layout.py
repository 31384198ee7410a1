"""How a schema's tables hang together: which belong to one subject, and which stand side by side."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from query_runtime.ask.context.schema import Schema
from query_runtime.ask.context.words import stems

_NAMESPACE = re.compile(r"(.+)(?:__|\.)(.+)", re.DOTALL)
_FEWEST_SHARING_A_PREFIX = 3


def split_namespace(name: str) -> tuple[str, str]:
    """Split sales__orders or sales.orders. A name without a namespace gets an empty one."""
    found = _NAMESPACE.fullmatch(name)
    return (found[1], found[2]) if found else ("", name)


def subjects(schema: Schema) -> list[list[str]]:
    """Group the tables that references connect, or whose names start alike. A question is mostly about one."""
    linked: dict[str, set[str]] = {name: set() for name in schema.tables}
    pairs = [(join.table, join.parent) for join in schema.joins]
    for one, other in (*pairs, *_sharing_a_prefix(schema.tables)):
        linked[one].add(other)
        linked[other].add(one)
    first_of: dict[str, str] = {}
    groups = defaultdict(list)
    for name in schema.tables:
        waiting = [name]
        while waiting:
            if (reached := waiting.pop()) not in first_of:
                first_of[reached] = name
                waiting += linked[reached]
        groups[first_of[name]].append(name)
    return list(groups.values())


def _sharing_a_prefix(names: Collection[str]) -> Iterable[tuple[str, str]]:
    prefixes = {name: (split_namespace(name)[0] or name.partition("_")[0]).casefold() for name in names}
    uses = Counter(prefixes.values())
    first_with: dict[str, str] = {}
    for name, prefix in prefixes.items():
        if split_namespace(name)[0] or uses[prefix] >= _FEWEST_SHARING_A_PREFIX:
            yield name, first_with.setdefault(prefix, name)


def parents(schema: Schema, groups: Iterable[list[str]]) -> dict[str, set[str]]:
    """List the tables that each table refers to, or seems to by its column names. Only ranking uses this."""
    found: dict[str, set[str]] = {name: set() for name in schema.tables}
    for join in schema.joins:
        found[join.table].add(join.parent)
    for group in groups:
        known_as = defaultdict(set)
        for name in group:
            if len(schema.tables[name].key) == 1:
                own, key = stems(split_namespace(name)[1]), stems(schema.tables[name].key[0])
                known_as["".join(own + key if key in (["id"], ["code"], ["name"]) else key)].add(name)
        for name in group:
            for column in schema.tables[name].columns:
                if len(candidates := known_as.get("".join(stems(column)), set())) == 1:
                    found[name] |= candidates
    return {name: others - {name} for name, others in found.items()}
