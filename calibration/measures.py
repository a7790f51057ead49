"""Agreement between grades and labels, each a function of how often every row is counted."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.stats import spearmanr

from calibration.sets import Row
from judgekit.core.types import Figure
from judgekit.stats.intervals import bootstrap, group_codes

Floats = NDArray[np.float64]
Grades = Sequence[float | None]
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


def balanced_accuracy(grades: Floats, labels: Floats, counts: Floats) -> float:
    sides = [counts * (labels == label) for label in (0, 1)]
    if not all(side.any() for side in sides):
        return np.nan
    return sum(accuracy(grades, labels, side) for side in sides) / 2


def absolute_error(grades: Floats, labels: Floats, counts: Floats) -> float:
    return float(np.average(abs(grades - labels), weights=counts))


def spearman(grades: Floats, labels: Floats, counts: Floats) -> float:
    drawn = np.repeat(np.arange(len(counts)), counts.astype(int))
    return float(spearmanr(grades[drawn], labels[drawn]).statistic)


def figure(
    measure: Measure, grades: Grades, labels: Sequence[float], rows: Sequence[Row]
) -> Figure:
    """The measure on the rows that have a grade, with an interval from resampling groups."""
    return mean_figure(measure, [(grades, labels, rows)])


def mean_figure(
    measure: Measure, sets: Sequence[tuple[Grades, Sequence[float], Sequence[Row]]]
) -> Figure:
    """The mean of the measure over several sets."""
    kept = [
        (number, grade, label, row.group)
        for number, columns in enumerate(sets)
        for grade, label, row in zip(*columns, strict=True)
        if grade is not None
    ]
    which, given, labels = (np.array([entry[at] for entry in kept], dtype=float) for at in range(3))
    masks = [which == number for number in range(len(sets))]

    def mean(counts: Floats) -> float:
        if not all(counts[own].any() for own in masks):
            return np.nan
        return float(np.mean([measure(given[own], labels[own], counts[own]) for own in masks]))

    return bootstrap(mean, group_codes(entry[3] for entry in kept), np.random.default_rng(0), 1000)
