"""The figures of a run, from its table of grades."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from judgekit.core.types import Figure, Interval, Json, Unscored, Usage
from judgekit.grading.tally import Tally
from judgekit.reports import counted
from judgekit.results import GradeColumn, GradeTable, Metric
from judgekit.results.grades import JUDGE_FAILED, SYSTEM_FAILED, count_unscored
from judgekit.results.rows import metrics_by_category
from judgekit.rubrics import Level, Rubric, Scale
from judgekit.stats.intervals import Codes, group_codes
from judgekit.stats.length_control import length_controlled_win_rate
from judgekit.stats.trials import Trials, trial_figures

FORMAT = 1
_STEADY = 0.7
_LEANING = 0.1
_MOST_BARS = 21
_SEED = 0


class Slice(NamedTuple):
    n: int
    mean: Figure
    unscored: Unscored
    shares: Mapping[str, Figure]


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
    rubric: Rubric | None
    """None for grades from a file, unless the rubric is a built-in one."""
    fingerprints: tuple[str | None, str | None]
    """The judge's and the rubric's."""
    n: int
    mean: Figure
    shares: Mapping[str, Figure]
    """Of each category. Empty unless the grades are categories, which have no mean."""
    possible: Interval
    """Where the mean lies, whatever the rows that failed deserve."""
    unscored: Unscored
    lacks_passages: bool
    declined: int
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
    """None unless the rows are pairs of answers."""
    trials: Trials | None
    """None unless tasks are repeated, and the grade is pass or fail."""
    in_one_order: bool
    winner: str | None
    """The side of the pairs whose lead neither chance, position nor failures could explain."""

    @property
    def judge(self) -> str:
        return self.metric.judge or "a recorded judge"

    @property
    def failed(self) -> int:
        return self.unscored.failed

    @property
    def warnings(self) -> list[str]:
        found = [f"{text} ({counted(count, 'row')})" for text, count in self.row_warnings.items()]
        bias = self.positions and self.positions.warning
        return [bias, *found] if bias else found

    def to_dict(self) -> Json:
        data: Json = {
            "format": FORMAT,
            **self._headline(Slice(self.n, self.mean, self.unscored, self.shares)),
            "possible_range": None if self.shares else list(self.possible),
            "groups": self.groups,
            "rubric": self.metric.name,
            "rubric_fingerprint": self.fingerprints[1],
            "judge": self.judge,
            "judge_fingerprint": self.fingerprints[0],
            "cost": self.usage.cost,
            "usage": self.usage.to_dict(),
            "distribution": dict(self.distribution),
            "errors": dict(self.errors),
            "warnings": self.warnings,
            "stopped": self.stopped,
        }
        extras = {"spread": self.spread, "escalated": self.escalated}
        if self.positions:
            data["winner"] = self.winner
            extras["position_consistency"] = self.positions.consistency
            extras["first_slot_share"] = self.positions.first_slot
            extras["length_controlled_win_rate"] = self.positions.length_controlled
        for name, figure in extras.items():
            if figure is not None:
                data |= {name: figure.value, f"{name}_ci": figure.ci and list(figure.ci)}
        for kind, parts in self.parts.items():
            data[kind] = {name: figure.to_dict() for name, figure in parts.items()}
        if self.trials:
            data["trials"] = self.trials.to_dict()
        if self.by:
            data["by"] = {
                column: {name: self._headline(part) for name, part in slices.items()}
                for column, slices in self.by.items()
            }
        return data

    def _headline(self, part: Slice) -> Json:
        shares = {name: figure.to_dict() for name, figure in part.shares.items()}
        return {
            "n": part.n,
            "scored": part.mean.n,
            **part.unscored.to_dict(),
            "win_rate" if self.positions else "mean": part.mean.value,
            "ci": part.mean.ci and list(part.mean.ci),
            **({"shares": shares} if shares else {}),
        }


@dataclass(frozen=True, kw_only=True)
class RunSummary:
    table: GradeTable
    metrics: Mapping[str, MetricSummary]
    unscored: Unscored
    """Rows that lack the grade of any rubric."""
    usage: Usage
    app: str | None = None
    """The name of the app that answered, if judgekit called one."""
    measures: Mapping[str, Figure] = field(default_factory=dict)
    """That app's latency and cost."""

    @property
    def figures(self) -> dict[str, Figure]:
        """The mean of each metric or the share of each category, and then the measures."""
        means = {}
        for name, metric in metrics_by_category(
            {n: m.metric for n, m in self.metrics.items()}
        ).items():
            if metric.category and metric.rubric:
                means[name] = self.metrics[metric.rubric].shares[metric.category]
            else:
                means[name] = self.metrics[name].mean
        return means | {name: each for name, each in self.measures.items() if name not in means}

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
        data["metrics"] = {name: figure.to_dict() for name, figure in self.figures.items()}
        if self.app:
            data["model"] = self.app
        if len(self.metrics) > 1:
            for column, slices in first.by.items():
                by_value = data.setdefault("by", {}).setdefault(column, {})
                for value, part in slices.items():
                    by_value.setdefault(value, {"n": part.n})["metrics"] = {
                        name: each.by[column][value].mean.to_dict()
                        for name, each in self.metrics.items()
                    }
        return data


