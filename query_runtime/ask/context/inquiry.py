"""One question of one caller, with all that bears on it: terms, examples, reports and values."""

from collections.abc import Iterator, Mapping, Sequence

from query_runtime.ask.context.clues import Clue, Nearness, column_clue, word_clues
from query_runtime.ask.context.fitting import Material
from query_runtime.ask.context.glossary import definitions, terms_used, visible_glossary
from query_runtime.ask.context.index import Index
from query_runtime.ask.context.joins import JoinGraph, connect
from query_runtime.ask.context.precedents import Precedent, resemblance
from query_runtime.ask.context.ranking import Ranking
from query_runtime.ask.context.redaction import redactor_for
from query_runtime.ask.context.samples import Samples
from query_runtime.ask.context.schema import ColumnName, Schema
from query_runtime.ask.context.signals import Evidence
from query_runtime.ask.context.text import TableWriter
from query_runtime.ask.context.weights import WITH_EMBEDDINGS, WORDS_ALONE
from query_runtime.catalog import View
from query_runtime.reports import UsableReport

# From this resemblance on, what an example or a report reads counts as a clue.
_ALIKE = 0.5
_MOST_ALIKE = 3
# The same for every `max_tables`, so that a smaller context is mostly the start of a larger one.
_ANCHOR_CANDIDATES = 8
_FEWEST_LEADING = 3


class Prepared:
    """What does not depend on the question, for all callers who are shown one schema."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.index = Index(schema)
        self.graph = JoinGraph([join for join in schema.joins if join.kind != "unconfirmed"])
        self.columns = [(name, each) for name, table in schema.tables.items() for each in table.columns]
        self.sampled = [at for at in self.columns if schema.tables[at[0]].columns[at[1]].show_values]


class Inquiry:
    def __init__(
        self,
        question: str,
        view: View,
        prepared: Prepared,
        examples: Sequence[Precedent],
        reports: Mapping[str, UsableReport],
    ) -> None:
        self._question, self._view, self._prepared, self._reports = question, view, prepared, reports
        self._terms = terms_used(question, visible_glossary(view))
        scored = [(resemblance(question, each.example.question), each) for each in examples]
        self._examples = sorted((pair for pair in scored if pair[0]), key=lambda pair: -pair[0])
        self.samples: Mapping[ColumnName, Samples] = {}

    def ranking(self, nearness: Nearness | None) -> Ranking:
        index = self._prepared.index
        implied = [text for name, term in self._terms.items() for text in (name, *definitions(term))]
        clues = [*word_clues(index, self._question, implied, nearness), *self._column_clues()]
        return Ranking(Evidence(index, clues, nearness), WITH_EMBEDDINGS if nearness else WORDS_ALONE)

    def material(self, nearness: Nearness | None, max_characters: int) -> Material:
        ranking = self.ranking(nearness)
        anchors = ranking.anchors(_ANCHOR_CANDIDATES)
        links = connect(self._prepared.graph, anchors, ranking.tables)
        between = (name for link in links for name in link.needs)
        return Material(
            view=self._view,
            schema=self._prepared.schema,
            ranking=ranking,
            writer=TableWriter(self._question, self.samples),
            leading={*list(ranking.tables)[:_FEWEST_LEADING], *anchors, *between},
            links=links,
            terms=self._terms,
            examples=[each for _, each in self._examples],
            max_characters=max_characters,
        )

    def _column_clues(self) -> Iterator[Clue]:
        index, redactor = self._prepared.index, redactor_for(self._view)
        for (table, column), samples in self.samples.items():
            if samples.mentioned:
                yield column_clue(index, {table: (column,)})
        meant = {meaning.report for term in self._terms.values() for meaning in term.meanings.values()}
        alike = [(score, each.reads) for score, each in self._examples] + [
            (
                1.0 if name in meant else resemblance(self._question, redactor.scrubbed(each.report.title)),
                each.reads,
            )
            for name, each in self._reports.items()
            if self._view.catalog.unknown.keys().isdisjoint(each.reads)
        ]
        for score, reads in sorted(alike, key=lambda pair: -pair[0])[:_MOST_ALIKE]:
            if score >= _ALIKE:
                # One for each table, since the query needs them all.
                yield from (column_clue(index, {name: columns}, score) for name, columns in reads.items())
