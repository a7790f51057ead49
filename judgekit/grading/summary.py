"""Adding up graded rows as they arrive, in a few bytes each, to the figures of a run."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from judgekit.core.types import (
    Case,
    Cause,
    Figure,
    Interval,
    Json,
    NoGrade,
    Unscored,
    Usage,
    Verdict,
)
from judgekit.grading.runner import Cases, Grading
from judgekit.reports import counted
from judgekit.results import GradedRow, Metric
from judgekit.rubrics import Level, Rubric
from judgekit.stats.intervals import Codes, Floats, mean_interval
from judgekit.stats.length_control import length_controlled_win_rate

FORMAT = 1
_STEADY = 0.7
_LEANING = 0.1
_DISTINCT_MESSAGES = 50
_SEED = 0


class Slice(NamedTuple):
    n: int
    mean: Figure
    unscored: Unscored


class PositionFigures(NamedTuple):
    consistency: Figure
    """The share of pairs with the same verdict in both orders."""
    first_slot: Figure
    """The share of decisive calls won by the answer shown first; 0.5 for a fair judge."""
    length_controlled: Figure

    @property
    def warning(self) -> str | None:
        steady, first = self.consistency.value, self.first_slot
        leans = (
            first.ci
            and abs((first.value or 0) - 0.5) > _LEANING
            and not first.ci[0] < 0.5 < first.ci[1]
        )
        if steady is None or (steady >= _STEADY and not leans):
            return None
        return (
            f"The judge is swayed by position: its consistency between the two orders is "
            f"{self.consistency:.2f}, and the first slot's share of wins is {first:.2f}. Flips "
            "count as half a win, which pulls the win rate towards 0.5. Try a stronger judge."
        )


@dataclass(frozen=True, kw_only=True)
class MetricSummary:
    metric: Metric
    rubric: Rubric
    judge: str
    judge_fingerprint: str
    n: int
    mean: Figure
    unscored: Unscored
    groups: int
    distribution: Mapping[str, int]
    errors: Mapping[str, int]
    causes: Mapping[str, int]
    """The `errors` of the rows that had their turn, without those that a stop left out."""
    row_warnings: Mapping[str, int]
    usage: Usage
    stopped: str | None
    by: Mapping[str, Mapping[str, Slice]]
    parts: Mapping[str, Mapping[str, Figure]]
    """Under `criteria` and `turns`, the mean of each."""
    spread: Figure | None
    escalated: Figure | None
    positions: PositionFigures | None

    @property
    def failed(self) -> int:
        return self.unscored.failed

    @property
    def possible(self) -> Interval:
        """Where the mean lies, whatever the rows that failed deserve."""
        total, scale = (self.mean.value or 0) * self.mean.n, self.rubric.scale
        rows = self.mean.n + self.failed
        if self.mean.value is None:
            return scale.low, scale.high
        return (total + self.failed * scale.low) / rows, (total + self.failed * scale.high) / rows

    @property
    def warnings(self) -> list[str]:
        found = [f"{text} ({counted(count, 'row')})" for text, count in self.row_warnings.items()]
        bias = self.positions and self.positions.warning
        return [bias, *found] if bias else found

    def to_dict(self) -> Json:
        data: Json = {
            "format": FORMAT,
            **self._headline(Slice(self.n, self.mean, self.unscored)),
            "possible_range": list(self.possible),
            "rubric": self.metric.name,
            "rubric_fingerprint": self.rubric.fingerprint,
            "judge": self.judge,
            "judge_fingerprint": self.judge_fingerprint,
            "cost": self.usage.cost,
            "usage": self.usage.to_dict(),
            "distribution": dict(self.distribution),
            "errors": dict(self.errors),
            "warnings": self.warnings,
            "stopped": self.stopped,
        }
        extras = {"spread": self.spread, "escalated": self.escalated}
        if self.positions:
            extras["position_consistency"] = self.positions.consistency
            extras["first_slot_share"] = self.positions.first_slot
            extras["length_controlled_win_rate"] = self.positions.length_controlled
        for name, figure in extras.items():
            if figure is not None:
                data |= {name: figure.value, f"{name}_ci": figure.ci and list(figure.ci)}
        for kind, parts in self.parts.items():
            data[kind] = {name: figure.to_dict() for name, figure in parts.items()}
        if self.by:
            data["by"] = {
                column: {name: self._headline(part) for name, part in slices.items()}
                for column, slices in self.by.items()
            }
        return data

    def _headline(self, part: Slice) -> Json:
        return {
            "n": part.n,
            "scored": part.mean.n,
            **part.unscored.to_dict(),
            "win_rate" if self.rubric.pairwise else "mean": part.mean.value,
            "ci": part.mean.ci and list(part.mean.ci),
        }


@dataclass(frozen=True, kw_only=True)
class RunSummary:
    metrics: Mapping[str, MetricSummary]
    unscored: Unscored
    """Rows that lack the grade of any rubric."""
    usage: Usage

    @property
    def rubrics(self) -> list[MetricSummary]:
        return [each for each in self.metrics.values() if each.metric.is_rubric]

    @property
    def first(self) -> MetricSummary:
        return next(iter(self.metrics.values()))

    @property
    def warnings(self) -> list[str]:
        """One that several rubrics share is given once, with all their names."""
        names: dict[str, list[str]] = {}
        for each in self.rubrics or [self.first]:
            for text in each.warnings:
                names.setdefault(text, []).append(each.metric.name)
        named = len(self.rubrics) > 1
        return [f"{', '.join(own)}: {text}" if named else text for text, own in names.items()]

    def without_means(self, why: str) -> "RunSummary":
        """With the figures of its slices alone."""
        metrics = {
            name: replace(each, mean=Figure(None, n=each.mean.n, why=why))
            for name, each in self.metrics.items()
        }
        return replace(self, metrics=metrics)

    def to_dict(self) -> Json:
        """With one rubric, its figures stand at the top. With several, each is under `rubrics`."""
        first, data = self.first, self.first.to_dict()
        if len(self.rubrics) > 1:
            data = {key: data[key] for key in ("format", "n", "stopped")} | {
                "scored": first.n - sum(self.unscored),
                **self.unscored.to_dict(),
                "cost": self.usage.cost,
                "usage": self.usage.to_dict(),
                "warnings": self.warnings,
                "rubrics": {each.metric.name: each.to_dict() for each in self.rubrics},
            }
        data["metrics"] = {name: each.mean.to_dict() for name, each in self.metrics.items()}
        for column, slices in first.by.items() if len(self.metrics) > 1 else ():
            for value, part in slices.items():
                found = (
                    data.setdefault("by", {})
                    .setdefault(column, {})
                    .setdefault(value, {"n": part.n})
                )
                found["metrics"] = {
                    name: each.by[column][value].mean.to_dict()
                    for name, each in self.metrics.items()
                }
        return data


class Tally:
    def __init__(self, gradings: Sequence[Grading], metrics: Mapping[str, Metric]) -> None:
        self._runtime = gradings[0].runtime
        places = {grading.rubric.name: place for place, grading in enumerate(gradings)}
        self._metrics = {
            name: (place := places[metric.rubric or ""], _MetricTally(metric, gradings[place]))
            for name, metric in metrics.items()
        }
        self._groups = _Codes()
        self._slices: dict[str, _Codes] = defaultdict(_Codes)
        self._no_grade: Counter[NoGrade | None] = Counter()

    def add(self, row: GradedRow, cases: Cases, slices: Mapping[str, str]) -> None:
        self._groups.add(row.group)
        for column, name in slices.items():
            self._slices[column].add(name)
        for name, (place, tally) in self._metrics.items():
            tally.add(cases[place], row.verdicts[name])
        self._no_grade[row.no_grade] += 1

    def summary(self) -> RunSummary:
        groups, runtime = self._groups.codes(), self._runtime
        slices = {column: codes.members() for column, codes in self._slices.items()}
        metrics = {
            name: tally.summary(groups, len(self._groups.names), slices)
            for name, (_, tally) in self._metrics.items()
        }
        rubrics = [name for name, each in metrics.items() if each.metric.is_rubric]
        usage = runtime.total_usage(Usage.total(metrics[name].usage for name in rubrics))
        if len(rubrics) == 1:
            metrics[rubrics[0]] = replace(metrics[rubrics[0]], usage=usage)
        unscored = Unscored.of(self._no_grade.elements())
        return RunSummary(metrics=metrics, unscored=unscored, usage=usage)


class _Codes:
    """A column of labels, stored as numbers."""

    def __init__(self) -> None:
        self.names: dict[str, int] = {}
        self._codes = array("q")

    def add(self, name: str | None) -> None:
        self._codes.append(-1 if name is None else self.names.setdefault(name, len(self.names)))

    def codes(self) -> Codes:
        """Each row without a label gets a number of its own."""
        codes = np.array(self._codes, dtype=np.intp)
        alone = codes < 0
        codes[alone] = len(self.names) + np.arange(np.count_nonzero(alone))
        return codes

    def members(self) -> dict[str, Codes]:
        """The rows under each label: numbers in their own order, and then words in theirs."""
        codes = self.codes()
        rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        return dict(sorted(zip(self.names, rows, strict=True), key=lambda item: _natural(item[0])))


class _Sparse:
    """Values that only some rows have, each with the number of its row."""

    def __init__(self) -> None:
        self.rows, self.values = array("q"), array("d")

    def add(self, row: int, value: float | None) -> None:
        self.rows.append(row)
        self.values.append(math.nan if value is None else value)

    def mean(self, bounds: tuple[float, float], groups: Codes) -> Figure:
        return mean_interval(self.values, bounds, groups[np.array(self.rows, dtype=np.intp)])


class _MetricTally:
    def __init__(self, metric: Metric, grading: Grading) -> None:
        self._metric, self._grading, self._rubric = metric, grading, grading.rubric
        self._bounds = (grading.rubric.scale.low, grading.rubric.scale.high)
        self._values, self._length_gaps = array("d"), array("d")
        self._no_grade: list[NoGrade | None] = []
        self._parts: dict[str, dict[str, _Sparse]] = defaultdict(lambda: defaultdict(_Sparse))
        self._shares: dict[str, _Sparse] = defaultdict(_Sparse)
        self._grades: Counter[str | float] = Counter()
        self._errors: Counter[str] = Counter()
        self._warnings: Counter[str] = Counter()
        self._unreached: Counter[str] = Counter()
        self._usage = Usage()

    def add(self, case: Case, verdict: Verdict) -> None:
        row = len(self._values)
        self._values.append(math.nan if verdict.value is None else verdict.value)
        self._no_grade.append(verdict.no_grade)
        self._usage += verdict.usage
        for part in verdict.parts:
            if kind := {"criterion": "criteria", "turn": "turns"}.get(part.kind or ""):
                self._parts[kind][part.name or ""].add(row, part.value)
        for warning in verdict.warnings:
            _count(self._warnings, warning)
        if verdict.escalated is not None:
            self._shares["escalated"].add(row, verdict.escalated)
        if self._rubric.pairwise:
            self._add_pair(row, case, verdict)
        if not verdict.applies:
            return
        if verdict.value is None:
            errors = self._unreached if verdict.cause is Cause.STOPPED else self._errors
            _count(errors, verdict.error or "no verdict")
            return
        self._grades["flip" if verdict.flipped else verdict.label or round(verdict.value, 3)] += 1
        for jury in verdict.orders or (verdict,):
            if jury.spread is not None:
                self._shares["spread"].add(row, jury.spread)

    def _add_pair(self, row: int, case: Case, verdict: Verdict) -> None:
        sides = case.turns or (case,)
        self._length_gaps.append(sum(len(s.answer_a or "") - len(s.answer_b or "") for s in sides))
        if verdict.value is None or not verdict.orders:
            return
        given, swapped = verdict.orders
        self._shares["consistency"].add(row, given.label == swapped.label)
        for order, first in ((given, "a"), (swapped, "b")):
            if order.label in ("a", "b"):
                self._shares["first slot"].add(row, order.label == first)

    def summary(
        self, groups: Codes, named_groups: int, slices: Mapping[str, Mapping[str, Codes]]
    ) -> MetricSummary:
        values, stop = np.array(self._values), self._grading.runtime.stopped
        half_range = (0, (self._bounds[1] - self._bounds[0]) / 2)
        spread, escalated = self._shares.get("spread"), self._shares.get("escalated")

        def of(rows: Codes) -> Slice:
            own_groups = np.unique(groups[rows], return_inverse=True)[1]
            mean = mean_interval(values[rows], self._bounds, own_groups)
            return Slice(len(rows), mean, Unscored.of(self._no_grade[row] for row in rows))

        return MetricSummary(
            metric=self._metric,
            rubric=self._rubric,
            judge=self._grading.name,
            judge_fingerprint=self._grading.judge_fingerprint,
            n=len(values),
            mean=mean_interval(values, self._bounds, groups),
            unscored=Unscored.of(self._no_grade),
            groups=named_groups,
            distribution=self._distribution(),
            errors=dict((self._errors + self._unreached).most_common()),
            causes=dict(self._errors.most_common()),
            row_warnings=dict(self._warnings.most_common()),
            usage=self._usage,
            stopped=str(stop) if stop else None,
            by={
                column: {k: of(rows) for k, rows in each.items()} for column, each in slices.items()
            },
            parts={
                kind: {name: part.mean(self._bounds, groups) for name, part in parts.items()}
                for kind, parts in self._parts.items()
            },
            spread=spread.mean(half_range, groups) if spread else None,
            escalated=escalated.mean((0, 1), groups) if escalated else None,
            positions=self._positions(values, groups) if self._rubric.pairwise else None,
        )

    def _positions(self, values: Floats, groups: Codes) -> PositionFigures:
        def share(name: str, why: str) -> Figure:
            calls = self._shares.get(name)
            return calls.mean((0, 1), groups) if calls else Figure(None, why=why)

        rng = np.random.default_rng(_SEED)
        return PositionFigures(
            consistency=share("consistency", "no pair was judged in both orders"),
            first_slot=share("first slot", "no pair had a winner and was judged in both orders"),
            length_controlled=length_controlled_win_rate(
                values, np.array(self._length_gaps), groups, rng
            ),
        )

    def _distribution(self) -> dict[str, int]:
        rubric, levels = self._rubric, self._rubric.scale.levels
        if (
            rubric.criteria
            and self._metric.is_rubric
            and rubric.scale.categorical
            and not rubric.pairwise
        ):
            means = sorted(grade for grade in self._grades if not isinstance(grade, str))
            levels = tuple(map(Level, means))
        if len(levels) > 21:
            levels = (*levels[: -1 : len(levels) // 10], levels[-1])
        counts = dict.fromkeys([*map(_level_name, levels), *["flip"] * rubric.pairwise], 0)
        for grade, count in self._grades.items():
            name = grade if isinstance(grade, str) else _level_name(_nearest(grade, levels))
            counts[name] = counts.get(name, 0) + count
        return counts


def _nearest(value: float, levels: tuple[Level, ...]) -> Level:
    """Means of votes, of criteria or of token probabilities fall between levels."""
    return min(levels, key=lambda level: abs(level.value - value))


def _level_name(level: Level) -> str:
    return level.label or f"{level.value:g}"


def _count(messages: Counter[str], message: str) -> None:
    crowded = message not in messages and len(messages) >= _DISTINCT_MESSAGES
    messages["other causes" if crowded else message] += 1


def _natural(name: str) -> tuple[float, str]:
    try:
        number = float(name)
    except ValueError:
        number = math.inf
    return number if math.isfinite(number) else math.inf, name
