"""Measure inferred references against declared ones: python -m benchmarks.references PUBLIC_DATA"""

import argparse
import csv
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from snapshot_builder.drafting.answers import Answers
from snapshot_builder.drafting.database import draft_tables
from snapshot_builder.drafting.drafted_table import Draft
from snapshot_builder.drafting.files.draft import draft_files
from snapshot_builder.spec.model import quote

# A table, its parent, and their pairs of columns, in lower case.
Link = tuple[str, str, frozenset[tuple[str, str]]]


@dataclass
class Score:
    declared: list[Link] = field(default_factory=list)
    # Declared, but with a row that has no parent, or several.
    violated: list[Link] = field(default_factory=list)
    # Declared, but with no value at all.
    empty: list[Link] = field(default_factory=list)
    inferred: list[Link] = field(default_factory=list)
    guessed: list[Link] = field(default_factory=list)

    @property
    def right(self) -> int:
        return sum(link in self.declared for link in self.inferred)

    def __str__(self) -> str:
        holding = [link in self.inferred for link in self.declared if link not in self.violated]
        return (
            f"precision {self.right}/{len(self.inferred)} = {self.right / len(self.inferred):.1%}, "
            f"recall {self.right}/{len(self.declared)} = {self.right / len(self.declared):.1%}, "
            f"of those that hold {sum(holding)}/{len(holding)} = {sum(holding) / len(holding):.1%}; "
            f"{len(self.empty)} declared without values, {len(self.guessed)} guesses"
        )


def sets(public_data: Path) -> dict[str, list[Path]]:
    spider = sorted(public_data.glob("spider/database/*/*.sqlite"), key=lambda path: path.name.lower())
    others = {
        name: sorted((public_data / name).rglob("*.sqlite")) for name in ("northwind", "chinook", "bird")
    }
    return {"spider, development": spider[::2], "spider, held out": spider[1::2], **others}


def score(databases: list[Path], *, form: str = "keys") -> Score:
    total = Score()
    for path in databases:
        with tempfile.TemporaryDirectory() as folder:
            original, stripped = Path(folder) / "original.sqlite", Path(folder) / path.name
            shutil.copyfile(path, original)
            with closing(sqlite3.connect(original)) as database:
                for link in _declared(database):
                    total.declared.append(link)
                    filled, unmatched = _matches(database, link)
                    total.violated += [link] * bool(unmatched)
                    total.empty += [link] * (not filled)
                if form == "csv":
                    draft = _drafted_from_csv(database, Path(folder))
                else:
                    _copy_without_references(database, stripped, keep_keys=form == "keys")
                    draft = draft_tables(str(stripped), [])
        tables = {table.name: table for table in draft.tables}
        for table in tables.values():
            for each in table.references.values():
                pairs = zip(each.columns, each.to or tables[each.table].key, strict=True)
                (total.guessed if each.guess else total.inferred).append(_link(table.name, each.table, pairs))
    return total


def _link(table: str, parent: str, pairs: Iterator[tuple[str, str]]) -> Link:
    return table.lower(), parent.lower(), frozenset((own.lower(), other.lower()) for own, other in pairs)


def _tables(database: sqlite3.Connection) -> list[str]:
    sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'"
    return [name for (name,) in database.execute(sql)]


def _key(database: sqlite3.Connection, table: str) -> list[str]:
    sql = "SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk"
    return [name for (name,) in database.execute(sql, [table])]


def _declared(database: sqlite3.Connection) -> set[Link]:
    links = set()
    for table in _tables(database):
        sql = 'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id, seq'
        rows = database.execute(sql, [table]).fetchall()
        for number, parent in {row[:2] for row in rows}:
            own, other = zip(*(row[2:] for row in rows if row[0] == number), strict=True)
            links.add(
                _link(table, parent, zip(own, other if other[0] else _key(database, parent), strict=True))
            )
    return links


def _matches(database: sqlite3.Connection, link: Link) -> tuple[int, int]:
    """Count the rows with a value, and those of them that SQLite's own join does not give exactly one parent."""
    table, parent, pairs = link
    filled = " AND ".join(f"c.{quote(own)} IS NOT NULL" for own, _ in pairs)
    equal = " AND ".join(f"c.{quote(own)} = p.{quote(other)}" for own, other in pairs)
    parents = f"SELECT count(*) FROM {quote(parent)} AS p WHERE {equal}"
    sql = f"SELECT count(*), total(({parents}) <> 1) FROM {quote(table)} AS c WHERE {filled}"
    rows, unmatched = database.execute(sql).fetchone()
    return rows, int(unmatched)


def _copy_without_references(database: sqlite3.Connection, path: Path, keep_keys: bool) -> None:
    database.execute("ATTACH ? AS stripped", [str(path)])
    for table in _tables(database):
        columns = database.execute("SELECT name, type FROM pragma_table_info(?)", [table]).fetchall()
        parts = [f"{quote(name)} {type}" for name, type in columns]
        if keep_keys and (key := _key(database, table)):
            parts.append(f"PRIMARY KEY ({', '.join(map(quote, key))})")
        database.execute(f"CREATE TABLE stripped.{quote(table)} ({', '.join(parts)})")
        database.execute(f"INSERT INTO stripped.{quote(table)} SELECT * FROM main.{quote(table)}")
    database.commit()


def _drafted_from_csv(database: sqlite3.Connection, folder: Path) -> Draft:
    for each in ("files", "scratch"):
        (folder / each).mkdir()
    for table in _tables(database):
        rows = database.execute(f"SELECT * FROM {quote(table)}")
        with (folder / "files" / f"{table}.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(column[0] for column in rows.description)
            writer.writerows([None if isinstance(value, bytes) else value for value in row] for row in rows)
    answers = Answers({}, "UTC", ask=lambda question: next(iter(question.choices)))
    return draft_files(folder / "files", [], answers, folder / "scratch").draft


def _differences(found: Score) -> Iterator[tuple[str, Link]]:
    yield from (("not declared", link) for link in found.inferred if link not in found.declared)
    for link in found.declared:
        if link not in found.inferred:
            yield "violated" if link in found.violated else "missed", link
    yield from (("guessed", link) for link in found.guessed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("public_data", type=Path)
    parser.add_argument("--only", default="", help="Measure the sets whose names contain this.")
    parser.add_argument(
        "--form",
        choices=["keys", "no-keys", "csv"],
        default="keys",
        help="What is drafted.",
    )
    options = parser.parse_args()
    for name, databases in sets(options.public_data).items():
        if options.only in name:
            found = score(databases, form=options.form)
            print(f"{name}: {found}")
            for verdict, (table, parent, pairs) in _differences(found):
                print(f"  {verdict}: " + ", ".join(f"{table}.{a} -> {parent}.{b}" for a, b in sorted(pairs)))


if __name__ == "__main__":
    main()
