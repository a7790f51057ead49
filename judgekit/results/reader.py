"""The one reader of graded rows: from a results file, or from any table that holds grades."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from judgekit.core.errors import DataError, UsageError, excerpt, suggest
from judgekit.core.types import (
    ANSWER_FIELDS,
    FIELDS,
    HEADINGS,
    Cause,
    Json,
    Message,
    NoGrade,
    Verdict,
)
from judgekit.datasets import (
    Dataset,
    Row,
    as_messages,
    as_text,
    is_chat,
    join_answer,
    list_in_cell,
    nested_in_cell,
    no_picture,
    read_chat,
    split_chat,
    why_unanswered,
)
from judgekit.results.failures import error_column, error_in, judge_error_column, reports_a_crash
from judgekit.results.labels import OWN_FIELDS, LabelFile, error_marks, open_table, read_label
from judgekit.results.migrations import labelled_answer, upgraded_verdict
from judgekit.results.rows import (
    DETAILS,
    HEADLINE,
    OTHER_JUDGES,
    GradedRow,
    Metric,
    criterion_verdict,
    json_object,
    name_in,
    read_details,
    verdict_columns,
    verdict_from_record,
)
from judgekit.rubrics import Rubric, load_rubric
from judgekit.stats.sampling import DrawnRows

ColumnRoles = Mapping[str, Sequence[str | None]]
"""The columns that were used for each purpose. None stands for one that the file lacks."""


class ResultsFile(LabelFile):
    """Rows that judgekit did not write have no verdicts, and their columns may hold grades."""

    averaged_by: str | None = None
    """If its score is a mean of several means, the column that says which a row is in."""
    in_order = False
    """Whether it was given as a list, whose order may pair it with another."""
    frame: Sequence[str] | None = None
    """For a label sheet, the names of the rows that it was drawn from, if they are known."""
    samples: Sequence[DrawnRows] = ()
    """For the sheet that stands for the review page's labels, how their rows were drawn."""

    def __init__(
        self,
        table: Dataset,
        chosen: Mapping[str, str],
        humans: Sequence[str] = (),
        judges: Sequence[str] = (),
    ) -> None:
        if (first := next(iter(table), None)) is None:
            raise DataError(f"{table.name} has no rows.")
        details = read_details(first.values, first.where)
        self.is_results = bool(details)
        self._metrics: dict[object, dict[str, Metric]] = {}
        self._in_sheet: dict[str, Sequence[str]] = details.get("columns", {})
        recorded = dict(details.get("fields", {}))
        is_numbered = recorded.get("id") == "" and "id" not in chosen
        self.own_inputs = [name for name in recorded if name not in (*FIELDS, *OWN_FIELDS, "value")]
        """The columns that the rubric read beside the usual fields."""
        grades = []
        if details:
            recorded["id"] = "id"
            grades = ["value", "label", *(names[0] for names in self._in_sheet.values())]
        self._groups_chosen = "group" in chosen
        super().__init__(table, recorded | dict(chosen), humans, judges, grades)
        self.has_ids = "id" in self.fields and not is_numbered
        """Whether the user gave ids. The numbers that judgekit gives to rows are none."""
        self.independent = self.chosen.get("group") == ""
        """Whether the user turned grouping off."""
        self._judge_errors: dict[str, str | None] = {}
        self._error = error_column(self.input_columns)
        if self.is_results and "input_error" in {*table.columns} - self.earlier_verdicts:
            self._error = "input_error"

    @classmethod
    def open(
        cls,
        path: Path,
        chosen: Mapping[str, str],
        sheet: str | None = None,
        humans: Sequence[str] = (),
        judges: Sequence[str] = (),
    ) -> "ResultsFile":
        table = open_table(path, sheet, [*chosen.values(), *humans, *judges])
        return cls(table, chosen, humans, judges)

    @cached_property
    def metrics(self) -> Mapping[str, Metric]:
        """Empty unless this is a results file."""
        if not self.is_results:
            return {}
        rows = self.rows()
        first = next(rows, None)
        # The first release names a rubric's criteria only in the rows that it scored.
        if first and first.verdict.value is None and not first.verdict.parts:
            first = next((row for row in rows if row.verdict.value is not None), first)
        return first.metrics if first else {}

    def metric(self, name: str | None) -> Metric | None:
        """The metric that the user named, or else the file's only rubric."""
        if name is None and sum(metric.is_rubric for metric in self.metrics.values()) > 1:
            raise UsageError(
                f"{self.name} holds several metrics: {', '.join(self.metrics)}. "
                "Choose one with --metric NAME."
            )
        if name is None or not self.is_results:
            return next(iter(self.metrics.values()), None)
        return self.metrics[known_metric(name, self.metrics, self.name)]

    def builtin_rubric(self, metric: Metric | None) -> Rubric | None:
        return load_rubric(metric.rubric) if metric and metric.builtin else None

    @cached_property
    def holds_runs(self) -> bool:
        """Whether its rows were judged as agents' whole runs."""
        for metric in self.metrics.values():
            rubric = self.builtin_rubric(metric)
            if metric.wording.parts == "steps" or (rubric and rubric.judges_runs):
                return True
        return False

    @cached_property
    def added_columns(self) -> set[str]:
        """Those that hold judgekit's verdicts."""
        return verdict_columns(self.table)

    @property
    def input_columns(self) -> list[str]:
        """The user's own."""
        return [column for column in self.table.columns if column not in self.added_columns]

    def describe_columns(self, roles: ColumnRoles) -> str:
        """One line that says which columns were used as what, and which were left."""
        filled = {role: [*dict.fromkeys(filter(None, each))] for role, each in roles.items()}
        used = {part for each in filled.values() for c in each for part in (c, c.partition(".")[0])}
        parts = [f"{', '.join(columns)} as {role}" for role, columns in filled.items() if columns]
        used.update(filter(None, [self._error, *self._judge_errors.values()]))
        if self.is_results:
            used.add("id")  # It may hold only the rows' numbers.
        left = ", ".join(column for column in self.input_columns if column not in used)
        return f"Columns of {self.name} used: {'; '.join(parts)}. Not used: {left or 'none'}."

    def rows(self, limit: int | None = None) -> Iterator[GradedRow]:
        """A row with no id goes by its number."""
        for number, row in enumerate(islice(self.table, limit), 1):
            yield self.graded(row, number)

    def graded(self, row: Row, number: int) -> GradedRow:
        id_ = name_in(row.get(self.fields.get("id", ""))) or str(number)
        graded = GradedRow(id_, row, {}, {}, name_in(row.get(self.fields.get("group", ""))))
        if self.is_results and (details := read_details(row.values, row.where)):
            try:
                self._read_verdicts(graded, details)
            except (TypeError, LookupError, AttributeError) as error:
                raise DataError(f"{row.where}: its {DETAILS} column is damaged.") from error
        return graded

    def failure_in(self, row: GradedRow, column: str) -> NoGrade | None:
        """Why a row has no grade in a column of recorded ones, whatever the cell holds.

        An error beside a missing answer is the system's failure, as it is for `score`. So is a
        crash beside an answer. Any other error is the judge's.
        """
        if row.source.error or (row.verdicts and row.no_grade is NoGrade.SYSTEM_FAILED):
            return NoGrade.SYSTEM_FAILED
        source = row.source
        error = None
        if self._error and self._error != column:
            error = error_in(source.get(self._error))
        if error or name_in(source.get(column)) is None:
            answers = [source.get(self.fields[f]) for f in ANSWER_FIELDS if f in self.fields]
            if None in map(name_in, answers) or (answers and error and reports_a_crash(error)):
                return NoGrade.SYSTEM_FAILED
        if column not in self._judge_errors:
            self._judge_errors[column] = judge_error_column(self.input_columns, column)
        if own := self._judge_errors[column]:
            error = error or error_in(source.get(own))
        return NoGrade.JUDGE_FAILED if error else None

    @property
    def short_name(self) -> str:
        """What to call the system whose answers these are, if the rows do not say."""
        return Path(self.name.removesuffix(".gz")).stem

    @property
    def fields_to_record(self) -> dict[str, str]:
        """What a results file of these rows must say, for them to be read in the same way."""
        fields = dict(self.fields)
        if not self.has_ids:
            fields["id"] = ""
        if self.independent:
            fields["group"] = ""
        return fields

    def texts(self, row: Row) -> dict[str, str]:
        """By field, the texts that reports show. A log has its question and answer in a chat."""
        texts = {field: self.text(row, field) for field in HEADINGS}
        for field in ("question", *ANSWER_FIELDS):
            if texts[field].startswith(("[", "{")) and (said := self._messages(row, field)):
                texts[field] = join_answer(said)[-1].transcript
        if chat := self._chat(row):
            messages = read_chat(chat, no_picture)
            if why_unanswered(messages):
                messages += (Message.of("assistant"),)
            _, question, answer, _ = split_chat(messages)
            texts["prediction"] = answer.text
            if self.holds_runs:  # An agent's task is what the user first asked.
                question = next((each for each in messages if each.role == "user"), None)
            texts["question"] = texts["question"] or (question.text if question else "")
        return texts

    def _chat(self, row: Row) -> Sequence[Any] | None:
        """The row's messages, if its answer is among them."""
        if not self.answers_in_chat:
            return None
        cell = row.get(self.fields["history"])
        chat: Any = list_in_cell(cell) if isinstance(cell, str) else cell
        return chat if is_chat(chat) else None

    def _messages(self, row: Row, field: str) -> Sequence[Message]:
        cell = row.get(self.fields[field])
        if isinstance(cell, str) and self.table.flat:
            cell = nested_in_cell(cell)
        return read_chat(as_messages(cell) or (), no_picture)

    def answers(self, row: Row) -> list[str]:
        """What tells whether two rows hold the same answers, and so what a label is tied to.

        It leaves out what a spreadsheet may change: spacing, and the guard before a formula.
        """
        texts = {field: self.text(row, field) for field in ANSWER_FIELDS}
        if chat := self._chat(row):
            texts["prediction"] = labelled_answer(chat)
        return ["".join(text.split()).lstrip("'")[:4000] for text in texts.values()]

    @property
    def answers_in_chat(self) -> bool:
        return "history" in self.fields and self.fields.keys().isdisjoint(ANSWER_FIELDS)

    @property
    def has_answers(self) -> bool:
        return not self.fields.keys().isdisjoint((*ANSWER_FIELDS, "history"))

    def _read_verdicts(self, graded: GradedRow, details: Json) -> None:
        values = graded.source.values
        records: dict[str | None, Json] = details.get("metrics") or {None: details}
        key = tuple((name, each.get("rubric"), each.get("judge")) for name, each in records.items())
        if key not in self._metrics:
            found = (Metric.from_recorded(name, each, details) for name, each in records.items())
            self._metrics[key] = {metric.name: metric for metric in found}
        metrics, verdicts = self._metrics[key], dict[str, Verdict]()
        for (name, metric), record in zip(metrics.items(), records.values(), strict=True):
            # What stands in a column wins, since that is what a person sees and may have edited.
            if not verdicts:
                cells = {key: as_text(values.get(key)) or None for key in HEADLINE[1:]}
                cells["error"] = error_in(values.get("error"))
                value = self._first_value(graded.source, metric, record.get("value"))
                record = record | cells | {"value": value}
            elif name in self._in_sheet:
                record = record | {"value": values.get(self._in_sheet[name][0])}
            record = _checked(upgraded_verdict(record, metric.scale), metric)
            verdicts[name] = verdict_from_record(record, graded.id)
        if "metrics" not in details:
            (metric,), (whole,) = metrics.values(), verdicts.values()
            metrics = metrics | {c: metric.of_criterion(c) for c in whole.criteria}
            verdicts |= {c: criterion_verdict(whole, c) for c in whole.criteria}
        graded.metrics, graded.verdicts = metrics, verdicts
        if not self._groups_chosen:
            graded.group = name_in(details.get("group")) or graded.group
        graded.others = {
            name: _other_verdict(each, next(iter(metrics.values())))
            for name, each in json_object(values.get(OTHER_JUDGES)).items()
        }

    def _first_value(self, row: Row, metric: Metric, recorded: object) -> object:
        """A sheet has the first metric's grade in two columns, and either may have been edited."""
        headline = row.values.get("value")
        own = self._in_sheet.get(metric.name)
        if not own or row.values.get(own[0], headline) == headline:
            return headline
        cells = (recorded, headline, row.values[own[0]])
        was, first, second = (_checked({"value": cell}, metric)["value"] for cell in cells)
        if _is_same_grade(second, was) or _is_same_grade(second, first):
            return headline
        if _is_same_grade(first, was):
            return cells[2]
        raise DataError(
            f"{row.where} has {excerpt(headline)} under value and {excerpt(cells[2])} under "
            f"{own[0]}, which are both its grade on {metric.name}. Make them the same."
        )


