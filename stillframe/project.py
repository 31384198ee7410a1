"""A project: the front door that joins the builder and the query runtime.

Each half is imported when it is first used, so a query on a warm extract loads no data library.
"""

import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

from query_runtime.audit.log import AuditLog
from query_runtime.sandbox.pool import SandboxPool
from snapshot_builder.extracts.cache import ExtractCache, copy_to
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.contract_file import CONTRACT_FILE, load_contract
from snapshot_builder.spec.errors import Invalid, Rejected
from snapshot_builder.spec.folders import make_private_folder
from snapshot_builder.spec.model import RESERVED_PREFIX
from snapshot_builder.spec.settings import MIB, Retention, load_settings
from snapshot_builder.spec.time import parse_days
from snapshot_builder.store.readings import read_otherwise
from snapshot_builder.store.snapshots import Snapshots, by_name
from snapshot_builder.store.store import Store, open_storage
from stillframe.erasure.local_copies import LocalCopies
from stillframe.project_files import ProjectFiles
from stillframe.witness import AuditWitness

if TYPE_CHECKING:
    from query_runtime.ask.answer import Answer
    from query_runtime.ask.context.builder import ContextBuilder
    from query_runtime.ask.context.result import Context
    from query_runtime.ask.model.language_model import LanguageModel
    from query_runtime.audit.record import AuditRecord
    from query_runtime.gateway import Gateway
    from query_runtime.results import ExtractResult, Replay, Result
    from snapshot_builder.build.backfill import Progress
    from snapshot_builder.build.publish import Built, Shards
    from snapshot_builder.history.diff import Diff
    from snapshot_builder.history.provenance import Provenance
    from snapshot_builder.history.prune import Pruned
    from snapshot_builder.history.verify import Verification
    from snapshot_builder.ingest.land.staging import CheckedFile
    from snapshot_builder.ingest.receipts import Receipt
    from snapshot_builder.spec.fingerprints import Closure
    from snapshot_builder.spec.manifest import Fingerprint
    from snapshot_builder.store.records import Loss
    from stillframe.comparisons import Comparison
    from stillframe.erasure.receipt import ErasureReceipt
    from stillframe.explanations import Explanation
    from stillframe.keeping import Kept

PathLike = str | os.PathLike[str]
Time = str | date | datetime


class Selection(TypedDict, total=False):
    snapshot: str | None
    cutoff: Time | None
    known_at: Time | None
    narrow: dict[str, Any] | None


class RequestOptions(Selection, total=False):
    window: str | None
    params: dict[str, Any] | None
    allow: Iterable[str] | None
    timeout: float | None
    max_rows: int | None
    explain: bool


class SeriesOptions(RequestOptions, total=False):
    cutoffs: str | Iterable[Time] | None
    every: str | None


class QueryOptions(SeriesOptions, total=False):
    attach: dict[str, Time] | None


class AskOptions(RequestOptions, total=False):
    answers: Mapping[str, str | int] | None
    after: str | None
    accept: bool
    summary: bool
    candidates: int


