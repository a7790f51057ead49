"""One judge's grades on one metric: as they were given, and as numbers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from judgekit.core.types import Figure, Interval, NoGrade, Unscored, Usage, Verdict
from judgekit.results.labels.parts import labelled_parts
from judgekit.results.rows import Grader, Metric
from judgekit.rubrics import Scale
from judgekit.stats.averages import mean_of_means
from judgekit.stats.intervals import Codes, Floats, mean_interval
from judgekit.stats.resampling import Mask

GRADED, JUDGE_FAILED, SYSTEM_FAILED, NOT_APPLICABLE, MISSING = range(5)
"""A row's status in a column. It is missing if only the systems beside this one have it."""
_STATUS = dict(zip(NoGrade, (JUDGE_FAILED, SYSTEM_FAILED, NOT_APPLICABLE), strict=True))


class Graders(NamedTuple):
    """What one system's rows were graded with."""

    judges: set[Grader]
    rubrics: set[Grader]


@dataclass
class Grades:
    """The grades as they were given, by row. If the metric has a scale, they are its values."""

    metric: Metric
    cells: list[object] = field(default_factory=list)
    no_grade: dict[int, NoGrade] = field(default_factory=dict)
    """The rows with no grade through no fault of the judge. Any other gap is its failure."""
    graders: dict[str | None, Graders] = field(
        default_factory=lambda: defaultdict(lambda: Graders(set(), set()))
    )
    """By system."""
    skipped: int = 0
    """Rows that the judge was never shown, and so did not fail on."""
    is_share: bool = False
    """Whether a grade is the share of a row's criteria, claims or items that hold."""
    in_both_orders: bool = False
    """Whether pairs of answers were judged both ways round."""

    # The rest is what `add_details` keeps, for checking and improving the judge.
    asked: int = 0
    usage: Usage | None = None
    reasons: dict[int, str] = field(default_factory=dict)
    confidences: dict[int, float] = field(default_factory=dict)
    signals: dict[int, dict[str, float]] = field(default_factory=dict)
    escalates: bool = False
    in_prompt: set[int] = field(default_factory=set)
    """Rows whose answers the rubric quotes."""
    learnt: set[int] = field(default_factory=set)
    """Rows that an aligned judge learnt from. Their cells hold its out-of-fold grades."""
    parts: dict[int, list[Verdict]] = field(default_factory=dict)
    """The verdicts on each row's steps, claims or items."""
    ungraded: dict[int, Verdict] = field(default_factory=dict)
    """The verdicts that hold no grade, so that they can be saved again with their causes."""

    @property
    def scale(self) -> Scale | None:
        return self.metric.scale

    def put(self, row: int, cell: object, no_grade: NoGrade | None = None) -> None:
        if row < len(self.cells):
            self.cells[row] = cell
        else:
            self.cells.extend([None] * (row - len(self.cells)))
            self.cells.append(cell)
        if no_grade not in (None, NoGrade.JUDGE_FAILED):
            self.no_grade[row] = no_grade

    def add(self, row: int, verdict: Verdict) -> None:
        # With no scale, a verdict may name a class and have no value.
        is_class = verdict.value is None and not (self.scale or verdict.error)
        self.put(row, verdict.label if is_class else verdict.value, verdict.no_grade)
        for part in verdict.parts:
            self.is_share |= part.kind in ("criterion", "claim", "item", "step")
            self.in_both_orders |= part.kind == "order"

    def add_details(self, row: int, verdict: Verdict) -> None:
        """Adds a verdict with all that a calibration or an alignment may want of it."""
        self.add(row, verdict)
        self.asked += 1
        self.usage = (self.usage or Usage()) + verdict.usage
        if self.cells[row] is None:
            self.ungraded[row] = verdict
        elif verdict.out_of_fold is not None:
            self.cells[row] = verdict.out_of_fold
            self.learnt.add(row)
        if parts := labelled_parts(verdict):
            self.parts[row] = parts
        if signals := verdict.signals:
            self.signals[row] = signals
        if verdict.in_prompt:
            self.in_prompt.add(row)
        if verdict.reason:
            self.reasons[row] = verdict.reason
        if verdict.escalated is not None:
            self.escalates = True
        elif verdict.confidence is not None:
            self.confidences[row] = verdict.confidence

    def values(self, size: int) -> Floats:
        """The cells as numbers, with NaN for none. They must be on a scale."""
        values = np.full(size, np.nan)
        values[: len(self.cells)] = np.array(self.cells[:size], np.float64)
        return values

    def status(self, values: Floats) -> NDArray[np.int8]:
        """Each row's status, given the numbers that the cells were read as."""
        status = np.where(np.isnan(values), JUDGE_FAILED, GRADED).astype(np.int8)
        for row, why in self.no_grade.items():
            if row < len(status):
                status[row] = _STATUS[why]
        return status


