"""Whether one system more often leaves a rubric with nothing to grade."""

import numpy as np
from numpy.typing import ArrayLike

from judgekit.stats.intervals import Codes
from judgekit.stats.paired import paired_difference, sign_flip_test

_ALPHA = 0.05


def rose_beyond_chance(old: ArrayLike, new: ArrayLike, groups: Codes | None = None) -> bool:
    """Whether a share rose, by a one-sided paired test at 5%. Each row is 1, 0 or NaN.

    >>> rose_beyond_chance([0] * 8, [1] * 5 + [0] * 3), rose_beyond_chance([0] * 8, [1] + [0] * 7)
    (True, False)
    """
    before, after = np.asarray(old, float), np.asarray(new, float)
    if np.nansum(after - before) <= 0:
        return False
    if (two_sided := sign_flip_test(before, after, groups)) is not None:
        return two_sided / 2 < _ALPHA
    interval = paired_difference(before, after, (0, 1), groups, level=1 - 2 * _ALPHA).ci
    return bool(interval and interval[0] > 0)
