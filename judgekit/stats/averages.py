"""The mean of several means, such as a benchmark's overall score, with its interval."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from judgekit.stats.intervals import Codes
from judgekit.types import Figure


def mean_of_means(
    figures: Sequence[Figure],
    columns: Sequence[ArrayLike],
    groups: Codes,
    weights: Sequence[float] | None = None,
) -> Figure:
    """Each figure is the mean of its column, which has NaN in the rows that it does not cover.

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
    mean, n = math.fsum(weighting * means) / math.fsum(weighting), int(known.any(axis=0).sum())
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
