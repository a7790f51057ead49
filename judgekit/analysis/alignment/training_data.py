"""What an alignment learns from: the labelled rows, what each judge said of them, and folds."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from judgekit.analysis.calibration.randomness import LABEL_AT_RANDOM
from judgekit.analysis.calibration.study import Study
from judgekit.core.errors import DataError, UsageError
from judgekit.core.options import CalibrationOptions
from judgekit.core.types import Case, NoGrade, Unscored
from judgekit.judges.aligned.judge import row_key
from judgekit.judges.aligned.recalibration import Features, Opinion, Steps, features_of, nearest
from judgekit.judges.aligned.saved import Input, RecordedGrades, names_the_system
from judgekit.reports import counted
from judgekit.results import GradeTable
from judgekit.results.labels import MAX_NAMED, Coding, Judged, read_label
from judgekit.results.labels.vocabulary import only_pass_or_fail
from judgekit.rubrics import Level, Rubric, Scale
from judgekit.stats.intervals import Codes, Floats, group_codes
from judgekit.stats.resampling import Mask

FOLDS = 5
FEWEST_ROWS = 20
_MOST_FEATURES = 400
_FINE_LEVELS = 100


class TrainingSample(NamedTuple):
    """One entry for each label."""

    features: Features
    labels: Floats
    weights: Floats


def alignment_study(table: GradeTable, options: CalibrationOptions, scale: Scale | None) -> Study:
    """As for a calibration, except that a judge may grade on another scale than the raters."""
    labels = [read_label(cell) for cells in table.raters.values() for cell in cells.values()]
    known = [label for label in labels if label is not None]

    def fits(own: Scale | None) -> bool:
        if own is None or options.mapping or not known:
            return True
        if only_pass_or_fail(set(known)):
            return len(own.values) == 2 or (own.low, own.high) == (0, 1)
        # A few labels beyond the scale are slips, and are refused as such.
        beyond = (isinstance(x, float) and not own.low <= x <= own.high for x in known)
        return sum(beyond) < len(known) / 5

    apart = {name: each for name, each in table.grades.items() if not fits(each.scale)}
    rest = table.with_grades({n: each for n, each in table.grades.items() if n not in apart})
    study = Study.of(rest, options, scale if fits(scale) else None, allow_other_scale=True)
    judges = dict(study.judges)
    for name, grades in apart.items():
        values = grades.values(table.size)
        judges[name] = Judged(values, values, False, grades)
    return replace(study, judges=judges)


@dataclass(frozen=True, kw_only=True)
class TrainingData:
    """Its arrays have an entry for every row of the study. Only the `usable` ones count."""

    study: Study
    runnable: Mapping[str, Input]
    """The judges that a saved judge can ask again. The others are columns."""
    rubric: Rubric | None
    criterion: str | None
    cases: Mapping[int, Case]
    notes: Mapping[int, str]
    asked_measure: str | None
    made_from: RecordedGrades | None = None

    def check(self) -> None:
        study = self.study
        if not study.judges:
            raise UsageError("There is no judge to align. Name a --judge or a --judge-column.")
        check_labels(study, self.usable, self.asked_measure)
        _check_groups(self._units[self.usable])
        if self.criterion and self.rubric and self.scale != self.rubric.scale:
            raise DataError(
                f"The labels are not on the scale of {self.criterion} ({self.rubric.scale}). Say "
                "what each means, with --map."
            )

    @cached_property
    def usable(self) -> Mask:
        """Labelled, and graded by every judge."""
        scored = [judge.scored for judge in self.study.judges.values()]
        known = np.isin(np.arange(self.study.rows.size), list(self.cases))
        return np.asarray(np.logical_and.reduce([self.study.labelled, known, *scored]))

    @cached_property
    def unscored(self) -> Unscored:
        """Why labelled rows are not usable. Among a row's several reasons, a failure is first."""
        order = (NoGrade.SYSTEM_FAILED, NoGrade.JUDGE_FAILED, NoGrade.NOT_APPLICABLE)
        kinds = []
        for row in np.flatnonzero(self.study.labelled & ~self.usable).tolist():
            reasons = [
                judge.given.no_grade.get(row, NoGrade.JUDGE_FAILED)
                for judge in self.study.judges.values()
                if not judge.scored[row]
            ]
            kinds.append(min(reasons, key=order.index, default=NoGrade.JUDGE_FAILED))
        return Unscored.of(kinds)

    @cached_property
    def rows(self) -> list[int]:
        return list(np.flatnonzero(self.usable).tolist())

    @property
    def coding(self) -> Coding:
        return self.study.coding

    @property
    def has_classes(self) -> bool:
        return self.coding.level == "nominal"

    @cached_property
    def measure(self) -> str:
        return self.asked_measure or ("kappa" if self.has_classes else "mae")

    @cached_property
    def levels(self) -> tuple[float, ...]:
        """The grades that an aligned judge may give: the raters' own, or else fine steps."""
        given = np.unique(self.study.panel.values)
        if self.coding.pairwise:
            return 0.0, 0.5, 1.0
        if self.has_classes or (len(given) <= MAX_NAMED and self.measure != "rmse"):
            return tuple(given.tolist())
        low, high = self.coding.bounds or (0, 1)
        return tuple(np.linspace(low, high, _FINE_LEVELS + 1).round(6).tolist())

    @cached_property
    def scale(self) -> Scale:
        """The rubric's, if the raters use it, and otherwise the raters' own."""
        coding, judges = self.coding, self.study.judges.values()
        if self.rubric and any(each.same_scale and each.given.scale for each in judges):
            return self.rubric.scale
        if self.has_classes:
            words = not coding.bounds or coding.pairwise
            values = sorted({*coding.names, *self.levels})
            named = (Level(v, coding.name(v) if words else None) for v in values)
            return Scale("label" if words else "score", tuple(named))
        low, high = coding.bounds or (0, 1)
        whole = low % 1 == high % 1 == 0 and 2 <= high - low <= _FINE_LEVELS
        steps = np.linspace(low, high, int(high - low if whole else _FINE_LEVELS) + 1)
        return Scale("score", tuple(map(Level, steps.round(6).tolist())))

    @cached_property
    def inputs(self) -> dict[str, Input]:
        found = {}
        for name, judge in self.study.judges.items():
            low, high = self._range(judge)
            middle = (low + high) / 2 if self.coding.bounds or not judge.same_scale else None
            if name in self.runnable:
                found[name] = replace(self.runnable[name], middle=middle)
                continue
            # Another file may reach a little further than this one did, but not below zero.
            reach = 0 if judge.same_scale else (high - low) / 2
            limits = (low - reach if low < 0 else max(low - reach, 0), high + reach)
            numeric = None if middle is None else limits
            found[name] = Input(name, middle, cells=_cells(judge), limits=numeric)
        return found

    def _range(self, judge: Judged) -> tuple[float, float]:
        if scale := judge.given.scale:
            return scale.low, scale.high
        seen = list(judge.values[judge.scored])
        if judge.same_scale:
            seen += self.coding.bounds or ()
        return float(min(seen)), float(max(seen))

    def default_mapping(self, name: str) -> Steps | None:
        """How a judge's grade is read as a label without learning. None if it is one already."""
        judge, levels = self.study.judges[name], np.array(self.levels)
        if judge.same_scale:
            all_or_nothing = judge.given.is_share and self.levels == (0, 1)
            return Steps(name, (0.999999,), (0.0, 1.0)) if all_or_nothing else None
        low, high = self._range(judge)
        shares = ((levels[1:] + levels[:-1]) / 2 - levels[0]) / np.ptp(levels)
        return Steps(name, tuple((low + shares * (high - low)).round(6).tolist()), self.levels)

    def on_label_scale(self, name: str, values: Floats) -> Floats:
        """A judge's grades as labels, by its default mapping."""
        steps = self.default_mapping(name)
        if steps is None:
            return values
        return np.where(np.isnan(values), np.nan, steps.predict({name: values}, len(values))[0])

    def rounded(self, grades: Floats) -> Floats:
        """A grade between two classes counts as the nearer."""
        ordered = self.coding.bounds and len(self.levels) <= MAX_NAMED
        levels = sorted({*self.levels, *self.coding.names})
        return nearest(grades, levels) if ordered else grades

    def judged(self, grades: Floats) -> Judged:
        """From a grade for each usable row."""
        values = np.full(self.study.rows.size, np.nan)
        values[self.usable] = grades
        return Judged(values, self.rounded(values))

    def slices(self, row: int) -> dict[str, str]:
        return {column: names[row] for column, names in self.study.rows.slices.items()}

    def _opinion(self, name: str, row: int) -> Opinion:
        judge = self.study.judges[name]
        value, middle = float(judge.values[row]), self.inputs[name].middle
        if name not in self.runnable:  # A column has only its grade when the saved judge reads it.
            return Opinion(value, middle)
        given = judge.given
        return Opinion(value, middle, given.confidences.get(row), given.signals.get(row, {}))

    def _features(self, *, mirror: bool) -> Features:
        rows = []
        for row in self.rows:
            opinions = {name: self._opinion(name, row) for name in self.study.judges}
            if mirror:
                opinions = {name: each.mirrored() for name, each in opinions.items()}
            rows.append(features_of(opinions, self.slices(row)))
        common = Counter(name for each in rows for name in each).most_common(_MOST_FEATURES)
        return {name: np.array([each.get(name, 0) for each in rows], float) for name, _ in common}

    @cached_property
    def features(self) -> Features:
        """Of the usable rows alone, in order."""
        return self._features(mirror=False)

    @cached_property
    def _mirrored(self) -> Features:
        return self._features(mirror=True)

    @cached_property
    def labels(self) -> tuple[Codes, Floats, Floats]:
        """Each label's place among the usable rows, its value and its weight."""
        panel = self.study.panel.within(self.usable)
        weights = self.study.weights[panel.rows] / panel.counts[panel.rows]
        return np.searchsorted(self.rows, panel.rows), panel.values, weights

    def sample(self, chosen: Mask) -> TrainingSample:
        """The labels of some usable rows. A pair counts both ways round, so no side is favoured."""
        places, labels, weights = self.labels
        own = chosen[places]
        places, labels, weights = places[own], labels[own], weights[own]
        weights = weights * chosen.sum() / weights.sum()
        features = {name: values[places] for name, values in self.features.items()}
        if not self.coding.pairwise:
            return TrainingSample(features, labels, weights)
        both = {n: np.append(x, self._mirrored[n][places]) for n, x in features.items()}
        return TrainingSample(both, np.append(labels, 1 - labels), np.tile(weights / 2, 2))

    def keys(self, judges: Sequence[str], slices: Sequence[str]) -> list[str]:
        """For each usable row, its hash for a saved judge that reads these judges and slices."""
        columns = [self.study.judges[name].values for name in judges if name not in self.runnable]
        return [
            row_key(
                self.cases[row],
                [float(values[row]) for values in columns],
                {name: value for name, value in self.slices(row).items() if name in slices},
                by_id=len(columns) == len(judges),
            )
            for row in self.rows
        ]

    @cached_property
    def _units(self) -> Codes:
        """What must not be split: a group, or with no groups the copies of one answer."""
        groups = self.study.rows.groups
        if len(np.unique(groups)) < len(groups):
            return groups
        units = np.zeros(len(groups), np.intp)
        units[self.rows] = group_codes(self.keys(list(self.study.judges), ()))
        return units

    @cached_property
    def random_order(self) -> Floats:
        """For each usable row, a random number from 0 to 1 that its whole group shares."""
        units = np.unique(self._units[self.usable], return_inverse=True)[1]
        order = np.random.default_rng(self.study.options.seed).permutation(units.max() + 1)
        return np.asarray(order[units] / len(order))

    @cached_property
    def folds(self) -> Codes:
        """For each usable row. The largest groups are dealt first, each to the smallest fold."""
        _, units, sizes = np.unique(self.random_order, return_inverse=True, return_counts=True)
        dealt, totals = np.zeros(len(sizes), np.intp), np.zeros(FOLDS)
        for unit in np.argsort(-sizes, kind="stable"):
            dealt[unit] = totals.argmin()
            totals[dealt[unit]] += sizes[unit]
        return dealt[units]


