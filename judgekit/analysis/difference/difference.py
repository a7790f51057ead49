"""The difference between two systems' grades on the same rows, and what may be said of it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from judgekit.core.types import Figure, Interval, Unscored
from judgekit.results import GradeColumn
from judgekit.results.grades import (
    GRADED,
    JUDGE_FAILED,
    MISSING,
    SYSTEM_FAILED,
    count_unscored,
    equal_weights,
)
from judgekit.rubrics import Direction
from judgekit.stats.corrected_gaps import PartlyLabelled, corrected_difference
from judgekit.stats.intervals import Codes, Floats, mean_interval
from judgekit.stats.paired import (
    Finding,
    paired_difference,
    rows_needed,
    sign_flip_test,
    verdict_of,
)
from judgekit.stats.resampling import Mask
from judgekit.stats.silence import rose_beyond_chance

Change = Finding | Literal["unchanged", "rose", "fell"]
"""A metric that states no direction rises or falls, and is never better or worse."""

_WORST_FIRST = ("worse", "inconclusive", "not worse", "better", "rose", "fell", "unchanged")
_WITHOUT_DIRECTION: dict[Change, Change] = {"better": "rose", "worse": "fell"}


def level_for(comparisons: int) -> float:
    """The level of each interval, for all of them to hold together at 95% (Bonferroni)."""
    return 1 - 0.05 / comparisons


def worst(verdicts: Iterable[Change]) -> Change:
    """The verdict that stands for several, so that one metric's gain never hides another's loss."""
    return min(verdicts, key=_WORST_FIRST.index)


def negated(figure: Figure) -> Figure:
    value = None if figure.value is None else 0 - figure.value
    return Figure(value, figure.ci and (0 - figure.ci[1], 0 - figure.ci[0]), figure.n, figure.why)


@dataclass(frozen=True, eq=False)
class Difference:
    """Figures are new less old, on the rows that both sides scored. Verdicts follow `better`.

    Rows fail or go missing for reasons that may depend on the answer. So one side is ahead only if
    it still is when its own unknown rows get the worst grade, and the other's failed ones the best.
    """

    old: GradeColumn
    new: GradeColumn
    groups: Codes
    questions: Codes | None = None
    """Which rows are repeats of one question, if any are."""
    margin: float = 0
    better: Direction = "higher"
    max_unscored: float = 0
    """The share of unknown rows that need not stand in the way of `not worse`."""
    level: float = 0.95
    labels: tuple[PartlyLabelled, PartlyLabelled] | None = None
    """With each side's labels, the figures and the verdict are those that people would give."""
    regraded: bool = False
    """Whether the judge or the rubric changed too, which could explain any difference."""
    same_answers: bool | None = None
    """None if the answers are not known."""

    @cached_property
    def by_judge(self) -> Figure:
        return self._figure(self.old, self.new, self.level)

    @cached_property
    def figure(self) -> Figure:
        return self._figure_at(self.level) if self.labels else self.by_judge

    def _figure_at(self, level: float) -> Figure:
        if self.labels:
            return corrected_difference(*self.labels, aligned=True, level=level)
        return self._figure(self.old, self.new, level)

    def gain(self, level: float) -> Figure:
        """The figure at any level, turned so that more is better."""
        return self._upright(self.figure if level == self.level else self._figure_at(level))

    def least_gain(self, level: float) -> float:
        """The lower end of the gain's interval, with the unknown rows against the new side."""
        return self._least_lead(self.new, self.old, self.gain(level), level)

    def greatest_gain(self, level: float) -> float:
        """The upper end of the gain's interval, with the unknown rows against the old side."""
        return -self._least_lead(self.old, self.new, negated(self.gain(level)), level)

    def _least_lead(
        self, leader: GradeColumn, other: GradeColumn, lead: Figure, level: float
    ) -> float:
        if lead.ci is None:
            return -np.inf
        if self.labels:
            # People's labels stand in for the judge's failures, but not for absent answers.
            absent = leader.unknown & (leader.status != JUDGE_FAILED)
            absent |= other.status == SYSTEM_FAILED
            share = absent.sum() / np.count_nonzero(other.status != MISSING)
            low, high = self.labels[0].bounds
            return float((1 - share) * lead.ci[0] - share * (high - low))
        if not (leader.unknown.any() or other.failed.any()):
            return lead.ci[0]
        behind = other.filled(other.failed, self.best_grade)
        ahead = leader.filled(leader.unknown, self.worst_grade)
        at_worst = self._upright(self._figure(behind, ahead, level))
        return min(lead.ci[0], at_worst.ci[0]) if at_worst.ci else -np.inf

    @property
    def worst_grade(self) -> float:
        return self.old.bounds[1] if self.better == "lower" else self.old.bounds[0]

    @property
    def best_grade(self) -> float:
        return self.old.bounds[0] if self.better == "lower" else self.old.bounds[1]

    @cached_property
    def scored_verdict(self) -> Finding:
        """The verdict if the unknown rows are like the others."""
        return verdict_of(self.gain(self.level), self.margin)

    @cached_property
    def verdict(self) -> Change:
        if self.regraded:
            return "inconclusive"
        if self.says_less:
            return "worse"
        found = self.despite_unknown_rows
        if found == "inconclusive" and not self.changed and self.same_answers is not False:
            return "unchanged"
        return _WITHOUT_DIRECTION.get(found, found) if self.better == "unstated" else found

    @cached_property
    def despite_unknown_rows(self) -> Finding:
        """The verdict that the unknown rows could not overturn."""
        found = self.scored_verdict
        if found == "worse":
            return found if self.greatest_gain(self.level) < -self.margin else "inconclusive"
        if found == "inconclusive" or (found == "better" and self.least_gain(self.level) > 0):
            return found
        return "not worse" if self.margin and self.is_not_worse(self.level) else "inconclusive"

    def is_not_worse(self, level: float) -> bool:
        """Whether a loss of more than the margin is ruled out."""
        if self.too_many_unknown:
            return self.least_gain(level) > -self.margin
        interval = self.gain(level).ci
        return bool(interval and interval[0] > -self.margin)

    @cached_property
    def gains(self) -> Floats:
        """How much better each row became; NaN where it lacks a grade on either side."""
        changes = np.round(self.new.values - self.old.values, 9)
        return -changes if self.better == "lower" else changes

    @cached_property
    def question_gains(self) -> Floats:
        """Each row's gain as the mean over its question's repeats, which pair in no real order."""
        if self.questions is None:
            return self.gains
        known = ~np.isnan(self.gains)
        totals = np.bincount(self.questions, np.nan_to_num(self.gains))
        counts = np.bincount(self.questions, known).clip(1)
        return np.where(known, np.round(totals / counts, 9)[self.questions], np.nan)

    @property
    def improved(self) -> int:
        return int((self.gains > 0).sum())

    @property
    def worsened(self) -> int:
        return int((self.gains < 0).sum())

    @property
    def changed(self) -> bool:
        """Whether any question has another grade, or has one on a single side."""
        if self.labels or self.figure.value is None:
            return True
        old, new = self.old.status, self.new.status
        if self.questions is not None and self.questions.max() + 1 < len(self.questions):
            old, new = np.sort(old), np.sort(new)  # Repeats pair in no real order.
        return not np.array_equal(old, new) or bool(np.nan_to_num(self.question_gains).any())

    @cached_property
    def _on_both_sides(self) -> Mask:
        return np.asarray((self.old.status != MISSING) & (self.new.status != MISSING))

    @property
    def n(self) -> int:
        """The rows that both sides have, scored or not."""
        return int(self._on_both_sides.sum())

    @cached_property
    def unscored(self) -> Unscored:
        """Why pairs lack a grade. Of a pair's two reasons, the system's failure comes first."""
        old, new = self.old.status[self._on_both_sides], self.new.status[self._on_both_sides]
        status = np.maximum(old, new)
        for failure in (JUDGE_FAILED, SYSTEM_FAILED):
            status[(old == failure) | (new == failure)] = failure
        return count_unscored(status)

    @property
    def unknown(self) -> int:
        """The rows that failed or are missing, on either side."""
        return int((self.old.unknown | self.new.unknown).sum())

    @property
    def too_many_unknown(self) -> bool:
        return self.unknown > self.max_unscored * len(self.groups) + 1e-9

    @property
    def scored_groups(self) -> int:
        return len(np.unique(self.groups[~np.isnan(self.gains)]))

    @property
    def lost_its_grade(self) -> Mask:
        """The rows that had a grade, and now have none."""
        return np.asarray((self.old.status == GRADED) & (self.new.status != GRADED))

    @cached_property
    def inapplicable(self) -> list[Figure]:
        """On each side, the share of rows in which the rubric found nothing to grade."""
        return [mean_interval(side.silence, (0, 1), self.groups) for side in (self.old, self.new)]

    @cached_property
    def says_less(self) -> bool:
        """Whether that share rose by more than chance. A mean of the rest would hide the loss."""
        return rose_beyond_chance(self.old.silence, self.new.silence, self.groups)

    @property
    def possible(self) -> Interval:
        """Where the difference over all the rows lies, whatever the unknown ones deserve."""
        low, high = self.old.bounds
        ends = []
        for before, after in ((high, low), (low, high)):
            old = self.old.filled(self.old.unknown, before)
            changes = self.new.filled(self.new.unknown, after).values - old.values
            ends.append(after - before if np.isnan(changes).all() else float(np.nanmean(changes)))
        return ends[0], ends[1]

    @cached_property
    def rows_needed(self) -> int | None:
        if self.scored_verdict != "inconclusive" or self.labels:
            return None
        old, new = (self.new, self.old) if self.better == "lower" else (self.old, self.new)
        return rows_needed(old.values, new.values, old.bounds, self.groups, self.margin)

    @cached_property
    def exact_p(self) -> float | None:
        if self.labels:
            return None
        return sign_flip_test(self.old.values, self.new.values, self.groups)

    @cached_property
    def means(self) -> list[Figure]:
        """The old and the new mean, over the rows that both sides scored."""
        if self.labels:
            return [side.mean for side in self.labels]
        paired = np.flatnonzero(~np.isnan(self.gains))
        return [side.take(paired).mean(self.groups[paired]) for side in (self.old, self.new)]

    def what_would_settle(self) -> str:
        """What an inconclusive difference lacks, as a sentence."""
        if self.regraded:
            return "The two sides were graded differently: grade both in the same way."
        if self.scored_verdict != "inconclusive":
            return (
                "The rows that are unscored or missing could overturn what the others show: "
                "answer and grade them again."
            )
        if self.figure.ci is None:
            return f"It takes more data: {self.figure.why}."
        if self.labels:
            return "Label more rows, and the same ones on both sides."
        if self.rows_needed is None:
            return "No number of rows would settle exactly this difference: allow a larger margin."
        advice = (
            f"If the true difference is the one seen, about {self.rows_needed:,} rows in all "
            "would settle it four times in five."
        )
        if self.scored_groups < self.figure.n:
            return f"{advice} Add new questions or conversations, and not more repeats."
        return advice

    def _upright(self, figure: Figure) -> Figure:
        return negated(figure) if self.better == "lower" else figure

    def _figure(self, old: GradeColumn, new: GradeColumn, level: float) -> Figure:
        if old.strata is None or new.strata is None:
            return paired_difference(old.values, new.values, old.bounds, self.groups, level=level)
        # A mean of means is a weighted mean of the rows, on a scale that the weights stretch.
        strata = np.where(old.strata < 0, new.strata, old.strata)
        weights = equal_weights(strata, new.values - old.values)
        low, high = old.bounds
        before, after = (low + (side.values - low) * weights for side in (old, new))
        bounds = low, low + (high - low) * float(weights.max())
        found = paired_difference(before, after, bounds, self.groups, level=level)
        if found.ci is None:
            return found
        return replace(found, ci=(max(found.ci[0], low - high), min(found.ci[1], high - low)))
