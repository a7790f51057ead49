"""CSV, TSV and xlsx as people save them, and sheets written for people to open."""

import csv
import io
import logging
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, dropwhile, islice
from pathlib import Path

from judgekit.core.errors import DataError
from judgekit.datasets import limits
from judgekit.datasets.output import atomic_write
from judgekit.datasets.table import Dataset, Row, distinct, fold
from judgekit.datasets.textfiles import TextFile, suffix_of
from judgekit.datasets.values import as_text, is_blank
from judgekit.datasets.workbooks import (
    Record,
    fill_merged,
    open_workbook,
    sheet_records,
    write_workbook,
)

HEADER_SEARCH_ROWS = 30
SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_PLAIN_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
_DELIMITER_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.I)


def read_delimited(path: Path, expected: Collection[str]) -> Dataset:
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    file = TextFile(path)
    hint = _DELIMITER_HINT.fullmatch(next(file.lines(), ""))
    marks = "\t,;|" if suffix_of(path) in (".tsv", ".tab") else ",;\t|"
    if hint:
        marks = hint[1]
    skip = 1 if hint else 0
    samples = {mark: _sample(file, mark, skip) for mark in marks}
    delimiter = max(samples, key=lambda mark: _table_likeness(samples[mark], expected))
    sample = samples[delimiter]
    quoted = delimiter != "\t" or _quotes_are_sound(file, skip)
    if not quoted or not sample:
        sample = list(islice(_records(file, delimiter, skip, quoted), HEADER_SEARCH_ROWS))
    if not sample:
        raise DataError(f"{path} is empty. It needs a header line, and a line for each row.")
    start = _find_header(sample, expected)
    header_line, header = sample[start]
    columns = _columns(sample, start, str(path))
    is_ours = "judgekit" in columns

    def rows() -> Iterator[Row]:
        # With one column, a quoted empty cell is an empty answer and not an empty row.
        records = _records(file, delimiter, skip, quoted, keep_empty=len(columns) == 1)
        for line, cells in dropwhile(lambda record: record[0] <= header_line, records):
            where = f"{path}, line {line}"
            if len(cells) < len(columns) or any(map(str.strip, cells[len(columns) :])):
                raise DataError(
                    f"{where} has {len(cells)} cells, but the header has {len(columns)}. Give "
                    f"every row all its cells, and put quotes around any that holds {delimiter!r}."
                )
            if is_ours:
                cells = list(map(_unguarded, cells))
            if cells != header:  # Files that were joined end to end repeat it.
                yield Row(where, dict(zip(columns, cells, strict=False)))

    return Dataset(path, columns, rows, flat=True)


def _records(
    file: TextFile, delimiter: str, skip: int, quoted: bool = True, *, keep_empty: bool = False
) -> Iterator[Record]:
    """Each record that is not blank, with the line on which it starts."""
    reader = csv.reader(
        islice(file.lines(), skip, None),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=delimiter != "\t" and _is_spaced(file, delimiter, skip),
        strict=True,
    )
    line = skip + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)) or (keep_empty and cells == [""]):
                yield line, cells
            line = skip + reader.line_num + 1
    except csv.Error as error:
        if "field larger" in str(error):
            cause = (
                f"a cell is over {limits.CELL_CHARACTERS:,} characters, or a quote is not closed"
            )
        else:
            cause = 'a quote is not closed, or stands inside a quoted cell; write it there as ""'
        raise DataError(f"{file.path}, line {line}: {cause}.") from error


def _is_spaced(file: TextFile, delimiter: str, skip: int) -> bool:
    """Whether the file was typed with a space after each delimiter, going by its header."""
    first = next((line for line in islice(file.lines(), skip, 50) if delimiter in line), "")
    return first.count(delimiter) == first.count(f"{delimiter} ") > 0


def _sample(file: TextFile, delimiter: str, skip: int) -> list[Record]:
    sample: list[Record] = []
    # Perhaps not this delimiter. If it is, the full reading reports the fault.
    with suppress(DataError):
        sample.extend(islice(_records(file, delimiter, skip), HEADER_SEARCH_ROWS))
    return sample


def _table_likeness(sample: list[Record], expected: Collection[str]) -> tuple[int, bool, float]:
    """How much these records look like a table: known names, several columns, even widths."""
    if not sample:
        return -1, False, 0
    header = sample[_find_header(sample, expected)][1]
    widths = Counter(len(cells) for _, cells in sample)
    return _header_rank(header, expected), len(header) > 1, widths[len(header)] / len(sample)


def _quotes_are_sound(file: TextFile, skip: int) -> bool:
    """Whether a tab-separated file quotes its cells. Many do not, and then a quote is just text."""
    lines = (line for line in islice(file.lines(), skip, None) if line.strip())
    widths = Counter(line.count("\t") + 1 for line in lines)
    if len(widths) > 1:
        return True
    try:
        as_quoted = Counter(len(cells) for _, cells in _records(file, "\t", skip))
    except DataError:
        return False
    return widths.keys() == {1} or widths == as_quoted


