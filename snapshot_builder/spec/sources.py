"""The part of a contract that says what arrives, and how to read it."""

import codecs
import fnmatch
from datetime import date, timedelta
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from snapshot_builder.spec.fields import SourceField
from snapshot_builder.spec.model import RESERVED_PREFIX, Frozen, Name, Names, Texts, one_or_many
from snapshot_builder.spec.time import WEEKDAYS, Day, Weekday

# What a source with `times` adds to each event.
EVENT_ID, EVENT_TYPE, EVENT_TIME = "event_id", "type", "occurred_at"
# What a `changes` source stores with each change. CHANGE_ID is made from the key, the time and LOG_POSITION.
# That is POSITION+SENT+REPEAT+SNAPSHOT+EDGE (see `stamp` in the reader), but in format 1 the position alone.
CHANGE_ID, CHANGE_TIME, OPERATION, LOG_POSITION, UNAVAILABLE = (
    f"{RESERVED_PREFIX}_{name}"
    for name in ("change", "changed_at", "operation", "log_position", "unavailable")
)

# The settings that decide how a file splits into cells. Besides these, a reader knows only the columns' names
# and, for changes, `entity`.
SPLITTING = ("encoding", "table", "quote", "escape", "footer")


class EventType(Frozen):
    """The fields that one type of event has, beyond those that all events have."""

    required: Names = ()
    optional: Names = ()


class Moment(EventType):
    """One of a row's several times, and the fields that become known at it."""

    at: Name = Field(description="The timestamp field. While it is empty, the event has not happened.")


class Calendar(Frozen):
    """The periods for which a source must deliver, in the business zone."""

    every: Literal["day", "week", "month"]
    first: Day = Field(description="The first day delivered. Weeks start on its weekday.")
    skip: Annotated[tuple[Weekday, ...], BeforeValidator(one_or_many)] = Field(
        (), description="Weekdays for which a daily source delivers nothing."
    )

    def period_of(self, day: date) -> date:
        """Return the first day of the period that holds `day`."""
        if self.every == "month":
            return day.replace(day=1)
        return day - timedelta(days=(day - self.first).days % 7 if self.every == "week" else 0)

    def periods(self, first: date, last: date) -> list[date]:
        days = (first + timedelta(days=number) for number in range((last - first).days + 1))
        return sorted({self.period_of(day) for day in days if WEEKDAYS[day.weekday()] not in self.skip})


