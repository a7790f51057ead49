"""How well two sets of labels agree, on the sample and on each resample."""

from collections.abc import Callable
from functools import cached_property
from typing import Literal

import numpy as np

from judgekit.core.types import Interval
from judgekit.stats.averages import Terms
from judgekit.stats.intervals import (
    Codes,
    Floats,
    small_sample_factor,
    too_few,
    unseen_distance,
    unseen_weight,
)
from judgekit.stats.resampling import DRAWS, Draws, Resampler, quantile_bins, ratio

Measurement = Literal["nominal", "ordinal", "interval"]
RankStatistic = Callable[[Floats, Floats, Floats], Draws]
"""Takes a table: the x and y of each distinct pair, sorted by x and then by y, and the counts, with
a line for each pair and a column for each resample."""

MAX_CLASSES = 1001
_MAX_CELLS = 400
_BINS = 20
# The least share of a graded scale by which an unseen pair is off. With less, a judge's rare
# blunders cost coverage; the whole scale would treble the width for a judge that makes none.
_BLUNDER = 2 / 3


class Agreement:
    """Pairs of labels, `x` and `y`, each pair on one of `rows`. An undefined measure is NaN.

    `rounded` is `x` on the levels of `y`, for the measures that ask whether two labels are the
    same. A pair counts as much as its amount, times its row's weight. `scale` holds the ends of the
    scale, if both sides share one.

    A measure that is a mean gives its `Terms`, and a coefficient gives its `Draws`.
    """

    def __init__(
        self,
        resampler: Resampler,
        level: Measurement,
        rows: Codes,
        x: Floats,
        y: Floats,
        *,
        rounded: Floats | None = None,
        amounts: Floats | None = None,
        scale: Interval | None = None,
    ) -> None:
        self._resampler = resampler
        self._level = level
        self._scale = scale
        self.rows = rows
        self._x = x
        self._y = y
        self._rounded = x if rounded is None else rounded
        self._amounts = np.ones(len(rows)) if amounts is None else amounts
        self._weights = self._amounts * resampler.weights[rows]

    @property
    def accuracy(self) -> Terms:
        return self._terms(self._rounded == self._y)

    @property
    def within_one(self) -> Terms:
        return self._terms((np.abs(self._x - self._y) <= 1 + 1e-9).astype(float))

    @property
    def mae(self) -> Terms:
        return self._terms(np.abs(self._x - self._y))

    @property
    def squared_error(self) -> Terms:
        return self._terms((self._x - self._y) ** 2)

    @property
    def leniency(self) -> Terms:
        """How much higher `x` is than `y`."""
        return self._terms(self._x - self._y)

    def precision(self, value: float) -> Terms:
        """Of the pairs where `x` is this value, the share where `y` is too."""
        return self.accuracy.within(self._rounded == value)

    def recall(self, value: float) -> Terms:
        return self.accuracy.within(self._y == value)

    @cached_property
    def kappa(self) -> Draws:
        chance = (self._margins[0] * self._margins[1]).sum(axis=0)
        return 1 - ratio(self._mismatches, 1 - chance)

    @cached_property
    def weighted_kappa(self) -> Draws:
        """Quadratic weights on the values themselves, so an unused level keeps its distance."""
        x_variance, y_variance, covariance, shift = self._moments
        return ratio(2 * covariance, x_variance + y_variance + shift**2)

    @property
    def alpha(self) -> Draws:
        if self._level == "ordinal":
            return self._ranked(_ordinal_alpha)
        if self._level == "nominal":
            pooled = (self._margins[0] + self._margins[1]) / 2
            observed = self._mismatches
            by_chance = 1 - (pooled**2).sum(axis=0)
        else:
            x_variance, y_variance, covariance, shift = self._moments
            observed = x_variance + y_variance - 2 * covariance + shift**2
            by_chance = x_variance + y_variance + shift**2 / 2
        return _alpha_from(observed, by_chance, 2 * self._total_weight)

    @property
    def pearson(self) -> Draws:
        x_variance, y_variance, covariance, _ = self._moments
        return ratio(covariance, np.sqrt(x_variance * y_variance))

    @property
    def spearman(self) -> Draws:
        return self._ranked(_spearman)

    @property
    def kendall(self) -> Draws:
        return self._ranked(_kendall)

    @property
    def auc(self) -> Draws:
        """Where `y` is 0 or 1, the chance that `x` puts a 1 above a 0. A tie counts as half."""
        return self._ranked(_auc)

    @cached_property
    def unseen_error(self) -> float:
        """How far `x` may be from `y` in a pair that the sample missed. It needs a `scale`."""
        assert self._scale
        levels = np.union1d(self._y, self._scale)
        typical = float(np.average(self._y, weights=self._weights))
        return max(unseen_distance(typical, self._scale), float(np.diff(levels).min()))

    def _terms(self, values: Floats) -> Terms:
        return Terms(self.rows, values.astype(np.float64), self._weights)

    @cached_property
    def _ends(self) -> tuple[Interval, Interval]:
        """For `x` and for `y`, the two labels that unseen pairs take."""
        if self._scale:
            return self._scale, self._scale
        if self._level == "nominal" and np.isin(self._rounded, self._y).any():
            classes, counts = np.unique([self._rounded, self._y], return_counts=True)
            order = classes[np.argsort(counts, kind="stable")]
            return (order[0], order[-1]), (order[0], order[-1])
        return (self._x.min(), self._x.max()), (self._y.min(), self._y.max())

    @cached_property
    def _pairs(self) -> tuple[Floats, Floats, Floats]:
        """`x`, `rounded` and `y`, and then two unseen pairs that disagree and two that agree."""
        (x_low, x_high), (y_low, y_high) = self._ends
        x, y = [x_high, x_low, x_low, x_high], [y_low, y_high, y_low, y_high]
        graded = list(x)
        if self._scale and self._level != "nominal":
            worst = float(np.abs(self._x - self._y).max())
            error = max(self.unseen_error, worst, _BLUNDER * (y_high - y_low))
            graded[:2] = min(y_low + error, y_high), max(y_high - error, y_low)
        return np.append(self._x, graded), np.append(self._rounded, x), np.append(self._y, y)

    @cached_property
    def _unseen(self) -> Floats:
        """The drawn weights of the unseen pairs. Errors and labels may each cluster in groups."""
        _, x, y = ((side[:-4] - side.min()) / (np.ptp(side) or 1) for side in self._pairs)
        groups = self._resampler.groups[self.rows]
        sizes = [unseen_weight(t - t.mean(), self._weights, groups) for t in (abs(x - y), y)]
        # The interval is stretched because its spread is estimated, which these pairs are not.
        design = groups, self._weights
        stretch = 1 if too_few(*design) else small_sample_factor(*design)
        return np.asarray(self._resampler.unseen * np.repeat(sizes, 2)[:, None] / stretch)

    def _total(self, terms: Floats) -> Draws:
        seen = self._resampler.total(self.rows, terms[:-4] * self._amounts)
        return np.asarray(seen + terms[-4:] @ self._unseen)

    def _totals(self, cells: Codes, size: int) -> Floats:
        totals = self._resampler.totals(self.rows, self._amounts, cells[:-4], size)
        for cell, drawn in zip(cells[-4:], self._unseen, strict=True):
            totals[cell] += drawn
        return totals

    @cached_property
    def _total_weight(self) -> Draws:
        return self._total(np.ones(len(self.rows) + 4))

    def _mean(self, terms: Floats) -> Draws:
        return ratio(self._total(terms), self._total_weight)

    @cached_property
    def _mismatches(self) -> Draws:
        _, rounded, y = self._pairs
        return self._mean((rounded != y).astype(np.float64))

    @cached_property
    def _moments(self) -> tuple[Draws, Draws, Draws, Draws]:
        """The variances, the covariance, and the mean of `x - y`."""
        x, _, y = self._pairs
        # In units of the range, so that "no variance" has one threshold.
        unit = float(np.ptp([x, y])) or 1.0
        x_range = np.ptp(x) / unit
        y_range = np.ptp(y) / unit
        shift = self._mean((x - y) / unit)
        x, y = ((side - side.mean()) / (np.ptp(side) or 1) for side in (x, y))
        x_mean, y_mean = self._mean(x), self._mean(y)
        x_variance, y_variance = self._mean(x * x) - x_mean**2, self._mean(y * y) - y_mean**2
        return (
            np.where(x_variance < 1e-13, 0, x_variance) * x_range**2,
            np.where(y_variance < 1e-13, 0, y_variance) * y_range**2,
            (self._mean(x * y) - x_mean * y_mean) * x_range * y_range,
            shift,
        )

    @cached_property
    def _margins(self) -> list[Floats]:
        _, rounded, y = self._pairs
        classes = np.union1d(rounded, y)
        if len(classes) > MAX_CLASSES:
            return [np.full((1, DRAWS), np.nan)] * 2
        totals = (self._totals(np.searchsorted(classes, s), len(classes)) for s in (rounded, y))
        return [ratio(total, self._total_weight) for total in totals]

    def _ranked(self, statistic: RankStatistic) -> Draws:
        draws = statistic(*self._resampled_table)
        x, y, cells = self._cells
        if len(x) <= _MAX_CELLS:
            return draws
        # The value is exact. Only the spread around it comes from the coarse table.
        counts = np.bincount(cells[:-4], self._weights, len(x))
        return np.asarray(draws - draws[0] + statistic(x, y, counts[:, None].astype(float))[0])

    @cached_property
    def _cells(self) -> tuple[Floats, Floats, Codes]:
        return _cells_of(self._pairs[0], self._pairs[2])

    @cached_property
    def _resampled_table(self) -> tuple[Floats, Floats, Floats]:
        x, y, cells = self._cells
        if len(x) > _MAX_CELLS:
            x, y, cells = _cells_of(_binned(self._pairs[0]), _binned(self._pairs[2]))
        return x, y, self._totals(cells, len(x))


