"""Choosing rows to label, each with a known probability."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judgekit.stats.intervals import Codes, Floats
from judgekit.stats.resampling import Mask

_FEWEST_IN_A_STRATUM = 10
_CERTAIN = 1e12


def inclusion_probabilities(doubt: Floats, size: int) -> Floats:
    """Chances that add up to `size`: half shared evenly, and half in proportion to `doubt`.

    The even half keeps every row's chance, and so its weight, within reach of the others'.

    >>> inclusion_probabilities(np.array([0.0, 1, 1, 2]), 2).tolist()
    [0.25, 0.5, 0.5, 0.75]
    """
    return in_proportion(appeals_of(doubt), size)


def appeals_of(doubt: Floats) -> Floats:
    """What each row's chance should be in proportion to."""
    return np.asarray(1 + doubt / (doubt.mean() or 1))


def in_proportion(appeal: Floats, size: int) -> Floats:
    """Chances that add up to `size`, in proportion to `appeal` except where that would pass 1."""
    certain = np.zeros(len(appeal), bool)
    while size < len(appeal):
        chances = np.where(certain, 1, appeal * (size - certain.sum()) / appeal[~certain].sum())
        if chances.max() <= 1:
            return chances
        certain |= chances > 1
    return np.ones(len(appeal))


def draw_sample(chances: Floats, rng: np.random.Generator) -> Codes:
    """Exactly as many rows as the chances add up to, each with its own chance, in random order."""
    order = rng.permutation(len(chances))
    marks = rng.random() + np.arange(round(chances.sum()))
    hit = np.minimum(np.searchsorted(chances[order].cumsum(), marks, "right"), len(order) - 1)
    return rng.permutation(np.unique(order[hit]))


def permanent_numbers(keys: NDArray[np.uint64], seed: int) -> Floats:
    """A random number between 0 and 1 for each key, which depends on no other key (SplitMix64)."""
    mixed = keys + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    mixed ^= mixed >> np.uint64(31)
    return np.asarray(((mixed >> np.uint64(12)) + 0.5) / 2**52)


def chances_so_far(priorities: Floats, appeals: Floats, strata: Codes, reached: Mask) -> Floats:
    """The chances in a priority sample (Duffield, Lund and Thorup 2007); NaN for rows not drawn.

    A row's priority is a uniform number over its appeal. The rows of a stratum are drawn up to the
    last that was `reached`. Strata with few such rows are taken together, and to be drawn at least
    as far as any other, so that rows which nobody came to are not overlooked.
    """

    def cut_off(rows: Mask) -> float:
        if not (rows & reached).any():
            return 0
        later = priorities[rows & (priorities > priorities[rows & reached].max())]
        return float(later.min(initial=np.inf))

    cut_offs, is_small = np.zeros(len(strata)), np.ones(len(strata), bool)
    for stratum in np.flatnonzero(np.bincount(strata[reached]) >= _FEWEST_IN_A_STRATUM):
        rows = strata == stratum
        cut_offs[rows], is_small[rows] = cut_off(rows), False
    others = cut_offs[~is_small]
    cut_offs[is_small] = max(cut_off(is_small), others.min() if len(others) else 0)
    return np.where(priorities < cut_offs, np.minimum(cut_offs * appeals, 1), np.nan)


class DrawnRows(NamedTuple):
    """One sample of a table's rows."""

    chances: Floats
    """Up to a common factor. NaN for the rows that were not drawn."""
    frame: Mask
    """The rows that could have been."""


def combined_chances(samples: Sequence[DrawnRows], labelled: Mask) -> tuple[Floats, Mask]:
    """Each row's chance over several samples, and the gaps: rows that lack a label they need.

    Where frames overlap, each sample has a share of the weight (Hartley 1962). A gap is a row that
    was drawn and not labelled, or one that no sample could have drawn.
    """
    if len(samples) == 1 and samples[0].frame.all():
        return samples[0].chances, ~np.isnan(samples[0].chances) & ~labelled
    totals, shares = np.zeros((2, len(labelled)))
    for chances, frame in samples:
        weights = np.nan_to_num(1 / chances)
        weights *= frame.sum() / weights.sum()
        done = labelled & (weights > 0)
        share = done.sum() / frame.sum() * (weights[done].sum() / frame.sum()) ** 2
        if done.sum() == frame.sum():  # Where every row has a label, no sample can add to that.
            share = _CERTAIN
        totals += share * weights
        shares += share * frame
    weights = np.divide(totals, shares, out=np.ones(len(labelled)), where=shares > 0)
    is_drawn = weights > 0
    combined = np.full(len(labelled), np.nan)
    combined[is_drawn] = weights[is_drawn].min() / weights[is_drawn]
    is_needed = weights > 1 / np.sqrt(_CERTAIN)
    return combined, is_needed & ~labelled
