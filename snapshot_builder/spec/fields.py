"""The part of a contract that says how to read one field of a source."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from snapshot_builder.spec.decimals import full_type, require_scale
from snapshot_builder.spec.model import Frozen, Name, Names, Texts, one_or_many
from snapshot_builder.spec.time import ZoneName

FieldType = Literal["text", "integer", "decimal", "real", "boolean", "date", "datetime", "timestamp"]
TIME_TYPES = ("date", "datetime", "timestamp")
NUMBER_TYPES = ("integer", "decimal", "real")
Negatives = Annotated[tuple[Literal["parentheses", "trailing_minus"], ...], BeforeValidator(one_or_many)]

# The formats that count from 1970, with the nanoseconds in one of their units.
EPOCH_UNITS = {
    "epoch_days": 86_400 * 10**9,
    "epoch_s": 10**9,
    "epoch_ms": 10**6,
    "epoch_us": 10**3,
    "epoch_ns": 1,
}
_NAMED_FORMATS = ("iso8601", *EPOCH_UNITS)

_TYPES_OF_SETTING = {
    "format": TIME_TYPES,
    "zone": ("timestamp",),
    "when_repeated": ("timestamp",),
    "when_skipped": ("timestamp",),
    "nanoseconds": ("datetime", "timestamp"),
    "scale": ("integer", "decimal"),
    **dict.fromkeys(("decimal_mark", "group_mark", "currency", "negative", "min", "max"), NUMBER_TYPES),
    "decimal_handling": (*NUMBER_TYPES, "text"),
    "values": ("text",),
}


class SourceField(Frozen):
    """One field of an event."""

    type: FieldType
    header: Name | None = Field(
        None, description="Its name in files, if that differs. Dots reach into records."
    )
    optional: bool = Field(False, description="Whether it may be empty. For typed events, see `types`.")
    nulls: Texts = Field((), description="Spellings of 'no value' besides the empty one.")
    trim: bool | None = Field(
        None, description="Whether spaces around text are removed. By default they are, except in changes."
    )
    format: str | None = Field(
        None, description="A strptime format, `iso8601`, or a unit such as `epoch_ms`."
    )
    zone: ZoneName | None = Field(None, description="The zone of times that have no offset.")
    when_repeated: Literal["earlier", "later"] | None = Field(
        None, description="Which instant a local time means when the clocks go back over it."
    )
    when_skipped: Literal["earlier", "later"] | None = Field(
        None, description="Whether a local time that the clocks skip moves back or on, by the gap."
    )
    nanoseconds: Literal["truncate"] | None = Field(
        None, description="Cut off digits beyond the microsecond, which are otherwise refused."
    )
    scale: int | None = Field(
        None, ge=0, le=18, description="Decimal places. In an integer, 2 reads 2.55 as 255."
    )
    decimal_mark: Literal[".", ","] | None = Field(None, description="A point unless stated.")
    group_mark: Literal[",", ".", " ", "'"] | None = Field(None, description="The mark between thousands.")
    currency: Names | None = Field(
        None, description="The sign or code of its one currency, in each spelling."
    )
    negative: Negatives | None = Field(None, description="Whether (5) or 5- stands for -5.")
    decimal_handling: Literal["string", "precise"] | None = Field(
        None, description="For changes without a schema: the connector's decimal.handling.mode."
    )
    column_scale: int | None = Field(
        None, ge=-1000, le=1000, description="With `precise`, the decimal places of the database's column."
    )
    min: int | None = Field(None, description="The least value, after scaling.")
    max: int | None = Field(None, description="The greatest value, after scaling.")
    values: Texts | None = Field(None, description="The only values allowed.")
    mask: bool = Field(False, description="Store a keyed hash in place of the text.")

    @model_validator(mode="before")
    @classmethod
    def _bare_type(cls, value: Any) -> Any:
        return {"type": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _settings_fit(self) -> Self:
        for setting, types in _TYPES_OF_SETTING.items():
            if getattr(self, setting) is not None and self.type not in types:
                raise ValueError(f"`{setting}` applies to {' or '.join(types)} fields. Remove it.")
        require_scale(self.type, self.scale)
        if self.mask and (self.type != "text" or self.values is not None):
            raise ValueError("`mask` applies to text fields without `values`. Make the field plain text.")
        if (self.decimal_handling == "precise") != (self.column_scale is not None):
            raise ValueError("`decimal_handling: precise` and `column_scale` go together. Give both or none.")
        if self.format is not None and self.format not in _NAMED_FORMATS and "%" not in self.format:
            raise ValueError(
                f"{self.format!r} is not a format. Write one like '%d/%m/%Y %H:%M', or one of "
                f"{', '.join(_NAMED_FORMATS)}."
            )
        if self.format == "epoch_days" and self.type != "date":
            raise ValueError("epoch_days counts dates. Make the field a date.")
        if self.type == "datetime" and (self.format in EPOCH_UNITS or "%z" in str(self.format)):
            raise ValueError("This format gives instants, and a datetime has no zone. Make it a timestamp.")
        if self.format and "%Z" in self.format:
            raise ValueError("Zone abbreviations (%Z) are ambiguous. Use an offset (%z), or state `zone`.")
        if self.type == "timestamp" and self.has_local_times and self.zone is None:
            raise ValueError(
                "This format has no offset, so say which zone it means: add `zone`, such as UTC."
            )
        return self

    def contradictions(self) -> Iterator[tuple[str, str]]:
        """Yield each setting that another defeats, with the reason. Stored contracts may have such settings."""
        if self.group_mark == (self.decimal_mark or "."):
            yield (
                "group_mark",
                f"{self.group_mark!r} is also the decimal mark. Set `decimal_mark` to the other one.",
            )
        for sign in self.currency or ():
            if re.search(r"[-+()0-9]|^[.,' ]|\s$", sign):
                yield (
                    "currency",
                    f"{sign!r} could be part of a number. Give only the sign or code, such as EUR.",
                )
        if self.min is not None and self.max is not None and self.min > self.max:
            yield "min", f"No value is at least {self.min} and at most {self.max}. Correct `min` or `max`."
        if self.values == ():
            yield "values", "No value is allowed. List some, or remove `values`."
        for value in self.values or ():
            if value in self.nulls:
                yield "nulls", f"{value!r} is also one of the `values`. Remove it from one of them."
        for setting in ("when_repeated", "when_skipped"):
            if getattr(self, setting) and not self.zone:
                yield setting, "It applies to local times. Add their `zone`, or remove it."

    @property
    def full_type(self) -> str:
        return full_type(self.type, self.scale)

    @property
    def has_local_times(self) -> bool:
        return self.format not in (None, *_NAMED_FORMATS) and "%z" not in str(self.format)

    @property
    def reading(self) -> dict[str, Any]:
        """The settings that decide which value a text stands for."""
        return self.model_dump(exclude={"header", "optional", "min", "max", "values"}) | {"trim": self.trims}

    @property
    def trims(self) -> bool:
        return self.trim is not False or self.type != "text"

    @property
    def stored_as(self) -> str:
        """What a stored value means. Deliveries that differ in this cannot be folded together."""
        return (
            f"{self.type} with scale {self.scale}"
            if self.scale
            else "masked text"
            if self.mask
            else self.type
        )
