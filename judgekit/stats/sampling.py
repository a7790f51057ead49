"""Choosing rows to label, each with a known probability."""

import numpy as np

from judgekit.stats.intervals import Codes, Floats


def inclusion_probabilities(doubt: Floats, size: int) -> Floats:
    """Chances that add up to `size`: half shared evenly, and half in proportion to `doubt`.

    The even half keeps every row's chance, and so its weight, within reach of the others'.

    >>> inclusion_probabilities(np.array([0.0, 1, 1, 2]), 2).tolist()
    [0.25, 0.5, 0.5, 0.75]
    """
    return in_proportion(1 + doubt / (doubt.mean() or 1), size)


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
