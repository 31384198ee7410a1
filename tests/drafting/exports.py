"""Folders of exports for drafts to start from."""

import csv
import sqlite3
from contextlib import closing, contextmanager
from datetime import datetime

import openpyxl

import stillframe
from stillframe.from_files import start_from_files


def folder_of(parent, files):
    """Write text and bytes as they are, and a mapping of sheets to rows as a workbook."""
    folder = parent / "exports"
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            save_workbook(path, content)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def save_workbook(path, sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


@contextmanager
def drafted(parent, files, **options):
    """Yield the project of some files, with all that its draft found as `notes`."""
    started = start_from_files(parent / "project", folder_of(parent, files), **options)
    with stillframe.open(parent / "project") as project:
        project.started = started
        project.notes = "\n".join(f"{each.table}.{each.column}: {each.message}" for each in started.findings)
        yield project


def export(database, folder, format):
    """Save a SQLite file's tables, without pictures, as CSV files or as the sheets of one workbook."""
    sheets = {}
    with closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as connection:
        for (table,) in connection.execute(
            "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        ).fetchall():
            described = connection.execute("SELECT name, type FROM pragma_table_info(?)", [table]).fetchall()
            columns = {name: "DATE" in type for name, type in described if type != "BLOB"}
            rows = connection.execute(f'SELECT {", ".join(columns)} FROM "{table}"').fetchall()
            if format == "xlsx":
                rows = [
                    [
                        datetime.fromisoformat(v) if v and is_time else v
                        for v, is_time in zip(row, columns.values(), strict=True)
                    ]
                    for row in rows
                ]
            sheets[table] = [list(columns), *rows]
    folder.mkdir()
    if format == "xlsx":
        save_workbook(folder / "export.xlsx", sheets)
    for table, rows in sheets.items() if format == "csv" else ():
        with (folder / f"{table}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
    return folder
