"""The evidence that a question is about a subject, needs a table of it, and needs a column of that."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import log, log1p
from typing import NamedTuple

from query_runtime.ask.context.clues import Clue, Nearness
from query_runtime.ask.context.index import Index

_LABELS = frozenset({"name", "titl", "label"})


class SubjectSignals(NamedTuple):
    words_covered: float
    meanings_covered: float
    best_bm25: float
    covered_by_one_table: float
    covered_by_a_pair: float
    whole_names: float
    whole_phrases: float
    log_vocabulary: float
    nearness: float
    nearest_table: float
    nearest_column: float


class TableSignals(NamedTuple):
    constant: float
    bm25: float
    share_of_words: float
    share_of_meanings: float
    best_for_a_word: float
    name_covered: float
    whole_name: float
    column_covered: float
    log_parents: float
    log_children: float
    log_subject: float
    nearness: float
    nearest_column: float


class NeighbourSignals(NamedTuple):
    """A second look at a table, once each has a likelihood of its own."""

    constant: float
    own_odds: float
    likeliest_parent: float
    likeliest_child: float
    bridges: float
    rivals: float


class ColumnSignals(NamedTuple):
    constant: float
    name_covered: float
    whole_name: float
    share_of_words: float
    is_key: float
    refers: float
    is_label: float
    names_its_table: float
    is_text: float
    seems_to_refer: float
    log_columns: float
    nearness: float
    behind_nearest: float


def _rarity(holders: float, among: int) -> float:
    """BM25's inverse document frequency."""
    return log1p((among - holders + 0.5) / (holders + 0.5))


