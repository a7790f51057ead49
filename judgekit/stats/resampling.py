"""A Bayesian bootstrap whose draws every figure shares, so that their differences are paired.

A statistic travels as its `Draws`: the value on the sample, and then on each resample twice over.
Resampling cannot draw a kind of row that the sample lacks, such as a rare failure, so a statistic
adds unseen rows: ones that lower it in the first copy of the resamples, and raise it in the second.
"""

import math

import numpy as np
from numpy.typing import NDArray

from judgekit.core.types import Figure, Interval
from judgekit.stats.intervals import RESAMPLES, Codes, Floats, small_sample_factor, too_few

Draws = Floats
Mask = NDArray[np.bool_]

MAX_UNITS = 1000
DRAWS = 1 + 2 * RESAMPLES
_LOWERED, _RAISED = slice(1, 1 + RESAMPLES), slice(1 + RESAMPLES, DRAWS)
_UNSEEN_ROW = 0.5  # Jeffreys' prior.
# The share of a resample's noise that goes into picking the best. More costs a true leader some of
# its lead, and less makes the result too noisy for its interval.
_PICKING_NOISE = 0.75


def deal(groups: Codes, rng: np.random.Generator) -> Codes:
    """Number the groups from 0, merging them at random into `MAX_UNITS` if there are more.

    The merged units are as independent as the groups were, so resampling them gives the same
    spread at a cost that does not grow with the data.
    """
    present, codes = np.unique(groups, return_inverse=True)
    return codes if len(present) <= MAX_UNITS else rng.permutation(len(present))[codes] % MAX_UNITS


def ratio(top: Floats, bottom: Floats) -> Floats:
    """A quotient that is NaN where nothing is left to divide by."""
    return top / np.where(bottom > 1e-11, bottom, np.nan)


def quantile_bins(values: Floats, most: int) -> Codes:
    """Number the distinct values in order, or runs of them if there are more than `most`."""
    distinct, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) <= most:
        return index
    bins = (counts.cumsum() - counts / 2) * most // len(values)
    return np.unique(bins, return_inverse=True)[1][index]


def mean_of(draws: list[Draws], weights: list[float] | None = None) -> Draws:
    """The mean of those statistics that are defined on the sample."""
    stack = np.array(draws).reshape(len(draws), DRAWS)
    counted = ~np.isnan(stack) & ~np.isnan(stack[:, :1])
    shares = counted * np.array(weights or [1.0] * len(draws))[:, None]
    return ratio((np.nan_to_num(stack) * shares).sum(axis=0), shares.sum(axis=0))


def difference_of(first: Draws, second: Draws) -> Draws:
    """The first less the second. An unseen row may count against either one and for the other."""
    return np.asarray(first - np.concatenate([second[:1], second[_RAISED], second[_LOWERED]]))


class Resampler:
    """Resamples the groups of the `used` rows. A row counts as much as its weight."""

    def __init__(
        self, groups: Codes, weights: Floats, used: Mask, rng: np.random.Generator
    ) -> None:
        self.groups = groups
        self.weights = weights / weights[used].mean() if used.any() else weights
        self._unit = np.zeros(len(groups), np.intp)
        self._unit[used] = deal(groups[used], rng)
        self._drawn = np.ones((int(self._unit.max(initial=0)) + 1, 1 + RESAMPLES))
        self._drawn[:, 1:] = rng.standard_exponential((len(self._drawn), RESAMPLES))
        self.unseen = np.zeros((4, DRAWS))
        """The drawn weights of four unseen rows: two that lower a statistic, two that raise it."""
        halves = rng.standard_gamma(_UNSEEN_ROW, (2, RESAMPLES))
        self.unseen[:2, _LOWERED] = self.unseen[2:, _RAISED] = halves

    def total(self, rows: Codes, amounts: Floats) -> Draws:
        """The weighted sum of `amounts`, each of which belongs to one of `rows`."""
        sums = np.bincount(self._unit[rows], amounts * self.weights[rows], len(self._drawn))
        return _both_copies(sums.astype(np.float64) @ self._drawn)

    def totals(self, rows: Codes, amounts: Floats, cells: Codes, size: int) -> Floats:
        """As `total`, for each of `size` cells: one line of draws for each."""
        units = len(self._drawn)
        places = cells * units + self._unit[rows]
        sums = np.bincount(places, amounts * self.weights[rows], size * units)
        return _both_copies(sums.reshape(size, units) @ self._drawn)

    def figure(self, draws: Draws, rows: Codes, why: str, bounds: Interval) -> Figure:
        """A percentile interval, widened as Student's t widens the normal when groups are few.

        `rows` are the distinct rows behind it, and `why` explains a value that is undefined.
        """
        if math.isnan(draws[0]):
            return Figure(None, n=len(rows), why=why)
        draws = np.clip(draws.round(12) + 0.0, *bounds)
        value = float(draws[0])
        design = (self.groups[rows], self.weights[rows])
        if reason := too_few(*design):
            return Figure(value, None, len(rows), reason)
        copies = [copy[~np.isnan(copy)] for copy in (draws[_LOWERED], draws[_RAISED])]
        if min(map(len, copies)) < RESAMPLES / 2:
            return Figure(value, None, len(rows), "too few rows differ to tell")
        percentiles = np.array([np.sort(c)[[len(c) // 40, -1 - len(c) // 40]] for c in copies])
        ends = np.clip(value + small_sample_factor(*design) * (percentiles - value), *bounds)
        low, high = float(ends.min()), float(ends.max())
        return Figure(value, (min(low, value), max(high, value)), len(rows))

    def luck_of_best(self, coefficients: list[Draws], rows: Codes) -> float:
        """How much the highest of some coefficients on these rows owes to being the highest.

        Each resample picks a winner with its noise added, and measures that winner with its noise
        taken away. The two are independent, as the halves of a split sample are, so the measure
        owes nothing to the pick (data fission). A coefficient that wins every time has no luck,
        and neither has one whose only rivals are its copies.
        """
        # A coefficient varies less near 1, so a lucky one looks steady. The arcsine evens that out.
        angles = np.arcsin(np.clip(coefficients, -1, 1))
        observed = angles[:, :1]
        noise = np.nan_to_num((angles[:, _LOWERED] + angles[:, _RAISED]) / 2 - observed)
        noise -= noise.mean(axis=1, keepdims=True)
        stretch = small_sample_factor(self.groups[rows], self.weights[rows])
        noise *= stretch
        share = _PICKING_NOISE * stretch  # Few groups need the steadier result.
        winners = (observed + noise * share).argmax(axis=0)
        held_out = (observed - noise / share)[winners, np.arange(RESAMPLES)]
        return max(math.sin(observed.max()) - math.sin(held_out.mean()), 0.0)


def _both_copies(draws: Floats) -> Draws:
    return np.concatenate([draws, draws[..., 1:]], axis=-1)