def summarise(
    table: GradeTable,
    tallies: Mapping[str, Tally],
    rubrics: Mapping[str, Rubric],
    usage: Usage,
    stopped: str | None = None,
) -> RunSummary:
    """`rubrics` are those that are known, by name, and `usage` is that of the whole run."""
    slices = {column: _rows_by_name(names) for column, names in table.slices.items()}
    metrics = {}
    for name, grades in table.grades.items():
        rubric = rubrics.get(grades.metric.rubric or "")
        metrics[name] = _summarise_metric(table, name, tallies[name], rubric, slices, stopped)
    wholes = [name for name, each in metrics.items() if each.metric.is_rubric] or [*metrics][:1]
    if len(wholes) == 1:
        metrics[wholes[0]] = replace(metrics[wholes[0]], usage=usage)
    # Among a row's several reasons to lack a grade, a failure comes first.
    statuses = np.array([table.column(name).status for name in wholes])
    status = statuses.max(axis=0)
    for failure in (JUDGE_FAILED, SYSTEM_FAILED):
        status[(statuses == failure).any(axis=0)] = failure
    summary = RunSummary(table=table, metrics=metrics, unscored=count_unscored(status), usage=usage)
    if table.file.table.repeats_answers and table.file.fields.get("system") in slices:
        return summary.without_means("each system has its own")
    return summary


def _summarise_metric(
    table: GradeTable,
    name: str,
    tally: Tally,
    rubric: Rubric | None,
    slices: Mapping[str, Mapping[str, Codes]],
    stopped: str | None,
) -> MetricSummary:
    grades, column, groups = table.grades[name], table.column(name), table.groups
    low, high = column.bounds
    spread, escalated = tally.shares.get("spread"), tally.shares.get("escalated")
    is_pairwise = bool(tally.length_gaps)

    def slice_of(rows: Codes) -> Slice:
        own = column.take(rows)
        own_groups = np.unique(groups[rows], return_inverse=True)[1]
        return Slice(len(rows), own.mean(own_groups), own.unscored, own.shares(own_groups))

    return MetricSummary(
        metric=grades.metric,
        rubric=rubric,
        fingerprints=tally.fingerprints,
        n=table.size,
        mean=column.mean(groups),
        shares=column.shares(groups),
        possible=column.possible,
        unscored=column.unscored,
        lacks_passages=tally.lacks_passages,
        declined=tally.declined,
        groups=table.group_count,
        distribution=_distribution(tally, grades.metric, is_pairwise=is_pairwise),
        errors=dict((tally.errors + tally.unreached).most_common()),
        causes=dict(tally.errors.most_common()),
        row_warnings=dict(tally.warnings.most_common()),
        usage=tally.usage,
        stopped=stopped,
        by={
            heading: {value: slice_of(rows) for value, rows in by_value.items()}
            for heading, by_value in slices.items()
        },
        parts={
            kind: {part: values.mean(column.bounds, groups) for part, values in parts.items()}
            for kind, parts in tally.parts.items()
        },
        spread=spread.mean((0, (high - low) / 2), groups) if spread else None,
        escalated=escalated.mean((0, 1), groups) if escalated else None,
        positions=_positions(tally, column, groups) if is_pairwise else None,
        trials=None if is_pairwise else _trials(table, grades.metric, column),
        in_one_order=is_pairwise and not grades.in_both_orders,
        winner=_winner(column, groups) if is_pairwise and grades.in_both_orders else None,
    )


