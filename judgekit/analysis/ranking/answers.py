"""Pairing the systems' answers to each question, for a judge to compare."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from judgekit.analysis.ranking.graded import SystemFile
from judgekit.core.errors import DataError, UsageError, suggest
from judgekit.core.options import RankOptions
from judgekit.core.types import Case, FailedCase, Json
from judgekit.datasets import Dataset, Row
from judgekit.grading.cases import values_of
from judgekit.grading.columns import CaseReader
from judgekit.reports import counted, listed
from judgekit.results.labels import OWN_FIELDS
from judgekit.rubrics import Rubric, load_rubric
from judgekit.sources import HumanLabels

HUMAN = "human"


class _Answer(NamedTuple):
    case: Case
    where: str
    group: str | None
    kept: Json
    """The rubric's own inputs, and the slices."""
    label: float


class AnswerPairs:
    """`table` has a row for each comparison, in the form that `judgekit compare` reads."""

    def __init__(
        self,
        inputs: Sequence[SystemFile],
        rubric: Rubric,
        options: RankOptions,
        humans: HumanLabels,
        limit: int | None,
    ) -> None:
        if rubric.multi_turn:
            raise UsageError(
                f"The rubric {rubric.name!r} compares whole conversations. Run judgekit compare "
                "with model_a and model_b columns, and rank its results."
            )
        self._rubric, self._options = rubric, options
        self._answers: dict[object, dict[str, list[_Answer]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self._systems: dict[str, None] = {}
        self._failed: list[tuple[str, str, _Answer]] = []
        self._keys: dict[str, object] = {}
        self.notices: list[str] = []
        for given in inputs:
            self._add(given, humans, limit)
        for system, id_, answer in self._failed:  # A failed row has only its id to be placed by.
            self._answers[self._keys.get(id_, (system, id_))][system].append(answer)
        if options.baseline and options.baseline not in self._systems:
            raise UsageError(
                f"There is no system {options.baseline!r} for --baseline."
                f"{suggest(options.baseline, self._systems)} They are {listed([*self._systems])}."
            )
        self.table = Dataset.of(None, self._rows)
        if not self.table.columns:
            raise DataError(
                f"No two of the systems ({listed([*self._systems])}) answered the same question, "
                "so there is nothing to compare. Each row needs a system, a question and an answer."
            )
        if alone := sum(not self._pairs(each) for each in self._answers.values()):
            self.notices.append(f"Left out: {counted(alone, 'question')} with no pair of answers.")

    def _add(self, given: SystemFile, humans: HumanLabels, limit: int | None) -> None:
        file, own = given.file, self._rubric.columns
        reading = replace(load_rubric("semantic"), requires=("prediction",))
        chosen = {f: c for f, c in file.fields.items() if f not in OWN_FIELDS and f not in own}
        reader = CaseReader(file.table, [reading], chosen, limit)
        kept = {name: file.column_for(name, "--by") for name in self._options.by}
        kept |= {name: file.column_for(name, "the rubric") for name in own}
        labels = humans.of(file, self._options.metric, None, limit)
        for index, (row, graded) in enumerate(zip(reader, file.rows(limit), strict=True)):
            case, system = row.cases[0], given.system_of(graded)
            values = {name: row.source.get(column) for name, column in kept.items()}
            label = labels.values[index] if labels else np.nan
            # The steps by which a system came to its answer are its own.
            before = case.history[: len(case.history) - case.steps]
            case = replace(case, history=before, steps=0, reply=None)
            answer = _Answer(case, row.source.where, graded.group, values, label)
            self._systems[system] = None
            if isinstance(case, FailedCase):
                self._failed.append((system, case.id, answer))
                continue
            asked = replace(case, prediction=None, passages=()).fingerprint
            key = self._keys[case.id] = asked if case.question else (case.id, asked)
            self._answers[key][system].append(answer)
        used = [*kept.values(), *(labels.columns if labels else ())]
        self.notices += [reader.describe_columns(used)[0], *reader.notices()]

    def _pairs(self, answers: dict[str, list[_Answer]]) -> list[tuple[str, str]]:
        present = (name for name in self._systems if name in answers)
        return [p for p in combinations(present, 2) if self._options.baseline in (None, *p)]

    def _rows(self) -> Iterator[Row]:
        for number, answers in enumerate(self._answers.values(), 1):
            for first, second in self._pairs(answers):
                mine, theirs = answers[first], answers[second]
                for turn in range(max(len(mine), len(theirs))):
                    a, b = mine[turn % len(mine)], theirs[turn % len(theirs)]
                    names = {"model_a": first, "model_b": second}
                    id_ = f"{number}: {first} vs {second}" + f" #{turn + 1}" * bool(turn)
                    group = a.group or b.group or f"question {number}"
                    yield self._row({"id": id_, "group": group, **names}, a, b)

    def _row(self, names: Json, a: _Answer, b: _Answer) -> Row:
        errors = [each.case.error for each in (a, b) if isinstance(each.case, FailedCase)]
        # The judge sees every passage that either system retrieved.
        passages = tuple(dict.fromkeys((*a.case.passages, *b.case.passages)))
        answers = {"answer_a": a.case.prediction or "", "answer_b": b.case.prediction or ""}
        shared = values_of(replace(a.case, prediction=None, passages=passages))
        values = names | shared | answers | a.kept
        if self._options.human:
            vote = (np.sign(a.label - b.label) + 1) / 2
            values[HUMAN] = None if np.isnan(vote) else float(vote)
        return Row(f"{a.where} against {b.where}", values, next(iter(errors), None))
