"""Excel workbooks."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from judgekit.datasets import limits
from judgekit.datasets.fields import fold
from judgekit.datasets.table import (
    HEADER_SEARCH_ROWS,
    Row,
    Table,
    find_header,
    header_rank,
    is_blank,
    name_columns,
    note_skipped,
)
from judgekit.errors import DataError

Record = tuple[int, list[Any]]
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")


def read_workbook(path: Path, sheet: str | None, expected: Collection[str]) -> Table:
    with _opened(path) as book:
        samples = {
            page.title: list(islice(_records(page), HEADER_SEARCH_ROWS))
            for page in book.worksheets
            if sheet is not None or page.sheet_state == "visible"
        }
    samples = {title: sample for title, sample in samples.items() if sample}
    if not samples:
        raise DataError(f"{path} is empty. It needs a header row, and a row for each case.")
    starts = {
        title: find_header([cells for _, cells in sample], expected)
        for title, sample in samples.items()
    }
    headers = {title: samples[title][start][1] for title, start in starts.items()}
    title = _choose(path, sheet, {t: header_rank(cells, expected) for t, cells in headers.items()})
    place = f"{path}, sheet {title!r}" if len(samples) > 1 else str(path)
    columns = name_columns(headers[title], place)
    note_skipped([cells for _, cells in samples[title][: starts[title]]], columns, place)

    def rows() -> Iterator[Row]:
        with _opened(path) as book, _opened(path, formulas=True) as source:
            for number, cells in islice(
                _records(book[title], source[title]), starts[title] + 1, None
            ):
                padded = cells + [""] * (len(columns) - len(cells))
                yield Row(f"{place}, row {number}", dict(zip(columns, padded, strict=False)))

    return Table(path, columns, rows, flat=True)


def _choose(path: Path, wanted: str | None, ranks: dict[str, int]) -> str:
    names = ", ".join(map(repr, ranks))
    if wanted is not None:
        for title in sorted(ranks, key=lambda title: title != wanted):
            if fold(title) == fold(wanted):
                return title
        raise DataError(f"{path} has no sheet {wanted!r} with rows. Its sheets are {names}.")
    likely = [title for title, rank in ranks.items() if rank >= min(2, max(ranks.values()))]
    if len(likely) > 1:
        raise DataError(f"{path} has several sheets ({names}). Choose one with --sheet NAME.")
    return likely[0]


@contextmanager
def _opened(path: Path, *, formulas: bool = False) -> Iterator[Any]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > limits.WORKBOOK_BYTES:
                raise DataError(f"{path} unpacks to over {limits.WORKBOOK_BYTES:,} bytes.")
        with path.open("rb") as file:
            with warnings.catch_warnings(action="ignore"):  # Of styles, which do not matter here.
                book = openpyxl.load_workbook(file, read_only=True, data_only=not formulas)
            yield book
    except DataError:
        raise
    except Exception as error:  # A damaged file can fail anywhere in zip, XML or openpyxl.
        raise DataError(
            f"{path} cannot be read as a workbook ({error}). Save it again as .xlsx or CSV, "
            "without a password."
        ) from error


def _records(page: Any, source: Any = None) -> Iterator[Record]:
    """Rows that are not blank. With `source`, the same sheet's formulas, lost values are caught."""
    page.reset_dimensions()  # The declared range is often wrong.
    formulas: Any = ()
    if source is not None:
        source.reset_dimensions()
        formulas = source.iter_rows()
    for number, (cells, written) in enumerate(zip_longest(page.iter_rows(), formulas), 1):
        for cell, original in zip(cells, written or (), strict=False):
            if original.data_type == "f" and cell.value is None and cell.data_type != "str":
                raise DataError(
                    f"Cell {original.coordinate} of sheet {page.title!r} is a formula with no "
                    "saved value. Save the workbook from a spreadsheet program, or make it text."
                )
        values = [_value(cell) for cell in cells]
        if not all(map(is_blank, values)):
            yield number, values


def _value(cell: Any) -> object:
    """A cell as the person who typed it sees it."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        if len(value) > limits.CELL_CHARACTERS:
            raise DataError(
                f"Cell {cell.coordinate} is over {limits.CELL_CHARACTERS:,} characters."
            )
        return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), value)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value if isinstance(value, bool) else str(value)
    style = cell.number_format or ""
    if "%" in style:
        return f"{value * 100:.12g}%"
    if re.fullmatch("00+", style) and float(value).is_integer():
        return f"{int(value):0{len(style)}d}"
    return value if isinstance(value, int) else float(f"{value:.15g}")
