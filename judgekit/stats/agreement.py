"""How well two sets of labels agree, on the sample and on each resample."""

from collections.abc import Callable
from functools import cached_property
from typing import Literal

import numpy as np

from judgekit.stats.intervals import RESAMPLES, Codes, Floats
from judgekit.stats.resampling import Draws, Resampler, ratio

Measurement = Literal["nominal", "ordinal", "interval"]
RankStatistic = Callable[[Floats, Floats, Floats], Draws]
"""Takes a table: the x and y of each distinct pair, sorted by x and then by y, and the counts, with
a line for each pair and a column for each resample."""

MAX_CLASSES = 1001
_MAX_CELLS = 400
_BINS = 20


class Agreement:
    """Pairs of labels, `x` and `y`, each pair on one of `rows`. An undefined measure is NaN.

    `rounded` is `x` on the levels of `y`, for the measures that ask whether two labels are the
    same. A pair counts as much as its amount, times its row's weight.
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
    ) -> None:
        self._resampler, self._level = resampler, level
        self.rows, self._x, self._y = rows, x, y
        self._rounded = x if rounded is None else rounded
        self._amounts = np.ones(len(rows)) if amounts is None else amounts
        self._weight = resampler.total(rows, self._amounts)
        # Moments are taken in units of the range, so that "no variance" has one threshold.
        self._unit = float(np.ptp(np.concatenate([x, y]))) or 1.0

    @cached_property
    def accuracy(self) -> Draws:
        return self._mean(self._rounded == self._y)

    @property
    def within_one(self) -> Draws:
        return self._mean((np.abs(self._x - self._y) <= 1 + 1e-9).astype(float))

    @property
    def mae(self) -> Draws:
        return self._mean(np.abs(self._x - self._y))

    @property
    def rmse(self) -> Draws:
        return np.sqrt(self._squared_error) * self._unit

    @cached_property
    def leniency(self) -> Draws:
        """How much higher `x` is than `y`."""
        return self._mean(self._x - self._y)

    @cached_property
    def chance(self) -> Draws:
        """The accuracy of labels with these frequencies, paired at random."""
        return np.asarray((self._margins[0] * self._margins[1]).sum(axis=0))

    @property
    def kappa(self) -> Draws:
        return 1 - ratio(1 - self.accuracy, 1 - self.chance)

    @property
    def weighted_kappa(self) -> Draws:
        """Quadratic weights on the values themselves, so an unused level keeps its distance."""
        x_variance, y_variance, _ = self._moments
        by_chance = x_variance + y_variance + (self.leniency / self._unit) ** 2
        return 1 - ratio(self._squared_error, by_chance)

    @property
    def alpha(self) -> Draws:
        if self._level == "ordinal":
            return self._ranked(_ordinal_alpha)
        if self._level == "nominal":
            pooled = (self._margins[0] + self._margins[1]) / 2
            observed, by_chance = 1 - self.accuracy, 1 - (pooled**2).sum(axis=0)
        else:
            x_variance, y_variance, _ = self._moments
            observed = self._squared_error
            by_chance = x_variance + y_variance + (self.leniency / self._unit) ** 2 / 2
        return _alpha_from(observed, by_chance, 2 * self._weight)

    @property
    def pearson(self) -> Draws:
        x_variance, y_variance, covariance = self._moments
        return ratio(covariance, np.sqrt(x_variance * y_variance))

    @property
    def spearman(self) -> Draws:
        return self._ranked(_spearman)

    @property
    def kendall(self) -> Draws:
        return self._ranked(_kendall)

    def precision(self, value: float) -> Draws:
        """Of the pairs where `x` is this value, the share where `y` is too."""
        return ratio(self._hits(value), self._mean(self._rounded == value))

    def recall(self, value: float) -> Draws:
        return ratio(self._hits(value), self._mean(self._y == value))

    def _hits(self, value: float) -> Draws:
        return self._mean((self._rounded == value) & (self._y == value))

    def _mean(self, terms: Floats) -> Draws:
        return ratio(self._resampler.total(self.rows, terms * self._amounts), self._weight)

    @cached_property
    def _squared_error(self) -> Draws:
        return self._mean(((self._x - self._y) / self._unit) ** 2)

    @cached_property
    def _moments(self) -> tuple[Draws, Draws, Draws]:
        x, y = ((side - side.mean()) / (np.ptp(side) or 1) for side in (self._x, self._y))
        x_range, y_range = (float(np.ptp(side)) / self._unit for side in (self._x, self._y))
        x_mean, y_mean = self._mean(x), self._mean(y)
        x_variance, y_variance = self._mean(x * x) - x_mean**2, self._mean(y * y) - y_mean**2
        return (
            np.where(x_variance < 1e-13, 0, x_variance) * x_range**2,
            np.where(y_variance < 1e-13, 0, y_variance) * y_range**2,
            (self._mean(x * y) - x_mean * y_mean) * x_range * y_range,
        )

    @cached_property
    def _margins(self) -> list[Floats]:
        classes = np.union1d(self._rounded, self._y)
        if len(classes) > MAX_CLASSES:
            return [np.full((1, 1 + RESAMPLES), np.nan)] * 2
        sides = (np.searchsorted(classes, side) for side in (self._rounded, self._y))
        totals = (self._resampler.totals(self.rows, self._amounts, s, len(classes)) for s in sides)
        return [ratio(total, self._weight) for total in totals]

    def _ranked(self, statistic: RankStatistic) -> Draws:
        draws = statistic(*self._resampled_table)
        if len(self._cells[0]) <= _MAX_CELLS:
            return draws
        # The value is exact. Only the spread around it comes from the coarse table.
        x, y, cells = self._cells
        counts = np.bincount(cells, self._amounts * self._resampler.weights[self.rows])
        return np.asarray(draws - draws[0] + statistic(x, y, counts[:, None].astype(float))[0])

    @cached_property
    def _cells(self) -> tuple[Floats, Floats, Codes]:
        return _cells_of(self._x, self._y)

    @cached_property
    def _resampled_table(self) -> tuple[Floats, Floats, Floats]:
        x, y, cells = self._cells
        if len(x) > _MAX_CELLS:
            x, y, cells = _cells_of(_coarse(self._x), _coarse(self._y))
        return x, y, self._resampler.totals(self.rows, self._amounts, cells, len(x))


def _coarse(values: Floats) -> Floats:
    """Each value moved to the mean of its quantile bin. Equal values share a bin."""
    distinct, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) <= _BINS:
        return values
    bins = ((counts.cumsum() - counts / 2) * _BINS // len(values)).astype(np.intp)[index]
    return np.asarray((np.bincount(bins, values) / np.maximum(np.bincount(bins), 1))[bins])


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


def _ordinal_alpha(x: Floats, y: Floats, counts: Floats) -> Draws:
    """Krippendorff's ordinal distance is the gap between ranks among all the ratings."""
    values = 2 * counts.sum(axis=0)
    shares = ratio(np.vstack([counts, counts]), values)
    ranks = _centred_ranks(np.concatenate([x, y]), shares)
    observed = 2 * (shares[: len(x)] * (ranks[: len(x)] - ranks[len(x) :]) ** 2).sum(axis=0)
    return _alpha_from(observed, 2 * (shares * ranks**2).sum(axis=0), values)


def _alpha_from(observed: Draws, by_chance: Draws, values: Draws) -> Draws:
    """`by_chance` is the distance between two of the `values` ratings drawn with replacement."""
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
        prefix, is_set = codes >> (bit + 1), (codes >> bit & 1).astype(bool)
        starts = np.flatnonzero(np.diff(prefix, prepend=-1))
        high = shares * is_set[:, None]
        low, before = shares - high, high.cumsum(axis=0) - high
        total += (low * before).sum(axis=0)
        total -= (np.add.reduceat(low, starts, axis=0) * before[starts]).sum(axis=0)
        order = np.concatenate([np.flatnonzero(~is_set), np.flatnonzero(is_set)])
        codes, shares = codes[order], shares[order]
    return total
