"""One of scenarios/ as one user sees it: a catalog, plain SQLite, and the same rows as linked objects."""

import statistics
from collections import defaultdict
from datetime import datetime
from decimal import Decimal
from functools import cache
from importlib import import_module
from zoneinfo import ZoneInfo

from query_runtime.guard.check import check_query
from query_runtime.sandbox.connection import add_functions
from query_runtime.sandbox.protocol import Failure
from snapshot_builder.spec.errors import StillframeError
from tests.guard.catalogs import HERE, catalog_of, contract_of, read_yaml
from tests.guard.databases import columns_of_extract, database_of, failed_probes, run

FOLDER = HERE / "scenarios"


class Row:
    """Has its columns, its parents by reference, its children by table, and the local `day` of its timestamp."""

    def __init__(self, values):
        self.__dict__.update(values)


def by(rows, key, total):
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return [as_row(each) + as_row(total(group)) for each, group in groups.items()]


def as_row(value):
    return value if isinstance(value, tuple) else (value,)


def comparable(rows):
    def rounded(value):
        return round(float(value), 6) if isinstance(value, int | float | Decimal) else value

    return sorted((tuple(map(rounded, row)) for row in rows), key=repr)


class Scenario:
    def __init__(self, name, user, hidden):
        dataset = read_yaml(FOLDER / name / "dataset.yaml")
        tables = {each: table | {"source": None} for each, table in dataset["tables"].items()}
        self.contract = contract_of(tables, dataset["scope"], dataset["time_zone"])
        self.zone = ZoneInfo(dataset["time_zone"])
        grant = read_yaml(FOLDER / name / "policy.yaml")["users"][user]["grants"][0]
        columns = {each: [c for c in table["columns"] if c not in hidden] for each, table in tables.items()}
        self.catalog = catalog_of(
            self.contract, [{d: v if v == "*" else (v,) for d, v in grant.items()}], columns
        )
        made = import_module(f"tests.guard.scenarios.{name}.rows").rows()
        every = {
            each: [dict(zip(tables[each]["columns"], row, strict=True)) for row in made[each]]
            for each in tables
        }
        linked = self._link(every)
        self.rows = {
            each: [
                row
                for row, one in zip(every[each], linked[each], strict=True)
                if self._sees(grant, each, one)
            ]
            for each in tables
        }
        self.objects = self._link(self.rows)
        self._databases = {}

    def _sees(self, grant, name, row):
        table = self.contract.tables[name]
        for dimension, value in grant.items():
            reach = table.reach(dimension)
            if reach.parent:
                if not self._sees(
                    {dimension: value}, table.references[reach.parent].table, getattr(row, reach.parent)
                ):
                    return False
            elif reach.column and value not in ("*", getattr(row, reach.column)):
                return False
        return True

    def _link(self, rows):
        objects = {name: list(map(Row, each)) for name, each in rows.items()}
        for name, table in self.contract.tables.items():
            for column in (each for each, column in table.columns.items() if column.type == "timestamp"):
                for row in objects[name]:
                    row.day = str(datetime.fromisoformat(getattr(row, column)).astimezone(self.zone).date())
            for label, reference in table.references.items():
                key = self.contract.tables[reference.table].key
                parents = {tuple(getattr(row, each) for each in key): row for row in objects[reference.table]}
                for parent in parents.values():
                    setattr(parent, name, [])
                for row in objects[name]:
                    setattr(
                        row, label, parent := parents.get(tuple(getattr(row, c) for c in reference.columns))
                    )
                    getattr(parent, name, []).append(row)
        return objects

    def answer(self, expression):
        names = {"by": by, "mean": statistics.mean, "median": statistics.median, "Decimal": Decimal}
        names["seconds"] = lambda time: int(datetime.fromisoformat(time).timestamp())
        found = eval(expression, names | self.objects)
        return comparable(map(as_row, found if isinstance(found, list) else [found]))

    def database(self, reads=None):
        if (key := repr(reads)) not in self._databases:
            rows = {
                name: [{c: float(v) if isinstance(v, Decimal) else v for c, v in row.items()} for row in each]
                for name, each in self.rows.items()
                if reads is None or name in reads
            }
            self._databases[key] = database_of(self.catalog, rows, reads)
            add_functions(self._databases[key], self.zone, 0)
        return self._databases[key]

    def plain(self, sql, values):
        return comparable(run(self.database(), sql, values)[1])

    def guarded(self, sql, values, allow=frozenset()):
        """Return the rows, or the refusal's code and message."""
        try:
            checked = check_query(sql, self.catalog, has_window="start_utc" in values, allow=allow)
            checked.check_values(values)
            # With no column but those that it asks for, so that a probe which needs another fails.
            database = self.database(columns_of_extract(checked, self.catalog))
            rows = list(map(list, run(database, checked.sql, values)[1]))
        except (StillframeError, Failure) as error:
            return error.code, error.message
        for rule, message in failed_probes(checked, database, values).items():
            if rule not in allow:
                return rule, message
        checked.restore_decimals(rows)
        return comparable(rows)


@cache
def scenario(name, user="owner", hidden=()):
    return Scenario(name, user, hidden)
