"""Joining two sides by id, checking that they can be compared, and deciding on each metric."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from judgekit.analysis.difference.difference import Change, Difference, level_for, worst
from judgekit.analysis.difference.sides import Side, SideMetric
from judgekit.core.errors import DataError, UsageError, excerpt
from judgekit.core.options import DiffOptions
from judgekit.core.types import Interval, Json
from judgekit.reports import counted
from judgekit.results import (
    Metric,
    SliceNames,
    directions_of,
    graded_alike,
    grader_names,
    how_graders_differ,
    known_metric,
    require_directions,
)
from judgekit.results.labels import error_marks
from judgekit.rubrics import Direction
from judgekit.sources import RowLabels

FORMAT = 1
_IDS_SHOWN = 8


class MetricPair(NamedTuple):
    old: SideMetric
    new: SideMetric
    bounds: Interval


class PairedSides:
    """With several metrics, each interval is widened so that all of them hold together."""

    def __init__(self, old: Side, new: Side, options: DiffOptions, limit: int | None) -> None:
        self.old, self.new, self.options = old, new, options
        self._left_out = old.inapplicable & new.inapplicable
        self._old_ids = dict.fromkeys(k for k in list(old.rows)[:limit] if k not in self._left_out)
        self.ids = [key for key in new.rows if key in self._old_ids]
        """Those on both sides, in the order of the new one."""
        self.only_old = [key for key in self._old_ids if key not in new.rows]
        self.only_new = [] if limit else [key for key in new.rows if key not in old.rows]
        if not self.ids and not self._left_out:
            raise DataError(
                f"No id is in both files, so there are no pairs. {old.name} has "
                f"{_listed(old.rows)}; {new.name} has {_listed(new.rows)}. Choose the column "
                "that they share with --column id=NAME."
            )
        self.pairs = self._pair_metrics()
        self._directions = self._find_directions()
        # A lone criterion repeats its rubric, and is no second comparison.
        distinct = {
            (*pair.old.values.values(), *pair.new.values.values()) for pair in self.pairs.values()
        }
        level = level_for(len(distinct))
        self.metrics = {name: self.difference(name, self.ids, level) for name in self.pairs}
        if all(
            each.failed == each.n and not each.newly_unanswered for each in self.metrics.values()
        ):
            raise DataError(
                f"No row has a value in both {old.name} and {new.name}, so there are no pairs. "
                "Grade the unscored rows again."
            )
        first = next(iter(self.pairs))
        self.headline = (
            self.metrics[first] if len(distinct) == 1 else self.difference(first, self.ids)
        )
        """The first metric on its own, at the usual level."""

    def _pair_metrics(self) -> dict[str, MetricPair]:
        old, new, chosen = self.old, self.new, self.options.metric
        names = {name: name for name in new.metrics if name in old.metrics}
        if chosen:
            names = {
                known_metric(n, new.metrics, new.name): known_metric(n, old.metrics, old.name)
                for n in chosen
            }
        elif all(sum(m.is_rubric for m in side.metrics.values()) == 1 for side in (old, new)):
            # One rubric on each side is compared whatever its name, and a change is reported.
            names = {next(iter(new.metrics)): next(iter(old.metrics))} | names
        if not names:
            raise DataError(
                f"The files share no metric. {old.name} has {', '.join(old.metrics)}; {new.name} "
                f"has {', '.join(new.metrics)}."
            )
        self.dropped = [] if chosen else [n for n in old.metrics if n not in names.values()]
        self.added = [] if chosen else [name for name in new.metrics if name not in names]
        pairs = {}
        for name, before in names.items():
            sides = old.metrics[before], new.metrics[name]
            pairs[name] = MetricPair(*sides, bounds := self._bounds(*sides))
            if self.options.margin >= (span := bounds[1] - bounds[0]):
                raise UsageError(
                    f"The margin is in the units of the grades, which run from {bounds[0]:g} to "
                    f"{bounds[1]:g}, so {self.options.margin:g} would allow any loss. For 2% of "
                    f"the scale, give {span / 50:g}."
                )
        return pairs

    def _find_directions(self) -> dict[str, Direction]:
        options = self.options
        metrics = {name: each.metric or Metric(name) for name, each in self.new.metrics.items()}
        for name, pair in self.pairs.items():
            if pair.old.metric and not pair.new.metric:  # A plain table is on the same rubric.
                metrics[name] = pair.old.metric
        found = directions_of(
            metrics,
            lower=options.lower,
            higher=options.higher,
            lower_is_better=options.lower_is_better,
            compared=list(self.pairs),
        )
        if options.fail_on:
            require_directions(found, "The gate")
        return found

    def difference(self, metric: str, ids: Sequence[str], level: float = 0.95) -> Difference:
        (old, new, bounds), options = self.pairs[metric], self.options
        found = Difference(
            [old.grade(key) for key in ids],
            [new.grade(key) for key in ids],
            bounds,
            [self.new.rows[key].group or self.old.rows[key].group for key in ids],
            margin=options.margin,
            better=self._directions[metric],
            max_unscored=options.max_unscored,
            level=level,
        )
        found.regraded = bool(self._changes_of(metric))
        if metric == self.new.labelled_metric:
            found.correct(*(self._labels(side, ids) for side in (self.old, self.new)))
        return found

    @staticmethod
    def _labels(side: Side, ids: Sequence[str]) -> RowLabels:
        assert side.labels is not None
        places = {key: place for place, key in enumerate(side.rows)}
        rows, labels = [places[key] for key in ids], side.labels
        return labels._replace(values=labels.values[rows], weights=labels.weights[rows])

    @property
    def verdict(self) -> Change:
        """The worst among the metrics that have a direction, if any has."""
        directed = [each for each in self.metrics.values() if each.better != "unstated"]
        return worst(each.verdict for each in directed or self.metrics.values())

    @cached_property
    def by(self) -> dict[str, dict[str, dict[str, Difference]]]:
        """By column, slice and metric. Slices describe, and decide no gate."""
        found = {}
        for place, column in enumerate(self.options.by):
            name, slices = SliceNames(column), dict[str, list[str]]()
            for key in self.ids:
                slices.setdefault(name(self.new.rows[key].slices[place]), []).append(key)
            found[column] = {
                value: {metric: self.difference(metric, slices[value]) for metric in self.pairs}
                for value in sorted(slices)
            }
        return found

    @cached_property
    def changes(self) -> list[str]:
        """The ways in which the two sides were graded differently."""
        found = [change for name in self.pairs for change in self._changes_of(name)]
        found += [f"the metric {name!r} is only in {self.old.name}" for name in self.dropped]
        return list(dict.fromkeys(found))

    def _changes_of(self, metric: str) -> list[str]:
        if metric == self.new.labelled_metric:  # The labels correct each side's own judge.
            return []
        old, new, _ = self.pairs[metric]
        found = []
        for noun, was, now in (
            ("rubric", old.rubrics, new.rubrics),
            ("judge", old.judges, new.judges),
        ):
            if was and now and not graded_alike(was, now):
                found.append(f"the {noun} changed {how_graders_differ(was, now)}")
        return found

    @cached_property
    def objections(self) -> list[str] | None:
        """Why the gate does not pass: empty if it does, and None if there is no gate."""
        if self.options.fail_on is None:
            return None
        found, total = [], len(self._old_ids)
        for name, difference in self.metrics.items():
            which = f" on {name}" * (len(self.metrics) > 1)
            if difference.says_less or not (difference.figure.n or difference.failed):
                before, after = (share.value or 0 for share in difference.inapplicable)
                found.append(
                    f"the share of rows with nothing to grade{which} went from {before:.0%} to "
                    f"{after:.0%}"
                )
            elif difference.verdict in ("worse", self.options.fail_on):
                found.append(f"the verdict{which} is {difference.verdict}")
            if count := difference.newly_unanswered:
                rows = counted(count, "row")
                found.append(f"the new system gave no answer in {rows} where the old one did")
            # A row that went missing is as unknown as one that failed. A new one has no baseline.
            unknown = difference.failed + len(self.only_old)
            if unknown > difference.max_unscored * total + 1e-9:
                found.append(
                    f"{unknown:,} of {total:,} rows are unscored or missing{which}, and "
                    f"--max-unscored allows {difference.max_unscored * 100:g}%"
                )
        return list(dict.fromkeys([*found, *self.changes]))

    def to_dict(self) -> Json:
        """The figures at the top are the first metric's. The verdict there is the worst of all."""
        data = {
            "format": FORMAT,
            **_figures(self.headline),
            "verdict": self.verdict,
            "margin": self.options.margin,
            "metrics": {name: _figures(each) for name, each in self.metrics.items()},
            "unmatched": {"old": self.only_old, "new": self.only_new},
            "warnings": self.warnings,
            "passed": None if self.objections is None else not self.objections,
        }
        for column, slices in self.by.items():
            data.setdefault("by", {})[column] = {
                value: _brief(next(iter(found.values())))
                | {"metrics": {name: _brief(each) for name, each in found.items()}}
                for value, found in slices.items()
            }
        return data

    @cached_property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(self._warnings()))

    def _warnings(self) -> Iterator[str]:
        old, new = self.old, self.new
        for change in self.changes:
            yield (
                f"Between the files, {change}, so the difference is not the answers' alone. "
                "Grade both in the same way."
            )
        for side, ids in ((old, self.only_old), (new, self.only_new)):
            if ids:
                yield f"{counted(len(ids), 'id')} only in {side.name}, so left out: {_listed(ids)}."
        for name in ("question", "reference", "group"):
            texts = ((k, getattr(old.rows[k], name), getattr(new.rows[k], name)) for k in self.ids)
            if ids := [key for key, before, after in texts if before and after and before != after]:
                yield (
                    f"The {name} differs between the files for {counted(len(ids), 'id')}: "
                    f"{_listed(ids)}. Check that each id names the same row in both."
                )
        if self._left_out:
            rows = counted(len(self._left_out), "scored row")
            yield f"Left out, because the chosen column is blank in both files: {rows}."
        yield from (*old.warnings, *new.warnings)
        for name in self.added:
            yield f"The metric {name!r} is only in {new.name}, so it is not compared."
        for name, difference in self.metrics.items():
            which = f" on {name}" * (len(self.metrics) > 1)
            if difference.failed and self.pairs[name].new.is_rubric and not difference.labelled:
                low, high = difference.possible
                failures = difference.unscored._replace(not_applicable=0)
                yield (
                    f"{difference.failed:,} of {difference.n:,} rows are unscored{which} in one "
                    f"file or both ({failures}), and left out. With them, the difference could be "
                    f"anything from {low:+.3f} to {high:+.3f}."
                )

    def _bounds(self, old: SideMetric, new: SideMetric) -> Interval:
        if old.scale and new.scale and old.scale.values != new.scale.values:
            raise DataError(
                f"{self.old.name} is graded by {grader_names(old.rubrics)} ({old.scale}) and "
                f"{self.new.name} by {grader_names(new.rubrics)} ({new.scale}), so their values "
                "cannot be compared. Grade both with one rubric."
            )
        seen = [v for side in (old, new) for v in side.values.values() if v is not None] or [0]
        low, high = min(seen), max(seen)
        if scale := old.scale or new.scale:
            if error_marks((low, high), scale):
                plain, graded = (self.new, self.old) if old.scale else (self.old, self.new)
                raise DataError(
                    f"{plain.name} has values outside the scale of {graded.name} ({scale}), so "
                    "the two cannot be compared."
                )
            return scale.low, scale.high
        return (min(low, 0), max(high, 1)) if low == high or 0 <= low <= high <= 1 else (low, high)


