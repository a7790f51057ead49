"""Names for rows that stay the same in every file, so that labels and links can find them."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from judgekit.core.types import CASE_FIELDS, digest
from judgekit.results.identity import normalised
from judgekit.results.migrations import first_row_names
from judgekit.results.reader import ResultsFile
from judgekit.results.rows import GradedRow
from judgekit.stats.resampling import Mask

_LONGEST = 20_000
"""A workbook cuts a longer text, which must not make it another row."""


class RowNames:
    """A name stands for all that a rater sees of a row, and not for its id or its place.

    Rows that look the same are numbered in their order.
    """

    def __init__(self, file: ResultsFile) -> None:
        self.file = file
        self._fields = {f: column for f, column in file.fields.items() if f in CASE_FIELDS}
        self._own_inputs = {f: file.fields[f] for f in file.own_inputs if f in file.fields}
        self._seen: Counter[str] = Counter()
        self._places: dict[str, int] = {}
        self.names: list[str] = []

    @classmethod
    def of(cls, file: ResultsFile, limit: int | None = None) -> "RowNames":
        names = cls(file)
        for row in file.rows(limit):
            names.add(row)
        return names

    def add(self, row: GradedRow) -> None:
        texts = _texts(row, self._fields)
        if not texts:  # Then a label can only have been given by the id.
            texts = {"id": row.id}
        name = self._name(texts)
        if own := _texts(row, self._own_inputs):
            # Its labels from before the rubric read these columns still hold.
            self._places[name] = len(self.names)
            name = self._name(texts | own)
        self._places[name] = len(self.names)
        self.names.append(name)

    def _name(self, texts: dict[str, str]) -> str:
        first = digest(texts)[:12]
        self._seen[first] += 1
        return first if self._seen[first] == 1 else digest(first, self._seen[first])[:12]

    def place(self, name: str) -> int | None:
        """The number of the row with that name, if there is one."""
        return self._places.get(name)

    def mask(self, names: Iterable[str]) -> Mask:
        """Which rows have one of those names."""
        mask = np.zeros(len(self.names), bool)
        mask[[self._places[name] for name in names if name in self._places]] = True
        return mask

    def place_by_any_name(self, name: str) -> int | None:
        """The same, for a name that an earlier release may have given. All rows must be added."""
        return self._places[name] if name in self._places else self.first_names.get(name)

    @cached_property
    def first_names(self) -> dict[str, int]:
        """The rows' numbers by the names that releases up to 4ab48ce gave them."""
        file = self.file
        rows = ((row.id, file.answers(row.source)) for row in file.rows(len(self.names)))
        return {name: index for index, name in enumerate(first_row_names(rows))}


def _texts(row: GradedRow, columns: dict[str, str]) -> dict[str, str]:
    texts = {}
    for field, column in columns.items():
        if text := normalised(row.source.get(column)):
            texts[field] = text[:_LONGEST]
    return texts
