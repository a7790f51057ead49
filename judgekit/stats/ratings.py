"""Ratings from games between pairs of players, by a fit in which their order plays no part."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from judgekit.core.types import Figure
from judgekit.stats.bradley_terry import POINTS, PRIOR_PRECISION, chances, fit_logistic
from judgekit.stats.intervals import Codes, Floats, critical_value, effective_rows, group_codes

MEAN = 1500


class Match(NamedTuple):
    first: str
    second: str
    result: float
    """1 if the first player won, 0.5 for a tie, and 0 if the second did."""
    group: Hashable = None
    """Matches that are not independent, such as those on one board, share it."""


def elo_ratings(matches: Sequence[Match]) -> dict[str, Figure]:
    """Bradley-Terry strengths on the Elo scale, with a normal prior, from best to worst.

    The interval is of a player's distance from the mean of all. It comes from the posterior's
    curvature, with the matches counted as the number of independent ones that they are worth.

    >>> [round(rating.value) for rating in elo_ratings([Match("a", "b", 1)] * 4).values()]
    [1734, 1266]
    """
    if not matches:
        return {}
    names = sorted({name for match in matches for name in match[:2]})
    sides = np.array([[(name == m.first) - (name == m.second) for name in names] for m in matches])
    results = np.array([match.result for match in matches], np.float64)
    strengths, covariance = _fit(sides, results, 1)
    groups = group_codes(match.group for match in matches)
    pulls = (sides @ covariance).T
    independent = min(
        _independent_matches(p, results - chances(sides, strengths), groups) for p in pulls
    )
    centres, covariance = _fit(sides, results, independent / len(matches))
    # Few groups are paid for above. Student's t here is for the skew of a rating from few matches.
    halves = critical_value(degrees=max(independent - 1, 10)) * np.sqrt(covariance.diagonal())
    ends = np.minimum(centres - halves, strengths), np.maximum(centres + halves, strengths)
    points = (MEAN + POINTS * np.array([strengths, *ends])).T.tolist()
    figures = {
        name: Figure(rating, (low, high), int(np.count_nonzero(played)))
        for name, (rating, low, high), played in zip(names, points, sides.T, strict=True)
    }
    return dict(sorted(figures.items(), key=lambda item: -round(item[1].value or 0, 6)))


def _fit(sides: Floats, results: Floats, weight: float) -> tuple[Floats, Floats]:
    """The strengths and their covariance, if each match counts as `weight` of one."""
    identity = np.eye(sides.shape[1])
    counts = np.full(len(results), weight)
    strengths, curvature = fit_logistic(sides, counts * results, counts, PRIOR_PRECISION * identity)
    centring = identity - 1 / len(identity)
    return strengths, centring @ np.linalg.inv(curvature) @ centring


def _independent_matches(pulls: Floats, surprises: Floats, groups: Codes) -> float:
    """The independent matches behind one rating, which each moves by its pull times surprise."""
    if groups.max() + 1 == len(groups):
        return len(groups)
    influence = surprises * pulls / (abs(pulls).max() or 1)
    return effective_rows(influence, np.ones(len(groups)), groups, 0.95)
