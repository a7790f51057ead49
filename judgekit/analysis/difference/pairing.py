"""Two systems in line with each other, with a difference and a verdict for each metric."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from judgekit.analysis.difference.difference import Change, Difference, level_for, worst
from judgekit.analysis.gates import gate_level, objections
from judgekit.analysis.human_labels import at_places, labelled_systems
from judgekit.core.errors import DataError, UsageError, excerpt
from judgekit.core.options import DiffOptions
from judgekit.core.types import Json
from judgekit.reports import counted
from judgekit.results import GradeColumn, GradeTable, System, directions_of, known_metric
from judgekit.results.directions import gated
from judgekit.results.grades import SYSTEM_FAILED
from judgekit.results.labels import plain_id
from judgekit.results.systems import changes_in_grading, common_bounds, pair_systems, why_unpaired
from judgekit.rubrics import Direction
from judgekit.stats.corrected_gaps import PartlyLabelled
from judgekit.stats.intervals import Codes

FORMAT = 1
_IDS_SHOWN = 8


class MetricPair(NamedTuple):
    """One metric's grades on both sides, at each place."""

    old_name: str
    old: GradeColumn
    new: GradeColumn


class PairedTables:
    """The baseline says which questions there are, so a row that only the new side has is left out.

    With several metrics, each interval is widened so that all of them hold together.
    `labelled_metric` is the one that people's labels are for, if any are given.
    `outdated` are old rows whose answers were right when they were given, and no longer are.
    """

    def __init__(
        self,
        old: GradeTable,
        new: GradeTable,
        options: DiffOptions,
        labelled_metric: str | None = None,
        outdated: Sequence[int] = (),
    ) -> None:
        old, new = old.by_category(), new.by_category()
        self.old, self.new, self.options = old, new, options
        self._systems = System.of(old), System.of(new)
        self._shared_systems = _shared_systems(old, new)
        within = None
        if self._shared_systems:
            within = [np.array(list(map(hash, table.systems)), np.int64) for table in (old, new)]
        self._pairing = pairing = pair_systems(self._systems, within)
        if why := why_unpaired(self._systems, pairing):
            raise DataError(why)
        before, after = pairing.rows
        self._asked = asked = before >= 0
        self.paired_by = pairing.by
        self.old_rows, self.new_rows = before[asked], after[asked]
        self._questions, self._groups = pairing.questions[asked], pairing.groups[asked]
        self.only_old = np.setdiff1d(before[asked], before[after >= 0])
        self.only_new = np.setdiff1d(after[after >= 0], after[asked])

        self.pairs = self._pair_metrics()
        self._directions = self._find_directions()
        self.still_outdated = self._cancel_gains(outdated)
        """Those of the outdated rows that the new side answers no better."""
        self._labelled_metric = labelled_metric
        self._labels = self._read_labels(labelled_metric) if labelled_metric else []
        # A lone criterion repeats its rubric, and is no second comparison.
        distinct = {p.old.values.tobytes() + p.new.values.tobytes() for p in self.pairs.values()}
        everywhere = np.arange(len(self.old_rows))
        level = level_for(len(distinct))
        self.metrics = {name: self.difference(name, everywhere, level) for name in self.pairs}
        self.has_several = len(distinct) > 1
        first = next(iter(self.pairs))
        self.headline = self.metrics[first]
        """The first metric on its own, at the usual level."""
        if self.has_several:
            self.headline = self.difference(first, everywhere)

    def require_pairs(self) -> None:
        """Stops if failures have left nothing to compare, unless those are the new system's."""
        for each in self.metrics.values():
            if each.unscored.failed < each.n or (each.new.status == SYSTEM_FAILED).any():
                return
        raise DataError(
            f"No row has a value in both {self.old.name} and {self.new.name}, so there are no "
            "pairs. Grade the unscored rows again."
        )

    def _pair_metrics(self) -> dict[str, MetricPair]:
        old, new = self._systems
        pairs, places = {}, np.flatnonzero(self._asked)
        for name, before in self._names_to_compare().items():
            low, high = bounds = common_bounds([(old, before), (new, name)])
            if self.options.margin >= high - low:
                raise UsageError(
                    f"The margin is in the units of the grades, which run from {low:g} to "
                    f"{high:g}, so {self.options.margin:g} would allow any loss. For 2% of the "
                    f"scale, give {(high - low) / 50:g}."
                )
            pairs[name] = MetricPair(
                before,
                self._pairing.in_line(0, old.column(before, bounds)).take(places),
                self._pairing.in_line(1, new.column(name, bounds)).take(places),
            )
        return pairs

    def _names_to_compare(self) -> dict[str, str]:
        """Each metric of the new side that is compared, with its name on the old side."""
        old, new = self._systems
        if self.options.metric:
            return {
                known_metric(name, new.metrics, new.name): known_metric(name, old.metrics, old.name)
                for name in self.options.metric
            }
        names = {name: name for name in new.metrics if name in old.metrics}
        if all(sum(m.is_rubric for m in side.metrics.values()) == 1 for side in (old, new)):
            # One rubric on each side is compared whatever its name, and a change is reported.
            names = {next(iter(new.metrics)): next(iter(old.metrics))} | names
        if not names:
            raise DataError(
                f"The files share no metric. {old.name} has {', '.join(old.metrics)}; {new.name} "
                f"has {', '.join(new.metrics)}."
            )
        return names

    def _find_directions(self) -> dict[str, Direction]:
        (old, new), options = self._systems, self.options
        metrics = dict(new.metrics)
        for name, pair in self.pairs.items():
            if metrics[name].rubric is None:  # A plain table is on the other side's rubric.
                metrics[name] = old.metrics[pair.old_name]
        found = directions_of(
            metrics,
            lower=options.lower,
            higher=options.higher,
            lower_is_better=options.lower_is_better,
            compared=list(self.pairs),
        )
        self._gated = gated(found, metrics) if options.fail_on else []
        return found

    def _cancel_gains(self, rows: Sequence[int]) -> Codes:
        """To keep up with a new fact is no gain that may hide a loss. Returns those with none."""
        is_chosen = np.isin(self.old_rows, rows)
        gained = np.zeros(len(is_chosen), bool)
        for name, pair in self.pairs.items():
            old, new, better = pair.old.values, pair.new.values, self._directions[name]
            if better != "unstated":
                gains = is_chosen & (new < old if better == "lower" else new > old)
                raised = replace(pair.old, values=np.where(gains, new, old))
                self.pairs[name] = pair._replace(old=raised)
                gained |= gains
        return np.asarray(self.old_rows[is_chosen & ~gained], np.intp)

    def _read_labels(self, metric: str) -> list[PartlyLabelled]:
        old, new = self._systems
        pair = self.pairs[known_metric(metric, self.pairs, "both files")]
        found = labelled_systems([(old, pair.old_name), (new, metric)], self.options.mapping)
        for system, labels in zip(self._systems, found, strict=True):
            if not labels.known.any():
                why = [text for table, _ in system.parts for text in table.warnings]
                advice = " ".join([*why, "Label some on both sides."])
                raise DataError(f"No row of {system.name} has a label that can be used. {advice}")
        return found

    def difference(self, metric: str, places: Codes, level: float = 0.95) -> Difference:
        """One metric's difference over some of the rows."""
        pair, better = self.pairs[metric], self._directions[metric]
        labels = None
        if metric == self._labelled_metric:
            shared = places[self.new_rows[places] >= 0]
            labels = (
                at_places(self._labels[0], self.old_rows[shared], self._groups[shared]),
                at_places(self._labels[1], self.new_rows[shared], self._groups[shared]),
            )
        return Difference(
            pair.old.take(places),
            pair.new.take(places),
            self._groups[places],
            self._questions[places],
            margin=0 if better == "unstated" else self.options.margin,
            better=better,
            max_unscored=self.options.max_unscored,
            level=level,
            labels=labels,
            regraded=bool(self._changes_in(metric)),
            same_answers=self._same_answers,
        )

    @cached_property
    def _same_answers(self) -> bool | None:
        if "answer" not in self.old.keys or "answer" not in self.new.keys:
            return None
        sides = self.old.keys["answer"][self.old_rows], self.new.keys["answer"][self.new_rows]
        before, after = (answers[np.lexsort((answers, self._questions))] for answers in sides)
        return np.array_equal(before, after)

    @property
    def verdict(self) -> Change:
        """The worst among the metrics that have a direction, if any has."""
        directed = [each for each in self.metrics.values() if each.better != "unstated"]
        found = worst(each.verdict for each in directed or self.metrics.values())
        if any(each.verdict == "worse" for each in self.by_system.values()):
            return "worse"
        if found == "unchanged":  # A metric with no direction may still have moved.
            return worst(each.verdict for each in self.metrics.values())
        return found

    @cached_property
    def by_system(self) -> dict[tuple[str, str], Difference]:
        """By system and metric, where both files hold several. One's gain hides no other's loss."""
        if not self._shared_systems:
            return {}
        names = np.array(self.old.systems, object)[self.old_rows]
        level = level_for(len(self._shared_systems) * len(self.pairs))
        found = {}
        for system in self._shared_systems:
            places = np.flatnonzero(names == system)
            for metric in self.pairs:
                if metric != self._labelled_metric:
                    found[system, metric] = self.difference(metric, places, level)
        return found

    @cached_property
    def by(self) -> dict[str, dict[str, dict[str, Difference]]]:
        """By column, slice and metric. Slices describe, and decide no gate."""
        found: dict[str, dict[str, dict[str, Difference]]] = {}
        for column, names in zip(self.options.by, self.new.slices.values(), strict=False):
            places: dict[str, list[int]] = {}
            for place, row in enumerate(self.new_rows.tolist()):
                if row >= 0:
                    places.setdefault(names[row], []).append(place)
            found[column] = {
                value: {name: self.difference(name, np.array(places[value])) for name in self.pairs}
                for value in sorted(places)
            }
        return found

    @cached_property
    def changes(self) -> list[str]:
        """The ways in which the two sides were graded differently."""
        found = [change for name in self.pairs for change in self._changes_in(name)]
        compared = {pair.old_name for pair in self.pairs.values()}
        if not self.options.metric:
            dropped = [name for name in self.old.grades if name not in compared]
            found += [f"the metric {name!r} is only in {self.old.name}" for name in dropped]
        return list(dict.fromkeys(found))

    def _changes_in(self, metric: str) -> list[str]:
        if metric == self._labelled_metric:  # The labels correct each side's own judge.
            return []
        old, new = self._systems
        before, after = old.graders(self.pairs[metric].old_name), new.graders(metric)
        # A plain table may hold the same judge's grades. Another tool's log does not.
        for table, own, other in ((self.old, before, after), (self.new, after, before)):
            if table.file.table.format and other.judges and not own.judges:
                return [f"{table.name} was graded by another tool"]
        return list(changes_in_grading(before, after))

    @cached_property
    def objections(self) -> list[str] | None:
        """Why the gate does not pass: empty if it does, and None if there is no gate."""
        if self.options.fail_on is None:
            return None
        metrics = {name: self.metrics[name] for name in self._gated}
        by_system = {key: each for key, each in self.by_system.items() if key[1] in metrics}
        found, level = [], gate_level([*metrics.values(), *by_system.values()])
        for name, difference in metrics.items():
            for kind, text in objections(difference, self.options.fail_on, level):
                is_of_one = len(self.metrics) > 1 and kind != "failed"
                found.append(f"on {name}, {text}" if is_of_one else text)
        for (system, name), difference in by_system.items():
            for kind, text in objections(difference, self.options.fail_on, level):
                if kind == "worse":
                    found.append(f"for {system} on {name}, {text}")
        for name in self.pairs:
            status = self.new.column(name).status[self.only_new]
            if unanswered := int((status == SYSTEM_FAILED).sum()):
                found.append(f"the new system gave no answer in {counted(unanswered, 'new row')}")
        return list(dict.fromkeys([*found, *self.changes]))

    def to_dict(self) -> Json:
        """The figures at the top are the first metric's. The verdict there is the worst of all."""
        data = {
            "format": FORMAT,
            **_figures(self.headline),
            "verdict": self.verdict,
            "margin": self.options.margin,
            "metrics": {name: _figures(each) for name, each in self.metrics.items()},
            "paired_by": self.paired_by,
            "unmatched": {
                "old": _ids(self.old, self.only_old),
                "new": _ids(self.new, self.only_new),
            },
            "warnings": self.warnings,
            "passed": None if self.objections is None else not self.objections,
        }
        for (system, name), difference in self.by_system.items():
            data.setdefault("systems", {}).setdefault(system, {})[name] = _brief(difference)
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
        for table, rows in ((old, self.only_old), (new, self.only_new)):
            if len(rows):
                count, shown = counted(len(rows), "row"), _some(_ids(table, rows))
                yield f"{count} only in {table.name}, so in neither mean: {shown}."
        before, after = old.keys["reference"][self.old_rows], new.keys["reference"][self.new_rows]
        mended = (self.new_rows >= 0) & (before != 0) & (after != 0) & (before != after)
        if mended.any():
            yield (
                f"The reference differs between the files for {counted(mended.sum(), 'row')}: "
                f"{_some(_ids(new, self.new_rows[mended]))}."
            )
        if len(self.still_outdated):
            yield (
                f"The right answer has changed in {counted(len(self.still_outdated), 'row')} where "
                f"the app has not followed it: {_some(_ids(old, self.still_outdated))}."
            )
        for table, reused in zip((old, new), self._pairing.reused, strict=True):
            if reused[self._asked].any():
                yield (
                    f"{table.name} repeats its questions less often, so each question's mean there "
                    "stands in for the further repeats."
                )
        yield from (*old.warnings, *new.warnings)
        for name in new.grades:
            if name not in self.pairs and not self.options.metric:
                yield f"The metric {name!r} is only in {new.name}, so it is not compared."
        for name, difference in self.metrics.items():
            failures = difference.unscored._replace(not_applicable=0)
            metric = new.grades[name].metric
            is_whole = metric.is_rubric or (metric.category and name == next(iter(self.metrics)))
            if failures.failed and is_whole and not difference.labels:
                which = f" on {name}" if len(self.metrics) > 1 else ""
                low, high = difference.possible
                yield (
                    f"{failures.failed:,} of {difference.n:,} rows are unscored{which} in one "
                    f"file or both ({failures}), and left out. With them, the difference could be "
                    f"anything from {low:+.3f} to {high:+.3f}."
                )


def _shared_systems(old: GradeTable, new: GradeTable) -> list[str]:
    """The systems that both files hold, if they share more than one."""
    shared = sorted(set(filter(None, old.systems)) & set(filter(None, new.systems)))
    return shared if len(shared) > 1 else []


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
        "groups": difference.scored_groups,
        "improved": difference.improved if directed else None,
        "worsened": difference.worsened if directed else None,
        "possible_range": list(difference.possible),
        "old": difference.means[0].to_dict(),
        "new": difference.means[1].to_dict(),
        "corrected": bool(difference.labels),
        "judge": difference.by_judge.to_dict(),
    }


def _ids(table: GradeTable, rows: Codes) -> list[str]:
    return [plain_id(table.ids[row]) for row in rows.tolist()]


def _some(ids: Sequence[str]) -> str:
    shown = ", ".join(excerpt(id_, 30) for id_ in ids[:_IDS_SHOWN])
    return f"{shown}, …" if len(ids) > _IDS_SHOWN else shown
