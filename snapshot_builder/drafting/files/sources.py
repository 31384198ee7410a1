"""The source that takes a table's files: events where a time divides them, and otherwise dumps."""

import glob
import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

from snapshot_builder.drafting.column_roles import is_line_number, is_planned_time
from snapshot_builder.drafting.drafted_table import DraftedTable
from snapshot_builder.drafting.files.field_types import FieldTypes
from snapshot_builder.drafting.files.series import Series
from snapshot_builder.ingest.databases.selection import Remark
from snapshot_builder.spec.errors import counted, listing
from snapshot_builder.spec.fields import SourceField
from snapshot_builder.spec.model import literal, quote
from snapshot_builder.spec.sources import Calendar, Override, Source, Splitting
from snapshot_builder.spec.time import WEEKDAYS


@dataclass(eq=False)
class DraftedSource:
    series: Series
    types: FieldTypes
    # The keys of the source, beyond those that say how to read a file.
    settings: dict[str, Any] = field(default_factory=dict)
    # The table's columns that are not selected as they are, with their SQL.
    replaced: dict[str, str] = field(default_factory=dict)

    @property
    def table(self) -> DraftedTable:
        return self.series.table

    @property
    def is_dated(self) -> bool:
        return bool(self.settings.get("dated_by_name"))

    @property
    def is_events(self) -> bool:
        return "time" in self.settings

    def remark(self, message: str, column: str | None = None) -> None:
        self.table.remarks.append(Remark(kind="files", table=self.table.name, column=column, message=message))

    def as_dumps(self, *, is_dated: bool) -> None:
        series, count = self.series, len(self.series.group.pieces)
        self.settings["kind"] = "dumps"
        if is_dated:
            is_month = (series.periods[0][1] - series.periods[0][0]).days > 1
            self.settings["dated_by_name"] = "end" if is_month or series.reaches(0) else True
            if len(series.periods) > 1:
                self.remark(
                    f"Its files are {len(series.periods):,} dumps, each the whole table at the date in its name."
                )
            else:
                self.remark("A file is taken to be the whole table at the date in its name.")
            # The snapshot holds the last one, so keys and references are verified on that.
            last = [at for at, file in enumerate(series.group.files) if file.period == series.periods[-1]]
            series.data.keep_pieces(self.table, last)
        elif count > 1:
            self.remark(
                f"Its {count:,} files are the parts of one dump. Deliver all parts together each time."
            )
        if count > max(1, len(series.periods) * is_dated):
            self.settings["delivery"] = "append"

    def as_events(self, time: str) -> None:
        series, key = self.series, self.table.key
        own, type = self.types.fields[time], self.types.fields[time].type
        if type != "timestamp":
            name = f"{self.table.name}.{time}"
            zone = series.answers.zone_for(name) if type == "datetime" else series.answers.time_zone
            self._read_as_instant(time, own, zone)
        self.settings |= {"time": time, "calendar": None}
        is_in_periods = series.lies_in_periods(time)
        if is_in_periods:
            self.settings["dated_by_name"] = "end"
        if key and not (len(key) == 1 or is_line_number(key[-1])):
            # A pair of ids that is unique so far says nothing of the next file.
            self.table.key = key = ()
        if key:
            self.settings |= {"id": key, "entity": key}
        elif (
            series.shares_a_day(time)
            or self.types.cells.path
            or ("day" in self.types.fields and time != "day")
        ):
            self.settings["delivery"] = "append"
        else:
            self.settings["delivery"] = {"replace": ["day"]}
        count = counted(len(series.group.pieces), "file")
        self.remark(f"The rows of {count} add up, and a cutoff holds those before it by {time}.")
        for name in series.spans.keys() - {time}:
            if not is_planned_time(name) and series.is_ever_later(name, time):
                self.remark(
                    f"It may be later than {time}. Every cutoff that holds a row shows it as delivered.", name
                )

    def _read_as_instant(self, name: str, own: SourceField, zone: str) -> None:
        """The field becomes an instant for cutoffs. The table shows the time as the files do."""
        settings: dict[str, Any] = {"type": "timestamp", "zone": zone, "when_repeated": "earlier"}
        if own.type == "date":
            settings |= {"format": own.format or "%Y-%m-%d", "when_skipped": "later"}
            self.replaced[name] = f"local_date({quote(name)})"
        else:
            skipped = self.series.answers.given("when_skipped", self.table.name)
            settings |= {"format": own.format or "iso8601", "when_skipped": skipped}
            local = f"timezone({literal(zone)}, timezone('UTC', {quote(name)}))"
            self.replaced[name] = f"{local}::VARCHAR"
        self.types.fields[name] = own.model_copy(update=settings)

    def expect_each_period(self) -> None:
        """Declare a calendar, if the files so far keep one, so that a missing file stops a build."""
        starts = [first for first, _ in self.series.periods]
        is_daily = (self.series.periods[0][1] - starts[0]).days == 1
        calendar = Calendar(every="day" if is_daily else "month", first=starts[0])
        missing = sorted(set(calendar.periods(starts[0], starts[-1])).difference(starts))
        closed = {day.weekday() for day in missing} - {day.weekday() for day in starts}
        # One week alone shows no habit, except of weekends.
        if is_daily and (closed <= {5, 6} or starts[-1] - starts[0] >= timedelta(days=14)):
            calendar = calendar.model_copy(update={"skip": tuple(WEEKDAYS[each] for each in sorted(closed))})
            missing = [day for day in missing if day.weekday() not in closed]
        if missing:
            self.note_gaps(missing)
        elif not is_daily or len(starts) > 4:
            self.settings["calendar"] = calendar
        if not missing and calendar.skip and self.settings["calendar"]:
            self.remark(
                f"No file is for a {' or '.join(each.title() for each in calendar.skip)}, so none is expected."
            )

    def note_gaps(self, missing: list[date]) -> None:
        self.remark(
            f"There is no file for {listing(missing, 5)}, so answers have no rows for then. If files are missing, "
            "ingest them. To have such gaps refused, give the source a `calendar`."
        )

    def source(self) -> Source:
        fields = {}
        for name, own in self.types.fields.items():
            is_optional = not (self.table.found.columns[name].required or name in self.table.key)
            fields[name] = own.model_copy(update={"optional": is_optional})
        source, group = self.types.cells.source(fields), self.series.group
        by_encoding = defaultdict(list)
        for piece in (each for each in group.pieces if each.encoding != group.pieces[-1].encoding):
            by_encoding[piece.encoding].append(glob.escape(piece.file.relative.name))
        overrides = [
            Override(
                files=tuple(names), splitting=Splitting(**dict(source.splitting) | {"encoding": encoding})
            )
            for encoding, names in by_encoding.items()
        ]
        is_unended = bool(self.series.answers.given("may_be_unended", group.name))
        return Source(**dict(source) | self.settings | {"overrides": overrides, "may_be_unended": is_unended})

    def sql(self, source: str) -> str:
        replaced = ", ".join(f"{sql} AS {quote(name)}" for name, sql in self.replaced.items())
        return f"SELECT *{f' REPLACE ({replaced})' if replaced else ''} FROM {quote(source)}"


def identifier(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", name).lstrip("0123456789_").rstrip("_")[:80] or "files"
