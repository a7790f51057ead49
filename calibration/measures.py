"""Agreement between grades and labels, each a function of how often every row is counted."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.stats import spearmanr

from calibration.sets import Row, question_key
from judgekit.stats.intervals import bootstrap, group_codes
from judgekit.types import Figure

Floats = NDArray[np.float64]
Measure = Callable[[Floats, Floats, Floats], float]


def kappa(grades: Floats, labels: Floats, counts: Floats) -> float:
    """Cohen's kappa, for grades and labels of 0 or 1."""
    passed, accepted = np.average([grades, labels], axis=1, weights=counts)
    by_chance = passed * accepted + (1 - passed) * (1 - accepted)
    return (
        (accuracy(grades, labels, counts) - by_chance) / (1 - by_chance)
        if by_chance < 1
        else np.nan
    )


def accuracy(grades: Floats, labels: Floats, counts: Floats) -> float:
    return float(np.average(grades == labels, weights=counts))


def absolute_error(grades: Floats, labels: Floats, counts: Floats) -> float:
    return float(np.average(abs(grades - labels), weights=counts))


def spearman(grades: Floats, labels: Floats, counts: Floats) -> float:
    drawn = np.repeat(np.arange(len(counts)), counts.astype(int))
    return float(spearmanr(grades[drawn], labels[drawn]).statistic)


def figure(
    measure: Measure, grades: Sequence[float | None], rows: Sequence[Row], column: str
) -> Figure:
    """The measure on the rows that have a grade, with an interval from resampling questions."""
    kept = [(grade, row) for grade, row in zip(grades, rows, strict=True) if grade is not None]
    given = np.array([grade for grade, _ in kept], dtype=float)
    labels = np.array([row.labels[column] for _, row in kept], dtype=float)
    questions = group_codes(question_key(row.case) for _, row in kept)
    rng = np.random.default_rng(0)
    return bootstrap(lambda counts: measure(given, labels, counts), questions, rng, 1000)
