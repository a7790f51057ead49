"""A table that the page can search, filter, sort and chart. It may grow while it is read."""

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from judgekit.core.types import Json
from judgekit.review_page.search import SearchTerm, search_terms
from judgekit.stats.intervals import Codes, Floats
from judgekit.stats.resampling import Mask

PAGE_SIZE = 100
_CELL_LENGTH = 400
_MOST_OPTIONS, _MOST_BARS, _BINS = 50, 8, 5
_SAMPLE = 2000
_DIGITS = re.compile("[0-9]+")
_WITH_COMMAS = re.compile(r"[-+]?\d{1,3}(,\d{3})+(\.\d*)?")
Operator = Literal["is", "within", "has", "min", "max", "below", "above"]
_CHOICES = ("is", "within")
"""Several such filters on one column mean any of them."""
Search = Callable[[SearchTerm], Mask]
"""Finds the rows that hold a term anywhere."""


class View(BaseModel):
    """What the page asks for. A filter is a column's key, an operator and a value."""

    q: str = ""
    filters: Sequence[tuple[str, Operator, str]] = ()
    sort: str | None = None
    descending: bool = False
    page: int = Field(0, ge=0)
    columns: Sequence[str] = ()


class ChartBar(NamedTuple):
    label: str
    rows: int
    filter: tuple[str, str] | None
    """The operator and the value that a click on it adds."""


@dataclass
class Column:
    title: str
    cells: list[str] = field(default_factory=list)
    values: list[float] | None = None
    """The number behind each cell, if it is not the cell's own text."""
    shown: bool = False
    charted: bool = False
    is_searched: bool = False
    """Whether a search of the rows reads it, and so can narrow down a filter on its words."""
    _numbers: Floats = field(default_factory=lambda: np.zeros(0))
    _codes: Codes = field(default_factory=lambda: np.zeros(0, np.intp))
    _names: dict[str, int] = field(default_factory=dict)
    _ranks: Floats = field(default_factory=lambda: np.zeros(0))
    _sampled: tuple[int, bool] = (0, False)

    @property
    def numeric(self) -> bool:
        """Whether it holds mostly numbers, so that a stray "n/a" does not make them text."""
        if self.values is not None:
            return True
        sample = self.cells[:_SAMPLE]
        if self._sampled[0] != len(sample):
            filled = [cell for cell in sample if cell]
            self._sampled = len(sample), _mostly_numbers(filled) or _mostly_numbers(set(filled))
        return self._sampled[1]

    def numbers(self, size: int) -> Floats:
        start = len(self._numbers)
        new = self.values[start:size] if self.values else map(_number, self.cells[start:size])
        self._numbers = np.append(self._numbers, np.fromiter(new, np.float64))
        return self._numbers[:size]

    def codes(self, size: int) -> Codes:
        """Numbers the distinct cells in order of appearance."""
        names, new = self._names, self.cells[len(self._codes) : size]
        found = np.fromiter((names.setdefault(cell, len(names)) for cell in new), np.intp)
        self._codes = np.append(self._codes, found)
        return self._codes[:size]

    def sort_keys(self, size: int) -> Floats:
        """A number for each row that puts them in their natural order; NaN for a blank."""
        if self.numeric:
            return self.numbers(size)
        codes = self.codes(size)
        if len(self._ranks) != len(self._names):
            keys = list(map(_natural, self._names))
            self._ranks = np.empty(len(keys))
            self._ranks[sorted(range(len(keys)), key=keys.__getitem__)] = np.arange(len(keys))
            if "" in self._names:
                self._ranks[self._names[""]] = math.nan
        return self._ranks[codes]

    def options(self, size: int, most: int = _MOST_OPTIONS) -> list[str] | None:
        """Its distinct cells in order, if they are few and short."""
        first = set(self.cells[:_SAMPLE])
        if len(first) > most or any(len(cell) > 60 for cell in first):
            return None
        places = np.unique(self.codes(size), return_index=True)[1]
        if len(places) > most:
            return None
        return [self.cells[row] for row in self.ordered(places, size).tolist()]

    def ordered(self, rows: Codes, size: int, *, descending: bool = False) -> Codes:
        """The rows in its order. Blanks, and words among numbers, come last whichever way."""
        keys = self.sort_keys(size)[rows]
        return rows[np.argsort(-keys if descending else keys, kind="stable")]

    def having(self, words: str, search: Search, size: int) -> Mask:
        """Which of its cells hold all of the words."""
        found = np.ones(size, bool)
        for term in search_terms(words):
            if self.is_searched:
                found &= search(term)
            found = term.found_in(self.cells, found)
        return found

    def passing(self, operator: str, wanted: str, size: int) -> Mask:
        """Which rows pass a filter. `within` takes `LOW..HIGH`, and either end may be blank."""
        if operator == "is":
            found = self._equal_to(wanted, size)
            if self.numeric and self.values is None:
                found |= self.numbers(size) == _number(wanted)
            return found
        if operator == "within":
            low, _, high = wanted.partition("..")
            found = ~np.isnan(self.numbers(size))
            if low:
                found &= self.passing("min", low, size)
            if high:
                found &= self.passing("below", high, size)
            return found
        numbers = self.numbers(size)
        least, most = self._worth(wanted, size)
        if operator == "min":
            return numbers >= least
        if operator == "below":
            return numbers < least
        return numbers <= most if operator == "max" else numbers > most

    def _equal_to(self, text: str, size: int) -> Mask:
        codes = self.codes(size)
        return np.asarray(codes == self._names.get(text, -1))

    def _worth(self, text: str, size: int) -> tuple[float, float]:
        """The least and the most that a filter's value stands for. It may be a grade's name."""
        if self.values is not None:
            behind = self.numbers(size)[self._equal_to(text, size)]
            if len(behind):
                return float(behind.min()), float(behind.max())
        return _number(text), _number(text)

    def bars(self, rows: Mask) -> Iterator[ChartBar]:
        """How some rows are spread over its values."""
        size = len(rows)
        options = self.options(size, _MOST_BARS)
        if self.numeric and not options and not np.isnan(self.numbers(size)).all():
            yield from self._ranges(rows)
            return
        found = np.bincount(self.codes(size)[rows], minlength=len(self._names))
        counts = dict(zip(self._names, found.tolist(), strict=True))
        names = options or sorted(counts, key=lambda name: -counts[name])
        for name in names[:_MOST_BARS]:
            yield ChartBar(name or "(blank)", counts[name], ("is", name))
        if rest := names[_MOST_BARS:]:
            yield ChartBar(f"{len(rest):,} others", sum(counts[name] for name in rest), None)

    def _ranges(self, rows: Mask) -> Iterator[ChartBar]:
        every = self.numbers(len(rows))
        low, high = float(np.nanmin(every)), float(np.nanmax(every))
        if 0 <= low <= high <= 1:
            low, high = 0, 1
        ends = [f"{low + (high - low) * step / _BINS:.4g}" for step in range(_BINS + 1)]
        # The outer ends are rounded, so they are left open.
        limits = ["", *ends[1:-1], ""]
        for (start, end), between in zip(pairwise(ends), pairwise(limits), strict=True):
            wanted = "..".join(between)
            inside = rows & self.passing("within", wanted, len(rows))
            yield ChartBar(f"{start} to {end}", int(inside.sum()), ("within", wanted))


