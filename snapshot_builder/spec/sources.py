"""The part of a contract that says what arrives, and how to read it."""

import codecs
import fnmatch
from datetime import date, timedelta
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from snapshot_builder.spec.model import Frozen, Name, Names, Texts, one_or_many
from snapshot_builder.spec.time import WEEKDAYS, Day, Weekday, ZoneName

FieldType = Literal["text", "integer", "real", "boolean", "date", "timestamp"]

_TYPES_OF_SETTING = {
    "format": ("date", "timestamp"),
    "zone": ("timestamp",),
    "when_repeated": ("timestamp",),
    "when_skipped": ("timestamp",),
    "scale": ("integer",),
    "decimal_mark": ("integer", "real"),
    "min": ("integer", "real"),
    "max": ("integer", "real"),
    "values": ("text",),
}


class SourceField(Frozen):
    """One field of an event."""

    type: FieldType
    header: Name | None = Field(None, description="Its name in delivered files, if that differs.")
    optional: bool = Field(False, description="Whether it may be empty. For typed events, see `types`.")
    nulls: Texts = Field((), description="Spellings of 'no value' besides the empty one.")
    trim: bool = Field(True, description="Whether spaces around a value are removed.")
    format: str | None = Field(None, description="A strptime format, or `iso8601`.")
    zone: ZoneName | None = Field(None, description="The zone of times whose format has no offset.")
    when_repeated: Literal["earlier", "later"] | None = Field(
        None, description="Which instant a local time means when the clocks go back over it."
    )
    when_skipped: Literal["earlier", "later"] | None = Field(
        None, description="Whether a local time that the clocks skip moves back or on, by the gap."
    )
    scale: int | None = Field(None, ge=1, le=18, description="Decimal places: 2 reads 2.55 as 255.")
    decimal_mark: Literal[".", ","] | None = Field(None, description="A point unless stated.")
    min: int | None = Field(None, description="The least value, after scaling.")
    max: int | None = Field(None, description="The greatest value, after scaling.")
    values: Texts | None = Field(None, description="The only values allowed.")

    @model_validator(mode="before")
    @classmethod
    def _bare_type(cls, value: Any) -> Any:
        return {"type": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _settings_fit(self) -> Self:
        for setting, types in _TYPES_OF_SETTING.items():
            if getattr(self, setting) is not None and self.type not in types:
                raise ValueError(f"`{setting}` applies to {' or '.join(types)} fields. Remove it.")
        if self.format and self.format != "iso8601" and "%" not in self.format:
            raise ValueError(f"{self.format!r} is not a format. Write one like '%d/%m/%Y %H:%M', or iso8601.")
        if self.format and "%Z" in self.format:
            raise ValueError("Zone abbreviations (%Z) are ambiguous. Use an offset (%z), or state `zone`.")
        if self.type == "timestamp" and self.has_local_times != (self.zone is not None):
            raise ValueError(
                "This format has no offset, so say which zone it means: add `zone`, such as UTC."
                if self.has_local_times
                else "`zone` goes with a `format` that has no offset, such as '%Y-%m-%d %H:%M:%S'."
            )
        return self

    @property
    def has_local_times(self) -> bool:
        return self.format not in (None, "iso8601") and "%z" not in str(self.format)

    @property
    def stored_as(self) -> str:
        """What a stored value means. Deliveries that differ in this cannot be folded together."""
        return f"{self.type} with scale {self.scale}" if self.scale else self.type


class EventType(Frozen):
    """The fields that one type of event has, beyond those that all events have."""

    required: Names = ()
    optional: Names = ()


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
    """A stream of events that arrives as files."""

    kind: Literal["events"] = "events"
    description: str = ""
    files: Texts = Field(("*",), description="Patterns for the names of its files.")
    encoding: str = Field("utf-8", description="The encoding of its text files.")
    id: Name | None = Field(None, description="The field that identifies an event.")
    type: Name | None = Field(None, description="The field that names an event's type.")
    time: Name = Field(description="The field that says when the event happened.")
    sequence: Name | None = Field(None, description="An integer field that orders events of one instant.")
    entity: Names = Field((), description="The fields that identify what an event is about.")
    calendar: Calendar | None = Field(description="When it delivers, or `none`.")
    fields: dict[Name, SourceField] = Field(min_length=1)
    types: dict[Name, EventType] = Field({}, description="Each type of event, with its further fields.")
    drop: Names = Field((), description="Columns of its files that are never stored.")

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