def best_threshold(scores: Floats, passed: Floats, weights: Floats) -> float | None:
    """The score from which to pass a row, for the highest sum of the two classes' recalls.

    It lies between two of the scores, and is as short to write as it can be. None if no threshold
    does better than chance.

    >>> best_threshold(np.array([0.9, 0.6, 0.7]), np.array([1.0, 0, 0]), np.ones(3))
    0.8
    """
    distinct, index = np.unique(scores, return_inverse=True)
    passes, fails = (np.bincount(index, weights * side) for side in (passed, 1 - passed))
    if not (passes.any() and fails.any()):
        return None
    youden = (fails.cumsum() / fails.sum() - passes.cumsum() / passes.sum()).round(12)
    if youden.max() <= 0:
        return None
    low, high = distinct[youden.argmax() :][:2].tolist()
    middle = (low + high) / 2
    rounded = (round(middle, digits) for digits in range(16))
    return float(next((r for r in rounded if abs(r - middle) < (high - low) / 8), high))


def _binned(values: Floats) -> Floats:
    """Each value moved to the mean of its quantile bin. Equal values share a bin."""
    if len(np.unique(values)) <= _BINS:
        return values
    bins = quantile_bins(values, _BINS)
    return np.asarray((np.bincount(bins, values) / np.bincount(bins))[bins])