def check_labels(study: Study, rows: Mask, measure: str | None) -> None:
    """All that can be refused before a judge is paid."""
    if (count := int(rows.sum())) < FEWEST_ROWS:
        raise DataError(
            f"Only {counted(count, 'row')} can be learnt from, with both a label and a grade. It "
            f"takes {FEWEST_ROWS} to try, and about 100 to show a gain. "
            "judgekit review chooses rows to label."
        )
    if study.why_not_random:
        raise DataError(
            f"A gain on these rows would not carry over to others: {study.why_not_random}. "
            f"{LABEL_AT_RANDOM}"
        )
    _check_groups(study.rows.groups[rows])
    if len(given := np.unique(study.panel.within(rows).values)) < 2:
        raise DataError(
            f"Every label is {study.coding.name(given[0])}, so there is nothing to learn. Label "
            "more rows: judgekit review favours the rare grades."
        )
    if measure in ("mae", "rmse", "weighted_kappa") and not study.coding.bounds:
        raise UsageError(f"The labels have no order, so {measure} does not apply. Use kappa.")
    if measure in ("kappa", "accuracy") and len(given) > MAX_NAMED:
        raise UsageError(f"The labels are too finely graded for {measure}. Use mae.")
    if study.coding.level == "nominal" and len(given) > MAX_NAMED:
        raise DataError(f"The labels name {len(given)} classes, and align takes {MAX_NAMED}.")


def refuse_system_slices(columns: Iterable[str], system: str | None = None) -> None:
    """`system` is the column that holds each answer's system, if its name does not say so."""
    for column in columns:
        if column == system or names_the_system(column):
            raise UsageError(
                f"A judge that is aligned by {column!r} would grade an answer by the system that "
                "gave it, and so could not compare systems or notice that one changed. Align it "
                "without that column."
            )


def _check_groups(groups: Codes) -> None:
    if (count := len(np.unique(groups))) < FOLDS:
        raise DataError(
            f"The {len(groups):,} labelled rows are in {counted(count, 'group')}. A gain must be "
            f"shown on other groups than those learnt from, so label at least {FOLDS}."
        )


def _cells(judge: Judged) -> dict[str, float | None]:
    """What a column's cells were read as, where that is not the number in them."""
    cells = zip(judge.given.cells, judge.values.tolist(), strict=False)
    read = {read_label(cell): value for cell, value in cells}
    odd = [(cell, value) for cell, value in read.items() if cell not in (None, value)]
    kept = sorted(odd, key=lambda pair: (np.isnan(pair[1]), len(str(pair[0]))))[: 4 * MAX_NAMED]
    return {str(cell): None if np.isnan(value) else value for cell, value in kept}
