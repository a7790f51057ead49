"""The alternative-annotator test of Calderon, Reichart and Dror (2025)."""

import math
from typing import NamedTuple

import numpy as np

from judgekit.core.types import Figure, Json
from judgekit.stats.averages import Terms, mean_of_terms
from judgekit.stats.intervals import Codes, Floats, too_few
from judgekit.stats.panel import Panel

MIN_ROWS = 30
_FALSE_DISCOVERIES = 0.05


class AltTest(NamedTuple):
    winning_rate: float | None
    """The share of raters whom the judge could replace."""
    advantage: Figure
    """The chance that the judge is at least as close to the other raters as one of them is."""
    raters: int = 0

    @property
    def passed(self) -> bool | None:
        return None if self.winning_rate is None else self.winning_rate >= 0.5

    def to_dict(self) -> Json:
        data: Json = {
            "winning_rate": self.winning_rate,
            "advantage": self.advantage.value,
            "advantage_ci": self.advantage.ci and list(self.advantage.ci),
            "passed": self.passed,
            "raters": self.raters,
            "n": self.advantage.n,
        }
        if self.advantage.why:
            data["why"] = self.advantage.why
        return data


def alt_test(
    judged: Floats, panel: Panel, groups: Codes, weights: Floats, epsilon: float, *, nominal: bool
) -> AltTest:
    """Leave each rater out in turn, and ask whether they or the judge come closer to the rest.

    `epsilon` is the head start that the judge gets for being cheaper.
    """
    panel = panel.within((panel.counts > 1) & ~np.isnan(judged))
    tested = [labels for labels in panel.by_rater.values() if len(labels) >= MIN_ROWS]
    if not tested:
        why = f"it needs a rater who shares {MIN_ROWS} scored rows with other raters"
        return AltTest(None, Figure(None, why=why))
    few = [too_few(groups[panel.rows[labels]], weights[panel.rows[labels]]) for labels in tested]
    tested = [labels for labels, why in zip(tested, few, strict=True) if not why]
    if not tested:
        return AltTest(None, Figure(None, why=few[0]))
    lead = (_lead_by_accuracy if nominal else _lead_by_distance)(judged[panel.rows], panel)
    judge_wins, rater_wins = (lead > -1e-9).astype(float), (lead < 1e-9).astype(float)
    p_values = []
    advantages = []
    for labels in tested:
        rows = panel.rows[labels]
        margins = (rater_wins - judge_wins)[labels] - epsilon
        p_values.append(_p_below_zero(margins, weights[rows], groups[rows]))
        advantages.append(Terms(rows, judge_wins[labels], weights[rows]))
    advantage = mean_of_terms(advantages, (0, 1), groups, "")
    return AltTest(_rejections(p_values) / len(tested), advantage, len(tested))


def _lead_by_accuracy(judged: Floats, panel: Panel) -> Floats:
    """How many more of the other raters agree with the judge than with this rater."""
    matches = (judged == panel.values).astype(float)
    with_judge = np.bincount(panel.rows, matches)[panel.rows] - matches
    classes, codes = np.unique(panel.values, return_inverse=True)
    keys = panel.rows * len(classes) + codes
    _, index, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return np.asarray(with_judge - (counts[index] - 1))


def _lead_by_distance(judged: Floats, panel: Panel) -> Floats:
    """How much nearer than this rater the judge is to the others' mean, which orders their RMSE."""
    counts = panel.counts[panel.rows]
    others = (panel.means[panel.rows] * counts - panel.values) / (counts - 1)
    return np.asarray(np.abs(panel.values - others) - np.abs(judged - others))


def _p_below_zero(values: Floats, weights: Floats, groups: Codes) -> float:
    """A one-sided t-test. With equal weights and no groups it is the ordinary one."""
    from scipy.special import stdtr

    shares = weights / weights.sum()
    mean = float(shares @ values)
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], shares * (values - mean))
    error = math.sqrt(float(sums @ sums) * len(sums) / (len(sums) - 1))
    if error < 1e-12:
        return float(mean > -1e-12)
    return float(stdtr(len(sums) - 1, mean / error))


def _rejections(p_values: list[float]) -> int:
    """The number of hypotheses that Benjamini and Yekutieli's procedure rejects."""
    ranks = np.arange(1, len(p_values) + 1)
    limits = _FALSE_DISCOVERIES * ranks / len(ranks) / (1 / ranks).sum()
    return int(ranks[np.sort(p_values) <= limits].max(initial=0))
