"""Reading labels and grades from one or more files, joined row by row."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from judgekit.core.errors import DataError, excerpt
from judgekit.core.types import ANSWER_FIELDS, HEADINGS, NoGrade, Verdict
from judgekit.datasets import Row, as_text
from judgekit.reports import counted
from judgekit.results.labels import (
    KEY_COLUMN,
    REASON_NAMES,
    Grades,
    LabelColumn,
    LabelFile,
    Labels,
    RowNames,
    SheetKey,
    named_like,
    parts_of,
    plain_id,
    read_label,
    read_probability,
)
from judgekit.results.reader import ResultsFile
from judgekit.results.rows import OTHER_JUDGES, GradedRow, RecurringQuestions, SliceNames
from judgekit.stats.intervals import Codes, Floats, group_codes

T = TypeVar("T")
_log = logging.getLogger("judgekit")


Describe = Callable[[Sequence[int]], Mapping[int, Mapping[str, str]]]
"""Fetches the texts of a few rows, each under its heading."""


@dataclass(frozen=True)
class RowFacts:
    """What is known about the rows, apart from their labels and grades."""

    size: int
    groups: Codes
    probabilities: Floats | None
    slices: Mapping[str, Sequence[str]]
    lengths: Floats | None
    """The answer's length in characters; for a pair, a's less b's."""
    describe: Describe

    def place(self, row: int) -> str:
        heading, name = next(iter(self.describe([row])[row].items()))
        return f"the row with {heading.lower()} {name}"


class LabelledRows(NamedTuple):
    """Each rater's labels and each judge's grades as they were given, by the number of the row."""

    rows: RowFacts
    raters: Mapping[str, Labels]
    judges: Mapping[str, Grades]


def answer_length(texts: Mapping[str, str]) -> int:
    return len(texts["prediction"]) + len(texts["answer_a"]) - len(texts["answer_b"])


def headed(texts: Mapping[str, str]) -> dict[str, str]:
    """The texts that are not empty, under their headings."""
    return {HEADINGS[field]: text for field, text in texts.items() if text}


