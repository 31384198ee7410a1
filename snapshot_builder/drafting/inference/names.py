"""The tables that a column's name may stand for, and how well."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from snapshot_builder.drafting.inference.columns import Column, Table
from snapshot_builder.drafting.inference.roles import QUALIFIERS
from snapshot_builder.drafting.inference.words import (
    IDENTIFYING,
    NATURAL,
    Words,
    abbreviates,
    is_named_after,
    singular,
    words_of,
)


class Fit(IntEnum):
    """How some words name a table, from the weakest way."""

    # Its name is short for them, or just looks so: department for dept, but also partner for parts.
    SPELT_OUT = 0
    ABBREVIATION = 1
    # The stem of its key, which says nothing of the table: account_id for balances.
    KEY = 2
    # The end of its name: channel for sales_channels.
    ENDING = 3
    # The stem of its key, which is named after it: custid for customers.
    OWN_KEY = 4
    NAME = 5
    # Its name, once the column's own table is put first: status, in orders, for order_statuses.
    IN_CONTEXT = 6


class Match(NamedTuple):
    table: Table
    fit: Fit
    # The words of the stem before those that name the table.
    prefix: Words


class Names:
    """An index of tables by name, so that no column is compared with every table."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self._exact: dict[str, list[tuple[Table, Fit]]] = defaultdict(list)
        self._by_initial: dict[str, list[Table]] = defaultdict(list)
        self._by_last_word: dict[str, list[Table]] = defaultdict(list)
        self._subjects = {"".join(table.subject) for table in tables}
        self.identifiers = {
            table: [each for each in _identifiers(table) if each.may_be_unique] for table in tables
        }
        self._abbreviated = cache(self._find_abbreviated)
        for table in tables:
            for alias, fit in self._aliases(table):
                self._exact[alias].append((table, fit))
            if table.subject:
                self._by_initial[table.subject[0][0]].append(table)
                self._by_last_word[table.subject[-1]].append(table)

    def ending_in(self, words: frozenset[str]) -> list[Table]:
        return [table for word in sorted(words) for table in self._by_last_word.get(word, ())]

    def best(self, column: Column) -> list[Match]:
        """Find the tables that the longest end of a column's stem names, and of those the best named."""
        for prefix, end in self._ends(column):
            found = list(self._exact.get("".join(end), ()))
            if not prefix:
                context = self._exact.get("".join((*column.table.subject, *end)), ())
                found += [(table, Fit.IN_CONTEXT) for table, fit in context if fit is Fit.NAME]
            # Any key has its own stem, which says nothing.
            found = [each for each in found if not (each[0] is column.table and each[1] is Fit.KEY)]
            if not found and column.name.marker in IDENTIFYING:
                found = self._abbreviated(end)
            if found:
                top = max(fit for _, fit in found)
                return [
                    Match(table, top, prefix) for table in dict.fromkeys(t for t, fit in found if fit is top)
                ]
        return []

    def belongs_elsewhere(self, match: Match, column: Column) -> bool:
        """Whether the table is the detail of a third one, as customer_types is for a type_id of products."""
        owner = "".join(match.table.subject[:-1])
        return (
            match.fit in (Fit.ENDING, Fit.OWN_KEY)
            and column.name.stem[len(match.prefix) :] == match.table.subject[-1:]
            and owner in self._subjects
            and owner not in "".join((*column.table.subject, *match.prefix))
        )

    def _aliases(self, table: Table) -> Iterator[tuple[str, Fit]]:
        subject = table.subject
        yield "".join(subject), Fit.NAME
        yield "".join(map(singular, words_of(table.drafted.found.original[-1]))), Fit.NAME
        if self.identifiers[table]:
            yield from (("".join(subject[start:]), Fit.ENDING) for start in range(1, len(subject)))
            last = subject[-1] if subject else ""
            # The end of a compound, as book is of textbook. Both parts must be long enough to be words.
            yield from ((last[start:], Fit.ABBREVIATION) for start in range(4, len(last) - 3))
        for column in self.identifiers[table]:
            stem = column.name.stem
            if stem and column.name.marker in IDENTIFYING:
                yield "".join(stem), Fit.OWN_KEY if is_named_after(stem, subject) else Fit.KEY
            elif stem and stem == subject[: len(stem)]:
                yield "".join(stem), Fit.KEY

    def _ends(self, column: Column) -> Iterator[tuple[Words, Words]]:
        """Split a stem in two in every way, the longest end first."""
        stem, table = column.name.stem, column.table
        for start in range(len(stem)):
            yield stem[:start], stem[start:]
        # Where nothing shows the words, one may end like another, as report does like port.
        for start in range(1, len(stem[0]) - 1) if len(column.words) == 1 else ():
            prefix, end = stem[0][:start], stem[0][start:]
            if not (fits := {fit for _, fit in self._exact.get(end, ())}) and not self._abbreviated((end,)):
                continue
            is_distinct = len(end) >= 7 or (len(end) >= 4 and fits == {Fit.OWN_KEY})
            if _starts_most_columns(prefix, table):
                yield (), (end,)
            elif column.name.marker and len(end) >= 3 and (is_distinct or _is_known_prefix(prefix, table)):
                yield (prefix,), (end,)

    def _find_abbreviated(self, end: Words) -> list[tuple[Table, Fit]]:
        alike = self._by_initial.get(end[0][0], ())
        return [(table, Fit.ABBREVIATION) for table in alike if abbreviates(end, table.subject)] + [
            (table, Fit.SPELT_OUT) for table in alike if abbreviates(table.subject, end)
        ]


def _identifiers(table: Table) -> Iterator[Column]:
    """Yield the key, and the columns whose names say that they may identify the table's rows."""
    for column in table.columns.values():
        stem, marker = column.name
        is_own = is_named_after(stem, table.subject) or stem == table.subject[: len(stem)]
        if (
            column.is_key
            or (is_own and marker in IDENTIFYING)
            or (is_own and column.type == "text" and (marker in NATURAL or stem))
        ):
            yield column


def _starts_most_columns(prefix: str, table: Table) -> bool:
    names = table.drafted.readings
    return len(prefix) >= 2 and sum(name.lower().startswith(prefix) for name in names) > max(
        2, len(names) / 2
    )


def _is_known_prefix(prefix: str, table: Table) -> bool:
    return (
        prefix in QUALIFIERS
        or (len(prefix) <= 3 and prefix[0] == "".join(table.subject)[:1])
        or (len(prefix) >= 2 and not re.search("[aeiou]", prefix))
        or abbreviates((singular(prefix),), table.subject[-1:])
    )
