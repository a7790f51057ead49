"""The difference between two sets of grades for the same rows."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from judgekit.core.types import Figure, Interval, NoGrade, Unscored
from judgekit.rubrics import Direction
from judgekit.sources import RowLabels
from judgekit.stats.corrected_gaps import PartlyLabelled, corrected_difference
from judgekit.stats.intervals import Floats, group_codes, mean_interval
from judgekit.stats.paired import (
    Finding,
    paired_difference,
    rows_needed,
    sign_flip_test,
    verdict_of,
)
from judgekit.stats.silence import rose_beyond_chance

Change = Finding | Literal["rose", "fell"]
"""A metric that states no direction rises or falls, and is never better or worse."""
Grade = float | NoGrade

_WORST_FIRST: tuple[Change, ...] = ("worse", "inconclusive", "not worse", "better", "rose", "fell")
_WITHOUT_DIRECTION: dict[Change, Change] = {"better": "rose", "worse": "fell"}


def level_for(comparisons: int) -> float:
    """The level of each interval, for all of them to hold together at 95% (Bonferroni)."""
    return 1 - 0.05 / comparisons


def worst(verdicts: Iterable[Change]) -> Change:
    """One metric's gain never hides another's loss."""
    return min(verdicts, key=_WORST_FIRST.index)


class Difference:
    """Figures are new less old. Verdicts follow `better`.

    `max_unscored` is the share of rows that may have failed on either side. A row that the rubric
    does not apply to is no failure, but the new side may not gain by having more of them.
    """

    def __init__(
        self,
        old: Sequence[Grade],
        new: Sequence[Grade],
        bounds: Interval,
        groups: Sequence[str | None],
        *,
        margin: float = 0,
        better: Direction = "higher",
        max_unscored: float = 0,
        level: float = 0.95,
    ) -> None:
        self.old, self.new = _values(old), _values(new)
        self.bounds, self.margin, self.max_unscored = bounds, margin, max_unscored
        self.better, self.lower_is_better, self.level = better, better == "lower", level
        if better == "unstated":
            self.margin = 0
        self._groups = group_codes(groups)
        before, after = self._upright(self.old, self.new)
        self.gains: Floats = np.round(after - before, 9)
        """How much better each row became; NaN where it is unscored."""
        self._paired = ~np.isnan(self.gains)
        self.figure = paired_difference(self.old, self.new, bounds, self._groups, level=level)
        self.n, self.unscored = len(old), Unscored.of(map(_why_unpaired, old, new))
        self.failed = self.unscored.failed
        self.newly_unanswered = sum(
            after is NoGrade.SYSTEM_FAILED and before is not after
            for before, after in zip(old, new, strict=True)
        )
        self._silent = _inapplicable(old), _inapplicable(new)
        self.fell_silent = self._silent[1] > self._silent[0]
        """The rows that had a grade, and now have nothing to grade."""
        self.improved, self.worsened = int((self.gains > 0).sum()), int((self.gains < 0).sum())
        self.groups = len(np.unique(self._groups[self._paired]))
        self.by_judge = self.figure
        self.regraded = False
        """Whether the judge or the rubric changed too, which could explain any difference."""
        self.labelled: list[PartlyLabelled] = []

    def correct(self, old: RowLabels, new: RowLabels) -> None:
        """From now on, the figures and the verdict are those that people would give."""
        ends = (*old.bounds, *new.bounds)
        self.labelled = [
            PartlyLabelled(grades, each.values, each.weights, self._groups, (min(ends), max(ends)))
            for grades, each in ((self.old, old), (self.new, new))
        ]
        self.figure = corrected_difference(*self.labelled, aligned=True, level=self.level)

    @property
    def too_many_failed(self) -> bool:
        return self.failed > self.max_unscored * self.n + 1e-9

    @cached_property
    def inapplicable(self) -> list[Figure]:
        """On each side, the share of rows in which the rubric found nothing to grade."""
        return [mean_interval(side, (0, 1), self._groups) for side in self._silent]

    @cached_property
    def says_less(self) -> bool:
        """Whether that share rose by more than chance. A mean of the rest would hide the loss."""
        return rose_beyond_chance(*self._silent, self._groups)

    @cached_property
    def scored_verdict(self) -> Finding:
        """The verdict if the unscored rows are like the others."""
        if not self.labelled:
            return self._verdict(self.old, self.new)
        sides = self.labelled[:: -1 if self.lower_is_better else 1]
        return verdict_of(corrected_difference(*sides, aligned=True, level=self.level), self.margin)

    @cached_property
    def verdict(self) -> Change:
        if self.regraded:
            return "inconclusive"
        if self.says_less:
            return "worse"
        found = self._despite_failures()
        return _WITHOUT_DIRECTION.get(found, found) if self.better == "unstated" else found

    def _despite_failures(self) -> Finding:
        """With too many rows unscored, a verdict stands only if they could not overturn it."""
        found = self.scored_verdict
        if found == "inconclusive" or self.labelled or not self.too_many_failed:
            return found
        against = {self._verdict(*sides) for sides in self._extremes()}
        if found != "worse" and against == {"better", "not worse"}:
            return "not worse"
        return found if against == {found} else "inconclusive"

    @property
    def possible(self) -> Interval:
        """Where the difference over all the rows lies, whatever the unscored ones deserve."""
        extremes = self._extremes()
        if np.isnan(extremes[0][1] - extremes[0][0]).all():
            return self.bounds[0] - self.bounds[1], self.bounds[1] - self.bounds[0]
        low, high = (float(np.nanmean(new - old)) for old, new in extremes)
        return low, high

    @cached_property
    def rows_needed(self) -> int | None:
        if self.scored_verdict != "inconclusive" or self.labelled:
            return None
        sides = self._upright(self.old, self.new)
        return rows_needed(*sides, self.bounds, self._groups, self.margin)

    @cached_property
    def exact_p(self) -> float | None:
        return None if self.labelled else sign_flip_test(self.old, self.new, self._groups)

    @cached_property
    def means(self) -> list[Figure]:
        """The old and the new mean, over the rows that both sides scored."""
        paired = (np.where(self._paired, values, np.nan) for values in (self.old, self.new))
        return [side.mean for side in self.labelled] or [
            mean_interval(values, self.bounds, self._groups) for values in paired
        ]

    def what_would_settle(self) -> str:
        """What an inconclusive difference lacks, as a sentence."""
        if self.regraded:
            return "The two sides were graded differently: grade both in the same way."
        if self.scored_verdict != "inconclusive":
            return "The unscored rows could overturn what the others show: grade them again."
        if self.figure.ci is None:
            return f"It takes more data: {self.figure.why}."
        if self.labelled:
            return "Label more rows, and the same ones on both sides."
        if self.rows_needed is None:
            return "No number of rows would settle exactly this difference: allow a larger margin."
        return (
            f"If the true difference is the one seen, about {self.rows_needed:,} rows in all "
            "would settle it four times in five."
        )

    def _verdict(self, old: Floats, new: Floats) -> Finding:
        gain = paired_difference(
            *self._upright(old, new), self.bounds, self._groups, level=self.level
        )
        return verdict_of(gain, self.margin)

    def _upright(self, old: Floats, new: Floats) -> tuple[Floats, Floats]:
        return (new, old) if self.lower_is_better else (old, new)

    def _extremes(self) -> list[tuple[Floats, Floats]]:
        low, high = self.bounds
        applies = (self._silent[0] != 1) & (self._silent[1] != 1)
        return [
            (
                np.where(applies, np.nan_to_num(self.old, nan=before), np.nan),
                np.nan_to_num(self.new, nan=after),
            )
            for before, after in ((high, low), (low, high))
        ]


def _values(grades: Sequence[Grade]) -> Floats:
    return np.array([None if isinstance(each, NoGrade) else each for each in grades], np.float64)


def _inapplicable(grades: Sequence[Grade]) -> Floats:
    """1 where the rubric does not apply, 0 where there is a grade, and NaN for a failure."""
    marks = [each is NoGrade.NOT_APPLICABLE for each in grades]
    return np.where(marks, 1.0, _values(grades) * 0)


def _why_unpaired(old: Grade, new: Grade) -> NoGrade | None:
    order = (NoGrade.SYSTEM_FAILED, NoGrade.JUDGE_FAILED, NoGrade.NOT_APPLICABLE)
    return next((kind for kind in order if kind is old or kind is new), None)
