"""The part of a contract that says what a snapshot holds."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from snapshot_builder.spec.decimals import full_type, require_scale
from snapshot_builder.spec.model import Frozen, Name, Names, Texts

# In an extract a boolean is 0 or 1, a date is YYYY-MM-DD and a timestamp is YYYY-MM-DDTHH:MM:SSZ.
# A timestamp_us is YYYY-MM-DDTHH:MM:SS.ffffffZ, and a column of type any mixes SQLite's own types.
ColumnType = Literal[
    "text", "integer", "decimal", "real", "boolean", "date", "timestamp", "timestamp_us", "blob", "any"
]
# The one pair of types that a reference may mix. The other way round, SQLite would match 1 with both '1' and '01'.
TEXT_TO_INTEGER = ("text", "integer")


class Column(Frozen):
    type: ColumnType
    scale: int | None = Field(None, description="The decimal places of a decimal.")
    description: str = ""
    unit: str | None = Field(None, description="What one of it is, such as fen or kg.")
    measure: bool | None = Field(
        None, description="Whether it adds up over the table's rows. If false, a join may repeat it."
    )
    values: dict[str, str] | None = Field(None, description="The only values allowed, with their meanings.")
    show_values: bool = Field(False, description="Whether a model may see values from its caller's rows.")
    nullable: bool = Field(False, description="Whether it may be NULL. `null_means` implies it.")
    null_means: str | None = Field(None, description="What NULL stands for.")
    null_is_zero: bool = Field(False, description="Whether reading NULL as zero is right.")
    form: str | None = Field(
        None,
        pattern=r"^YYYY-MM(-DD([ T]HH:MM(:SS(\.S+)?)?Z?)?)?$",
        examples=["YYYY-MM-DD HH:MM:SS"],
        description="How text writes its times, such as YYYY-MM-DD HH:MM:SS. If they differ, the longest.",
    )
    collation: Literal["nocase", "rtrim"] | None = Field(None, description="How queries compare its text.")
    original: str | None = Field(None, description="Its name in the database, if that differs.")

    @model_validator(mode="before")
    @classmethod
    def _bare_type(cls, value: Any) -> Any:
        return {"type": value} if isinstance(value, str) else value

    @field_validator("values", mode="before")
    @classmethod
    def _values_without_meanings(cls, values: Any) -> Any:
        return dict.fromkeys(map(str, values), "") if isinstance(values, list | tuple) else values

    @model_validator(mode="after")
    def _settings_fit(self) -> Self:
        require_scale(self.type, self.scale)
        if self.scale is not None and self.type != "decimal":
            raise ValueError("Only a decimal column has a `scale`. Remove it, or write `type: decimal`.")
        if self.measure and self.type not in ("integer", "decimal", "real"):
            raise ValueError("Only an integer, decimal or real column can be a measure. Remove `measure`.")
        if self.values is not None and (self.type not in ("text", "integer") or not self.values):
            raise ValueError("`values` lists at least one value of a text or integer column.")
        if self.show_values and self.type not in ("text", "integer"):
            raise ValueError("Only a text or integer column can show its values. Remove `show_values`.")
        if self.form and self.type != "text":
            raise ValueError("Only a text column has a `form`. Remove it.")
        if self.collation and self.type not in ("text", "any"):
            raise ValueError("Only a text or any column has a `collation`. Remove it.")
        return self

    @property
    def full_type(self) -> str:
        return full_type(self.type, self.scale)

    @property
    def may_be_null(self) -> bool:
        return self.nullable or self.null_means is not None or self.null_is_zero

    @property
    def null_is_unknown(self) -> bool:
        return self.null_means is not None and not self.null_is_zero


class Reference(Frozen):
    """Columns that hold the key of a row in another table, the parent."""

    table: Name
    columns: Names = Field(min_length=1, description="In the order of the parent's key.")
    to: Names = Field((), description="The parent's columns, if they are unique but not its key.")
    cardinality: Literal["many_to_one", "one_to_one"] = "many_to_one"
    guess: bool = Field(False, description="Unconfirmed: not checked, and not used for scope or joins.")
    inferred: bool = Field(
        False, description="Data that breaks it makes it lapse, and does not stop the build."
    )


class Reach(Frozen):
    """How one scope dimension reaches a table. Exactly one setting is given."""

    column: Name | None = Field(None, description="The table's own column holds the value.")
    parent: Name | None = Field(None, description="The name of a reference: a row has its parent's value.")
    children: Name | None = Field(None, description="TABLE.REFERENCE: a row has each child's value.")
    public: bool = Field(False, description="This dimension does not limit the table.")
    restricted: bool = Field(False, description='Only a grant of "*" sees the table.')

    @model_validator(mode="before")
    @classmethod
    def _bare_word(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return {value: True} if value in ("public", "restricted") else {"column": value}

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if sum(map(bool, (self.column, self.parent, self.children, self.public, self.restricted))) != 1:
            raise ValueError(
                "Give exactly one of: a column's name, {parent: REFERENCE}, {children: TABLE.REFERENCE}, "
                "public, restricted."
            )
        return self


class WithParent(Frozen):
    parent: Name = Field(description="The name of a reference: a row appears when its parent does.")


class TableHistory(Frozen):
    """How a table's rows stood before a dump. A column that it does not mention is not known for that time."""

    appears: Name | WithParent | None = Field(
        None, description="The column with the time from which a row exists. Without it, rows always did."
    )
    known_from: dict[Name, Name] = Field(
        {}, description="Columns that are NULL until some time, each with the column that holds that time."
    )
    fixed: Literal["*"] | Names = Field((), description='Columns that never change; "*" for all the others.')


