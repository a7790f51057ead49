"""The difference between two sets of grades for the same rows."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from judgekit.stats.intervals import Floats, group_codes, mean_interval
from judgekit.stats.paired import (
    Finding,
    paired_difference,
    rows_needed,
    sign_flip_test,
    verdict_of,
)
from judgekit.types import Figure, Interval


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
    ) -> None:
        self.old, self.new = np.array(old, dtype=np.float64), np.array(new, dtype=np.float64)
        self.bounds, self.margin, self.max_unscored = bounds, margin, max_unscored
        self.lower_is_better = lower_is_better
        self._groups = group_codes(groups)
        before, after = self._upright(self.old, self.new)
        self.gains: Floats = np.round(after - before, 9)
        """How much better each row became; NaN where it is unscored."""
        self._paired = ~np.isnan(self.gains)
        self.figure = paired_difference(self.old, self.new, bounds, self._groups)
        self.n, self.failed = len(self.old), len(self.old) - self.figure.n
        self.improved, self.worsened = int((self.gains > 0).sum()), int((self.gains < 0).sum())
        self.groups = len(np.unique(self._groups[self._paired]))

    @property
    def too_many_failed(self) -> bool:
        return self.failed > self.max_unscored * self.n + 1e-9

    @cached_property
    def scored_verdict(self) -> Finding:
        """The verdict if the unscored rows are like the others."""
        return self._verdict(self.old, self.new)

    @cached_property
    def verdict(self) -> Finding:
        """With too many rows unscored, a verdict stands only if they could not overturn it."""
        found = self.scored_verdict
        if found == "inconclusive" or not self.too_many_failed:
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
        if self.scored_verdict != "inconclusive":
            return None
        sides = self._upright(self.old, self.new)
        return rows_needed(*sides, self.bounds, self._groups, self.margin)

    @cached_property
    def exact_p(self) -> float | None:
        return sign_flip_test(self.old, self.new, self._groups)

    def mean(self, values: Floats) -> Figure:
        """One side's mean, over the rows that both sides scored."""
        return mean_interval(np.where(self._paired, values, np.nan), self.bounds, self._groups)

    def _verdict(self, old: Floats, new: Floats) -> Finding:
        gain = paired_difference(*self._upright(old, new), self.bounds, self._groups)
        return verdict_of(gain, self.margin)

    def _upright(self, old: Floats, new: Floats) -> tuple[Floats, Floats]:
        return (new, old) if self.lower_is_better else (old, new)

    def _extremes(self) -> list[tuple[Floats, Floats]]:
        low, high = self.bounds
        return [
            (np.nan_to_num(self.old, nan=before), np.nan_to_num(self.new, nan=after))
            for before, after in ((high, low), (low, high))
        ]
