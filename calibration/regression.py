"""Logistic regression for the heads, with features chosen by leaving one source out."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_expit

from calibration.sets import FOLDS, OWN_SOURCES, Row
from judgekit.judges.local.heads import Head

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

LEAST_GAIN = 0.0005
"""A feature is kept if the held-out log loss is at least this much higher without it."""
_PENALTY = 1e-4


class Sample(NamedTuple):
    row: Row
    parts: Sequence[Mapping[str, float]]
    """The label is yes only if it is yes for every part, as for the claims of an answer."""
    label: float


class Regression:
    """Each set counts equally, whatever its size. If `balanced`, so do its yeses and its noes."""

    def __init__(self, samples: Sequence[Sample], *, balanced: bool = False) -> None:
        parts = [part for sample in samples for part in sample.parts]
        self.names = sorted({name for part in parts for name in part})
        self.inputs = np.array([[part.get(name, 0) for name in self.names] for part in parts])
        self.owners = np.repeat(np.arange(len(samples)), [len(s.parts) for s in samples])
        self.rows = [sample.row for sample in samples]
        self.labels = np.array([sample.label for sample in samples], dtype=float)
        self.sets = np.array([row.set for row in self.rows])
        kinds = [f"{sample.row.set} {sample.label * balanced}" for sample in samples]
        names, which, sizes = np.unique(kinds, return_inverse=True, return_counts=True)
        self.weights = 1 / sizes[which] / len(names)
        self._splits = list(self._held_out_in_turn())

    def _held_out_in_turn(self) -> Iterator[tuple[Mask, Mask]]:
        """Each public source whole, if there is another. Otherwise, and for own cases, folds."""
        sources = np.array([row.source for row in self.rows])
        folds = np.array([row.fold for row in self.rows])
        public = sorted(set(sources) - set(OWN_SOURCES))
        whole = public if len(public) > 1 else []
        for source in whole:
            groups = {row.group for row in self.rows if row.source == source}
            yield np.array([row.group not in groups for row in self.rows]), sources == source
        for fold in range(FOLDS):
            if (test := (folds == fold) & ~np.isin(sources, whole)).any():
                yield ~test, test

    def _design(self, names: Sequence[str]) -> Floats:
        columns = self.inputs[:, [self.names.index(name) for name in names]]
        return np.column_stack([np.ones(len(columns)), columns])

    def _losses(self, scores: Floats) -> tuple[Floats, Floats]:
        """Each row's log loss, and its slope in each part's score."""
        log_yes = np.minimum(np.bincount(self.owners, log_expit(scores)), -1e-9)
        no = -np.expm1(log_yes)
        losses = -self.labels * log_yes - (1 - self.labels) * np.log(no)
        slopes = (1 - self.labels) * (1 - no) / no - self.labels
        return losses, slopes[self.owners] * expit(-scores)

    def _solve(self, design: Floats, used: Mask) -> Floats:
        weights = self.weights * used / (self.weights @ used)
        # On standardised inputs the solver needs a fraction of the steps.
        centre, spread = design.mean(axis=0), design.std(axis=0) + 0.1
        centre[0], spread[0] = 0, 1
        standard = (design - centre) / spread

        def objective(values: Floats) -> tuple[float, Floats]:
            losses, slopes = self._losses(standard @ values)
            gradient = (slopes * weights[self.owners]) @ standard + 2 * _PENALTY * values
            return losses @ weights + _PENALTY * values @ values, gradient

        start = np.zeros(design.shape[1])
        values = minimize(objective, start, jac=True, method="L-BFGS-B", tol=1e-7).x / spread
        values[0] -= values @ centre
        return values

    def held_out_scores(self, names: Sequence[str]) -> Floats:
        design, scores = self._design(names), np.zeros(len(self.owners))
        for train, test in self._splits:
            scores[test[self.owners]] = design[test[self.owners]] @ self._solve(design, train)
        return scores

    def held_out_loss(self, names: Sequence[str]) -> float:
        return float(self._losses(self.held_out_scores(names))[0] @ self.weights)

    def ablation(self, names: Sequence[str]) -> dict[str, float]:
        """How much the held-out loss rises without each feature."""
        whole = self.held_out_loss(names)
        return {n: self.held_out_loss([m for m in names if m != n]) - whole for n in names}

    def useful_features(self) -> dict[str, float]:
        """The ablation of what is left once features that do not help have gone, one by one."""
        names = list(self.names)
        while True:
            gains = self.ablation(names)
            weak = sorted((name for name in names if gains[name] < LEAST_GAIN), key=gains.get)
            if not weak:
                return gains
            for name in weak:
                rest = [other for other in names if other != name]
                if self.held_out_loss(rest) - self.held_out_loss(names) < LEAST_GAIN:
                    names = rest

    def sharpness(self, names: Sequence[str]) -> float:
        """The factor that makes the scores as sure as they deserve to be on a source left out."""
        scores = self.held_out_scores(names)
        weights = self.weights * ~np.isin(self.sets, OWN_SOURCES)
        if not weights.any():
            return 1
        best = minimize_scalar(lambda k: self._losses(k * scores)[0] @ weights, bounds=(0.3, 1))
        return float(best.x)

    def head(self, names: Sequence[str], used: Mask, sharpness: float = 1) -> Head:
        bias, *values = (sharpness * self._solve(self._design(names), used)).round(3).tolist()
        return Head(dict(zip(names, values, strict=True)), bias)

    def lowest_scores(self, head: Head) -> Floats:
        """The score of each row's weakest part."""
        scores = self._design(list(head.weights)) @ [head.bias, *head.weights.values()]
        return np.minimum.reduceat(scores, np.searchsorted(self.owners, range(len(self.rows))))
