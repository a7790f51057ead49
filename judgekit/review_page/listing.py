"""A table that the page can search, filter, sort and chart. It may grow while it is read."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from judgekit.core.types import Json
from judgekit.stats.intervals import Codes, Floats

PAGE_SIZE = 100
_CELL_LENGTH = 400
_MOST_OPTIONS, _MOST_BARS, _BINS = 50, 8, 5
_SAMPLE = 2000
_FIRST_UNSPACED_SCRIPT = "\u0e00"


class View(NamedTuple):
    """What the page asks for. A filter is a column's key, an operator and a value."""

    q: str = ""
    filters: Sequence[Sequence[str]] = ()
    sort: str | None = None
    descending: bool = False
    page: int = 0
    columns: Sequence[str] = ()


def matcher(query: str) -> Callable[[Sequence[str], Codes], Codes]:
    """Finds which of some rows hold every word, in texts that are in lower case.

    A word matches from its start, so "correct" does not find "incorrect". Scripts that are written
    without spaces have no such start. `rows.js` has the same rule.
    """
    terms = [term.strip('"').lower() for term in re.findall(r'"[^"]+"|[^\s"]+', query)]
    # With the word first, the search skips ahead to it, which is many times quicker.
    patterns = [
        re.compile(
            re.escape(term)
            + rf"(?<![^\W_]{re.escape(term)})"
            * (term[0].isalnum() and term < _FIRST_UNSPACED_SCRIPT)
        )
        for term in terms
    ]

    def among(texts: Sequence[str], rows: Codes) -> Codes:
        found = rows.tolist()
        for search in (pattern.search for pattern in patterns):
            found = [row for row in found if search(texts[row])]
        return np.array(found, np.intp)

    return among


@dataclass
class Column:
    title: str
    cells: list[str] = field(default_factory=list)
    values: list[float] | None = None
    """The number behind each cell, if it is not the cell's own text."""
    shown: bool = False
    charted: bool = False
    fetch: Callable[[int], str] | None = None
    """Makes a cell that is too large to keep for every row, when it is first needed."""
    _numbers: Floats = field(default_factory=lambda: np.zeros(0))
    _codes: Codes = field(default_factory=lambda: np.zeros(0, np.intp))
    _names: dict[str, int] = field(default_factory=dict)

    def cell(self, row: int) -> str:
        return self.fetch(row) if self.fetch else self.cells[row]

    def texts(self, size: int) -> list[str]:
        if self.fetch:
            self.cells += map(self.fetch, range(len(self.cells), size))
        return self.cells

    @property
    def numeric(self) -> bool:
        filled = {cell for cell in self.cells[:_SAMPLE] if cell}
        return self.values is not None or (bool(filled) and not any(map(_is_text, filled)))

    def numbers(self, size: int) -> Floats:
        start = len(self._numbers)
        new = self.values[start:size] if self.values else map(_number, self.cells[start:size])
        self._numbers = np.append(self._numbers, np.fromiter(new, np.float64))
        return self._numbers[:size]

    def codes(self, size: int) -> Codes:
        """Numbers the distinct cells in order of appearance."""
        names, new = self._names, self.texts(size)[len(self._codes) : size]
        found = np.fromiter((names.setdefault(cell, len(names)) for cell in new), np.intp)
        self._codes = np.append(self._codes, found)
        return self._codes[:size]

    def options(self, size: int, most: int = _MOST_OPTIONS) -> list[str] | None:
        """Its distinct cells in order, if they are few and short."""
        first = set(self.cells[:_SAMPLE])
        if self.fetch or len(first) > most or any(len(cell) > 60 for cell in first):
            return None
        places = np.unique(self.codes(size), return_index=True)[1]
        if len(places) > most:
            return None
        return [self.cells[row] for row in self.ordered(places, size).tolist()]

    def ordered(self, rows: Codes, size: int, *, descending: bool = False) -> Codes:
        """Blanks come last, whichever way."""
        if self.numeric:
            return rows[
                np.argsort(self.numbers(size)[rows] * (-1 if descending else 1), kind="stable")
            ]
        cells = self.texts(size)
        filled = [row for row in rows.tolist() if cells[row]]
        filled.sort(key=lambda row: cells[row][:80].lower(), reverse=descending)
        return np.array(filled + [row for row in rows.tolist() if not cells[row]], np.intp)

    def passing(self, operator: str, wanted: str, rows: Codes, size: int) -> Codes:
        cells = self.texts(size)
        if operator == "has":
            return matcher(wanted)([cell.lower() for cell in cells[:size]], rows)
        if operator == "is":
            return np.array([row for row in rows.tolist() if cells[row] == wanted], np.intp)
        compare = {"min": np.greater_equal, "max": np.less_equal, "below": np.less}[operator]
        return np.asarray(rows[compare(self.numbers(size)[rows], _number(wanted))])

    def bars(self, rows: Codes, size: int) -> Iterator[tuple[str, int, list[tuple[str, str]]]]:
        """Each bar's label, its count, and the filters that a click on it adds."""
        if self.numeric and not self.options(size, _MOST_BARS):
            every = self.numbers(size)
            low, high = float(np.nanmin(every)), float(np.nanmax(every))
            low, high = (0, 1) if 0 <= low <= high <= 1 else (low, high)
            ends = [f"{low + (high - low) * step / _BINS:.4g}" for step in range(_BINS + 1)]
            for start, end in pairwise(ends):
                limits = [("min", start)] * (start != ends[0]) + [("below", end)] * (
                    end != ends[-1]
                )
                inside = rows
                for limit in limits:
                    inside = self.passing(*limit, inside, size)
                yield f"{start} to {end}", len(inside), limits
            return
        counts = np.bincount(self.codes(size)[rows], minlength=len(self._names))
        names = self.options(size, _MOST_BARS) or sorted(
            self._names, key=lambda n: -counts[self._names[n]]
        )
        for name in names[:_MOST_BARS]:
            yield name or "(blank)", int(counts[self._names[name]]), [("is", name)]
        if rest := names[_MOST_BARS:]:
            yield f"{len(rest):,} others", sum(int(counts[self._names[name]]) for name in rest), []


