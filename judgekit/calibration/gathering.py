"""Reading labels and grades from one or more files, joined row by row."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from judgekit.calibration.columns import Pick
from judgekit.calibration.keys import KEY_COLUMN, Key, RowNames
from judgekit.calibration.layouts import REASON_NAMES, named_like, parts_of
from judgekit.calibration.sources import ANSWERS, OTHER_JUDGES, Source, other_verdicts
from judgekit.calibration.study import Grades, Labels, Rows
from judgekit.calibration.typed import plain_id, read_label, read_probability
from judgekit.datasets import Row, as_text
from judgekit.errors import DataError, excerpt
from judgekit.reports import counted
from judgekit.scoring.casefiles import group_name
from judgekit.scoring.resultfiles import read_details
from judgekit.stats.intervals import group_codes
from judgekit.types import Verdict

T = TypeVar("T")
_log = logging.getLogger("judgekit")


class Gathered(NamedTuple):
    rows: Rows
    raters: dict[str, Labels]
    judges: dict[str, Grades]
    groups: Sequence[str | None]
    """One for each row of the first file. Any later rows come from the other files."""


def gather(
    sources: Sequence[Source],
    raters: Sequence[Pick],
    judges: Sequence[Pick],
    by: Sequence[str],
    limit: int | None,
) -> Gathered:
    """The first file sets the rows. A sheet joins it by its keys, and any other file by id."""
    reader = _Reader(sources[0], raters, judges, by)
    reader.read_first(limit, joined=len(sources) > 1)
    for source in sources[1:]:
        for index, row in (reader.by_key if source.is_sheet else reader.by_id)(source, limit):
            reader.take(source, index, row)
    return reader.gathered()


class _Reader:
    def __init__(
        self, first: Source, raters: Sequence[Pick], judges: Sequence[Pick], by: Sequence[str]
    ) -> None:
        self._first, self._raters, self._judges = first, raters, judges
        self._labels: dict[Pick, Labels] = {pick: {} for pick in raters}
        self._grades: dict[Pick, Grades] = {
            pick: Grades(scale=pick.source.scale if pick.is_verdict else None) for pick in judges
        }
        self._reasons = {
            pick: named_like(pick.source.table.columns, [pick.column + n for n in REASON_NAMES])
            for pick in judges
        }
        self._slices = {first.table.column(name, "--by"): list[str]() for name in by}
        self._ids: list[str] = []
        self._groups: list[str | None] = []
        self._lengths: list[int] = []
        self._answers: list[int] = []
        self._names: dict[str, int] = {}
        self._draws: dict[Source, str] = {}
        self._chances: dict[int, dict[str, float]] = defaultdict(dict)

    def read_first(self, limit: int | None, *, joined: bool) -> None:
        source, names = self._first, RowNames()
        for index, (id_, row) in enumerate(source.rows(limit)):
            self._ids.append(id_)
            group = source.text(row, "group")
            if source.details and "group" not in source.chosen:
                group = read_details(row.values, row.where).get("group") or group
            self._groups.append(group_name(group))
            answer, a, b = (len(source.text(row, field)) for field in ANSWERS)
            self._lengths.append(a - b if "answer_a" in source.fields else answer)
            for column, values in self._slices.items():
                values.append(group_name(row.values.get(column)) or "(blank)")
            if joined:
                self._answers.append(hash(tuple(source.answers(row))))
                self._names[names.name(id_, source.answers(row))] = index
            self.take(source, index, row)

    def by_key(self, sheet: Source, limit: int | None) -> Iterator[tuple[int, Row]]:
        seen = set[str]()
        for row in sheet.table:
            key = Key.parse(row.values.get(KEY_COLUMN), row.where)
            if key.row in seen:
                raise DataError(
                    f"{row.where} repeats an earlier row. Give each rater a column of their own, "
                    "or a copy of the sheet."
                )
            seen.add(key.row)
            self._draws[sheet] = key.draw
            if key.row in self._names:
                self._chances[self._names[key.row]][key.draw] = key.chance
                yield self._names[key.row], row
            elif limit is None:
                raise DataError(
                    f"{row.where} is not among the answers in {self._first.path}. Name the results "
                    f"file that the sheet was made from: judgekit calibrate RESULTS {sheet.path}"
                )

    def by_id(self, source: Source, limit: int | None) -> Iterator[tuple[int, Row]]:
        places = {plain_id(id_): index for index, id_ in enumerate(self._ids)}
        if "id" not in source.fields:
            raise DataError(f"{source.path} has no id to join it by. Give --column id=NAME.")
        if len(places) < len(self._ids):
            raise _repeated(self._first, Counter(map(plain_id, self._ids)).most_common(1)[0][0])
        has_answers = all(set(ANSWERS) & s.fields.keys() for s in (source, self._first))
        seen, strangers, size = set[str](), list[str](), len(self._answers)
        for typed_id, row in source.rows():
            if (id_ := plain_id(typed_id)) in seen:
                raise _repeated(source, id_)
            seen.add(id_)
            index = places.get(id_, len(self._ids))
            if index >= size:
                strangers.append(id_)
                if limit is not None:
                    continue
                self._ids += [] if id_ in places else [id_]
            elif has_answers and self._answers[index] != hash(tuple(source.answers(row))):
                raise DataError(
                    f"{row.where} has another answer than the row with id {excerpt(id_)} in "
                    f"{self._first.path}. Judges and raters must have seen the same answers. To "
                    "join by id all the same, give --column prediction=."
                )
            yield index, row
        shown = f"such as {', '.join(map(excerpt, strangers[:3]))}"
        if len(strangers) == len(seen):
            raise DataError(f"No id of {source.path}, {shown}, is in {self._first.path}.")
        numbered = all(id_ == str(number) for number, id_ in enumerate(self._ids[:size], 1))
        if numbered and strangers == ["0"] and str(size) not in seen and not has_answers:
            raise DataError(
                f"The ids of {source.path} count from 0, but the rows of {self._first.path} from "
                "1, so every label might land on its neighbour. Give both files the same ids, or "
                "delete the row with id 0 if they have them."
            )
        if strangers and limit is None:
            count = counted(len(strangers), "id")
            _log.warning(
                "%s has %s, %s, that %s lacks.", source.path, count, shown, self._first.path
            )

    def take(self, source: Source, index: int, row: Row) -> None:
        for pick in (pick for pick in self._raters if pick.source is source):
            for owner, label, _ in _owned(pick, row):
                self._labels.setdefault(owner, {})[index] = label
        for pick in (pick for pick in self._judges if pick.source is source):
            if pick.is_verdict:
                self._take_verdicts(pick, index, row)
                continue
            beside = as_text(row.values.get(self._reasons[pick] or ""))
            for owner, grade, reason in _owned(pick, row):
                grades = self._grades.get(owner) or self._grades.setdefault(owner, Grades())
                grades.cells[index] = grade
                if why := reason or beside:
                    grades.reasons[index] = why
        if column := source.fields.get("probability"):
            self._chances[index][""] = read_probability(row.values.get(column), row.where)

    def _take_verdicts(self, pick: Pick, index: int, row: Row) -> None:
        source = pick.source
        self._grades[pick].add(index, source.verdict(row, read_details(row.values, row.where)))
        for name, verdict in other_verdicts(row).items():
            owner = Pick(source, OTHER_JUDGES, name, name)
            grades = self._grades.setdefault(owner, Grades(scale=source.scale))
            grades.add(index, Verdict.from_dict(verdict))

    def gathered(self) -> Gathered:
        size, extra = len(self._ids), len(self._ids) - len(self._groups)
        chances = np.full(size, np.nan) if self._chances else None
        for index, draws in self._chances.items():
            assert chances is not None
            # Each sheet is a sample of its own. Adding their weights averages their estimates.
            known = [chance for draw, chance in draws.items() if draw] or list(draws.values())
            chances[index] = known[0] if len(known) == 1 else 1 / sum(1 / c for c in known)
        has_answers = set(ANSWERS) & self._first.fields.keys()
        rows = Rows(
            size,
            group_codes([*self._groups, *[None] * extra]),
            chances,
            {column: [*names, *["(blank)"] * extra] for column, names in self._slices.items()},
            np.array([*self._lengths, *[np.nan] * extra], float) if has_answers else None,
            self._describe,
        )
        # A judge may be one of the raters in a long table, or in an object of labels.
        judged = {(pick.source, pick.column, pick.key) for pick in self._grades}
        labels = {
            pick: cells
            for pick, cells in self._across_rounds().items()
            if (pick.source, pick.column, pick.key) not in judged
        }
        return Gathered(rows, _by_name(labels), _by_name(self._grades), self._groups)

    def _across_rounds(self) -> dict[Pick, Labels]:
        """Copies of one sheet are different raters. A sheet from another draw continues theirs."""
        copies, firsts = Counter[tuple[str, str]](), dict[tuple[str, int], Pick]()
        merged: dict[Pick, Labels] = {}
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
            for index, (_, row) in enumerate(self._first.rows(max(rows, default=-1) + 1)):
                if index in found:
                    found[index] |= self._first.texts(row)
        return found


def _owned(pick: Pick, row: Row) -> Iterator[tuple[Pick, object, str | None]]:
    for key, label, reason in parts_of(row.values.get(pick.column)):
        if key == pick.key:
            yield pick, label, reason
        elif key is not None and pick.key is None:
            name = f"{pick.name}{key}" if key.startswith("#") else key
            yield pick._replace(name=name, key=key), label, reason


def _by_name(found: Mapping[Pick, T]) -> dict[str, T]:
    """A column of objects gives way to its keys. Names that clash take their column's or file's."""
    opened = {(pick.source, pick.column) for pick in found if pick.key is not None}
    picks = [p for p in found if p.key is not None or (p.source, p.column) not in opened]
    counts = Counter(pick.name for pick in picks)
    for detail in range(3):
        named = {p.name if counts[p.name] == 1 else _longer_names(p)[detail]: p for p in picks}
        if len(named) == len(picks):
            break
    return {name: found[pick] for name, pick in named.items()}


def _longer_names(pick: Pick) -> tuple[str, str, str]:
    path, within = pick.source.path, f"{pick.column}.{pick.name}"
    return within if pick.key else path.stem, f"{path.stem}.{pick.name}", f"{path}.{within}"


def _repeated(source: Source, id_: str) -> DataError:
    return DataError(
        f"{source.path} has the id {excerpt(id_)} more than once, so it cannot be joined. If it "
        "has a row for each label, say whose with --column rater=NAME."
    )
