"""Whether a slice of rows fails more often than the rest, allowing for groups."""

import math

import numpy as np

from judgekit.stats.intervals import Codes
from judgekit.stats.resampling import Mask


class SliceTest:
    """One-sided Fisher tests on one set of rows, each of which failed or did not."""

    def __init__(self, failed: Mask, groups: Codes) -> None:
        self._failed = failed
        self._groups = np.unique(groups, return_inverse=True)[1]
        self._sizes = np.bincount(self._groups)
        self._correlation = self._within_groups()

    def _within_groups(self) -> float:
        """How alike the outcomes of two rows of one group are, from 0 to 1."""
        residuals = self._failed - self._failed.mean()
        pairs, variance = (self._sizes * (self._sizes - 1.0)).sum(), residuals.var()
        if not (pairs and variance):
            return 0.0
        products = (np.bincount(self._groups, residuals) ** 2).sum() - (residuals**2).sum()
        return float(np.clip(products / (pairs * variance), 0, 1))

    def p_value(self, inside: Mask) -> float:
        """The mid-p value, after the counts are shrunk to those of as many independent rows.

        >>> rows = np.arange(40)
        >>> round(SliceTest(rows < 10, rows).p_value(rows % 2 == 0), 2)
        0.5
        """
        share = inside.mean()
        if not 0 < share < 1:
            return 1.0
        effect = 1.0
        if self._correlation:
            by_group = np.bincount(self._groups, inside) - share * self._sizes
            bunching = (by_group**2).sum() / (len(inside) * share * (1 - share))
            effect = max(1 + self._correlation * (bunching - 1), 1.0)
        counts = np.bincount(2 * inside + self._failed, minlength=4) / effect
        rest_passed, rest_failed, passed, failed = counts
        # Rounding must not make the slice look worse than it is.
        table = (math.floor(failed), math.ceil(passed), math.ceil(rest_failed), int(rest_passed))
        return _upper_tail(*table)


def _upper_tail(failed: int, passed: int, rest_failed: int, rest_passed: int) -> float:
    from scipy.special import gammaln

    def log_choose(n: int, k: Codes | int) -> np.ndarray:
        return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))

    size, failures, passes = failed + passed, failed + rest_failed, passed + rest_passed
    worse = np.arange(failed, min(size, failures) + 1)
    ways = log_choose(failures, worse) + log_choose(passes, size - worse)
    chances = np.exp(ways - log_choose(failures + passes, size))
    return float(chances.sum() - chances[0] / 2)
