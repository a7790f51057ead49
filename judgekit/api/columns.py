"""The grade table of grades and labels that were given as lists or columns."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeGuard

import numpy as np

from judgekit.core.errors import DataError
from judgekit.core.types import Json, Verdict
from judgekit.datasets import Dataset, Row, as_list, refuse_other_ids, refuse_other_orders
from judgekit.grading import Comparison, Evaluation, Scores
from judgekit.grading.scores import given_ids
from judgekit.results import Grades, GradeTable, Metric, ResultsFile, SliceNames, name_in
from judgekit.results.labels import read_probability

Column = Iterable[Any]
Columns = Column | Mapping[str, Column]


def is_graded(column: object) -> TypeGuard[Scores | Comparison]:
    return isinstance(column, Scores | Comparison)


def named_columns(columns: Any, default: str) -> dict[str, Any]:
    """One column under the name `default`, or several under their own."""
    if columns is None:
        return {}
    if isinstance(columns, Evaluation):
        first, *others = columns
        if others:
            raise DataError(f"Choose one metric of the results, as in results[{first!r}].")
        columns = columns[first]
    if hasattr(columns, "columns"):  # A data frame.
        return {str(name): columns[name] for name in columns.columns}
    if isinstance(columns, Mapping):
        return {str(name): column for name, column in columns.items()}
    if isinstance(columns, list | tuple) and columns and all(map(is_graded, columns)):
        named = {results.judge: results for results in columns}
        if len(named) < len(columns):
            raise DataError("Two of the judges have the same name. Give them as a dict.")
        return named
    return {columns.judge if is_graded(columns) else default: columns}


def table_of_columns(
    judges: Columns,
    humans: Columns,
    groups: Column | None = None,
    probabilities: Column | None = None,
    by: Columns | None = None,
) -> GradeTable:
    """The rows take their texts and their groups from the first judge that is a result."""
    lists = _SameLength()
    given = named_columns(judges, "judge")
    grades = {name: _grades(name, lists.take(c, name), c) for name, c in given.items()}
    raters = {name: lists.take(c, name) for name, c in named_columns(humans, "human").items()}
    if not lists.size:
        raise DataError("There are no rows, so there is nothing to compare.")
    graded = next(filter(is_graded, given.values()), None)
    if groups is None:
        groups = graded.groups if graded else [None] * lists.size

    table = _table_of_rows(lists.take(groups, "groups"), graded)
    table.grades = grades
    table.raters = {name: dict(enumerate(cells)) for name, cells in raters.items()}
    for name, column in named_columns(by, "slice").items():
        table.slices[name] = list(map(SliceNames(name), lists.take(column, name)))
    if probabilities is not None:
        cells = enumerate(lists.take(probabilities, "probabilities"))
        table.probabilities = np.array([read_probability(c, f"Index {row}") for row, c in cells])
    refuse_other_orders(lists.columns)
    if graded:
        ids = given_ids(graded)
        for name, column in lists.columns.items():
            refuse_other_ids(name, column, "the judge", ids)
    return table


def _table_of_rows(groups: list[Any], graded: Scores | Comparison | None) -> GradeTable:
    rows = []
    for index, group in enumerate(map(name_in, groups)):
        values: Json = {"group": f"row {index}" if group is None else f"group {group}"}
        if graded:
            case = graded.cases[index]
            values |= {"id": case.id} | {f: text for f, text in case.texts().items() if text}
        rows.append(Row(f"Index {index}", values))
    columns = tuple(dict.fromkeys(name for row in rows for name in row.values))
    table = GradeTable(ResultsFile(Dataset(None, columns, lambda: iter(rows)), {}))
    for row in table.file.rows():
        table.add_row(row)
    return table


def _grades(name: str, cells: list[Any], column: object) -> Grades:
    grades = Grades(Metric(name, scale=column.scale if is_graded(column) else None))
    for row, cell in enumerate(cells):
        if isinstance(cell, Verdict):
            grades.add_details(row, cell)
        else:
            grades.put(row, cell)
    return grades


class _SameLength:
    """Makes lists of columns, and refuses those that cannot be of the same rows."""

    def __init__(self) -> None:
        self.size = 0
        self._first: str | None = None
        self.columns: dict[str, Any] = {}

    def take(self, column: Any, name: str) -> list[Any]:
        cells = as_list(column, name)
        if self._first is None:
            self._first, self.size = name, len(cells)
        if len(cells) != self.size:
            raise DataError(
                f"{self._first} has length {self.size}, but {name} has length {len(cells)}. Give "
                "one of each for every row, with None where a row has no label or no grade."
            )
        self.columns[name] = column
        return cells