class Join:
    """The first file sets the rows. A sheet joins it by its keys, and any other file by id.

    A results file's own judge is always one of the judges, on the chosen `metric`.
    """

    def __init__(
        self,
        files: Sequence[ResultsFile],
        raters: Sequence[LabelColumn],
        judges: Sequence[LabelColumn],
        *,
        metric: str | None,
        by: Sequence[str],
        limit: int | None,
    ) -> None:
        self._first, self._raters = files[0], raters
        self._labels: dict[LabelColumn, Labels] = {pick: {} for pick in raters}
        self._grades: dict[LabelColumn, Grades] = {}
        self._metrics: dict[LabelColumn, str] = {}
        for pick in judges:
            self._grades[pick] = Grades()
        for file in files:
            if found := file.metric(metric):
                named = (pick for pick in judges if pick.source is file and pick.is_verdict)
                pick = next(named, LabelColumn(file, "value", found.judge or "judge"))
                self._grades[pick], self._metrics[pick] = Grades(scale=found.scale), found.name
        self._judges = list(self._grades)
        self._reasons = {
            pick: named_like(pick.source.table.columns, [pick.column + n for n in REASON_NAMES])
            for pick in judges
        }
        self._slices = {self._first.column_for(name, "--by"): list[str]() for name in by}
        self._ids: list[str] = []
        self._groups: list[str | None] = []
        self._lengths: list[int] = []
        self._answers: list[int] = []
        self._names: dict[str, int] = {}
        self._draws: dict[LabelFile, str] = {}
        self._chances: dict[int, dict[str, float]] = defaultdict(dict)
        self._read_first(limit, joined=len(files) > 1)
        for file in files[1:]:
            for index, row in (self._by_key if file.is_sheet else self._by_id)(file, limit):
                self._take(file, index, row)

    @property
    def size(self) -> int:
        """The number of rows in the first file. Any later rows come from the other files."""
        return len(self._groups)

    def _read_first(self, limit: int | None, *, joined: bool) -> None:
        file, names = self._first, RowNames()
        slices = {column: SliceNames(column) for column in self._slices}
        questions = RecurringQuestions(file.fields.get("question", ""))
        for index, row in enumerate(file.rows(limit)):
            self._ids.append(row.id)
            self._groups.append(row.group)
            if file.has_answers:
                self._lengths.append(answer_length(file.texts(row.source)))
            questions.add(file.text(row.source, "question"), row.group)
            for column, values in self._slices.items():
                values.append(slices[column](row.source.get(column)))
            if joined:
                answers = file.answers(row.source)
                self._answers.append(hash(tuple(answers)))
                self._names[names.name(row.id, answers)] = index
            self._take(file, index, row)
        self.notices = [text for names in slices.values() for text in names.notices()]
        self.notices += questions.notices()

    def _by_key(self, sheet: ResultsFile, limit: int | None) -> Iterator[tuple[int, GradedRow]]:
        seen = set[str]()
        for graded in sheet.rows():
            row = graded.source
            key = SheetKey.parse(row.values.get(KEY_COLUMN), row.where)
            if key.row in seen:
                raise DataError(
                    f"{row.where} repeats an earlier row. Give each rater a column of their own, "
                    "or a copy of the sheet."
                )
            seen.add(key.row)
            self._draws[sheet] = key.draw
            if key.row in self._names:
                self._chances[self._names[key.row]][key.draw] = key.chance
                yield self._names[key.row], graded
            elif limit is None:
                raise DataError(
                    f"{row.where} is not among the answers in {self._first.path}. Name the results "
                    f"file that the sheet was made from: judgekit calibrate RESULTS {sheet.path}"
                )

    def _by_id(self, source: ResultsFile, limit: int | None) -> Iterator[tuple[int, GradedRow]]:
        places = {plain_id(id_): index for index, id_ in enumerate(self._ids)}
        if "id" not in source.fields:
            raise DataError(f"{source.path} has no id to join it by. Give --column id=NAME.")
        if len(places) < len(self._ids):
            raise _repeated(self._first, Counter(map(plain_id, self._ids)).most_common(1)[0][0])
        has_answers = all(set(ANSWER_FIELDS) & s.fields.keys() for s in (source, self._first))
        seen, unmatched, size = set[str](), list[str](), len(self._answers)
        for graded in source.rows():
            row = graded.source
            if (id_ := plain_id(graded.id)) in seen:
                raise _repeated(source, id_)
            seen.add(id_)
            index = places.get(id_, len(self._ids))
            if index >= size:
                unmatched.append(id_)
                if limit is not None:
                    continue
                self._ids += [] if id_ in places else [id_]
            elif has_answers and self._answers[index] != hash(tuple(source.answers(row))):
                raise DataError(
                    f"{row.where} has another answer than the row with id {excerpt(id_)} in "
                    f"{self._first.path}. Judges and raters must have seen the same answers. To "
                    "join by id all the same, give --column prediction=."
                )
            yield index, graded
        shown = f"such as {', '.join(map(excerpt, unmatched[:3]))}"
        if len(unmatched) == len(seen):
            raise DataError(f"No id of {source.path}, {shown}, is in {self._first.path}.")
        numbered = all(id_ == str(number) for number, id_ in enumerate(self._ids[:size], 1))
        if numbered and unmatched == ["0"] and str(size) not in seen and not has_answers:
            raise DataError(
                f"The ids of {source.path} count from 0, but the rows of {self._first.path} from "
                "1, so every label might land on its neighbour. Give both files the same ids, or "
                "delete the row with id 0 if they have them."
            )
        if unmatched and limit is None:
            count = counted(len(unmatched), "id")
            _log.warning(
                "%s has %s, %s, that %s lacks.", source.path, count, shown, self._first.path
            )

    def _take(self, source: ResultsFile, index: int, graded: GradedRow) -> None:
        row = graded.source
        for pick in (pick for pick in self._raters if pick.source is source):
            for owner, label, _ in labels_in(pick, row):
                self._labels.setdefault(owner, {})[index] = label
        for pick in (pick for pick in self._judges if pick.source is source):
            if pick in self._metrics:
                self._take_verdicts(pick, index, graded)
                continue
            beside = as_text(row.values.get(self._reasons[pick] or ""))
            for owner, grade, reason in labels_in(pick, row):
                grades = self._grades.get(owner) or self._grades.setdefault(owner, Grades())
                grades.cells[index] = None if row.error else grade
                if row.error:
                    grades.no_grade[index] = NoGrade.SYSTEM_FAILED
                if why := reason or beside:
                    grades.reasons[index] = why
        if column := source.fields.get("probability"):
            self._chances[index][""] = read_probability(row.get(column), row.where)

    def _take_verdicts(self, pick: LabelColumn, index: int, row: GradedRow) -> None:
        name, grades = self._metrics[pick], self._grades[pick]
        grades.add(index, row.verdicts.get(name) or Verdict(error="no grade"))
        for judge, verdict in row.others.items() if name == next(iter(row.verdicts), None) else ():
            owner = LabelColumn(pick.source, OTHER_JUDGES, judge, judge)
            self._grades.setdefault(owner, Grades(scale=grades.scale)).add(index, verdict)

    def labelled_rows(self) -> LabelledRows:
        size, extra = len(self._ids), len(self._ids) - len(self._groups)
        chances = np.full(size, np.nan) if self._chances else None
        for index, draws in self._chances.items():
            assert chances is not None
            # Each sheet is a sample of its own. Adding their weights averages their estimates.
            known = [chance for draw, chance in draws.items() if draw] or list(draws.values())
            chances[index] = known[0] if len(known) == 1 else 1 / sum(1 / c for c in known)
        rows = RowFacts(
            size,
            group_codes([*self._groups, *[None] * extra]),
            chances,
            {column: [*names, *["(blank)"] * extra] for column, names in self._slices.items()},
            np.array([*self._lengths, *[np.nan] * extra], float) if self._lengths else None,
            self._describe,
        )
        # A judge may be one of the raters in a long table, or in an object of labels.
        judged = {(pick.source, pick.column, pick.key) for pick in self._grades}
        labels = {
            pick: cells
            for pick, cells in self._across_rounds().items()
            if (pick.source, pick.column, pick.key) not in judged
        }
        return LabelledRows(rows, _by_name(labels), _by_name(self._grades))

    def _across_rounds(self) -> dict[LabelColumn, Labels]:
        """Copies of one sheet are different raters. A sheet from another draw continues theirs."""
        copies, firsts = Counter[tuple[str, str]](), dict[tuple[str, int], LabelColumn]()
        merged: dict[LabelColumn, Labels] = {}
        for pick, labels in self._labels.items():
            first = pick
            if draw := self._draws.get(pick.source):
                copies[pick.name, draw] += 1
                first = firsts.setdefault((pick.name, copies[pick.name, draw]), pick)
            filled = labels.items() if first is not pick else ()
            merged.setdefault(first, labels).update(
                {row: cell for row, cell in filled if read_label(cell) is not None}
            )
        return merged

    def _describe(self, rows: Sequence[int]) -> dict[int, dict[str, str]]:
        found = {row: {"Id": self._ids[row]} for row in rows}
        if self._first.fields.keys() - {"id", "group"}:
            for index, row in enumerate(self._first.rows(max(rows, default=-1) + 1)):
                if index in found:
                    found[index] |= headed(self._first.texts(row.source))
        return found


