"""The gates that `diff`, `run` and pytest share: on a difference, and on a mean."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal, NamedTuple, Self

import numpy as np

from judgekit.analysis.difference.difference import Difference
from judgekit.core.errors import UsageError, excerpt
from judgekit.core.options import FailOn
from judgekit.core.types import Figure, Interval
from judgekit.reports import counted
from judgekit.results.grades import SYSTEM_FAILED
from judgekit.stats.resampling import Mask

_FALSE_ALARMS = 0.05
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Threshold:
    """A floor, a ceiling or both, on a scale that runs between `bounds`."""

    least: float
    most: float
    bounds: Interval

    @classmethod
    def of(cls, name: str, bounds: Interval, at_least: float | None, at_most: float | None) -> Self:
        low, high = bounds
        limits: dict[str, object] = {"at_least": at_least, "at_most": at_most}
        for key, limit in limits.items():
            if not (limit is None or (isinstance(limit, Real) and low <= float(limit) <= high)):
                raise UsageError(
                    f"{key}={excerpt(limit)} is not on the scale of {name}, which runs from "
                    f"{low:g} to {high:g}. Change it, or the rubric."
                )
        least = low if at_least is None else at_least
        most = high if at_most is None else at_most
        if least > most:
            raise UsageError(f"No grade is at least {least:g} and at most {most:g}.")
        return cls(least, most, bounds)

    def met_by(self, value: float) -> bool:
        return bool(self.least - _ROUNDING <= value <= self.most + _ROUNDING)

    def is_perfection(self, mean: float) -> bool:
        """Whether it asks for an end of the scale on every row, and got it. No interval can."""
        return self.least == self.most and self.least in self.bounds and self.met_by(mean)

    def __str__(self) -> str:
        if self.most == self.bounds[1]:
            return f"at least {self.least:g}"
        if self.least == self.bounds[0]:
            return f"at most {self.most:g}"
        return f"from {self.least:g} to {self.most:g}"


def shortfalls(name: str, mean: Figure | None, threshold: Threshold, silent: int) -> Iterator[str]:
    """Why a mean does not pass. `silent` counts the rows in which there is nothing to grade."""
    if mean is None or mean.value is None:
        yield f"{name} should be {threshold}, and is not known for any row"
    elif silent > mean.n:
        yield f"in {silent:,} of {silent + mean.n:,} rows there is nothing for {name} to grade"
    elif not threshold.met_by(mean.value):
        yield f"{name} is {mean:.3f}, and should be {threshold}"


class Objection(NamedTuple):
    """One reason for a gate to fail."""

    kind: Literal["failed", "worse", "unscored", "inconclusive"]
    text: str


def gate_level(differences: Iterable[Difference]) -> float:
    """The level of the intervals that a gate on several metrics goes by.

    A gate asks only whether the new side lost, so all of its 5% of false alarms go to that end. A
    metric on which no row moved can raise none, and one that repeats another raises no more.
    """
    moved = {each.gains.tobytes() for each in differences if np.nan_to_num(each.gains).any()}
    return one_sided_level(max(len(moved), 1))


def one_sided_level(metrics: int) -> float:
    """The level at which the lower ends of so many intervals hold together at 95%."""
    return 1 - 2 * _FALSE_ALARMS / metrics


def objections(difference: Difference, fail_on: FailOn, level: float) -> Iterator[Objection]:
    """Why one metric does not pass, the gravest first."""
    if unanswered := int((difference.new.status == SYSTEM_FAILED).sum()):
        yield Objection("failed", f"the new system gave no answer in {counted(unanswered, 'row')}")
    if difference.says_less or not (difference.figure.n or difference.unknown):
        before, after = (share.value or 0 for share in difference.inapplicable)
        text = f"the share of rows with nothing to grade went from {before:.0%} to {after:.0%}"
        yield Objection("worse", text)
    elif loss := _loss(difference, level):
        yield loss
    elif _loses_every_one_of_few(difference, level):
        groups = counted(difference.scored_groups, "question or group", "questions or groups")
        yield Objection("worse", f"there is a loss in all {groups}, which are too few for a test")
    elif fail_on == "inconclusive" and not _rules_out_a_loss(difference, level):
        yield Objection("inconclusive", "the verdict is inconclusive")
    if fail_on == "regression" and (count := int(regressions(difference).sum())):
        yield Objection("worse", f"{counted(count, 'row')} got a worse grade, or none")
    if difference.too_many_unknown:
        yield Objection(
            "unscored",
            f"{difference.unknown:,} of {len(difference.groups):,} rows are unscored or missing, "
            f"and --max-unscored allows {difference.max_unscored * 100:g}%",
        )


def regressions(difference: Difference) -> Mask:
    """The rows that lost more than the margin. One that lost its grade counts as the worst."""
    new = difference.new.filled(difference.lost_its_grade, difference.worst_grade)
    at_worst = replace(difference, new=new)
    return (at_worst.question_gains < -difference.margin - _ROUNDING) & (at_worst.gains < 0)


def _loss(difference: Difference, level: float) -> Objection | None:
    """The objection to a loss beyond the margin that is more than chance, if there is one."""
    if difference.regraded or not _shows_a_loss(difference, level):
        return None
    if difference.greatest_gain(level) < -difference.margin:
        if difference.verdict == "worse":
            return Objection("worse", "the verdict is worse")
        return Objection(
            "worse",
            f"{counted(difference.worsened, 'row')} got worse and {difference.improved:,} better, "
            "which is a loss by the gate's one-sided test",
        )
    # The baseline's own crashes are no reason to hold up a system that has mended them.
    old = difference.old.filled(difference.old.status == SYSTEM_FAILED, difference.worst_grade)
    if not _shows_a_loss(replace(difference, old=old), level):
        return None
    return Objection(
        "unscored", "the scored rows show a loss, which only the unscored ones could overturn"
    )


def _loses_every_one_of_few(difference: Difference, level: float) -> bool:
    """With so few groups that no loss could be shown, a gate must still be able to fail."""
    count, known = difference.scored_groups, ~np.isnan(difference.gains)
    if difference.regraded or 0.5**count <= (1 - level) / 2:
        return False
    _, groups, sizes = np.unique(difference.groups[known], return_inverse=True, return_counts=True)
    means = np.bincount(groups, difference.gains[known]) / sizes
    return bool(count and (means < -difference.margin - _ROUNDING).all())


def _shows_a_loss(difference: Difference, level: float) -> bool:
    interval = difference.gain(level).ci
    return bool(interval and interval[1] < -difference.margin)


def _rules_out_a_loss(difference: Difference, level: float) -> bool:
    if difference.regraded:
        return False
    if difference.same_answers and not difference.changed:
        return True
    return difference.is_not_worse(level)
