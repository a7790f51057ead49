"""Intervals for a mean and for any other statistic, on rows that may be weighted or grouped."""

import math
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike, NDArray

from judgekit.core.types import Figure, Interval

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]

Z = 1.959963984540054
RESAMPLES = 1000
MIN_GROUPS = 5
"""The fewest independent rows or groups from which resampling gives an interval."""
_MIN_EFFECTIVE_GROUPS = 3
_MIN_BOOTSTRAP_GROUPS = 15  # More, because `bootstrap` cannot add unseen rows.
_RARE = ((2.5, 1.0), (4.5, 0.49), (10.5, 0.11))
"""Events are rare if their count and their rate are within any of these pairs of limits."""
_PRIOR_VARIATION, _PRIOR_EVENTS = 0.25, 1.5


def group_codes(groups: Iterable[Hashable]) -> Codes:
    """Number the groups from 0 in order of appearance. A row without one is its own group."""
    codes: dict[Hashable, int] = {}
    keys = (object() if group is None else group for group in groups)
    return np.fromiter((codes.setdefault(key, len(codes)) for key in keys), np.intp)


@lru_cache(maxsize=1024)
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
    values: ArrayLike,
    bounds: Interval,
    groups: Codes | None = None,
    *,
    weights: Floats | None = None,
    level: float = 0.95,
) -> Figure:
    """The mean of values that lie within `bounds`. None and NaN are left out.

    This is Wilson's interval extended to a scale. Each end is the furthest mean that the sample
    would not reject if unseen rows lay at that end of the scale, so ten perfect grades do not pass
    for certainty. With `groups` or `weights`, the rows count as the number of independent ones
    that would be as precise.
    """
    data = np.asarray(values, dtype=np.float64)
    known = ~np.isnan(data)
    if not known.any():
        return Figure(None, why="no row was scored")
    data = data[known]
    low, high = bounds
    shares = (data - low) / (high - low)
    n = float(len(data))
    weights = None if weights is None else weights[known]
    codes = np.arange(len(data)) if groups is None else groups[known]
    is_weighted = weights is not None and np.ptp(weights) > 1e-9 * weights[0]
    if is_weighted or np.bincount(codes).max() > 1:
        n = effective_rows(shares, np.ones(len(data)) if weights is None else weights, codes, level)
    mean = float(np.average(data, weights=weights))
    below = low + (high - low) * _lowest_mean(shares, weights, n, level)
    above = high - (high - low) * _lowest_mean(1 - shares, weights, n, level)
    return Figure(mean, (min(below, mean), max(above, mean)), len(data))


def _lowest_mean(shares: Floats, weights: Floats | None, n: float, level: float) -> float:
    mean = float(np.average(shares, weights=weights))
    square = float(np.average(shares**2, weights=weights))
    if mean <= 0 or square <= 0:
        return 0.0
    # Mixed with zeros, the sample has the variance of a pass or fail worth this much.
    worth = square / mean
    rate = min(mean / worth, 1)
    lowest = wilson(rate, n, critical_value(level))[0]
    if any(rate * n <= count and rate <= share for count, share in _RARE):
        # Beside a few rare events, Wilson's bound covers as little as 84% of the time. Brown, Cai
        # and DasGupta (2001) put the one-sided Poisson bound in its place.
        lowest = min(lowest, _poisson_bound(rate * n, level) / n)
    return worth * lowest


def _poisson_bound(count: float, level: float) -> float:
    """The lower bound on an expected count, by Byar's approximation, which needs no SciPy."""
    root = 1 - 1 / (9 * count) - NormalDist().inv_cdf(level) / (3 * math.sqrt(count))
    return count * max(root, 0) ** 3


def effective_rows(shares: Floats, weights: Floats, groups: Codes, level: float) -> float:
    """The number of independent, equally weighted rows that would be as precise as these."""
    weights = weights / weights.sum()
    residuals = shares - weights @ shares
    sizes = np.bincount(groups, weights).astype(np.float64)
    variance = float(weights @ residuals**2)
    worst = effective_count(sizes)
    if variance < 1e-18 or worst < 1 + 1e-9:  # Nothing shows how alike a group's rows are.
        return worst
    margin = clustered_margin(shares, weights, groups, level)
    z, t = critical_value(level), critical_value(level, int(np.count_nonzero(sizes)) - 1)
    n = min(
        variance * z**2 / max(margin**2, 1e-300),
        (z / t) ** 2 / unseen_weight(residuals, weights, groups),
    )
    # However few the groups, each is worth at least one row.
    plain = float((np.bincount(groups, weights * residuals) ** 2).sum())
    return max(n, min(worst, variance / max(plain, 1e-300)))


def effective_count(weights: Floats) -> float:
    """Kish's count: the number of equal weights that would be as precise as these.

    >>> effective_count(np.array([9.0, 1, 1, 1, 1, 1, 1, 1, 1, 1]))
    3.6
    """
    return float(weights.sum() ** 2 / (weights @ weights))


def intraclass_correlation(residuals: Floats, groups: Codes) -> float:
    """How alike a group's rows are, for values from 0 to 1: 1 until variation shows otherwise."""
    sizes = np.bincount(groups)
    variation = float(residuals @ residuals)
    neighbours = float(sizes @ sizes) / len(groups) - 1
    if not neighbours:
        return 0.0
    shared = (float((np.bincount(groups, residuals) ** 2).sum()) - variation) / neighbours
    # A few rare events that fall in different groups do not show that the next ones would.
    prior = _PRIOR_VARIATION + _PRIOR_EVENTS * float(residuals**2 @ residuals**2) / (variation or 1)
    return min((max(shared, 0) + prior) / (variation + prior), 1)