def _number(text: str) -> float:
    """NaN for a text that is no finite number.

    >>> _number("1,000"), _number("-2.5"), _number("n/a"), _number("1,5")
    (1000.0, -2.5, nan, nan)
    """
    if "," in text and _WITH_COMMAS.fullmatch(text.strip()):
        text = text.replace(",", "")
    try:
        number = float(text)
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan


def _mostly_numbers(cells: Collection[str]) -> bool:
    numbers = sum(not math.isnan(_number(cell)) for cell in cells)
    return numbers > 0 and 2 * numbers >= len(cells)


def _natural(text: str) -> str:
    """A key that sorts u9 before u10, and é beside e."""
    plain = unicodedata.normalize("NFKD", text).casefold()
    return _DIGITS.sub(lambda digits: digits[0].zfill(24), plain)


def query(
    columns: Mapping[str, Column], search: Search, order: Codes, view: View
) -> tuple[Codes, Json]:
    """The rows of a view, and what the page draws of them. `order` holds every row."""
    size = len(order)
    required, choices = _filtered(columns, search, size, view)
    rows = order[np.all([required, *choices.values()], axis=0)[order]]
    chosen = columns.keys() & set(view.columns)
    if not chosen:
        chosen = {key for key, column in columns.items() if column.shown}
    if view.sort and view.sort in columns:
        rows = columns[view.sort].ordered(rows, size, descending=view.descending)
        chosen.add(view.sort)
    shown = [column for key, column in columns.items() if key in chosen]
    charts = []
    for key, column in columns.items():
        if column.charted:
            # A chart ignores its own choices, so that a second bar can be added to the first.
            others = [mask for name, mask in choices.items() if name != key]
            charts.append(_chart(key, column, np.all([required, *others], axis=0)))
    return rows, {
        "total": size,
        "matched": len(rows),
        "columns": [
            {
                "key": key,
                "title": column.title,
                "shown": key in chosen,
                "numeric": column.numeric,
                "options": column.options(size, 12 if column.numeric else _MOST_OPTIONS),
            }
            for key, column in columns.items()
        ],
        "rows": [
            {"index": row, "cells": [_clipped(column.cells[row]) for column in shown]}
            for row in rows[view.page * PAGE_SIZE :][:PAGE_SIZE].tolist()
        ],
        "charts": charts,
    }


def _filtered(
    columns: Mapping[str, Column], search: Search, size: int, view: View
) -> tuple[Mask, dict[str, Mask]]:
    """The rows that pass the search and the limits, and by column those with a chosen value."""
    required = np.ones(size, bool)
    choices: dict[str, Mask] = {}
    for term in search_terms(view.q):
        required &= search(term)
    for key, operator, wanted in view.filters:
        if key not in columns:
            required[:] = False
        elif operator == "has":
            required &= columns[key].having(wanted, search, size)
        elif operator in _CHOICES:
            choices.setdefault(key, np.zeros(size, bool))
            choices[key] |= columns[key].passing(operator, wanted, size)
        else:
            required &= columns[key].passing(operator, wanted, size)
    return required, choices


def _clipped(text: str) -> str:
    return text if len(text) <= _CELL_LENGTH else f"{text[:_CELL_LENGTH]}…"


def _chart(key: str, column: Column, rows: Mask) -> Json:
    bars = list(column.bars(rows))
    longest = max((bar.rows for bar in bars), default=0) or 1
    return {
        "title": column.title,
        "bars": [
            {
                "label": bar.label,
                "count": bar.rows,
                "length": bar.rows / longest,
                "filter": bar.filter and [key, *bar.filter],
            }
            for bar in bars
        ],
    }