def _number(text: str) -> float:
    try:
        return number if math.isfinite(number := float(text)) else math.nan
    except ValueError:
        return math.nan


def _is_text(text: str) -> bool:
    return math.isnan(_number(text))


def query(
    columns: Mapping[str, Column], searched: Sequence[str], order: Codes, view: View
) -> tuple[Codes, Json]:
    """The rows of a view, and what the page draws of them. `order` holds every row."""
    rows, size = order, len(order)
    for key, operator, wanted in view.filters:
        rows = columns[key].passing(operator, wanted, rows, size) if key in columns else rows[:0]
    rows = matcher(view.q)(searched, rows) if view.q.strip() else rows
    if view.sort and view.sort in columns:
        rows = columns[view.sort].ordered(rows, size, descending=view.descending)
    chosen = columns.keys() & set(view.columns) or {k for k, each in columns.items() if each.shown}
    chosen |= {view.sort} & columns.keys()  # type: ignore[arg-type]
    shown = [column for key, column in columns.items() if key in chosen]
    return rows, {
        "total": size,
        "matched": len(rows),
        "columns": [
            {"key": key, "title": each.title, "shown": key in chosen, "numeric": each.numeric}
            | {"options": each.options(size, 12 if each.numeric else _MOST_OPTIONS)}
            for key, each in columns.items()
        ],
        "rows": [
            {"index": row, "cells": [_clipped(column.cell(row)) for column in shown]}
            for row in rows[view.page * PAGE_SIZE :][:PAGE_SIZE].tolist()
        ],
        "charts": [_chart(key, each, rows, size) for key, each in columns.items() if each.charted],
    }


def _clipped(text: str) -> str:
    return text if len(text) <= _CELL_LENGTH else f"{text[:_CELL_LENGTH]}…"


def _chart(key: str, column: Column, rows: Codes, size: int) -> Json:
    bars = list(column.bars(rows, size))
    longest = max((count for _, count, _ in bars), default=0) or 1
    return {
        "title": column.title,
        "bars": [
            {"label": label, "count": count, "length": count / longest}
            | {"filters": [[key, *each] for each in filters]}
            for label, count, filters in bars
        ],
    }
