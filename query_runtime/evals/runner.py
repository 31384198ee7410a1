"""Running a suite's cases, one after another."""

from collections.abc import Sequence
from dataclasses import dataclass

from query_runtime.evals.answering import Answerer
from query_runtime.evals.context_score import ContextOf, score_context, strategies_of, strategy_problems
from query_runtime.evals.failures import BrokenCase
from query_runtime.evals.gold import Expected, Gold
from query_runtime.evals.judge import Judge, judged
from query_runtime.evals.report import CaseScore, ContextScore, Verdict
from query_runtime.evals.scoring import broken_score, score
from query_runtime.evals.suite import Case, Suite


@dataclass(frozen=True)
class Runner:
    suite: Suite
    gold: Gold
    answerer: Answerer
    context_of: ContextOf | None = None
    judge: Judge | None = None

    def score(self, case: Case) -> CaseScore:
        try:
            expected = self._expected(case)
            context = self._context(case, expected[0])
        except BrokenCase as broken:
            return broken_score(case, broken)
        responses = list(self.answerer.responses(case, expected))
        return score(case, expected, responses).model_copy(update={"context": context})

    def verdict(self, case: Case) -> Verdict:
        try:
            expected = self._expected(case)
        except BrokenCase as broken:
            reason = f"The case is broken. {broken.message}"
            return Verdict(id=case.id, outcome=broken.outcome, passed=None, reason=reason)
        assert expected[0].view is not None
        return judged(case, expected[0].view, next(self.answerer.responses(case, expected)), self.judge)

    def _expected(self, case: Case) -> Sequence[Expected]:
        expected = []
        for variant in case.variants:
            try:
                expected.append(self.gold.expected(case, variant))
            except BrokenCase as broken:
                place = f"On {variant}: " if str(variant) else ""
                raise BrokenCase(place + broken.message, broken.outcome) from None
        return expected

    def _context(self, case: Case, expected: Expected) -> ContextScore | None:
        if expected.view is None:
            return None
        for problem in strategy_problems(case.strategies, expected.view):
            raise BrokenCase(f"Mend its strategies. {problem.message}")
        if self.context_of is None:
            return None
        strategies = strategies_of(case, expected.view, from_gold=self.suite.strategies_from_gold)
        return score_context(self.context_of, case, expected.view, strategies) if strategies else None