def unseen_weight(residuals: Floats, weights: Floats, groups: Codes) -> float:
    """The weight of a row that the sample missed: its own, or its group's if rows are alike."""
    sizes = np.bincount(groups, weights)
    total = float(weights.sum())
    alone, together = float(weights @ weights) / total, float(sizes @ sizes) / total
    return alone + intraclass_correlation(residuals, groups) * (together - alone)


def unseen_distance(typical: float, bounds: Interval) -> float:
    """How far apart two grades of one row may be, in a row that the sample missed.

    Grades that sit at one end of the scale can move by its whole span. Those in the middle get a
    third of it: in simulations that keeps the coverage, yet finds a small, steady gain.
    """
    span = bounds[1] - bounds[0]
    place = min(max((typical - bounds[0]) / span, 0), 1)
    return span * math.pow(max(place, 1 - place), 1.5)


def clustered_margin(values: Floats, weights: Floats, groups: Codes, level: float) -> float:
    """Half the width of the t interval for a mean over two or more groups.

    With equal groups this is the usual clustered interval. A large group pulls the mean towards
    itself and so hides its own residual, which Bell and McCaffrey's correction makes up for only in
    part. The margin is therefore at least what the spread between all the groups implies.
    """
    weights = weights / weights.sum()
    sums = np.array([np.bincount(groups, term) for term in (weights, weights * values, weights**2)])
    shares, totals, squares = sums[:, sums[0] > 0]
    count = len(shares)
    means = totals / shares
    sandwich = float(((shares * (means - totals.sum())) ** 2 / (1 - shares)).sum())
    margin = critical_value(level, count - 1) * math.sqrt(sandwich)
    noise = squares / shares**2  # The variance of a group's mean, for rows of variance 1.
    freedom = float(shares @ (1 - noise))
    if freedom < 1e-12:
        return margin
    deviations = means - means.sum() / count
    spread = float(deviations @ deviations) / (count - 1)
    mean_noise = float(noise.sum()) / count
    within = max(float(weights @ values**2 - shares @ means**2), 0) / freedom
    within = min(within, spread / mean_noise)
    between = np.maximum(spread * _variance_ratios(count - 1) - within * mean_noise, 0)
    errors = np.sqrt(between * (shares @ shares) + within * squares.sum())
    return max(margin, _mixture_margin(errors, level))


@lru_cache(maxsize=256)
def _variance_ratios(degrees: int) -> Floats:
    """Equally likely values of a true variance over its estimate."""
    from scipy.special import chdtri

    return np.asarray(degrees / chdtri(degrees, (np.arange(64) + 0.5) / 64))


def _mixture_margin(errors: Floats, level: float) -> float:
    """The margin for a normal error that is equally likely to have each of these sizes."""
    from scipy.special import ndtr

    least = float(errors.min())
    if least < 1e-12:
        return 0.0
    margin = critical_value(level) * least
    heights = 1 / (errors * len(errors) * math.sqrt(2 * math.pi))
    for _ in range(50):  # Newton's method, which rises steadily to the root of a concave function.
        z = margin / errors
        short = (1 + level) / 2 - float(ndtr(z).sum()) / len(z)
        if short < 1e-9:
            break
        margin += short / float(np.exp(-0.5 * z * z) @ heights)
    return margin


def too_few(groups: Codes, weights: Floats, fewest: int = MIN_GROUPS) -> str | None:
    """Why resampling these rows cannot give an interval, or None if it can."""
    sizes = np.bincount(groups, weights).astype(np.float64)
    count = int(np.count_nonzero(sizes))
    unit = "rows" if count == len(groups) else "groups"
    if count < fewest:
        return f"too few {unit} to tell (an interval needs {fewest})"
    if effective_count(sizes) < _MIN_EFFECTIVE_GROUPS:
        return f"too few {unit} to tell (one or two outweigh the rest)"
    return None


def small_sample_factor(groups: Codes, weights: Floats) -> float:
    """How much too narrow a bootstrap is: it takes the spread of a few groups as known."""
    count = effective_count(np.bincount(groups, weights).astype(np.float64))
    return critical_value(degrees=count - 1) / Z * math.sqrt((count + 1) / (count - 1))


def bootstrap(
    statistic: Callable[[Floats], float],
    groups: Codes,
    rng: np.random.Generator,
    resamples: int = RESAMPLES,
) -> Figure:
    """A statistic of row weights, with an interval from resampling `groups`.

    The percentiles are widened for skew and for few groups. Resampling knows nothing of values
    that the sample lacks, so `mean_interval` is the safer choice for a mean on a known scale.

    The statistic returns NaN where it is undefined, and such resamples are left out.
    """
    n = len(groups)
    ones = np.ones(len(groups))
    value = statistic(ones) if n else math.nan
    if math.isnan(value):
        return Figure(None, n=n, why="too few scored rows")
    present, codes = np.unique(groups, return_inverse=True)
    if why := too_few(codes, ones, _MIN_BOOTSTRAP_GROUPS):
        return Figure(value, None, n, why)
    count = len(present)
    drawn = (np.bincount(rng.integers(count, size=count), None, count) for _ in range(resamples))
    draws = np.array([statistic(times.astype(np.float64)[codes]) for times in drawn])
    if np.isnan(draws).mean() > 0.5 or np.nanstd(draws) <= 1e-12 * abs(value):
        return Figure(value, None, n, "too few rows differ to tell")
    low, high = np.nanpercentile(draws, [2.5, 97.5]) - value
    # Percentiles show about a third of the lean that skew calls for.
    lean = 2 * (low + high)
    factor = small_sample_factor(codes, ones)
    below, above = factor * min(low + min(lean, 0), 0), factor * max(high + max(lean, 0), 0)
    return Figure(value, (value + float(below), value + float(above)), n)
