"""Rank statistics of a weighted table.

The table's cells are the distinct pairs (x, y), sorted by x and then by y. `counts` has a line for
each cell and a column for each resample.
"""

from collections.abc import Callable

import numpy as np

from judgekit.stats.intervals import Codes, Floats
from judgekit.stats.resampling import Draws, ratio

RankStatistic = Callable[[Floats, Floats, Floats], Draws]


def cells_of(x: Floats, y: Floats) -> tuple[Floats, Floats, Codes]:
    """The x and the y of each cell, and the cell of each pair."""
    xs, x_codes = np.unique(x, return_inverse=True)
    ys, y_codes = np.unique(y, return_inverse=True)
    cells, index = np.unique(x_codes * len(ys) + y_codes, return_inverse=True)
    return xs[cells // len(ys)], ys[cells % len(ys)], index


def spearman(x: Floats, y: Floats, counts: Floats) -> Draws:
    shares = ratio(counts, counts.sum(axis=0))
    a, b = _centred_ranks(x, shares), _centred_ranks(y, shares)
    spreads = (shares * a * a).sum(axis=0) * (shares * b * b).sum(axis=0)
    return ratio((shares * a * b).sum(axis=0), np.sqrt(spreads))


def kendall(x: Floats, y: Floats, counts: Floats) -> Draws:
    """Tau-b."""
    shares = ratio(counts, counts.sum(axis=0))
    x_ties, y_ties = ((_margin(side, shares)[0] ** 2).sum(axis=0) for side in (x, y))
    untied = 1 - x_ties - y_ties + (shares**2).sum(axis=0)
    discordant = 2 * _inversions(np.unique(y, return_inverse=True)[1], shares)
    x_free, y_free = (np.where(ties > 1 - 1e-11, 0, 1 - ties) for ties in (x_ties, y_ties))
    return ratio(untied - 2 * discordant, np.sqrt(x_free * y_free))


def ordinal_alpha(x: Floats, y: Floats, counts: Floats) -> Draws:
    """Krippendorff's ordinal distance is the gap between ranks among all the ratings."""
    values = 2 * counts.sum(axis=0)
    shares = ratio(np.vstack([counts, counts]), values)
    ranks = _centred_ranks(np.concatenate([x, y]), shares)
    observed = 2 * (shares[: len(x)] * (ranks[: len(x)] - ranks[len(x) :]) ** 2).sum(axis=0)
    return alpha_from(observed, 2 * (shares * ranks**2).sum(axis=0), values)


def alpha_from(observed: Draws, by_chance: Draws, values: Draws) -> Draws:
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
