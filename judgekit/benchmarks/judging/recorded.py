"""Verdicts that a judge gave elsewhere, matched to a benchmark's questions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from judgekit.benchmarks.judging.data import JudgeQuestion, read_layouts
from judgekit.benchmarks.judging.measures import LOSS, TIE, WIN, PairOutcome
from judgekit.core.errors import DataError, excerpt
from judgekit.datasets import Dataset, Row, nested_in_cell
from judgekit.reports import listed
from judgekit.results import name_in
from judgekit.results.labels import read_label

_BY_ORDER = ("verdict_ab", "verdict_ba")
_LAYOUTS = (
    *(_BY_ORDER, ("decisions",), ("judgments",)),
    *(("score_a", "score_b"), ("score_chosen", "score_rejected")),
)
_FOR_A = {"a": WIN, "a>b": WIN, "b": LOSS, "b>a": LOSS, "tie": TIE, "a=b": TIE}
_LONGEST_NAME = 40


class RecordedVerdicts:
    """`outcomes` holds those of each question that the file has, by the question's id."""

    def __init__(
        self, path: Path, select: Mapping[str, str], questions: Sequence[JudgeQuestion]
    ) -> None:
        table = read_layouts(path, _LAYOUTS)
        self._layout = _layout_of(table)
        self.has_orders = not self._layout[0].startswith("score")
        self.outcomes: dict[str, list[PairOutcome]] = {}
        self.unmatched = 0
        by_id = _by_every_id(questions)
        matched: dict[str, Row] = {}
        rows = _selected(table, select)
        for row in rows:
            question = next((by_id[id_] for id_ in _ids_of(row) if id_ in by_id), None)
            if question is None:
                self.unmatched += 1
            elif question.id in matched:
                raise _repeated(rows, matched[question.id], row)
            else:
                matched[question.id] = row
                self.outcomes[question.id] = self._read(row, question)
        if not self.outcomes:
            raise DataError(
                f"No id in {path} is that of a question in the data, such as {questions[0].id!r}."
            )

    def _read(self, row: Row, question: JudgeQuestion) -> list[PairOutcome]:
        if self._layout[0] == "score_chosen":
            chosen = _scores(row, "score_chosen", len(question.chosen))
            rejected = _scores(row, "score_rejected", len(question.rejected))
            return [PairOutcome.of_scores(right, wrong) for right in chosen for wrong in rejected]
        if len(question.pairs) > 1:
            raise DataError(
                f"{row.where} is about one pair, and its question has {len(question.pairs)}. Give "
                "a score for each answer, in the lists score_chosen and score_rejected."
            )
        if self._layout[0] == "score_a":
            [a], [b] = (_scores(row, column, 1) for column in self._layout)
            for_a = PairOutcome.of_scores(a, b)
        elif self._layout == _BY_ORDER:
            for_a = PairOutcome(*(_verdict(row, row.get(column)) for column in _BY_ORDER))
        else:
            # JudgeBench's second decision was made with the answers swapped, and keeps those names.
            given, swapped = (_verdict(row, each) for each in _items(row, self._layout[0], 2))
            for_a = PairOutcome(given, _opposite(swapped))
        if question.chosen_first:
            return [for_a]
        return [PairOutcome(_opposite(for_a.shown_second), _opposite(for_a.shown_first))]


def _layout_of(table: Dataset) -> tuple[str, ...]:
    for layout in _LAYOUTS:
        if set(layout) <= set(table.columns):
            return layout
    raise DataError(
        f"{table.name} holds no verdicts. Its columns are {', '.join(table.columns)}. Beside an "
        f"id, give one of these: {'; '.join(' and '.join(layout) for layout in _LAYOUTS)}."
    )


def _selected(table: Dataset, select: Mapping[str, str]) -> list[Row]:
    rows = list(table)
    for name, wanted in select.items():
        column = table.column(name, "--select")
        values = [name_in(row.get(column)) or "" for row in rows]
        if wanted not in values:
            found = listed(sorted(set(values)))
            raise DataError(f"No row of {table.name} has {column} = {wanted!r}. It has {found}.")
        rows = [row for row, value in zip(rows, values, strict=True) if value == wanted]
    return rows


def _by_every_id(questions: Sequence[JudgeQuestion]) -> dict[str, JudgeQuestion]:
    counts = Counter(question.own_id for question in questions)
    found = {question.own_id: question for question in questions if counts[question.own_id] == 1}
    return found | {question.id: question for question in questions}


def _ids_of(row: Row) -> list[str]:
    id_ = name_in(row.get("pair_id")) or name_in(row.get("id"))
    if id_ is None:
        raise DataError(f"{row.where} has no id or pair_id to say which question it is about.")
    prefixes = filter(None, (name_in(row.get(column)) for column in ("domain", "subset")))
    return [*(f"{prefix.lower()}-{id_}" for prefix in prefixes), id_]


def _repeated(rows: Sequence[Row], first: Row, second: Row) -> DataError:
    """A file may hold several judges' verdicts. Their columns are those with short values."""
    verdicts = {column for layout in _LAYOUTS for column in layout}
    rivals = [row for row in rows if _ids_of(row) == _ids_of(first)]
    flags = []
    for column in first.values:
        names = [name_in(row.get(column)) or "" for row in rivals]
        is_name = column not in verdicts and max(map(len, names)) <= _LONGEST_NAME
        if is_name and len(set(names)) > 1 and not column.startswith("raw"):
            flags.append(f"--select {column}={names[0]}")
    advice = f"To keep one judge's rows, add {' '.join(flags)}." if flags else "Remove one."
    return DataError(f"{first.where} and {second.where} are about the same question. {advice}")


def _items(row: Row, column: str, count: int) -> list[Any]:
    cell = row.get(column)
    nested = nested_in_cell(cell) if isinstance(cell, str) else cell
    items = nested if isinstance(nested, list) else [cell]
    if len(items) != count:
        raise DataError(f"{row.where}: its {column} is {excerpt(cell)}, not a list of {count}.")
    return items


def _scores(row: Row, column: str, count: int) -> list[float | None]:
    scores = []
    for item in _items(row, column, count):
        score = read_label(item)
        if isinstance(score, str):
            raise DataError(
                f"{row.where}: its {column} holds {excerpt(item)}, which is no number. Leave it "
                "empty if the judge gave none."
            )
        scores.append(score)
    return scores


def _verdict(row: Row, cell: Any) -> float | None:
    """The outcome for the answer that the verdict calls A."""
    word = name_in(cell.get("decision") if isinstance(cell, Mapping) else cell)
    if word is None:
        return None
    outcome = _FOR_A.get("".join(word.lower().split()).replace(">>", ">"))
    if outcome is None:
        raise DataError(
            f"{row.where} has the verdict {excerpt(word)}. Write a, b or tie, or A>B, B>A or A=B, "
            "and leave it empty if the judge gave none."
        )
    return outcome


def _opposite(outcome: float | None) -> float | None:
    return None if outcome is None else 1 - outcome
