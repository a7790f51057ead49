"""Precision, recall and F1 of what was given against what was wanted."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import NamedTuple


class Overlap(NamedTuple):
    precision: float
    recall: float
    f1: float

    @classmethod
    def of(cls, given: Iterable[Hashable], wanted: Iterable[Hashable]) -> "Overlap":
        ours, theirs = Counter(given), Counter(wanted)
        return cls.from_counts((ours & theirs).total(), ours.total(), theirs.total())

    @classmethod
    def from_counts(cls, right: int, given: int, wanted: int) -> "Overlap":
        """
        >>> [round(score, 6) for score in Overlap.from_counts(right=2, given=3, wanted=4)]
        [0.666667, 0.5, 0.571429]
        """
        if not right:
            return cls(0.0, 0.0, 0.0)
        return cls(right / given, right / wanted, 2 * right / (given + wanted))
