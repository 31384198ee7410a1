"""Telling whether a text of the project's authors names a scope value that a caller lacks."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from query_runtime.catalog import View
from query_runtime.memo import IdentityMemo
from query_runtime.ports import ExtractSource
from snapshot_builder.spec.policy import Policy

_WORD = re.compile(r"\w+")
_LETTER = re.compile(r"[^\W\d]")


class _Phrases:
    """Values by their words, so that a search takes no longer for more values. Numbers are too common to tell by."""

    def __init__(self, values: Iterable[str]) -> None:
        self._values: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for value in filter(_LETTER.search, values):
            self._values[tuple(_WORD.findall(value.casefold()))].append(value)
        self._lengths = set(map(len, self._values))

    def found_in(self, text: str) -> Iterator[str]:
        words = tuple(_WORD.findall(text.casefold()))
        for length in self._lengths:
            for start in range(len(words) - length + 1):
                found = self._values.get(words[start : start + length], ())
                yield from (each for each in found if _is_meant(each, text))


def _is_meant(value: str, text: str) -> bool:
    """Tell the store A from the article, and the state OR from the conjunction."""
    return (
        not value.isascii()
        or not value.isalpha()
        or len(value) > 2
        or (value in text if value[1:] else value == text)
    )


class ForeignScope:
    def __init__(self, extracts: ExtractSource) -> None:
        self._extracts = extracts
        self._listed = IdentityMemo[_Phrases](16)
        self._stored = IdentityMemo[_Phrases](16)

    def detector(self, view: View) -> Callable[[str], bool]:
        """Test for the values that the policy or contract lists and, where claims grant them, the data has."""
        known = [
            (own, phrases)
            for dimension, own in view.catalog.granted_values.items()
            for phrases in (self._known(view.policy, view, dimension) if view.policy else ())
        ]
        return lambda text: any(
            value not in own for own, phrases in known for value in phrases.found_in(text)
        )

    def _known(self, policy: Policy, view: View, dimension: str) -> Iterator[_Phrases]:
        catalog, snapshot = view.catalog, view.snapshot
        yield self._listed.get((policy,), dimension, lambda: _Phrases(policy.listed_values(dimension)))
        yield _Phrases(
            str(value)
            for (table, column), held in catalog.scope_holders.items()
            if held == dimension
            for value in catalog.contract.tables[table].columns[column].values or ()
        )
        if dimension in policy.claimed_dimensions and catalog.contract.dimension_types[dimension] == "text":
            yield self._stored.get(
                (),
                (snapshot.manifest_sha256, dimension),
                lambda: _Phrases(self._extracts.scope_values(snapshot, dimension)),
            )
