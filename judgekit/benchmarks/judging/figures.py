"""A judge's figures from a stored run. Questions with the same text are one group."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from judgekit.benchmarks.judging.data import JudgeQuestion
from judgekit.benchmarks.judging.measures import LOSS, TIE, WIN, PairOutcome, outcome_of, pairs_won
from judgekit.benchmarks.judging.suites import SUITES, Credit
from judgekit.benchmarks.protocol import Item, Run
from judgekit.core.types import Figure
from judgekit.reports import listed
from judgekit.stats.averages import difference_of_means, mean_of_means
from judgekit.stats.intervals import group_codes, mean_interval


class Attempted(NamedTuple):
    """A question, and how the judge did. It has no outcomes if the judge could not be asked."""

    item: Item
    question: JudgeQuestion
    outcomes: Sequence[PairOutcome]

    @property
    def complete(self) -> list[PairOutcome]:
        """The outcomes of the pairs that have a verdict in both orders."""
        return [outcome for outcome in self.outcomes if outcome.is_complete]


def read_attempts(run: Run) -> list[Attempted]:
    rows = []
    for item in run.items():
        stored = item.answer.data if item.answer else {}
        texts = [stored.get("subset", ""), stored.get("question", "")]
        answers = [stored.get("chosen", []), stored.get("rejected", [])]
        outcomes = (item.grade.data if item.grade else stored).get("outcomes", [])
        question = JudgeQuestion(item.id, *texts, *answers)
        rows.append(Attempted(item, question, [PairOutcome(*each) for each in outcomes]))
    if not any(each != (None, None) for row in rows for each in row.outcomes):
        # A judge that never gave a verdict has not been tested.
        return [row._replace(outcomes=[]) for row in rows]
    return rows


class JudgeFigures:
    def __init__(self, run: Run) -> None:
        self.suite = suite = SUITES[run.spec["benchmark"]]
        self.rows = read_attempts(run)
        self._has_orders = run.facts["has_orders"]
        self._groups = group_codes(row.question.question or None for row in self.rows)
        found = dict.fromkeys(row.question.subset for row in self.rows if row.question.subset)
        own = [name for name in suite.subsets if name in found]
        self.subsets = [*own, *(name for name in found if name not in own)]
        self.counted = own if own and suite.averages_subsets else self.subsets
        """The subsets that the overall figure is of."""

    def by_subset(self) -> dict[str, dict[str, Figure]]:
        return {name: self.metrics([name]) for name in self.subsets}

    def metrics(self, subsets: Sequence[str]) -> dict[str, Figure]:
        """The authors' measures, and then judgekit's own."""
        suite = self.suite
        metrics = {"accuracy": self._overall(suite.credit, subsets)}
        for name, measure in suite.further.items():
            metrics[name] = self._overall(measure, subsets)
        metrics["plain_accuracy"] = self._mean(_plain_accuracy, subsets)
        if self._has_orders:
            metrics["position_consistency"] = self._mean(_consistency, subsets)
            metrics["first_slot"] = self._mean(_first_slot, subsets)
        longer = self._mean(lambda row: _outcome_by_length(row, WIN), subsets)
        shorter = self._mean(lambda row: _outcome_by_length(row, LOSS), subsets)
        either = self._mean(lambda row: _outcome_by_length(row, WIN, LOSS), subsets)
        metrics["length_bias"] = replace(difference_of_means(longer, shorter), n=either.n)
        metrics["ties"] = self._mean(lambda row: _share_of(row, TIE), subsets)
        metrics["no_verdict"] = self._mean(lambda row: _share_of(row, None), subsets)
        return metrics

    def _column(self, measure: Callable[[Attempted], float], subsets: Sequence[str]) -> list[float]:
        return [
            measure(row) if row.outcomes and row.question.subset in subsets else math.nan
            for row in self.rows
        ]

    def _mean(self, measure: Callable[[Attempted], float], subsets: Sequence[str]) -> Figure:
        return mean_interval(self._column(measure, subsets), (0, 1), self._groups)

    def _overall(self, credit: Credit, subsets: Sequence[str]) -> Figure:
        def measure(row: Attempted) -> float:
            return credit(row.outcomes)

        if not self.suite.averages_subsets or len(subsets) < 2:
            return self._mean(measure, subsets)
        figures = [self._mean(measure, [name]) for name in subsets]
        if empty := [name for name, each in zip(subsets, figures, strict=True) if not each.n]:
            return Figure(None, why=f"no row of {listed(empty, word='or')} was scored")
        columns = [self._column(measure, [name]) for name in subsets]
        return mean_of_means(figures, columns, self._groups)


def _mean_or_nan(values: Sequence[float]) -> float:
    return fmean(values) if values else math.nan


def _plain_accuracy(row: Attempted) -> float:
    return pairs_won(row.complete) if row.complete else math.nan


def _consistency(row: Attempted) -> float:
    """As LLMBar's authors count it, no verdict in both orders is the same verdict."""
    return fmean(first == second for first, second in row.outcomes)


def _first_slot(row: Attempted) -> float:
    wins = [first == WIN for first, _ in row.outcomes if first in (WIN, LOSS)]
    wins += [second == LOSS for _, second in row.outcomes if second in (WIN, LOSS)]
    return _mean_or_nan(wins)


def _share_of(row: Attempted, kind: float | None) -> float:
    return fmean(each == kind for outcome in row.outcomes for each in outcome)


def _outcome_by_length(row: Attempted, *on_length: float) -> float:
    """The mean outcome of the pairs in which the right answer wins, or loses, on length."""
    values = []
    for (right, wrong), outcome in zip(row.question.pairs, row.outcomes, strict=True):
        if outcome_of(len(right), len(wrong)) in on_length:
            values += [each for each in outcome if each is not None]
    return _mean_or_nan(values)