def _cells_of(x: Floats, y: Floats) -> tuple[Floats, Floats, Codes]:
    """The x and the y of each cell, and the cell of each pair."""
    xs, x_codes = np.unique(x, return_inverse=True)
    ys, y_codes = np.unique(y, return_inverse=True)
    cells, index = np.unique(x_codes * len(ys) + y_codes, return_inverse=True)
    return xs[cells // len(ys)], ys[cells % len(ys)], index


def _spearman(x: Floats, y: Floats, counts: Floats) -> Draws:
    shares = ratio(counts, counts.sum(axis=0))
    a, b = _centred_ranks(x, shares), _centred_ranks(y, shares)
    spreads = (shares * a * a).sum(axis=0) * (shares * b * b).sum(axis=0)
    return ratio((shares * a * b).sum(axis=0), np.sqrt(spreads))


def _kendall(x: Floats, y: Floats, counts: Floats) -> Draws:
    """Tau-b."""
    shares = ratio(counts, counts.sum(axis=0))
    x_ties, y_ties = ((_margin(side, shares)[0] ** 2).sum(axis=0) for side in (x, y))
    untied = 1 - x_ties - y_ties + (shares**2).sum(axis=0)
    discordant = 2 * _inversions(np.unique(y, return_inverse=True)[1], shares)
    x_free, y_free = (np.where(ties > 1 - 1e-11, 0, 1 - ties) for ties in (x_ties, y_ties))
    return ratio(untied - 2 * discordant, np.sqrt(x_free * y_free))


def _auc(x: Floats, y: Floats, counts: Floats) -> Draws:
    shares = ratio(counts, counts.sum(axis=0))
    passes, fails = shares[y == 1].sum(axis=0), shares[y == 0].sum(axis=0)
    return 0.5 + ratio((shares * _centred_ranks(x, shares))[y == 1].sum(axis=0), passes * fails)


def _ordinal_alpha(x: Floats, y: Floats, counts: Floats) -> Draws:
    """Alpha with the ordinal distance, which is the gap between ranks among all the ratings."""
    values = 2 * counts.sum(axis=0)
    shares = ratio(np.vstack([counts, counts]), values)
    ranks = _centred_ranks(np.concatenate([x, y]), shares)
    observed = 2 * (shares[: len(x)] * (ranks[: len(x)] - ranks[len(x) :]) ** 2).sum(axis=0)
    return _alpha_from(observed, 2 * (shares * ranks**2).sum(axis=0), values)


def _alpha_from(observed: Draws, by_chance: Draws, values: Draws) -> Draws:
    """Alpha. `by_chance` is the distance between two of `values` ratings, with replacement."""
    return 1 - ratio(observed, by_chance) * ratio(values - 1, values)


def _margin(values: Floats, shares: Floats) -> tuple[Floats, Codes]:
    order = np.argsort(values, kind="stable")
    distinct, starts = np.unique(values[order], return_index=True)
    return np.add.reduceat(shares[order], starts, axis=0), np.searchsorted(distinct, values)


def _centred_ranks(values: Floats, shares: Floats) -> Floats:
    margin, index = _margin(values, shares)
    ranks: Floats = (margin.cumsum(axis=0) - margin / 2 - 0.5)[index]
    return ranks


def _inversions(codes: Codes, shares: Floats) -> Draws:
    """The weight of pairs out of order. Each is counted at the highest bit where it differs."""
    total = np.zeros(shares.shape[1])
    for bit in reversed(range(int(codes.max()).bit_length())):
        # Codes that share their higher bits lie in one run, in their first order.
        prefix = codes >> (bit + 1)
        is_set = (codes >> bit & 1).astype(bool)
        starts = np.flatnonzero(np.diff(prefix, prepend=-1))
        high = shares * is_set[:, None]
        low = shares - high
        before = high.cumsum(axis=0) - high
        total += (low * before).sum(axis=0)
        total -= (np.add.reduceat(low, starts, axis=0) * before[starts]).sum(axis=0)
        order = np.concatenate([np.flatnonzero(~is_set), np.flatnonzero(is_set)])
        codes, shares = codes[order], shares[order]
    return total
