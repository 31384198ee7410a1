"""The references of a draft: those that a database declares, those that are inferred, and guesses."""

from collections import defaultdict
from typing import Literal

from snapshot_builder.drafting.containment import why_broken
from snapshot_builder.drafting.drafted_table import Data, DraftedTable
from snapshot_builder.drafting.inference.candidate import Candidate
from snapshot_builder.drafting.inference.choice import infer_references
from snapshot_builder.ingest.databases.reader import ForeignKey, Original
from snapshot_builder.ingest.databases.selection import Remark, usable_names
from snapshot_builder.spec.errors import listing
from snapshot_builder.spec.tables import Reference


def declare_references(data: Data, tables: dict[Original, DraftedTable]) -> None:
    """Give each table its references, verified on the data or marked as guesses. Their keys must be settled by now."""
    found: dict[DraftedTable, list[Reference]] = defaultdict(list)
    for table in tables.values():
        for foreign in dict.fromkeys(table.found.foreign_keys):
            if fault := why_broken(data, table, foreign, tables.get(foreign.parent)):
                _note_broken(table, foreign, fault)
                # It still says which columns belong together, which a model needs to know.
                if (parent := tables.get(foreign.parent)) and _names_columns(table, foreign, parent):
                    found[table].append(_reference(table, foreign, parent).model_copy(update={"guess": True}))
            else:
                found[table].append(_reference(table, foreign, tables[foreign.parent]))

    def add(each: Candidate, mark: str) -> None:
        reference = _reference(each.table.drafted, each.foreign_key, each.parent.drafted)
        found[each.table.drafted].append(reference.model_copy(update={mark: True}))

    inference = infer_references(data, tables.values())
    for each in inference.inferred:
        add(each, "inferred")
        _note(each, "inferred", f"It refers to {each.parent.drafted.name}.")
    for rivals in inference.proposed:
        for each in rivals:
            add(each, "guess")
        parents = " or ".join(each.parent.drafted.name for each in rivals)
        _note(rivals[0], "guessed", f"It may refer to {parents}. To confirm that, remove `guess`.")
    for each, fault in inference.broken:
        _note_broken(each.table.drafted, each.foreign_key, fault)
    for table, references in found.items():
        table.references = dict(zip(_names(references), references, strict=True))


def _names_columns(table: DraftedTable, foreign: ForeignKey, parent: DraftedTable) -> bool:
    is_known = table.readings.keys() >= set(foreign.columns) and parent.readings.keys() >= set(foreign.to)
    return is_known and len(foreign.to) == len(foreign.columns)


def _names(references: list[Reference]) -> list[str]:
    """Name references after their columns and, if those have several, their parents."""
    columns = [each.columns for each in references]
    wishes = ((*each.columns, *[each.table] * (columns.count(each.columns) > 1)) for each in references)
    # `children: TABLE.REFERENCE` splits at the last dot.
    return usable_names(["_".join(each).replace(".", "_") for each in wishes])


def _note(candidate: Candidate, kind: Literal["inferred", "guessed"], message: str) -> None:
    table = candidate.table.drafted
    *others, last = table.named(candidate.foreign_key.columns)
    message = f"With {listing(others)}, i{message[1:]}" if others else message
    table.remarks.append(Remark(kind=kind, table=table.name, column=last, message=message))


def _note_broken(table: DraftedTable, foreign: ForeignKey, fault: str) -> None:
    subject = f"The reference from ({listing(foreign.columns)}) to {'.'.join(foreign.parent)}"
    message = f"{subject} is not declared: {fault}."
    table.remarks.append(Remark(kind="not_declared", table=table.name, message=message))


def _reference(table: DraftedTable, foreign: ForeignKey, parent: DraftedTable) -> Reference:
    columns, to = table.named(foreign.columns), parent.named(foreign.to)
    key = parent.named(parent.key)
    if sorted(to) == sorted(key):
        columns = tuple(columns[to.index(part)] for part in key)
        # A contract takes the parent's own names in another order for a slip, unless `to` spells them out.
        to = key if columns != key and set(columns) == set(key) else ()
    return Reference(table=parent.name, columns=columns, to=to)
