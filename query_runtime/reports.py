"""Reports: approved SQL in a file, with typed parameters and a statement of what its rows establish."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field

from query_runtime.binding import typed_value
from query_runtime.report_period import Declared, Part, period_problems
from query_runtime.results import ResultColumn, Value
from snapshot_builder.spec import time
from snapshot_builder.spec.errors import Invalid, listing, suggestion
from snapshot_builder.spec.grants import Access, Columns
from snapshot_builder.spec.model import Frozen, Identifier, Texts
from snapshot_builder.spec.problems import Problem
from snapshot_builder.spec.yaml_file import YamlFile


class Parameter(Frozen):
    type: Literal["text", "integer", "decimal", "real", "boolean", "date", "timestamp"]
    description: str = ""
    values: Texts | None = Field(None, description="The only values allowed.")
    min: str | None = None
    max: str | None = None
    default: str | None = Field(None, description="Without one, the parameter is required.")
    period: Part | None = Field(None, description="Its part of the report's period, which a window fills in.")

    def checked(self, name: str, given: Any) -> Value:
        value: Any = self.typed(name, given)
        if self.values is not None and value not in [self.typed(name, each) for each in self.values]:
            problem = f"must be one of {listing(self.values, 30)}"
        elif self.min is not None and value < self.typed(name, self.min):
            problem = f"must be at least {self.min}"
        elif self.max is not None and value > self.typed(name, self.max):
            problem = f"must be at most {self.max}"
        else:
            return value  # type: ignore[no-any-return]
        raise Invalid("bad_parameter", f"The parameter :{name} {problem}, not {ascii(value)[:60]}.")

    def typed(self, name: str, given: Any) -> Value:
        value = typed_value(name, given, self.type)
        if value is None or (self.type == "integer" and value % 1):
            raise Invalid(
                "bad_parameter", f"The parameter :{name} takes a value of type {self.type}, not {value!r}."
            )
        if self.type == "timestamp":
            return time.utc_text(time.parse_instant(str(value), f"The parameter :{name}"))
        return typed_value(
            name,
            {"integer": int, "decimal": float, "real": float}.get(self.type, lambda same: same)(value),
            self.type,
        )


class ReportColumn(Frozen):
    unit: str | None = None
    description: str = ""


class Report(Frozen):
    title: str = Field(description="A few words for lists.")
    definition: str = Field(description="What the rows establish.")
    sql: str = Field(description="One SQLite SELECT.")
    parameters: dict[Identifier, Parameter] = {}
    columns: dict[str, ReportColumn] = Field({}, description="Units of result columns, by name.")
    allow: Texts = Field((), description="Wrong-answer rules that the author overrides.")

    @property
    def period(self) -> Declared:
        return {name: (each.period, each.type) for name, each in self.parameters.items() if each.period}

    def arguments(self, given: Mapping[str, Any]) -> dict[str, Value]:
        """Check a caller's values against the parameters, and fill in defaults."""
        for name in given:
            if name not in self.parameters:
                hint = (
                    suggestion(name, self.parameters) or f" It takes: {listing(self.parameters) or 'none'}."
                )
                raise Invalid("unused_parameter", f"The report has no parameter {name[:100]!r}.{hint}")
        values = {}
        for name, parameter in self.parameters.items():
            if name not in given and parameter.default is None:
                choices = f": one of {listing(parameter.values, 30)}" if parameter.values else ""
                raise Invalid(
                    "missing_parameter",
                    f"The report needs {name} ({parameter.type}{choices}). Give it as in --param {name}=VALUE.",
                )
            values[name] = parameter.checked(name, given.get(name, parameter.default))
        return values


class UsableReport(NamedTuple):
    """A report that reads only what one caller is granted."""

    report: Report
    reads: Columns
    # Its own, and those that the server binds.
    parameters: Collection[str]
    columns: tuple[ResultColumn, ...]

    @property
    def needs_a_window(self) -> bool:
        return "start_utc" in self.parameters or "end_utc" in self.parameters

    @property
    def takes_a_window(self) -> bool:
        return self.needs_a_window or bool(self.report.period)

    def needs_one_of(self, access: Access) -> list[str]:
        """List the scope dimensions that a request must narrow to one value."""
        return [
            each for each in access.grants[0] if each in self.parameters and access.only_value(each) is None
        ]


def load_report(path: Path) -> Report:
    file = YamlFile(path, "bad_report")
    report = file.validate(Report)
    file.check(_problems(report))
    return report


def _problems(report: Report) -> Iterator[Problem]:
    yield from period_problems(report.period)
    for name, parameter in report.parameters.items():
        try:
            for stated in (*(parameter.values or ()), parameter.min, parameter.max):
                if stated is not None:
                    parameter.typed(name, stated)
            if parameter.default is not None:
                parameter.checked(name, parameter.default)
        except Invalid as error:
            yield Problem(("parameters", name), error.message)
