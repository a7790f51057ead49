"""A leaderboard from graded rows: each system's mean, and paired gaps on the shared questions."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import numpy as np

from judgekit.analysis.ranking.board import HeadToHead, Pair, Ranking, level_for_pairs
from judgekit.analysis.ranking.votes import MOST_SYSTEMS
from judgekit.core.errors import DataError
from judgekit.core.options import CalibrationOptions, RankOptions
from judgekit.core.types import Figure, Interval, NoGrade, Unscored
from judgekit.reports import counted, listed
from judgekit.results import (
    ColumnRoles,
    GradedRow,
    Grader,
    Metric,
    ResultsFile,
    SliceNames,
    directions_of,
    graded_alike,
    grader_names,
    known_metric,
    name_in,
    require_directions,
)
from judgekit.results.labels import Grades, HowToMap, encode, find_judges, plain_id
from judgekit.rubrics import Scale
from judgekit.sources import HumanLabels, RowLabels, no_labels
from judgekit.stats.corrected_gaps import PartlyLabelled, corrected_difference
from judgekit.stats.intervals import Codes, Floats, group_codes, mean_interval
from judgekit.stats.paired import paired_difference
from judgekit.stats.resampling import ratio
from judgekit.stats.silence import rose_beyond_chance

_GRADE_NAMES = ("value", "score", "grade")


class SystemFile(NamedTuple):
    file: ResultsFile
    system: str | None
    """The system that all of its rows are from, unless a column says."""

    def system_of(self, row: GradedRow) -> str:
        if name := self.system or name_in(row.source.get(self.file.fields["system"])):
            return name
        raise DataError(f"{row.source.where} names no system. Fill it in, or leave the row out.")


@dataclass
class _Grading:
    """One metric's grades by row, and what each system was graded with."""

    values: dict[int, float | None] = field(default_factory=dict)
    no_grade: dict[int, NoGrade] = field(default_factory=dict)
    metric: Metric | None = None
    scales: dict[str, Scale] = field(default_factory=dict)
    bounds: list[Interval] = field(default_factory=list)
    judges: dict[str, set[Grader]] = field(default_factory=lambda: defaultdict(set))
    rubrics: dict[str, set[Grader]] = field(default_factory=lambda: defaultdict(set))


