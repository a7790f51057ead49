"""Does the new system beat the old one? The difference on the same rows, and its verdict."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from judgekit.core.types import Figure, Interval
from judgekit.stats.intervals import (
    Codes,
    Floats,
    Z,
    clustered_margin,
    critical_value,
    unseen_distance,
    unseen_weight,
)

Finding = Literal["better", "worse", "not worse", "inconclusive"]

Z_POWER = 0.8416212335729143  # For an 80% chance of a clear verdict.
_ENUMERABLE = 20
_FEWEST_CHANGES = 6  # Five changes, all one way, are a chance of 1 in 16.
_NOISE = 1e-9


def paired_difference(
    old: ArrayLike,
    new: ArrayLike,
    bounds: Interval,
    groups: Codes | None = None,
    *,
    level: float = 0.95,
) -> Figure:
    """The mean of `new - old`, for values within `bounds`. Pairs with None or NaN are left out.

    The interval is the paired t interval, clustered by `groups`. That one is too sure when few
    rows or groups changed, so each end is moved out to a score interval's (Tango's, for pass or
    fail) where that is wider, and to zero where an exact sign-flip test cannot rule zero out. It
    also allows for rare rows that collapse to the far end of the scale, as skewed grades do.

    >>> f"{paired_difference([1] * 20, [1] * 20, (0, 1)):.2f}"
    '0.00 [-0.16, 0.16]'
    """
    z = critical_value(level)
    changes = _Changes(old, new, groups)
    n = changes.n
    count = changes.count
    if not n:
        return Figure(None, why="no row was scored on both sides")
    mean = changes.mean
    if count < 2:
        return Figure(mean, None, n, f"an interval needs two {'rows' if n < 2 else 'groups'}")
    span = bounds[1] - bounds[0]
    deviations = changes.deviations()
    error = math.sqrt(deviations @ deviations / (count - 1) / count)
    half = critical_value(level, count - 1) * error
    if count < n:
        half = max(half, clustered_margin(changes.by_row, np.ones(n), changes.groups, level))
    step = changes.unseen_step(span)
    collapse, rows = changes.collapse(bounds)
    missed = z**2 / (rows + z**2)  # The share of rows that may be unlike any in the sample.
    below = _reach_below(mean, deviations, step, z, max(half, missed * (collapse + mean)))
    above = _reach_below(-mean, -deviations, step, z, max(half, missed * (collapse - mean)))
    low, high = max(mean - below, -span), min(mean + above, span)
    if not low <= 0 <= high and (_sign_flip(changes.totals) or 0) > 1 - level:
        low, high = min(low, 0), max(high, 0)
    return Figure(mean, (float(min(low, mean)), float(max(high, mean))), n)


def sign_flip_test(old: ArrayLike, new: ArrayLike, groups: Codes | None = None) -> float | None:
    """The exact two-sided p-value of no difference: McNemar's, for pass or fail.

    None if so many groups changed, by unlike amounts, that the t interval serves.

    >>> sign_flip_test([0, 0, 0, 1], [1, 1, 1, 1])
    0.25
    """
    return _sign_flip(_Changes(old, new, groups).totals)


def verdict_of(difference: Figure, margin: float = 0) -> Finding:
    """What the interval shows, where higher is better and a loss up to `margin` is tolerated."""
    if difference.ci is None:
        return "inconclusive"
    low, high = difference.ci
    if low > 0:
        return "better"
    if high < -margin:
        return "worse"
    return "not worse" if low > -margin else "inconclusive"


def rows_needed(
    old: ArrayLike, new: ArrayLike, bounds: Interval, groups: Codes | None = None, margin: float = 0
) -> int | None:
    """The rows, in all, for an 80% chance of a verdict if the true difference is the one seen.

    None if no number would do, because that difference is exactly `-margin`.
    """
    changes = _Changes(old, new, groups)
    count = changes.count
    gap = abs(changes.mean + margin)
    if count < 2 or gap < _NOISE:
        return None
    variance = changes.deviations().var(ddof=1)
    collapse, rows = changes.collapse(bounds)
    step = max(changes.unseen_step(bounds[1] - bounds[0]), collapse * count / rows)
    needed = max((Z + Z_POWER) ** 2 * variance / gap**2, Z**2 * step / gap, count + 1)
    if not margin:
        needed = max(needed, count * _FEWEST_CHANGES / np.count_nonzero(changes.totals))
    return math.ceil(needed * changes.n / count)


class _Changes:
    """`new - old` on the `n` rows that have both, and its total in each of their `count` groups."""

    def __init__(self, old: ArrayLike, new: ArrayLike, groups: Codes | None) -> None:
        before, after = np.asarray(old, dtype=np.float64), np.asarray(new, dtype=np.float64)
        changes = after - before
        known = ~np.isnan(changes)
        self._sum_of_grades = float((before + after)[known].sum())
        self.by_row = changes[known]
        self.n = len(self.by_row)
        self.groups = np.arange(self.n) if groups is None else np.asarray(groups)[known]
        sizes = np.bincount(self.groups)
        present = sizes > 0
        self._sizes = sizes[present]
        self.count = len(self._sizes)
        self.totals = np.asarray(np.bincount(self.groups, self.by_row)[present], np.float64)
        self.totals[abs(self.totals) < _NOISE] = 0
        self.mean = float(self.totals.sum()) / max(self.n, 1)

    def deviations(self) -> Floats:
        """One value for each group, whose plain standard error is the clustered one of the rows."""
        return (self.totals - self.mean * self._sizes) * (self.count / self.n)

    def unseen_step(self, span: float) -> float:
        """How far a group that the sample missed may move: like those seen, and one full span."""
        squares = float(self.totals @ self.totals) * (self.count / self.n) ** 2
        return math.sqrt((squares + span**2) / (np.count_nonzero(self.totals) + 1))

    def collapse(self, bounds: Interval) -> tuple[float, float]:
        """How far an unseen row may move, and the number of independent chances to see one."""
        distance = unseen_distance(self._sum_of_grades / (2 * self.n), bounds)
        if self.count == self.n:
            return distance, self.n
        residuals = (self.by_row - self.by_row.mean()) / (bounds[1] - bounds[0])
        return distance, self.n / unseen_weight(residuals, np.ones(self.n), self.groups)


def _reach_below(mean: float, deviations: Floats, step: float, z: float, at_least: float) -> float:
    """How far below the mean the score interval ends, allowing for unseen values of `-step`.

    The likeliest distribution with a lower mean weights each value by 1 / (deviation + shift). Its
    score statistic is n times the shifted deviations' arithmetic over harmonic mean, less n.
    """
    n = len(deviations)
    reach_per_shift = z**2 / (n + z**2)
    shift = max(mean + step, _NOISE * step - float(deviations.min()), at_least / reach_per_shift)
    for _ in range(50):  # Newton's method, which rises steadily to the root of a concave function.
        weights = 1 / (deviations + shift)
        harmonic = n / float(weights.sum())
        shortfall = shift * (1 - reach_per_shift) - harmonic
        if shortfall <= 1e-14 * shift:
            break
        slope = harmonic**2 * float(weights @ weights) / n
        shift += shortfall / (slope - 1 + reach_per_shift)
    return shift * reach_per_shift


def _sign_flip(totals: Floats) -> float | None:
    from scipy.special import bdtr

    changed = totals[totals != 0]
    if not len(changed):
        return 1.0
    if np.ptp(abs(changed)) < _NOISE:
        rarer = min((changed > 0).sum(), (changed < 0).sum())
        return min(1.0, 2 * float(bdtr(rarer, len(changed), 0.5)))
    if len(changed) > _ENUMERABLE:
        return None
    sums = np.zeros(1)
    for change in changed:
        sums = np.concatenate([sums + change, sums - change])
    return float((abs(sums) >= abs(changed.sum()) - _NOISE).mean())
