"""What an assertion finds."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from judgekit.core.types import Interval

AssertionFinding = Literal["passed", "failed", "worse", "inconclusive", "unscored", "not recorded"]


@dataclass(frozen=True, eq=False)
class Outcome:
    """What an assertion returns. It may be awaited, but need not be: the work is done."""

    finding: AssertionFinding
    message: str
    value: float | None = None
    """The grade, the mean or the difference."""
    ci: Interval | None = None
    label: str | None = None
    reason: str | None = None
    tolerated: bool = field(default=False, repr=False)
    """Whether the test goes on although the finding is inconclusive."""
    details: str = field(default="", repr=False)

    @property
    def passed(self) -> bool:
        return self.finding == "passed" or self.tolerated

    def __await__(self) -> Generator[Any, None, Self]:
        yield from ()
        return self


def worst_outcome(outcomes: Sequence[Outcome]) -> Outcome:
    """The one that stands for all of them. A clear failure comes before a doubt."""
    return min(outcomes, key=lambda o: (o.passed, (o.finding == "inconclusive") != o.passed))
