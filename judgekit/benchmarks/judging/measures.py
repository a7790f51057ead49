"""What a judge earns on one question, by each benchmark's own rule and by judgekit's."""

from collections.abc import Callable, Sequence
from itertools import product
from statistics import fmean
from typing import NamedTuple

from judgekit.benchmarks.judging.data import RM_BENCH_STYLES

WIN, TIE, LOSS = 1.0, 0.5, 0.0


class PairOutcome(NamedTuple):
    """How the right answer fared against a wrong one, in each place. None is no verdict."""

    shown_first: float | None
    shown_second: float | None

    @classmethod
    def of_scores(cls, right: float | None, wrong: float | None) -> "PairOutcome":
        """Answers that are rated alone have no order, so both places have the same outcome."""
        outcome = None if right is None or wrong is None else outcome_of(right, wrong)
        return cls(outcome, outcome)

    @property
    def votes(self) -> int:
        """The wins less the losses.

        >>> PairOutcome(WIN, TIE).votes, PairOutcome(WIN, LOSS).votes, PairOutcome(None, LOSS).votes
        (1, 0, -1)
        """
        return self.count(WIN) - self.count(LOSS)

    @property
    def is_complete(self) -> bool:
        return None not in self


def outcome_of(own: float, other: float) -> float:
    if own == other:
        return TIE
    return WIN if own > other else LOSS


def pairs_won(outcomes: Sequence[PairOutcome]) -> float:
    """The measure of JudgeBench and RM-Bench: a pair needs more wins than losses."""
    return fmean(outcome.votes > 0 for outcome in outcomes)


def orders_won(outcomes: Sequence[PairOutcome]) -> float:
    """LLMBar's measure: each order counts by itself."""
    return fmean(each == WIN for outcome in outcomes for each in outcome)


def share_of_the_top(outcomes: Sequence[PairOutcome]) -> float:
    """RewardBench 2's measure: 1/m, if the right answer is among the m that tie at the top.

    >>> share_of_the_top([PairOutcome(WIN, WIN), PairOutcome(TIE, TIE)])
    0.5
    >>> share_of_the_top([PairOutcome(WIN, WIN), PairOutcome(WIN, None)])
    0.0
    """
    if any(outcome.votes < 0 or not outcome.is_complete for outcome in outcomes):
        return 0.0
    return 1 / (1 + sum(outcome.votes == 0 for outcome in outcomes))


def won_by_style(relation: Callable[[int, int], bool], outcomes: Sequence[PairOutcome]) -> float:
    """`pairs_won`, of those of RM-Bench's pairs in which the two styles have this relation.

    It is given the right answer's style and the wrong one's, each from 0 for the plainest.
    """
    styles = product(range(RM_BENCH_STYLES), repeat=2)
    return pairs_won([o for o, both in zip(outcomes, styles, strict=True) if relation(*both)])
