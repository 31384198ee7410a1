"""Asking the caller for what a report lacks."""

from collections.abc import Mapping
from typing import Any

from query_runtime.ask.answer import Choice
from query_runtime.ask.attempts import Attempts
from query_runtime.ask.question import WINDOW, Unsettled, ask_back
from query_runtime.reports import UsableReport
from snapshot_builder.spec.contract import authorized_relation
from snapshot_builder.spec.grants import EVERYTHING
from snapshot_builder.spec.model import quote

_MOST_CHOICES = 30


def ask_for(key: str, name: str, usable: UsableReport, attempts: Attempts) -> Unsettled:
    if key == WINDOW:
        return ask_back(
            "window_needed", key, f"The report {name} needs a period. Give local dates as FIRST..LAST."
        )
    if parameter := usable.report.parameters.get(key):
        choices = [Choice(value=value) for value in parameter.values or ()]
        asked = f"The report {name} needs {key} ({parameter.type}). {parameter.description}".strip()
        return ask_back("missing_parameter", key, asked, choices)
    granted = [grant[key] for grant in attempts.view.catalog.access.grants]
    values = (
        _in_the_snapshot(attempts, key, [])
        if EVERYTHING in granted
        else {str(v) for each in granted for v in each}
    )
    choices = [Choice(value=value) for value in sorted(values or ())]
    asked = f"Which {key} is the report {name} for? Give one that the data has, spelt exactly."
    return ask_back("narrowing_needed", key, asked, choices if len(choices) <= _MOST_CHOICES else [])


def unknown_scope(attempts: Attempts, narrow: Mapping[str, Any]) -> list[str]:
    """List the dimensions with a value that the snapshot lacks. Under "*" it would quietly match nothing."""
    unknown = []
    for dimension, values in narrow.items():
        wanted = sorted(set(map(str, values if isinstance(values, list) else [values])) - {EVERYTHING})[
            :_MOST_CHOICES
        ]
        if wanted and any(grant[dimension] == EVERYTHING for grant in attempts.view.catalog.access.grants):
            found = _in_the_snapshot(attempts, dimension, wanted)
            unknown += [dimension] if found is not None and len(found) < len(wanted) else []
    return unknown


def _in_the_snapshot(attempts: Attempts, dimension: str, among: list[str]) -> set[str] | None:
    """Read some of the caller's values by an ordinary request. None if they cannot be read."""
    params, column = (
        {f"value{at}": value for at, value in enumerate(among)},
        f"CAST({quote(dimension)} AS TEXT)",
    )
    condition = f"WHERE {column} IN ({', '.join(f':{name}' for name in params)})" if params else ""
    sql = f"SELECT DISTINCT {column} FROM {quote(authorized_relation(dimension))} {condition} LIMIT {_MOST_CHOICES + 1}"
    options = {
        "snapshot": attempts.view.snapshot.manifest.snapshot,
        "narrow": attempts.request.narrow,
        "params": params,
    }
    rows = attempts.gateway.query(sql, attempts.view.user, options).rows
    return None if rows is None else {str(value) for (value,) in rows}
