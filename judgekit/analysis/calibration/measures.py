"""Each measure of agreement, and each mean, as a figure with its interval."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from judgekit.analysis.calibration.rater_weights import CROWD
from judgekit.analysis.calibration.study import Study
from judgekit.core.types import Figure, Interval
from judgekit.results.labels import Judged
from judgekit.stats.agreement import Agreement
from judgekit.stats.alt_test import AltTest, alt_test
from judgekit.stats.averages import Terms, mean_of_terms
from judgekit.stats.corrected import corrected_mean, labelled_mean
from judgekit.stats.intervals import Codes, Floats, mean_interval
from judgekit.stats.panel import Panel, split_by
from judgekit.stats.resampling import Draws, Mask, Resampler, difference_of, mean_of

CORRELATIONS = ("spearman", "kendall", "pearson")
COEFFICIENTS = ("kappa", "weighted_kappa", "alpha", *CORRELATIONS)
ERRORS = ("mae", "rmse", "leniency")
MEASURES = ("accuracy", "within_one", *COEFFICIENTS, *ERRORS)
_FOR_NAMES = ("accuracy", "kappa", "alpha")
_NO_ROWS = "no row is both labelled and scored"
_NO_MEAN = Figure(None, why="the labels are classes, which have no mean")


@dataclass(frozen=True)
class Pairing:
    """Sets of paired labels, such as a judge's with each rater's. A figure is their mean."""

    parts: Sequence[Agreement]
    rows: Codes
    why_empty: str
    weights: list[float] | None = None
    same_scale: bool = True

    def draws(self, coefficient: str) -> Draws:
        return mean_of([getattr(part, coefficient) for part in self.parts], self.weights)


class Estimator:
    """Measures agreement in one study. Every coefficient uses the same resamples."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self._level = study.coding.level
        rng = np.random.default_rng(study.options.seed)
        self.resampler = Resampler(study.rows.groups, study.weights, study.labelled, rng)
        self._scale = study.coding.bounds
        self._agreement = partial(Agreement, self.resampler, self._level)
        sizes = [len(labels) for labels in study.panel.by_rater.values()]
        self.crowd = len(sizes) > CROWD and (np.median(sizes) < 30 or len(sizes) > 10 * CROWD)
        """Too many raters, or too few labels from each, for a figure against each of them."""

    def judge(self, judge: Judged, within: Mask | None = None) -> Pairing:
        """The judge against each rater."""
        rows = judge.scored if within is None else judge.scored & within
        panel = self.study.compared.within(rows)
        parts = []
        weights = None
        if not self.crowd:
            for labels in panel.by_rater.values():
                parts.append(self._against(judge, panel.rows[labels], panel.values[labels]))
            weights = [self.study.rater_weights[rater] for rater in panel.by_rater]
        elif len(panel.rows):
            parts.append(self._against(judge, panel.rows, panel.values))
        return Pairing(parts, np.flatnonzero(panel.counts), _NO_ROWS, weights, judge.same_scale)

    def consensus(self, judge: Judged, within: Mask) -> Pairing:
        """The judge against the mean of the raters."""
        rows = np.flatnonzero(judge.scored & within & self.study.labelled)
        # Rounded, so that means which are equal on paper tie in rank.
        means = self.study.panel.means[rows].round(9)
        parts = [self._against(judge, rows, means)] if len(rows) else []
        return Pairing(parts, rows, _NO_ROWS, None, judge.same_scale)

    def raters(self, within: Mask) -> Pairing:
        """Each pair of raters, counting as much as the rows that they share."""
        panel = self.study.compared.within(within)
        if len(self.study.raters) > CROWD:
            return self._pooled(panel)
        first, second = panel.pairs()
        parts = []
        for _, pair in split_by(panel.raters[first] * CROWD + panel.raters[second]):
            x, y = panel.values[first[pair]], panel.values[second[pair]]
            parts.append(self._agreement(panel.rows[first[pair]], x, y, scale=self._scale))
        weights = [float(len(part.rows)) for part in parts]
        return Pairing(parts, np.flatnonzero(panel.counts > 1), "no row has two labels", weights)

    def raters_alpha(self, within: Mask) -> Figure:
        """Krippendorff's alpha of all the raters at once."""
        panel = self.study.compared.within(within)
        figure = self.figure(self._pooled(panel), "alpha")
        if self.study.rows.probabilities is not None or figure.value is None:
            return figure
        value = panel.reference_alpha(self._level)
        return figure if value is None else replace(figure, value=round(value, 12) + 0.0)

    def figure(self, pairing: Pairing, measure: str) -> Figure:
        if not self.study.coding.bounds and measure not in _FOR_NAMES:
            return Figure(None, n=len(pairing.rows), why="the labels have no order")
        if not pairing.same_scale and measure not in (*CORRELATIONS, "auc"):
            return Figure(None, n=len(pairing.rows), why="the judge uses another scale")
        if not pairing.parts:
            return Figure(None, why=pairing.why_empty)
        if measure in ("accuracy", "within_one"):
            return self.share(pairing, [getattr(part, measure) for part in pairing.parts])
        if measure in ERRORS:
            return self._error(pairing, measure)
        why = "one side never varies" if measure in CORRELATIONS else "only one label was used"
        if measure == "kappa" and not self.study.coding.names and self._level != "nominal":
            why = "the labels are not classes"
        bounds = (0, 1) if measure == "auc" else (-1, 1)
        return self.resampler.figure(pairing.draws(measure), pairing.rows, why, bounds)

    def share(self, pairing: Pairing, terms: Sequence[Terms], why_empty: str = "") -> Figure:
        """The mean of terms that are 0 or 1, given for each of the pairing's parts."""
        return mean_of_terms(terms, (0, 1), self.study.rows.groups, why_empty, pairing.weights)

    def difference(self, first: Pairing, second: Pairing, measure: str) -> Figure:
        """The first's figure less the second's. It is paired, so they should share their rows."""
        why = "one of the two figures is undefined" if second.parts else second.why_empty
        draws = difference_of(first.draws(measure), second.draws(measure))
        return self.resampler.figure(draws, first.rows, why, (-2, 2))

    def alt_test(self, judge: Judged) -> AltTest:
        if not judge.same_scale:
            return AltTest(None, Figure(None, why="the judge uses another scale"))
        nominal = self._level == "nominal"
        study = self.study
        judged = judge.rounded if nominal else judge.values
        design = study.rows.groups, study.weights
        return alt_test(judged, study.compared, *design, study.options.epsilon, nominal=nominal)

    def _against(self, judge: Judged, rows: Codes, labels: Floats) -> Agreement:
        x, rounded = judge.claimed[rows], judge.rounded[rows]
        scale = self._scale if judge.same_scale else None
        return self._agreement(rows, x, labels, rounded=rounded, scale=scale)

    def _pooled(self, panel: Panel) -> Pairing:
        """Krippendorff's coincidences: every ordered pair in a row, sharing out its labels."""
        first, second = panel.pairs()
        x, y = np.concatenate([first, second]), np.concatenate([second, first])
        rows = panel.rows[x]
        parts = []
        if len(rows):
            sides = (panel.values[x], panel.values[y])
            amounts = 0.5 / (panel.counts[rows] - 1)
            parts = [self._agreement(rows, *sides, amounts=amounts, scale=self._scale)]
        return Pairing(parts, np.flatnonzero(panel.counts > 1), "no row has two labels")

    def _error(self, pairing: Pairing, measure: str) -> Figure:
        name = "squared_error" if measure == "rmse" else measure
        power = 2 if measure == "rmse" else 1
        terms: list[Terms] = [getattr(part, name) for part in pairing.parts]
        most = float(np.ptp(self._scale or ())) ** power
        if measure == "leniency":
            most = max(part.unseen_error for part in pairing.parts)
        most = max(most, *(float(abs(t.values).max()) for t in terms))
        bounds = (-most if measure == "leniency" else 0, most)
        figure = mean_of_terms(terms, bounds, self.study.rows.groups, "", pairing.weights)
        if measure != "rmse" or figure.ci is None:
            return figure
        # The figure is the mean of the roots, which is a little under the root of the mean.
        value = round(float(np.average([t.mean**0.5 for t in terms], weights=pairing.weights)), 12)
        shrunk = value / math.sqrt(figure.value) if figure.value else 1
        low, high = (math.sqrt(end) for end in figure.ci)
        return Figure(value, (min(low * shrunk, value), max(high, value)), figure.n)


