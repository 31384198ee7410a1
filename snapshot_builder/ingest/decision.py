"""All that one ingest records for one source: what it replaces, reads again, accepts, refuses and states."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from snapshot_builder.engine.event_log import all_rows
from snapshot_builder.ingest import corrections
from snapshot_builder.ingest.admission import Admission
from snapshot_builder.ingest.cut_short import confirmations
from snapshot_builder.ingest.deduplicate.counting import Counting
from snapshot_builder.ingest.deduplicate.partitions import partitions_beside
from snapshot_builder.ingest.dumps import DumpAdmission, time_by_name
from snapshot_builder.ingest.intent import Intent, checked_reason
from snapshot_builder.ingest.land.staging import Incoming, Staged, Stager
from snapshot_builder.ingest.replacing import keeps_partitions, require_current, require_effect
from snapshot_builder.ingest.reread.one_file import Finding
from snapshot_builder.ingest.reread.whole_source import Rereading
from snapshot_builder.ingest.verdicts import Verdict
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.store import records
from snapshot_builder.store.arrivals import Delivery, Dump, Rejection
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Record


@dataclass(frozen=True)
class Decision:
    source: str
    records: list[Record]
    verdicts: list[Verdict]
    # What became of the earlier deliveries, if they were read again.
    reread: list[Finding]


def decide_source(
    counting: Counting,
    stager: Stager,
    history: History,
    intent: Intent,
    files: Sequence[Staged],
    given: Mapping[str, Incoming],
) -> Decision:
    """`given` has, by delivery, the files that are to be landed anew."""
    log = counting.log
    named, refused = named_in(history, log.name, intent)
    whole = [
        each for each in named if history.counts(each.id) and not keeps_partitions(counting, each, files)
    ]
    entry = corrections.withdraw(
        log.store, counting.database, counting.scratch, history, whole, intent.reason
    )
    entry += [records.Dismissal(rejection=each.id, reason=checked_reason(intent.reason)) for each in refused]
    rereading = Rereading(counting, stager, checked_reason(intent.reason) if intent.reread else None, given)
    entry += rereading.entry(history.supposing(entry))
    history = history.supposing(entry)
    named = [history.file(each.id) for each in named]
    if log.declared.kind == "dumps":
        replaced = [each for each in whole if isinstance(each, Dump)]
        judged, verdicts = DumpAdmission(log.contract, intent, replaced).judge(
            files, log, counting.database, history
        )
    else:
        files = [_as_read_now(staged, history) for staged in files]
        judged, verdicts = Admission(
            counting, history, intent, [d for d in named if isinstance(d, Delivery)]
        ).judge(files)
    accepted = [verdict for verdict in verdicts if verdict.status == "accepted"]
    if intent.replaces and (failed := [verdict for verdict in verdicts if verdict.status == "rejected"]):
        # Beside the deliveries that they were to replace, the other files would count twice.
        return Decision(log.name, [record for record in judged if isinstance(record, Rejection)], failed, [])
    partly = [each for each in named if history.counts(each.id)]
    gone = [each for each in named if each not in partly and each.id not in {old.id for old in whole}]
    if accepted and partly:
        require_effect(counting, history, partly, accepted)
    if accepted and not (intent.adds or log.source.id or log.source.partition):
        require_current(history, gone)
    heirs = accepted or [verdict for verdict in verdicts if verdict.status == "duplicate"]
    for verdict in heirs[:1]:
        verdict.replaces, verdict.settles = whole, verdict.settles + refused
        for old in partly:
            own = [all_rows(each.staged.arrival) for each in heirs]
            verdict.overwrites.append((old, partitions_beside(log, counting.database, [all_rows(old)], own)))
    successors = {"replaced_by": tuple(dict.fromkeys(verdict.record.id for verdict in heirs))}
    entry = [
        record.model_copy(update=successors) if record.kind == "withdrawal" else record for record in entry
    ]
    entry += [*judged, *confirmations(accepted, intent)]
    if intent.adds or gone:
        reason, ids = checked_reason(intent.reason), tuple(each.id for each in gone)
        entry += [records.Addition(delivery=v.record.id, replaces=ids, reason=reason) for v in accepted]
    return Decision(log.name, entry, verdicts, rereading.findings)


def named_in(history: History, source: str, intent: Intent) -> tuple[list[Delivery | Dump], list[Rejection]]:
    deliveries, refused = corrections.replaced_by_name(history, intent.replaces)
    for each in (*deliveries, *refused):
        if each.source != source:
            raise Invalid("wrong_source", f"{each.name} belongs to the source {each.source}, not {source}.")
    return deliveries, refused


def declarations(stager: Stager, history: History, intent: Intent, decision: Decision) -> Iterator[Record]:
    """Yield what the operator and the files' names say of how complete the source now is."""
    name, verdicts = decision.source, decision.verdicts
    if stager.contract.sources[name].kind == "dumps":
        return
    accepted, repeated = ([v for v in verdicts if v.status == status] for status in ("accepted", "duplicate"))
    stated = history.stated_through(name)
    for verdict in accepted + repeated:
        id = verdict.record.id
        if (
            intent.covers
            and (coverage := records.Coverage(delivery=id, days=intent.covers)) not in history.coverage
        ):
            yield coverage
        by_name = time_by_name(stager.contract, name, str(verdict.staged.arrival.path))
        if by_name and verdict.status == "accepted":
            yield records.Statement(source=name, complete_through=by_name, deliveries=(id,))
    ids = tuple(dict.fromkeys(verdict.record.id for verdict in accepted or repeated))
    if (
        intent.through
        and (ids or not verdicts)
        and (accepted or not verdicts or not stated or stated < intent.through)
    ):
        statement = records.Statement(source=name, complete_through=intent.through, deliveries=ids)
        yield from [statement] if statement not in history.statements else []


def _as_read_now(staged: Staged, history: History) -> Staged:
    """A file that is known by its bytes was not parsed, and has the events of its delivery."""
    if not staged.twin:
        return staged
    twin = history.file(staged.twin)
    assert isinstance(twin, Delivery)
    return replace(staged, arrival=staged.arrival.model_copy(update=twin.parsed))
