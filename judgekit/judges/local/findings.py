"""What examining a case yields, before any fitted weight is applied."""

from bisect import bisect
from collections.abc import Mapping
from typing import NamedTuple


class Ruling(NamedTuple):
    """A case that a rule settles."""

    rule: str
    """The name under which the rule's agreement with people is recorded."""
    grade: int
    """On the anchors of `mmrc`, 0 to 5."""
    reason: str
    correct: bool = False


class Measurement(NamedTuple):
    """A case that a fitted head must weigh."""

    features: Mapping[str, float]
    reason: str
    explanatory: bool
    """Whether the reference is an explanation, which can be partly right, or a single fact."""
    supported: bool
    """Whether shared words or an entailment speak for the answer, and nothing firmly against."""
    complete: bool
    """Whether it has most of the reference's words, or implies it."""


Finding = Ruling | Measurement


def partial_grade(found: int, total: int) -> int:
    """The grade for some but not all of a list.

    >>> [partial_grade(found, 5) for found in range(5)]
    [0, 1, 2, 3, 4]
    """
    return bisect([0.25, 0.5, 0.8], found / total) + 1 if found else 0