def _is_same_grade(one: float | None, other: float | None) -> bool:
    """A spreadsheet may save a number with fewer digits."""
    if one is None or other is None:
        return one is other
    return math.isclose(one, other, abs_tol=0.005)


def known_metric(name: str, metrics: Mapping[str, object], where: str) -> str:
    if name not in metrics:
        raise UsageError(
            f"There is no metric {name!r} in {where}.{suggest(name, metrics)} "
            f"The metrics are {', '.join(metrics)}."
        )
    return name


def _other_verdict(record: object, metric: Metric) -> Verdict:
    if not isinstance(record, dict):
        return Verdict(error="no grade")
    return Verdict.from_dict(upgraded_verdict(record, metric.scale))


def _checked(record: Json, metric: Metric) -> Json:
    """The record with its value as a number on the scale, or else as a failure."""
    scale, value = metric.scale, read_label(record.get("value"))
    if scale and not scale.ordered and not record.get("error"):
        value = name_in(record.get("value"))  # A category may be called "none", or "404".
        if named := scale.find(value):
            return record | {"value": named.value, "label": named.label}
    if value is None or record.get("error"):
        return record | {"value": None}
    if isinstance(value, str):
        level = scale.find(value) if scale else None
        value = level.value if level else math.nan
    if math.isnan(value) or (scale and error_marks([value], scale)):
        problem = f"{excerpt(record['value'])} is not on the scale ({scale or 'numbers'})"
        return record | {"value": None, "error": problem, "cause": Cause.UNREADABLE}
    return record | {"value": value}
