"""`Project` itself, with the methods that act for a user and within that user's grant."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from snapshot_builder.extracts.cache import copy_to
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.model import RESERVED_PREFIX
from stillframe.project.building import Building
from stillframe.project.ingesting import Ingesting
from stillframe.project.maintaining import Maintaining
from stillframe.project.options import AskOptions, PathLike, QueryOptions, Selection, SeriesOptions

if TYPE_CHECKING:
    from query_runtime.ask.answer import Answer
    from query_runtime.ask.context.result import Context
    from query_runtime.ask.model.language_model import LanguageModel
    from query_runtime.audit.record import AuditRecord
    from query_runtime.results import ExtractResult, Replay, Result
    from stillframe.comparisons import Comparison
    from stillframe.explanations import Explanation
    from stillframe.exports.spool import Export
    from stillframe.keeping import Kept


class Project(Ingesting, Building, Maintaining):
    """Thread-safe. Requests return a result whatever their outcome; other methods raise StillframeError."""

    def compare(
        self, before: str, after: str, *, user: str, table: str | None = None, limit: int = 100
    ) -> "Comparison":
        """Compare two snapshots within a user's grant."""
        from query_runtime.request import validated
        from stillframe.comparisons import Comparing, compare

        wanted = validated(Comparing, {"before": before, "after": after, "table": table, "limit": limit})
        return compare(self.gateway(warm=False), self.snapshots, user, wanted)

    def why(
        self, query_id: str, *, user: str, snapshot: str | None = None, limit: int = 100
    ) -> "Explanation":
        """Say how a past answer differs on its cutoff's newest version, or on another snapshot, and why."""
        from query_runtime.request import validated
        from stillframe.explanations import Explaining, explain

        wanted = validated(Explaining, {"query_id": query_id, "snapshot": snapshot, "limit": limit})
        return explain(self.gateway(), self.snapshots, user, wanted)

    def query(self, sql: str, *, user: str, **options: Unpack[QueryOptions]) -> "Result":
        return self.gateway().query(sql, user, dict(options))

    def report(self, name: str, *, user: str, **options: Unpack[SeriesOptions]) -> "Result":
        return self.gateway().report(name, user, dict(options))

    def export(
        self, sql: str, *, user: str, out: PathLike | None = None, **options: Unpack[QueryOptions]
    ) -> "Export":
        """Run SQL past the row limit. Write all rows to `out`, as CSV or Parquet, or read them from the result."""
        return self._export(user, out, dict(options), sql=sql)

    def export_report(
        self, name: str, *, user: str, out: PathLike | None = None, **options: Unpack[SeriesOptions]
    ) -> "Export":
        return self._export(user, out, dict(options), report=name)

    def _export(
        self,
        user: str,
        out: PathLike | None,
        options: dict[str, Any],
        *,
        sql: str | None = None,
        report: str | None = None,
    ) -> "Export":
        gateway = self.gateway()
        # Imported after the gateway, while its worker starts.
        from stillframe.exports import export, writer_for
        from stillframe.exports.spool import Export, Spool

        if out is not None:
            writer_for(Path(out))
        spool = Spool(self.state)
        result = Export.of(gateway.export(user, options, spool, sql=sql, report=report, as_owner=True), spool)
        if out is not None and not result.error:
            export(result, Path(out))
        return result

    def context(
        self,
        question: str,
        *,
        user: str,
        max_tables: int | None = None,
        max_columns: int | None = None,
        **selection: Unpack[Selection],
    ) -> "Context":
        """Return what a model would be shown of a user's catalog for a question."""
        return self.context_builder().context(
            question, user, dict(selection), max_tables=max_tables, max_columns=max_columns
        )

    def ask(
        self,
        question: str,
        *,
        user: str,
        model: "str | LanguageModel | None" = None,
        model_url: str | None = None,
        **options: Unpack[AskOptions],
    ) -> "Answer":
        """Answer with an approved report or a model's checked SQL, or say what must be clarified first."""
        from stillframe import questions

        return questions.ask(self, question, user, model, model_url, dict(options))

    def keep(
        self,
        query_id: str,
        *,
        example: bool = False,
        report: str | None = None,
        assumption: int | None = None,
        words: str | None = None,
    ) -> "Kept":
        """Make an answer a verified example or a report, or an assumption a reference or a glossary entry."""
        from stillframe.keeping import keep

        return keep(self, query_id, example=example, report=report, assumption=assumption, words=words)

    def mark_wrong(self, query_id: str, *, user: str, comment: str = "") -> "Result":
        return self.gateway(warm=False).mark_wrong(query_id, user, comment)

    def replay(self, query_id: str, *, user: str, snapshot: str | None = None) -> "Replay":
        """Run a past request again, on its own snapshot or on another."""
        return self.gateway().replay(query_id, user, snapshot)

    def extract(
        self, *, user: str, out: PathLike | None = None, **selection: Unpack[Selection]
    ) -> "ExtractResult":
        """Cut all that a user may see into the cache and, with `out`, into a SQLite file."""
        if out is not None:
            _require_replaceable(Path(out))
        return self.gateway(warm=False).extract(
            user, dict(selection), lambda extract: copy_to(extract, Path(out)) if out is not None else None
        )

    def audit_records(self, *, user: str) -> Iterator["AuditRecord"]:
        """Yield a user's own records or, for an auditor, all within their grant; newest first."""
        return self.gateway(warm=False).records(user)


def _require_replaceable(path: Path) -> None:
    """An export may replace an earlier export, but not the user's own file or database."""
    if not path.is_file() or not path.stat().st_size:
        return
    import apsw

    try:
        with closing(apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY)) as database:
            database.execute(f"SELECT snapshot FROM {RESERVED_PREFIX}").fetchall()
    except apsw.Error:
        raise Invalid("cannot_write", f"{path} exists and is not an extract. Name another file.") from None
