"""Rows with named columns, streamed from a file as often as they are needed."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from judgekit.datasets import limits
from judgekit.datasets.fields import fold
from judgekit.errors import DataError, suggest
from judgekit.types import Json

HEADER_SEARCH_ROWS = 30


class Row(NamedTuple):
    where: str
    """The row's place, for messages: `cases.csv, line 7`."""
    values: Json


@dataclass(frozen=True)
class Table:
    """A delimited file's cells are text, a blank one being `""`. Other formats keep their types."""

    path: Path
    columns: tuple[str, ...]
    rows: Callable[[], Iterator[Row]]
    flat: bool = False
    """Whether cells cannot hold lists, so that a list has to be written as JSON text."""

    def __iter__(self) -> Iterator[Row]:
        return self.rows()

    def column(self, name: str, flag: str = "") -> str:
        """The column that the user means by `name`, whatever its case and spacing."""
        if name in self.columns:
            return name
        matches = [column for column in self.columns if fold(column) == fold(name)]
        if len(matches) == 1:
            return matches[0]
        raise DataError(
            f"{self.path} has no column {name!r}{f' for {flag}' if flag else ''}."
            f"{suggest(name, self.columns)} Its columns are {', '.join(self.columns)}."
        )


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def header_rank(cells: Sequence[object], expected: Collection[str]) -> int:
    """How many of a row's cells are names that the caller expects in a header."""
    return len(
        {fold(cell) for cell in cells if isinstance(cell, str) and len(cell) < 99} & {*expected}
    )


def find_header(rows: Sequence[Sequence[object]], expected: Collection[str]) -> int:
    """The index of the header among a sheet's first rows, past any titles and notes above it."""
    widths = [sum(not is_blank(cell) for cell in row) for row in rows]
    ranks = [header_rank(row, expected) for row in rows]
    # A title is narrower than the table below it, and does not name the table's fields.
    usual = Counter(width for width in widths if width).most_common(1)[0][0]
    first_full = next(index for index, width in enumerate(widths) if width >= usual)
    if ranks[first_full] and widths[first_full] == max(widths):
        return first_full
    best = max(range(len(rows)), key=lambda index: (ranks[index], -index))
    if ranks[best] >= 2 or (ranks[best] and (best <= first_full or widths[best] > usual)):
        return best
    return first_full


def name_columns(header: Sequence[object], where: str) -> tuple[str, ...]:
    """Column names, with each blank one named by its position. Trailing blanks are dropped."""
    names = ["" if cell is None else str(cell).strip().lstrip("\ufeff") for cell in header]
    while names and not names[-1]:
        names.pop()
    if len(names) > limits.COLUMNS:
        raise DataError(f"{where} has more than {limits.COLUMNS:,} columns.")
    columns = tuple(name or f"column_{number}" for number, name in enumerate(names, 1))
    if repeated := [name for name, count in Counter(columns).items() if count > 1]:
        raise DataError(f"{where} has two columns named {repeated[0]!r}. Rename one of them.")
    return columns


def note_skipped(above: Sequence[Sequence[object]], columns: Sequence[str], where: str) -> None:
    """Rows above the header that are as wide as the table might be data, so the user is told."""
    if any(sum(not is_blank(cell) for cell in row) >= len(columns) for row in above):
        logging.getLogger("judgekit").warning(
            "%s: the header is taken to be %s, so the %d rows above it are skipped.",
            *(where, ", ".join(columns), len(above)),
        )
