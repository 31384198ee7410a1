"""References: plain Python functions that work out a case's rows without its SQL.

They are the project's own code, and run in this process with its rights.
"""

import math
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from numbers import Integral, Real
from pathlib import Path
from types import ModuleType
from typing import Any

from query_runtime.evals.failures import BrokenCase
from query_runtime.evals.matching import Row
from query_runtime.results import Value
from snapshot_builder.spec.errors import suggestion
from snapshot_builder.spec.time import Window, exact_utc_text, utc_text


@dataclass(frozen=True)
class Asked:
    """What a reference is called with."""

    # The project's folder.
    folder: Path
    user: str
    snapshot: str
    cutoff: str
    window: Window | None
    scope: list[dict[str, Any]]
    # From a table's name to the rows that the user is granted.
    table: Callable[[str], list[dict[str, Value]]]


class References:
    """The reference files of one run. Each is read once, so that the next run sees an edit."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._modules: dict[Path, ModuleType] = {}

    def rows(self, reference: str, asked: Asked) -> list[Row]:
        file, _, name = reference.rpartition(":")
        path = self._folder / file
        try:
            # What a reference prints must not end up within a command's JSON.
            with redirect_stdout(sys.stderr):
                return _as_rows(self._function(path, name)(asked))
        except BrokenCase as broken:
            raise BrokenCase(f"The reference {reference}: {broken.message}", broken.outcome) from None
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f" at line {frame.lineno}" for frame in frames if frame.filename == str(path)]
            raise BrokenCase(
                f"The reference {reference} raised {type(error).__name__}{''.join(lines[-1:])}: "
                f"{str(error)[:500]}. Mend {path}."
            ) from None

    def _function(self, path: Path, name: str) -> Callable[[Asked], object]:
        if path not in self._modules:
            self._modules[path] = _load(path)
        defined = {key: value for key, value in vars(self._modules[path]).items() if callable(value)}
        if name not in defined:
            raise BrokenCase(f"{path} has no such function.{suggestion(name, defined) or ' Add it.'}")
        function: Callable[[Asked], object] = defined[name]
        return function


def _load(path: Path) -> ModuleType:
    if not path.is_file():
        raise BrokenCase(f"There is no file {path}. Its path starts at the suite's folder.")
    module = ModuleType(f"stillframe_reference_{path.stem}")
    module.__file__ = str(path)
    # Dataclasses look their module up by name.
    sys.modules[module.__name__] = module
    # An import would leave bytecode in the project, and could miss an edit made within the same second.
    exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    return module


def _as_rows(returned: object) -> list[Row]:
    def parts(whole: object) -> Iterable[object]:
        if not isinstance(whole, Iterable) or isinstance(whole, str | bytes | Mapping):
            raise BrokenCase(f"Return a list of rows, each a list of values; found {repr(whole)[:60]}.")
        return whole

    rows = [
        tuple(map(_as_value, row.values() if isinstance(row, Mapping) else parts(row)))
        for row in parts(returned)
    ]
    if not all(row and len(row) == len(rows[0]) for row in rows):
        raise BrokenCase("Give every row the same number of values, at least one.")
    return rows


def _as_value(value: object) -> Value:
    """Convert a Python value to what SQL would give for it."""
    if value is None or isinstance(value, str | bytes):
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real | Decimal) and not math.isnan(value):
        # A whole Decimal or Fraction is exact, and a float could not hold a large one.
        if isinstance(value, Decimal | Fraction) and math.isfinite(value) and value == int(value):
            return int(value)
        return float(value)
    if isinstance(value, datetime) and value.tzinfo:
        return exact_utc_text(value) if value.microsecond else utc_text(value)
    if isinstance(value, date) and not isinstance(value, datetime):
        return value.isoformat()
    raise BrokenCase(
        f"No result can hold {repr(value)[:60]}. Return numbers, text, bytes, dates, times with a zone or None."
    )
