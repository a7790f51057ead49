"""One system's rows, which may lie in several tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judgekit.core.errors import DataError, excerpt
from judgekit.core.types import Figure, Interval
from judgekit.reports import listed
from judgekit.results.grades import JUDGE_FAILED, GradeColumn, Graders
from judgekit.results.groups import groups_of
from judgekit.results.identity import Keys, RowKeys
from judgekit.results.labels import error_marks
from judgekit.results.pairing import ENOUGH, RowPairing, ids_agree, pair_rows
from judgekit.results.rows import Metric, graded_alike, how_graders_differ
from judgekit.results.table import GradeTable
from judgekit.stats.intervals import Codes

_ENOUGH_TO_SHOW_A_SCALE = 10
_OTHER_UNITS = 8


class System:
    """`parts` are its tables, each with the rows that are this system's."""

    def __init__(self, name: str, parts: Sequence[tuple[GradeTable, Codes]]) -> None:
        self.name, self.parts = name, parts
        self.metrics: dict[str, Metric] = {
            metric: grades.metric for table, _ in parts for metric, grades in table.grades.items()
        }

    @classmethod
    def of(cls, table: GradeTable) -> "System":
        """The system that gave all of a table's answers."""
        return cls(table.name, [(table, np.arange(table.size))])

    @cached_property
    def keys(self) -> RowKeys:
        return RowKeys.gather([(table.keys, rows) for table, rows in self.parts])

    @cached_property
    def groups(self) -> Codes:
        return groups_of(self.keys)

    def gather(self, column: Callable[[GradeTable], NDArray[Any]]) -> NDArray[Any]:
        """Its own rows of a column that each of its tables has."""
        return np.concatenate([column(table)[rows] for table, rows in self.parts])

    def slices(self, place: int) -> list[str]:
        """Each row's slice in one of the columns that the tables are sliced by."""
        found = []
        for table, rows in self.parts:
            names = list(table.slices.values())[place]
            found += [names[row] for row in rows.tolist()]
        return found

    def column(self, metric: str, bounds: Interval) -> GradeColumn:
        """Its grades on a metric. A table that lacks the metric has no grade for its rows."""
        columns = []
        for table, rows in self.parts:
            if metric in table.grades:
                columns.append(table.column(metric).take(rows))
            else:
                status = np.full(len(rows), JUDGE_FAILED, np.int8)
                columns.append(GradeColumn(np.full(len(rows), np.nan), status, bounds))
        return GradeColumn(
            np.concatenate([each.values for each in columns]),
            np.concatenate([each.status for each in columns]),
            bounds,
            columns[0].strata if len(columns) == 1 else None,
        )

    def mean(self, metric: str, bounds: Interval) -> Figure:
        return self.column(metric, bounds).mean(self.groups)

    def graders(self, metric: str) -> Graders:
        found = Graders(set(), set())
        for table, rows in self.parts:
            if metric not in table.grades:
                continue
            names = {table.systems[row] for row in rows.tolist()} if table.systems else {None}
            for name in names:
                judges, rubrics = table.grades[metric].graders[name]
                found.judges.update(judges)
                found.rubrics.update(rubrics)
        return found


def split_by_system(tables: Sequence[GradeTable], names: Sequence[str | None]) -> list[System]:
    """The systems in some tables. A table with no name of its own goes by its column of them."""
    parts: dict[str, list[tuple[GradeTable, Codes]]] = {}
    for table, name in zip(tables, names, strict=True):
        rows: dict[str, list[int]] = {}
        for row in range(table.size):
            system = name or table.systems[row]
            if system is None:
                raise DataError(
                    f"{table.where(row)} names no system. Fill it in, or leave the row out."
                )
            rows.setdefault(system, []).append(row)
        for system, own in rows.items():
            parts.setdefault(system, []).append((table, np.array(own)))
    return [System(name, own) for name, own in parts.items()]


def pair_systems(systems: Sequence[System], within: Sequence[Keys] | None = None) -> RowPairing:
    """Lines up the systems' rows."""
    in_order = all(table.file.in_order for system in systems for table, _ in system.parts)
    return pair_rows([system.keys for system in systems], in_order=in_order, within=within)


