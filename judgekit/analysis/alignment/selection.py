"""Nested cross-validation: each fold is graded by a method chosen and learnt without it."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from judgekit.analysis.alignment.learners import Learner, fit, merit
from judgekit.analysis.alignment.prompting import PromptTrial, training_folds
from judgekit.analysis.alignment.training_data import FOLDS, TrainingData, TrainingSample
from judgekit.judges.aligned.recalibration import Linear
from judgekit.stats.intervals import Floats
from judgekit.stats.resampling import Mask

Candidate = Learner | PromptTrial | None
"""None leaves the judge as it is."""

_ALL = frozenset(range(FOLDS))


class Selection(NamedTuple):
    grades: Floats
    """Out of fold, for each usable row. NaN where a prompt that was tried failed."""
    chosen: Candidate
    """With every fold in hand."""
    by_method: dict[str, Floats]
    """Each method on its own, also out of fold."""
    learner: Learner | None
    """The best of the recalibrations."""


class Selector:
    def __init__(self, data: TrainingData, before: Floats, prompted: Sequence[PromptTrial]) -> None:
        self._data = data
        self._before = before
        self._prompted = prompted
        self._scored = ~np.isnan([before, *(each.grades for each in prompted)]).any(axis=0)
        self._predictions = cache(self._learnt_from)

    def select(self, learners: Sequence[Learner]) -> Selection:
        def out_of_fold(cheap: Sequence[Learner | None], prompted: Sequence[PromptTrial]) -> Floats:
            chosen = [self._choose(cheap, prompted, fold) for fold in range(FOLDS)]
            grades = [self._grades(each, _ALL) for each in chosen]
            return np.where(self._scored, np.choose(self._data.folds, grades), np.nan)

        by_method = {
            method: out_of_fold([each for each in learners if each.method == method], ())
            for method in dict.fromkeys(each.method for each in learners)
        }
        for each in self._prompted:
            by_method[each.method] = np.where(self._scored, each.grades, np.nan)
        best = self._choose(learners, (), None) if learners else None
        assert not isinstance(best, PromptTrial)
        everything = [None, *learners], self._prompted
        return Selection(out_of_fold(*everything), self._choose(*everything, None), by_method, best)

    def _choose(
        self, cheap: Sequence[Learner | None], prompted: Sequence[PromptTrial], fold: int | None
    ) -> Candidate:
        """The best by the other folds' labels alone. Among equals, the first is the cheapest."""
        others = _ALL - {fold}
        folds = self._data.folds

        def best(candidates: Sequence[Candidate], rows: Mask) -> Candidate:
            return max(candidates, key=lambda each: self._merit(self._grades(each, others), rows))

        first = best(cheap, folds != fold)
        deciding = list(_ALL) if fold is None else training_folds(fold)
        return best([first, *prompted], np.isin(folds, deciding))

    def _grades(self, candidate: Candidate, folds: frozenset[int]) -> Floats:
        """For each row of these folds, what was learnt from the rest of them."""
        if candidate is None:
            return self._before
        if isinstance(candidate, PromptTrial):
            return candidate.grades
        grades = np.full(len(self._before), np.nan)
        for fold in folds:
            own = self._data.folds == fold
            grades[own] = self._predictions(candidate, folds - {fold})[own]
        return grades

    def _learnt_from(self, learner: Learner, folds: frozenset[int]) -> Floats:
        return predictions(self._data, learner, np.isin(self._data.folds, [*folds]))

    def _merit(self, grades: Floats, rows: Mask) -> float:
        return merit_of(self._data, grades, rows & self._scored)


def merit_of(data: TrainingData, grades: Floats, rows: Mask) -> float:
    places, labels, weights = data.labels
    counted = rows[places]
    if not counted.any():
        return 0.0
    if data.measure in ("kappa", "accuracy"):
        grades = data.rounded(grades)
    found = merit(data.measure, grades[places][counted], labels[counted], weights[counted])
    return round(found, 9)


def predictions(data: TrainingData, learner: Learner, rows: Mask) -> Floats:
    return learner.learn(data.sample(rows)).predict(data.features, len(rows))[0]


def cross_validated(data: TrainingData, learner: Learner, share: float = 1) -> tuple[int, Floats]:
    """Grades each fold from a share of the others. Gives the rows learnt from, and the grades."""
    grades = np.zeros(len(data.rows))
    sizes = []
    for fold in range(FOLDS):
        others = data.folds != fold
        rows = others & (data.random_order <= np.quantile(data.random_order[others], share))
        grades[~others] = predictions(data, learner, rows)[~others]
        sizes.append(int(rows.sum()))
    return round(float(np.mean(sizes))), grades


def baseline_grades(data: TrainingData) -> Floats:
    """The grades of a judge that knows at most the slice that a row is in."""
    size = len(data.rows)
    everything = np.ones(size, bool)
    constants = [np.full(size, level) for level in data.levels]
    places, labels, weights = data.labels
    # Every constant has a kappa of 0, so the commonest label stands for them.
    plain = {"kappa": "accuracy", "weighted_kappa": "rmse"}.get(data.measure, data.measure)
    found = [max(constants, key=lambda each: merit(plain, each[places], labels, weights))]
    if slices := tuple(f"{column} is " for column in data.study.rows.slices):

        def by_slice(sample: TrainingSample) -> Linear:
            kept = {name: x for name, x in sample.features.items() if name.startswith(slices)}
            return fit(data, 1.0, sample._replace(features=kept))

        found.append(cross_validated(data, Learner("fit", by_slice))[1])
    return max(found, key=lambda each: merit_of(data, each, everything))
