"""A leaderboard from graded rows: each system's mean, and paired gaps on the shared questions."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from judgekit.analysis.difference.difference import Difference
from judgekit.analysis.human_labels import at_places, labelled_systems
from judgekit.analysis.ranking.board import MOST_SYSTEMS, HeadToHead, Pair, Ranking, level_for_pairs
from judgekit.core.errors import DataError
from judgekit.core.options import RankOptions
from judgekit.core.types import Figure
from judgekit.reports import counted, listed
from judgekit.results import GradeColumn, System, directions_of, known_metric, require_directions
from judgekit.results.grades import JUDGE_FAILED, MISSING, NOT_APPLICABLE
from judgekit.results.rows import grader_names
from judgekit.results.systems import changes_in_grading, common_bounds, pair_systems, why_unpaired
from judgekit.stats.corrected_gaps import PartlyLabelled
from judgekit.stats.intervals import mean_interval
from judgekit.stats.silence import rose_beyond_chance


class GradedSystems:
    """Systems in line with each other, on the metric that they are ranked by."""

    def __init__(self, systems: Sequence[System], options: RankOptions) -> None:
        self._options, self._systems = options, {system.name: system for system in systems}
        self._tables = list(dict.fromkeys(table for s in systems for table, _ in s.parts))
        where = listed([table.name for table in self._tables])
        if not 2 <= len(systems) <= MOST_SYSTEMS:
            raise DataError(
                f"There is nothing to rank in {where}: it names "
                f"{counted(len(systems), 'system')} ({listed(list(self._systems), 3)}). Give a "
                "file for each system, or choose the column that names them with "
                "--column system=NAME."
            )
        self._metrics = {name: each for system in systems for name, each in system.metrics.items()}
        first = next(iter(self._metrics))
        self.metric = known_metric(options.metric or first, self._metrics, where)
        directions = directions_of(
            self._metrics,
            lower=options.lower,
            higher=options.higher,
            lower_is_better=options.lower_is_better,
            compared=[self.metric],
        )
        require_directions(directions, "A ranking")
        self._better = directions[self.metric]
        self._bounds = {m: common_bounds([(s, m) for s in systems]) for m in self._metrics}
        bounds = self._bounds[self.metric]
        self._worst_grade = bounds[1] if self._better == "lower" else bounds[0]

        self._pairing = pair_systems(systems)
        self._why_unpaired = why_unpaired(systems, self._pairing)
        self._rows = dict(zip(self._systems, self._pairing.rows, strict=True))
        self._own = {system.name: system.column(self.metric, bounds) for system in systems}
        self._in_line = {
            name: self._pairing.in_line(side, column)
            for side, (name, column) in enumerate(self._own.items())
        }
        self._graders = {system.name: system.graders(self.metric) for system in systems}
        self._labels: dict[str, PartlyLabelled] = {}
        if options.human:
            found = labelled_systems([(s, self.metric) for s in systems], options.mapping)
            if not any(each.known.any() for each in found):
                raise DataError(f"No row has a label in {', '.join(options.human)}. Fill some in.")
            self._labels = dict(zip(self._systems, found, strict=True))
        self._labels_in_line: dict[tuple[str, bytes], PartlyLabelled] = {}
        self._silent: dict[str, None] = {}

    def require_one_grading(self) -> None:
        """Stops unless every system was graded in the same way, or labels correct each judge."""
        graded = [name for name, each in self._graders.items() if each.judges]
        if not all(self._graded_alike(graded[0], name) for name in graded):
            raise DataError(
                f"{self._graded_differently()}, so their order would mean nothing. Grade all of "
                "them in the same way."
            )

    def _graded_alike(self, a: str, b: str) -> bool:
        if self._labels or self._graders[a] == self._graders[b]:
            return True
        return not any(changes_in_grading(self._graders[a], self._graders[b]))

    def _graded_differently(self) -> str:
        graders = self._graders.items()
        who = listed([f"{name} by {grader_names(g.judges)}" for name, g in graders if g.judges])
        return f"The systems were graded by different judges, settings or rubrics ({who})"

    def board(self) -> Ranking:
        metrics = {metric: self._means(metric) for metric in self._metrics}
        values, correction = metrics[self.metric], {}
        if self._labels:
            alone = {name: each.labels_alone for name, each in self._labels.items()}
            judge = dict(values)
            for name, each in self._labels.items():
                # The judge is shown on what the raters said, which may be only pass or fail.
                if not np.array_equal(each.judged, self._own[name].values, equal_nan=True):
                    judge[name] = mean_interval(each.judged, each.bounds, each.groups)
            correction = {"judge": judge, "labels_alone": alone}
            values = metrics[self.metric] = {n: each.mean for n, each in self._labels.items()}
        ranked = [name for name, figure in values.items() if figure.value is not None]
        level = level_for_pairs(len(ranked))
        gaps: dict[Pair, Figure] = {}
        records: dict[Pair, HeadToHead] = {}
        wins: set[Pair] = set()
        for a, b in combinations(ranked, 2):
            difference = self._difference(b, a, level)
            ties = int((difference.gains == 0).sum())
            records[a, b] = HeadToHead(difference.improved, ties, difference.worsened)
            if not self._graded_alike(a, b):
                gaps[a, b] = Figure(None, why="they were graded differently")
                continue
            if self._why_unpaired:
                gaps[a, b] = Figure(None, why="they answered different questions")
                continue
            gaps[a, b] = difference.figure
            if difference.despite_unknown_rows == "better":
                wins.add((a, b))
            elif difference.despite_unknown_rows == "worse":
                wins.add((b, a))
        unscored = {name: column.unscored for name, column in self._own.items()}
        return Ranking(
            measure=self.metric,
            values=values,
            strengths={name: self._strength(name, values[name]) for name in ranked},
            gaps=gaps,
            wins=wins,
            records=records,
            lower_is_better=self._better == "lower",
            correction=correction,
            metrics=metrics,
            by={column: self._by(place) for place, column in enumerate(self._options.by)},
            method=self._method(),
            warnings=list(dict.fromkeys(self._warnings(ranked, gaps))),
            scored=sum(int((~np.isnan(each.values)).sum()) for each in self._own.values()),
            failed=sum(each.failed for each in unscored.values()),
            unscored=unscored,
            missing={n: int((c.status == MISSING).sum()) for n, c in self._in_line.items()},
        )

    def _means(self, metric: str) -> dict[str, Figure]:
        bounds = self._bounds[metric]
        return {name: system.mean(metric, bounds) for name, system in self._systems.items()}

    def _by(self, place: int) -> dict[str, dict[str, Figure]]:
        """By slice of one column, and then by system."""
        names = {name: np.array(s.slices(place), object) for name, s in self._systems.items()}
        found: dict[str, dict[str, Figure]] = {}
        for value in sorted({value for own in names.values() for value in own}):
            found[value] = {}
            for name, system in self._systems.items():
                rows = np.flatnonzero(names[name] == value)
                if self._labels:
                    found[value][name] = self._labels[name].within(rows).mean
                else:
                    found[value][name] = self._own[name].take(rows).mean(system.groups[rows])
        return found

    def _difference(self, old: str, new: str, level: float) -> Difference:
        labels = None
        if self._labels:
            shared = np.flatnonzero((self._rows[old] >= 0) & (self._rows[new] >= 0))
            labels = self._labels_at(old, shared), self._labels_at(new, shared)
        return Difference(
            self._without_gain_from_silence(old, new),
            self._without_gain_from_silence(new, old),
            self._pairing.groups,
            better=self._better,
            level=level,
            labels=labels,
        )

    def _labels_at(self, name: str, places: np.ndarray) -> PartlyLabelled:
        """Most pairs share the same places, and a corrected mean takes long to work out."""
        key = name, places.tobytes()
        if key not in self._labels_in_line:
            rows, groups = self._rows[name][places], self._pairing.groups[places]
            self._labels_in_line[key] = at_places(self._labels[name], rows, groups)
        return self._labels_in_line[key]

    def _without_gain_from_silence(self, name: str, other: str) -> GradeColumn:
        """A system's grades as they are compared with another's.

        One that more often says nothing is given the worst grade where only it did. Otherwise it
        would rank first by answering just the easy questions.
        """
        own, theirs = self._in_line[name], self._in_line[other]
        if not own.unscored.not_applicable:
            return own
        if not rose_beyond_chance(theirs.silence, own.silence, self._pairing.groups):
            return own
        self._silent[name] = None
        return own.filled(own.silence > theirs.silence, self._worst_grade)

    def _strength(self, name: str, shown: Figure) -> float:
        """A system's mean over every question, with the worst grade for each that it has none for.

        So no system gains a place by failing, skipping or saying nothing on the hard ones.
        """
        column = self._in_line[name]
        lacking = column.failed if self._why_unpaired else column.unknown
        if name in self._silent:
            lacking = lacking | (column.status == NOT_APPLICABLE)
        if self._labels:  # People's labels stand in for the judge's failures.
            share = (lacking & (column.status != JUDGE_FAILED)).mean()
            mean = (1 - share) * (shown.value or 0) + share * self._worst_grade
        else:
            mean = column.filled(lacking, self._worst_grade).mean(self._pairing.groups).value or 0
        return float(-mean if self._better == "lower" else mean)

    def _method(self) -> str:
        rows = sum(len(column.values) for column in self._own.values())
        text = f"Mean {self.metric} over {counted(rows, 'row')}"
        if (groups := int(self._pairing.groups.max()) + 1) < len(self._pairing.groups):
            text += f" in {counted(groups, 'group')}"
        if self._labels:
            labelled = sum(int(each.known.sum()) for each in self._labels.values())
            text += f", as people would give it, from {labelled:,} labelled rows"
        if self._why_unpaired:
            return f"{text}."
        return f"{text}. Gaps are on the rows that both systems have, paired by {self._pairing.by}."

    def _warnings(self, ranked: Sequence[str], gaps: dict[Pair, Figure]) -> Iterator[str]:
        for table in self._tables:
            yield from table.warnings
        if absent := [name for name in self._systems if name not in ranked]:
            lacks = "a label" if self._labels else f"a grade for {self.metric}"
            yield f"Not ranked, since none of their rows has {lacks}: {listed(absent)}."
        if not all(self._graded_alike(*pair) for pair in gaps):
            yield (
                f"{self._graded_differently()}. Those that differ are not compared, and their "
                "order means nothing. Grade all of them in the same way."
            )
        if self._silent:
            yield (
                f"These more often say nothing that can be graded: {listed([*self._silent])}. "
                "In the gaps and the ranks, such a row counts as the worst grade. The means leave "
                "it out."
            )
        if self._why_unpaired:
            yield f"{self._why_unpaired} Until then, their order means nothing."
            return
        unknown = {name: int(self._in_line[name].unknown.sum()) for name in ranked}
        counts = [f"{count:,} of {name}" for name, count in unknown.items() if count]
        if counts:
            yield (
                f"Of {counted(len(self._pairing.groups), 'row')}, some are unscored or missing: "
                f"{listed(counts)}. Each mean is over the system's other rows, which may be "
                "easier. In the ranks, such a row counts as the worst grade."
            )
