"""A file of cases: checked from end to end, and then streamed."""

import logging
from array import array
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from judgekit.datasets import Row, Table, as_text, map_columns
from judgekit.errors import DataError
from judgekit.rubrics import Rubric
from judgekit.scoring.cases import CaseMaker, fields_of
from judgekit.scoring.grading import Grading
from judgekit.types import Case

_log = logging.getLogger("judgekit")


class CaseRow(NamedTuple):
    row: Row
    case: Case
    group: str | None


class CaseFile:
    """`chosen` maps a field to the column that the user named for it."""

    def __init__(
        self, table: Table, rubric: Rubric, chosen: Mapping[str, str], limit: int | None = None
    ) -> None:
        self.table, self._limit = table, limit
        wanted = fields_of(rubric)
        self.fields = map_columns(table, wanted, chosen)
        for field in rubric.requires:
            if field in wanted and field not in self.fields and table.columns:
                raise DataError(
                    f"{table.path} has no {field!r} column, which the rubric {rubric.name!r} "
                    f"needs. Its columns are {', '.join(table.columns)}. "
                    f"Choose one with --column {field}=NAME."
                )
        self._maker = CaseMaker(rubric, Path(table.path).parent, flat=table.flat)

    def check(self, *gradings: Grading) -> int:
        """Read every row as it will be graded, and return how many there are."""
        ids = array("q")
        for row, case, _ in self._rows(checked=True):
            for grading in gradings:
                grading.check(case, row.where)
            ids.append(hash(case.id))
        if not ids:
            raise DataError(f"{self.table.path} has no rows.")
        if repeats := len(ids) - len(np.unique(ids)):
            _log.warning(
                "%s repeats an id %s times, so its results cannot be joined by id. If the column "
                "names groups, say --column group=%s; the rows are then numbered.",
                *(self.table.path, f"{repeats:,}", self.fields.get("id")),
            )
        return len(ids)

    def __iter__(self) -> Iterator[CaseRow]:
        return self._rows(checked=False)

    def _rows(self, *, checked: bool) -> Iterator[CaseRow]:
        make = self._maker.check if checked else self._maker.make
        for number, row in enumerate(islice(self.table, self._limit), 1):
            values = {field: row.values.get(column) for field, column in self.fields.items()}
            yield CaseRow(row, make(values, number, row.where), group_name(values.get("group")))


def group_name(value: object) -> str | None:
    return (as_text(value) or "").strip() or None
