"""One way in for every table that a user brings, from a file or from Python."""

import os
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from judgekit.core.errors import DataError, UsageError, excerpt
from judgekit.core.resources import user_path
from judgekit.core.types import Json
from judgekit.datasets.documents import from_columns, records_of
from judgekit.datasets.formats import recognised, traces
from judgekit.datasets.formats.inspect_logs import read_archive
from judgekit.datasets.sheets import read_delimited, read_workbook
from judgekit.datasets.table import KNOWN_HEADERS, Dataset, Row, distinct, fold
from judgekit.datasets.textfiles import TextFile, object_in, parse_json, suffix_of
from judgekit.datasets.totals import without_totals
from judgekit.datasets.values import plain

_JSON = (".json", ".jsonl", ".ndjson")
_DELIMITED = (".csv", ".tsv", ".tab", ".txt")
_WORKBOOKS = (".xlsx", ".xlsm")
_RECORDINGS = (*_JSON, ".csv", ".tsv", ".parquet", ".pq", ".eval")
_BATCH_ROWS = 1024


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    expect: Iterable[str] = (),
    peek: int | None = None,
    lines: int | None = None,
) -> Dataset:
    """Open a CSV, TSV, JSON, JSON Lines, Parquet or xlsx file, or another tool's log.

    Agents' traces give one row for each run, and may be a folder of files.

    `expect` names columns beyond the standard fields. They help to tell the header from titles
    above it, and the sheet of data from the others. With `peek`, a JSON file's columns are those
    of so many rows, which saves reading it all. A JSON Lines file is read only as far as `lines`.
    """
    file = user_path(path)
    if os.path.isdir(file) and sheet is None:  # noqa: PTH112 (Path raises on a long name)
        return traces.read_folder(file, _files_in(file), _read_file, recognised)
    return recognised(_read_file(file, sheet, expect, peek, lines))


def _files_in(folder: Path) -> Iterator[Path]:
    """The files that could hold runs, at any depth and in order of name. Hidden ones do not."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if not name.startswith(".") and suffix_of(Path(name)) in _RECORDINGS:
                yield Path(parent, name)


def _read_file(
    file: Path,
    sheet: str | None = None,
    expect: Iterable[str] = (),
    peek: int | None = None,
    lines: int | None = None,
) -> Dataset:
    """A file's rows as they are written."""
    if not os.path.isfile(file):  # noqa: PTH113 (Path raises on a long name)
        found = "is not a regular file" if os.path.exists(file) else "does not exist"  # noqa: PTH110
        raise DataError(f"{file} {found}. Give a CSV, TSV, JSON, JSON Lines, Parquet or xlsx file.")
    suffix = file.suffix.lower()
    expected = KNOWN_HEADERS.union(map(fold, expect))
    if suffix in _WORKBOOKS:
        return without_totals(read_workbook(file, sheet, expected))
    if sheet is not None:
        raise DataError(f"{file} is not a workbook, so it has no sheet {sheet!r}.")
    if suffix_of(file) in _DELIMITED:
        return without_totals(read_delimited(file, expected | traces.HEADERS))
    if suffix_of(file) in _JSON:
        return _read_json(file, peek, lines)
    if suffix in (".parquet", ".pq"):
        return _read_parquet(file)
    if suffix == ".eval":
        return read_archive(file)
    raise DataError(
        f"{file} is not a kind of file that judgekit reads. "
        "Save it as .csv, .tsv, .json, .jsonl, .parquet or .xlsx."
    )


