"""The mean that people would give, from a judge's grades of every row and labels on some.

Rows are split into strata by the judge's grade. Every row tells how large each stratum is, and the
labelled ones tell what it is worth. The interval is a Bayesian bootstrap of groups, with a fraction
of an unseen row at each end of the scale: the normal interval of prediction-powered inference
collapses when the labelled rows happen to hold none of a rare kind of error.
"""

import math

import numpy as np

from judgekit.core.types import Figure, Interval
from judgekit.stats.intervals import (
    Codes,
    Floats,
    Z,
    critical_value,
    effective_count,
    intraclass_correlation,
    mean_interval,
)
from judgekit.stats.resampling import deal, quantile_bins, ratio

_LABELS_PER_STRATUM = 10
_MAX_STRATA = 20
# Jeffreys' prior gives each of two strata half a row at each end. Leaning it towards the end of the
# interval that is being sought removes the dips in its coverage.
_TOWARDS, _AWAY = 0.6, 0.3


def labelled_mean(
    labels: Floats, bounds: Interval, groups: Codes, weights: Floats, rng: np.random.Generator
) -> Figure:
    """The mean from the labels alone. NaN is no label."""
    known = ~np.isnan(labels)
    if not known.any():
        return Figure(None, why="no row is labelled")
    if np.ptp(weights[known]) == 0:
        return mean_interval(labels, bounds, groups)
    return _stratified(np.zeros(len(labels), np.intp), labels, bounds, groups, weights, rng)


def corrected_mean(
    judged: Floats,
    labels: Floats,
    bounds: Interval,
    groups: Codes,
    weights: Floats,
    rng: np.random.Generator,
) -> Figure:
    """The mean of `labels`, had every row been labelled.

    A row's weight is 1 over its chance of being labelled. Rows that the judge failed on (NaN) form
    a stratum of their own, so nothing is assumed about them.
    """
    known = ~np.isnan(labels)
    strata = _strata(judged, int(known.sum()))
    if not known.any() or not strata.any() or np.isnan(judged[~known]).all():
        return labelled_mean(labels, bounds, groups, weights, rng)
    return _stratified(strata, labels, bounds, groups, weights, rng, judged)


def _strata(judged: Floats, labelled: int) -> Codes:
    """Each row's stratum: its grade, or a run of grades where labels are too few to go round."""
    scored = ~np.isnan(judged)
    most = min(max(labelled // _LABELS_PER_STRATUM, 2), _MAX_STRATA)
    strata = np.full(len(judged), most)
    strata[scored] = quantile_bins(judged[scored], most)
    return np.unique(strata, return_inverse=True)[1]


def _stratified(
    strata: Codes,
    labels: Floats,
    bounds: Interval,
    groups: Codes,
    weights: Floats,
    rng: np.random.Generator,
    judged: Floats | None = None,
) -> Figure:
    low, high = bounds
    known = ~np.isnan(labels)
    count = int(strata.max()) + 1
    weights = np.where(known, weights, 0)
    gains = weights * np.nan_to_num((labels - low) / (high - low))
    units = deal(groups, rng)
    by_unit = np.hstack(
        [_sums_by_stratum(units, strata, t) for t in (np.ones(len(labels)), weights, gains)]
    )
    sizes, labelled, gained = np.split(by_unit.sum(axis=0), 3)
    worth = ratio(gained, labelled)
    if judged is not None:
        graded = (np.bincount(strata, judged) / sizes - low) / (high - low)
        worth = _fill_unlabelled(worth, sizes, graded)
    value = float(sizes @ worth / sizes.sum())

    # Units that are alike share one draw, which makes the usual case a handful of them.
    kinds, repeats = np.unique(by_unit, axis=0, return_counts=True)
    draws = 12_000 if len(kinds) <= 20 else 4000
    drawn = np.split(rng.standard_gamma(repeats, (draws, len(kinds))) @ kinds, 3, axis=1)
    groups = np.unique(groups[known], return_inverse=True)[1]
    shares = (labels[known] - low) / (high - low)
    unseen = _unseen_weight(shares, np.nan_to_num(worth), strata[known], groups, weights[known])
    rows_in_prior = np.where(unseen > 0, min(1, 2 / count), 1)
    towards, away = (
        rng.standard_gamma(share * rows_in_prior, (draws, count)) * np.where(unseen > 0, unseen, 1)
        for share in (_TOWARDS, _AWAY)
    )
    parts = drawn[0] / drawn[0].sum(axis=1, keepdims=True)
    total = np.maximum(drawn[1] + towards + away, 1e-300)
    lowest = np.percentile((parts * (drawn[2] + away) / total).sum(axis=1), 2.5)
    highest = np.percentile((parts * (drawn[2] + towards) / total).sum(axis=1), 97.5)

    binomial = bool(np.isin(shares, (0, 1)).all() and np.ptp(weights[known]) == 0)
    stretch = _stretch(groups, count, binomial=binomial)
    ends = np.clip(value + stretch * (np.array([lowest, highest]) - value), 0, 1)
    below, value, above = (low + (high - low) * float(end) for end in (ends[0], value, ends[1]))
    return Figure(value, (min(below, value), max(above, value)), int(known.sum()))


def _unseen_weight(
    shares: Floats, worth: Floats, strata: Codes, groups: Codes, weights: Floats
) -> Floats:
    """By stratum, the weight of an unseen row: its own, or its group's if rows are alike."""
    by_group = _sums_by_stratum(groups, strata, weights)
    totals = by_group.sum(axis=0)
    alone = ratio(np.bincount(strata, weights**2).astype(np.float64), totals)
    together = ratio((by_group**2).sum(axis=0), totals)
    alike = max(
        intraclass_correlation(shares - mean, groups) for mean in (shares.mean(), worth[strata])
    )
    return np.pad(np.nan_to_num(alone + alike * (together - alone)), (0, len(worth) - len(totals)))


def _sums_by_stratum(units: Codes, strata: Codes, terms: Floats) -> Floats:
    """The sum of the terms for each unit and stratum."""
    shape = int(units.max()) + 1, int(strata.max()) + 1
    sums = np.bincount(units * shape[1] + strata, terms, shape[0] * shape[1])
    return sums.reshape(shape).astype(np.float64)


def _fill_unlabelled(worth: Floats, sizes: Floats, graded: Floats) -> Floats:
    """Gives a stratum with no label the worth of its grade, or else the mean of the others.

    That only places the value: the interval allows such a stratum anything.
    """
    known = ~np.isnan(worth)
    others = sizes[known] @ worth[known] / sizes[known].sum()
    return np.where(known, worth, np.where((graded >= 0) & (graded <= 1), graded, others))


def _stretch(groups: Codes, strata: int, *, binomial: bool) -> float:
    """How much to widen a bootstrap, which understates the spread of few groups in many strata."""
    sizes = np.bincount(groups).astype(np.float64)
    if len(sizes) < 2:
        return 1.0
    labelled = len(groups)
    count = max(effective_count(sizes), 2)
    lost = (count + 1) / (count - 1) * labelled / max(labelled - strata + 1, 1)
    # Student's t pays for an estimated variance. That of independent passes and failures follows
    # from their mean, and the draws already allow for it.
    student = 1.0 if binomial and len(sizes) == labelled else critical_value(degrees=count - 1) / Z
    return student * math.sqrt(lost)
