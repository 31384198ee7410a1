"""The part of a contract that says what arrives, and how to read it."""

import codecs
import re
from datetime import date, timedelta
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from snapshot_builder.spec import paths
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

# An id of several fields, joined.
ROW_ID = f"{RESERVED_PREFIX}_id"

# The settings that decide which events a delivery's cells stand for.
_PARSING = {"kind", "id", "type", "time", "entity", "fields", "types", "times", "key", "path"}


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


class Replace(Frozen):
    """A file is the whole of each partition that it holds."""

    replace: Names = Field(
        min_length=1, description="The fields of a partition. `day` and `month` are those of the local time."
    )


class Splitting(Frozen):
    """How a file splits into cells. Besides this, a reader knows only the columns' names and a change's key."""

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

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding. Try utf-8, utf-16, cp1252 or gb18030.") from None
        return codecs.lookup(name).name


class Override(Frozen):
    """How some deliveries were written, where that differs from what the source says."""

    through: str | None = Field(None, description="The id of the last delivery that it holds for, as in d7.")
    files: Texts = Field(("*",), description="Patterns for the names of the files that it holds for.")
    fields: dict[Name, SourceField] = Field({}, description="Each takes the place of the source's own.")
    lacks: Names = Field((), description="The fields that are NULL in these deliveries.")
    splitting: Splitting | None = Field(
        None, description="Takes the place of the source's encoding, table, quote, escape and footer."
    )

    @field_validator("through")
    @classmethod
    def _is_an_id(cls, value: str | None) -> str | None:
        if value is not None and not re.fullmatch("d[1-9][0-9]{0,11}", value):
            raise ValueError(f"{value!r} is not the id of a delivery. Write one like d7.")
        return value

    def holds_for(self, id: str, file_name: str) -> bool:
        """A file that is being ingested has no id yet, and comes after all that have one."""
        is_within = self.through is None or (bool(id) and int(id[1:]) <= int(self.through[1:]))
        return is_within and paths.matches(file_name, self.files)


class Source(Splitting):
    """Something that delivers: events, a database's changes, or dumps of tables."""

    kind: Literal["events", "changes", "dumps"] = "events"
    description: str = ""
    files: Texts = Field(
        ("*",), description="Patterns for the names of its files, or the ends of their paths."
    )
    path: str | None = Field(
        None, max_length=255, description="A pattern for the end of a file's path, with {FIELD} for a value."
    )
    id: Name | tuple[Name, ...] | None = Field(
        None, description="The field or fields that identify an event."
    )
    delivery: Literal["append"] | Replace | None = Field(
        None, description="Without ids: whether a file is further rows, or the whole of some partitions."
    )
    overrides: tuple[Override, ...] = Field((), description="For deliveries that were written another way.")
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
    dated_by_name: bool | Literal["end"] = Field(
        False,
        description="A file is as of the cutoff of the date in its name, or the `end` of that day or month.",
    )
    may_be_empty: Names = Field(
        (), description="For dumps: the tables that may lose all their rows without a confirmation."
    )
    may_be_unended: bool = Field(False, description="Some of its CSV files end without a line break.")
    mask: dict[Name, Names] = Field({}, description="For a database: by table, the columns to mask.")

    @field_validator("calendar", mode="before")
    @classmethod
    def _no_calendar(cls, value: Any) -> Any:
        if isinstance(value, str) and value.lower() != "none":
            raise ValueError("Write `none`, or a calendar such as {every: day, first: 2026-09-01}.")
        return None if isinstance(value, str) else value

    @field_validator("id", mode="before")
    @classmethod
    def _one_field(cls, value: Any) -> Any:
        return (value or [None])[0] if isinstance(value, list | tuple) and len(value) < 2 else value

    @field_validator("delivery", mode="before")
    @classmethod
    def _append_or_replace(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.keys() == {"replace"} and value["replace"]:
            return Replace.model_validate(value)
        if value not in (None, "append") and not isinstance(value, Replace):
            raise ValueError("Write `append`, or the fields of a partition, as in {replace: [shop, day]}.")
        return value

    def takes(self, path: str) -> bool:
        return paths.matches(path, self.files)

    def for_delivery(self, id: str, file_name: str) -> "Source":
        """Apply the overrides that hold for a delivery. Of several for one field, the first holds."""
        if not self.overrides:
            return self
        fields, own = dict(self.fields), tuple(o for o in self.overrides if o.holds_for(id, file_name))
        for override in reversed(own):
            fields |= override.fields
        for name in (name for override in own for name in override.lacks):
            fields[name] = fields[name].model_copy(update={"optional": True})
        splitting = next((each.splitting for each in own if each.splitting), self.splitting)
        return self._with(fields=fields, overrides=own, **dict(splitting))

    @property
    def splitting(self) -> Splitting:
        return Splitting.model_construct(**{name: getattr(self, name) for name in Splitting.model_fields})

    @property
    def lacks(self) -> set[str]:
        """The fields that are NULL in one delivery, if this is what `for_delivery` returned."""
        return {name for override in self.overrides for name in override.lacks}

    @cached_property
    def parsing(self) -> dict[str, Any]:
        """The settings that turn one delivery's cells into events."""
        return self.model_dump(include=_PARSING)

    @cached_property
    def reading(self) -> dict[str, Any]:
        """All that decides which events the source's deliveries add up to."""
        return self.parsing | self.model_dump(
            include={"drop", "delivery", "overrides", *Splitting.model_fields}
        )

    @property
    def id_fields(self) -> tuple[str, ...]:
        return (self.id,) if isinstance(self.id, str) else self.id or ()

    @property
    def partition(self) -> tuple[str, ...]:
        return self.delivery.replace if isinstance(self.delivery, Replace) else ()

    def is_period(self, name: str) -> bool:
        """Whether a part of the partition is that of the event's local time. A field of that name comes first."""
        return name in ("day", "month") and (name == self.time or name not in self.fields)

    @property
    def path_fields(self) -> list[str]:
        return paths.fields_in(self.path or "")

    def place_of(self, path: str | None) -> tuple[str | None, ...]:
        """Return the values that a path gives. They tell files of one name or content apart."""
        return tuple((self.path_values(path or "") or {}).values())

    def path_values(self, path: str) -> dict[str, str | None] | None:
        """Return None if the path does not match."""
        return paths.values_in(self.path, path) if self.path else {}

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
        fields = (self.fields, *(override.fields for override in self.overrides))
        return bool(self.mask) or any(field.mask for each in fields for field in each.values())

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
        if isinstance(self.id, tuple):
            return self._with(id=ROW_ID, fields={**self.fields, ROW_ID: SourceField(type="text")})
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
        return self.as_stored.fields if self.times else self.fields

    def _with(self, **changes: Any) -> "Source":
        # A copy would keep the cached properties.
        return Source.model_construct(**{name: getattr(self, name) for name in Source.model_fields} | changes)

    @staticmethod
    def _all_optional(fields: dict[str, SourceField], keys: tuple[str, ...]) -> dict[str, SourceField]:
        return {
            name: field.model_copy(update={"optional": name not in keys}) for name, field in fields.items()
        }


class ChangesAsRead(Source):
    """A change log's rows. A delete has only its key, so every other field is optional."""

    needed: Names = Field((), description="The fields that an insert or update must have.")