def _brief(difference: Difference) -> Json:
    figure = difference.figure
    return {
        "difference": figure.value,
        "ci": figure.ci and list(figure.ci),
        "verdict": difference.verdict,
        "n": figure.n,
    }


def _figures(difference: Difference) -> Json:
    directed = difference.better != "unstated"
    return _brief(difference) | {
        "level": difference.level,
        "rows_needed": difference.rows_needed,
        "exact_p": difference.exact_p,
        **difference.unscored.to_dict(),
        "better": difference.better,
        "not_applicable_share": {
            "old": difference.inapplicable[0].to_dict(),
            "new": difference.inapplicable[1].to_dict(),
        },
        "groups": difference.groups,
        "improved": difference.improved if directed else None,
        "worsened": difference.worsened if directed else None,
        "possible_range": list(difference.possible),
        "old": difference.means[0].to_dict(),
        "new": difference.means[1].to_dict(),
        "corrected": bool(difference.labelled),
        "judge": difference.by_judge.to_dict(),
    }


def _listed(ids: Iterable[str]) -> str:
    shown = [excerpt(key, 30) for key, _ in zip(ids, range(_IDS_SHOWN + 1), strict=False)]
    return ", ".join(shown[:_IDS_SHOWN]) + (", …" if len(shown) > _IDS_SHOWN else "")
