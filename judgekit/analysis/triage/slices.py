"""Finding the slices in which failures gather by more than chance."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from judgekit.analysis.triage.failures import Failures
from judgekit.analysis.triage.features import ANSWER_LENGTH, CHAT_LENGTH, QUESTION_LENGTH, Candidate
from judgekit.core.types import Figure, Json
from judgekit.stats.intervals import Codes
from judgekit.stats.resampling import Mask
from judgekit.stats.slices import SliceTest

_FALSE_ALARMS = 0.05
_FEWEST_ROWS = 5
_LENGTHS = (QUESTION_LENGTH, ANSWER_LENGTH, CHAT_LENGTH)
_SAME_ROWS = 0.8
"""The share of their rows that two slices must have in common to be shown as one."""


@dataclass
class FailingSlice:
    column: str
    value: str
    rate: Figure
    """The share of its rows that failed."""
    rest: Figure
    """The same for the other rows."""
    gain: Figure
    """How far the mean would move if none of its rows failed."""
    rows: Codes = field(repr=False)
    same_as: list[str] = field(default_factory=list)
    """The slices that hold nearly the same rows."""

    @property
    def name(self) -> str:
        return f"{self.column}: {self.value}"

    def to_dict(self) -> Json:
        figures = {name: getattr(self, name).to_dict() for name in ("rate", "rest", "gain")}
        return {"column": self.column, "value": self.value, **figures, "same_as": self.same_as}


class Search(NamedTuple):
    candidates: Iterable[Candidate]
    population: Mask
    """The rows that were sorted into them. Topics are known only for a sample."""


def failing_slices(
    failures: Failures, searches: Sequence[Search]
) -> tuple[list[FailingSlice], int]:
    """The slices that stand out, the clearest first, and the number that were searched.

    The 5% chance of any false alarm is shared equally among the columns, and within a column by
    the size of each slice. So a column of many small values does not drown out the others.
    """
    tested: list[tuple[Candidate, float, Mask]] = []
    for candidates, population in searches:
        rows = population & failures.graded
        if not failures.failed[rows].any():
            continue
        test = SliceTest(failures.failed[rows], failures.table.groups[rows])
        for candidate in candidates:
            own = candidate.rows[rows[candidate.rows]]
            if _FEWEST_ROWS <= len(own) <= rows.sum() - _FEWEST_ROWS:
                p_value = test.p_value(_mask(own, len(rows))[rows])
                tested.append((candidate._replace(rows=own), p_value, rows))
    sizes = Counter[str]()
    for candidate, _, _ in tested:
        sizes[candidate.column] += len(candidate.rows)

    found: list[FailingSlice] = []
    # A length is more often the sign of a cause than the cause, so those slices come last.
    tested.sort(key=lambda each: (each[0].column in _LENGTHS, each[1]))
    for (column, value, own), p_value, rows in tested:
        if p_value > _FALSE_ALARMS / len(sizes) * len(own) / sizes[column]:
            continue
        inside = _mask(own, len(rows))
        if twin := next((each for each in found if _are_alike(each.rows, inside, rows)), None):
            twin.same_as.append(f"{column}: {value}")
            continue
        gain = failures.gain(own[failures.failed[own]].tolist(), failures.graded.sum() / rows.sum())
        rate, rest = failures.rate(inside), failures.rate(rows & ~inside)
        found.append(FailingSlice(column, value, rate, rest, gain, own))
    return found, len(tested)


def _mask(rows: Codes, size: int) -> Mask:
    mask = np.zeros(size, bool)
    mask[rows] = True
    return mask


def _are_alike(rows: Codes, inside: Mask, population: Mask) -> bool:
    other = _mask(rows, len(inside)) & population
    return bool((other & inside).sum() >= _SAME_ROWS * (other | inside).sum())