class Table(Frozen):
    description: str = ""
    grain: str = Field(min_length=1, description="What one row is, such as 'one order'.")
    sql: str = Field("", description="A DuckDB SELECT. By default the file tables/NAME.sql.")
    source: Name | None = Field(None, description="The changes or dumps source whose rows it holds.")
    original: Texts = Field((), max_length=2, description="Its name in the database, or [SCHEMA, NAME].")
    key: Names = Field((), description="Columns that identify a row.")
    scope: dict[Name, Reach] | Literal["public", "restricted"] = Field(
        {}, description="How each scope dimension reaches the table."
    )
    references: dict[Name, Reference] = {}
    indexes: tuple[Names, ...] = Field((), description="Column lists that extracts index.")
    columns: dict[Name, Column] = Field(min_length=1, max_length=1900)
    history: TableHistory | Literal["timeless"] | None = Field(
        None, description="For a table of a dumps source: how to tell its earlier state from a later dump."
    )

    @field_validator("history", mode="before")
    @classmethod
    def _timeless_or_settings(cls, value: Any) -> Any:
        if isinstance(value, str | list) and value != "timeless":
            raise ValueError('Write `timeless`, or settings such as {appears: created_at, fixed: "*"}.')
        return value

    def reach(self, dimension: str) -> Reach:
        return Reach.model_validate(self.scope) if isinstance(self.scope, str) else self.scope[dimension]


class Rule(Frozen):
    """A business rule: a condition on each row of a table, or SQL that returns the offending rows."""

    description: str = Field(min_length=1, description="What must hold.")
    table: Name | None = Field(None, description="The table whose rows it judges.")
    check: str | None = Field(None, description="A condition that no row may make false.")
    sql: str = Field("", description="A DuckDB SELECT. By default the file rules/NAME.sql.")

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.check is not None and (self.sql or self.table is None):
            raise ValueError("A rule has either `table` and `check`, or `sql`.")
        return self


class Meaning(Frozen):
    """One meaning of a business term."""

    definition: str
    report: Name | None = Field(None, description="The report that answers it.")
    answerable: bool = Field(True, description="Whether this data can answer it.")

    @model_validator(mode="before")
    @classmethod
    def _bare_definition(cls, value: Any) -> Any:
        return {"definition": value} if isinstance(value, str) else value


class Term(Frozen):
    """A business term with its approved definition or, if it is ambiguous, its meanings."""

    definition: str | None = None
    meanings: dict[Name, Meaning] = {}
    synonyms: Texts = ()

    @model_validator(mode="before")
    @classmethod
    def _bare_definition(cls, value: Any) -> Any:
        return {"definition": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _defined(self) -> Self:
        if (self.definition is None) == (not self.meanings):
            raise ValueError("A term has either a `definition` or several `meanings`.")
        return self