def why_unpaired(systems: Sequence[System], pairing: RowPairing) -> str | None:
    """Why the systems' rows are not answers to the same questions; None if enough of them are."""
    if pairing.shared >= ENOUGH:
        return None
    sides = [system.keys for system in systems]
    names = listed([system.name for system in systems])
    found = f"Only {pairing.shared:.0%} of the rows" if pairing.shared else "None of the rows"
    has_ids, has_questions = (all(name in side for side in sides) for name in ("id", "question"))
    if has_ids and not has_questions and not ids_agree(sides):
        why = (
            "Under the same ids, most of their references or inputs differ. If they are the same "
            "rows all the same, set that column aside, as with --column reference=."
        )
    elif has_ids and not ids_agree(sides):
        why = (
            "Their ids stand for different questions. If only the wording changed, pair by id "
            "alone with --column question=."
        )
    elif has_ids:
        firsts = [excerpt(table.ids[rows[0]], 30) for s in systems[:2] for table, rows in s.parts]
        why = (
            f"They have other ids, such as {firsts[0]} and {firsts[-1]}. Choose the column that "
            "they share with --column id=NAME."
        )
    elif has_questions:
        why = "They answer different questions. Give every system the same ones."
    else:
        why = (
            "Row numbers are not ids. Give each row an id or its question, or name their column "
            "with --column id=NAME or --column question=NAME."
        )
    return f"{found} of {names} can be paired, so they cannot be compared. {why}"


def common_bounds(graded: Sequence[tuple[System, str]]) -> Interval:
    """The one scale of some systems, each given with its metric. Refuses unlike scales."""
    scales, ranges = {}, {}
    for system, metric in graded:
        for table, _ in system.parts:
            if metric not in table.grades:
                continue
            if scale := table.grades[metric].scale:
                scales[f"{system.name} by {metric}"] = scale
            else:
                ranges[table.name] = table.column(metric)
    if len({scale.meaning for scale in scales.values()}) > 1:
        found = "; ".join(f"{name}: {scale}" for name, scale in scales.items())
        raise DataError(
            f"The grades are on different scales ({found}), so they cannot be compared. Grade all "
            "of them with one rubric."
        )
    if not scales:
        _refuse_other_units(ranges)
        ends = [end for column in ranges.values() for end in column.bounds]
        return min(ends), max(ends)
    owner, scale = next(iter(scales.items()))
    for name, column in ranges.items():
        if error_marks(column.values[~np.isnan(column.values)].tolist(), scale):
            raise DataError(
                f"{name} has values outside the scale of {owner} ({scale}), so the two cannot be "
                "compared."
            )
    return scale.low, scale.high


def _refuse_other_units(columns: Mapping[str, GradeColumn]) -> None:
    """Recorded grades do not say their scale, but pass or fail is plainly not one of 0 to 100."""
    tops = {}
    for name, column in columns.items():
        known = column.values[~np.isnan(column.values)]
        if len(known) >= _ENOUGH_TO_SHOW_A_SCALE and np.ptp(known):
            tops[name] = float(known.max())
    if len(tops) < 2:
        return
    low, high = min(tops, key=tops.__getitem__), max(tops, key=tops.__getitem__)
    if 0 < tops[low] <= 1 < tops[high] / 2 or 0 < _OTHER_UNITS * tops[low] <= tops[high]:
        raise DataError(
            f"The grades of {low} go up to {tops[low]:g}, and those of {high} to {tops[high]:g}, "
            "so they seem to be on different scales. Put both on one scale, as with --map 100=1."
        )


def changes_in_grading(old: Graders, new: Graders) -> Iterator[str]:
    """The ways in which two systems were graded differently, as far as both of them say."""
    for noun, was, now in (("rubric", old.rubrics, new.rubrics), ("judge", old.judges, new.judges)):
        if was and now and not graded_alike(was, now):
            yield f"the {noun} changed {how_graders_differ(was, now)}"
