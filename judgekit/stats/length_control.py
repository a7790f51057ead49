"""The win rate that two systems would have if their answers were equally long."""

import numpy as np

from judgekit.core.types import Figure
from judgekit.stats.intervals import Codes, Floats, mean_interval, unseen_weight
from judgekit.stats.resampling import Resampler, quantile_bins

# Too small to move a well-posed fit. It keeps the fit finite when length decides every pair.
_RIDGE = 1e-4
_BINS = 40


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
    feature = np.tanh(length_gaps / length_gaps.std(ddof=1))
    rows = np.arange(len(wins))
    ones = np.ones(len(wins))
    distinct, index = np.unique(feature, return_inverse=True)
    counts, won = (np.bincount(index, terms).astype(np.float64)[:, None] for terms in (ones, wins))
    exact = _fit(distinct, counts, won, np.zeros((2, 1)))

    # The value is exact. The spread around it comes from binned gaps, so that it is quick to find.
    resampler = Resampler(groups, ones, ones > 0, rng)
    bins = quantile_bins(feature, _BINS)
    centres = np.append(np.bincount(bins, feature) / np.bincount(bins), 0)
    counts, won = (resampler.totals(rows, terms, bins, len(centres)) for terms in (ones, wins))
    # The last bin holds the unseen pairs: a loss and a win between answers of equal length.
    residuals = wins - _logistic(exact[0] + exact[1] * feature)
    unseen = resampler.unseen * unseen_weight(residuals, ones, groups)
    counts[-1], won[-1] = unseen[0] + unseen[2], unseen[2]
    intercepts = _fit(centres, counts, won, exact.clip(-2, 2))[0]
    return resampler.figure(_logistic(intercepts - intercepts[0] + exact[0]), rows, "", (0, 1))


def _logistic(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def _fit(feature: Floats, counts: Floats, won: Floats, start: Floats) -> Floats:
    """The intercept and the slope for each column of `counts` and `won`, by Newton's method."""
    powers = np.array([np.ones_like(feature), feature, feature**2])
    fits = np.tile(start, counts.shape[1])
    active = np.arange(counts.shape[1])
    for _ in range(60):
        pairs = counts[:, active]
        rate = _logistic(powers[:2].T @ fits[:, active])
        level, tilt = powers[:2] @ (won[:, active] - pairs * rate) - _RIDGE * fits[:, active]
        a, b, c = powers @ (pairs * rate * (1 - rate)) + [[_RIDGE], [0], [_RIDGE]]
        step = np.array([c * level - b * tilt, a * tilt - b * level]) / (a * c - b * b)
        size = np.abs(step).max(axis=0)
        fits[:, active] += step / np.maximum(size / 2, 1)  # A full step can overshoot.
        active = active[size > 1e-6]
        if not len(active):
            break
    return fits
