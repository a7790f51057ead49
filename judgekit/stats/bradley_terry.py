"""Bradley-Terry ratings from votes between pairs of systems, corrected by a few human votes."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from judgekit.core.types import Figure
from judgekit.stats.intervals import MIN_GROUPS, Codes, Floats, critical_value, effective_count
from judgekit.stats.resampling import Mask

POINTS = 400 / math.log(10)
"""Rating points for each unit of log odds."""
PRIOR_SD = 400
"""In points. Without a prior, an unbeaten system's rating would be infinite."""
PRIOR_PRECISION = (POINTS / PRIOR_SD) ** 2
MEAN = 1000
_LENGTH_PRECISION = 0.01
_UNSEEN_UPSETS = 0.5
_RUNAWAY = 12
_MAX_STEPS = 100


class Votes(NamedTuple):
    """An outcome is 1 if the first system won, 0.5 for a tie, 0 if it lost, and NaN for none."""

    first: Codes
    second: Codes
    outcomes: Floats
    groups: Codes
    weights: Floats
    """1 over the chance that the row was chosen to get its outcome."""
    judged: Floats | None = None
    """A judge's outcomes, on far more of the rows, with which to sharpen the ratings."""
    length_gaps: Floats | None = None
    """If given, the ratings are for answers of equal length."""

    def within(self, chosen: Mask) -> "Votes":
        return Votes(*(None if each is None else each[chosen] for each in self))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Ratings:
    """Of the largest set of systems that the votes connect. The others have no rating."""

    places: dict[int, int]
    """Where each rated system stands in the arrays."""
    points: Floats
    errors: Floats
    gap_errors: Floats
    counts: Codes
    degrees: Floats
    doubts: list[str | None]
    """Why a rating has no interval."""
    unbounded: list[int]
    """The systems that never lose to the rest, or never score against them."""

    def rating(self, system: int) -> Figure:
        if (i := self.places.get(system)) is None:
            return Figure(None, why="no votes connect it to the others")
        return self._figure(self.points[i], self.errors[i], [i], 0.95)

    def gap(self, first: int, second: int, level: float) -> Figure:
        i, j = self.places[first], self.places[second]
        return self._figure(self.points[i] - self.points[j], self.gap_errors[i, j], [i, j], level)

    def _figure(self, value: float, error: float, places: list[int], level: float) -> Figure:
        value = float(value)
        n = int(self.counts[places].min())
        if why := next(filter(None, (self.doubts[i] for i in places)), None):
            return Figure(value, None, n, why)
        half = critical_value(level, float(self.degrees[places].min())) * float(error)
        return Figure(value, (value - half, value + half), n)


def bradley_terry(votes: Votes, systems: int) -> Ratings:
    """Maximum likelihood ratings with a mean of 1000, and errors that are clustered by group.

    With `judged`, this is prediction-powered inference. Each human vote is adjusted by how far the
    judge's vote on that row departs from the judge's own ratings, times the weight from 0 to 1
    that makes the errors least. Those departures sum to zero over all rows, so no judge can bias
    the result, and a useless one gets no weight.

    >>> rows = np.arange(40)
    >>> votes = Votes(rows * 0, rows * 0 + 1, np.tile([1, 1, 1, 0.0], 10), rows, np.ones(40))
    >>> bradley_terry(votes, 2).points.round().tolist()
    [1095.0, 905.0]
    """
    rated = _largest_component(votes, systems)
    places = np.cumsum(rated) - 1
    used = rated[votes.first] & rated[votes.second]
    if votes.judged is None:
        used &= ~np.isnan(votes.outcomes)
    votes = votes.within(used)
    fit = _Fit(votes._replace(first=places[votes.first], second=places[votes.second]))
    names = np.flatnonzero(rated)
    found = Ratings(
        dict(zip(names.tolist(), range(len(names)), strict=True)),
        *fit.estimate(0),
        fit.counts,
        np.maximum(fit.groups - 1, 2),
        fit.doubts,
        names[fit.unbounded].tolist(),
    )
    if votes.judged is None:
        return found
    points, errors, gap_errors = fit.estimate(fit.judge_weight())
    # The weight suits all systems together. For one alone, a larger error is noise in its estimate.
    errors, gap_errors = np.minimum(errors, found.errors), np.minimum(gap_errors, found.gap_errors)
    return replace(found, points=points, errors=errors, gap_errors=gap_errors)


def fit_logistic(design: Any, wins: Floats, counts: Floats, prior: Floats) -> tuple[Floats, Floats]:
    """The coefficients and the curvature at them, by Newton's method. `prior` is a precision."""
    from scipy.sparse import csr_array

    design = csr_array(design)
    coefficients = np.zeros(design.shape[1])
    for _ in range(_MAX_STEPS):
        expected = chances(design, coefficients)
        spread = counts * expected * (1 - expected) + 1e-12
        curvature = (design.T @ (design * spread[:, None])).toarray() + prior
        gradient = design.T @ (wins - counts * expected) - prior @ coefficients
        step = np.linalg.solve(curvature, gradient)
        coefficients += step / max(1, abs(step).max())  # A full Newton step can overshoot.
        if abs(step).max() < 1e-10:
            break
    return coefficients, curvature


def chances(design: Any, coefficients: Floats) -> Floats:
    return np.asarray((1 + np.tanh(design @ coefficients / 2)) / 2)


