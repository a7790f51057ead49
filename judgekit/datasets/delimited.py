"""CSV and TSV, as spreadsheets and people save them."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import dropwhile, islice
from pathlib import Path

from judgekit.datasets import limits
from judgekit.datasets.sheets import unguarded
from judgekit.datasets.table import (
    HEADER_SEARCH_ROWS,
    Row,
    Table,
    find_header,
    header_rank,
    name_columns,
    note_skipped,
)
from judgekit.datasets.textfiles import TextFile
from judgekit.errors import DataError

_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.I)
Record = tuple[int, list[str]]


def read_delimited(path: Path, expected: Collection[str]) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    file = TextFile(path)
    hint = _HINT.fullmatch(next(file.lines(), ""))
    usual = "\t,;|" if path.suffix.lower() in (".tsv", ".tab") else ",;\t|"
    skip = 1 if hint else 0
    samples = {mark: _sample(file, mark, skip) for mark in (hint[1] if hint else usual)}
    delimiter = max(samples, key=lambda mark: _fit(samples[mark], expected))
    sample = samples[delimiter]
    quoted = delimiter != "\t" or _quotes_are_sound(file, skip)
    if not quoted or not sample:
        sample = list(islice(_records(file, delimiter, skip, quoted), HEADER_SEARCH_ROWS))
    if not sample:
        raise DataError(f"{path} is empty. It needs a header line, and a line for each row.")
    start = find_header([cells for _, cells in sample], expected)
    header = sample[start][1]
    columns = name_columns(header, str(path))

    is_ours = "judgekit" in columns
    note_skipped([cells for _, cells in sample[:start]], columns, str(path))

    def rows() -> Iterator[Row]:
        # With one column, a quoted empty cell is an empty answer and not an empty row.
        records = _records(file, delimiter, skip, quoted, keep_empty=len(columns) == 1)
        for line, cells in dropwhile(lambda record: record[0] <= sample[start][0], records):
            where = f"{path}, line {line}"
            if len(cells) < len(columns) or any(map(str.strip, cells[len(columns) :])):
                raise DataError(
                    f"{where} has {len(cells)} cells, but the header has {len(columns)}. Give "
                    f"every row all its cells, and put quotes around any that holds {delimiter!r}."
                )
            if is_ours:
                cells = list(map(unguarded, cells))
            if cells != header:  # Files that were joined end to end repeat it.
                yield Row(where, dict(zip(columns, cells, strict=False)))

    return Table(path, columns, rows, flat=True)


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


def _fit(sample: list[Record], expected: Collection[str]) -> tuple[int, bool, float]:
    """How much these records look like a table: known names, several columns, even widths."""
    if not sample:
        return -1, False, 0
    header = sample[find_header([cells for _, cells in sample], expected)][1]
    widths = Counter(len(cells) for _, cells in sample)
    return header_rank(header, expected), len(header) > 1, widths[len(header)] / len(sample)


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
