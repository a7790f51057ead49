"""The grade table, from which every command takes its rows, failures, groups and means."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from judgekit.core.errors import DataError
from judgekit.core.options import CalibrationOptions
from judgekit.core.types import HEADINGS, Interval
from judgekit.reports import counted, listed
from judgekit.results.grades import GradeColumn, Grades
from judgekit.results.groups import groups_of, links_of
from judgekit.results.identity import TASK_COLUMNS, KeyReader, RowKeys, numbered
from judgekit.results.labels import Labels, encode, how_to_map
from judgekit.results.reader import ColumnRoles, ResultsFile
from judgekit.results.rows import (
    GradedRow,
    Grader,
    Metric,
    SliceNames,
    metrics_by_category,
    name_in,
)
from judgekit.stats.intervals import Codes, Floats, group_codes
from judgekit.stats.resampling import Mask


class GradeTable:
    """A file's rows as columns. Texts stay in the file, and are read on demand.

    `by` names the columns to slice by, `keep` further columns of names, and `mapping` renames
    recorded grades. A `brief` table has no ids and cannot be paired with another, so that it holds
    a million rows in little memory.
    """

    def __init__(
        self,
        file: ResultsFile,
        by: Sequence[str] = (),
        mapping: Mapping[Any, object] | None = None,
        *,
        keep: Sequence[str] = (),
        brief: bool = False,
    ) -> None:
        self.file, self.name, self.brief = file, file.name, brief
        self.ids: list[str] = []
        self.keys = RowKeys(independent=file.independent)
        names = [*keep, *filter(None, [file.fields.get("system")])]
        self.kept: dict[str, list[str | None]] = {column: [] for column in names}
        """The cells of the columns that hold names, such as those of the systems."""
        self.systems = self.kept.get(file.fields.get("system", ""), [])
        """Empty if no column names them."""
        self.slices: dict[str, list[str]] = {file.column_for(name, "--by"): [] for name in by}
        self.grades: dict[str, Grades] = {}
        """By metric; or by judge, where judges of one metric are compared."""
        self.raters: dict[str, Labels] = {}
        self.probabilities: Floats | None = None
        """Each row's chance of having been chosen for labelling."""
        self.label_gaps: Mask | None = None
        """The rows that have no label, although a fair sample needs one of them."""
        self.roles: dict[str, list[str]] = {}
        """The columns that its grades and labels were read from."""
        self.warnings: list[str] = []
        self._mapping = dict(mapping or {})
        self._key_reader = KeyReader(file, for_groups=brief)
        self._slice_names = {column: SliceNames(column) for column in self.slices}
        self._known_names: dict[str | None, str | None] = {}
        self._columns: dict[str, GradeColumn] = {}
        self._groups: Codes = np.arange(0)
        self._unmatched = 0

    @property
    def size(self) -> int:
        return self.keys.size

    @property
    def own_size(self) -> int:
        """The number of rows in its own file. Any later ones come from files that were joined."""
        return self.size - self._unmatched

    def add_row(self, row: GradedRow) -> int:
        """Adds what describes a row of the file, and returns its number."""
        self.keys.add(self._key_reader.keys_of(row))
        if not self.brief:
            self.ids.append(row.id)
        for column, cells in self.kept.items():
            name = name_in(row.source.get(column))
            cells.append(self._known_names.setdefault(name, name))  # One copy of each name.
        for column, names in self.slices.items():
            names.append(self._slice_names[column](row.source.get(column)))
        return self.size - 1

    def add_unmatched_row(self, id_: str) -> int:
        """Adds a row that only a joined file has, and returns its number."""
        self._unmatched += 1
        self.keys.add({})
        self.ids.append(id_)
        for cells in self.kept.values():
            cells.append(None)
        for column, names in self.slices.items():
            names.append(self._slice_names[column](None))
        return self.size - 1

    def add(self, row: GradedRow) -> None:
        """Adds a row of the file with its verdict on every metric."""
        index = self.add_row(row)
        system = self.systems[index] if self.systems else None
        for name, verdict in row.verdicts.items():
            metric = row.metrics[name]
            if name not in self.grades:
                self.grades[name] = Grades(metric)
            grades = self.grades[name]
            if metric.scale is not grades.scale and _meaning(metric) != _meaning(grades.metric):
                raise DataError(
                    f"{row.source.where} is graded {metric.scale}, but the rows before it "
                    f"{grades.scale}. Keep each rubric's rows in a file of their own."
                )
            grades.add(index, verdict)
            if verdict.value is not None:
                judges, rubrics = grades.graders[system]
                if metric.judge:
                    judges.add(Grader(metric.judge, verdict.judge, verdict.served_model))
                if metric.rubric:
                    rubrics.add(Grader(metric.rubric, verdict.rubric))

    def slice_by_system(self) -> None:
        """Gives each of several systems a slice, since one mean over them describes none."""
        column = self.file.fields.get("system", "")
        if column not in self.slices and len(set(self.systems)) > 1:
            names = SliceNames(column)
            sliced = list(map(names, self.systems))
            if len(names) > 1:
                self._slice_names[column], self.slices[column] = names, sliced

    @property
    def groups(self) -> Codes:
        if len(self._groups) != self.size:  # Rows may be added between two readings.
            self._groups = groups_of(self.keys)
        return self._groups

    @property
    def group_count(self) -> int:
        return int(self.groups.max(initial=-1)) + 1

    @property
    def share_in_gaps(self) -> float:
        """The share of the rows that the labels say nothing of."""
        if self.label_gaps is None or self.probabilities is None or not self.label_gaps.any():
            return 0
        weights = np.nan_to_num(1 / self.probabilities)
        return float(weights[self.label_gaps].sum() / weights.sum())

    def column(self, name: str) -> GradeColumn:
        """One metric's grades as numbers."""
        if name not in self._columns or len(self._columns[name].values) != self.size:
            grades = self.grades[name]
            if grades.scale:
                values, bounds = grades.values(self.size), (grades.scale.low, grades.scale.high)
            else:
                values, bounds = self._read_numbers(name, grades)
            categories = grades.scale.categories if grades.scale else ()
            status = grades.status(values)
            self._columns[name] = GradeColumn(values, status, bounds, self._strata, categories)
        return self._columns[name]

    def _read_numbers(self, name: str, grades: Grades) -> tuple[Floats, Interval]:
        """Reads recorded grades, whose scale is 0 to 1 if they fit there and else their range."""
        options = CalibrationOptions(mapping=self._mapping)
        coding, _, judged, warnings = encode(self.size, {}, {name: grades}, options)
        if coding.names and not coding.bounds:
            words = list(coding.names.values())
            raise DataError(
                f"The column {name!r} of {self.name} holds words with no order "
                f"({listed(words)}). Give each a number, as in {how_to_map(words[0])}."
            )
        self.warnings += [f"In {self.name}, {warning}" for warning in warnings]
        values = judged[name].values
        known = values[~np.isnan(values)]
        low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 1.0)
        if low == high or 0 <= low <= high <= 1:
            low, high = min(low, 0.0), max(high, 1.0)
        return values, (low, high)

    @cached_property
    def _strata(self) -> Codes | None:
        if (column := self.file.averaged_by) is None:
            return None
        return group_codes(row.source.get(column) for row in self.file.rows(self.size))

    @cached_property
    def lengths(self) -> Floats | None:
        """Each answer's length in characters; for a pair, a's less b's."""
        if not self.file.has_answers:
            return None
        lengths = np.full(self.size, np.nan)
        for index, row in enumerate(self.file.rows(self.own_size)):
            texts = self.file.texts(row.source)
            lengths[index] = len(texts["prediction"] + texts["answer_a"]) - len(texts["answer_b"])
        return lengths

    def read(self, rows: Sequence[int]) -> Iterator[tuple[int, GradedRow]]:
        """Those rows again from the file, in its order."""
        wanted = set(rows)
        for index, row in enumerate(self.file.rows(max(wanted, default=-1) + 1)):
            if index in wanted:
                yield index, row

    def where(self, row: int) -> str:
        """A row's place, for a message."""
        for _, found in self.read([row]):
            return found.source.where
        return f"the row with id {self.ids[row]}"

    def place(self, row: int) -> str:
        """A row by its id, for a message."""
        heading, name = next(iter(self.describe([row])[row].items()))
        return f"the row with {heading.lower()} {name}"

    def describe(self, rows: Sequence[int]) -> dict[int, dict[str, str]]:
        """The id and the texts of a few rows, each under its heading."""
        if not (self.file.table.path or "id" in self.file.fields):
            return {row: {"Index": str(row)} for row in rows}
        found = {row: {"Id": self.ids[row]} for row in rows}
        for index, row in self.read(rows):
            found[index] |= headed(self.file.texts(row.source))
        return found

    def with_grades(self, grades: Mapping[str, Grades]) -> "GradeTable":
        """The same rows and labels with other grades."""
        other = copy(self)
        other.grades, other._columns = dict(grades), {}
        return other

    def by_category(self) -> "GradeTable":
        """The same rows, with a metric of 0 or 1 for each category in place of its rubric."""
        metrics = metrics_by_category({name: each.metric for name, each in self.grades.items()})
        if not any(each.category for each in metrics.values()):
            return self
        grades = {}
        for name, metric in metrics.items():
            if metric.category and metric.rubric:
                cells = self.column(metric.rubric).is_in(metric.category).tolist()
                grades[name] = replace(self.grades[metric.rubric], metric=metric, cells=cells)
            else:
                grades[name] = self.grades[name]
        return self.with_grades(grades)

    def without_labels(self) -> "GradeTable":
        other = self.with_grades(self.grades)
        other.raters = {}
        return other

    @property
    def tasks(self) -> Codes:
        """A number for each row's task. Rows that share one are trials of it by one system."""
        links = links_of(self.keys)
        named = [links[name] for name in TASK_COLUMNS if name in links]
        # Rows that ask different things under one task may be its turns, unless each is a run.
        are_runs = self.file.answers_in_chat or any(map(self.file.find, ("trial", "epoch")))
        if named and (are_runs or "input" not in self.keys):
            tasks = numbered(named[0])
        else:
            tasks = numbered(links.get("input", links.get("id", np.zeros(self.size, np.int64))))
        if len(set(self.systems)) > 1:
            tasks = numbered(tasks + 1 + self.size * group_codes(self.systems))
        return tasks

    @property
    def group_columns(self) -> list[str]:
        """The columns by which some of the rows are one group."""
        fields = self.file.fields
        if self.keys.independent:
            return []
        if "group" in self.keys:
            return [fields["group"]] if "group" in fields else []
        asked = (fields[f] for f in ("question", "history", "context", "passages") if f in fields)
        columns = self._key_reader.links | {"id": fields.get("id"), "input": next(asked, None)}
        if "trial_of" in columns:  # judgekit added it, to tie the repeats of a question together.
            columns["trial_of"] = columns["input"]
        return list(dict.fromkeys(filter(None, map(columns.get, links_of(self.keys)))))

    def notices(self, roles: ColumnRoles | None = None) -> list[str]:
        """How the file was read. `roles` are the columns that the caller had its own use for."""
        fields = self.file.fields
        used: ColumnRoles = {
            "ids": [fields["id"]] if self.file.has_ids else [],
            **self.roles,
            "groups": self.group_columns,
            "slices": list(self.slices),
            "probability": [fields.get("probability")],
            **(roles or {}),
            "texts": [fields.get(name) for name in (*HEADINGS, "history")],
        }
        return [self.file.describe_columns(used), *self.notices_on_rows()]

    def notices_on_rows(self) -> list[str]:
        """Which rows were taken for one group, and which slices for one."""
        notices = [text for names in self._slice_names.values() for text in names.notices()]
        count = self.group_count
        if count < self.size and "group" not in self.keys and (columns := self.group_columns):
            notices.append(
                f"Rows with the same {listed(columns, word='or')} are one group, which makes "
                f"{counted(count, 'group')} of {self.size:,} rows. Intervals allow for that, "
                "unless you give --column group=."
            )
        if "trial" in self.keys:
            trials = np.stack([self.tasks, self.keys["trial"]])[:, self.keys["trial"] != 0]
            if repeats := trials.shape[1] - np.unique(trials, axis=1).shape[1]:
                notices.append(
                    f"The task and the {self._key_reader.trial} of {counted(repeats, 'row')} are "
                    "those of an earlier row. Each counts as one more trial, so delete any copies."
                )
        return notices


def _meaning(metric: Metric) -> object:
    return metric.scale and metric.scale.meaning


def load_rows(file: ResultsFile, limit: int | None = None, *, brief: bool = True) -> GradeTable:
    """A table with no grades yet, which has its rows' groups and, unless `brief`, their keys."""
    table = GradeTable(file, brief=brief)
    for row in file.rows(limit):
        table.add_row(row)
    return table


def headed(texts: Mapping[str, str]) -> dict[str, str]:
    """The texts that are not empty, under their headings."""
    return {HEADINGS[field]: text for field, text in texts.items() if text}
