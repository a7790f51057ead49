"""What people would say of two systems, and of the gap between them, from a few labels on each."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from judgekit.core.types import Figure, Interval
from judgekit.stats.corrected import corrected_mean, labelled_mean
from judgekit.stats.intervals import Codes, Floats, critical_value
from judgekit.stats.paired import paired_difference
from judgekit.stats.resampling import Mask

# Labels that agree on every question so far do not show that two systems never differ.
_UNRELATED_GROUPS = 7


@dataclass(frozen=True)
class PartlyLabelled:
    """One system's rows. NaN is no grade or no label. Systems number their groups alike."""

    judged: Floats
    labels: Floats
    weights: Floats
    groups: Codes
    bounds: Interval

    def within(self, rows: Codes | Mask) -> "PartlyLabelled":
        columns = self.judged[rows], self.labels[rows], self.weights[rows], self.groups[rows]
        return PartlyLabelled(*columns, self.bounds)

    @cached_property
    def known(self) -> Mask:
        return ~np.isnan(self.labels)

    @cached_property
    def labels_alone(self) -> Figure:
        rng = np.random.default_rng(0)
        return labelled_mean(self.labels, self.bounds, self.groups, self.weights, rng)

    @cached_property
    def mean(self) -> Figure:
        """The corrected mean, or the labels' own if the judge does not narrow the interval."""
        rng = np.random.default_rng(0)
        found = corrected_mean(
            self.judged, self.labels, self.bounds, self.groups, self.weights, rng
        )
        return _narrowest(self.labels_alone, found)

    def pulls(self, figure: Figure, size: int) -> Floats:
        """How far each group moves one of the two means, in a linear approximation to it."""
        weights = np.where(self.known, self.weights, 0) / self.weights[self.known].sum()
        residuals = np.nan_to_num(self.labels - (figure.value or 0))
        pulls = weights * residuals
        if figure is not self.labels_alone:
            grades = np.nan_to_num(self.judged - np.nanmean(self.judged))
            centred = grades - weights @ grades
            slope = (pulls @ centred) / ((weights @ centred**2) or math.inf)
            pulls += slope * (grades / len(grades) - weights * centred)
        return np.bincount(self.groups, pulls, size).astype(np.float64)


def corrected_difference(
    old: PartlyLabelled, new: PartlyLabelled, *, aligned: bool, level: float = 0.95
) -> Figure:
    """New less old. The rows are `aligned` if each place holds one question on both sides.

    The two means' intervals are combined by Zou and Donner's method. The labels alone are used
    instead if they give a narrower interval.
    """
    if not (old.known.any() and new.known.any()):
        return Figure(None, why="one side has no label on the shared rows")
    found = [_combined(old, new, old.mean, new.mean, level)]
    weights = np.append(old.weights[old.known], new.weights[new.known])
    if aligned and np.array_equal(old.known, new.known) and np.ptp(weights) == 0:
        found.append(paired_difference(old.labels, new.labels, old.bounds, old.groups, level=level))
    else:
        found.append(_combined(old, new, old.labels_alone, new.labels_alone, level))
    return _narrowest(*found)


def _combined(
    old: PartlyLabelled, new: PartlyLabelled, before: Figure, after: Figure, level: float
) -> Figure:
    assert before.ci and after.ci and before.value is not None and after.value is not None
    gap = after.value - before.value
    n = min(before.n, after.n)
    groups = min(len(np.unique(side.groups[side.known])) for side in (old, new))
    if groups < 2:
        return Figure(gap, None, n, "an interval needs labels from two groups on each side")
    size = int(max(old.groups.max(), new.groups.max())) + 1
    first, second = old.pulls(before, size), new.pulls(after, size)
    correlation = float(first @ second) / (math.sqrt((first @ first) * (second @ second)) or 1)
    if correlation > 0:
        correlation *= groups / (groups + _UNRELATED_GROUPS)
    stretch = critical_value(level, groups - 1) / critical_value(0.95, groups - 1)
    below, above = (
        stretch * math.sqrt(max(x * x + y * y - 2 * correlation * x * y, 0))
        for x, y in (
            (after.value - after.ci[0], before.ci[1] - before.value),
            (after.ci[1] - after.value, before.value - before.ci[0]),
        )
    )
    span = old.bounds[1] - old.bounds[0]
    return Figure(gap, (max(gap - below, -span), min(gap + above, span)), n)


def _narrowest(*figures: Figure) -> Figure:
    return min(figures, key=lambda each: each.ci[1] - each.ci[0] if each.ci else math.inf)
