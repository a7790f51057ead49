"""The one loader of a grade table, from results, recorded grades and labels in any files."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, TypeVar

from judgekit.core.errors import DataError
from judgekit.core.types import NoGrade, Verdict
from judgekit.datasets import Row, as_text
from judgekit.reports import listed
from judgekit.results.grades import Grades
from judgekit.results.joining import refuse_sorted_apart, rows_of_file, rows_of_sheet
from judgekit.results.label_samples import LabelSamples
from judgekit.results.labels import (
    FROM_REVIEW,
    REASON_NAMES,
    LabelColumn,
    LabelFile,
    Labels,
    find_judges,
    named_like,
    parts_of,
    read_label,
    read_probability,
)
from judgekit.results.labels.layouts import RATER_NAMES
from judgekit.results.labels.parts import part_labels, put_label
from judgekit.results.reader import ResultsFile
from judgekit.results.row_names import RowNames
from judgekit.results.rows import (
    OTHER_JUDGES,
    GradedRow,
    Metric,
    graded_alike,
    grader_names,
    name_in,
)
from judgekit.results.table import GradeTable

T = TypeVar("T")
_GRADE_NAMES = ("value", "score", "grade")


def grade_columns(file: ResultsFile, named: Sequence[str] = ()) -> list[LabelColumn]:
    """The columns that hold a file's grades. Empty if judgekit's own verdicts are meant."""
    chosen = file.fields.get("value")
    if not named and chosen and not (file.is_results and chosen == "value"):
        return [LabelColumn(file, chosen, chosen)]
    if file.is_results and set(named) <= {"value"}:
        return []
    if found := find_judges([file], named):
        return found
    for name in _GRADE_NAMES:
        if column := file.find(name):
            return [LabelColumn(file, column, column)]
    raise DataError(
        f"{file.name} holds no grades: it has no 'value' column. Its columns are "
        f"{', '.join(file.table.columns)}. Choose one with --column value=NAME, or grade the rows "
        "with judgekit score."
    )


def load_table(
    files: Sequence[ResultsFile],
    recorded: Sequence[LabelColumn] = (),
    raters: Sequence[LabelColumn] = (),
    *,
    by_judge: bool = False,
    metric: str | None = None,
    by: Sequence[str] = (),
    mapping: Mapping[Any, object] | None = None,
    keep: Sequence[str] = (),
    limit: int | None = None,
    brief: bool = False,
    keep_lists: bool = False,
) -> GradeTable:
    """The first file sets the rows, and the others are joined to it.

    The table's grades are the `recorded` columns, or else the first file's metrics. With
    `by_judge`, they are the recorded columns and every judge's verdicts on one `metric`. A list
    in a cell holds several raters' labels, or with `keep_lists` one rater's for the row's parts.
    """
    table = GradeTable(files[0], by, mapping, keep=keep, brief=brief)
    loader = _Loader(table, recorded, raters, keep_lists)
    if by_judge:
        for file in files:
            loader.expect_verdicts(file, metric)
    takes_metrics = not (by_judge or recorded)
    for row in files[0].rows(limit):
        if takes_metrics:
            table.add(row)
            loader.note_learning(table.size - 1, row)
        else:
            table.add_row(row)
        loader.take(files[0], table.size - 1, row)
    if takes_metrics:
        _refuse_mixed_grading(table)
    names = RowNames.of(files[0], limit) if any(file.is_sheet for file in files[1:]) else None
    for file in files[1:]:
        if names and file.is_sheet:
            lines = list(rows_of_sheet(names, file, is_cut=limit is not None))
            if file.find("id"):
                refuse_sorted_apart(table, [(index, row) for index, row, _ in lines])
            for index, row, key in lines:
                loader.samples.note_row(file, index, key)
                loader.take(file, index, row)
            if file.table.format != FROM_REVIEW:
                loader.samples.report_skipped(file, [index for index, _, _ in lines])
        else:
            for index, row in rows_of_file(table, file, is_cut=limit is not None):
                loader.take(file, index, row)
    if not by_judge:
        loader.refuse_mixed_cells()
    loader.finish()
    table.probabilities, table.label_gaps = loader.samples.chances(table.size, names)
    if takes_metrics or by_judge:
        sources = files[:1] if takes_metrics else files
        table.roles["grades"] += [f"{file.name}'s verdicts" for file in sources if file.is_results]
    return table


def _refuse_mixed_grading(table: GradeTable) -> None:
    """Files that were joined end to end may hold grades that have no mean together."""
    advice = "Keep each in a file of its own. To compare two judges, give both files to calibrate."
    rubrics = [name for name, grades in table.grades.items() if grades.metric.is_rubric]
    if any(name not in table.file.metrics for name in rubrics):
        raise DataError(
            f"The rows of {table.name} have different rubrics: {listed(rubrics)}. {advice}"
        )
    for grades in table.grades.values():
        for judges, wordings in grades.graders.values():
            for noun, graders in (("judge", judges), ("rubric", wordings)):
                # A run stops if the model behind a name changes, so only the name counts here.
                for one, other in combinations({each._replace(served=None) for each in graders}, 2):
                    if not graded_alike({one}, {other}):
                        raise DataError(
                            f"The rows of {table.name} do not all have the same {noun}, or the "
                            f"same settings of it: {grader_names({one, other})}. {advice}"
                        )


class _Loader:
    """Collects the cells of the chosen columns, and names them when all have been seen."""

    def __init__(
        self,
        table: GradeTable,
        recorded: Sequence[LabelColumn],
        raters: Sequence[LabelColumn],
        keep_lists: bool,
    ) -> None:
        self._keep_lists = keep_lists
        self._table, self._raters, self._recorded = table, raters, list(recorded)
        self._labels: dict[LabelColumn, Labels] = {pick: {} for pick in raters}
        self._grades = {pick: Grades(Metric(pick.name)) for pick in recorded}
        self._verdicts: dict[LabelFile, LabelColumn] = {}
        self._reason_columns = {
            pick: named_like(pick.source.table.columns, [pick.column + n for n in REASON_NAMES])
            for pick in recorded
        }
        self.samples = LabelSamples()
        table.roles["grades"] = [pick.column for pick in recorded]
        table.roles["labels"] = [pick.column for pick in raters]

    def expect_verdicts(self, file: ResultsFile, name: str | None) -> None:
        """A results file's own judge is always one of the judges, under any name given to it."""
        if (metric := file.metric(name)) is None:
            return
        named = [pick for pick in self._recorded if pick.source is file and pick.is_verdict]
        pick = LabelColumn(file, "value", metric.judge or "judge")
        if named:
            pick = named[0]
            self._recorded.remove(pick)
        self._verdicts[file], self._grades[pick] = pick, Grades(metric)

    def note_learning(self, index: int, row: GradedRow) -> None:
        """Marks a row that a judge has seen with its label, which then says nothing of it."""
        for name, verdict in row.verdicts.items():
            if verdict.in_prompt or verdict.out_of_fold is not None:
                self._table.grades[name].in_prompt.add(index)

    def take(self, file: ResultsFile, index: int, row: GradedRow) -> None:
        for pick in self._raters:
            if pick.source is file:
                self._take_labels(pick, file, index, row.source)
        for pick in self._recorded:
            if pick.source is file:
                self._take_recorded(pick, file, index, row)
        if file in self._verdicts:
            self._take_verdicts(self._verdicts[file], index, row)
        if column := file.fields.get("probability"):
            chance = read_probability(row.source.get(column), row.source.where)
            self.samples.given_chances[index] = chance

    def _take_labels(self, pick: LabelColumn, file: ResultsFile, index: int, row: Row) -> None:
        for owner, label, _ in self._cells(pick, row):
            labels = self._labels.setdefault(owner, {})
            if read_label(label) is not None:
                self.samples.note_label(file, index)
            if label not in (None, ""):
                put_label(labels, index, label, row)

    def _cells(
        self, pick: LabelColumn, row: Row
    ) -> Iterable[tuple[LabelColumn, object, str | None]]:
        if self._keep_lists and part_labels(cell := row.get(pick.path)) is not None:
            return [(pick, cell, None)]
        return labels_in(pick, row)

    def _take_recorded(
        self, pick: LabelColumn, file: ResultsFile, index: int, row: GradedRow
    ) -> None:
        failure = file.failure_in(row, pick.column)
        # A benchmark has further scores that only some kinds of question get.
        is_further_score = row.verdicts and pick.column == file.fields.get("value")
        for owner, cell, reason in self._cells(pick, row.source):
            if owner not in self._grades:
                self._grades[owner] = Grades(Metric(owner.name))
            grades = self._grades[owner]
            if is_further_score and row.verdict.value is not None and name_in(cell) is None:
                grades.put(index, None, NoGrade.NOT_APPLICABLE)
            else:
                grades.put(index, None if failure else cell, failure)
            if column := self._reason_columns[pick]:
                reason = reason or as_text(row.source.values.get(column))
            if reason and not self._table.brief:
                grades.reasons[index] = reason

    def _take_verdicts(self, pick: LabelColumn, index: int, row: GradedRow) -> None:
        grades = self._grades[pick]
        name = grades.metric.name
        grades.add_details(index, row.verdicts.get(name) or Verdict(error="no grade"))
        if name != next(iter(row.verdicts), None):  # Other judges graded only the first metric.
            return
        for judge, verdict in row.others.items():
            owner = LabelColumn(pick.source, OTHER_JUDGES, judge, judge)
            if owner not in self._grades:
                self._grades[owner] = Grades(grades.metric)
            self._grades[owner].add_details(index, verdict)

    def refuse_mixed_cells(self) -> None:
        """A column of lists or objects gives way to their parts, which would drop plain grades."""
        opened = {pick.column for pick in self._grades if pick.key is not None}
        for pick in self._recorded:
            if pick.key or pick.column not in opened:
                continue
            for row, cell in enumerate(self._grades[pick].cells):
                if isinstance(read_label(cell), float):
                    raise DataError(
                        f"{self._table.where(row)} has one grade in {pick.column!r}, where other "
                        "rows have a list or an object. Give every row the same kind."
                    )

    def finish(self) -> None:
        table = self._table
        table.grades |= _by_name(self._grades)
        # A judge may be one of the raters in a long table, or in an object of labels.
        judges = {(pick.source, pick.column, pick.key) for pick in self._grades}
        labels = self._across_rounds()
        by_people = {p: labels[p] for p in labels if (p.source, p.column, p.key) not in judges}
        table.raters = _by_name(by_people)

    def _across_rounds(self) -> dict[LabelColumn, Labels]:
        """Copies of one sheet are different raters. A sheet from another draw continues theirs.

        So does a copy that was passed on, where a named rater's labels are the same or blank.
        """
        copies: Counter[tuple[str, str]] = Counter()
        firsts: dict[tuple[str, int], LabelColumn] = {}
        merged: dict[LabelColumn, Labels] = {}
        for pick, labels in self._labels.items():
            first = pick
            if draw := self.samples.draw_of(pick.source):
                rater = pick.name.casefold()
                earlier = [firsts[rater, n + 1] for n in range(copies[rater, draw])]
                if same := [each for each in earlier if _is_one_rater(rater, merged[each], labels)]:
                    first = same[0]
                else:
                    copies[rater, draw] += 1
                    first = firsts.setdefault((rater, copies[rater, draw]), pick)
            if first is pick:
                merged[pick] = labels
            else:
                merged[first].update(_filled(labels))
        return merged


