"""The recalibrations that are tried, each learnt from a sample of labels."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from judgekit.analysis.alignment.training_data import TrainingData, TrainingSample
from judgekit.judges.aligned.recalibration import CONSTANT, Linear, Recalibration, Steps
from judgekit.stats.intervals import Floats
from judgekit.stats.resampling import quantile_bins

_PENALTIES = (36.0, 6.0, 1.0)
_BINS = 12
_THRESHOLDS = 60
_SMOOTHING = 0.1  # The absolute error is rounded off this near zero, so that it has a slope.


class Learner(NamedTuple):
    method: str
    learn: Callable[[TrainingSample], Recalibration]


def merit(measure: str, grades: Floats, labels: Floats, weights: Floats) -> float:
    """The measure over pooled labels, signed so that more is better. It only guides choices."""
    shares = weights / weights.sum()
    errors = grades - labels
    if measure in ("mae", "rmse"):
        return -float(shares @ (abs(errors) if measure == "mae" else errors**2))
    if measure == "weighted_kappa":
        apart = shares @ grades**2 + shares @ labels**2 - 2 * (shares @ grades) * (shares @ labels)
        return 1 - float(shares @ errors**2 / apart) if apart > 1e-12 else 0.0
    matches = float(shares @ (errors == 0))
    if measure == "accuracy":
        return matches
    chance = sum((shares @ (grades == c)) * (shares @ (labels == c)) for c in np.unique(labels))
    return (matches - chance) / (1 - chance) if chance < 1 - 1e-12 else 0.0


def learners(data: TrainingData) -> Iterator[Learner]:
    """The recalibrations that suit these grades and labels, simplest first."""
    levels = data.levels
    measure = data.measure
    for name, each in data.inputs.items():
        if each.middle is None or not data.coding.bounds:
            continue
        if data.coding.pairwise:
            yield Learner("map", partial(_tie_band, name, each.middle, measure))
        elif len(levels) > 2:
            yield Learner("map", partial(monotone_map, name, levels, measure))
        elif _has_a_cut_to_learn(data, name):
            yield Learner("threshold", partial(_threshold, name, levels, measure))
    if len(data.features) == 1 and data.coding.bounds and len(levels) == 2:
        return  # A fit of one feature to two levels is only a threshold.
    for penalty in _PENALTIES:
        yield Learner("fit", partial(fit, data, penalty))


def _has_a_cut_to_learn(data: TrainingData, name: str) -> bool:
    """False for a judge that gives one grade, or two that are read as the two labels already."""
    grades = np.unique(data.study.judges[name].values[data.usable])
    if len(grades) != 2:
        return len(grades) > 2
    return tuple(data.on_label_scale(name, grades)) != data.levels


def fit(data: TrainingData, penalty: float, sample: TrainingSample) -> Linear:
    by_class = data.has_classes or data.measure in ("kappa", "accuracy")
    learn = _logistic if by_class else _regression
    found = learn(data.levels, data.measure, penalty, sample)
    return replace(found, of_pairs=data.coding.pairwise)


def _cuts(values: Floats, most: int) -> Floats:
    """Places between the distinct values, each as short to write as it can be."""
    bins = quantile_bins(values, most)
    cuts = []
    for upper in range(1, bins.max() + 1):
        low, high = values[bins < upper].max(), values[bins == upper].min()
        rounded = (round((low + high) / 2, digits) for digits in range(16))
        cuts.append(next((r for r in rounded if abs(2 * r - low - high) < (high - low) / 2), high))
    return np.array(cuts, float)


def _threshold(name: str, levels: tuple[float, ...], measure: str, sample: TrainingSample) -> Steps:
    values = sample.features[name]
    low, high = levels
    if not len(cuts := _cuts(values, _THRESHOLDS)):
        return monotone_map(name, levels, measure, sample)
    merits = np.array([merit(measure, np.where(values >= c, high, low), *sample[1:]) for c in cuts])
    best = np.flatnonzero(merits >= merits.max() - 1e-12)
    return Steps(name, (float(cuts[best[len(best) // 2]]),), levels)


def _tie_band(name: str, middle: float, measure: str, sample: TrainingSample) -> Steps:
    """Learns how wide a tie is, for pairs. The middle always ties: to call it would be a guess."""
    leads = np.append(abs(sample.features[name] - middle).round(9), 0)
    size = len(sample.labels)
    widths = _cuts(leads, _THRESHOLDS).tolist() or [0.25]
    cuts = [(round(middle - width, 9), round(middle + width, 9)) for width in widths]
    return max(
        (Steps(name, each, (0.0, 0.5, 1.0)) for each in cuts),
        key=lambda each: merit(measure, each.predict(sample.features, size)[0], *sample[1:]),
    )


def monotone_map(
    name: str, levels: tuple[float, ...], measure: str, sample: TrainingSample
) -> Steps:
    """Isotonic regression onto the levels, by dynamic programming."""
    values = sample.features[name]
    labels = sample.labels
    weights = sample.weights
    cuts = _cuts(values, _BINS)
    errors = abs(labels[:, None] - np.array(levels))
    losses = {"mae": errors, "kappa": errors > 0, "accuracy": errors > 0}.get(measure, errors**2)
    costs = np.zeros((len(cuts) + 1, len(levels)))
    np.add.at(costs, np.searchsorted(cuts, values, side="right"), losses * weights[:, None])
    for place in range(1, len(costs)):
        costs[place] += np.minimum.accumulate(costs[place - 1])
    chosen = [int(costs[-1].argmin())]
    for line in costs[-2::-1]:
        chosen.insert(0, int(line[: chosen[0] + 1].argmin()))
    rises = np.flatnonzero(np.diff(chosen))
    grades = [levels[chosen[place]] for place in (0, *(rises + 1))]
    return Steps(name, tuple(cuts[rises].tolist()), tuple(grades))


class _Design:
    """The features on one footing, so that a single penalty suits them all."""

    def __init__(self, sample: TrainingSample) -> None:
        self._names = [name for name, values in sample.features.items() if np.ptp(values) > 1e-9]
        given = np.array([sample.features[name] for name in self._names])
        given = given.reshape(len(self._names), len(sample.labels)).T
        self._means = np.average(given, axis=0, weights=sample.weights)
        # A feature that few rows have is not scaled up, so the penalty holds it back the more.
        present = (given != 0).mean(axis=0)
        sparse = np.sqrt((given**2).mean(axis=0) / np.maximum(present, 1e-9)) / 2
        self._spreads = np.where(present > 0.5, given.std(axis=0), sparse)
        self._matrix = np.column_stack([(given - self._means) / self._spreads, np.ones(len(given))])

    def solve(
        self, loss: Callable[[Floats], tuple[float, Floats]], outputs: int, penalty: float
    ) -> Floats:
        """Ridge-penalised weights in the features' own units, with the constant last."""
        from scipy.optimize import minimize

        matrix = self._matrix
        held = np.append(np.full(len(self._names), penalty), 1e-3)[:, None]

        def objective(flat: Floats) -> tuple[float, Floats]:
            weights = flat.reshape(-1, outputs)
            value, slopes = loss(matrix @ weights)
            total = value + float((held * weights**2).sum()) / 2
            return total, (matrix.T @ slopes + held * weights).ravel()

        start = np.zeros(matrix.shape[1] * outputs)
        found = minimize(objective, start, jac=True, method="L-BFGS-B", tol=1e-7).x
        *slopes, constant = found.reshape(-1, outputs)
        own = np.reshape(slopes, (-1, outputs)) / self._spreads[:, None]
        return np.vstack([own, constant - self._means @ own])

    def named(self, weights: Floats) -> dict[str, float]:
        """The weights by feature, rounded so that the judge that is saved is the one measured."""
        pairs = zip([*self._names, CONSTANT], weights.tolist(), strict=True)
        return {name: float(f"{weight:.5g}") for name, weight in pairs if abs(weight) > 1e-9}


