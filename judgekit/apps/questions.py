"""A table's rows as questions for an app, and the same rows again with its answers."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from judgekit.apps.answers import Answer, AppInput
from judgekit.core.errors import DataError, UsageError, errors_at
from judgekit.core.options import AppOptions
from judgekit.core.types import Json, Message, digest
from judgekit.datasets import (
    Dataset,
    Row,
    as_text,
    fold,
    map_columns,
    no_picture,
    read_chat,
    write_chat,
)
from judgekit.datasets.formats.system_prompts import is_prompt
from judgekit.datasets.table import field_of
from judgekit.grading.cases import CaseMaker
from judgekit.grading.columns import ANSWER_KEYS
from judgekit.results import verdict_columns
from judgekit.results.failures import error_column
from judgekit.results.labels import holds_labels
from judgekit.rubrics import Rubric

_ASKED = ("question", "history", "images")
_ANSWER_KEY = ("reference", "checklist", "focus_points", "context")
_ADDED = ("trial", "trial_of", "latency", "cost", "app_details")


class AppCall(NamedTuple):
    """One call of the app."""

    key: str
    """Names it by what is asked, so that it is found again although rows have moved."""
    question: AppInput


class Questions:
    """Checks every row when it is made. `needed` are the columns that the user has a use for."""

    def __init__(
        self,
        table: Dataset,
        chosen: Mapping[str, str],
        rubric: Rubric,
        options: AppOptions,
        variables: Collection[str],
        needed: Collection[str],
        limit: int | None,
    ) -> None:
        if chosen.get("prediction"):
            raise UsageError("--model makes the answers, so leave out --column prediction.")
        self._table, self._options, self._limit = table, options, limit
        self._chosen = {f: c for f, c in chosen.items() if f != "prediction"}
        self._take_answers_for_references()
        wanted = [*_ASKED, *_ANSWER_KEY, "passages", *self._chosen]
        self._fields = map_columns(table, wanted, self._chosen)
        if self._fields.keys().isdisjoint(("question", "history")):
            raise DataError(
                f"{table.name} has no 'question' or 'messages' column to give the app. Its columns "
                f"are {', '.join(table.columns)}. Choose one with --column question=NAME."
            )
        self._maker = CaseMaker(rubric, table)
        self._system_column = self._find_system_prompts()
        self._left_out = self._of_earlier_answers({*needed, *self._fields.values()})
        self._sends_chat = "messages" in variables
        self._variables = {
            name: self._column_to_send(name)
            for name in variables
            if name not in ("messages", "question")
        }
        self.trials = [trial for _, trials in self._rows() for trial in trials]
        if not self.trials:
            raise DataError(f"{table.name} has no rows.")

    def _take_answers_for_references(self) -> None:
        """In a file of questions and answers that nobody graded, those are the right answers."""
        columns = self._table.columns
        if "reference" in self._chosen or "reference" in map(field_of, columns):
            return
        if verdict_columns(self._table) or any(map(holds_labels, columns)):
            return
        for column in columns:
            if fold(column) in ("answer", "answers"):
                self._chosen["reference"] = column

    def _find_system_prompts(self) -> str | None:
        for column in self._table.columns:
            if fold(column) == "systemprompt":
                return column
            rows = islice(self._table, 100)
            if fold(column) == "system" and any(is_prompt(row.get(column), row) for row in rows):
                return column
        return None

    def _of_earlier_answers(self, used: Collection[str]) -> list[str]:
        """Beside new answers, the old ones' labels, grades and errors would be false."""
        table = self._table
        known = {*verdict_columns(table), *table.scores, *_ADDED, error_column(table.columns)}
        found = []
        for column in table.columns:
            is_earlier = field_of(column) in ("prediction", "system") or holds_labels(column)
            if (is_earlier or column in known) and column not in (*used, self._system_column):
                found.append(column)
            elif column in (*_ADDED, "prediction"):
                raise DataError(f"The app's {column} needs that column of {table.name}. Rename it.")
        return found

    def _column_to_send(self, name: str) -> str:
        column = self._table.column(name, "--body")
        heads = {column, column.partition(".")[0]}
        withheld = {*self._left_out, *ANSWER_KEYS}
        withheld |= {c for field, c in self._fields.items() if field in _ANSWER_KEY}
        holds_one = any(other.startswith(f"{column}.") for other in withheld)
        if heads & withheld or holds_one or field_of(column) == "reference":
            raise UsageError(f"--body would send {column!r}, which gives the answer away.")
        return column

    def _rows(self) -> Iterator[tuple[Row, list[AppCall]]]:
        asked = Counter[str]()
        for row in islice(self._table, self._limit):
            with errors_at(row.where):
                question = self._question(row)
            name = digest([each.identity for each in question.messages], question.variables)[:12]
            numbers = range(asked[name], asked[name] + self._options.trials)
            asked[name] += self._options.trials
            yield row, [AppCall(f"{name}-{number}", question) for number in numbers]

    def _question(self, row: Row) -> AppInput:
        values = {field: row.get(self._fields[field]) for field in _ASKED if field in self._fields}
        is_log = fold(self._fields.get("history", "history")) not in ("history", "chathistory")
        messages = self._maker.asked(values, is_log=is_log)
        own_prompt = as_text(row.get(self._system_column)) if self._system_column else None
        if prompt := self._options.system_prompt or own_prompt:
            others = [each for each in messages if each.role != "system"]
            messages = [Message.of("system", prompt), *others]
        if not self._sends_chat and (len(messages) > 1 or messages[0].images):
            raise DataError(
                "it has earlier messages or pictures, which --body does not send. Put "
                '"{{ messages }}" in it.'
            )
        return AppInput(messages, {name: row.get(c) for name, c in self._variables.items()})

    @property
    def sent(self) -> list[str]:
        """The columns that the app is given."""
        columns = [self._fields.get(field) for field in _ASKED]
        return list(filter(None, [*columns, self._system_column, *self._variables.values()]))

    def notices(self) -> list[str]:
        found = [f"Columns given to the app: {', '.join(self.sent)}."]
        if own := [c for c in self._left_out if c not in verdict_columns(self._table)]:
            found.append(f"Left out, since they belong to earlier answers: {', '.join(own)}.")
        return found

    def answered(
        self, answer_to: Callable[[str], Answer], answers: Collection[Answer]
    ) -> tuple[Dataset, dict[str, str]]:
        """The table with a row for each trial, and the column of each field in it.

        `answers` are all that `answer_to` gives, and say which columns are needed.
        """
        fields = {"question": self._fields.get("question", "question"), "prediction": "prediction"}
        if any(each.passages is not None for each in answers):
            fields["passages"] = "passages"
        has_prompt = self._options.system_prompt or self._system_column
        is_log = "question" not in self._fields or "messages" in map(fold, self._table.columns)
        if has_prompt or is_log or any(each.run for each in answers):
            fields["history"] = "messages"
        names = [trial.key.partition("-")[0] for trial in self.trials]
        is_repeated = len(set(names)) < len(names)

        def rows() -> Iterator[Row]:
            trials = iter(self.trials)
            for row in islice(self._table, self._limit):
                kept = {c: v for c, v in row.values.items() if c not in self._left_out}
                for number, trial in enumerate(islice(trials, self._options.trials), 1):
                    answer = answer_to(trial.key)
                    values = kept | self._cells(trial.question, answer, fields, row)
                    if is_repeated:  # Passages and steps differ, so the rows need another tie.
                        values["trial_of"] = trial.key.partition("-")[0]
                    if self._options.trials > 1:
                        values["trial"] = number
                    yield Row(row.where, values, answer.error)

        table = replace(Dataset.of(self._table.path, rows), flat=self._table.flat)
        chosen = self._chosen | fields
        if self._system_column:
            chosen["system"] = ""
        return table, chosen

    def _cells(
        self, question: AppInput, answer: Answer, fields: Mapping[str, str], row: Row
    ) -> Json:
        cells: Json = {}
        if "question" not in self._fields:
            cells["question"] = question.messages[-1].text
        cells["prediction"] = answer.value
        if "passages" in fields:
            given = row.get(self._fields.get("passages", "")) or []
            cells["passages"] = given if answer.passages is None else answer.passages
        if "history" in fields:
            cells["messages"] = _whole_run(question.messages, answer)
        if answer.details:
            cells["app_details"] = answer.details
        cells["latency"] = answer.latency and round(answer.latency, 4)
        if answer.cost is not None:
            cells["cost"] = answer.cost
        return cells


def _whole_run(sent: Sequence[Message], answer: Answer) -> list[Json]:
    """An app may return only its own messages, or the whole chat with them."""
    if answer.error:
        return write_chat(sent)
    if answer.run is None:
        return write_chat([*sent, Message.of("assistant", as_text(answer.value) or "")])
    for message in read_chat(answer.run, no_picture):
        if message.role == "user" and sent[-1].text in message.text:
            return answer.run
    return [*write_chat(sent), *answer.run]
