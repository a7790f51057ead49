"""The cells of Excel workbooks, read as people see them and written so that none is a formula."""

import copy
import datetime
import hashlib
import re
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import ROUND_HALF_UP, Decimal, localcontext
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, BinaryIO

from judgekit.core.errors import DataError
from judgekit.datasets import limits
from judgekit.datasets.values import as_text, is_blank

Record = tuple[int, list[Any]]
"""A row's number in its file, and its cells."""

_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
# What XML cannot hold is written as _xHHHH_, and so is the start of text that looks like that.
_NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff\ud800-\udfff]|_(?=x[0-9A-Fa-f]{4}_)")
_MERGED = re.compile(rb"<(?:\w+:)?mergeCell\s+ref=[\"']([A-Z]+\d+:[A-Z]+\d+)[\"']")
# In a number format, these parts are shown as they are, or only make room.
_LITERAL = re.compile(r'"[^"]*"|[\\_*].')
# In [$£-809] the sign is £, and [$-409] names only a language.
_CURRENCY = re.compile(r"(?<!\[)[$£€¥₹]")
_DIGITS = re.compile(r"[#,]*0+(?:\.0+)?")
_EXCEL_CELL = 32_767
_CUT = " [cut: too long for a cell]"
_TAB = "rows"
_PROPERTIES = "docProps/core.xml"
_UNSIGNED = "judgekit:unsigned"


@contextmanager
def open_workbook(path: Path, *, formulas: bool = False) -> Iterator[Any]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
        if unpacked > limits.WORKBOOK_BYTES:
            raise DataError(f"{path} unpacks to over {limits.WORKBOOK_BYTES:,} bytes.")
        limits.Allowance(limits.UNPACKED_WORKBOOK, path).use(unpacked)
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


def sheet_records(page: Any, source: Any = None) -> Iterator[Record]:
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
        if None in values or not all(map(is_blank, values)):
            yield number, values


def fill_merged(page: Any, records: Iterable[Record], width: int) -> Iterator[Record]:
    """The records, with the value of a merged cell in each cell that it covers."""
    # A cell across the whole table is a heading, and not every field of a case at once.
    waiting = [box for box in _merged(page) if box[0] > 1 or box[2] < width or width == 1]
    waiting.sort(key=lambda box: -box[1])
    active: list[tuple[int, int, int, object]] = []
    for number, cells in records:
        cells += [""] * (width - len(cells))
        while waiting and waiting[-1][1] <= number:
            left, top, right, bottom = waiting.pop()
            if top == number and left <= width:
                active.append((left - 1, min(right, width), bottom, cells[left - 1]))
        active = [box for box in active if box[2] >= number]
        for start, end, _, value in active:
            cells[start:end] = [value] * (end - start)
        yield number, cells


def _merged(page: Any) -> set[tuple[int, int, int, int]]:
    """Each merged range as left, top, right and bottom."""
    from openpyxl.utils import range_boundaries

    # openpyxl gives these only for a sheet that it holds whole in memory.
    found = set()
    text = b""
    with page._get_source() as source:
        while chunk := source.read(2**20):
            text = text[-100:] + chunk
            found |= {match[1] for match in _MERGED.finditer(text)}
    return {range_boundaries(reference.decode()) for reference in found}


def _value(cell: Any) -> object:
    """A cell as the person who typed it sees it. An error, such as #N/A, is a missing value."""
    value = cell.value
    if cell.data_type == "e":
        return None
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
    if isinstance(value, bool):
        return value
    if not isinstance(value, int | float):
        return str(value)
    style = cell.number_format or ""
    if "%" in _LITERAL.sub("", style):
        return f"{value * 100:.12g}%"
    if "%" in re.sub("[_*].", "", style):
        return f"{value:.12g}%"
    if money := _as_money(value, style):
        return money
    if re.fullmatch("00+", style) and float(value).is_integer():
        return f"{int(value):0{len(style)}d}"
    return value if isinstance(value, int) else float(f"{value:.15g}")


def _as_money(value: float, style: str) -> str | None:
    """A number as a format with a currency shows it; None for any other format."""
    style = re.sub(r"[_*].|-\w+(?=\])", "", style.partition(";")[0])
    currency, digits = _CURRENCY.search(style), _DIGITS.search(style)
    if not (currency and digits):
        return None
    separator = "," if "," in digits[0] else ""
    decimals = len(digits[0].partition(".")[2])
    with localcontext(rounding=ROUND_HALF_UP):  # As a spreadsheet rounds.
        number = f"{Decimal(f'{abs(value):.15g}'):{separator}.{decimals}f}"
    sign = "-" if value < 0 else ""
    if currency.start() > digits.start():
        return f"{sign}{number} {currency[0]}"
    return f"{sign}{currency[0]}{number}"


def write_workbook(
    file: BinaryIO, columns: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    """Writes one tab, with a signature in the file's properties by which an edit is noticed."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    book.properties.identifier = _UNSIGNED
    sheet = book.create_sheet(_TAB)
    sheet.freeze_panes = "A2"
    rest = iter(rows)
    sample = list(islice(rest, 50))
    for index, cells in enumerate(zip(columns, *sample, strict=False), 1):
        longest = max(len(as_text(cell) or "") for cell in cells)
        sheet.column_dimensions[get_column_letter(index)].width = min(max(longest + 2, 10), 60)
    wrapped = Alignment(wrap_text=True, vertical="top")
    bold = Font(bold=True)
    for number, row in enumerate(chain([columns], sample, rest)):
        written = []
        for value in row:
            if value is None or isinstance(value, int | float):
                cell = WriteOnlyCell(sheet, value)
            else:
                text = _NEEDS_ESCAPE.sub(lambda m: f"_x{ord(m[0]):04X}_", as_text(value) or "")
                if len(text) > _EXCEL_CELL:
                    text = text[: _EXCEL_CELL - len(_CUT)] + _CUT
                cell = WriteOnlyCell(sheet, text)
                cell.data_type = "s"
                cell.number_format = "@"
            cell.alignment = wrapped
            if number == 0:
                cell.font = bold
            written.append(cell)
        sheet.append(written)
    with tempfile.TemporaryFile() as unsigned:
        book.save(unsigned)
        with zipfile.ZipFile(unsigned) as source, zipfile.ZipFile(file, "w") as target:
            _copy_signed(source, target)


def _copy_signed(source: zipfile.ZipFile, target: zipfile.ZipFile) -> None:
    for entry in source.infolist():
        with source.open(entry) as old, target.open(copy.copy(entry), "w") as new:
            if entry.filename == _PROPERTIES:
                new.write(old.read().replace(_UNSIGNED.encode(), _signature(source)))
            else:
                shutil.copyfileobj(old, new)


def _signature(archive: zipfile.ZipFile) -> bytes:
    """A hash of every part but the properties, so it covers tabs, comments, colours and charts."""
    entries = (entry for entry in archive.infolist() if entry.filename != _PROPERTIES)
    parts = sorted((entry.filename, entry.file_size, entry.CRC) for entry in entries)
    return f"judgekit:{hashlib.sha256(repr(parts).encode()).hexdigest()[:16]}".encode()


def is_as_written(path: Path) -> bool:
    """Whether a workbook is just as `write_workbook` left it."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open(_PROPERTIES) as properties:
            return _signature(archive) in properties.read(2**16)
    except Exception:  # A damaged file can fail anywhere in zip, and is then not as written.
        return False


def has_own_tab(path: Path) -> bool:
    """Whether a workbook has the tab that `write_workbook` makes."""
    with open_workbook(path) as book:
        return _TAB in book.sheetnames
