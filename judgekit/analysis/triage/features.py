"""The ways to slice some rows: by their own columns, their lengths, and the tools that they use."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from judgekit.core.errors import DataError
from judgekit.core.types import CASE_FIELDS
from judgekit.datasets import Row, as_messages, fold, nested_in_cell, no_picture, read_chat
from judgekit.results import GradeTable, ResultsFile, name_in
from judgekit.results.labels import holds_labels
from judgekit.results.rows import SliceNames
from judgekit.stats.intervals import Codes, Floats

_MOST_VALUES, _LONGEST_VALUE, _FEW_NUMBERS = 200, 80, 10
_OUTCOME_WORDS = ("score", "grade", "reward", "correct", "verdict", "judge", "success", "passed")
_OUTCOMES = ("pass", "failed", "value", "reason", "error", "note", "notes", "failurepattern")
_BOOKKEEPING = ("trial", "trialof", "epoch", "tools", "expectedcalls")
_BLANK = "(blank)"
QUESTION_LENGTH, ANSWER_LENGTH = "question's length in characters", "answer's length in characters"
CHAT_LENGTH = "number of messages"


class Candidate(NamedTuple):
    column: str
    value: str
    rows: Codes


class _Feature:
    """One column's rows by value, until it has too many, and its numbers while all are such."""

    def __init__(self, name: str) -> None:
        self._name, self._names = name, SliceNames(name)
        self._rows: dict[str, list[int]] | None = {}
        self._numbers: dict[int, float] | None = {}

    def add(self, row: int, cell: object) -> None:
        text = name_in(cell)
        if self._numbers is not None and text is not None:
            try:
                self._numbers[row] = float(text)
            except ValueError:
                self._numbers = None
        if self._rows is not None:
            self._rows.setdefault(self._names(text), []).append(row)
            if len(self._rows) > _MOST_VALUES or len(text or "") > _LONGEST_VALUE:
                self._rows = None

    def candidates(self) -> Iterator[Candidate]:
        by_value = self._rows or {}
        is_name = fold(self._name).endswith("id")
        if self._numbers and not is_name and (self._rows is None or len(by_value) > _FEW_NUMBERS):
            by_value = {_BLANK: by_value.get(_BLANK, [])}
            rows, numbers = np.array(list(self._numbers)), np.array(list(self._numbers.values()))
            yield from _quarters(self._name, rows, numbers)
        for value, listed in by_value.items():
            yield Candidate(self._name, value, np.unique(np.array(listed, int)))


def _quarters(name: str, rows: Codes, numbers: Floats) -> Iterator[Candidate]:
    known = numbers[np.isfinite(numbers)]
    if not len(known):
        return
    cuts = np.unique(np.quantile(known, [0.25, 0.5, 0.75], method="lower")).tolist()
    for low, high in pairwise([-math.inf, *cuts, math.inf]):
        inside = (numbers > low) & (numbers <= high) & np.isfinite(numbers)
        if inside.any():
            least, most = numbers[inside].min(), numbers[inside].max()
            value = f"{least:.6g}" if least == most else f"{least:.6g} to {most:.6g}"
            yield Candidate(name, value, rows[inside])


class Features:
    """Reads the file once. `questions` holds those of the rows in `sampled`."""

    def __init__(self, table: GradeTable, sampled: Codes) -> None:
        file, wanted = table.file, set(sampled.tolist())
        self.columns = _columns_to_search(table)
        self.questions: dict[int, str] = {}
        self._features: dict[str, _Feature] = {}
        chats = [c for f, c in file.fields.items() if f in ("history", "prediction")]
        for index, row in enumerate(file.rows(table.size)):
            for column in self.columns:
                self._add_cell(column, index, row.source.get(column), file)
            texts = file.texts(row.source)
            if texts["question"]:
                self._add(QUESTION_LENGTH, index, len(texts["question"]))
                if index in wanted:
                    self.questions[index] = texts["question"]
            if file.has_answers:
                self._add(ANSWER_LENGTH, index, len(texts["prediction"]))
            for column in chats:
                self._add_chat(index, row.source, column, file)

    def _add(self, name: str, row: int, cell: object) -> None:
        if name not in self._features:
            self._features[name] = _Feature(name)
        self._features[name].add(row, cell)

    def _add_cell(self, column: str, row: int, cell: object, file: ResultsFile) -> None:
        """A list of tags puts a row in several slices, and each key of an object is a column."""
        if file.table.flat and isinstance(cell, str) and cell[:1] in "[{":
            cell = nested_in_cell(cell) or cell
        if isinstance(cell, Mapping):
            for key, value in cell.items():
                has_room = f"{column}.{key}" in self._features or len(self._features) < _MOST_VALUES
                if has_room and not _is_outcome(str(key)):
                    self._add_cell(f"{column}.{key}", row, value, file)
            return
        for item in cell if isinstance(cell, list) else [cell]:
            if not isinstance(item, list | Mapping):
                self._add(column, row, item)

    def _add_chat(self, index: int, row: Row, column: str, file: ResultsFile) -> None:
        cell = row.get(column)
        if isinstance(cell, str):
            cell = nested_in_cell(cell) if file.table.flat and cell[:1] == "[" else None
        if cell is None or not (listed := as_messages(cell)):
            return
        with suppress(DataError):
            messages = read_chat(listed, no_picture)
            self._add(CHAT_LENGTH, index, len(messages))
            for message in messages:
                for call in message.tool_calls:
                    self._add("tool called", index, call.name)
                if message.result_of and message.result_of.error is not None:
                    self._add("tool that failed", index, message.result_of.name)

    def candidates(self) -> Iterator[Candidate]:
        for feature in self._features.values():
            yield from feature.candidates()


def _columns_to_search(table: GradeTable) -> list[str]:
    """Texts are no slices, and a column of labels or scores would only repeat the grade."""
    file = table.file
    texts = {c for f, c in file.fields.items() if f in (*CASE_FIELDS, "id") and f != "ability"}
    left_out = {"id", *texts, *file.table.scores, *table.roles["grades"]}
    return [
        column
        for column in file.input_columns
        if column not in left_out and not _is_outcome(column) and fold(column) not in _BOOKKEEPING
    ]


def _is_outcome(column: str) -> bool:
    name = fold(column.removeprefix("input_"))
    is_about_retrieval = "retriev" in name or "level" in name
    by_word = any(word in name for word in _OUTCOME_WORDS) and not is_about_retrieval
    return by_word or name in _OUTCOMES or holds_labels(column)
