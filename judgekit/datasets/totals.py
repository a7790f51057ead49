"""The rows of totals that people add below a sheet, which are not cases."""

import logging
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from judgekit.core.errors import excerpt
from judgekit.datasets.table import Dataset, Row, field_of, fold
from judgekit.datasets.values import is_blank

_LABELS = {"total", "totals", "grandtotal", "sum", "mean", "average", "avg", "overall"}
_NUMBER = re.compile(r"([-+]?\d+(?:[.,](\d+))?) ?(%?)")
_MOST_ROWS = 3
_DETAILS = "judgekit"
"""The column that judgekit fills in every row of its results."""


def without_totals(table: Dataset) -> Dataset:
    """The table, less any last rows that sum up the others. The user is told of each once."""
    label_of = _added_summary if _DETAILS in table.columns else _total_label
    are_totals: dict[str, bool] = {}

    def is_total(row: Row, above: int) -> bool:
        if row.where not in are_totals:
            label = label_of(table, row, above)
            are_totals[row.where] = label is not None
            if label is not None:
                logging.getLogger("judgekit").warning(
                    "%s: the last row, %s, is a summary of the others, and is left out. "
                    "If it is a case, give it another name.",
                    row.where,
                    excerpt(label),
                )
        return are_totals[row.where]

    def rows() -> Iterator[Row]:
        source = iter(table)
        last = deque(islice(source, _MOST_ROWS))
        count = 0
        for row in source:
            last.append(row)
            count += 1
            yield last.popleft()
        named = sum(_label_column(row) is not None for row in last)
        while last and is_total(last[-1], count + len(last) - named):
            last.pop()
            named -= 1
        yield from last

    return replace(table, rows=rows)


def _label_column(row: Row) -> str | None:
    """The column that says Total or the like, in a row that holds nothing else but numbers."""
    filled = {column: cell for column, cell in row.values.items() if not is_blank(cell)}
    column, label = next(iter(filled.items()), (None, None))
    if not isinstance(label, str) or fold(label) not in _LABELS:
        return None
    # A merged label is in several cells, and a CSV file has Excel's errors as text.
    figures = [cell for cell in filled.values() if cell != label and str(cell)[0] != "#"]
    return column if figures and all(_number(cell) is not None for cell in figures) else None


def _total_label(table: Dataset, row: Row, above: int) -> str | None:
    """The row's label, if it stands among numbered ids or its figures sum up the rows above.

    The word alone is not enough: `average` is also a rating, and `sum` an answer or a task's id.
    """
    column = _label_column(row)
    if column is None or above < 2:
        return None
    label = str(row.values[column])
    field = field_of(column)
    figures = {name: str(cell) for name, cell in row.values.items() if _number(cell) is not None}
    sums = dict.fromkeys(figures, 0.0)
    counts = dict.fromkeys(figures, 0)
    seen: dict[str, set[float]] = {name: set() for name in figures}
    numbered = field in ("id", None)
    for other in islice(table, above):
        cell = other.values[column]
        if fold(str(cell)) == fold(label):
            return None
        if field == "id":
            numbered &= any(map(str.isdigit, str(cell)))
        else:
            numbered &= is_blank(cell) or _number(cell) is not None
        for name in figures:
            if (value := _number(other.values[name])) is not None:
                sums[name] += value
                counts[name] += 1
                if len(seen[name]) < 2:
                    seen[name].add(value)
    matches = [
        _shows(figures[name], sums[name])
        # In a column that never varies, one more row would equal the mean too.
        or (len(seen[name]) > 1 and _shows(figures[name], sums[name] / counts[name]))
        for name in figures
        if counts[name]
    ]
    return label if numbered or (matches and all(matches)) else None


def _added_summary(table: Dataset, row: Row, above: int) -> str | None:
    """The first cell of a row below results that has only figures, and perhaps a name for them."""
    if not is_blank(row.values.get(_DETAILS)) or is_blank(next(iter(table)).values.get(_DETAILS)):
        return None
    filled = [str(cell) for cell in row.values.values() if not is_blank(cell)]
    words = {cell for cell in filled if _number(cell) is None and cell[0] != "#"}
    return filled[0] if filled and len(words) <= 1 else None


def _number(cell: object) -> float | None:
    if not (match := _NUMBER.fullmatch(str(cell).strip())):
        return None
    number = float(match[1].replace(",", "."))
    return number / 100 if match[3] else number


def _shows(cell: str, value: float) -> bool:
    """Whether a cell is this value, as far as its decimals go."""
    match = _NUMBER.fullmatch(cell.strip())
    shown = _number(cell)
    assert match is not None and shown is not None
    decimals = len(match[2] or "") + (2 if match[3] else 0)
    # A whole number must match exactly, since any grade is within a half of some mean.
    return abs(shown - value) <= (0.5 * 10.0**-decimals if decimals else 0) + 1e-9
