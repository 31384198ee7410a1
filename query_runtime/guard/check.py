"""The guard's one entrance."""

from query_runtime.catalog import Catalog
from query_runtime.guard.checked import CheckedQuery
from query_runtime.guard.edits import edited_sql
from query_runtime.guard.keywords import classify
from query_runtime.guard.limits import Budget
from query_runtime.guard.parsing import parse
from query_runtime.guard.queries import resolve
from query_runtime.guard.safety import SAFETY_RULES, single_select
from query_runtime.guard.tree import Statement
from query_runtime.results import ResultColumn
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import Rejected


def check_query(
    sql: str,
    catalog: Catalog,
    *,
    allow: frozenset[str] = frozenset(),
    has_window: bool = False,
    deadline: Deadline | None = None,
) -> CheckedQuery:
    tokens = single_select(sql)
    parameters = dict.fromkeys(token.text for token in tokens if token.kind == "parameter")
    statement = Statement(classify(sql, tokens), catalog, Budget(deadline), has_window)
    resolve(statement, parse(statement.text))
    checks = []
    for rule in SAFETY_RULES:
        for finding in rule(statement):
            if isinstance(finding, str):
                raise Rejected(rule.__name__, finding)
            checks.append(finding._replace(rule=rule.__name__))
    return CheckedQuery(
        sql=edited_sql(statement, {}),
        reads={
            table: tuple(name for name in catalog.tables[table].columns if name in read)
            for table, read in statement.reads.items()
        },
        columns=tuple(ResultColumn(name=output.name) for output in statement.query.arms[0].outputs),
        parameters=parameters,
        notices=(),
        ordered=statement.query.ordered,
        value_checks=tuple(checks),
    )
