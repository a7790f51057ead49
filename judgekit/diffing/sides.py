"""One side of a diff: results, or any table with an id and a column of grades."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from judgekit.datasets import fold
from judgekit.errors import DataError, excerpt
from judgekit.labels import NO_VERDICT, PASS_OR_FAIL, HowToMap, LabelReader, error_marks, plain_id
from judgekit.reports import counted
from judgekit.results import GradedRow, RecurringQuestions, ResultsFile, name_in
from judgekit.rubrics import Scale

_TEXT_KEPT = 600


class SideRow(NamedTuple):
    group: str | None
    slices: Sequence[object]
    question: str
    reference: str
    prediction: str


class Grader(NamedTuple):
    """A rubric or a judge, as a results file names it."""

    name: str
    fingerprint: str | None


@dataclass
class SideMetric:
    values: dict[str, float | None] = field(default_factory=dict)
    """By id. A row that is absent here is unscored."""
    reasons: dict[str, str] = field(default_factory=dict)
    scale: Scale | None = None
    is_rubric: bool = True
    rubrics: set[Grader] = field(default_factory=set)
    judges: set[Grader] = field(default_factory=set)


class Side:
    def __init__(
        self, file: ResultsFile, by: Sequence[str], mapping: Mapping[str, object], how: HowToMap
    ) -> None:
        self.name, self._file = file.name, file
        self.rows: dict[str, SideRow] = {}
        self.metrics: dict[str, SideMetric] = defaultdict(SideMetric)
        self.warnings: list[str] = []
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
        self._read_grades(cells, LabelReader(mapping, (), how), how)
        self.notices = [self._describe_columns(), *questions.notices()]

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
            found.scale, found.is_rubric = found.scale or metric.scale, metric.is_rubric
            if metric.scale and found.scale and metric.scale.values != found.scale.values:
                raise DataError(
                    f"{row.source.where} is graded {metric.scale}, but the rows before it "
                    f"{found.scale}. Keep each rubric's rows in a file of their own."
                )
            found.judges |= {Grader(metric.judge, verdict.judge)} if metric.judge else set()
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
                        f"fail, leave it blank if the row is unscored, or use {how(reader.show(token))}."
                    )
                values[key] = PASS_OR_FAIL.get(token) if isinstance(token, str) else token
            for mark in error_marks(_numbers(values.values())) - reader.meant:
                marked = [key for key, value in values.items() if value == mark]
                values |= dict.fromkeys(marked)
                self.warnings.append(
                    f"{self.name} has {mark:g} in {counted(len(marked), 'row')}, which is taken to "
                    f"mark a failure. If it is a grade, map it to itself: {how(f'{mark:g}')}."
                )

    def _describe_columns(self) -> str:
        fields = self._file.fields
        roles = {name: fields[name] for name in ("id", "group") if name in fields}
        parts = [c if c == role else f"{c} as {role}" for role, c in roles.items()]
        parts += [f"{column} as grades" for column in self._graded.values()] or ["its verdicts"]
        used = {*fields.values(), *self._graded.values(), *self._by}
        left = ", ".join(c for c in self._file.input_columns if c not in used) or "none"
        return f"Columns of {self.name} used: {', '.join(parts)}. Not used: {left}."


def _numbers(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None]
