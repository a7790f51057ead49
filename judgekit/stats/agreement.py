"""How well two sets of labels agree, on the sample and on each resample."""

from functools import cached_property
from typing import Literal

import numpy as np

from judgekit.stats import ranks
from judgekit.stats.intervals import RESAMPLES, Codes, Floats
from judgekit.stats.resampling import Draws, Resampler, ratio

Measurement = Literal["nominal", "ordinal", "interval"]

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
            return self._ranked(ranks.ordinal_alpha)
        if self._level == "nominal":
            pooled = (self._margins[0] + self._margins[1]) / 2
            observed, by_chance = 1 - self.accuracy, 1 - (pooled**2).sum(axis=0)
        else:
            x_variance, y_variance, _ = self._moments
            observed = self._squared_error
            by_chance = x_variance + y_variance + (self.leniency / self._unit) ** 2 / 2
        return ranks.alpha_from(observed, by_chance, 2 * self._weight)

    @property
    def pearson(self) -> Draws:
        x_variance, y_variance, covariance = self._moments
        return ratio(covariance, np.sqrt(x_variance * y_variance))

    @property
    def spearman(self) -> Draws:
        return self._ranked(ranks.spearman)

    @property
    def kendall(self) -> Draws:
        return self._ranked(ranks.kendall)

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

    def _ranked(self, statistic: ranks.RankStatistic) -> Draws:
        draws = statistic(*self._resampled_table)
        if len(self._cells[0]) <= _MAX_CELLS:
            return draws
        # The value is exact. Only the spread around it comes from the coarse table.
        x, y, cells = self._cells
        counts = np.bincount(cells, self._amounts * self._resampler.weights[self.rows])
        return np.asarray(draws - draws[0] + statistic(x, y, counts[:, None].astype(float))[0])

    @cached_property
    def _cells(self) -> tuple[Floats, Floats, Codes]:
        return ranks.cells_of(self._x, self._y)

    @cached_property
    def _resampled_table(self) -> tuple[Floats, Floats, Floats]:
        x, y, cells = self._cells
        if len(x) > _MAX_CELLS:
            x, y, cells = ranks.cells_of(_coarse(self._x), _coarse(self._y))
        return x, y, self._resampler.totals(self.rows, self._amounts, cells, len(x))


def _coarse(values: Floats) -> Floats:
    """Each value moved to the mean of its quantile bin. Equal values share a bin."""
    distinct, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) <= _BINS:
        return values
    bins = ((counts.cumsum() - counts / 2) * _BINS // len(values)).astype(np.intp)[index]
    return np.asarray((np.bincount(bins, values) / np.maximum(np.bincount(bins), 1))[bins])
