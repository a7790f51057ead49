"""Pairing the systems' answers to each question, for a judge to compare."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from judgekit.analysis.human_labels import label_means
from judgekit.core.errors import DataError, UsageError, suggest
from judgekit.core.options import RankOptions
from judgekit.core.types import Case, FailedCase, Json
from judgekit.datasets import Dataset, Row
from judgekit.grading.cases import values_of
from judgekit.grading.columns import CaseReader
from judgekit.reports import counted, listed
from judgekit.results import GradeTable, System
from judgekit.results.labels import OWN_FIELDS
from judgekit.results.systems import pair_systems
from judgekit.rubrics import Rubric, load_rubric

HUMAN = "human"


class _Answer(NamedTuple):
    case: Case
    where: str
    kept: Json
    """The rubric's own inputs, and the slices."""
    label: float


class AnswerPairs:
    """`table` has a row for each comparison, in the form that `judgekit compare` reads.

    If the judge is not to `swap` them, two systems take turns to be shown first.
    """

    def __init__(
        self, systems: Sequence[System], rubric: Rubric, options: RankOptions, *, swap: bool
    ) -> None:
        if rubric.multi_turn:
            raise UsageError(
                f"The rubric {rubric.name!r} compares whole conversations. Run judgekit compare "
                "with model_a and model_b columns, and rank its results."
            )
        self._rubric, self._options, self._swap = rubric, options, swap
        self._names = [system.name for system in systems]
        if options.baseline and options.baseline not in self._names:
            raise UsageError(
                f"There is no system {options.baseline!r} for --baseline."
                f"{suggest(options.baseline, self._names)} They are {listed(self._names)}."
            )
        self.notices: list[str] = []
        tables = dict.fromkeys(table for system in systems for table, _ in system.parts)
        by_table = {table: self._read_answers(table) for table in tables}
        self._answers = [
            [by_table[table][row] for table, rows in system.parts for row in rows.tolist()]
            for system in systems
        ]
        if len(systems) < 2:
            raise DataError(
                f"Only one system answered ({self._names[0]}), so there is nothing to compare. "
                "Each row needs a system, a question and an answer."
            )
        self._pairing = pair_systems(systems)
        self.table = Dataset.of(None, self._rows)
        if not self.table.columns:
            raise DataError(f"No other system answered a question that {options.baseline} did.")
        questions = self._pairing.questions.tolist()
        paired = {question for place, question in enumerate(questions) if self._pairs_at(place)}
        if alone := len(set(questions) - paired):
            self.notices.append(f"Left out: {counted(alone, 'question')} with no pair of answers.")

    def _read_answers(self, table: GradeTable) -> list[_Answer]:
        file, own = table.file, self._rubric.columns
        reading = replace(load_rubric("semantic"), requires=("prediction",))
        chosen = {f: c for f, c in file.fields.items() if f not in (*OWN_FIELDS, *own, "value")}
        reader = CaseReader(file.table, [reading], chosen, table.size)
        kept = {name: file.column_for(name, "--by") for name in self._options.by}
        kept |= {name: file.column_for(name, "the rubric") for name in own}
        metric = file.metric(self._options.metric) if table.raters else None
        labels = label_means(table, metric.name if metric else None, self._options.mapping).values
        answers = []
        for row, label in zip(reader, labels.tolist(), strict=True):
            case = row.cases[0]
            # The steps by which a system came to its answer are its own.
            before = case.history[: len(case.history) - case.steps]
            case = replace(case, history=before, steps=0, reply=None)
            values = {name: row.source.get(column) for name, column in kept.items()}
            answers.append(_Answer(case, row.source.where, values, label))
        used = [*kept.values(), *table.roles["labels"]]
        self.notices += [reader.describe_columns(used)[0], *reader.notices()]
        return answers

    def _pairs_at(self, place: int) -> list[tuple[int, int]]:
        """The systems to compare on one asking of a question, by their numbers."""
        present = [number for number, rows in enumerate(self._pairing.rows) if rows[place] >= 0]
        pairs = list(combinations(present, 2))
        if self._options.baseline:
            pairs = [pair for pair in pairs if self._names.index(self._options.baseline) in pair]
        return pairs

    def _rows(self) -> Iterator[Row]:
        pairing = self._pairing
        compared: set[tuple[int, ...]] = set()
        turns: Counter[tuple[int, ...]] = Counter()
        for place, question in enumerate(pairing.questions.tolist()):
            for first, second in self._pairs_at(place):
                key = first, second, pairing.rows[first][place], pairing.rows[second][place]
                if key in compared:  # Both have fewer repeats than some other system.
                    continue
                compared.add(key)
                turns[first, second] += 1
                turns[first, second, question] += 1
                repeat = turns[first, second, question]
                if not self._swap and turns[first, second] % 2 == 0:
                    first, second = second, first
                id_ = f"{question + 1}: {self._names[first]} vs {self._names[second]}"
                names = {
                    "id": id_ if repeat == 1 else f"{id_} #{repeat}",
                    "group": f"group {pairing.groups[place] + 1}",
                    "model_a": self._names[first],
                    "model_b": self._names[second],
                }
                a, b = (self._answers[each][pairing.rows[each][place]] for each in (first, second))
                yield self._row(names, a, b)

    def _row(self, names: Json, a: _Answer, b: _Answer) -> Row:
        errors = [each.case.error for each in (a, b) if isinstance(each.case, FailedCase)]
        asked = b if isinstance(a.case, FailedCase) else a
        # The judge sees every passage that either system retrieved.
        passages = tuple(dict.fromkeys((*a.case.passages, *b.case.passages)))
        values = {
            **names,
            **values_of(replace(asked.case, prediction=None, passages=passages)),
            "answer_a": a.case.prediction or "",
            "answer_b": b.case.prediction or "",
            **a.kept,
        }
        if self._options.human:
            vote = (np.sign(a.label - b.label) + 1) / 2
            values[HUMAN] = None if np.isnan(vote) else float(vote)
        return Row(f"{a.where} against {b.where}", values, next(iter(errors), None))
