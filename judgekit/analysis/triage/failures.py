"""Which graded rows count as failures, and how far each is from the best grade."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from judgekit.core.errors import UsageError
from judgekit.core.options import TriageOptions
from judgekit.core.types import Figure, Interval
from judgekit.results import GradeColumn, GradeTable, Metric, directions_of, require_directions
from judgekit.results.grades import GRADED, SYSTEM_FAILED
from judgekit.stats.intervals import Codes, mean_interval
from judgekit.stats.resampling import Mask


@dataclass(frozen=True)
class Failures:
    table: GradeTable
    metric: Metric
    column: GradeColumn
    best: float
    failed: Mask
    rule: str
    """Which grades are failures, in words."""

    @classmethod
    def of(cls, table: GradeTable, name: str, options: TriageOptions) -> "Failures":
        """A share of claims or steps fails if any part does. Other grades fail up to the middle."""
        grades, column = table.grades[name], table.column(name)
        if grades.scale and not grades.scale.ordered:
            raise UsageError(
                f"{name} sorts rows into categories, and none is a failure. For their shares, "
                "use judgekit report."
            )
        metrics = {n: each.metric for n, each in table.grades.items()}
        found = directions_of(metrics, lower=options.lower, higher=options.higher, compared=[name])
        require_directions(found, "Triage")
        mark = options.pass_mark
        if not grades.scale and column.bounds != (0, 1):
            # Grades that reach both ends of a usual scale, such as 1 and 5, show which it is.
            if mark is None and _usual_scale(column.bounds) != column.bounds:
                raise UsageError(
                    f"The grades in {name} go from {column.bounds[0]:g} to {column.bounds[1]:g}, "
                    "and their scale is not recorded, so it is not known which are failures. Give "
                    "the worst grade that is no failure with --pass-mark."
                )
            column = replace(column, bounds=_usual_scale(column.bounds))
        low, high = column.bounds
        if mark is not None and not low <= mark <= high:
            raise UsageError(f"--pass-mark {mark:g} is not on the scale, {low:g} to {high:g}.")
        best, sign, word = (low, -1, "higher") if found[name] == "lower" else (high, 1, "lower")
        if mark is None and (grades.is_share or grades.metric.wording.parts):
            mark = best
        if mark is None:
            middle = (low + high) / 2
            failed, rule = sign * (column.values - middle) <= 1e-9, f"{middle:g} or {word}"
        else:
            failed, rule = sign * (column.values - mark) < -1e-9, f"{word} than {mark:g}"
        return cls(table, grades.metric, column, best, failed, rule)

    def of_the_system(self) -> "Failures":
        """The rows in which the tested system gave no answer, among all of them."""
        crashed = np.asarray(self.column.status == SYSTEM_FAILED)
        column = GradeColumn(1.0 - crashed, np.full(len(crashed), GRADED, np.int8), (0, 1))
        return replace(self, column=column, best=1, failed=crashed)

    @property
    def graded(self) -> Mask:
        return np.asarray(self.column.status == GRADED)

    @property
    def rows(self) -> Codes:
        return np.flatnonzero(self.failed)

    def rate(self, population: Mask) -> Figure:
        """The share of some rows that failed."""
        rows = population & self.graded
        return mean_interval(self.failed[rows], (0, 1), self.table.groups[rows])

    def share(self, rows: Sequence[int], population: Sequence[int]) -> Figure:
        """The share of some failures that are these rows."""
        return mean_interval(np.isin(population, rows), (0, 1), self.table.groups[list(population)])

    def gain(self, rows: Sequence[int], scale: float = 1) -> Figure:
        """How far the mean would move if these rows had the best grade.

        `scale` is the number of failures that each stands for, if they are a sample.
        """
        gaps, graded = np.zeros(self.table.size), self.graded
        chosen = np.array(rows, int)
        gaps[chosen] = np.abs(self.best - self.column.values[chosen])
        low, high = self.column.bounds
        figure = mean_interval(gaps[graded], (0, high - low), self.table.groups[graded])
        return figure.scaled(scale)


def _usual_scale(seen: Interval) -> Interval:
    """Recorded grades do not state their scale, and those of a good system fill only its top.

    >>> _usual_scale((4, 5)), _usual_scale((0, 7)), _usual_scale((62, 97))
    ((1, 5), (0, 10), (0, 100))
    """
    for low, high in ((1, 5), (0, 5), (1, 10), (0, 10), (0, 100)):
        if low <= seen[0] and seen[1] <= high and seen[1] > 3:
            return low, high
    return seen