class GradedTable:
    def __init__(
        self,
        inputs: Sequence[SystemFile],
        options: RankOptions,
        humans: HumanLabels,
        how: HowToMap,
        limit: int | None,
    ) -> None:
        self._options, self._how = options, how
        self._gradings: dict[str, _Grading] = defaultdict(_Grading)
        self._slices = {name: (SliceNames(name), list[str]()) for name in options.by}
        self._identities: list[tuple[str, str | None, int | None, str | None]] = []
        self.notices, self._warnings = list[str](), list[str]()
        read = [self._add(given, limit) for given in inputs]
        where = listed([given.file.name for given in inputs])
        chosen = options.metric or humans.metric or next(iter(self._gradings))
        self.metric = known_metric(chosen, self._gradings, where)
        directions = directions_of(
            {name: each.metric or Metric(name) for name, each in self._gradings.items()},
            lower=options.lower,
            higher=options.higher,
            lower_is_better=options.lower_is_better,
            compared=[self.metric],
        )
        require_directions(directions, "A ranking")
        self._lower_is_better = directions[self.metric] == "lower"
        systems, ids, contents, groups = zip(*self._identities, strict=True)
        self._rows = _rows_by_name(systems)
        if not 2 <= len(self._rows) <= MOST_SYSTEMS:
            raise DataError(
                f"There is nothing to rank in {where}: it names "
                f"{counted(len(self._rows), 'system')} ({listed(list(self._rows), 3)}). Give a "
                "file for each system, or choose the column that names them with "
                "--column system=NAME."
            )
        self._questions, paired_by = _match_questions(systems, ids, contents, groups)
        self._groups = group_codes(g or q for g, q in zip(groups, self._questions, strict=True))
        labels = []
        for given, (size, columns) in zip(inputs, read, strict=True):
            file, column = given.file, columns.get(self.metric)
            found = humans.of(file, None if column else self.metric, column, limit)
            labels.append(found or no_labels(size, self._bounds(self.metric)))
            roles: ColumnRoles = {
                "systems": [None if given.system else file.fields["system"]],
                "grades": [*columns.values()] or ["its verdicts"],
                "labels": found.columns if found else [],
                "groups": [file.fields.get("group")],
                "keys to pair by": [file.fields.get(name) for name in paired_by],
                "slices": [file.column_for(name, "--by") for name in options.by],
            }
            self.notices.append(file.describe_columns(roles))
        self.notices += [text for names, _ in self._slices.values() for text in names.notices()]
        self._labelled = self._with_labels(labels) if options.human else None
        self._silent_systems: dict[str, None] = {}
        self._shared: dict[tuple[str, bytes], PartlyLabelled] = {}

    def _add(self, given: SystemFile, limit: int | None) -> tuple[int, dict[str, str]]:
        """Returns the number of its rows, and the column of each metric that is in one."""
        file, start = given.file, len(self._identities)
        columns = self._grade_columns(file)
        cells = {name: Grades() for name in columns}
        by = [file.column_for(name, "--by") for name in self._slices]
        for index, row in enumerate(file.rows(limit)):
            system, texts = given.system_of(row), file.texts(row.source)
            content = hash((texts["question"], texts["reference"])) if texts["question"] else None
            id_ = plain_id(row.id) if "id" in file.fields or given.system else None
            self._identities.append((system, id_, content, row.group))
            for column, (name, values) in zip(by, self._slices.values(), strict=True):
                values.append(name(row.source.get(column)))
            for metric, column in columns.items():
                error = row.source.error or (column == "value" and row.source.get("error"))
                if row.source.error:
                    self._gradings[metric].no_grade[start + index] = NoGrade.SYSTEM_FAILED
                cells[metric].cells[index] = None if error else row.source.get(column)
            if not columns:
                self._add_verdicts(start + index, system, row)
        size = len(self._identities) - start
        for metric, grades in cells.items():
            self._add_column(file, metric, grades, range(start, start + size))
        return size, columns

    def _grade_columns(self, file: ResultsFile) -> dict[str, str]:
        """Empty if judgekit's own verdicts are meant."""
        named = self._options.judge_column or [*filter(None, [file.fields.get("value")])]
        if file.is_results and not named:
            return {}
        picks = find_judges([file], named)
        if picks:
            return {p.name: p.path for p in picks}
        usual = next(filter(None, map(file.find, _GRADE_NAMES)), None)
        if usual is None:
            raise DataError(
                f"{file.name} holds no grades. Its columns are {', '.join(file.table.columns)}. "
                "Name them with --judge-column NAME, grade the rows with judgekit score, or have a "
                "--judge compare the answers."
            )
        return {usual: usual}

    def _add_verdicts(self, index: int, system: str, row: GradedRow) -> None:
        for name, verdict in row.verdicts.items():
            metric, grading = row.metrics[name], self._gradings[name]
            grading.values[index], grading.metric = verdict.value, metric
            if verdict.no_grade:
                grading.no_grade[index] = verdict.no_grade
            if metric.scale:
                grading.scales[system] = metric.scale
            if metric.judge and verdict.value is not None:
                grading.judges[system].add(
                    Grader(metric.judge, verdict.judge, verdict.served_model)
                )
                grading.rubrics[system].add(Grader(metric.rubric or name, verdict.rubric))

    def _add_column(self, file: ResultsFile, metric: str, grades: Grades, rows: range) -> None:
        options = CalibrationOptions(mapping=self._options.mapping)
        coding, _, judged, warnings = encode(len(rows), {}, {metric: grades}, options, self._how)
        if coding.names and not coding.bounds:
            words = list(coding.names.values())
            raise DataError(
                f"The column {metric!r} of {file.name} holds words with no order "
                f"({listed(words)}). Give each a number, as in {self._how(words[0])}."
            )
        self._gradings[metric].values |= dict(zip(rows, judged[metric].values, strict=True))
        self._gradings[metric].bounds += [coding.bounds] if coding.bounds else []
        self._warnings += warnings

    def _values(self, metric: str) -> Floats:
        return np.array([*map(self._gradings[metric].values.get, range(len(self._groups)))], float)

    def _bounds(self, metric: str) -> Interval:
        grading = self._gradings[metric]
        if len({scale.values for scale in grading.scales.values()}) > 1:
            found = "; ".join(f"{name}: {scale}" for name, scale in grading.scales.items())
            raise DataError(
                f"The systems are graded on different scales ({found}), so their values cannot be "
                "compared. Grade all of them with one rubric."
            )
        ends = [end for scale in grading.scales.values() for end in (scale.low, scale.high)]
        ends += [end for bounds in grading.bounds for end in bounds]
        ends = ends or [0, 1, *(value for value in grading.values.values() if value is not None)]
        return float(min(ends)), float(max(ends))

    def _with_labels(self, labels: Sequence[RowLabels]) -> PartlyLabelled:
        values = np.concatenate([each.values for each in labels])
        if np.isnan(values).all():
            raise DataError(
                f"No row has a label in {', '.join(self._options.human)}. Fill some in."
            )
        ends = [end for each in labels if each.columns for end in each.bounds]
        weights = np.concatenate([each.weights for each in labels])
        self._warnings += [text for each in labels for text in each.warnings]
        judged = self._values(self.metric)
        return PartlyLabelled(judged, values, weights, self._groups, (min(ends), max(ends)))

    def board(self) -> Ranking:
        everywhere, labelled = np.ones(len(self._groups), bool), self._labelled
        values, judged = self._means(self.metric, everywhere, labelled), self._values(self.metric)
        ranked = [name for name, figure in values.items() if figure.value is not None]
        pairs, level = list(combinations(ranked, 2)), level_for_pairs(len(ranked))
        grades = {name: self._by_question(judged, self._rows[name]) for name in ranked}
        groups = np.zeros(int(self._questions.max()) + 1, np.intp)
        groups[self._questions] = self._groups
        bounds, gaps = self._bounds(self.metric), dict[Pair, Figure]()
        kinds = self._no_grade(judged)
        is_silent = np.where([kind is NoGrade.NOT_APPLICABLE for kind in kinds], 1.0, judged * 0)
        silent = {name: self._by_question(is_silent, self._rows[name]) for name in ranked}
        for a, b in pairs:
            if labelled:
                gaps[a, b] = self._corrected_gap(labelled, a, b, level)
            elif self._graded_alike(a, b):
                first, second = self._without_gain_from_silence(a, b, grades, silent, groups)
                gaps[a, b] = paired_difference(second, first, bounds, groups, level=level)
            else:
                gaps[a, b] = Figure(None, why="they were graded differently")
        sign = -1 if self._lower_is_better else 1
        board = Ranking(
            measure=self.metric,
            values=values,
            strengths={n: sign * s for n, s in _strengths(ranked, values, gaps).items()},
            gaps=gaps,
            records={(a, b): _record(sign * (grades[a] - grades[b])) for a, b in pairs},
            lower_is_better=self._lower_is_better,
            metrics={name: self._means(name, everywhere) for name in self._gradings},
            method=self._method(),
            warnings=[*dict.fromkeys(self._warnings), *self._cautions(values, grades, gaps)],
            scored=int((~np.isnan(judged)).sum()),
            failed=Unscored.of(kinds).failed,
            unscored={n: Unscored.of(kinds[row] for row in rows) for n, rows in self._rows.items()},
        )
        if labelled:
            alone = {name: labelled.within(rows).labels_alone for name, rows in self._rows.items()}
            board.correction = {"judge": board.metrics[self.metric], "labels_alone": alone}
        board.metrics[self.metric] = values
        for column, (_, names) in self._slices.items():
            slices = np.array(names, object)
            board.by[column] = {
                value: self._means(self.metric, slices == value, labelled)
                for value in sorted(set(names))
            }
        return board

    def _no_grade(self, values: Floats) -> list[NoGrade | None]:
        known = self._gradings[self.metric].no_grade
        return [
            known.get(row, NoGrade.JUDGE_FAILED) if is_missing else None
            for row, is_missing in enumerate(np.isnan(values).tolist())
        ]

    def _without_gain_from_silence(
        self,
        a: str,
        b: str,
        grades: Mapping[str, Floats],
        silent: Mapping[str, Floats],
        groups: Codes,
    ) -> list[Floats]:
        """Two systems' grades by question, as they are compared.

        One that more often says nothing is given the worst grade where only it did. Otherwise it
        would rank first by answering just the easy questions.
        """
        compared = []
        for name, other in ((a, b), (b, a)):
            own = grades[name]
            if rose_beyond_chance(silent[other], silent[name], groups):
                low, high = self._bounds(self.metric)
                worst, share = high if self._lower_is_better else low, silent[name]
                blended = share * worst + (1 - share) * np.nan_to_num(own)
                own = np.where(share > silent[other], blended, own)
                self._silent_systems[name] = None
            compared.append(own)
        return compared

    def _means(
        self, metric: str, chosen: np.ndarray, labelled: PartlyLabelled | None = None
    ) -> dict[str, Figure]:
        values, bounds = self._values(metric), self._bounds(metric)
        own = {name: rows[chosen[rows]] for name, rows in self._rows.items()}
        if labelled:
            return {name: labelled.within(rows).mean for name, rows in own.items()}
        return {name: mean_interval(values[r], bounds, self._groups[r]) for name, r in own.items()}

    def _by_question(self, values: Floats, rows: Codes) -> Floats:
        """A system's mean grade on each question; NaN where it has none."""
        rows, size = rows[~np.isnan(values[rows])], int(self._questions.max()) + 1
        totals = np.bincount(self._questions[rows], values[rows], size).astype(np.float64)
        return ratio(totals, np.bincount(self._questions[rows], None, size).astype(np.float64))

    def _corrected_gap(self, labelled: PartlyLabelled, a: str, b: str, level: float) -> Figure:
        sides, questions = [], []
        for name, other in ((b, a), (a, b)):
            rows = self._rows[name]
            rows = rows[np.isin(self._questions[rows], self._questions[self._rows[other]])]
            rows = rows[np.argsort(self._questions[rows], kind="stable")]
            sides.append(self._shared.setdefault((name, rows.tobytes()), labelled.within(rows)))
            questions.append(self._questions[rows])
        return corrected_difference(
            *sides, aligned=np.array_equal(questions[0], questions[1]), level=level
        )

    def require_one_grading(self) -> None:
        """Stops unless every system was graded in the same way, or labels correct each judge."""
        judges = self._gradings[self.metric].judges
        graded = [name for name in self._rows if judges[name]]
        if self._labelled or all(self._graded_alike(graded[0], name) for name in graded):
            return
        how = listed([f"{name} by {grader_names(judges[name])}" for name in graded])
        raise DataError(
            f"The systems were graded by different judges, settings or rubrics ({how}), so their "
            "order would mean nothing. Grade all of them in the same way."
        )

    def _graded_alike(self, a: str, b: str) -> bool:
        grading = self._gradings[self.metric]
        return all(
            graded_alike(each[a], each[b])
            for each in (grading.judges, grading.rubrics)
            if each[a] and each[b]
        )

    def _method(self) -> str:
        what = f"Mean {self.metric} over {counted(len(self._groups), 'row')}"
        groups = len(np.unique(self._groups))
        what += f" in {counted(groups, 'group')}" * (groups < int(self._questions.max()) + 1)
        if self._labelled:
            what += f", as people would give it, from {self._labelled.known.sum():,} labelled rows"
        return f"{what}. Gaps are paired on the questions that both systems answered."

    def _cautions(
        self,
        values: Mapping[str, Figure],
        grades: Mapping[str, Floats],
        gaps: Mapping[Pair, Figure],
    ) -> Iterator[str]:
        grading, judged = self._gradings[self.metric], self._values(self.metric)
        if absent := [name for name, figure in values.items() if figure.value is None]:
            lacks = "a label" if self._labelled else f"a grade for {self.metric}"
            yield f"Not ranked, since none of their rows has {lacks}: {listed(absent)}."
        if not self._labelled and not all(self._graded_alike(*pair) for pair in gaps):
            how = (
                f"{name} by {grader_names(grading.judges[name])}"
                for name in grades
                if grading.judges[name]
            )
            yield (
                f"The systems were graded by different judges, settings or rubrics "
                f"({listed([*how])}). Those that differ are not compared, and their order means "
                "nothing. Grade all of them in the same way."
            )
        asked = {name: set(self._questions[self._rows[name]].tolist()) for name in grades}
        if strangers := [f"{a} and {b}" for a, b in gaps if asked[a].isdisjoint(asked[b])]:
            yield (
                f"These share no question, so they are not compared: {'; '.join(strangers[:5])}"
                f"{'; …' * (len(strangers) > 5)}. If they did answer the same questions, name the "
                "column that says which with --column id=NAME."
            )
        elif asked and (shared := len(set.intersection(*asked.values()))) < (
            total := len(set.union(*asked.values()))
        ):
            yield (
                f"The systems were graded on different questions: {shared:,} of {total:,} are "
                "shared by all. Each mean is over the system's own, and may reflect easier ones. "
                "Ranks and gaps use only the questions that each two share."
            )
        if self._silent_systems:
            silent = listed([*self._silent_systems])
            yield (
                f"These more often say nothing that can be graded: {silent}. "
                "In the gaps and the ranks, such a row counts as the worst grade. The means leave "
                "it out."
            )
        kinds = self._no_grade(judged)
        failed = {name: Unscored.of(kinds[row] for row in self._rows[name]) for name in grades}
        counts = [f"{each.failed:,} of {name}" for name, each in failed.items() if each.failed]
        if counts and not self._labelled:
            yield f"Unscored rows are left out: {listed(counts)}. Grade them again."


