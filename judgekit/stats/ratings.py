"""Ratings from games between pairs of players, by a fit in which their order plays no part."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from judgekit.stats.intervals import Z, group_codes
from judgekit.types import Figure

MEAN = 1500
PRIOR_SD = 400
"""In Elo points. Without a prior, an unbeaten player's rating would be infinite."""
_POINTS = 400 / math.log(10)
_MAX_STEPS = 100


class Match(NamedTuple):
    first: str
    second: str
    result: float
    """1 if the first player won, 0.5 for a tie, and 0 if the second did."""
    group: Hashable = None
    """Matches that are not independent, such as those on one board, share it."""


def elo_ratings(matches: Sequence[Match]) -> dict[str, Figure]:
    """Bradley-Terry strengths on the Elo scale, with a normal prior, from best to worst.

    The interval is from the posterior's curvature, or from the standard error clustered by group
    where that is wider. It is of a player's distance from the mean of all.

    >>> [round(rating.value) for rating in elo_ratings([Match("a", "b", 1)] * 4).values()]
    [1734, 1266]
    """
    if not matches:
        return {}
    names = sorted({name for match in matches for name in match[:2]})
    sides = np.array([[(name == m.first) - (name == m.second) for name in names] for m in matches])
    results = np.array([match.result for match in matches], np.float64)
    precision = (_POINTS / PRIOR_SD) ** 2
    strengths = np.zeros(len(names))
    for _ in range(_MAX_STEPS):
        expected = (1 + np.tanh(sides @ strengths / 2)) / 2
        curvature = (sides.T * (expected * (1 - expected))) @ sides + precision * np.eye(len(names))
        step = np.linalg.solve(curvature, sides.T @ (results - expected) - precision * strengths)
        strengths += step / max(1, abs(step).max())  # A full Newton step can overshoot.
        if abs(step).max() < 1e-10:
            break

    centring = np.eye(len(names)) - 1 / len(names)
    covariance = centring @ np.linalg.inv(curvature) @ centring
    groups = group_codes(match.group for match in matches)
    pulls = np.zeros((groups.max() + 1, len(names)))
    np.add.at(pulls, groups, sides * (results - expected)[:, None])
    clustered = (((pulls - pulls.mean(axis=0)) @ covariance) ** 2).sum(axis=0)
    clustered *= len(pulls) / max(len(pulls) - 1, 1)
    halves = Z * _POINTS * np.sqrt(np.maximum(covariance.diagonal(), clustered))
    ratings = (MEAN + _POINTS * strengths).tolist()
    figures = {
        name: Figure(rating, (rating - half, rating + half), int(np.count_nonzero(played)))
        for name, rating, half, played in zip(names, ratings, halves.tolist(), sides.T, strict=True)
    }
    return dict(sorted(figures.items(), key=lambda item: -round(item[1].value or 0, 6)))
