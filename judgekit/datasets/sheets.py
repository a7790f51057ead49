"""Writing a sheet for people to open. No text in it can become a formula."""

import csv
import io
import os
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from judgekit.datasets.output import atomic_write
from judgekit.datasets.values import as_text

SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_PLAIN_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
# What XML cannot hold is written as _xHHHH_, and so is the start of text that looks like that.
_NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff\ud800-\udfff]|_(?=x[0-9A-Fa-f]{4}_)")
_EXCEL_CELL = 32_767
_CUT = " [cut: too long for a cell]"


def write_sheet(
    path: str | os.PathLike[str], columns: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    """Write xlsx, TSV or CSV, by the name. In the last two, an apostrophe guards a formula."""
    suffix = Path(path).suffix.lower()
    with atomic_write(path) as file:
        if suffix == ".xlsx":
            _write_workbook(file, columns, rows)
            return
        # Without the byte-order mark, Excel reads UTF-8 as Windows-1252.
        text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace", newline="")
        writer = csv.writer(text, delimiter="\t" if suffix == ".tsv" else ",")
        writer.writerows(map(_guarded, row) for row in chain([columns], rows))
        text.detach()


def unguarded(cell: str) -> str:
    """A cell of a CSV or TSV that `write_sheet` wrote, as it was before."""
    return cell[1:] if cell.startswith("'") and _guarded(cell[1:]) == cell else cell


def _guarded(value: object) -> str:
    text = as_text(value) or ""
    risky = isinstance(value, str) and _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text)
    return f"'{text}" if risky else text


def _write_workbook(
    file: BinaryIO, columns: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    sheet = book.create_sheet("rows")
    sheet.freeze_panes = "A2"
    rest = iter(rows)
    sample = [row for _, row in zip(range(50), rest, strict=False)]
    for index, cells in enumerate(zip(columns, *sample, strict=False), 1):
        longest = max(len(as_text(cell) or "") for cell in cells)
        sheet.column_dimensions[get_column_letter(index)].width = min(max(longest + 2, 10), 60)
    wrapped, bold = Alignment(wrap_text=True, vertical="top"), Font(bold=True)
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
                cell.data_type, cell.number_format = "s", "@"
            cell.alignment = wrapped
            if number == 0:
                cell.font = bold
            written.append(cell)
        sheet.append(written)
    book.save(file)