def _rows_by_name(names: Sequence[str]) -> dict[str, Codes]:
    rows = defaultdict(list)
    for index, name in enumerate(names):
        rows[name].append(index)
    return {name: np.array(found) for name, found in rows.items()}


def _match_questions(
    systems: Sequence[str],
    ids: Sequence[str | None],
    contents: Sequence[int | None],
    groups: Sequence[str | None],
) -> tuple[Codes, Sequence[str]]:
    """Numbers the questions alike for every system, and names the fields that did it.

    Ids come first, unless one id stands for several questions, as the numbers of shuffled rows do.
    """

    def pairs_up(keys: Sequence[object]) -> bool:
        owners = Counter(key for key, _ in set(zip(keys, systems, strict=True)) if key is not None)
        return len(owners) > 1 and max(owners.values()) > 1

    texts = {(id_, content) for id_, content in zip(ids, contents, strict=True) if content}
    by_text = [content and (content, g) for content, g in zip(contents, groups, strict=True)]
    if pairs_up(ids) and len(texts) == len({id_ for id_, _ in texts}):
        return group_codes(ids), ["id"]
    if pairs_up(by_text):
        return group_codes(by_text), ["question", "reference", "history"]
    if pairs_up(contents):
        return group_codes(contents), ["question", "reference", "history"]
    if pairs_up(groups):
        return group_codes(groups), ["group"]
    return np.arange(len(ids)), []


def _record(gains: Floats) -> HeadToHead:
    gains = gains.round(9)
    return HeadToHead(int((gains > 0).sum()), int((gains == 0).sum()), int((gains < 0).sum()))


def _strengths(
    names: Sequence[str], means: Mapping[str, Figure], gaps: Mapping[Pair, Figure]
) -> dict[str, float]:
    """The values that best fit the paired gaps. With the same questions, they are the means.

    Otherwise a system would rank high for having had the easy ones.
    """
    own = np.array([means[name].value for name in names], float)
    system, excess = np.eye(len(names)) * 1e-6, np.zeros(len(names))
    places = {name: place for place, name in enumerate(names)}
    for (a, b), gap in gaps.items():
        if gap.value is not None:
            pair = [places[a], places[b]]
            system[np.ix_(pair, pair)] += gap.n * np.array([[1, -1], [-1, 1]])
            excess[pair] += (
                gap.n * round(gap.value - own[pair[0]] + own[pair[1]], 9) * np.array([1, -1])
            )
    return dict(zip(names, (own + np.linalg.solve(system, excess)).tolist(), strict=True))
