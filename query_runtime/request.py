"""What a caller may say about a request, apart from who they are."""

from datetime import date, datetime
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, SkipValidation, StrictInt, StrictStr, ValidationError

from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.model import Frozen, one_or_many

M = TypeVar("M", bound=Frozen)


class UntypedText(str):
    """Text from a command line, where 5 and '5' look the same."""

    __slots__ = ()


def _as_text(value: Any) -> Any:
    return value.isoformat() if isinstance(value, date | datetime) else value


TimeText = Annotated[str | None, BeforeValidator(_as_text)]
ScopeValues = Annotated[tuple[StrictStr | StrictInt, ...], BeforeValidator(one_or_many)]


class Selection(Frozen):
    snapshot: str | None = Field(None, description="A snapshot's name. By default the newest.")
    cutoff: TimeText = Field(None, description="A snapshot's exact cutoff, or its date.")
    known_at: TimeText = Field(None, description="Use the version that was current at this time.")
    narrow: dict[str, ScopeValues] = Field(default_factory=dict, description="Part of the caller's scope.")


class Request(Selection):
    window: TimeText = Field(
        None,
        description="Local dates, both included: 2026-09-01..2026-09-07. Or last-month, last-7-days...",
    )
    params: dict[str, SkipValidation[Any]] = Field(default_factory=dict, description="Values of :parameters.")
    allow: Annotated[tuple[str, ...], BeforeValidator(one_or_many)] = Field(
        (), description="Wrong-answer rules to override."
    )
    timeout: float | None = Field(None, gt=0, description="Seconds. It can only lower the project's limit.")
    max_rows: int | None = Field(None, ge=1, description="It can only lower the project's limit.")
    explain: bool = Field(False, description="Return the query plan in place of rows.")

    @classmethod
    def of(cls, options: dict[str, Any]) -> Self:
        return validated(cls, options)


class SeriesRequest(Request):
    cutoffs: Annotated[str | tuple[TimeText, ...] | None, BeforeValidator(_as_text)] = Field(
        None, description="For a series: local dates as FIRST..LAST, or a list of cutoffs."
    )
    every: Literal["day", "week", "month"] | None = Field(
        None, description="The step of FIRST..LAST. By default a day."
    )


class QueryRequest(SeriesRequest):
    attach: dict[str, TimeText] = Field(
        default_factory=dict,
        description="By NAME, a further cutoff or snapshot, whose tables are NAME.TABLE.",
    )


def validated(model: type[M], options: dict[str, Any]) -> M:
    """Read a caller's options, of which None is as good as absent."""
    try:
        return model.model_validate({name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, each['loc'][:2]))[:100]}: {each['msg']}." for each in error.errors()[:3]
        )
        raise Invalid("bad_request", " ".join(problems)) from None
