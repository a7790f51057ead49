"""One side of a diff: results, or any table with an id and a column of grades."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from judgekit.core.errors import DataError, excerpt
from judgekit.core.types import NoGrade
from judgekit.datasets import fold
from judgekit.grading.shown import RowViews
from judgekit.reports import RowView, counted
from judgekit.results import (
    ColumnRoles,
    GradedRow,
    Grader,
    Metric,
    RecurringQuestions,
    ResultsFile,
    known_metric,
    name_in,
)
from judgekit.results.labels import (
    NO_VERDICT,
    PASS_OR_FAIL,
    HowToMap,
    LabelReader,
    error_marks,
    plain_id,
)
from judgekit.rubrics import Scale
from judgekit.sources import HumanLabels, RowLabels

_TEXT_KEPT = 600


class SideRow(NamedTuple):
    group: str | None
    slices: Sequence[object]
    question: str
    reference: str
    prediction: str


@dataclass
class SideMetric:
    values: dict[str, float | None] = field(default_factory=dict)
    """By id. A row that is absent here is unscored."""
    reasons: dict[str, str] = field(default_factory=dict)
    scale: Scale | None = None
    is_rubric: bool = True
    metric: Metric | None = None
    no_grade: dict[str, NoGrade] = field(default_factory=dict)
    rubrics: set[Grader] = field(default_factory=set)
    judges: set[Grader] = field(default_factory=set)

    def grade(self, key: str) -> float | NoGrade:
        value = self.values.get(key)
        return self.no_grade.get(key, NoGrade.JUDGE_FAILED) if value is None else value


class Side:
    def __init__(
        self, file: ResultsFile, by: Sequence[str], mapping: Mapping[str, object], how: HowToMap
    ) -> None:
        self.name, self._file = file.name, file
        self.rows: dict[str, SideRow] = {}
        self.metrics: dict[str, SideMetric] = defaultdict(SideMetric)
        self.warnings: list[str] = []
        self.inapplicable: set[str] = set()
        """Rows that were scored, and that the chosen column says nothing about."""
        self._places: dict[str, str] = {}
        self._graded = self._grade_columns()
        self._by = [file.column_for(name, "--by") for name in by]
        questions = RecurringQuestions(file.fields.get("question", ""))
        cells: dict[str, dict[str, object]] = {name: {} for name in self._graded}
        for row in file.rows():
            key, texts = self._key(row), file.texts(row.source)
            shown = (texts[name][:_TEXT_KEPT] for name in SideRow._fields[2:])
            self.rows[key] = SideRow(row.group, [row.source.get(c) for c in self._by], *shown)
            questions.add(file.text(row.source, "question"), row.group)
            if not self._graded:
                self._take_verdicts(key, row)
            for name, column in self._graded.items():
                # An error column is about the column called value, and no other.
                error = fold(column) == "value" and name_in(row.source.values.get("error") or None)
                cells[name][key] = None if error or row.source.error else row.source.get(column)
                if row.source.error:
                    self.metrics[name].no_grade[key] = NoGrade.SYSTEM_FAILED
                if row.verdicts and row.verdict.value is not None and not name_in(cells[name][key]):
                    self.inapplicable.add(key)
        self.metrics = {name: self.metrics[name] for name in self._graded} or self.metrics
        self._read_grades(cells, LabelReader(mapping, (), how), how)
        self._recurring = questions.notices()
        self.labels: RowLabels | None = None
        self.labelled_metric: str | None = None

    @property
    def notices(self) -> list[str]:
        file = self._file
        roles: ColumnRoles = {
            "ids": [file.fields["id"]],
            "groups": [file.fields.get("group")],
            "grades": [*self._graded.values()] or ["its verdicts"],
            "labels": self.labels.columns if self.labels else [],
            "slices": self._by,
            "texts to show": [file.fields.get(name) for name in (*SideRow._fields[2:], "history")],
        }
        return [file.describe_columns(roles), *self._recurring]

    def views(self, keys: set[str]) -> dict[str, RowView]:
        shown, rows = RowViews(self._file), self._file.rows()
        wanted = (row for row in rows if plain_id(row.id) in keys)
        return {plain_id(r.id): shown.view(r, title=f"{self.name}, row {r.id}") for r in wanted}

    def read_labels(self, humans: HumanLabels, metric: str | None) -> None:
        """Their values are in the order of `rows`."""
        if not self._graded and (own := self._file.metric(metric)):
            metric = own.name
        name = known_metric(metric or next(iter(self.metrics)), self.metrics, self.name)
        column = self._graded.get(name)
        self.labels = humans.of(self._file, None if column else name, column, None)
        if self.labels is None or np.isnan(self.labels.values).all():
            raise DataError(f"No row of {self.name} has a label. Label some on both sides.")
        self.labelled_metric = name
        self.warnings += self.labels.warnings

    def _grade_columns(self) -> dict[str, str]:
        """By metric, the columns that hold grades. Empty if judgekit's own verdicts are meant."""
        file = self._file
        column = file.fields.get("value") or file.find("value")
        if file.is_results and fold(column or "") == "value":
            return {}
        columns = {"value": column} if column else {name: name for name in file.table.scores}
        for name, found in (("id", "id" in file.fields), ("value", columns)):
            if not found:
                raise DataError(
                    f"{file.name} has no {name!r} column. Its columns are "
                    f"{', '.join(file.table.columns)}. Give a file that judgekit wrote with --out, "
                    f"or choose a column with --column {name}=NAME."
                )
        return columns

    def _key(self, row: GradedRow) -> str:
        where = row.source.where
        if name_in(row.source.get(self._file.fields["id"])) is None:
            raise DataError(f"{where} has no id. Rows are joined by id, so each needs one.")
        if (key := plain_id(row.id)) in self._places:
            raise DataError(
                f"{where}: the id {excerpt(key)} is a duplicate of the one at {self._places[key]}. "
                "Rows are joined by id, so each needs its own. Choose another column with "
                "--column id=NAME."
            )
        self._places[key] = where
        return key

    def _take_verdicts(self, key: str, row: GradedRow) -> None:
        for name, verdict in row.verdicts.items():
            metric, found = row.metrics[name], self.metrics[name]
            found.values[key], found.reasons[key] = (
                verdict.value,
                (verdict.reason or "")[:_TEXT_KEPT],
            )
            found.metric = metric
            if verdict.no_grade:
                found.no_grade[key] = verdict.no_grade
            found.scale, found.is_rubric = found.scale or metric.scale, metric.is_rubric
            if metric.scale and found.scale and metric.scale.values != found.scale.values:
                raise DataError(
                    f"{row.source.where} is graded {metric.scale}, but the rows before it "
                    f"{found.scale}. Keep each rubric's rows in a file of their own."
                )
            if metric.judge:
                found.judges.add(Grader(metric.judge, verdict.judge, verdict.served_model))
            found.rubrics |= {Grader(metric.rubric, verdict.rubric)} if metric.rubric else set()

    def _read_grades(
        self, cells: Mapping[str, Mapping[str, object]], reader: LabelReader, how: HowToMap
    ) -> None:
        tokens = {
            name: reader.read(found, f"The column {self._graded[name]!r} of {self.name}")
            for name, found in cells.items()
        }
        reader.reconcile(None)
        for name, found in tokens.items():
            values = self.metrics[name].values
            for key, token in found.items():
                if isinstance(token, str) and token not in (*PASS_OR_FAIL, *NO_VERDICT, "none"):
                    raise DataError(
                        f"{self._places[key]}: {excerpt(cells[name][key])} in the column "
                        f"{self._graded[name]!r} is not a grade. Write a plain number, or pass or "
                        "fail, leave it blank if the row is unscored, or use "
                        f"{how(reader.show(token))}."
                    )
                values[key] = PASS_OR_FAIL.get(token) if isinstance(token, str) else token
            for mark in error_marks(_numbers(values.values())) - reader.meant:
                marked = [key for key, value in values.items() if value == mark]
                values |= dict.fromkeys(marked)
                self.warnings.append(
                    f"{self.name} has {mark:g} in {counted(len(marked), 'row')}, which is taken to "
                    f"mark a failure. If it is a grade, map it to itself: {how(f'{mark:g}')}."
                )


def _numbers(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None]
