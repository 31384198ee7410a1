"""From a question and one caller's view to what a model is shown."""

import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache, cached

from query_runtime.ask.context.fitting import BEST_COLUMNS, EVERY_NAME, Fitter
from query_runtime.ask.context.glossary import definitions, terms_used, visible_glossary
from query_runtime.ask.context.redaction import redactor_for
from query_runtime.ask.context.result import Context
from query_runtime.ask.context.samples import MOST_COLUMNS, Sampler
from query_runtime.ask.context.schema import shared_schema
from query_runtime.ask.context.text import TableWriter
from query_runtime.ask.context.visible_examples import VisibleExample, visible_examples
from query_runtime.ask.context.words import resemblance
from query_runtime.ask.ranking.embedder import EmbedderSource
from query_runtime.ask.ranking.rank import Hint, rank
from query_runtime.ask.ranking.schema import Schema
from query_runtime.catalog import View
from query_runtime.gateway import Gateway
from query_runtime.memo import IdentityMemo
from query_runtime.ports import Governance
from query_runtime.reconstructed import reconstruction_notices, unknown_notices
from query_runtime.results import Notice
from query_runtime.trail import printable
from snapshot_builder.spec.errors import Invalid, NotCompleted, StillframeError
from snapshot_builder.spec.settings import ContextSettings
from snapshot_builder.spec.tables import Term

if TYPE_CHECKING:
    from query_runtime.ask.ranking.vectors import SchemaVectors

LONGEST_QUESTION = 4000
# Unless somebody set a limit, this many tables are all shown if their text fits: ranking could only lose one.
_MOST_SHOWN_WHOLE = 45
# From this resemblance on, what an example or a report reads is a hint.
_ALIKE = 0.5
_MOST_ALIKE = 3