class Means:
    """The mean of some rows, or one class's share of them: by the labels, the judge or both.

    A judge's means are of its gradable rows. A row that the rubric does not apply to, or that has
    no answer, is in neither of them, whatever label it was given.
    """

    def __init__(self, study: Study, within: Mask, share_of: float | None = None) -> None:
        self._study = study
        self._within = within
        self._class = share_of
        panel = study.panel
        self._labels = panel.means
        self._bounds: Interval | None = study.coding.bounds
        if share_of is not None:
            self._labels = panel.mean_by_row(panel.values == share_of)
            self._bounds = (0.0, 1.0)

    def by_labels(self) -> Figure:
        return self._estimate(labelled_mean, self._within)

    def by_judge(self, judge: Judged) -> Figure:
        if not self._bounds:
            return _NO_MEAN
        study = self._study
        rows = self._within
        grades = self._grades(judge)[rows]
        # A recorded judge may stray past the raters' ends.
        seen = np.concatenate([self._bounds, grades])
        bounds = float(np.nanmin(seen)), float(np.nanmax(seen))
        weights = None
        if study.rows.probabilities is not None and study.labelled[judge.scored].all():
            # It graded only the sample, which holds more than its share of some kinds of row.
            weights = study.weights[rows]
        return mean_interval(grades, bounds, study.rows.groups[rows], weights=weights)

    def corrected(self, judge: Judged) -> Figure:
        rows = self._within & judge.gradable
        return self._estimate(partial(corrected_mean, self._grades(judge)[rows]), rows)

    def _estimate(self, mean: Callable[..., Figure], rows: Mask) -> Figure:
        """The labels' `mean`, with an interval that holds whatever the sample's gaps deserve."""
        study = self._study
        if not self._bounds:
            return _NO_MEAN
        if study.why_not_random:
            return Figure(None, why=study.why_not_random)

        def estimate(labels: Floats) -> Figure:
            rng = np.random.default_rng(study.options.seed)
            return mean(labels, self._bounds, study.rows.groups[rows], study.weights[rows], rng)

        labels, gaps = self._labels[rows], study.gaps[rows]
        figure = estimate(labels)
        if not (figure.ci and gaps.any()):
            return figure
        ends = list(figure.ci)
        for label in self._bounds:
            ends += estimate(np.where(gaps, label, labels)).ci or ()
        return replace(figure, ci=(min(ends), max(ends)))

    def _grades(self, judge: Judged) -> Floats:
        if self._class is None:
            return judge.claimed
        return np.where(judge.scored, judge.rounded == self._class, np.nan)
