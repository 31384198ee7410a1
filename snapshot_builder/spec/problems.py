"""Mistakes in a project's files, each at the keys that lead to it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from snapshot_builder.spec.errors import listing, suggestion
from snapshot_builder.spec.model import RESERVED_PREFIX

Keys = Sequence[str | int]


class Problem(NamedTuple):
    keys: Keys
    message: str


def unknown_names(keys: Keys, names: Iterable[str], known: Collection[str], kind: str) -> Iterator[Problem]:
    for name in names:
        if name not in known:
            mend = suggestion(name, known) or (f" There is: {listing(known)}." if known else " Declare it.")
            yield Problem(keys, f"There is no {kind} {name!r}.{mend}")


def name_clashes(keys: Keys, names: Iterable[str]) -> Iterator[Problem]:
    seen: dict[str, str] = {}
    for name in names:
        if name.lower().startswith((RESERVED_PREFIX, "sqlite_")):
            yield Problem((*keys, name), "Names that start like this are reserved. Rename it.")
        if name.lower() in seen:
            yield Problem((*keys, name), f"To SQL, this is the name {seen[name.lower()]!r} again. Rename it.")
        seen[name.lower()] = name
