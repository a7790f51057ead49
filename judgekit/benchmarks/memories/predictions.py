"""Matches answers that were made elsewhere to a run's questions."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from judgekit.benchmarks.memories.scenarios import Scenario, ScenarioQuestion, json_files
from judgekit.benchmarks.replies import brought_answer
from judgekit.core.errors import DataError, excerpt, suggest
from judgekit.datasets import ALIASES, Dataset, as_text, fold, read_table

_SUFFIX = "_results"
# A field's own name wins over its aliases. Upstream's `sample_id` is a person's name, not an id.
_COLUMNS = {
    "id": ("question_id",),
    "scenario": ("dataset_name",),
    "question": ALIASES["question"],
    "prediction": ALIASES["prediction"],
    "reference": ALIASES["reference"],
    "retrieved_ids": (),
    "error": (),
}


class Prediction(NamedTuple):
    text: str | None
    retrieved: tuple[str, ...] | None
    """None if the file does not say what was retrieved."""


class _PredictionRow(NamedTuple):
    where: str
    id: str
    scenario: str
    question: str
    reference: str
    prediction: Prediction


def prediction_tables(path: Path, scenarios: Mapping[str, Scenario]) -> Iterator[Dataset]:
    """One table, or a folder's files as Mem-Gallery's authors write them."""
    return (read_table(file, expect=_COLUMNS) for file in _files(path, scenarios))


def read_predictions(
    tables: Iterable[Dataset], scenarios: Mapping[str, Scenario], id_form: str
) -> dict[str, Prediction]:
    """Each answer by its question's id. `id_form` says what one is made of."""
    ids = {q.id: _one_line(q.text) for scenario in scenarios.values() for q in scenario.questions}
    texts = set(ids.values())
    found: dict[str, Prediction] = {}
    for table in tables:
        if not (rows := list(_rows(table))):
            raise DataError(f"{table.path} holds no answers.")
        by_id = any(row.id in ids for row in rows) or not any(row.question for row in rows)
        matches = ((row.id, row) for row in rows) if by_id else _by_text(rows, scenarios)
        for question, row in matches:
            if question not in ids:
                raise DataError(
                    f"{row.where}: no question of the data has the id {excerpt(question, 99)}. "
                    f"An id is {id_form}, counting from 0, as in {min(ids, default='A/0')}."
                )
            if row.question in texts and row.question != ids[question]:
                raise DataError(
                    f"{row.where}: in the data, {question} is {excerpt(ids[question])}, not "
                    f"{excerpt(row.question)}. An id is {id_form}, counting from 0."
                )
            if question in found:
                raise DataError(f"{row.where} is a second answer to {question}. Keep one.")
            found[question] = row.prediction
    return found


def _files(path: Path, scenarios: Mapping[str, Scenario]) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = json_files(path, f"*{_SUFFIX}.json") or json_files(path, f"**/*{_SUFFIX}.json")
    if len(folders := dict.fromkeys(str(file.parent) for file in files)) > 1:
        raise DataError(f"{path} holds the answers of several runs. Name one: {', '.join(folders)}")
    if not (files := [file for file in files if file.stem.removesuffix(_SUFFIX) in scenarios]):
        raise DataError(
            f"{path} holds no SCENARIO{_SUFFIX}.json for this data, such as "
            f"{min(scenarios)}{_SUFFIX}.json. Name a folder of those, or one table of answers."
        )
    return files


def _rows(table: Dataset) -> Iterator[_PredictionRow]:
    columns = {field: _column(table, field) for field in _COLUMNS}
    if table.columns and not (columns["prediction"] and (columns["id"] or columns["question"])):
        raise DataError(
            f"{table.path} needs a column prediction, and a column id or question. "
            f"Its columns are {', '.join(table.columns)}."
        )
    stem = Path(table.name).stem
    upstream = stem.endswith(_SUFFIX) and "system_answer" in table.columns
    for where, values in table:
        texts = {field: as_text(values.get(column or "")) for field, column in columns.items()}
        listed = texts["retrieved_ids"]
        retrieved = tuple(re.findall(r"""[^\s,;\[\]"']+""", listed)) if listed else None
        yield _PredictionRow(
            where,
            (texts["id"] or "").strip(),
            (texts["scenario"] or (stem.removesuffix(_SUFFIX) if upstream else "")).strip(),
            _one_line(texts["question"]),
            _one_line(texts["reference"]),
            Prediction(brought_answer(texts["prediction"], texts["error"]), retrieved),
        )


def _column(table: Dataset, field: str) -> str | None:
    for names in ([field], _COLUMNS[field]):
        found = [column for column in table.columns if fold(column) in map(fold, names)]
        if len(found) > 1:
            raise DataError(
                f"{table.path} has more than one column that could be the {field}: "
                f"{' and '.join(map(repr, found))}. Rename the right one to {field}."
            )
        if found:
            return found[0]
    return None


def _by_text(
    rows: list[_PredictionRow], scenarios: Mapping[str, Scenario]
) -> Iterator[tuple[str, _PredictionRow]]:
    """Each row with its question's id. Many questions share a text, so those match in order."""
    groups: dict[str, list[_PredictionRow]] = defaultdict(list)
    for row in rows:
        if row.scenario and row.scenario not in scenarios:
            raise DataError(
                f"{row.where}: the data has no scenario {excerpt(row.scenario, 99)}."
                f"{suggest(row.scenario, scenarios)}"
            )
        groups[row.scenario].append(row)
    for name, group in groups.items():
        chosen = [scenarios[name]] if name else scenarios.values()
        questions = [question for scenario in chosen for question in scenario.questions]
        if len(group) <= len(questions) and all(map(_agrees, group, questions)):
            yield from ((question.id, row) for question, row in zip(questions, group, strict=False))
        else:
            yield from _out_of_order(group, questions)


def _agrees(row: _PredictionRow, question: ScenarioQuestion) -> bool:
    same_reference = row.reference in ("", _one_line(question.reference))
    return same_reference and row.question == _one_line(question.text)


def _out_of_order(
    rows: list[_PredictionRow], questions: Sequence[ScenarioQuestion]
) -> Iterator[tuple[str, _PredictionRow]]:
    by_text: dict[str, list[ScenarioQuestion]] = defaultdict(list)
    for question in questions:
        by_text[_one_line(question.text)].append(question)
    candidates: dict[tuple[str, ...], list[_PredictionRow]] = defaultdict(list)
    for row in rows:
        if not (alike := by_text.get(row.question)):
            raise DataError(f"{row.where}: the data has no question {excerpt(row.question, 99)}.")
        narrowed = [question for question in alike if _agrees(row, question)] or alike
        candidates[tuple(question.id for question in narrowed)].append(row)
    for ids, matching in candidates.items():
        if len(matching) != len(ids):
            raise DataError(
                f"{matching[-1].where}: {excerpt(matching[-1].question)} has {len(matching)} "
                f"answer(s) here and is asked {len(ids)} time(s) in the data. Give each row an id, "
                f"such as {ids[0]}."
            )
        yield from zip(ids, matching, strict=True)


def _one_line(text: str | None) -> str:
    return " ".join((text or "").split())
