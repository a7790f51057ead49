"""Measure the coverage and the width of every kind of interval, on simulated data.

python benchmarks/coverage.py [--runs N] [--details] [FAMILY ...]

It prints the table in docs/statistics.md, and fails if a figure covers less than 93% by more than
chance would explain. Each setting has its own seed, so a family alone gives the same figures.
"""

import argparse
import sys
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import bdtr, expit, ndtr

from judgekit.analysis.calibration.measures import CORRELATIONS, ERRORS, Estimator, Means
from judgekit.analysis.calibration.study import Study
from judgekit.api.columns import table_of_columns
from judgekit.benchmarks.memgallery.scores import _balanced
from judgekit.benchmarks.rng import scores as games
from judgekit.core.options import CalibrationOptions
from judgekit.core.types import Figure
from judgekit.stats.averages import mean_of_means
from judgekit.stats.bradley_terry import POINTS, Votes, bradley_terry
from judgekit.stats.corrected_gaps import PartlyLabelled, corrected_difference
from judgekit.stats.intervals import Codes, Floats, bootstrap, mean_interval
from judgekit.stats.length_control import length_controlled_win_rate
from judgekit.stats.paired import paired_difference
from judgekit.stats.ratings import Match, elo_ratings

TARGET = 0.93
SIZES = (20, 50, 200)
POPULATION = 100_000
EVEN = (0.1, 0.15, 0.2, 0.2, 0.2, 0.15)
SKEWED = (0.03, 0.02, 0.03, 0.07, 0.2, 0.65)
NEARLY_PERFECT = (0.02, 0, 0, 0, 0.03, 0.95)


class Design(NamedTuple):
    """How the rows fall into groups, and the correlation of the chances within a group."""

    name: str
    groups: Codes
    alike: float = 0

    @property
    def n(self) -> int:
        return len(self.groups)

    def normal(self, rng: Generator) -> Floats:
        shared, own = rng.standard_normal((2, self.n))
        return self.alike**0.5 * shared[self.groups] + (1 - self.alike) ** 0.5 * own

    def uniform(self, rng: Generator) -> Floats:
        return ndtr(self.normal(rng))

    def grades(self, rng: Generator, shares: tuple[float, ...]) -> Floats:
        return np.searchsorted(np.cumsum(shares)[:-1], self.uniform(rng)).astype(float)


def rows(n: int) -> Design:
    return Design(f"{n} rows", np.arange(n))