def as_table(data: Any, *, sheet: str | None = None, expect: Iterable[str] = ()) -> Dataset:
    """A table from a path, a data frame, an Arrow table, a Hugging Face data set or dicts.

    >>> [row.values for row in as_table({"prediction": ["Oslo", "Lima"]})]
    [{'prediction': 'Oslo'}, {'prediction': 'Lima'}]
    """
    if isinstance(data, Dataset):
        return data
    if isinstance(data, str | os.PathLike):
        return read_table(data, sheet=sheet, expect=expect)
    if isinstance(data, Iterator):  # Rows are read more than once.
        data = list(data)
    elif isinstance(data, Mapping):
        data = from_columns(data)
    elif hasattr(data, "collect_schema") and hasattr(data, "collect"):  # A lazy polars frame.
        data = data.collect()
    elif hasattr(data, "with_format"):  # A Hugging Face data set may be set to give tensors.
        data = data.with_format(None)

    def rows() -> Iterator[Row]:
        for index, record in _indexed(data):
            where = f"the row at index {index}"
            try:
                values = plain(record)
            except RecursionError:
                raise DataError(f"{where} is nested too deeply, or holds itself.") from None
            if not isinstance(values, dict):
                raise DataError(
                    f"{where} is {excerpt(record)}. Each row must be a dict of its columns, "
                    'such as {"prediction": "Oslo"}.'
                )
            yield Row(where, values)

    return recognised(Dataset.of(None, rows))


def _indexed(data: Any) -> Iterable[tuple[object, object]]:
    """Each record with its index. Libraries are told by their methods, so that none is imported."""
    if hasattr(data, "itertuples"):  # pandas
        # A named index, as `set_index("id")` leaves it, is one of the user's columns.
        named = [name for name in data.index.names if name not in (None, *data.columns)]
        frame = data.reset_index(named) if named else data
        names = distinct(map(str, frame.columns), "The data")
        cells = frame.itertuples(index=False, name=None)
        return zip(data.index, (dict(zip(names, row, strict=True)) for row in cells), strict=False)
    if hasattr(data, "iter_rows"):  # polars
        return enumerate(data.iter_rows(named=True))
    if hasattr(data, "to_batches"):  # pyarrow
        distinct(data.schema.names, "The data")
        return enumerate(_arrow_rows(data.to_batches(max_chunksize=_BATCH_ROWS)))
    if not isinstance(data, Iterable) or isinstance(data, bytes | Set):
        raise DataError(
            f"{excerpt(data)} is not a table. Give a path, a data frame or a list of dicts."
        )
    return enumerate(data)


def _read_parquet(path: Path) -> Dataset:
    with _parquet_file(path) as file:
        columns = distinct(file.schema_arrow.names, str(path))

    def rows() -> Iterator[Row]:
        with _parquet_file(path) as file:
            batches = file.iter_batches(_BATCH_ROWS, use_threads=False)
            for number, values in enumerate(_arrow_rows(batches), 1):
                yield Row(f"{path}, row {number}", values)

    return Dataset(path, columns, rows)


@contextmanager
def _parquet_file(path: Path) -> Iterator[Any]:
    try:
        import pyarrow.parquet
    except ImportError as error:
        raise UsageError(f"Reading {path} needs pyarrow: pip install pyarrow") from error
    try:
        # Without a buffer of its own, pyarrow reads each group of rows whole.
        with pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            yield file
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError, KeyError) as error:
        raise DataError(f"{path} cannot be read as Parquet ({error}). Write it again.") from error


def _arrow_rows(batches: Iterable[Any]) -> Iterator[Json]:
    for batch in batches:
        yield from batch.to_pylist(maps_as_pydicts="strict")


def _read_json(path: Path, peek: int | None, most_lines: int | None) -> Dataset:
    file = TextFile(path)
    lines = (line for line in islice(file.lines(), most_lines) if line.strip())
    first = next(lines, None)
    has_more = next(lines, None) is not None
    if first is None:
        raise DataError(f"{path} is empty. It needs one JSON object for each row.")
    declared = suffix_of(path) != ".json" and first.strip() != "{"
    if first.lstrip().startswith("{") and (declared or (has_more and object_in(first) is not None)):
        if (spans := traces.in_lines(file)) is not None:
            return spans

        def rows() -> Iterator[Row]:
            for number, line in file.json_lines(most_lines):
                yield Row.of(f"{path}, line {number}", parse_json(line, path, number))

    else:
        records = records_of(file.json(), path)

        def rows() -> Iterator[Row]:
            return (Row.of(f"{path}, row {number}", row) for number, row in enumerate(records, 1))

    return replace(Dataset.of(path, lambda: islice(rows(), peek)), rows=rows)