@dataclass(frozen=True)
class GradeColumn:
    """Grades as numbers, with NaN and a status where a row has none."""

    values: Floats
    status: NDArray[np.int8]
    bounds: Interval
    strata: Codes | None = None
    """If the score is a mean of several means, which of them each row counts towards."""
    categories: tuple[str, ...] = ()
    """If the grades are categories, their names. Each value is then a place among them."""

    @classmethod
    def of(cls, verdicts: Sequence[Verdict], bounds: Interval) -> Self:
        values = np.array([verdict.value for verdict in verdicts], np.float64)
        status = [_STATUS[each.no_grade] if each.no_grade else GRADED for each in verdicts]
        return cls(values, np.array(status, np.int8), bounds)

    def take(self, rows: Codes) -> Self:
        """Those rows, in that order. -1 stands for a missing one."""
        missing = rows < 0
        return replace(
            self,
            values=np.where(missing, np.nan, self.values[rows]),
            status=np.where(missing, MISSING, self.status[rows]).astype(np.int8),
            strata=None if self.strata is None else np.where(missing, -1, self.strata[rows]),
        )

    def filled(self, rows: Mask, grade: float) -> Self:
        """With this grade in those rows."""
        status = np.where(rows, GRADED, self.status).astype(np.int8)
        return replace(self, values=np.where(rows, grade, self.values), status=status)

    @cached_property
    def failed(self) -> Mask:
        return np.asarray((self.status == JUDGE_FAILED) | (self.status == SYSTEM_FAILED))

    @cached_property
    def unknown(self) -> Mask:
        """The rows that should have a grade, and have none."""
        return np.asarray(self.failed | (self.status == MISSING))

    @property
    def gradable(self) -> Mask:
        """The rows that have something to grade: an answer that the rubric applies to."""
        return np.isin(self.status, (GRADED, JUDGE_FAILED))

    @cached_property
    def silence(self) -> Floats:
        """1 where the rubric has nothing to grade, 0 where there is a grade, and otherwise NaN."""
        return np.where(self.status == NOT_APPLICABLE, 1.0, self.values * 0)

    @cached_property
    def unscored(self) -> Unscored:
        return count_unscored(self.status)

    def no_grade(self, row: int) -> NoGrade | None:
        return next((why for why, status in _STATUS.items() if status == self.status[row]), None)

    def is_in(self, category: str) -> Floats:
        """1 in that category's rows, 0 in the other graded rows, and otherwise NaN."""
        return np.asarray((self.values == self.categories.index(category)) + self.values * 0)

    def shares(self, groups: Codes) -> dict[str, Figure]:
        return {name: mean_interval(self.is_in(name), (0, 1), groups) for name in self.categories}

    def mean(self, groups: Codes, level: float = 0.95) -> Figure:
        if self.categories:
            scored = int((self.status == GRADED).sum())
            return Figure(None, n=scored, why="categories have shares, and no mean")
        if self.strata is None or np.isnan(self.values).all():
            return mean_interval(self.values, self.bounds, groups, level=level)
        strata = np.unique(self.strata[~np.isnan(self.values)])
        columns = [np.where(self.strata == each, self.values, np.nan) for each in strata]
        means = [mean_interval(column, self.bounds, groups, level=level) for column in columns]
        return mean_of_means(means, columns, groups)

    @property
    def possible(self) -> Interval:
        """Where the mean lies, whatever the rows that failed deserve."""
        if np.isnan(self.values).all():
            return self.bounds
        low, high = (np.nanmean(self.filled(self.failed, end).values) for end in self.bounds)
        return float(low), float(high)


def count_unscored(status: NDArray[np.int8]) -> Unscored:
    return Unscored(*(int(np.count_nonzero(status == each)) for each in _STATUS.values()))


def equal_weights(strata: Codes, values: Floats) -> Floats:
    """Weights with a mean of 1, under which each stratum's rows with a value count the same."""
    known = ~np.isnan(values)
    weights = np.ones(len(values))
    if known.any():
        _, places, sizes = np.unique(strata[known], return_inverse=True, return_counts=True)
        weights[known] = known.sum() / (len(sizes) * sizes[places])
    return weights
