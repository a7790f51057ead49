"""A table with a row for each step, claim or item, for measuring agreement part by part."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from judgekit.core.errors import DataError
from judgekit.datasets import Dataset, Row
from judgekit.reports import counted, listed
from judgekit.results.grades import Grades
from judgekit.results.labels import LabelColumn
from judgekit.results.labels.parts import (
    PART_COLUMN,
    PART_WORDS,
    part_labels,
    part_scale,
    parts_by_name,
)
from judgekit.results.reader import ResultsFile
from judgekit.results.rows import Metric
from judgekit.results.table import GradeTable, load_rows
from judgekit.stats.intervals import Codes


def holds_lists(pick: LabelColumn) -> bool:
    """Whether a column has a list of labels in any cell."""
    if PART_COLUMN in pick.source.table.columns:
        return True
    return any(part_labels(row.get(pick.path)) for row in pick.source.table)


def has_part_labels(table: GradeTable) -> bool:
    return any(part_labels(cell) for cells in table.raters.values() for cell in cells.values())


class PartTable(NamedTuple):
    table: GradeTable
    rows: Codes
    """For each part, its row in the table that it came from."""
    notices: list[str]


def split_into_parts(whole: GradeTable) -> PartTable:
    """The parts of one row are one group, and keep its slices and its chance of a label."""
    names = [_names_of_parts(whole, row) for row in range(whole.size)]
    rows = np.repeat(np.arange(whole.size), list(map(len, names)))
    if not len(rows):
        raise DataError(f"No row of {whole.name} has a part that is graded or labelled.")
    table = _table_of(whole, names)
    table.slices = {column: [own[row] for row in rows] for column, own in whole.slices.items()}
    if whole.probabilities is not None:
        table.probabilities = whole.probabilities[rows]
    if whole.label_gaps is not None:
        table.label_gaps = whole.label_gaps[rows]
    table.grades = {name: _grades(name, grades, names) for name, grades in whole.grades.items()}

    left_out = []
    for rater, cells in whole.raters.items():
        labels = [each for row, own in enumerate(names) for each in _in_line(cells.get(row), own)]
        if any(label is not None for label in labels):
            table.raters[rater] = dict(enumerate(labels))
        if count := sum(part_labels(cell) is None for cell in cells.values() if cell is not None):
            left_out.append(f"{count:,} by {rater}")
    kind = _kind_of(whole.grades.values()) or "part"
    notices = [
        f"The labels are for each {kind}, so each of the {counted(len(rows), kind)} counts as a "
        "row here. Those of one row or group are one group."
    ]
    if left_out:
        notices.append(f"Labels for whole rows are left out: {listed(left_out)}.")
    return PartTable(table, rows, notices)


def _names_of_parts(table: GradeTable, row: int) -> list[str]:
    """The parts that the first judge found, and any others that a label names."""
    judged = next((g.parts[row] for g in table.grades.values() if row in g.parts), [])
    names = list(parts_by_name(judged))
    given = {rater: part_labels(cells.get(row)) or [] for rater, cells in table.raters.items()}
    for rater, labels in given.items():
        if not labels or labels[0].part is not None:
            continue
        names = names or [str(number) for number in range(1, len(labels) + 1)]
        if len(labels) != len(names):
            raise DataError(
                f"{table.where(row)} has {counted(len(names), 'part')}, but {rater} gives it "
                f"{counted(len(labels), 'label')}. Give one for each part in order, with null for "
                "any that has none."
            )
    named = [each.part for labels in given.values() for each in labels if each.part is not None]
    if names or named:
        return list(dict.fromkeys([*names, *named]))
    recorded = (part_labels(_cell(grades, row)) for grades in table.grades.values())
    return [str(number + 1) for number in range(len(next(filter(None, recorded), [])))]


def _cell(grades: Grades, row: int) -> object:
    return grades.cells[row] if row < len(grades.cells) else None


def _in_line(cell: object, names: Sequence[str]) -> list[object]:
    """A cell's label for each of the parts, or None. A list of another length fits none."""
    labels = part_labels(cell) or []
    if labels and labels[0].part is not None:
        by_name = dict(labels)
        return [by_name.get(name) for name in names]
    if len(labels) == len(names):
        return [each.label for each in labels]
    return [None for _ in names]


def _kind_of(judges: Iterable[Grades]) -> str | None:
    """What the judges' parts are, if their verdicts say."""
    return next((own[0].kind for grades in judges for own in grades.parts.values()), None)


def _grades(name: str, whole: Grades, names: Sequence[Sequence[str]]) -> Grades:
    scale = None
    if kind := _kind_of([whole]):
        scale = part_scale(PART_WORDS[kind])
    grades, index = Grades(Metric(name, scale=scale)), 0
    for row, own in enumerate(names):
        judged = parts_by_name(whole.parts.get(row, []))
        for part, cell in zip(own, _in_line(_cell(whole, row), own), strict=True):
            if part in judged:
                grades.add_details(index, judged[part])
            else:
                grades.put(index, cell, whole.no_grade.get(row))
            index += 1
    grades.usage = None  # What a row cost does not divide among its parts.
    if whole.skipped:
        asked = whole.parts.keys() | whole.ungraded.keys()
        grades.skipped = sum(len(own) for row, own in enumerate(names) if row not in asked)
    return grades


def _table_of(whole: GradeTable, names: Sequence[Sequence[str]]) -> GradeTable:
    """Each part has its row's question, and its own name where the answer would be."""
    questions = {}
    for index, graded in enumerate(whole.file.rows(whole.own_size)):
        questions[index] = whole.file.texts(graded.source)["question"]
    groups, made = whole.groups.tolist(), []
    for row, own in enumerate(names):
        for number, name in enumerate(own, 1):
            values = {
                "id": f"{whole.ids[row]}, part {number}",
                "group": f"group {groups[row]}",
                "question": questions.get(row, ""),
                "prediction": name,
            }
            made.append(Row(f"{whole.name}, row {values['id']}", values))
    parts = Dataset(None, tuple(made[0].values), lambda: iter(made))
    table = load_rows(ResultsFile(parts, {}), brief=False)
    table.lengths = None  # The length of a part's name says nothing.
    return table
