"""Ordering tables and columns by how likely a question is to need them."""

from collections.abc import Mapping, Sequence
from math import exp
from operator import mul

from query_runtime.ask.context.index import PROSE
from query_runtime.ask.context.signals import Evidence
from query_runtime.ask.context.weights import Weights

# Tables of subjects that lie further down than this keep their subject's order, without a closer look.
_CLOSELY_RANKED = 100
_MOST_ANCHORS = 6
_LIKELY = 0.3


def weighted(signals: Sequence[float], weights: Sequence[float]) -> float:
    return float(sum(map(mul, signals, weights)))


def likelihood(signals: Sequence[float], weights: Sequence[float]) -> float:
    return 1 / (1 + exp(-max(-30, min(30, weighted(signals, weights)))))


class Ranking:
    """A table's likelihood is that of its subject, times that of being needed within the subject."""

    def __init__(self, evidence: Evidence, weights: Weights) -> None:
        self._evidence, self._weights = evidence, weights
        scores = [weighted(signals, weights.subject) for signals in evidence.subjects()]
        best = max(scores, default=0)
        self._within: dict[str, float] = {}
        likelihoods: dict[str, float] = {}
        for subject in sorted(range(len(scores)), key=lambda subject: -scores[subject]):
            group = evidence.index.subjects[subject]
            close = len(likelihoods) < _CLOSELY_RANKED
            within = self._needed_within(group) if close else dict.fromkeys(group, 0.0)
            self._within |= within
            likelihoods |= {name: exp(scores[subject] - best) * each for name, each in within.items()}
        self.tables: Mapping[str, float] = dict(sorted(likelihoods.items(), key=lambda item: -item[1]))

    def _needed_within(self, group: Sequence[str]) -> dict[str, float]:
        evidence, weights = self._evidence, self._weights
        alone = {name: likelihood(each, weights.table) for name, each in evidence.tables(group).items()}
        return {
            name: likelihood(each, weights.neighbour) for name, each in evidence.neighbours(alone).items()
        }

    def columns(self, table: str) -> dict[str, float]:
        """Give each column's likelihood if its table is needed, best first."""
        signals = self._evidence.columns(table)
        found = {name: likelihood(each, self._weights.column) for name, each in signals.items()}
        return dict(sorted(found.items(), key=lambda item: -item[1]))

    def anchors(self, among: int) -> list[str]:
        """Pick from the best tables those that the question points at: each explains a word best so far."""
        evidence = self._evidence
        subject_of = evidence.index.subject_of
        explained = {at: PROSE for at, clue in enumerate(evidence.clues) if clue.weight >= 1}
        anchors: list[str] = []
        for name in list(self.tables)[:among]:
            holds = {at: evidence.clues[at].tables.get(name, 0) for at in explained}
            news = [at for at, strength in holds.items() if strength > explained[at]]
            named = evidence.is_named(name)
            if not anchors:
                wanted = name in evidence.bm25
            elif subject_of[name] == subject_of[anchors[0]]:
                wanted = bool(news) and (named or self._within[name] > _LIKELY)
            else:
                wanted = named and any(explained[at] == PROSE for at in news)
            if wanted:
                anchors.append(name)
                explained |= {at: holds[at] for at in news}
        return anchors[:_MOST_ANCHORS]