def _filled(labels: Labels) -> Labels:
    return {row: cell for row, cell in labels.items() if read_label(cell) is not None}


def _is_one_rater(name: str, one: Labels, other: Labels) -> bool:
    """Under a name such as `human`, two people may well have given the same labels."""
    first, second = _filled(one), _filled(other)
    if not (first and second):
        return True
    if name in ("human", "label", *RATER_NAMES):
        return False
    return all(read_label(first[row]) == read_label(second[row]) for row in first.keys() & second)


def labels_in(pick: LabelColumn, row: Row) -> Iterator[tuple[LabelColumn, object, str | None]]:
    """Whose label, the label and any reason, for each that a row has in the chosen column."""
    for key, label, reason in parts_of(row.get(pick.column)):
        if key == pick.key:
            yield pick, label, reason
        elif key is not None and pick.key is None:
            name = f"{pick.name}{key}" if key.startswith("#") else key
            yield pick._replace(name=name, key=key), label, reason


def _by_name(found: Mapping[LabelColumn, T]) -> dict[str, T]:
    """A column of objects gives way to its keys. Names that clash take their column's or file's."""
    opened = {(pick.source, pick.column) for pick in found if pick.key is not None}
    picks = [p for p in found if p.key is not None or (p.source, p.column) not in opened]
    counts = Counter(pick.name for pick in picks)
    for detail in range(3):
        named = {p.name if counts[p.name] == 1 else _longer_names(p)[detail]: p for p in picks}
        if len(named) == len(picks):
            break
    return {name: found[pick] for name, pick in named.items()}


def _longer_names(pick: LabelColumn) -> tuple[str, str, str]:
    path, within = pick.source.path, f"{pick.column}.{pick.name}"
    return within if pick.key else path.stem, f"{path.stem}.{pick.name}", f"{path}.{within}"
