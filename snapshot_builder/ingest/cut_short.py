"""A text file that was cut off inside its last value is still sound text. Only its missing line break shows it."""

from collections.abc import Sequence

from snapshot_builder.ingest.intent import Intent, checked_reason
from snapshot_builder.ingest.verdicts import Verdict
from snapshot_builder.spec.sources import Source
from snapshot_builder.store.arrivals import Arrival, Dump
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Unended


def refuse_unended(
    new: Sequence[Verdict], name: str, source: Source, history: History, intent: Intent
) -> None:
    """Refuse the files that end without a line break, if all the source's other files have one."""
    unended = [verdict for verdict in new if _ends(verdict.staged.arrival) is False]
    if not unended or source.may_be_unended or intent.allow_unended:
        return
    others = {_ends(each) for each in history.files_of(name) if each.id not in history.confirmed_whole} - {
        None
    }
    if len(unended) == 1:
        others |= {_ends(verdict.staged.arrival) for verdict in new if verdict not in unended} - {None}
    for verdict in unended if others == {True} else ():
        verdict.refuse(
            "unended_line",
            "Its last line has no line break, unlike the source's other files, so it may have been cut off. Deliver "
            "a whole copy. If such files are usual, set the source's `may_be_unended`. If this one is whole, run: "
            f"{intent.command(verdict.staged.path, '--allow-unended')}",
        )


def confirmations(accepted: Sequence[Verdict], intent: Intent) -> list[Unended]:
    return [
        Unended(delivery=verdict.record.id, reason=checked_reason(intent.reason))
        for verdict in accepted
        if intent.allow_unended and _ends(verdict.record) is False
    ]


def _ends(file: Arrival | Dump) -> bool | None:
    return file.cells.ends_in_line_break if file.cells else None