def labels_in(pick: LabelColumn, row: Row) -> Iterator[tuple[LabelColumn, object, str | None]]:
    for key, label, reason in parts_of(row.get(pick.column)):
        if key == pick.key:
            yield pick, label, reason
        elif key is not None and pick.key is None:
            name = f"{pick.name}{key}" if key.startswith("#") else key
            yield pick._replace(name=name, key=key), label, reason


def _by_name(found: Mapping[LabelColumn, T]) -> dict[str, T]:
    """A column of objects gives way to its keys. Names that clash take their column's or file's."""
    opened = {(pick.source, pick.column) for pick in found if pick.key is not None}
    picks = [p for p in found if p.key is not None or (p.source, p.column) not in opened]
    counts = Counter(pick.name for pick in picks)
    for detail in range(3):
        named = {p.name if counts[p.name] == 1 else _longer_names(p)[detail]: p for p in picks}
        if len(named) == len(picks):
            break
    return {name: found[pick] for name, pick in named.items()}


def _longer_names(pick: LabelColumn) -> tuple[str, str, str]:
    path, within = pick.source.path, f"{pick.column}.{pick.name}"
    return within if pick.key else path.stem, f"{path.stem}.{pick.name}", f"{path}.{within}"


def _repeated(source: LabelFile, id_: str) -> DataError:
    return DataError(
        f"{source.path} has the id {excerpt(id_)} more than once, so it cannot be joined. If it "
        "has a row for each label, say whose with --column rater=NAME."
    )