class _Fit:
    """Fits ratings to votes. Their systems are numbered from 0, and all are connected."""

    def __init__(self, votes: Votes) -> None:
        from scipy.sparse import csr_array, hstack

        self._votes = votes
        known = ~np.isnan(votes.outcomes)
        rows = np.arange(len(votes.first))
        self._size = size = int(max(votes.first.max(), votes.second.max())) + 1
        sides = np.append(votes.first, votes.second)
        played = csr_array((np.ones(len(sides)), (np.tile(rows, 2), sides)))
        self._design = csr_array((np.repeat([1.0, -1.0], len(rows)), (np.tile(rows, 2), sides)))
        if votes.length_gaps is not None:
            self._design = hstack([self._design, csr_array(votes.length_gaps[:, None])], "csr")
        self._by_group = csr_array((np.ones(len(rows)), (votes.groups, rows)))
        self.unbounded = _unbounded(votes.within(known), size)
        weights = np.where(known, votes.weights, 0)
        # The prior is worth less than one vote. Where it matters, a whole group counts as one.
        worth = len(np.unique(votes.groups[known])) if self.unbounded.any() else known.sum()
        self._weights: Floats = weights * worth / weights.sum()
        self._wins = self._weights * np.nan_to_num(votes.outcomes)
        self._adjustments = np.zeros(len(rows))

        columns = played[known].tocsc()
        own = np.split(columns.indices, columns.indptr[1:-1])  # Each system's votes.
        groups, weights = votes.groups[known], weights[known]
        sizes = [np.bincount(np.unique(groups[r], return_inverse=True)[1], weights[r]) for r in own]
        self.counts = np.array([len(r) for r in own])
        self.doubts = [_too_few(len(each), n) for each, n in zip(sizes, self.counts, strict=True)]
        self.groups = np.array([max(effective_count(each.astype(float)), 2) for each in sizes])

    def estimate(self, judge_weight: float) -> tuple[Floats, Floats, Floats]:
        """The ratings, their standard errors, and those of the gap between each two."""
        wins = self._wins + judge_weight * self._adjustments
        strengths, inverse, prior = self._solve(wins, self._weights)
        scores = self._scores(wins - self._weights * chances(self._design, strengths))
        # A sample may lack the upsets that a system will have, and then shows too little spread.
        unseen = _UNSEEN_UPSETS * (np.arange(len(prior)) < self._size)
        covariance = inverse @ ((scores.T @ scores).toarray() + np.diag(prior + unseen)) @ inverse.T
        stretch = np.sqrt((self.groups + 1) / (self.groups - 1))
        variances = covariance.diagonal()
        gaps = np.sqrt((np.add.outer(variances, variances) - 2 * covariance).clip(0))
        return (
            MEAN + POINTS * (strengths[: self._size] - strengths[: self._size].mean()),
            POINTS * stretch * np.sqrt(variances),
            POINTS * np.maximum.outer(stretch, stretch) * gaps,
        )

    def judge_weight(self) -> float:
        assert self._votes.judged is not None
        scored = ~np.isnan(self._votes.judged)
        judged = np.nan_to_num(self._votes.judged)
        own = self._solve(judged, scored * 1.0, with_prior=True)[0]
        departures = scored * (judged - chances(self._design, own))
        self._adjustments = (self._weights.mean() - self._weights) * departures
        strengths, inverse, _ = self._solve(self._wins, self._weights)
        human = self._scores(self._wins - self._weights * chances(self._design, strengths))
        judge = self._scores(self._adjustments)
        shared, alone = (
            np.trace(inverse @ (each.T @ judge).toarray() @ inverse.T) for each in (human, judge)
        )
        return float(np.clip(-shared / alone, 0, 1)) if alone > 1e-12 else 0.0

    def _scores(self, residuals: Floats) -> Any:
        return self._by_group @ (self._design * residuals[:, None])

    def _solve(
        self, wins: Floats, counts: Floats, *, with_prior: bool = False
    ) -> tuple[Floats, Floats, Floats]:
        """The coefficients, how the centred ones move with the scores, and the prior used."""
        is_system = 1.0 * (np.arange(self._design.shape[1]) < self._size)
        with_prior |= bool(self.unbounded.any())
        prior = np.where(is_system, PRIOR_PRECISION if with_prior else 0.0, _LENGTH_PRECISION)
        mean = np.outer(is_system, is_system) / self._size  # Votes fix gaps alone, so this is held.
        found, curvature = fit_logistic(self._design, wins, counts, np.diag(prior) + mean)
        if abs(found).max() > _RUNAWAY and not with_prior:
            return self._solve(wins, counts, with_prior=True)
        return found, ((np.eye(len(mean)) - mean) @ np.linalg.inv(curvature))[: self._size], prior


def _too_few(groups: int, votes: int) -> str | None:
    """Why a system with this many groups and votes has no interval, or None if it has one."""
    if groups >= MIN_GROUPS:
        return None
    unit = "votes" if groups == votes else "groups"
    return f"too few {unit} to tell (an interval needs {MIN_GROUPS})"


def _components(starts: Codes, ends: Codes, size: int, connection: str) -> Codes:
    from scipy.sparse.csgraph import connected_components

    links = np.zeros((size, size), bool)
    links[starts, ends] = True
    return np.asarray(connected_components(links, connection=connection)[1])


def _largest_component(votes: Votes, systems: int) -> Mask:
    known = ~np.isnan(votes.outcomes)
    components = _components(votes.first[known], votes.second[known], systems, "weak")
    return np.asarray(components == np.bincount(components).argmax())


def _unbounded(votes: Votes, size: int) -> Mask:
    """The systems with no finite rating, as no chain of wins or ties leads to them and back."""
    won, lost = votes.outcomes > 0, votes.outcomes < 1
    starts = np.append(votes.first[won], votes.second[lost])
    ends = np.append(votes.second[won], votes.first[lost])
    components = _components(starts, ends, size, "strong")
    sizes = np.bincount(components)
    return np.asarray((components != sizes.argmax()) | (sizes.max() == 1))
