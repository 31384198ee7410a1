"""The copies that both sides are asked about, and the projects drafted from them."""

import csv
import re
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import yaml

from benchmarks.ask_trial.questions import Question
from stillframe.from_database import start_from_database
from stillframe.from_files import start_from_files

RETAIL = "online-retail"
_QUERY_SECONDS = 30
_FOREIGN_KEY = re.compile(
    r",?\s*(CONSTRAINT\s+\S+\s+)?FOREIGN\s+KEY\s*\([^)]*\)\s*REFERENCES[^(]*\([^)]*\)"
    r"(\s*ON\s+(DELETE|UPDATE)\s+(NO\s+ACTION|CASCADE))*",
    re.IGNORECASE,
)


class Database(NamedTuple):
    path: str
    # The local time of the cutoff. Its date is "today" on both sides.
    now: str = "2018-03-25T18:00"
    zone: str = "UTC"
    drop_later_rows: str = ""
    # By term, its meanings. Only the ambiguous questions use these terms.
    glossary: dict[str, dict[str, str]] = {}

    @property
    def cutoff(self) -> datetime:
        return datetime.fromisoformat(self.now).replace(tzinfo=ZoneInfo(self.zone))


_KNOWN = {
    "northwind": Database(
        "northwind/northwind.sqlite",
        "1998-05-06T18:00",
        "America/Los_Angeles",
        glossary={
            "key account": {
                "by revenue": "A customer with over 20,000 of revenue after discounts.",
                "by orders": "A customer with 15 orders or more.",
            },
            "slow mover": {
                "by units": "A product of which under 300 units were ordered.",
                "by orders": "A product that is on fewer than 10 orders.",
            },
            "problem order": {
                "late": "An order that shipped after its required date.",
                "costly": "An order with freight over 500.",
            },
        },
    ),
    "chinook": Database(
        "chinook/chinook.sqlite",
        "2025-12-09T18:00",
        "America/Edmonton",
        """DELETE FROM Invoice WHERE InvoiceDate >= '2025-12-10';
           DELETE FROM InvoiceLine WHERE InvoiceId NOT IN (SELECT InvoiceId FROM Invoice);""",
        {
            "loyal customer": {
                "by spend": "A customer who has spent over 39 in all.",
                "by years": "A customer with invoices in four calendar years or more.",
            },
            "hit album": {
                "by copies": "An album with 20 track sales or more.",
                "by buyers": "An album that 10 customers or more have bought from.",
            },
            "premium track": {
                "by price": "A track priced over 0.99.",
                "by size": "A track of over 20,000,000 bytes.",
            },
        },
    ),
    "superhero": Database("bird/superhero/superhero.sqlite"),
    "tvshow": Database("spider/database/tvshow/tvshow.sqlite", "2009-03-04T18:00"),
    # The draft takes this cutoff from the name of the last daily file.
    RETAIL: Database(RETAIL, "2010-12-24T00:00", "Europe/London"),
}


class Copy:
    """A question's database, with or without its foreign keys. What it makes is kept in the work folder."""

    def __init__(self, question: Question, public_data: Path, work: Path) -> None:
        name = question.database
        self.database = _KNOWN.get(name) or Database(f"spider/database/{name}/{name}.sqlite")
        self._source = public_data / self.database.path
        # The names that a draft sees are the same for both copies.
        group = "stripped" if question.stripped else "original"
        self._file = work / "databases" / group / f"{name}.sqlite"
        self._project = work / "projects" / group / name
        if not self._file.exists():
            self._make(question.stripped)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with closing(sqlite3.connect(f"{self._file.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            end = time.monotonic() + _QUERY_SECONDS
            connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
            connection.set_progress_handler(lambda: time.monotonic() > end, 100_000)
            return connection.execute(sql).fetchall()

    def schema(self) -> str:
        tables = self.rows("SELECT sql FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'")
        return "\n".join(" ".join(sql.split()) + ";" for (sql,) in tables)

    def project(self) -> Path:
        """Draft the project as `init --from` does, unless it is there."""
        if (self._project / "dataset.yaml").exists():
            return self._project
        database = self.database
        self._project.parent.mkdir(parents=True, exist_ok=True)
        if self._source.is_dir():
            start_from_files(self._project, self._source, time_zone=database.zone)
        else:
            start_from_database(self._project, self._file, time_zone=database.zone, as_of=database.cutoff)
        if database.glossary:
            terms = {
                term: {"meanings": {name: {"definition": text} for name, text in meanings.items()}}
                for term, meanings in database.glossary.items()
            }
            with (self._project / "dataset.yaml").open("a", encoding="utf-8") as contract:
                contract.write("\n" + yaml.safe_dump({"glossary": terms}, sort_keys=False))
        return self._project

    def _make(self, stripped: bool) -> None:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        unfinished = self._file.with_suffix(".tmp")
        unfinished.unlink(missing_ok=True)
        if not self._source.is_dir():
            shutil.copyfile(self._source, unfinished)
        with closing(sqlite3.connect(unfinished)) as connection:
            if self._source.is_dir():
                _load_retail(connection, self._source)
            connection.executescript(self.database.drop_later_rows)
            # Views would hand ready-made joins to the side that sees them.
            for (view,) in connection.execute(
                "SELECT name FROM sqlite_master WHERE type = 'view'"
            ).fetchall():
                connection.execute(f'DROP VIEW "{view}"')
            if stripped:
                strip_foreign_keys(connection)
            connection.commit()
        unfinished.rename(self._file)


def strip_foreign_keys(connection: sqlite3.Connection) -> None:
    """Edit the stored statements, so that all else about the tables stays as it was written."""
    connection.create_function("stripped", 1, lambda sql: _FOREIGN_KEY.sub("", sql))
    connection.executescript("""
        PRAGMA writable_schema = ON;
        UPDATE sqlite_master SET sql = stripped(sql) WHERE type = 'table';
        PRAGMA writable_schema = RESET;
    """)
    if left := connection.execute(
        "SELECT m.name FROM sqlite_master m, pragma_foreign_key_list(m.name)"
    ).fetchone():
        raise ValueError(f"A foreign key of {left[0]} is written in a way that cannot be stripped.")


def _load_retail(connection: sqlite3.Connection, folder: Path) -> None:
    """Read the files without Stillframe, so that the gold does not depend on it."""
    connection.execute(
        "CREATE TABLE online_retail (InvoiceNo TEXT, StockCode TEXT, Description TEXT, Quantity INTEGER, "
        "InvoiceDate DATETIME, UnitPrice REAL, CustomerID INTEGER, Country TEXT)"
    )
    for path in sorted(folder.glob("*.csv")):
        with path.open(newline="", encoding="utf-8") as file:
            rows = [[value or None for value in row] for row in csv.reader(file)]
        connection.executemany("INSERT INTO online_retail VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows[1:])
