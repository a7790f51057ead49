"""One way in for every table that a user brings."""

import os
from collections.abc import Iterable

from judgekit.datasets.delimited import read_delimited
from judgekit.datasets.fields import KNOWN_HEADERS, fold
from judgekit.datasets.jsonfiles import read_json_table
from judgekit.datasets.table import Table
from judgekit.datasets.workbooks import read_workbook
from judgekit.errors import DataError
from judgekit.resources import user_path

_JSON = (".json", ".jsonl", ".ndjson")
_DELIMITED = (".csv", ".tsv", ".tab", ".txt")
_WORKBOOKS = (".xlsx", ".xlsm")


def read_table(
    path: str | os.PathLike[str], *, sheet: str | None = None, expect: Iterable[str] = ()
) -> Table:
    """Open a CSV, TSV, JSON, JSON Lines or xlsx file.

    `expect` names columns beyond the standard fields. They help to tell the header from titles
    above it, and the sheet of data from the others.
    """
    file = user_path(path)
    if not os.path.isfile(file):  # noqa: PTH113 (Path raises on a long name)
        found = "is not a regular file" if os.path.exists(file) else "does not exist"  # noqa: PTH110
        raise DataError(f"{file} {found}. Give a CSV, TSV, JSON, JSON Lines or xlsx file.")
    suffix = file.suffix.lower()
    expected = KNOWN_HEADERS.union(map(fold, expect))
    if suffix in _WORKBOOKS:
        return read_workbook(file, sheet, expected)
    if sheet is not None:
        raise DataError(f"{file} is not a workbook, so it has no sheet {sheet!r}.")
    if suffix in _JSON:
        return read_json_table(file)
    if suffix in _DELIMITED:
        return read_delimited(file, expected)
    raise DataError(
        f"{file} is not a kind of file that judgekit reads. "
        "Save it as .csv, .tsv, .json, .jsonl or .xlsx."
    )
