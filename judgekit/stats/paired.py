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
    totals, sizes = _changes(old, new, groups)
    n, count = int(sizes.sum()), len(sizes)
    if not n:
        return Figure(None, why="no row was scored on both sides")
    mean = float(totals.sum() / n)
    if count < 2:
        return Figure(mean, None, n, f"an interval needs two {'rows' if n < 2 else 'groups'}")
    span = bounds[1] - bounds[0]
    # One value for each group, whose plain standard error is the clustered one of the rows.
    effects = mean + (totals - mean * sizes) * count / n
    half = critical_value(level, count - 1) * float(effects.std(ddof=1)) / math.sqrt(count)
    step = _unseen_step(totals * count / n, span)
    changes, codes = _rows(old, new, groups)
    if count < n:
        half = max(half, clustered_margin(changes, np.ones(n), codes, level))
    collapse, rows = _collapse(old, new, bounds, groups)
    missed = z**2 / (rows + z**2)  # The share of rows that may be unlike any in the sample.
    below = max(half, _reach_below(effects, step, z), missed * (collapse + mean))
    above = max(half, _reach_below(-effects, step, z), missed * (collapse - mean))
    low, high = max(mean - below, -span), min(mean + above, span)
    if not low <= 0 <= high and (_sign_flip(totals) or 0) > 1 - level:
        low, high = min(low, 0), max(high, 0)
    return Figure(mean, (float(min(low, mean)), float(max(high, mean))), n)


def sign_flip_test(old: ArrayLike, new: ArrayLike, groups: Codes | None = None) -> float | None:
    """The exact two-sided p-value of no difference: McNemar's, for pass or fail.

    None if so many groups changed, by unlike amounts, that the t interval serves.

    >>> sign_flip_test([0, 0, 0, 1], [1, 1, 1, 1])
    0.25
    """
    return _sign_flip(_changes(old, new, groups)[0])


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
    totals, sizes = _changes(old, new, groups)
    n, count = int(sizes.sum()), len(sizes)
    if count < 2 or (gap := abs((mean := totals.sum() / n) + margin)) < _NOISE:
        return None
    variance = ((totals - mean * sizes) * count / n).var(ddof=1)
    step = _unseen_step(totals * count / n, bounds[1] - bounds[0])
    collapse, rows = _collapse(old, new, bounds, groups)
    step = max(step, collapse * count / rows)
    needed = max((Z + Z_POWER) ** 2 * variance / gap**2, Z**2 * step / gap, count + 1)
    if not margin:
        needed = max(needed, count * _FEWEST_CHANGES / np.count_nonzero(totals))
    return math.ceil(needed * n / count)


def _rows(old: ArrayLike, new: ArrayLike, groups: Codes | None) -> tuple[Floats, Codes]:
    """The change and the group of each pair that has both values."""
    changes = np.asarray(new, dtype=np.float64) - np.asarray(old, dtype=np.float64)
    known = ~np.isnan(changes)
    return changes[known], np.arange(known.sum()) if groups is None else np.asarray(groups)[known]


def _changes(old: ArrayLike, new: ArrayLike, groups: Codes | None) -> tuple[Floats, Floats]:
    """Each group's total change, and its number of pairs."""
    changes, codes = _rows(old, new, groups)
    sizes = np.bincount(codes).astype(np.float64)
    totals = np.bincount(codes, changes).astype(np.float64)[sizes > 0]
    return np.where(abs(totals) < _NOISE, 0.0, totals), sizes[sizes > 0]


def _collapse(
    old: ArrayLike, new: ArrayLike, bounds: Interval, groups: Codes | None
) -> tuple[float, float]:
    """How far an unseen row may move, and the number of independent chances to have seen one."""
    span, (changes, codes) = bounds[1] - bounds[0], _rows(old, new, groups)
    both = np.asarray(old, dtype=np.float64) + np.asarray(new, dtype=np.float64)
    weight = unseen_weight((changes - changes.mean()) / span, np.ones(len(codes)), codes)
    return unseen_distance(float(np.nanmean(both)) / 2, bounds), len(codes) / weight


def _unseen_step(changes: Floats, span: float) -> float:
    """How far a group that the sample missed may move: like those seen, plus one of full span."""
    return math.sqrt((float(changes @ changes) + span**2) / (np.count_nonzero(changes) + 1))


def _reach_below(values: Floats, step: float, z: float) -> float:
    """How far below their mean the score interval ends, allowing for unseen values of `-step`.

    The likeliest distribution with a lower mean weights each value by 1 / (value + shift). Its
    score statistic is n times the shifted values' arithmetic over harmonic mean, less n.
    """
    from scipy.optimize import brentq

    n, mean = len(values), float(values.mean())

    def excess(shift: float) -> float:
        return n * ((mean + shift) * float((1 / (values + shift)).mean()) - 1) - z**2

    shift = max(step, _NOISE * step - float(values.min()))
    if excess(shift) > 0:
        shift = brentq(excess, shift, shift + float(np.ptp(values)) * math.sqrt(n))
    return (mean + shift) * z**2 / (n + z**2)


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
