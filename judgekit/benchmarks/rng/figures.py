"""The games' metrics, in the units of the paper's tables, each with its interval."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from judgekit.benchmarks.rng.records import Played
from judgekit.stats.intervals import Codes, Floats, group_codes, mean_interval, wilson
from judgekit.types import Figure

PERCENT = (0, 100)
_UNSEEN = 0.5
"""Without it, five mazes' Memory Gap interval held the true gap only three times in four."""


def layouts(games: Sequence[Played]) -> Codes:
    return group_codes(game.episode.layout for game in games)


def share_of_responses(counts: ArrayLike, responses: ArrayLike, groups: Codes) -> Figure:
    """In percent. The responses of one layout count as a group."""
    times = np.concatenate([counts, np.subtract(responses, counts)]).astype(np.intp)
    values = np.repeat(np.repeat([100, 0], len(groups)), times)
    return mean_interval(values, PERCENT, np.repeat(np.tile(groups, 2), times))


def ratio(
    top: ArrayLike, bottom: ArrayLike, groups: Codes, *, undefined: str, unseen: float = 0
) -> Figure:
    """sum(top) / sum(bottom), for values of 0 or more, with Fieller's interval over the groups.

    A few groups can miss rare ones that are unlike the rest. The variance allows for one more
    group whose ratio is off by `unseen`. If all give the same ratio, the interval is at least as
    wide as the share of unlike groups that such a sample could have missed.
    """
    from scipy.special import stdtrit

    x, y = (np.bincount(groups, np.asarray(side, np.float64)) for side in (top, bottom))
    n, count = len(groups), len(x)
    if not y.sum():
        return Figure(None, n=n, why=undefined)
    value = float(x.sum() / y.sum())
    if count < 2:
        return Figure(value, None, n, "an interval needs two or more seeds")
    if not (value or unseen):
        return Figure(value, None, n, "every episode gave 0")
    spread = np.cov(x, y)
    spread[0, 0] += (unseen * y.mean()) ** 2 / (count - 1)
    (xx, xy), (_, yy) = spread * stdtrit(count - 1, 0.975) ** 2 / count
    a, b, c = y.mean() ** 2 - yy, x.mean() * y.mean() - xy, x.mean() ** 2 - xx
    if a <= 0:
        return Figure(value, None, n, "too few seeds to bound it")
    low, high = (float((b + sign * math.sqrt(max(b * b - a * c, 0))) / a) for sign in (-1, 1))
    least = value * wilson(0, count)[1] if np.allclose(x, value * y) else 0
    return Figure(value, (max(0.0, min(low, value - least)), max(high, value + least)), n)


def mean_count(counts: ArrayLike, groups: Codes) -> Figure:
    """The mean of a count that has no upper bound."""
    return ratio(counts, np.ones(len(groups)), groups, undefined="no episode was scored")


def memory_gap(plain: ArrayLike, aided: ArrayLike, groups: Codes) -> Figure:
    """100 × (1 − S/S*), from the scores of the same episodes without and with the memory aid.

    >>> round(memory_gap([38.3], [78.7], np.array([0])).value, 1)
    51.3
    """
    if not len(groups):
        return Figure(None, why="no episode was finished both with and without the aid")
    kept = ratio(plain, aided, groups, undefined="the score is 0 even with the aid", unseen=_UNSEEN)
    if kept.value is None:
        return kept
    ci = kept.ci and (100 * (1 - kept.ci[1]), 100 * (1 - kept.ci[0]))
    return Figure(100 * (1 - kept.value), ci, kept.n, kept.why)


def game_scores(solved: ArrayLike, efficiency: ArrayLike, explore: ArrayLike) -> Floats:
    """Each episode's part in the maze's game score, from shares between 0 and 1.

    The score, (SR + SR × Eff + (1 − SR) × Explore) / 2, is made from means, so no episode has one
    of its own. These are its first-order terms: their mean is the score, and their spread gives
    its interval.
    """
    won, explored = np.asarray(solved, np.float64), np.asarray(explore, np.float64)
    if not len(won):
        return won
    mean = explored.mean()
    exploring = (1 - won) * mean + (1 - won.mean()) * (explored - mean)
    parts: Floats = 50 * (won + won * np.asarray(efficiency) + exploring)
    return parts


def mean_score(scores: Floats, groups: Codes) -> Figure:
    """The mean of scores in percent, of which a term of the game score can stray past 100."""
    figure = mean_interval(scores.clip(*PERCENT), PERCENT, groups)
    if figure.ci is None:
        return figure
    value = float(scores.mean())
    return Figure(value, (min(figure.ci[0], value), max(figure.ci[1], value)), figure.n)
