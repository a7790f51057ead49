"""The win rate that two systems would have if their answers were equally long."""

import math

import numpy as np

from judgekit.stats.intervals import RESAMPLES, Codes, Floats, bootstrap, mean_interval
from judgekit.types import Figure

# Too small to move a well-posed fit. It keeps the fit finite when length decides every pair.
_RIDGE = 1e-4


def length_controlled_win_rate(
    wins: Floats, length_gaps: Floats, groups: Codes, rng: np.random.Generator
) -> Figure:
    """Fit logit P(win) = a + b tanh(gap / sd(gap)), and report the probability at a gap of 0.

    `wins` holds each pair's outcome from 0 to 1, with NaN for a failure. The method is that of
    Dubois et al. (2024) without the term for difficulty, which two systems cannot identify.
    """
    known = ~np.isnan(wins)
    wins, length_gaps, groups = wins[known], length_gaps[known], groups[known]
    if not length_gaps.any():
        return mean_interval(wins, (0, 1), groups)
    if np.ptp(length_gaps) == 0 or len(wins) < 3:
        return Figure(None, n=len(wins), why="the differences in length do not vary enough")
    if np.ptp(wins) == 0:
        return mean_interval(wins, (0, 1), groups)
    gaps, index = np.unique(length_gaps, return_inverse=True)

    def fit(weights: Floats) -> float:
        counts, won = (np.bincount(index, w).astype(float) for w in (weights, weights * wins))
        if np.count_nonzero(counts) < 2:
            return math.nan
        spread = math.sqrt(np.cov(gaps, fweights=counts.astype(int)))
        return _intercept(np.tanh(gaps / spread), counts, won)

    return bootstrap(fit, groups, rng, RESAMPLES if len(wins) <= 100_000 else 200)


def _intercept(feature: Floats, counts: Floats, won: Floats) -> float:
    design = np.column_stack([np.ones_like(feature), feature])
    beta = np.zeros(2)
    for _ in range(60):
        rate = 0.5 + 0.5 * np.tanh(design @ beta / 2)
        gradient = design.T @ (won - counts * rate) - _RIDGE * beta
        curvature = (design.T * (counts * rate * (1 - rate))) @ design + _RIDGE * np.eye(2)
        step = np.linalg.solve(curvature, gradient)
        beta += step / max(1.0, float(np.abs(step).max()) / 4)
        if np.abs(step).max() < 1e-7:
            break
    return 0.5 + 0.5 * math.tanh(beta[0] / 2)
