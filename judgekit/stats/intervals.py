"""Means with 95% intervals, and a bootstrap for everything else."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike, NDArray

from judgekit.types import Figure, Interval

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]

Z = 1.959963984540054
RESAMPLES = 1000


def group_codes(groups: Iterable[Hashable]) -> Codes:
    """Number the groups from 0 in order of appearance. A row without one is its own group."""
    codes: dict[Hashable, int] = {}
    keys = (object() if group is None else group for group in groups)
    return np.fromiter((codes.setdefault(key, len(codes)) for key in keys), np.intp)


def critical_value(level: float = 0.95, degrees: float = math.inf) -> float:
    """The standard errors on each side of an interval: Student's t, or else the normal's."""
    if not 0 < level < 1:
        raise ValueError(f"A confidence level lies between 0 and 1, such as 0.95, not {level}.")
    if math.isinf(degrees):
        return Z if level == 0.95 else NormalDist().inv_cdf((1 + level) / 2)
    from scipy.special import stdtrit

    return float(stdtrit(degrees, (1 + level) / 2))


def wilson(rate: float, n: float, z: float = Z) -> Interval:
    """Wilson's score interval for a share.

    >>> [round(end, 4) for end in wilson(0.8, 10)]
    [0.4902, 0.9433]
    """
    centre = rate + z * z / (2 * n)
    half = z * math.sqrt(max(rate * (1 - rate), 0) / n + z * z / (4 * n * n))
    low, high = ((centre + sign * half) / (1 + z * z / n) for sign in (-1, 1))
    return max(0.0, min(low, rate)), min(1.0, max(high, rate))


def mean_interval(
    values: ArrayLike, bounds: Interval, groups: Codes | None = None, *, level: float = 0.95
) -> Figure:
    """The mean of values that lie within `bounds`. None and NaN are left out.

    This is Wilson's interval extended to a scale, and exactly Wilson's for pass or fail. Each end
    is the furthest mean that the sample would not reject if unseen rows lay at that end of the
    scale, so ten perfect grades do not pass for certainty. With `groups`, the row count shrinks
    by the design effect, and Student's t on the number of groups replaces the normal.
    """
    data = np.asarray(values, dtype=np.float64)
    known = ~np.isnan(data)
    if not known.any():
        return Figure(None, why="no row was scored")
    low, high = bounds
    mean = float(data[known].mean())
    shares = (data[known] - low) / (high - low)
    n, degrees = len(shares) + 0.0, math.inf
    if groups is not None:
        n, degrees = _effective_size(shares, groups[known])
    z = critical_value(level, degrees)
    below = low + (high - low) * _lowest_mean(shares, n, z)
    above = high - (high - low) * _lowest_mean(1 - shares, n, z)
    return Figure(mean, (min(below, mean), max(above, mean)), len(shares))


def _lowest_mean(shares: Floats, n: float, z: float) -> float:
    mean = float(shares.mean())
    if mean <= 0:
        return 0.0
    # Mixed with zeros, the sample has the variance of a pass or fail worth this much.
    worth = float((shares**2).mean()) / mean
    return worth * wilson(min(mean / worth, 1), n, z)[0]


def _effective_size(shares: Floats, groups: Codes) -> tuple[float, float]:
    count = int(np.count_nonzero(np.bincount(groups)))
    if count in (1, len(shares)):
        return count, math.inf
    residuals = shares - shares.mean()
    independent = float(residuals @ residuals)
    if independent < 1e-18:  # Nothing shows how alike a group's rows are: assume the worst.
        return count, math.inf
    clustered = float((np.bincount(groups, residuals) ** 2).sum()) * count / (count - 1)
    return len(shares) / max(clustered / independent, 1), count - 1


def resampled_weights(
    groups: Codes, rng: np.random.Generator, resamples: int = RESAMPLES
) -> Iterator[Floats]:
    """For each resample of whole groups, the number of times that each row was drawn."""
    present, codes = np.unique(groups, return_inverse=True)
    for _ in range(resamples):
        drawn = np.bincount(rng.integers(len(present), size=len(present)), minlength=len(present))
        yield drawn.astype(np.float64)[codes]


def bootstrap(
    statistic: Callable[[Floats], float],
    groups: Codes,
    rng: np.random.Generator,
    resamples: int = RESAMPLES,
) -> Figure:
    """A statistic of row weights, with a percentile interval from resampling `groups`.

    The statistic returns NaN where it is undefined, and such resamples are left out. There is no
    interval when most are, or when there is only one group.
    """
    value = statistic(np.ones(len(groups))) if len(groups) else math.nan
    if math.isnan(value):
        return Figure(None, n=len(groups), why="too few scored rows")
    if len(np.unique(groups)) < 2:
        return Figure(value, None, len(groups), "an interval needs two or more groups")
    draws = np.array([statistic(weights) for weights in resampled_weights(groups, rng, resamples)])
    if np.isnan(draws).mean() > 0.5:
        return Figure(value, None, len(groups), "too few rows for an interval")
    low, high = np.nanpercentile(draws, [2.5, 97.5])
    return Figure(value, (min(float(low), value), max(float(high), value)), len(groups))
