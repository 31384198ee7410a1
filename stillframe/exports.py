"""A result as a CSV or Parquet file that still says what it covers."""

import json
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

from query_runtime.results import Result, Value
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.spreadsheet import FORMULA_START, NUMBER
from snapshot_builder.store.disk import replacing

COVERAGE = ("snapshot", "cutoff", "scope", "completeness", "window", "outcome", "notices", "query_id")
Writer = Callable[[Result, IO[bytes]], None]


def export(result: Result, path: str | Path) -> None:
    """Write a result's rows to a .csv or .parquet file."""
    write = writer_for(Path(path))
    if result.rows is None:
        raise Invalid("nothing_to_export", f"A result that is {result.outcome} has no rows to export.")
    with replacing(Path(path), 0o600) as output:
        write(result, output)


def writer_for(path: Path) -> Writer:
    writers = {".csv": write_csv, ".parquet": write_parquet}
    if path.suffix.lower() not in writers:
        raise Invalid(
            "unknown_format", f"Cannot tell the format of {path}. End its name with .csv or .parquet."
        )
    return writers[path.suffix.lower()]


def write_csv(result: Result, output: IO[bytes]) -> None:
    coverage = result.model_dump(mode="json", include=set(COVERAGE))
    if len(result.snapshots) > 1:
        coverage |= {
            name: " ".join(each[name] for each in result.snapshots) for name in ("snapshot", "cutoff")
        }
    preamble: list[list[Value]] = [
        [
            f"# {name}",
            value if isinstance(value := coverage[name], str) else json.dumps(value, ensure_ascii=False),
        ]
        for name in COVERAGE
    ]
    header: list[Value] = [column.name for column in result.columns]
    rows = [*preamble, header, *(result.rows or [])]
    # The mark makes spreadsheets read UTF-8.
    output.write("".join(",".join(map(_cell, row)) + "\r\n" for row in rows).encode("utf-8-sig"))


def _cell(value: Value) -> str:
    if isinstance(value, Decimal):
        return f"{value:f}"
    # Python's csv module cannot keep NULL apart from empty text before 3.12.
    if value is None or (isinstance(value, int | float) and re.match(NUMBER, repr(value))):
        return "" if value is None else repr(value)
    text = f"x'{value.hex()}'" if isinstance(value, bytes) else str(value)
    inert = f"'{text}" if re.match(FORMULA_START, text) and not re.fullmatch(NUMBER, text) else text
    return '"' + inert.replace('"', '""') + '"'


def write_parquet(result: Result, output: IO[bytes]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from snapshot_builder.engine.mixed import array_of

    rows = result.rows or []
    columns = []
    for at, column in enumerate(result.columns):
        values: list[Any] = [row[at] for row in rows]
        is_decimal = column.scale is not None
        columns.append(
            pa.array(values, pa.decimal128(38, column.scale)) if is_decimal else array_of(values, column.type)
        )
    described = {"stillframe": result.model_dump_json(exclude={"rows"})}
    pq.write_table(
        pa.table(columns, _distinct_names([c.name for c in result.columns]), metadata=described), output
    )


def _distinct_names(names: Sequence[str]) -> list[str]:
    """Parquet readers refuse a repeated name, so later ones get a number. The metadata has the originals."""
    taken: dict[str, str] = {}
    for name in names:
        candidate, number = name, 1
        while candidate.lower() in taken or (number > 1 and candidate in names):
            number += 1
            candidate = f"{name}_{number}"
        taken[candidate.lower()] = candidate
    return list(taken.values())
