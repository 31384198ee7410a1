"""From a question and one caller's view to what a model is shown."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from query_runtime.ask.context.clues import Nearness, content_words
from query_runtime.ask.context.embedder import EmbedderSource
from query_runtime.ask.context.fitting import fit, fit_in_full, fit_whole
from query_runtime.ask.context.inquiry import Inquiry, Prepared
from query_runtime.ask.context.joins import PATH_NOTICES, choose_tables
from query_runtime.ask.context.precedents import Precedent, usable_examples
from query_runtime.ask.context.recent import Recent
from query_runtime.ask.context.result import Context
from query_runtime.ask.context.samples import MOST_COLUMNS, Sampler
from query_runtime.ask.context.schema import Schema, visible_schema
from query_runtime.catalog import View
from query_runtime.gateway import Gateway
from query_runtime.memo import IdentityMemo
from query_runtime.ports import Governance
from query_runtime.reconstructed import reconstruction_notices, unknown_notices
from query_runtime.results import Notice
from snapshot_builder.spec.errors import Invalid, NotCompleted, StillframeError
from snapshot_builder.spec.settings import ContextSettings

if TYPE_CHECKING:
    from query_runtime.ask.context.meaning import Meanings

LONGEST_QUESTION = 4000
# Unless somebody set a limit, this many tables are all shown if their text fits: ranking could only lose one.
_MOST_SHOWN_WHOLE = 45


class ContextBuilder:
    """Thread-safe."""

    def __init__(
        self, gateway: Gateway, governance: Governance, settings: ContextSettings, project: Path, cache: Path
    ) -> None:
        self._gateway = gateway
        self._governance = governance
        self._settings = settings
        self._cache = cache
        self._embedders = EmbedderSource(settings.embeddings, project, cache)
        self._sampler = Sampler(gateway)
        self._digests = IdentityMemo[str](256)
        self._prepared = Recent[Prepared](32)
        self._meanings: Recent[Meanings] = Recent(16)
        self._examples = IdentityMemo[list[Precedent]](256)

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
            return self._build(question, view, max_tables, max_columns, whole=False, download=True)
        except StillframeError as error:
            failure = error
        except OSError as error:
            failure = NotCompleted(
                "io_error", f"The server could not read or write a file: {error.strerror}."
            )
        message = failure.message.encode(errors="backslashreplace").decode()
        return Context(
            outcome=failure.outcome, error=Notice(code=failure.code, message=message), **_identity(view)
        )

    def build(
        self,
        question: str,
        view: View,
        *,
        max_tables: int | None = None,
        max_columns: int | None = None,
        whole: bool = False,
        download: bool = True,
    ) -> Context:
        """Build the context from a view. Raises StillframeError.

        `max_columns` counts the columns of all tables together. `whole` sets both limits aside and shows
        every name that fits. Without `download`, the embedding model is used only if it is on this machine.
        The notices about join paths are only those that the text holds.
        """
        context = self._build(question, view, max_tables, max_columns, whole=whole, download=download)
        told = [
            each for each in context.notices if each.code not in PATH_NOTICES or each.message in context.text
        ]
        return context.model_copy(update={"notices": told})

    def _build(
        self,
        question: str,
        view: View,
        max_tables: int | None,
        max_columns: int | None,
        *,
        whole: bool,
        download: bool,
    ) -> Context:
        _check_request(question, max_tables=max_tables, max_columns=max_columns)
        prepared, notices = self._prepare(view), list[Notice]()
        inquiry = self._inquiry(question, view, prepared, notices)
        table_count = len(prepared.schema.tables)
        most = table_count if whole else max_tables or self._settings.max_tables

        def attempt(nearness: Nearness | None) -> Context:
            material = inquiry.material(nearness, self._settings.max_characters)
            tables = choose_tables(list(material.ranking.tables), material.links, most)
            return fit_whole(material, tables) if whole else fit(material, tables, max_columns)

        may_fit = whole or (table_count <= most and len(prepared.columns) <= (max_columns or float("inf")))
        limited = max_tables or max_columns or "max_tables" in self._settings.model_fields_set
        context = attempt(None) if may_fit else None
        if not (context or limited) and table_count <= _MOST_SHOWN_WHOLE:
            context = fit_in_full(inquiry.material(None, self._settings.max_characters))
        if not (context and context.complete):
            nearness = self._nearness(question, prepared, download, notices)
            context = attempt(nearness) if nearness or not context else context
        notices += [*reconstruction_notices(view.snapshot.manifest), *unknown_notices(view.catalog)]
        return context.model_copy(update={"notices": context.notices + notices, **_identity(view)})

    def _prepare(self, view: View) -> Prepared:
        made: list[Schema] = []

        def schema() -> Schema:
            made[:] = made or [visible_schema(view)]
            return made[0]

        digest = self._digests.get((view.catalog, view.today), None, lambda: schema().digest)
        return self._prepared.get(digest, lambda: Prepared(schema()))

    def _inquiry(self, question: str, view: View, prepared: Prepared, notices: list[Notice]) -> Inquiry:
        reports = self._gateway.usable_reports(view.catalog)
        inquiry = Inquiry(question, view, prepared, self._usable_examples(view, notices), reports)
        columns = prepared.sampled
        if len(columns) > MOST_COLUMNS:
            likelihoods = inquiry.ranking(None).tables
            columns = sorted(columns, key=lambda at: -likelihoods[at[0]])
        inquiry.samples, unread = self._sampler.samples(question, view, columns)
        notices += unread
        return inquiry

    def _usable_examples(self, view: View, notices: list[Notice]) -> list[Precedent]:
        try:
            examples, policy = self._governance.examples(), self._governance.policy()
        except Invalid:
            # The error may quote the file, which is not the caller's to read.
            message = "The examples cannot be read, so none is shown. `stillframe check` says why."
            notices.append(Notice(code="bad_examples", message=message))
            return []
        return self._examples.get(
            (examples, view.catalog, view.today, policy),
            None,
            lambda: usable_examples(examples, view, policy),
        )

    def _nearness(
        self, question: str, prepared: Prepared, download: bool, notices: list[Notice]
    ) -> Nearness | None:
        try:
            embedder = self._embedders.get(download=download)
        except NotCompleted as error:
            notices.append(Notice(code=error.code, message=error.message))
            return None
        if embedder is None:
            return None
        from query_runtime.ask.context.meaning import Meanings

        meanings = self._meanings.get(
            prepared.schema.digest, lambda: Meanings(prepared.index, embedder, self._cache)
        )
        return meanings.nearness(question, content_words(question))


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
