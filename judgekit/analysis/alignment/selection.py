"""Nested cross-validation: each fold is graded by a method chosen and learnt without it."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from judgekit.analysis.alignment.learners import Learner, fit, merit
from judgekit.analysis.alignment.material import FOLDS, Material, Training
from judgekit.analysis.alignment.prompting import Prompted, teachers_of
from judgekit.judges.aligned import Linear
from judgekit.stats.intervals import Floats
from judgekit.stats.resampling import Mask

Candidate = Learner | Prompted | None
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
    def __init__(self, material: Material, before: Floats, prompted: Sequence[Prompted]) -> None:
        self._material = material
        self._before = before
        self._prompted = prompted
        self._scored = ~np.isnan([before, *(each.grades for each in prompted)]).any(axis=0)
        self._predictions = cache(self._learnt_from)

    def select(self, learners: Sequence[Learner]) -> Selection:
        def out_of_fold(cheap: Sequence[Learner | None], prompted: Sequence[Prompted]) -> Floats:
            chosen = [self._choose(cheap, prompted, fold) for fold in range(FOLDS)]
            grades = [self._grades(each, _ALL) for each in chosen]
            return np.where(self._scored, np.choose(self._material.folds, grades), np.nan)

        by_method = {
            method: out_of_fold([each for each in learners if each.method == method], ())
            for method in dict.fromkeys(each.method for each in learners)
        }
        for each in self._prompted:
            by_method[each.method] = np.where(self._scored, each.grades, np.nan)
        best = self._choose(learners, (), None) if learners else None
        assert not isinstance(best, Prompted)
        everything = [None, *learners], self._prompted
        return Selection(out_of_fold(*everything), self._choose(*everything, None), by_method, best)

    def _choose(
        self, cheap: Sequence[Learner | None], prompted: Sequence[Prompted], fold: int | None
    ) -> Candidate:
        """The best by the other folds' labels alone. Among equals, the first is the cheapest."""
        others = _ALL - {fold}
        folds = self._material.folds

        def best(candidates: Sequence[Candidate], rows: Mask) -> Candidate:
            return max(candidates, key=lambda each: self._merit(self._grades(each, others), rows))

        first = best(cheap, folds != fold)
        return best(
            [first, *prompted], np.isin(folds, [*_ALL] if fold is None else teachers_of(fold))
        )

    def _grades(self, candidate: Candidate, folds: frozenset[int]) -> Floats:
        """For each row of these folds, what was learnt from the rest of them."""
        if not isinstance(candidate, Learner):
            return self._before if candidate is None else candidate.grades
        grades = np.full(len(self._before), np.nan)
        for fold in folds:
            own = self._material.folds == fold
            grades[own] = self._predictions(candidate, folds - {fold})[own]
        return grades

    def _learnt_from(self, learner: Learner, folds: frozenset[int]) -> Floats:
        return predictions(self._material, learner, np.isin(self._material.folds, [*folds]))

    def _merit(self, grades: Floats, rows: Mask) -> float:
        return merit_of(self._material, grades, rows & self._scored)


def merit_of(material: Material, grades: Floats, rows: Mask) -> float:
    places, labels, weights = material.labels
    if not (counted := rows[places]).any():
        return 0.0
    if material.measure in ("kappa", "accuracy"):
        grades = material.rounded(grades)
    found = merit(material.measure, grades[places][counted], labels[counted], weights[counted])
    return round(found, 9)


def predictions(material: Material, learner: Learner, rows: Mask) -> Floats:
    return learner.learn(material.sample(rows)).predict(material.features, len(rows))[0]


def cross_validated(material: Material, learner: Learner, share: float = 1) -> tuple[int, Floats]:
    """Grades each fold from a share of the others. Gives the rows learnt from, and the grades."""
    grades = np.zeros(len(material.rows))
    sizes = []
    for fold in range(FOLDS):
        others = material.folds != fold
        rows = others & (material.places <= np.quantile(material.places[others], share))
        grades[~others] = predictions(material, learner, rows)[~others]
        sizes.append(int(rows.sum()))
    return round(float(np.mean(sizes))), grades


def reading_nothing(material: Material) -> Floats:
    """The grades of a judge that knows at most the slice that a row is in."""
    size = len(material.rows)
    everything = np.ones(len(material.rows), bool)
    constants = [np.full(size, level) for level in material.levels]
    places, labels, weights = material.labels
    # Every constant has a kappa of 0, so the commonest label stands for them.
    plain = {"kappa": "accuracy", "weighted_kappa": "rmse"}.get(material.measure, material.measure)
    found = [max(constants, key=lambda each: merit(plain, each[places], labels, weights))]
    if slices := tuple(f"{column} is " for column in material.study.rows.slices):

        def by_slice(sample: Training) -> Linear:
            kept = {name: x for name, x in sample.features.items() if name.startswith(slices)}
            return fit(material, 1.0, sample._replace(features=kept))

        found.append(cross_validated(material, Learner("fit", by_slice))[1])
    return max(found, key=lambda each: merit_of(material, each, everything))
