"""What examining a case yields, before any fitted weight is applied."""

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
    """Whether anything speaks for the answer: shared words or letters, or an entailment."""


Finding = Ruling | Measurement
