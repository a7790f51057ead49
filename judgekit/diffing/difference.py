"""The difference between two sets of grades for the same rows."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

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
from judgekit.types import Figure, Interval

_WORST_FIRST: tuple[Finding, ...] = ("worse", "inconclusive", "not worse", "better")


def level_for(comparisons: int) -> float:
    """The level of each interval, for all of them to hold together at 95% (Bonferroni)."""
    return 1 - 0.05 / comparisons


def worst(verdicts: Iterable[Finding]) -> Finding:
    """One metric's gain never hides another's loss."""
    return min(verdicts, key=_WORST_FIRST.index)


class Difference:
    """Figures are new less old. Verdicts follow `lower_is_better`.

    `max_unscored` is the share of rows that may lack a grade on either side.
    """

    def __init__(
        self,
        old: Sequence[float | None],
        new: Sequence[float | None],
        bounds: Interval,
        groups: Sequence[str | None],
        *,
        margin: float = 0,
        lower_is_better: bool = False,
        max_unscored: float = 0,
        level: float = 0.95,
    ) -> None:
        self.old, self.new = np.array(old, dtype=np.float64), np.array(new, dtype=np.float64)
        self.bounds, self.margin, self.max_unscored = bounds, margin, max_unscored
        self.lower_is_better, self.level = lower_is_better, level
        self._groups = group_codes(groups)
        before, after = self._upright(self.old, self.new)
        self.gains: Floats = np.round(after - before, 9)
        """How much better each row became; NaN where it is unscored."""
        self._paired = ~np.isnan(self.gains)
        self.figure = paired_difference(self.old, self.new, bounds, self._groups, level=level)
        self.n, self.failed = len(self.old), len(self.old) - self.figure.n
        self.improved, self.worsened = int((self.gains > 0).sum()), int((self.gains < 0).sum())
        self.groups = len(np.unique(self._groups[self._paired]))
        self.by_judge = self.figure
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
    def scored_verdict(self) -> Finding:
        """The verdict if the unscored rows are like the others."""
        if not self.labelled:
            return self._verdict(self.old, self.new)
        sides = self.labelled[:: -1 if self.lower_is_better else 1]
        return verdict_of(corrected_difference(*sides, aligned=True, level=self.level), self.margin)

    @cached_property
    def verdict(self) -> Finding:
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
        low, high = (float((new - old).mean()) for old, new in self._extremes())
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
        return [
            (np.nan_to_num(self.old, nan=before), np.nan_to_num(self.new, nan=after))
            for before, after in ((high, low), (low, high))
        ]
