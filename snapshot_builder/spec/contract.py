"""The contract: everything that `dataset.yaml` and its SQL files say about a dataset."""

import hashlib
from datetime import date, datetime
from functools import cached_property
from typing import Annotated, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from snapshot_builder.spec import paths, time
from snapshot_builder.spec.cadence import Cadence, WrittenCadence
from snapshot_builder.spec.errors import Invalid, listing
from snapshot_builder.spec.model import RESERVED_PREFIX, Frozen, Identifier, Name, Texts, one_or_many, quote
from snapshot_builder.spec.sources import Source
from snapshot_builder.spec.subjects import Holding
from snapshot_builder.spec.tables import Reference, Rule, Table, Term

SERVER_PARAMETERS = ("start_utc", "end_utc", "cutoff_utc")


class Link(NamedTuple):
    """The join by which a table takes a scope value from another table."""

    table: str
    columns: tuple[str, ...]
    other_columns: tuple[str, ...]
    to_many: bool


class ShownUnit(Frozen):
    """A larger unit in which the web page shows amounts. Results keep their integers."""

    shown_as: str = Field(min_length=1)
    decimals: int = Field(ge=0, le=18, description="By how many places the decimal point moves.")


class Contract(Frozen):
    name: str = Field(
        pattern=r"^[A-Za-z][A-Za-z0-9_-]*$", max_length=60, description="Starts snapshot names."
    )
    description: str = ""
    time_zone: time.ZoneName = Field(description="The business time zone.")
    daily_cutoff: time.ClockTime = Field(description="The local time of each day's snapshot.")
    first_cutoff: time.Day | None = Field(None, description="The first day that Dagster builds.")
    # It changes no row, so it stays out of the stored contract, and an edit of it outdates no snapshot.
    cadence: WrittenCadence = Field(
        default_factory=Cadence,
        exclude=True,
        description="Which days Dagster builds: daily, weekly or monthly.",
    )
    week_starts: time.Weekday = "monday"
    scope: Annotated[tuple[Identifier, ...], BeforeValidator(one_or_many)] = Field(
        description="The dimensions that grants limit, widest first; [] for none."
    )
    sources: dict[Identifier, Source] = Field(min_length=1)
    ignore_files: Texts = Field((), description="Patterns for the files in a folder that are no deliveries.")
    tables: dict[Name, Table] = Field(min_length=1)
    rules: dict[Identifier, Rule] = {}
    glossary: dict[Name, Term] = {}
    conventions: Texts = Field(
        (),
        exclude=True,
        description="Sentences that tell a model how the business reads its periods and words.",
    )
    units: dict[Name, ShownUnit] = {}
    # They change no row, so they are neither stored nor part of the digest.
    subjects: dict[Identifier, dict[Name, Holding]] = Field(
        {}, exclude=True, description="Whose personal data can be erased, by source or SOURCE.TABLE."
    )

    @cached_property
    def stored_form(self) -> bytes:
        # Without defaults, so that a release that adds a setting leaves digests as they were.
        return self.model_dump_json(exclude_defaults=True).encode()

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.stored_form).hexdigest()

    def amended(self, tables: dict[str, Table]) -> "Contract":
        """Describe the tables as one snapshot has them. The digest stays that of the stored contract."""
        return self.model_copy(
            update={"tables": tables, "stored_form": self.stored_form, "digest": self.digest}
        )

    def cutoff_on(self, day: date) -> datetime:
        """Return the daily cutoff of a local date."""
        return time.instant_at(day, self.daily_cutoff, self.time_zone)

    def publishes_on(self, day: date) -> bool:
        return self.cadence.includes(day, self.week_starts)

    def publishing_day(self, earliest: date) -> date:
        """Return the first day of the cadence from a date on."""
        while not self.publishes_on(earliest):
            earliest += time.ONE_DAY
        return earliest

    def day_of_cutoff(self, cutoff: datetime) -> date | None:
        """Return the date whose daily cutoff this is, if it is one."""
        day = time.to_local(cutoff, self.time_zone).date()
        return next((near for near in (day, day - time.ONE_DAY) if self.cutoff_on(near) == cutoff), None)

    def parse_cutoff(self, value: str | date, what: str = "The cutoff") -> datetime:
        """Read an exact instant, or a date, which stands for that day's cutoff."""
        if isinstance(value, datetime) or not time.is_date(str(value)):
            return time.parse_instant(str(value), what)
        return self.cutoff_on(time.parse_days(str(value), what)[0])

    def parse_cutoffs(self, text: str, every: str | None = None) -> list[datetime]:
        """Read FIRST..LAST as the cutoffs of those dates, by default of each day."""
        return list(
            map(self.cutoff_on, time.step_days(*time.parse_days(text, "The cutoffs"), every or "day"))
        )

    def one_source(self, name: str | None) -> str:
        """Check a source's name, which may be left out if there is only one."""
        if name is None and len(self.sources) == 1:
            return next(iter(self.sources))
        if name not in self.sources:
            raise Invalid(
                "unknown_source", f"Name one of the sources with --source: {listing(self.sources)}."
            )
        return str(name)

    def sources_taking(self, path: str) -> list[str]:
        """Name the source of a file. There are several only if each reads another of its sheets or tables."""
        takers = [name for name, source in self.sources.items() if source.takes(path)]
        tables = {table.casefold() for name in takers if (table := self.sources[name].table)}
        if len(takers) != 1 and not 0 < len(tables) == len(takers):
            patterns = "; ".join(f"{name}: {listing(source.files)}" for name, source in self.sources.items())
            raise Invalid(
                "unknown_source",
                f"{'Several sources take' if takers else 'No source takes'} files named "
                f"{path.rpartition('/')[2]!r} ({patterns}). Add --source NAME, change `files` in the contract, or "
                "list the name under `ignore_files`.",
            )
        return takers

    def ignores(self, path: str) -> bool:
        return paths.matches(path, self.ignore_files)

    def relation_of(self, source: str) -> str:
        """Name a source in SQL. If a table has taken its name, only that table reads the source."""
        return f"{RESERVED_PREFIX}_{source}" if source in self.tables else source

    @cached_property
    def inputs(self) -> dict[str, str]:
        """Map the relations that SQL can read, besides tables, to their names: SOURCE, or SOURCE.TABLE."""
        return {
            f"{self.relation_of(name)}{table}": f"{name}{table}"
            for name, source in self.sources.items()
            for table in ([f".{each}" for each in self.dumped_tables(name)] if source.is_database else [""])
        }

    def dumped_tables(self, source: str) -> list[str]:
        """List the tables that are taken from a database. SQL reads each, as dumped, as SOURCE.TABLE."""
        return [name for name, table in self.tables.items() if table.source == source]

    def table_sql(self, name: str) -> str:
        table = self.tables[name]
        if table.sql or table.source is None:
            return table.sql
        within = f".{quote(name)}" if self.sources[table.source].is_database else ""
        return f"SELECT {', '.join(map(quote, table.columns))} FROM {quote(self.relation_of(table.source))}{within}"

    def parent_columns(self, reference: Reference) -> tuple[str, ...]:
        return reference.to or self.tables[reference.table].key

    def link_to_parent(self, reference: Reference) -> Link:
        return Link(reference.table, reference.columns, self.parent_columns(reference), to_many=False)

    def link(self, table: str, dimension: str) -> Link | None:
        """Return the join that brings a dimension to a table, if it comes from a parent or children."""
        reach = self.tables[table].reach(dimension)
        if reach.parent:
            return self.link_to_parent(self.tables[table].references[reach.parent])
        if reach.children:
            child, _, name = reach.children.rpartition(".")
            reference = self.tables[child].references[name]
            return Link(child, self.parent_columns(reference), reference.columns, to_many=True)
        return None

    def is_shared(self, table: str, dimension: str | None = None) -> bool:
        """Whether a row can have several values of a dimension (or of any), through children."""
        if dimension is None:
            return any(self.is_shared(table, each) for each in self.scope)
        link = self.link(table, dimension)
        return link is not None and (link.to_many or self.is_shared(link.table, dimension))

    @cached_property
    def dimension_types(self) -> dict[str, Literal["text", "integer"]]:
        integers = {
            dimension
            for dimension in self.scope
            for table in self.tables.values()
            if (column := table.reach(dimension).column) and table.columns[column].type == "integer"
        }
        return {dimension: "integer" if dimension in integers else "text" for dimension in self.scope}


def authorized_relation(dimension: str) -> str:
    """Name the relation that lists a caller's values of a dimension."""
    return f"authorized_{dimension}"