def _trials(table: GradeTable, metric: Metric, column: GradeColumn) -> Trials | None:
    low, high = column.bounds
    values = column.values[~np.isnan(column.values)]
    is_pass_or_fail = len(metric.scale.values) == 2 if metric.scale else (low, high) == (0, 1)
    if not is_pass_or_fail or metric.better == "unstated" or table.group_count == table.size:
        return None
    passed = (column.values - low) / (high - low)
    # A reward is worked out in floating point, and so may miss 1 by a hair.
    if not np.allclose(values, np.where(values > (low + high) / 2, high, low), atol=1e-6):
        return None
    passed = 1 - passed.round() if metric.better == "lower" else passed.round()
    passed[column.status == SYSTEM_FAILED] = 0  # A trial that crashed did not succeed.
    return trial_figures(passed, table.tasks, table.groups)


def _winner(column: GradeColumn, groups: Codes) -> str | None:
    """The side that is ahead by more than chance even if it lost every pair that failed."""
    low, high = column.bounds
    if (at_worst := column.filled(column.failed, low).mean(groups).ci) is None:
        return None
    if at_worst[0] > (low + high) / 2:
        return "a"
    at_best = column.filled(column.failed, high).mean(groups).ci
    return "b" if at_best and at_best[1] < (low + high) / 2 else None


def _positions(tally: Tally, column: GradeColumn, groups: Codes) -> PositionFigures:
    def share(name: str, why: str) -> Figure:
        calls = tally.shares.get(name)
        return calls.mean((0, 1), groups) if calls else Figure(None, why=why)

    gaps, rng = np.array(tally.length_gaps), np.random.default_rng(_SEED)
    return PositionFigures(
        consistency=share("consistency", "no pair was judged in both orders"),
        first_slot=share("first slot", "no pair had a winner and was judged in both orders"),
        length_controlled=length_controlled_win_rate(column.values, gaps, groups, rng),
    )


def _distribution(tally: Tally, metric: Metric, *, is_pairwise: bool) -> dict[str, int]:
    """How many rows have each grade. Means of votes or criteria count as the nearest level."""
    levels = _levels(tally.grades, metric.scale, is_mean="criteria" in tally.parts)
    counts = dict.fromkeys(map(_level_name, levels), 0)
    if is_pairwise:
        counts["flip"] = 0
    for grade, count in tally.grades.items():
        name = grade if isinstance(grade, str) else _level_name(_nearest(grade, levels))
        counts[name] = counts.get(name, 0) + count
    return counts


def _levels(grades: Counter[str | float], scale: Scale | None, *, is_mean: bool) -> list[Level]:
    """The scale's, or else the grades that were given. Only some of many are shown."""
    if scale and not (is_mean and scale.categorical and not scale.find("tie")):
        levels = list(scale.levels)
    else:
        levels = [Level(each) for each in sorted(g for g in grades if not isinstance(g, str))]
    if len(levels) > _MOST_BARS and not (scale and scale.categories):
        return [*levels[: -1 : len(levels) // 10], levels[-1]]
    return levels


def _nearest(value: float, levels: list[Level]) -> Level:
    return min(levels, key=lambda level: abs(level.value - value))


def _level_name(level: Level) -> str:
    return level.label or f"{level.value:g}"


def _rows_by_name(names: list[str]) -> dict[str, Codes]:
    """The rows under each name: numbers in their own order, and then words in theirs."""
    codes = group_codes(names)
    rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    found = zip(dict.fromkeys(names), rows, strict=True)
    return dict(sorted(found, key=lambda item: _natural(item[0])))


def _natural(name: str) -> tuple[float, str]:
    try:
        number = float(name)
    except ValueError:
        number = math.inf
    return number if math.isfinite(number) else math.inf, name