def read_workbook(path: Path, sheet: str | None, expected: Collection[str]) -> Dataset:
    with open_workbook(path) as book:
        samples = {
            page.title: list(islice(sheet_records(page), HEADER_SEARCH_ROWS))
            for page in book.worksheets
            if sheet is not None or page.sheet_state == "visible"
        }
    samples = {title: sample for title, sample in samples.items() if sample}
    if not samples:
        raise DataError(f"{path} is empty. It needs a header row, and a row for each case.")
    ranks = {title: _table_likeness(sample, expected)[0] for title, sample in samples.items()}
    title = _choose_sheet(path, sheet, ranks)
    place = f"{path}, sheet {title!r}" if len(samples) > 1 else str(path)
    start = _find_header(samples[title], expected)
    columns = _columns(samples[title], start, place)

    def rows() -> Iterator[Row]:
        with open_workbook(path) as book, open_workbook(path, formulas=True) as source:
            below = islice(sheet_records(book[title], source[title]), start + 1, None)
            for number, cells in fill_merged(book[title], below, len(columns)):
                yield Row(f"{place}, row {number}", dict(zip(columns, cells, strict=False)))

    return Dataset(path, columns, rows, flat=True)


def _choose_sheet(path: Path, wanted: str | None, ranks: dict[str, int]) -> str:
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


def _header_rank(cells: Sequence[object], expected: Collection[str]) -> int:
    """How many of a row's cells are names that the caller expects in a header."""
    names = {fold(cell) for cell in cells if isinstance(cell, str) and len(cell) < 99}
    return len(names.intersection(expected))


def _find_header(sample: list[Record], expected: Collection[str]) -> int:
    """The index of the header among a sheet's first rows, past any titles and notes above it."""
    widths = [_filled(cells) for _, cells in sample]
    ranks = [_header_rank(cells, expected) for _, cells in sample]
    # A title is narrower than the table below it, and does not name the table's fields.
    usual = Counter(width for width in widths if width).most_common(1)[0][0]
    first_full = next(index for index, width in enumerate(widths) if width >= usual)
    if ranks[first_full] and widths[first_full] == max(widths):
        return first_full
    best = ranks.index(max(ranks))
    if ranks[best] >= 2 or (ranks[best] and (best <= first_full or widths[best] > usual)):
        return best
    return first_full


def _filled(cells: Sequence[object]) -> int:
    return sum(not is_blank(cell) for cell in cells)


def _columns(sample: list[Record], start: int, where: str) -> tuple[str, ...]:
    """The names in the header at `start`. A blank one is named by its place, or dropped if idle."""
    _, header = sample[start]
    names = ["" if cell is None else str(cell).strip().lstrip("\ufeff") for cell in header]
    below = [cells for _, cells in sample[start + 1 :]]
    while names and not names[-1]:
        # A column that every row fills is data, as pandas' unnamed index is.
        if below and all(_filled(cells[len(names) - 1 : len(names)]) for cells in below):
            break
        names.pop()
    if len(names) > limits.COLUMNS:
        raise DataError(f"{where} has more than {limits.COLUMNS:,} columns.")
    columns = distinct((name or f"column_{number}" for number, name in enumerate(names, 1)), where)
    _check_skipped(sample, start, columns, where)
    return columns


def _check_skipped(sample: list[Record], start: int, columns: Sequence[str], where: str) -> None:
    """Stops if a row above the header, which is at `start`, looks like one of the table's own."""
    width = len(columns)
    full = [(line, cells) for line, cells in sample[:start] if _filled(cells) >= width]
    if not full:
        return
    below = [_where_numbers_are(cells[:width]) for _, cells in sample[start + 1 :]]
    set_apart = sample[start][0] > sample[start - 1][0] + 1
    # A title fills a table of one column, and a note such as "Model, small" one of two.
    could_be_notes = width == 1 or (width == 2 and set_apart)
    for line, cells in full:
        is_note = could_be_notes or str(cells[0]).strip().endswith(":")
        if not is_note and _where_numbers_are(cells[:width]) in below:
            raise DataError(
                f"{where}: row {line} looks like data, but stands above the header "
                f"({', '.join(columns)}) in row {sample[start][0]}. Move the header to the top, "
                "or delete the rows above it."
            )
    logging.getLogger("judgekit").warning(
        "%s: the header is taken to be %s, so the %d rows above it are skipped.",
        where,
        ", ".join(columns),
        start,
    )


def _where_numbers_are(cells: Sequence[object]) -> list[bool]:
    return [_PLAIN_NUMBER.fullmatch(str(cell).strip()) is not None for cell in cells]


def write_cells(
    path: str | os.PathLike[str], columns: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    """Write xlsx, TSV or CSV, by the name. In the last two, an apostrophe guards a formula."""
    suffix = Path(path).suffix.lower()
    with atomic_write(path) as file:
        if suffix == ".xlsx":
            write_workbook(file, columns, rows)
            return
        # Without the byte-order mark, Excel reads UTF-8 as Windows-1252.
        text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace", newline="")
        writer = csv.writer(text, delimiter="\t" if suffix == ".tsv" else ",")
        writer.writerows(map(_guarded, row) for row in chain([columns], rows))
        text.detach()


def _unguarded(cell: str) -> str:
    """A cell of a CSV or TSV that `write_cells` wrote, as it was before."""
    return cell[1:] if cell.startswith("'") and _guarded(cell[1:]) == cell else cell


def _guarded(value: object) -> str:
    text = as_text(value) or ""
    risky = isinstance(value, str) and _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text)
    return f"'{text}" if risky else text
