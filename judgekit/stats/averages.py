"""Figures made from several means, with their intervals: their mean, difference or ratio."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from judgekit.core.types import Figure, Interval
from judgekit.stats.intervals import Codes, Floats, critical_value, mean_interval, wilson


class Terms(NamedTuple):
    """The terms of a weighted mean, each of which belongs to one of `rows`."""

    rows: Codes
    values: Floats
    weights: Floats

    @property
    def mean(self) -> float:
        return float(np.average(self.values, weights=self.weights))

    def within(self, chosen: NDArray[np.bool_]) -> "Terms":
        return Terms(self.rows[chosen], self.values[chosen], self.weights[chosen])


def mean_of_terms(
    parts: Sequence[Terms],
    bounds: Interval,
    groups: Codes,
    why_empty: str,
    weights: Sequence[float] | None = None,
) -> Figure:
    """The mean of the parts' means, where all measure one thing, as a judge's raters do.

    That is one weighted mean of the rows, in which a row counts once however many parts have it.
    """
    totals, sizes = np.zeros((2, len(groups)))
    for part, weight in zip(parts, weights or [1.0] * len(parts), strict=True):
        shares = part.weights * weight / (part.weights.sum() or 1)
        totals += np.bincount(part.rows, shares * part.values, len(groups))
        sizes += np.bincount(part.rows, shares, len(groups))
    rows = np.flatnonzero(sizes)
    if not len(rows):
        return Figure(None, why=why_empty)
    found = mean_interval(totals[rows] / sizes[rows], bounds, groups[rows], weights=sizes[rows])
    assert found.value is not None and found.ci is not None
    # Rounded, so that figures which are equal on paper tie.
    value, low, high = (round(number, 12) + 0.0 for number in (found.value, *found.ci))
    return Figure(value, (low, high), found.n)


def mean_of_means(
    figures: Sequence[Figure],
    columns: Sequence[ArrayLike],
    groups: Codes,
    weights: Sequence[float] | None = None,
) -> Figure:
    """The mean of figures, each the mean of a column that has NaN in the rows it does not cover.

    The figures' own intervals are combined by Zou and Donner's method of variance estimates
    recovery, with the correlation between two means taken from their groups' totals. Unlike a
    bootstrap, this does not take a few perfect grades for certainty.
    """
    if missing := [figure for figure in figures if figure.value is None]:
        return Figure(None, why=missing[0].why)
    data = np.array(columns, dtype=np.float64)
    known = ~np.isnan(data)
    weighting = np.array(weights or [1] * len(figures), dtype=np.float64)
    shares = weighting / weighting.sum()
    means = np.array([figure.value for figure in figures], dtype=np.float64)
    # Divided last, so that the mean of three 50s is exactly 50.
    mean = math.fsum(weighting * means) / math.fsum(weighting)
    n = int(known.any(axis=0).sum())
    if bare := [figure for figure in figures if figure.ci is None]:
        return Figure(mean, None, n, bare[0].why)

    totals = np.array([np.bincount(groups, row) for row in np.nan_to_num(data - means[:, None])])
    present = np.array([np.bincount(groups, row) > 0 for row in known], dtype=np.float64)
    lengths = np.linalg.norm(totals, axis=1)
    scale = np.outer(lengths, lengths)
    # A column that never varies says nothing of how it moves with another: assume the worst.
    worst = (present @ present.T > 0).astype(np.float64)
    varies = np.outer(lengths > 1e-9, lengths > 1e-9)
    correlation = np.divide(totals @ totals.T, scale, out=worst, where=varies).clip(0, 1)
    reaches = abs(np.array([figure.ci for figure in figures]).T - means) * shares
    below, above = (math.sqrt(reach @ correlation @ reach) for reach in reaches)
    return Figure(mean, (mean - below, mean + above), n)


def difference_of_means(first: Figure, second: Figure) -> Figure:
    """The first less the second, by Newcombe's method. If they rise together, it is too wide.

    >>> f"{difference_of_means(Figure(0.8, (0.5, 0.9), 9), Figure(0.3, (0.2, 0.7), 9)):.2f}"
    '0.50 [0.00, 0.64]'
    """
    if first.value is None or second.value is None or not (first.ci and second.ci):
        return Figure(None, why="one of the two sides has no rows")
    value = first.value - second.value
    below = math.hypot(first.value - first.ci[0], second.ci[1] - second.value)
    above = math.hypot(first.ci[1] - first.value, second.value - second.ci[0])
    return Figure(value, (value - below, value + above), first.n + second.n)


def ratio_interval(top: Floats, bottom: Floats, unseen: float = 0) -> Interval | None:
    """Fieller's interval for sum(top) / sum(bottom), over two or more independent totals from 0 up.

    It is widened on the side of the totals' skew. None if they are too few to bound the ratio.

    For a ratio that is usually a share, a few totals can miss rare ones that are unlike the rest.
    With `unseen`, the variance allows for one more whose ratio is off by that much, and the ends
    allow for as many with a ratio of 0, or of 1, as the sample could have missed.
    """
    count = len(top)
    size = float(bottom.mean())
    value = float(top.sum() / bottom.sum())
    t = critical_value(degrees=count - 1)
    spread = np.cov(top, bottom)
    spread[0, 0] += (unseen * size) ** 2 / (count - 1)
    (xx, xy), (_, yy) = spread * t**2 / count
    a, b, c = size**2 - yy, top.mean() * size - xy, top.mean() ** 2 - xx
    if a <= 0:
        return None
    below, above = (
        sign * ((b + sign * math.sqrt(max(b * b - a * c, 0))) / a - value) for sign in (-1, 1)
    )
    if np.allclose(top, value * bottom):
        least = value * wilson(0, count)[1]
        below, above = max(below, least), max(above, least)
    else:
        residuals = (top - value * bottom) / size
        # The first term of the Cornish-Fisher expansion of Student's statistic.
        lean = (2 * t**2 + 1) / (6 * count) * (residuals**3).sum() / (residuals**2).sum()
        below, above = below + max(-lean, 0), above + max(lean, 0)
    if unseen:
        missed = 1 - 0.05 ** (1 / count)
        below, above = max(below, missed * value), max(above, missed * (1 - value))
    elif value:
        # A count has a long tail, and a sample that lacks it looks both low and steady.
        above *= 1 + min(above / value, 1) / 2
    return max(0.0, value - float(below)), value + float(above)