class Source(Frozen):
    """Something that delivers: events, a database's changes, or dumps of tables."""

    kind: Literal["events", "changes", "dumps"] = "events"
    description: str = ""
    files: Texts = Field(("*",), description="Patterns for the names of its files.")
    encoding: str = Field("utf-8", description="The encoding of its text files.")
    table: Name | None = Field(
        None, description="The sheet, table or change topic to read, if there are several."
    )
    quote: Literal["double", "single", "none"] | None = Field(
        None, description="What its CSV files put around values. By default double quotes."
    )
    escape: Literal["backslash"] | None = Field(
        None, description="What its CSV files put before a quote or separator that is text."
    )
    footer: Names = Field((), description="Patterns for the rows below the data, such as `Total*`.")
    id: Name | None = Field(None, description="The field that identifies an event.")
    type: Name | None = Field(None, description="The field that names an event's type.")
    time: Name | None = Field(None, description="The field that says when the event happened.")
    sequence: Name | None = Field(None, description="An integer field that orders events of one instant.")
    entity: Names = Field((), description="The fields that identify what an event is about.")
    calendar: Calendar | None = Field(None, description="When it delivers, or `none`.")
    fields: dict[Name, SourceField] = Field({}, description="A database has none: its tables list them.")
    types: dict[Name, EventType] = Field({}, description="Each type of event, with its further fields.")
    drop: Names = Field((), description="Columns of its files that are never stored.")
    times: dict[Name, Moment] = Field({}, description="For rows with several times: the event that each is.")
    key: Names = Field((), description="With `times`, the fields that identify a row. By default `entity`.")
    snapshots: Literal["whole", "filtered"] | None = Field(
        None, description="For changes: whether the connector's full snapshots read every row of the table."
    )
    carry_forward_days: int = Field(
        0, ge=0, le=36_600, description="How long a dump stands for later cutoffs."
    )
    dated_by_name: bool = Field(
        False, description="A dump is as of the cutoff of the date in its file's name."
    )
    may_be_empty: Names = Field(
        (), description="For dumps: the tables that may lose all their rows without a confirmation."
    )
    mask: dict[Name, Names] = Field({}, description="For a database: by table, the columns to mask.")

    @field_validator("calendar", mode="before")
    @classmethod
    def _no_calendar(cls, value: Any) -> Any:
        if isinstance(value, str) and value.lower() != "none":
            raise ValueError("Write `none`, or a calendar such as {every: day, first: 2026-09-01}.")
        return None if isinstance(value, str) else value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding. Try utf-8, utf-16, cp1252 or gb18030.") from None
        return codecs.lookup(name).name

    def takes(self, file_name: str) -> bool:
        return any(fnmatch.fnmatchcase(file_name.lower(), pattern.lower()) for pattern in self.files)

    @cached_property
    def typed_fields(self) -> frozenset[str]:
        """The fields that only some types of event have."""
        return frozenset(name for kind in self.types.values() for name in kind.required + kind.optional)

    def always_required(self, field: str) -> bool:
        return not self.fields[field].optional and field not in self.typed_fields

    @property
    def is_database(self) -> bool:
        return self.kind == "dumps" and not self.fields

    @property
    def masks(self) -> bool:
        return bool(self.mask) or any(field.mask for field in self.fields.values())

    @property
    def row_key(self) -> tuple[str, ...]:
        return self.key or self.entity

    @cached_property
    def as_read(self) -> "Source":
        """The source as its reader yields it, for the field checks."""
        if self.kind != "changes":
            return self
        # A database's text is exact: it has no padding from a file, and an empty one is not NULL.
        exact = {
            name: each.model_copy(update={"trim": bool(each.trim)}) for name, each in self.fields.items()
        }
        return ChangesAsRead(
            needed=tuple(name for name, each in self.fields.items() if not each.optional),
            time=CHANGE_TIME,
            entity=self.entity,
            fields={
                **self._all_optional(exact, self.entity),
                CHANGE_TIME: SourceField(type="timestamp", format="iso8601"),
                OPERATION: SourceField(type="text"),
                LOG_POSITION: SourceField(type="text", optional=True),
                UNAVAILABLE: SourceField(type="text", optional=True),
            },
        )

    @cached_property
    def as_stored(self) -> "Source":
        """The source as the event log holds it: always plain events, or the rows of a dump."""
        if self.kind == "changes":
            fields = {CHANGE_ID: SourceField(type="text"), **self.as_read.fields}
            return Source(id=CHANGE_ID, time=CHANGE_TIME, entity=self.entity, fields=fields)
        if not self.times:
            return self
        instants = {moment.at for moment in self.times.values()}
        own = {name: field for name, field in self.fields.items() if name not in instants}
        added = {EVENT_ID: "text", EVENT_TYPE: "text", EVENT_TIME: "timestamp"}
        return Source(
            id=EVENT_ID,
            type=EVENT_TYPE,
            time=EVENT_TIME,
            entity=self.entity,
            fields={**added, **self._all_optional(own, self.entity + self.key)},
        )

    @property
    def sql_fields(self) -> dict[str, SourceField]:
        """The columns of its relation in the contract's SQL. For changes, those of the rows as they stood."""
        return self.fields if self.kind == "changes" else self.as_stored.fields

    @staticmethod
    def _all_optional(fields: dict[str, SourceField], keys: tuple[str, ...]) -> dict[str, SourceField]:
        return {
            name: field.model_copy(update={"optional": name not in keys}) for name, field in fields.items()
        }


class ChangesAsRead(Source):
    """A change log's rows. A delete has only its key, so every other field is optional."""

    needed: Names = Field((), description="The fields that an insert or update must have.")