def _logistic(
    levels: tuple[float, ...], measure: str, penalty: float, sample: TrainingSample
) -> Linear:
    design = _Design(sample)
    weights = sample.weights[:, None]
    given = sample.labels[:, None] == np.array(levels)

    def loss(sums: Floats) -> tuple[float, Floats]:
        sums = sums - sums.max(axis=1, keepdims=True)
        logs = sums - np.log(np.exp(sums).sum(axis=1, keepdims=True))
        return -float((weights * given * logs).sum()), weights * (np.exp(logs) - given)

    found = design.solve(loss, len(levels), penalty)
    named = tuple(design.named(column - found[:, 0]) for column in found.T)
    # Kappa rewards finding a rare class, so it may pay to choose one that is not the likeliest.
    rarity = -np.log((weights * given).sum(axis=0) + 1)
    tilts = (0, 0.5, 1) if measure.endswith("kappa") else (0,)
    starts = [(tilt * (rarity - rarity[0])).round(3) + 0.0 for tilt in tilts]
    fits = [Linear(named, levels, tuple(each.tolist())) for each in starts]
    size = len(sample.labels)
    return max(fits, key=lambda f: merit(measure, f.predict(sample.features, size)[0], *sample[1:]))


def _regression(
    levels: tuple[float, ...], measure: str, penalty: float, sample: TrainingSample
) -> Linear:
    design = _Design(sample)
    weights = sample.weights[:, None]
    labels = sample.labels[:, None]
    centre, spread = labels.mean(), labels.std() or 1.0
    wanted = (labels - centre) / spread
    top = labels >= levels[-1]
    bottom = labels <= levels[0]

    def loss(sums: Floats) -> tuple[float, Floats]:
        errors = sums - wanted
        # Grades are cut off at the ends of the scale, so it costs nothing to overshoot one.
        errors[(top & (errors > 0)) | (bottom & (errors < 0))] = 0
        if measure != "mae":
            return float((weights * errors**2).sum()) / 2, weights * errors
        sizes = np.hypot(errors, _SMOOTHING)
        return float((weights * sizes).sum()), weights * errors / sizes

    found = design.solve(loss, 1, penalty)[:, 0] * spread
    found[-1] += centre
    return Linear((design.named(found),), levels)
