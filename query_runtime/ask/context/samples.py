"""Values from a caller's own rows, for the columns that the contract marks as safe to show."""

import threading
import time
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from cachetools import LRUCache, cached

from query_runtime.ask.context.words import content_stems
from query_runtime.ask.ranking.schema import ColumnName
from query_runtime.catalog import View
from query_runtime.gateway import Gateway
from query_runtime.results import Notice, Value
from snapshot_builder.spec.errors import NotCompleted, StillframeError, listing
from snapshot_builder.spec.grants import EVERYTHING
from snapshot_builder.spec.model import quote

MOST_COLUMNS = 32
_MOST_VALUES = 2000
_LONGEST_VALUE = 80
_MOST_SHOWN = 5
_SECONDS = 5.0


class Samples(NamedTuple):
    """The values of one column to show. Those that the question mentions come first."""

    values: list[Value]
    mentioned: int


class _ColumnValues:
    def __init__(self, commonest_first: Sequence[Value]) -> None:
        self._stems = {value: tuple(set(content_stems(str(value)))) for value in commonest_first}
        self._uses = Counter(chain(*self._stems.values()))

    def samples(self, asked: set[str]) -> Samples:
        # All of a value, or a word that few values have: "Acme" mentions 'Acme Trading Ltd'.
        rare = {part for part in asked if len(part) > 3 and self._uses[part] <= _MOST_SHOWN}
        hits = {
            value: len(asked.intersection(parts))
            for value, parts in self._stems.items()
            if parts and (asked.issuperset(parts) or not rare.isdisjoint(parts))
        }
        mentioned = sorted(hits, key=lambda value: (-hits[value] / len(self._stems[value]), -hits[value]))
        return Samples(list(dict.fromkeys([*mentioned, *self._stems]))[:_MOST_SHOWN], len(mentioned))


class _Reader:
    """Reads columns as one caller, within one time limit."""

    def __init__(self, gateway: Gateway, view: View) -> None:
        self._gateway, self._view = gateway, view
        self._ends_at = time.monotonic() + _SECONDS
        # With the user, so that the audit log has a record for everyone who was shown a value.
        self.caller = (view.snapshot.manifest_sha256, view.catalog.access.digest, view.user)

    @cached_property
    def _options(self) -> dict[str, Any]:
        """Ask for the view's snapshot and, if it was narrowed, for its scope."""
        view, grants = self._view, self._view.catalog.access.grants
        options: dict[str, Any] = {"snapshot": view.snapshot.manifest.snapshot}
        if self._gateway.view(view.user, options).catalog.access.grants != grants:
            options["narrow"] = {
                dimension: [value for grant in grants for value in grant[dimension]]
                for dimension in view.catalog.contract.scope
                if all(grant[dimension] != EVERYTHING for grant in grants)
            }
        return options

    def read(self, at: ColumnName) -> _ColumnValues:
        table, column = map(quote, at)
        left = self._ends_at - time.monotonic()
        if left <= 0:
            raise NotCompleted("timeout", "The time for sample values is used up.")
        result = self._gateway.query(
            f"SELECT {column} FROM {table} WHERE length({column}) BETWEEN 1 AND {_LONGEST_VALUE} "
            f"GROUP BY {column} ORDER BY count(*) DESC, {column} LIMIT {_MOST_VALUES}",
            self._view.user,
            self._options | {"timeout": left},
        )
        scope = [
            {name: values if values == EVERYTHING else list(values) for name, values in grant.items()}
            for grant in self._view.catalog.access.grants
        ]
        # The policy may have changed since the view was taken.
        if result.rows is None or result.scope != scope:
            raise NotCompleted("no_samples", "The values could not be read.")
        return _ColumnValues([value for (value,) in result.rows])


class Sampler:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._read = cached(
            LRUCache(8 * MOST_COLUMNS),
            key=lambda reader, at: (reader.caller, at),
            condition=threading.Condition(),
        )(_Reader.read)

    def samples(
        self, question: str, view: View, columns: Sequence[ColumnName]
    ) -> tuple[dict[ColumnName, Samples], list[Notice]]:
        reader, asked = _Reader(self._gateway, view), set(content_stems(question))
        found, failed = {}, []
        for at in columns[:MOST_COLUMNS]:
            try:
                found[at] = self._read(reader, at).samples(asked)
            except StillframeError:
                failed.append(".".join(at))
        message = f"No sample values could be read for {listing(failed)}."
        return found, [Notice(code="no_samples", message=message)] if failed else []