class Evidence:
    """One question's clues, set against one index."""

    def __init__(self, index: Index, clues: Sequence[Clue], nearness: Nearness | None) -> None:
        self.index, self.clues, self._nearness = index, clues, nearness
        self._spelled = _closest(clue.spelled for clue in clues)
        self._meant = _closest(clue.meant for clue in clues)
        self.bm25: dict[str, float] = defaultdict(float)
        for clue in clues:
            weight = clue.weight * _rarity(len(clue.frequencies), len(index.schema.tables))
            for name, frequency in clue.frequencies.items():
                self.bm25[name] += weight * frequency

    def subjects(self) -> list[SubjectSignals]:
        index, near = self.index, self._nearness
        spelled = self._coverage([clue.tables for clue in self.clues])
        meant = self._coverage([clue.tables_meant for clue in self.clues]) if near else spelled
        alone, paired = self._local_coverage()
        phrases = [0.0] * len(index.subjects)
        for root in self._spelled:
            for phrase, names in index.phrases.get(root, {}).items():
                if all(self._spelled.get(each, 0) > 0.8 for each in phrase):
                    holders = {index.subject_of[name] for name in names}
                    for subject in holders:
                        phrases[subject] += _rarity(len(holders), len(index.subjects))
        return [
            SubjectSignals(
                words_covered=spelled[number],
                meanings_covered=meant[number],
                best_bm25=max(self.bm25.get(name, 0) for name in group),
                covered_by_one_table=max(alone.get(name, 0) for name in group),
                covered_by_a_pair=max(paired.get(name, 0) for name in group),
                whole_names=log1p(sum(self.is_named(name) for name in group if name in self.bm25)),
                whole_phrases=log1p(phrases[number]),
                log_vocabulary=log1p(index.subject_sizes[number]),
                nearness=near.subjects[number] if near else 0,
                nearest_table=max(near.tables[name] for name in group) if near else 0,
                nearest_column=max(max(near.columns[name]) for name in group) if near else 0,
            )
            for number, group in enumerate(index.subjects)
        ]

    def _coverage(self, holdings: Sequence[Mapping[str, float]]) -> list[float]:
        """Count each clue once for a subject, in the table that holds it best."""
        totals = [0.0] * len(self.index.subjects)
        for clue, holders in zip(self.clues, holdings, strict=True):
            best: dict[int, float] = {}
            for name, strength in holders.items():
                if strength > best.get(subject := self.index.subject_of[name], 0):
                    best[subject] = strength
            weight = clue.weight * _rarity(sum(best.values()), len(totals))
            for subject, strength in best.items():
                totals[subject] += weight * strength
        return totals

    def _local_coverage(self) -> tuple[dict[str, float], dict[str, float]]:
        """Score what each table holds alone, and together with the one parent that adds most."""
        held: dict[str, dict[int, float]] = defaultdict(dict)
        for at, clue in enumerate(self.clues):
            weight = clue.weight * _rarity(sum(clue.tables_meant.values()), len(self.index.schema.tables))
            for name, strength in clue.tables_meant.items():
                held[name][at] = weight * strength
        alone = {name: sum(scores.values()) for name, scores in held.items()}
        paired = dict(alone)
        for name, own in held.items():
            for parent in self.index.parents[name]:
                if other := held.get(parent):
                    shared = sum([min(score, other[at]) for at, score in own.items() if at in other])
                    paired[name] = max(paired[name], alone[name] + alone[parent] - shared)
        return alone, paired

    def is_named(self, table: str) -> bool:
        return _covered(self.index.table_stems[table], self._spelled) > 0.8

    def tables(self, group: Sequence[str]) -> dict[str, TableSignals]:
        index, near = self.index, self._nearness
        held = [{name: clue.tables[name] for name in group if name in clue.tables} for clue in self.clues]
        meant = [
            {name: clue.tables_meant[name] for name in group if name in clue.tables_meant}
            for clue in self.clues
        ]
        words, meanings = self._shares(held), self._shares(meant)
        leads: dict[str, float] = defaultdict(float)
        for clue, holders in zip(self.clues, meant, strict=True):
            if holders:
                first, second, *_ = [*sorted(holders.values(), reverse=True), 0.0]
                leader = max(holders, key=holders.__getitem__)
                leads[leader] = max(leads[leader], clue.weight * (first - second))
        best_bm25 = max(self.bm25.get(name, 0) for name in group) or 1
        nearest = {name: (near.tables[name], max(near.columns[name])) if near else (0, 0) for name in group}
        nearest_table, nearest_column = map(max, zip(*nearest.values(), strict=True))
        return {
            name: TableSignals(
                constant=1,
                bm25=self.bm25.get(name, 0) / best_bm25,
                share_of_words=log1p(words[name]),
                share_of_meanings=log1p(meanings[name]),
                best_for_a_word=leads[name],
                name_covered=_covered(index.table_stems[name], self._meant),
                whole_name=self.is_named(name),
                column_covered=max(
                    (
                        _covered(parts, self._meant)
                        for column, parts in index.column_stems[name].items()
                        if (name, column) not in index.referring
                    ),
                    default=0,
                ),
                log_parents=log1p(len(index.parents[name])),
                log_children=log1p(len(index.children[name])),
                log_subject=log(len(group)),
                nearness=nearest[name][0] - nearest_table,
                nearest_column=nearest[name][1] - nearest_column,
            )
            for name in group
        }

    def _shares(self, holdings: Sequence[Mapping[str, float]]) -> dict[str, float]:
        """Divide each clue among its holders, with most for the strongest."""
        shares: dict[str, float] = defaultdict(float)
        for clue, holders in zip(self.clues, holdings, strict=True):
            total = sum(strength**3 for strength in holders.values())
            for name, strength in holders.items():
                shares[name] += clue.weight * strength**4 / total
        return shares

    def neighbours(self, likelihoods: Mapping[str, float]) -> dict[str, NeighbourSignals]:
        parents, children = self.index.parents, self.index.children
        total, found = sum(likelihoods.values()), {}
        for name, own in likelihoods.items():
            around = sorted(parents[name] | children[name], key=lambda each: (-likelihoods[each], each))[:4]
            apart = (
                likelihoods[one] * likelihoods[other]
                for at, one in enumerate(around)
                for other in around[:at]
                if other not in parents[one] and other not in children[one]
            )
            found[name] = NeighbourSignals(
                constant=1,
                own_odds=log(own / (1 - own)),
                likeliest_parent=max(map(likelihoods.__getitem__, parents[name]), default=0),
                likeliest_child=max(map(likelihoods.__getitem__, children[name]), default=0),
                bridges=max(apart, default=0),
                rivals=log1p(total - own),
            )
        return found

    def columns(self, name: str) -> dict[str, ColumnSignals]:
        index, table = self.index, self.index.schema.tables[name]
        holders: dict[str, dict[str, float]] = defaultdict(dict)
        for column, parts in index.column_stems[name].items():
            for root, strength in (index.prose_stems[name][column] | dict.fromkeys(parts, 1.0)).items():
                if root in self._meant:
                    holders[root][column] = strength
        shares = self._shares(
            [
                _closest(
                    {column: closeness * strength for column, strength in holders[root].items()}
                    for root, closeness in clue.meant.items()
                    if root in holders
                )
                for clue in self.clues
            ]
        )
        pointed = _closest(dict.fromkeys(clue.columns.get(name, ()), clue.weight) for clue in self.clues)
        cosines = self._nearness.columns[name] if self._nearness else [0.0] * len(table.columns)
        nearest = max(cosines)
        return {
            column: ColumnSignals(
                constant=1,
                name_covered=max(_covered(parts, self._meant), pointed.get(column, 0)),
                whole_name=_covered(parts, self._spelled) > 0.8 or column in pointed,
                share_of_words=log1p(shares[column] + pointed.get(column, 0)),
                is_key=column in table.key,
                refers=(name, column) in index.referring,
                is_label=any(part.endswith(label) for part in parts[-1:] for label in _LABELS),
                names_its_table=parts == index.table_stems[name],
                is_text=table.columns[column].type == "text",
                seems_to_refer=parts[-1:] == ("id",) and column not in table.key,
                log_columns=log(len(table.columns)),
                nearness=cosine,
                behind_nearest=cosine - nearest,
            )
            for (column, parts), cosine in zip(index.column_stems[name].items(), cosines, strict=True)
        }


def _closest(mappings: Iterable[Mapping[str, float]]) -> dict[str, float]:
    closest: dict[str, float] = {}
    for mapping in mappings:
        for key, closeness in mapping.items():
            if closeness > closest.get(key, 0):
                closest[key] = closeness
    return closest


def _covered(parts: Sequence[str], found: Mapping[str, float]) -> float:
    return sum([found.get(part, 0) for part in parts]) / len(parts) if parts else 0
