"""One set of bootstrap resamples, shared by every figure so that their differences are paired.

A statistic travels as its `Draws`: the value on the sample, and then on each resample.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import stdtrit

from judgekit.stats.intervals import RESAMPLES, Codes, Floats, Z, wilson
from judgekit.types import Figure, Interval

Draws = Floats
Mask = NDArray[np.bool_]

MAX_UNITS = 1000
UNBOUNDED = (-math.inf, math.inf)


def deal(groups: Codes, rng: np.random.Generator) -> Codes:
    """Number the groups from 0, dealing them at random into `MAX_UNITS` if there are more.

    Sums over the hands are as independent as the groups were, so resampling hands gives the same
    spread at a cost that does not grow with the data.
    """
    present, codes = np.unique(groups, return_inverse=True)
    return codes if len(present) <= MAX_UNITS else rng.permutation(len(present))[codes] % MAX_UNITS


def critical_value(groups: int) -> float:
    """Student's t for a 95% interval from this many independent groups."""
    return float(stdtrit(max(groups - 1, 1), 0.975))


def ratio(top: Floats, bottom: Floats) -> Floats:
    """A quotient that is NaN where nothing is left to divide by."""
    return top / np.where(bottom > 1e-11, bottom, np.nan)


def mean_of(draws: list[Draws], weights: list[float] | None = None) -> Draws:
    """The mean of those statistics that are defined on the sample."""
    stack = np.array(draws).reshape(len(draws), 1 + RESAMPLES)
    counted = ~np.isnan(stack) & ~np.isnan(stack[:, :1])
    shares = counted * np.array(weights or [1.0] * len(draws))[:, None]
    return ratio((np.nan_to_num(stack) * shares).sum(axis=0), shares.sum(axis=0))


class Resampler:
    """Resamples the groups of the `used` rows. A row counts as much as its weight."""

    def __init__(
        self, groups: Codes, weights: Floats, used: Mask, rng: np.random.Generator
    ) -> None:
        self.groups = groups
        self.weights = weights / weights[used].mean() if used.any() else weights
        self._unit = np.zeros(len(groups), np.intp)
        self._unit[used] = deal(groups[used], rng)
        units = int(self._unit.max(initial=0)) + 1
        self._drawn = np.ones((units, 1 + RESAMPLES))
        self._drawn[:, 1:] = rng.multinomial(units, np.full(units, 1 / units), RESAMPLES).T

    def total(self, rows: Codes, amounts: Floats) -> Draws:
        """The weighted sum of `amounts`, each of which belongs to one of `rows`."""
        sums = np.bincount(self._unit[rows], amounts * self.weights[rows], len(self._drawn))
        return sums.astype(np.float64) @ self._drawn

    def totals(self, rows: Codes, amounts: Floats, cells: Codes, size: int) -> Floats:
        """As `total`, for each of `size` cells: one line of draws for each."""
        entries = amounts * self.weights[rows], (cells, self._unit[rows])
        return np.asarray(csr_array(entries, shape=(size, len(self._drawn))) @ self._drawn)

    def mean(self, rows: Codes, amounts: Floats) -> Draws:
        return ratio(self.total(rows, amounts), self.total(rows, np.ones(len(rows))))

    def figure(self, draws: Draws, rows: Codes, why: str, bounds: Interval = UNBOUNDED) -> Figure:
        """A percentile interval, widened as Student's t widens the normal when groups are few.

        `rows` are the distinct rows behind it, and `why` explains a value that is undefined.
        """
        if math.isnan(draws[0]):
            return Figure(None, n=len(rows), why=why)
        draws = np.clip(draws.round(12) + 0.0, *bounds)
        value, groups = float(draws[0]), self._count(rows)
        if groups < 2:
            return Figure(value, None, len(rows), "an interval needs two or more groups")
        if np.isnan(draws).mean() > 0.5:
            return Figure(value, None, len(rows), "too few rows for an interval")
        stretch = critical_value(groups) / Z * math.sqrt(groups / (groups - 1))
        ends = value + stretch * (np.nanpercentile(draws[1:], [2.5, 97.5]) - value)
        low, high = map(float, np.clip(ends, *bounds))
        return Figure(value, (min(low, value), max(high, value)), len(rows))

    def share(self, draws: Draws, rows: Codes, why: str) -> Figure:
        """Wilson's interval, on as many independent rows as the resamples' spread implies.

        Percentiles would give twenty out of twenty no width at all.
        """
        if math.isnan(draws[0]):
            return Figure(None, n=len(rows), why=why)
        value, groups = min(max(round(float(draws[0]), 12), 0.0), 1.0), self._count(rows)
        variance, weights = float(np.nanvar(draws)), self.weights[rows]
        if variance < 1e-18:  # Nothing shows how alike a group's rows are: assume the worst.
            sizes = np.bincount(self.groups[rows], weights)
            return Figure(value, wilson(value, sizes.sum() ** 2 / (sizes @ sizes)), len(rows))
        n = min(value * (1 - value) / variance, len(rows))
        z = Z if groups == len(rows) else critical_value(groups)
        return Figure(value, wilson(value, max(n, 1), z), len(rows))

    def _count(self, rows: Codes) -> int:
        return int(np.count_nonzero(np.bincount(self.groups[rows])))