class Project:
    """Thread-safe. Requests return a result whatever their outcome; other methods raise StillframeError."""

    def __init__(self, folder: PathLike = ".") -> None:
        self.folder = Path(folder).resolve()
        if not (self.folder / CONTRACT_FILE).is_file():
            raise Invalid(
                "not_a_project",
                f"{self.folder} has no {CONTRACT_FILE}. Name a project's folder with -p, or start one with: "
                "stillframe init DIR --example orders",
            )
        self.settings = load_settings(self.folder)
        self.state = make_private_folder(self.folder / ".stillframe")
        self.files = ProjectFiles(self.folder)
        disk, storage = open_storage(self.folder, self.state, self.settings)
        self.audit = AuditLog(self.state / "audit", storage if storage.is_shared else None)
        self._copies = LocalCopies(self.state, self.audit)
        self._witness = self.audit.counterpart = AuditWitness(self.audit, disk, storage, self._copies.follow)
        self.store = Store(disk, storage, self._witness)
        self.snapshots = Snapshots(self.store, self.restore, self._fingerprints)
        limits = self.settings.limits
        self._sandbox = SandboxPool(
            workers=limits.workers, queue=limits.queue, memory_bytes=limits.memory_mib * MIB
        )
        self._gateway: Gateway | None = None
        self._context_builder: ContextBuilder | None = None
        self._starting = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._sandbox.close()
        self.audit.close()

    def contract(self) -> Contract:
        """Read the contract and its SQL files as they are now."""
        return load_contract(self.folder)

    def ingest(
        self,
        *paths: PathLike,
        source: str | None = None,
        complete_through: Time | None = None,
        as_of: Time | None = None,
        covers: str | date | None = None,
        replaces: str | Iterable[str] | None = None,
        reread: bool = False,
        adds: bool = False,
        allow_empty: bool = False,
        allow_unended: bool = False,
        reason: str | None = None,
        progress: Callable[[int, int], None] | None = None,
        checked: Iterable["CheckedFile"] = (),
        unattended: bool = False,
    ) -> list["Receipt"]:
        """Ingest files, folders, patterns or databases. If a file is refused, raise once all are recorded."""
        from snapshot_builder.ingest.ingest import ingest
        from snapshot_builder.ingest.intent import Intent
        from snapshot_builder.ingest.receipts import require_accepted

        contract = self.contract()
        intent = Intent(
            source=source,
            complete_through=self._stated_time(contract, complete_through, "complete-through"),
            as_of=self._stated_time(contract, as_of, "as-of"),
            replaces=(replaces,) if isinstance(replaces, str) else tuple(replaces or ()),
            reread=reread,
            adds=adds,
            allow_empty=allow_empty,
            allow_unended=allow_unended,
            covers=parse_days(str(covers), "The period") if covers else None,
            reason=reason,
            unattended=unattended,
        )
        addresses = [os.fspath(path) for path in paths]
        return require_accepted(
            ingest(self.store, contract, addresses, intent, self.state, progress, checked)
        )

    def _stated_time(self, contract: Contract, stated: Time | None, what: str) -> datetime | None:
        from snapshot_builder.ingest.dumps import free_second

        if stated == "now":
            return free_second(contract.sources, self.store.journal.history())
        return contract.parse_cutoff(stated, what) if stated else None

    def follow_contract(self, contract: Contract, *, commit: bool = True) -> Contract:
        """Read the stored deliveries as an edited contract does, or raise if that changes what they mean."""
        if read_otherwise(self.store, self.store.journal.history(), contract):
            from snapshot_builder.ingest.ingest import follow_contract

            follow_contract(self.store, contract, self.state, commit=commit)
        return contract

    def dismiss(self, file: PathLike, *, reason: str) -> list[str]:
        """Stop waiting for a rejected file, named by its name or id. Return the ids dismissed."""
        from snapshot_builder.ingest import corrections

        return corrections.dismiss(self.store, os.fspath(file), reason)

    def retract(
        self,
        event_id: str | int,
        *,
        reason: str,
        source: str | None = None,
        undo: bool = False,
        form: int | None = None,
    ) -> None:
        """Take back a wrong event or, with `undo`, a retraction that was a mistake."""
        from snapshot_builder.ingest.retractions import retract_event, undo_retraction

        contract = self.contract()
        # An edit that awaits a decision must not stand in the way of a correction, which may be its cure.
        with suppress(Rejected):
            self.follow_contract(contract)
        if undo:
            undo_retraction(self.store, source, str(event_id), reason, form)
        elif form is not None:
            raise Invalid("bad_request", "--form picks among retracted forms, so it needs --undo.")
        else:
            retract_event(
                self.store,
                [contract.one_source(source)] if source else list(contract.sources),
                str(event_id),
                reason,
            )

    def retract_delivery(self, file: PathLike, *, reason: str) -> None:
        from snapshot_builder.ingest import corrections

        corrections.retract_delivery(self.store, os.fspath(file), reason)

    def declare_empty(self, days: str | date, *, reason: str, source: str | None = None) -> None:
        from snapshot_builder.ingest import corrections

        corrections.declare_empty(self.store, self.contract(), source, str(days), reason)

    def waive(self, rule: str, key: Mapping[str, str | int], *, reason: str) -> list[dict[str, Any]]:
        """Let the row with this key break a business rule as it does now. Return the offending values."""
        from snapshot_builder.build.waiving import waive

        texts = {name: str(value) for name, value in key.items()}
        return waive(
            self.store, self.follow_contract(self.contract()), rule, texts, reason, self.state / "offending"
        )

    def build(self, cutoff: Time, shards: "Shards | None" = None) -> "Built":
        """Publish a cutoff, or return its snapshot that is up to date. "latest" is the last complete one."""
        from snapshot_builder.build.publish import build
        from snapshot_builder.store.readiness import latest_cutoff

        contract = self.follow_contract(self.contract())
        latest = latest_cutoff(contract, self.snapshots.history()) if cutoff == "latest" else None
        return build(
            self.store, contract, latest or contract.parse_cutoff(cutoff), self.state / "offending", shards
        )

    def backfill(
        self, cutoffs: str | Iterable[Time], *, every: str | None = None, progress: "Progress | None" = None
    ) -> list["Built"]:
        """Publish FIRST..LAST, or the cutoffs listed, in one pass. If any is refused, raise after all the others."""
        from snapshot_builder.build.backfill import backfill

        contract = self.contract()
        if isinstance(cutoffs, str):
            wanted = contract.parse_cutoffs(cutoffs, every)
        elif every:
            raise Invalid("bad_request", "`every` steps through FIRST..LAST, so it cannot go with a list.")
        else:
            wanted = list(map(contract.parse_cutoff, cutoffs))
        return backfill(
            self.store, self.follow_contract(contract), wanted, self.state / "offending", progress
        )

    def build_stale(self, *, outdated: bool = False, progress: "Progress | None" = None) -> list["Built"]:
        """Build again each cutoff that later data affects and, if `outdated`, those of earlier contracts or folds."""
        contract = self.follow_contract(self.contract())
        return self.backfill(self.snapshots.stale_cutoffs(contract if outdated else None), progress=progress)

    def describe(self, name: str) -> "Provenance":
        """Say what went into a snapshot."""
        from snapshot_builder.history.provenance import describe

        self.store.journal.require_whole()
        return describe(self.store, name)

    def diff(self, before: str, after: str, *, tables: Collection[str] = (), limit: int = 100) -> "Diff":
        """Compare two snapshots, unscoped. All changes are counted, and `limit` rows listed per table."""
        from snapshot_builder.history.diff import diff
        from snapshot_builder.history.sides import Side

        old, new = (Side(self.snapshots, self.snapshots.recorded(name)) for name in (before, after))
        return diff(old, new, tables, int(limit))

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

    def verify(self, name: str | None = None, *, rebuild: bool = False) -> "Verification":
        from snapshot_builder.history.verify import Damage, verify

        found, loss = verify(self.store, name, rebuild=rebuild), self._witness.loss()
        found.problems.extend([Damage(message=loss)] if loss else [])
        return found

    def recover(self, *, reason: str) -> "Loss":
        """Go on after the journal or the audit log has lost its end for good."""
        from snapshot_builder.ingest.intent import checked_reason

        loss = self._witness.recover(checked_reason(reason))
        self.store.journal.require_whole()
        return loss

    def withdraw(self, name: str, *, reason: str) -> bool:
        """Take a wrong snapshot out of use. Return False if it was withdrawn already."""
        from snapshot_builder.history.withdraw import withdraw

        return withdraw(self.store, name, reason)

    def erase(
        self,
        subject: str | None = None,
        *ids: str | int | Iterable[str | int],
        reason: str,
        apply: bool = False,
        field: str | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> "ErasureReceipt":
        """Show or erase some people's personal values, or all of a `field` that is now masked or dropped."""
        from stillframe.erasure.erase import Eraser

        listed = [id for each in ids for id in ([each] if isinstance(each, str | int) else each)]
        eraser = Eraser(self.store, self.contract(), self.audit, self._copies, self.state)
        return eraser.erase(subject, listed, field, reason, apply, progress)

    def closed_tables(self) -> dict[str, Mapping[str, "Closure"]]:
        """By snapshot, the tables that edits of the contract have closed."""
        return self.snapshots.closures.everywhere(self.contract())

    def reopen(self, name: str, *, reason: str, tables: Collection[str] = ()) -> Mapping[str, "Closure"]:
        """Record that the edits which closed a snapshot's tables are harmless. Return what was closed."""
        from snapshot_builder.ingest.intent import checked_reason

        publication = by_name(self.snapshots.history(), name)
        return self.snapshots.closures.reopen(publication, self.contract(), tables, checked_reason(reason))

    def prune(self, *, apply: bool = False, **keep: int | None) -> "Pruned":
        """Show or free what lies beyond the retention. `keep` takes the place of the retention setting."""
        from snapshot_builder.history.prune import prune

        given = {name: value for name, value in keep.items() if value is not None}
        setting = self.settings.retention
        # Month ends only ever spare snapshots, so other limits do not put them aside, nor they other limits.
        kept = (
            {"keep_month_ends": setting.keep_month_ends}
            if given.keys() - {"keep_month_ends"}
            else dict(setting)
        )
        return prune(self.store, Retention(**kept | given), apply=apply)

    def restore(self, name: str) -> bool:
        """Bring a pruned snapshot back. Return False if it was not pruned."""
        from snapshot_builder.build.rebuild import restore

        return restore(self.store, name)

    def query(self, sql: str, *, user: str, **options: Unpack[QueryOptions]) -> "Result":
        return self.gateway().query(sql, user, dict(options))

    def report(self, name: str, *, user: str, **options: Unpack[SeriesOptions]) -> "Result":
        return self.gateway().report(name, user, dict(options))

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

    def gateway(self, *, warm: bool = True) -> "Gateway":
        with self._starting:
            if self._gateway is None:
                if warm:
                    # The worker starts while the guard is imported.
                    self._sandbox.warm()
                from query_runtime.gateway import Gateway

                limits = self.settings.limits
                extracts = ExtractCache(
                    self.snapshots, self.state / "extracts", limits.extract_cache_mib * MIB
                )
                self._gateway = Gateway(
                    self.files, self.snapshots, extracts, self.audit, self._sandbox, limits
                )
            return self._gateway

    def context_builder(self) -> "ContextBuilder":
        from query_runtime.ask.context.builder import ContextBuilder

        gateway = self.gateway(warm=False)
        with self._starting:
            if self._context_builder is None:
                self._context_builder = ContextBuilder(
                    gateway, self.files, self.settings.context, self.folder, self.state / "embeddings"
                )
            return self._context_builder

    def _fingerprints(self, contract: Contract) -> Mapping[str, "Fingerprint"]:
        from snapshot_builder.build.compiled import fingerprints_for

        return fingerprints_for(contract)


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
