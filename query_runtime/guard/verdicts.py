"""Turn the rules' findings into a refusal, notices, and the checks that wait for values or for data."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from query_runtime.guard.checked import Probe, verdict
from query_runtime.guard.findings import Finding, QueryTest, TableTest, ValueCheck
from query_runtime.guard.rewrite.edits import Edits
from query_runtime.guard.rewrite.probes import Probing, Untestable
from query_runtime.results import Notice

_MOST_NOTICES_PER_RULE = 5


@dataclass
class Verdicts:
    edits: Edits
    allow: frozenset[str]
    parameters: tuple[str, ...]
    with_probes: bool
    notices: list[Notice] = field(default_factory=list)
    value_checks: dict[tuple[object, ...], tuple[str, ValueCheck]] = field(default_factory=dict)
    probes: dict[str, Probe] = field(default_factory=dict)
    probed: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def add(self, rule: str, findings: Iterable[Finding]) -> None:
        """Raise Rejected at the first fault, unless the rule is overridden."""
        statement = self.edits.statement
        overrides, facts = [], []
        tests: list[TableTest | QueryTest] = []
        for finding in findings:
            statement.budget.spend(20 + len(statement.text.sql) // 1000)
            if isinstance(finding, str):
                overrides.append(verdict(rule, finding, self.allow))
            elif isinstance(finding, Notice):
                facts.append(finding)
            elif isinstance(finding, ValueCheck):
                self.value_checks.setdefault((rule, finding.parameter, finding.is_wrong), (rule, finding))
            elif self.with_probes:
                tests.append(finding)
        overrides += [] if overrides else self._add_probes(rule, tests)
        self.notices += list(dict.fromkeys(overrides + facts))[:_MOST_NOTICES_PER_RULE]

    def _add_probes(self, rule: str, tests: list[TableTest | QueryTest]) -> list[Notice]:
        built, in_copy = self.edits, []
        on_tables = [each for each in tests if isinstance(each, TableTest)]
        # Each use of a CTE gives the same message, and so the same edit.
        messages: dict[str, int] = {}
        for test in (each for each in tests if isinstance(each, QueryTest)):
            probing = Probing(self.edits, built.copy(), messages.setdefault(test.message, len(messages)))
            try:
                test.build(probing)
            except Untestable:
                if not test.first:
                    return [verdict(rule, test.message, self.allow)]
                on_tables += test.first
            else:
                built = probing.edits
                in_copy.append(test)
        for each in on_tables:
            probe = self._table_probe(rule, each)
            self.probes.setdefault(probe.sql, probe)
        if in_copy:
            first = {each.sql: self._table_probe(rule, each) for test in in_copy for each in test.first}
            settling = tuple(first.values()) if all(test.first for test in in_copy) else ()
            sql = built.sql()
            self.probes[sql] = Probe(rule, sql, tuple(messages), self.parameters, first=settling)
        return []

    def _table_probe(self, rule: str, test: TableTest) -> Probe:
        for table, columns in test.reads.items():
            self.probed[table].update(columns)
        # Without the query's parameters, the finding serves every query that has this doubt.
        sql = f"SELECT refuse(0) WHERE EXISTS ({test.sql})"
        return Probe(rule, sql, (test.message,), test.when[:1] if test.when else (), test.when)