class ContextBuilder:
    """Thread-safe."""

    def __init__(
        self, gateway: Gateway, governance: Governance, settings: ContextSettings, project: Path, cache: Path
    ) -> None:
        self._gateway = gateway
        self._governance = governance
        self._settings = settings
        self._embedders = EmbedderSource(settings.embeddings, project, cache)
        self._cache = cache
        self._embedded = cached(LRUCache(16), condition=threading.Condition())(self._embed)
        self._sampler = Sampler(gateway)
        self._examples = IdentityMemo[list[VisibleExample]](256)

    def context(
        self,
        question: str,
        user: str,
        options: dict[str, Any],
        *,
        max_tables: int | None = None,
        max_columns: int | None = None,
    ) -> Context:
        """Build the context for a user. Whatever the caller did, this ends in a result with an outcome."""
        view = None
        try:
            view = self._gateway.view(user, options)
            return self.build(question, view, max_tables=max_tables, max_columns=max_columns)
        except StillframeError as error:
            failure = error
        except OSError as error:
            failure = NotCompleted(
                "io_error", f"The server could not read or write a file: {error.strerror}."
            )
        notice = Notice(code=failure.code, message=printable(failure.message))
        return Context(outcome=failure.outcome, error=notice, **_identity(view))

    def build(
        self,
        question: str,
        view: View,
        *,
        max_tables: int | None = None,
        max_columns: int | None = None,
        whole: bool = False,
    ) -> Context:
        """Build the context from a view. Raises StillframeError.

        `max_columns` counts the columns of all tables together. `whole` sets both limits aside and shows
        every name that fits.
        """
        _check_request(question, max_tables=max_tables, max_columns=max_columns)
        schema, notices = shared_schema(view), list[Notice]()
        terms = terms_used(question, visible_glossary(view))
        implied = [text for name, term in terms.items() for text in (name, *definitions(term))]
        examples = self._like_examples(question, view, notices)
        hints = list(self._like_queries(question, view, terms, examples))
        ranked = partial(rank, schema, question, implied=implied)

        sampled = [at for at, column in schema.columns.items() if column.show_values]
        if len(sampled) > MOST_COLUMNS:
            scores = ranked(hints=hints).tables
            sampled.sort(key=lambda at: -scores[at[0]])
        samples, unread = self._sampler.samples(question, view, sampled)
        notices += unread
        hints += [Hint(1, {table: (column,)}) for (table, column), each in samples.items() if each.mentioned]

        def fitter(vectors: "SchemaVectors | None") -> Fitter:
            ranking, writer = ranked(hints=hints, vectors=vectors), TableWriter(question, samples)
            return Fitter(view, schema, ranking, writer, terms, examples, self._settings.max_characters)

        limited = max_tables or max_columns or "max_tables" in self._settings.model_fields_set
        count, most = len(schema.tables), max_tables or self._settings.max_tables
        limits = (EVERY_NAME, count, None) if whole else (BEST_COLUMNS, most, max_columns)
        # The embedding model is loaded only once it is clear that something must be left out.
        context = None
        if whole or count <= most:
            context = fitter(None).fit(*limits)
        elif not limited and count <= _MOST_SHOWN_WHOLE:
            context = fitter(None).in_full()
        if not (context and context.complete):
            context = fitter(self._vectors(schema, notices)).fit(*limits)
        notices += [*reconstruction_notices(view.snapshot.manifest), *unknown_notices(view.catalog)]
        return context.model_copy(update={"notices": context.notices + notices, **_identity(view)})

    def _like_examples(self, question: str, view: View, notices: list[Notice]) -> list[VisibleExample]:
        """List the caller's examples that share a word with the question, most alike first."""
        try:
            examples, policy = self._governance.examples(), self._governance.policy()
        except Invalid:
            # The error may quote the file, which is not the caller's to read.
            message = "The examples cannot be read, so none is shown. `stillframe check` says why."
            notices.append(Notice(code="bad_examples", message=message))
            return []
        basis = (examples, view.catalog, view.today, policy)
        visible = self._examples.get(basis, None, lambda: visible_examples(examples, view))
        scored = [(resemblance(question, each.example.question), each) for each in visible]
        return [each for score, each in sorted(scored, key=lambda pair: -pair[0]) if score]

    def _like_queries(
        self, question: str, view: View, terms: Mapping[str, Term], examples: Sequence[VisibleExample]
    ) -> Iterator[Hint]:
        """Point at what is read by the examples and reports that are most like the question."""
        alike = [Hint(resemblance(question, each.example.question), each.reads) for each in examples]
        meant = {meaning.report for term in terms.values() for meaning in term.meanings.values()}
        for name, each in self._gateway.usable_reports(view.catalog).items():
            if view.catalog.unknown.keys().isdisjoint(each.reads):
                title = redactor_for(view).scrubbed(each.report.title)
                alike.append(Hint(1 if name in meant else resemblance(question, title), each.reads))
        alike.sort(key=lambda hint: -hint.weight)
        return (hint for hint in alike[:_MOST_ALIKE] if hint.weight >= _ALIKE)

    def _vectors(self, schema: Schema, notices: list[Notice]) -> "SchemaVectors | None":
        try:
            return self._embedded(schema) if self._settings.embeddings else None
        except NotCompleted as error:
            notices.append(Notice(code=error.code, message=error.message))
            return None

    def _embed(self, schema: Schema) -> "SchemaVectors":
        embedder = self._embedders.get()
        from query_runtime.ask.ranking.vectors import SchemaVectors

        return SchemaVectors(schema, embedder, self._cache)


def _check_request(question: object, **limits: object) -> None:
    if not isinstance(question, str) or not question.strip():
        raise Invalid("bad_question", "The question is empty. Say what you want to know.")
    if len(question) > LONGEST_QUESTION:
        raise Invalid(
            "bad_question",
            f"The question has {len(question):,} characters, and the limit is {LONGEST_QUESTION:,}. Shorten it.",
        )
    if found := re.search("[\0\ud800-\udfff]", question):
        raise Invalid(
            "bad_question", f"Character {found.start() + 1} of the question is NUL or not Unicode. Remove it."
        )
    for name, limit in limits.items():
        if limit is not None and (type(limit) is not int or limit < 1):
            raise Invalid("bad_request", f"{name} must be a whole number of at least 1.")


def _identity(view: View | None) -> dict[str, Any]:
    manifest = view.snapshot.manifest if view else None
    return {"snapshot": manifest and manifest.snapshot, "cutoff": manifest and manifest.cutoff_utc}
