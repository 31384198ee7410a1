"""The base of every record, and the small types that records share."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints

INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1

# Columns and tables that Stillframe adds start with this, so a contract's names may not.
RESERVED_PREFIX = "_stillframe"


class Frozen(BaseModel):
    # Validators are built on first use, so that a command pays only for the models it touches.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


Name = Annotated[str, StringConstraints(min_length=1, max_length=255, pattern=r"^[^\x00]*$")]
Names = Annotated[tuple[Name, ...], BeforeValidator(one_or_many)]
Texts = Annotated[tuple[str, ...], BeforeValidator(one_or_many)]
# Usable in a Dagster name, a file name and a :parameter without quoting.
Identifier = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_]*$", max_length=100)]


def quote(name: str) -> str:
    """Quote an identifier for SQLite or DuckDB."""
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    """Quote a string for SQLite or DuckDB."""
    return "'" + text.replace("'", "''") + "'"
