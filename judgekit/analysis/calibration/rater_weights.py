"""How much each rater counts in the figures of agreement."""

import numpy as np

from judgekit.stats.alt_test import MIN_ROWS
from judgekit.stats.panel import Panel

CROWD = 20
"""More raters than this are not compared pair by pair."""
_FEWEST_PAIRS = 10


def rater_weights(panel: Panel) -> dict[int, float]:
    """By rater, 1 for a full voice and 0 for none.

    A kappa from three labels is mostly noise, so a rater with few labels counts in proportion to
    them. A tie-breaker saw only the hardest rows, which would lower every figure, so has no voice.
    """
    most = max(map(len, panel.by_rater.values()), default=0)
    weights = {}
    for rater, labels in panel.by_rater.items():
        if len(labels) >= most / 2:
            weights[rater] = 1.0
        elif len(panel.by_rater) <= CROWD and _breaks_ties(panel, rater):
            weights[rater] = 0.0
        elif len(labels) < MIN_ROWS:
            weights[rater] = len(labels) / most
        else:
            weights[rater] = 1.0
    return weights


def _breaks_ties(panel: Panel, rater: int) -> bool:
    """Whether the others differ far more often on this rater's rows than elsewhere."""
    first, second = panel.pairs()
    others = (panel.raters[first] != rater) & (panel.raters[second] != rater)
    theirs = np.isin(panel.rows[first], panel.rows[panel.raters == rater])
    differ = panel.values[first] != panel.values[second]
    here, elsewhere = differ[others & theirs], differ[others & ~theirs]
    if min(len(here), len(elsewhere)) < _FEWEST_PAIRS:
        return False
    return bool(here.mean() > max(elsewhere.mean() + 0.5, 0.9))
