"""What verdicts hold beside their grades, added up as they arrive in a few bytes each."""

import math
from array import array
from collections import Counter, defaultdict

import numpy as np

from judgekit.core.types import Case, Cause, Figure, Interval, Usage, Verdict
from judgekit.stats.intervals import Codes, mean_interval

_DISTINCT_MESSAGES = 50
_PART_KINDS = {"criterion": "criteria", "turn": "turns"}


class SparseValues:
    """Values that only some rows have, each with the number of its row."""

    def __init__(self) -> None:
        self.rows, self.values = array("q"), array("d")

    def add(self, row: int, value: float | None) -> None:
        self.rows.append(row)
        self.values.append(math.nan if value is None else value)

    def mean(self, bounds: Interval, groups: Codes) -> Figure:
        return mean_interval(self.values, bounds, groups[np.array(self.rows, dtype=np.intp)])


class Tally:
    """One metric's verdicts. The grades themselves are in the table."""

    def __init__(self) -> None:
        self.usage = Usage()
        self.fingerprints: tuple[str | None, str | None] = None, None
        """The judge's and the rubric's."""
        self.parts: dict[str, dict[str, SparseValues]] = defaultdict(
            lambda: defaultdict(SparseValues)
        )
        """Under `criteria` and `turns`, the grades for each."""
        self.shares: dict[str, SparseValues] = defaultdict(SparseValues)
        self.length_gaps = array("d")
        """For each pair, by how many characters answer a is longer than answer b."""
        self.grades: Counter[str | float] = Counter()
        self.errors: Counter[str] = Counter()
        self.unreached: Counter[str] = Counter()
        """The errors of the rows that a stop left out."""
        self.warnings: Counter[str] = Counter()
        self.lacks_passages = False
        self.declined = 0
        """The rows that this judge cannot grade, however often it is asked."""

    def add(self, row: int, verdict: Verdict) -> None:
        self.usage += verdict.usage
        if row == 0:
            self.fingerprints = verdict.judge, verdict.rubric
        for part in verdict.parts:
            if part.kind in _PART_KINDS:
                self.parts[_PART_KINDS[part.kind]][part.name or ""].add(row, part.value)
        for warning in verdict.warnings:
            _count(self.warnings, warning)
        if verdict.escalated is not None:
            self.shares["escalated"].add(row, verdict.escalated)
        if verdict.value is not None:
            self._add_grade(row, verdict, verdict.value)
        elif not verdict.applies:
            self.lacks_passages |= verdict.cause is Cause.NO_PASSAGE
        elif verdict.cause is Cause.STOPPED:
            _count(self.unreached, verdict.error or "no verdict")
        else:
            self.declined += verdict.cause is Cause.UNSUPPORTED
            _count(self.errors, verdict.error or "no verdict")

    def add_pair(self, case: Case) -> None:
        sides = case.turns or (case,)
        self.length_gaps.append(sum(len(s.answer_a or "") - len(s.answer_b or "") for s in sides))

    def _add_grade(self, row: int, verdict: Verdict, value: float) -> None:
        self.grades["flip" if verdict.flipped else verdict.label or round(value, 3)] += 1
        for jury in verdict.orders or (verdict,):
            if jury.spread is not None:
                self.shares["spread"].add(row, jury.spread)
        if verdict.orders:
            given, swapped = verdict.orders
            self.shares["consistency"].add(row, given.label == swapped.label)
            for order, first in ((given, "a"), (swapped, "b")):
                if order.label in ("a", "b"):
                    self.shares["first slot"].add(row, order.label == first)


def _count(messages: Counter[str], message: str) -> None:
    crowded = message not in messages and len(messages) >= _DISTINCT_MESSAGES
    messages["other causes" if crowded else message] += 1