def equal(n: int, count: int, alike: float = 0.5) -> Design:
    return Design(f"{n} in {count} groups, r={alike}", np.arange(n) * count // n, alike)


def lopsided(n: int, alike: float = 0.5, count: int = 10) -> Design:
    groups = np.append(np.zeros(n // 2, int), 1 + np.arange(n // 2) % (count - 1))
    return Design(f"{n} in {count} groups, half in one, r={alike}", groups, alike)


def uneven(n: int, alike: float = 0.5) -> Design:
    groups = np.unique(np.log(np.linspace(1, 50, n)) * 4 // 1, return_inverse=True)[1]
    return Design(f"{n} in uneven groups, r={alike}", groups, alike)


PLAIN = [rows(n) for n in SIZES]
GROUPED = [
    *(
        equal(n, count)
        for n, count in ((20, 1), (20, 2), (20, 10), (50, 5), (50, 10), (200, 3), (200, 40))
    ),
    *(equal(200, 10, alike) for alike in (0, 0.2, 0.9)),
    *(lopsided(n) for n in (20, 50)),
    *(lopsided(200, alike) for alike in (0, 0.1, 0.5, 0.9)),
    lopsided(200, 0.2, 40),
    uneven(200),
]
SOME_GROUPED = [equal(50, 10), equal(200, 5), lopsided(200)]

Figures = Mapping[str, Figure | Callable[[], Figure]]
"""A costly figure is a function, so that one can be measured again without the rest."""
Model = Callable[[Design, Generator], Figures]
"""Draws a sample and gives its figures. A name is the kind of interval, then maybe ': detail'."""


class Setting(NamedTuple):
    name: str
    model: Model
    design: Design
    truth: Mapping[str, float] | None = None
    """If None, the figures of a very large sample."""
    cost: int = 1
    """A slow setting gets this many times fewer runs."""


def means() -> Iterator[Setting]:
    def model(shares: tuple[float, ...], design: Design, rng: Generator) -> dict[str, Figure]:
        values = design.grades(rng, shares) / (len(shares) - 1)
        return {kind(shares, design): mean_interval(values, (0, 1), design.groups)}

    def kind(shares: tuple[float, ...], design: Design) -> str:
        return ("Rate" if len(shares) == 2 else "Mean grade") + _grouping(design)

    rates = [(1 - rate, rate) for rate in (0.01, 0.05, 0.2, 0.5, 0.9, 0.98)]
    for shares, design in product([*rates, EVEN, SKEWED, NEARLY_PERFECT], PLAIN + GROUPED):
        truth = np.average(np.linspace(0, 1, len(shares)), weights=shares)
        name = f"rate {shares[1]}" if len(shares) == 2 else f"grades {shares}"
        yield Setting(name, partial(model, shares), design, {kind(shares, design): truth})


def differences() -> Iterator[Setting]:
    def flips(up: float, down: float, design: Design, rng: Generator) -> tuple[Floats, Floats]:
        luck = design.uniform(rng)
        return 5.0 * (luck < down), 5.0 * (luck > 1 - up)

    def redrawn(old: Any, new: Any, design: Design, rng: Generator) -> tuple[Floats, Floats]:
        return design.grades(rng, old), design.grades(rng, new)

    def collapses(shares: Any, gain: float, lost: float, design: Design, rng: Generator) -> Any:
        """Many rows gain a point, and a few fall to 0."""
        old, luck = design.grades(rng, shares), design.uniform(rng)
        return old, np.where(luck < lost, 0, np.minimum(old + (luck > 1 - gain), 5))

    def long_tail(design: Design, rng: Generator) -> tuple[Floats, Floats]:
        old, new = (np.minimum(np.exp(1.3 * design.normal(rng)) * s, 5) for s in (0.1, 0.25))
        return old, new

    def model(draw: Any, design: Design, rng: Generator) -> dict[str, Figure]:
        figure = paired_difference(*draw(design, rng), (0, 5), design.groups).scaled(1 / 5)
        return {"Paired difference" + _grouping(design): figure}

    mostly_four = (0, 0, 0, 0.1, 0.7, 0.2)
    draws = {
        "10% up, 10% down": partial(flips, 0.1, 0.1),
        "5% down": partial(flips, 0, 0.05),
        "30% up, 2% down": partial(flips, 0.3, 0.02),
        "even grades": partial(redrawn, EVEN, EVEN),
        "skewed grades": partial(redrawn, SKEWED, NEARLY_PERFECT),
        "a long tail": long_tail,
        **{
            f"{name} grades, {gain:.0%} gain, {lost:.0%} collapse": partial(
                collapses, shares, gain, lost
            )
            for name, shares, gain in (("even", EVEN, 0.5), ("high", mostly_four, 0.6))
            for lost in (0.015, 0.05, 0.12)
        },
    }
    for name, draw in draws.items():
        bound = partial(model, draw)
        (truth,) = _population(bound).values()
        for design in [*PLAIN, *SOME_GROUPED, equal(20, 2), lopsided(200, 0.1), uneven(200)]:
            yield Setting(name, bound, design, {"Paired difference" + _grouping(design): truth})


def comparisons() -> Iterator[Setting]:
    def model(level: float, slope: float, longer: float, design: Design, rng: Generator) -> Any:
        gaps = (300 * (design.normal(rng) + longer)).round()
        chance, luck = expit(level + slope * np.tanh(gaps / 300)), design.uniform(rng)
        swapped = np.where(rng.random(design.n) < 0.7, luck, rng.random(design.n))
        first, second = luck < chance, swapped < chance
        wins, groups = (first * 1.0 + second) / 2, design.groups
        return {
            "Length-controlled win rate": length_controlled_win_rate(wins, gaps, groups, rng),
            "Length-controlled win rate: one order": length_controlled_win_rate(
                first * 1.0, gaps, groups, rng
            ),
            "Win rate": mean_interval(wins, (0, 1), groups),
            "Position consistency": mean_interval(first == second, (0, 1), groups),
        }

    for case in ((0, 1, 0), (0.5, 2, 0.7), (3, 1, 0), (-2, 1.5, 1.2)):
        bound, name = partial(model, *case), "logit {}, slope {}, longer by {} sd".format(*case)
        yield from (Setting(name, bound, design, cost=4) for design in PLAIN + SOME_GROUPED)


_MEASURES = {
    "accuracy": "Accuracy, within one",
    "within_one": "Accuracy, within one",
    "kappa": "Kappa",
    "weighted_kappa": "Weighted kappa",
    "alpha": "Alpha",
    "spearman": "Correlations",
    "kendall": "Correlations",
    "pearson": "Correlations",
    "auc": "AUC",
    "mae": "MAE",
    "rmse": "RMSE",
    "leniency": "Leniency",
}


class Labels(NamedTuple):
    draw: Callable[[Design, Generator], list[Floats]]
    """The grades of two judges, and then the labels of two raters."""
    span: int = 1
    level: str | None = None


def _calibrated(labels: Labels, weighted: bool, design: Design, rng: Generator) -> Figures:
    """With no rubric, so the scale is what the sample shows. As many rows again have no label."""
    both = Design("", np.append(design.groups, design.groups + design.n), design.alike)
    first, second, *raters = labels.draw(both, rng)
    chances = np.where(first < first.mean(), 0.9, 0.3) if weighted else None
    chosen = np.arange(both.n) < design.n if chances is None else rng.random(both.n) < chances
    given = dict(enumerate(np.where(chosen, raters, np.nan)))
    table = table_of_columns({"a": first, "b": second}, given, both.groups, chances)
    study = Study.of(table, CalibrationOptions(level=labels.level))
    estimator, judge, everywhere = Estimator(study), study.judges["a"], np.ones(both.n, bool)
    own, humans = estimator.judge(judge), estimator.raters(everywhere)
    means, main = Means(study, everywhere), study.coding.measure

    def on_the_scale(figure: Callable[[], Figure]) -> Figure:
        return figure().scaled(1 / labels.span)

    def share(measure: str, value: float) -> Figure:
        return estimator.share(own, [getattr(part, measure)(value) for part in own.parts])

    figures = {
        "Labelled mean": partial(on_the_scale, means.by_labels),
        "Corrected mean": partial(on_the_scale, partial(means.corrected, judge)),
        "Alpha: of the raters": partial(estimator.raters_alpha, everywhere),
        "Alt-test advantage": lambda: estimator.alt_test(judge).advantage,
        "Gap to the raters": partial(estimator.difference, own, humans, main),
        "Gap between judges": lambda: estimator.difference(
            own, estimator.judge(study.judges["b"]), main
        ),
    }
    graded = study.coding.level != "nominal" or labels.span > 1
    measures = ["accuracy", "kappa", "alpha", *(["leniency"] if study.coding.bounds else [])]
    measures += ["within_one", "weighted_kappa", "mae", "rmse", *CORRELATIONS] * graded
    measures += ["auc"] * bool((first % 1).any())
    wanted = [("judge", own, measure) for measure in measures]
    wanted += [("raters", humans, m) for m in measures if m not in ("alpha", "leniency", "auc")]
    if graded:
        consensus = estimator.consensus(judge, everywhere)
        wanted += [("consensus", consensus, m) for m in (*CORRELATIONS, "mae", "rmse")]
    for side, pairing, measure in wanted:
        figure = partial(estimator.figure, pairing, measure)
        name = f"{_MEASURES[measure]}: {measure} of the {side}"
        figures[name] = partial(on_the_scale, figure) if measure in ERRORS else figure
    for value in study.coding.names:
        for measure in ("precision", "recall"):
            figures[f"Precision, recall: {measure} of {value:g}"] = partial(share, measure, value)
        if not study.coding.bounds:
            corrected = Means(study, everywhere, value).corrected
            figures[f"Corrected mean: share of {value:g}"] = partial(corrected, judge)
    return figures


def calibrations() -> Iterator[Setting]:
    def passes(rate: float, *errors: float) -> Labels:
        def label(design: Design, rng: Generator) -> list[Floats]:
            truth = design.uniform(rng) < rate
            return [1.0 * (truth ^ (design.uniform(rng) < error)) for error in errors]

        return Labels(label)

    def graded(shares: tuple[float, ...], blunders: float) -> Labels:
        def label(design: Design, rng: Generator) -> list[Floats]:
            truth = design.grades(rng, shares)
            noisy = [truth + sd * design.normal(rng) for sd in (0.6, 0.9, 0.4, 0.4)]
            noisy[0] = np.where(design.uniform(rng) < blunders, 5 - truth, noisy[0])
            return [grades.round().clip(0, 5) + 0.0 for grades in noisy]

        return Labels(label, span=5)

    def scored(design: Design, rng: Generator) -> list[Floats]:
        truth = 1.0 * (design.uniform(rng) < 0.8)
        scores = [expit(shift * truth + design.normal(rng)).round(1) for shift in (2.2, 1)]
        return [*scores, truth, np.where(rng.random(design.n) < 0.03, 1 - truth, truth)]

    def classes(design: Design, rng: Generator) -> list[Floats]:
        truth = design.grades(rng, (0.7, 0.2, 0.1))
        slips = (design.uniform(rng) < error for error in (0.2, 0.3, 0.1, 0.1))
        return [np.where(slip, rng.integers(3, size=design.n), truth) for slip in slips]

    labels = {
        "50% pass, 10% errors": (passes(0.5, 0.1, 0.15, 0.05, 0.05), [*PLAIN, *SOME_GROUPED]),
        "90% pass, 20% errors": (
            passes(0.9, 0.2, 0.1, 0, 0.05),
            [*PLAIN, *SOME_GROUPED, equal(50, 2)],
        ),
        "5% pass, 2% errors": (passes(0.05, 0.02, 0.05, 0.01, 0.01), PLAIN),
        "even grades": (graded(EVEN, 0), PLAIN),
        "even grades, 5% blunders": (graded(EVEN, 0.05), PLAIN),
        "skewed grades, 5% blunders": (graded(SKEWED, 0.05), [*PLAIN, *SOME_GROUPED]),
        "three classes": (Labels(classes, level="nominal"), [rows(20), rows(50)]),
        "scores against 80% passes": (Labels(scored), [*PLAIN, equal(50, 10)]),
    }
    for name, (label, designs) in labels.items():
        model = partial(_calibrated, label, False)
        yield from (Setting(name, model, design, cost=4) for design in designs)
        if name.startswith(("90%", "skewed")):
            weighted, truth = partial(_calibrated, label, True), _population(model)
            yield Setting(f"{name}, low grades oversampled", weighted, rows(50), truth, 4)


def benchmarks() -> Iterator[Setting]:
    def abilities(shares: tuple[float, ...], design: Design, rng: Generator) -> dict[str, Figure]:
        groups, parts = design.groups, np.arange(design.n) % 4
        old, new = design.grades(rng, shares) / 5, design.grades(rng, SKEWED) / 5
        old, new = ([np.where(parts == p, side, np.nan) for p in range(4)] for side in (old, new))
        own = [mean_interval(column, (0, 1), groups) for column in old]
        gains = [paired_difference(a, b, (0, 1), groups) for a, b in zip(old, new, strict=True)]
        return {
            "Mean of means": mean_of_means(own, old, groups),
            "Mean of means: balanced": _balanced(*own[:2]),
            "Mean of gains": mean_of_means(gains, np.subtract(new, old), groups),
        }

    for shares in (EVEN, SKEWED, NEARLY_PERFECT):
        model = partial(abilities, shares)
        yield from (Setting(f"grades {shares}", model, d, cost=2) for d in PLAIN + SOME_GROUPED)


def bootstraps() -> Iterator[Setting]:
    def model(shares: tuple[float, ...], design: Design, rng: Generator) -> dict[str, Figure]:
        values = design.grades(rng, shares) / (len(shares) - 1)
        return {"Bootstrap": bootstrap(lambda w: w @ values / w.sum(), design.groups, rng, 400)}

    for shares, design in product(((0.05, 0.95), EVEN, SKEWED), PLAIN + SOME_GROUPED):
        truth = {"Bootstrap": np.average(np.linspace(0, 1, len(shares)), weights=shares)}
        yield Setting(f"the mean of {shares}", partial(model, shares), design, truth, 4)


def ratings() -> Iterator[Setting]:
    def model(truth: dict[str, float], design: Design, rng: Generator) -> dict[str, Figure]:
        pairs, matches = list(combinations(truth, 2)), []
        for game, luck in enumerate(design.uniform(rng)):
            a, b = pairs[game % len(pairs)]
            won = luck < 1 / (1 + 10 ** ((truth[b] - truth[a]) / 400))
            matches.append(Match(a, b, float(won), design.groups[game]))
        return elo_ratings(matches)

    for points in ((1500, 1500), (1750, 1250), (1700, 1520, 1280), (1900, 1500, 1400, 1200)):
        truth = {f"Elo: {place}": rating for place, rating in enumerate(points)}
        for design in [*PLAIN, equal(20, 2), equal(20, 5), *SOME_GROUPED]:
            yield Setting(f"ratings {points}", partial(model, truth), design, truth, 2)


def leaderboards() -> Iterator[Setting]:
    def voted(
        points: tuple[int, ...], stretch: float | None, design: Design, rng: Generator
    ) -> dict[str, Figure]:
        """With a judge, the design's rows are the labelled tenth."""
        times = 1 if stretch is None else 10
        groups = np.concatenate([design.groups + design.n * n for n in range(times)])
        whole = design._replace(groups=groups)
        first = rng.integers(len(points), size=whole.n)
        second = (first + rng.integers(1, len(points), size=whole.n)) % len(points)
        # In one group, each system is steadily better or worse than usual.
        form = rng.standard_normal((whole.n, len(points))) * (design.alike / 2) ** 0.5
        luck = form[groups, first] - form[groups, second]
        luck += rng.standard_normal(whole.n) * (1 - design.alike) ** 0.5
        gaps = np.subtract(np.take(points, first), np.take(points, second)) / POINTS
        outcomes, judged = 1.0 * (ndtr(luck) < expit(gaps)), None
        if stretch is not None:
            seen = np.where(rng.random(whole.n) < stretch / 2, ndtr(luck), rng.random(whole.n))
            judged, outcomes[design.n :] = 1.0 * (seen < expit(stretch * gaps)), np.nan
        votes = Votes(first, second, outcomes, groups, np.ones(whole.n), judged)
        found, kind = bradley_terry(votes, len(points)), "Rating" + ", corrected" * (times > 1)
        if len(found.places) < len(points):
            return {}
        figures = {f"{kind}: {n}": found.rating(n) for n in range(len(points))}
        return figures | {f"{kind}: gap": found.gap(0, 1, 0.95)}

    dominated = Design(
        "200 in 13 groups, 70% in one, r=0.5", (np.arange(200) - 135).clip(0) // 5, 0.5
    )
    for points in ((1000, 1000), (1200, 800), (1200, 1020, 780), (1300, 1050, 900, 750)):
        for stretch, design in product((None, 0, 1.6), [*PLAIN, *SOME_GROUPED, dominated]):
            kind = "Rating" + ", corrected" * (stretch is not None)
            truth = {f"{kind}: {n}": float(each) for n, each in enumerate(points)}
            truth[f"{kind}: gap"] = points[0] - points[1]
            model = partial(voted, points, stretch)
            yield Setting(f"ratings {points}, a judge of {stretch}", model, design, truth, 4)


def corrected_gaps() -> Iterator[Setting]:
    def model(
        rates: tuple[float, float], errors: float, same: bool, design: Design, rng: Generator
    ) -> dict[str, Figure]:
        """The design's rows are the labelled fifth."""
        groups = np.concatenate([design.groups + design.n * n for n in range(5)])
        whole, sides = design._replace(groups=groups), []
        ease = whole.normal(rng)
        for side, rate in enumerate(rates):
            labels = 1.0 * (ndtr(0.8 * ease + 0.6 * whole.normal(rng)) < rate)
            # The judge is lenient towards the new system alone.
            judged = np.where(rng.random(whole.n) < errors, side or 1 - labels, labels)
            labels[np.arange(whole.n) // design.n != (0 if same else side)] = np.nan
            sides.append(PartlyLabelled(judged, labels, np.ones(whole.n), groups, (0, 1)))
        return {
            "Corrected difference": corrected_difference(*sides, aligned=True),
            "Corrected mean in a leaderboard": sides[0].mean,
        }

    for rates, errors, same in product(((0.5, 0.6), (0.95, 0.9)), (0.05, 0.5), (True, False)):
        truth = {
            "Corrected difference": rates[1] - rates[0],
            "Corrected mean in a leaderboard": rates[0],
        }
        name = f"rates {rates}, {errors:.0%} errors, {'the same' if same else 'other'} rows"
        for design in [*PLAIN, equal(50, 10)]:
            yield Setting(name, partial(model, rates, errors, same), design, truth, 4)


def episodes() -> Iterator[Setting]:
    def model(skill: float, design: Design, rng: Generator) -> dict[str, Figure]:
        n, groups = design.n, design.groups
        solved, responses = design.uniform(rng) < skill, 20 + rng.poisson(30 * rng.gamma(2, 1, n))
        scores = games.game_scores(solved, rng.beta(5, 2, n), rng.beta(2, 3, n))
        aided, matched = rng.uniform(60, 100, n), 1 + rng.binomial(19, rng.beta(9 * skill, 2, n))
        plain = aided * np.where(design.uniform(rng) < skill, rng.uniform(0.9, 1.1, n), 0.2)
        unread = rng.binomial(responses, rng.beta(0.5, 15 * skill, n))
        counts = {
            "paths": 30 + rng.poisson(rng.gamma(4, 10, n)),
            "walls": rng.geometric(skill / 3, n) - 1,
        }
        return {
            "Game score": games.mean_score(scores, groups).scaled(0.01),
            "Share of responses": games.share_of_responses(unread, responses, groups).scaled(0.01),
            "Memory Gap": games.memory_gap(plain, aided, groups).scaled(0.01),
            "Count, responses per pair: ratio": games.ratio(
                responses, matched, groups, undefined=""
            ),
            **{
                f"Count, responses per pair: {k}": games.mean_count(c, groups)
                for k, c in counts.items()
            },
        }

    for skill in (0.1, 0.6, 0.95):
        model_ = partial(model, skill)
        for design in [rows(5), *PLAIN, equal(20, 5)]:
            yield Setting(f"a player who wins {skill:.0%}", model_, design, cost=2)


FAMILIES = {
    family.__name__: family
    for family in (
        means,
        differences,
        comparisons,
        calibrations,
        benchmarks,
        bootstraps,
        ratings,
        leaderboards,
        corrected_gaps,
        episodes,
    )
}


class Tally(NamedTuple):
    """What became of one figure in one setting."""

    figure: str
    setting: Setting
    runs: int
    given: int
    """The runs that gave an interval. Coverage and width are of these alone."""
    covered: int
    width: float
    ideal: float
    """The width of the narrowest fixed margin that would cover 95% of the time."""

    @property
    def kind(self) -> str:
        return self.figure.partition(":")[0]

    @property
    def coverage(self) -> float:
        return self.covered / self.given

    @property
    def falls_short(self) -> bool:
        return bool(bdtr(self.covered, self.given, TARGET) < 0.01)

    def __str__(self) -> str:
        return (
            f"{self.coverage:.3f} of {self.given}/{self.runs}, width {self.width:.3f} (ideal "
            f"{self.ideal:.3f}): {self.figure}; {self.setting.name}; {self.setting.design.name}"
        )


def _grouping(design: Design) -> str:
    return ", in groups" if design.groups.max() + 1 < design.n else ""


def _read(figure: Figure | Callable[[], Figure]) -> Figure:
    return figure() if callable(figure) else figure


@cache
def _population(model: Model) -> dict[str, float]:
    figures = model(rows(POPULATION), np.random.default_rng(0))
    return {name: value for name, f in figures.items() if (value := _read(f).value) is not None}


def measure(setting: Setting, runs: int, again: int = 8) -> list[Tally]:
    """Among hundreds of figures, some are under the target by luck.

    Each of those is measured afresh with `again` times the runs, and that result stands.
    """
    rng = np.random.default_rng(zlib.crc32(f"{setting.name} {setting.design.name}".encode()))
    truth = setting.truth or _population(setting.model)
    tallies = _tallies(setting, truth, runs, rng)
    if doubtful := {
        t.figure: truth[t.figure] for t in tallies.values() if t.covered < TARGET * t.given
    }:
        tallies |= _tallies(setting, doubtful, again * runs, rng)
    return list(tallies.values())


def _tallies(
    setting: Setting, truth: Mapping[str, float], runs: int, rng: Generator
) -> dict[str, Tally]:
    found, tallies = defaultdict(list), {}
    for _ in range(runs):
        for name, figure in setting.model(setting.design, rng).items():
            if name in truth and (figure := _read(figure)).ci:
                found[name].append((figure.value, *figure.ci))
    for name, true in truth.items():
        values, low, high = np.reshape(found[name], (-1, 3)).T
        covered = int(((low - 1e-9 <= true) & (true <= high + 1e-9)).sum())
        widths = np.nan, np.nan
        if len(values):
            widths = (high - low).mean(), 2 * np.quantile(abs(values - true), 0.95)
        tallies[name] = Tally(name, setting, runs, len(values), covered, *widths)
    return tallies


def table(tallies: list[Tally]) -> Iterator[str]:
    kinds = defaultdict(list)
    for tally in tallies:
        kinds[tally.kind].append(tally)
    yield "| Interval | Cases | Lowest | Mean | Width at 20, 50, 200 | Over ideal | No interval |"
    yield "|---|--:|--:|--:|--:|--:|--:|"
    for kind, own in kinds.items():
        # A coverage from a handful of intervals would be mostly noise.
        given = [t for t in own if t.given >= t.runs / 4]
        plain = [t for t in given if not _grouping(t.setting.design)] or given
        widths = [[t.width for t in plain if t.setting.design.n == n] for n in SIZES]
        digits = 0 if kind.startswith(("Elo", "Rating")) else 2
        cells = [
            kind,
            str(len(own)),
            f"{min(t.coverage for t in given):.1%}",
            f"{np.mean([t.coverage for t in given]):.1%}",
            ", ".join(f"{np.mean(each):.{digits}f}" if each else "none" for each in widths),
            f"{np.median([t.width / t.ideal for t in given if t.ideal]):.1f}",
            f"{1 - np.mean([t.given / t.runs for t in own]):.0%}",
        ]
        yield f"| {' | '.join(cells)} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("families", nargs="*", metavar="FAMILY", help=", ".join(FAMILIES))
    parser.add_argument("--runs", type=int, default=1000, help="fewer for the slower settings")
    parser.add_argument("--details", action="store_true", help="print every figure and setting")
    options = parser.parse_args()
    if unknown := set(options.families) - set(FAMILIES):
        parser.error(f"there is no family {min(unknown)}. Choose from {', '.join(FAMILIES)}.")
    tallies = []
    for setting in (s for name in options.families or FAMILIES for s in FAMILIES[name]()):
        for tally in measure(setting, max(options.runs // setting.cost, 1)):
            tallies.append(tally)
            if tally.given and (options.details or tally.coverage < TARGET):
                print(tally, flush=True)
    print(*table(tallies), sep="\n")
    return int(any(tally.falls_short for tally in tallies if tally.given))


if __name__ == "__main__":
    sys.exit(main())
