"""Drafting a contract from a data file or a folder of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from snapshot_builder.drafting.answers import Answers
from snapshot_builder.drafting.drafted_table import Draft
from snapshot_builder.drafting.files.cells import Cells, field_name
from snapshot_builder.drafting.files.dating import align_times
from snapshot_builder.drafting.files.field_types import FieldTypes
from snapshot_builder.drafting.files.file_names import (
    DataFile,
    path_with_date,
    path_with_fields,
    patterns_for,
)
from snapshot_builder.drafting.files.grouping import Folder, Group
from snapshot_builder.drafting.files.likely_keys import likely_keys
from snapshot_builder.drafting.files.series import Series
from snapshot_builder.drafting.files.sources import DraftedSource, identifier
from snapshot_builder.drafting.files.typed_rows import TypedRows
from snapshot_builder.drafting.relationships import declare_references
from snapshot_builder.engine.database import connect
from snapshot_builder.ingest.databases.reader import FoundColumn, FoundTable
from snapshot_builder.ingest.databases.secrets import looks_secret
from snapshot_builder.ingest.databases.selection import SECRET, Remark, select, usable_names
from snapshot_builder.ingest.readers.batches import header_key
from snapshot_builder.spec.errors import Invalid, listing
from snapshot_builder.spec.sources import Source

_FILE_DATE = "file_date"


class FileDraft(NamedTuple):
    draft: Draft
    # What the files are as of, unless their names say it for all.
    as_of: datetime | None


def draft_files(
    root: Path, exclude: Sequence[str], answers: Answers, scratch: Path, as_of: datetime | None = None
) -> FileDraft:
    """Read every row as ingest will, and declare only what holds for all of them."""
    folder = Folder(root, list(exclude), answers)
    with connect(scratch, frugal=True) as database:
        drafting = _Drafting(folder, answers, TypedRows(database, scratch), scratch, as_of)
        sources = drafting.sources()
        as_of = align_times(sources, answers.time_zone, as_of)
        declare_references(drafting.data, {each.table.found.original: each.table for each in sources})
    answers.require_all_used()
    tables = [each.table for each in sources]
    taken = {file for each in sources for file in each.series.group.files}
    drafted: dict[str, Source] = {}
    for each in sources:
        table, own = each.table, set(each.series.group.files)
        wish = identifier(table.name) + "_files" * each.is_events
        # A source may have the name of its own table, and of no other.
        others = [other.name for other in tables if other.name != wish or other is not table]
        name = usable_names([*others, *drafted, wish])[-1]
        table.source, table.sql = (None, each.sql(name)) if each.is_events else (name, "")
        each.settings["files"] = _patterns(each, folder, [file for file in folder.files if file not in own])
        drafted[name] = each.source()
    strays = [file for file in folder.files if file not in taken]
    ignored = patterns_for(strays, taken, is_series=False) if strays else []
    return FileDraft(Draft(folder.name, tables, folder.omissions, drafted, tuple(ignored)), as_of)


def _patterns(source: DraftedSource, folder: Folder, others: list[DataFile]) -> list[str]:
    if not folder.root.is_dir():
        # The next export may have any name, unless it could be taken for the whole of what it only continues.
        return (
            patterns_for(folder.files, [], is_series=False)
            if source.series.event_time and not source.is_events
            else ["*"]
        )
    own = source.series.group.files
    is_series = source.is_dated or source.is_events or len(own) > 1 or own[0].is_part
    return patterns_for(own, others, is_series=is_series)


@dataclass
class _Drafting:
    folder: Folder
    answers: Answers
    data: TypedRows
    scratch: Path
    as_of: datetime | None
    names: list[str] = field(default_factory=list)
    # The columns that some table holds as text although they are digits.
    codes: set[str] = field(default_factory=set)

    def sources(self) -> list[DraftedSource]:
        typed = [self._typed(group, dropped) for group, dropped in self._selected(self.folder.groups())]
        for each in (each for each in typed if not each.fields):
            message = "It has no column to take."
            self.folder.omissions.append(
                Remark(kind="left_out", table=each.cells.group.name, message=message)
            )
        if not (typed := [each for each in typed if each.fields]):
            details = listing(
                (f"{each.table}: {each.message.rstrip('.')}" for each in self.folder.omissions), 3
            )
            raise Invalid(
                "no_tables",
                f"{self.folder.root} has no table to take{f' ({details})' if details else ''}. Give CSV, TSV, JSON "
                "Lines, Parquet or xlsx files, and check --exclude.",
            )
        self.names = [each.cells.group.name for each in typed]
        self.codes = {header_key(name) for each in typed for name in each.codes}
        return [source for each in typed for source in self._sources(each)]

    def _selected(self, groups: Sequence[Group]) -> Iterator[tuple[Group, dict[str, str]]]:
        """Yield the tables that are taken, each with the reasons for the columns that are not."""
        found = {(group.name,): FoundTable((group.name,), "") for group in groups}
        for group in groups:
            # Names that are secrets only as text are judged once the types are known.
            columns = {name: FoundColumn(name, "integer", False) for name in map(field_name, group.headers)}
            found[group.name,].columns = columns or {"": FoundColumn("", "", False)}
        reasons = select(dict(found.items()), self.folder.exclude).reasons if groups else {}
        for group in groups:
            if None in (why := reasons[group.name,]):
                self.folder.omissions.append(Remark(kind="left_out", table=group.name, message=why[None]))
            else:
                yield (
                    group,
                    {each: why[field_name(each)] for each in group.headers if field_name(each) in why},
                )

    def _typed(self, group: Group, dropped: dict[str, str], path: str | None = None) -> FieldTypes:
        known = set(map(header_key, group.headers))
        path = path or path_with_fields(group.files, lambda key: header_key(key) in known)
        cells = Cells(group, self.scratch, dict(dropped), path)
        cells.read(self.answers)
        types = FieldTypes(cells, self.answers)
        types.choose()
        headers = cells.headers
        for name in [name for name, own in types.fields.items() if looks_secret(name, own.type)]:
            if headers[name] in group.headers and len(types.fields) > 1:
                cells.drop(headers[name], SECRET)
                del types.fields[name]
        return types

    def _sources(self, types: FieldTypes, relation: str | None = None) -> Iterator[DraftedSource]:
        group, dropped = types.cells.group, types.cells.dropped
        for name, own in types.fields.items():
            if own.type == "integer" and header_key(name) in self.codes:
                types.keep_as_text(name)
        series = Series(group, self.data.load(types), self.data, self.answers, self.names)
        relation = relation or series.relation()
        if relation == "tables":
            self.names.remove(group.name)
            for piece in group.pieces:
                wish = "_".join(filter(None, [*piece.file.relative.parts[:-1], piece.file.stem, piece.sheet]))
                self.names.append(usable_names([*self.names, wish])[-1])
                own_drops = {each: why for each, why in dropped.items() if each in piece.headers}
                self.answers.inherit(self.names[-1], group.name)
                yield from self._sources(self._typed(Group(self.names[-1], [piece]), own_drops), "whole")
            return
        lacks_time = relation == "rows" and series.is_dated and not (series.event_time or types.cells.path)
        if (
            lacks_time
            and _FILE_DATE not in types.fields
            and (path := path_with_date(group.files, _FILE_DATE))
        ):
            yield from self._sources(self._typed(group, dropped, path), relation)
            return
        yield self._source(DraftedSource(series, types), relation)

    def _source(self, source: DraftedSource, relation: str) -> DraftedSource:
        series, table, cells = source.series, source.table, source.types.cells
        is_alone = len(series.group.pieces) == 1
        time = series.event_time if relation == "rows" else None
        if (
            is_alone
            and time
            and source.types.fields[time].type == "datetime"
            and not self.answers.given("time_zone")
        ):
            source.remark("It is one dump. If further files will add rows to it, run init with --time-zone.")
            time = None
        if not time:
            is_named_so = is_alone and not self.as_of and series.is_dated and not series.reaches(1)
            source.as_dumps(is_dated=relation == "dumps" and (is_named_so or not is_alone))
        self._declare_key(source)
        if time:
            source.as_events(time)
        table.remarks += [
            Remark(kind="left_out", table=table.name, column=header, message=why)
            for header, why in cells.dropped.items()
        ]
        if footer := cells.splitting["footer"]:
            source.remark(f"Totals or notes below its rows are left out: {listing(map(repr, footer))}.")
        for name, header in cells.headers.items():
            lacking = [
                piece for piece in series.group.pieces if piece.separator or piece.file.ending == ".xlsx"
            ]
            lacking = [each for each in lacking if header_key(header) not in map(header_key, each.headers)]
            if lacking and header in series.group.headers:
                source.remark(f"It is NULL in the rows of {listing(lacking, 2)}, which lack it.", name)
        return source

    def _declare_key(self, source: DraftedSource) -> None:
        table, series, faults = source.table, source.series, []
        if not self.data.row(f"SELECT count(*) FROM {table.found.relation}")[0]:
            message = "It has no rows to show its types or a key, so its columns are text."
            table.remarks.append(Remark(kind="not_declared", table=table.name, message=message))
            return
        for key in likely_keys(table, self.names):
            if series.is_unique(key, in_each=source.is_dated):
                table.key = key
                return
            faults.append(f"{listing(key)} repeats or is missing in some rows. ")
        message = f"It has no key. {''.join(faults[:1])}If some columns identify a row, list them as `key`."
        table.remarks.append(Remark(kind="not_declared", table=table.name, message=message))
