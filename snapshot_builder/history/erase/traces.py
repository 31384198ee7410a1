"""The erased values, for finding them outside the tables. They are only ever in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from snapshot_builder.spec.words import Words


@dataclass
class Traces:
    # By field, each value as text, with the text that takes its place.
    values: dict[str, dict[str, str | None]] = field(default_factory=dict)
    # The ids that are personal themselves. Only they are taken out of grants, whatever the dimension.
    ids: dict[str, str] = field(default_factory=dict)
    # The offending values of refused rows, whoever's: with their reports gone, no later erasure could find them.
    refused: set[str] = field(default_factory=set)

    @cached_property
    def words(self) -> Words:
        return Words([*self.ids, *(value for each in self.values.values() for value in each)])

    @cached_property
    def words_in_logs(self) -> Words:
        return Words([*self.ids, *self.refused, *(value for each in self.values.values() for value in each)])

    def in_key(self, key: Mapping[str, Any]) -> dict[str, Any]:
        """Return the key or the scope that a row has after the erasure."""
        return {
            name: self.ids.get(value) or self.values.get(name, {}).get(value) or value
            for name, value in key.items()
        }
