"""One way in for every table that a user brings."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from judgekit.datasets import limits
from judgekit.datasets.fields import KNOWN_HEADERS, fold
from judgekit.datasets.sheets import read_delimited, read_workbook
from judgekit.datasets.table import Row, Table
from judgekit.datasets.textfiles import TextFile, parse_json
from judgekit.errors import DataError, excerpt
from judgekit.resources import user_path
from judgekit.types import Json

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


def read_json_table(path: Path) -> Table:
    file = TextFile(path)
    lines = (line for line in file.lines() if line.strip())
    first, has_more = next(lines, None), next(lines, None) is not None
    if first is None:
        raise DataError(f"{path} is empty. It needs one JSON object for each row.")
    declared = path.suffix.lower() != ".json" and first.strip() != "{"
    if first.lstrip().startswith("{") and (declared or (has_more and _is_whole(first))):

        def rows() -> Iterator[Row]:
            for number, line in enumerate(file.lines(), 1):
                if line.strip():
                    value = parse_json(line.lstrip("\ufeff"), path, number)
                    yield _row(f"{path}, line {number}", value)

    else:
        records = _records(file.json(), path)

        def rows() -> Iterator[Row]:
            return (_row(f"{path}, row {number}", row) for number, row in enumerate(records, 1))

    columns: Json = {}
    for row in rows():
        if not row.values.keys() <= columns.keys():
            columns |= dict.fromkeys(row.values)
            if len(columns) > limits.COLUMNS:
                raise DataError(f"{path} has more than {limits.COLUMNS:,} different keys.")
    return Table(path, tuple(columns), rows)


def _records(document: object, path: Path) -> list[Any]:
    """The rows of a JSON document: a list, a list under one key, rows by id, or columns."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        raise DataError(f"{path} holds {excerpt(document)}. It needs a list of objects.")
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    tables = [key for key, value in lists.items() if value and isinstance(value[0], dict)]
    if len(tables) == 1 and not {"role", "content"} <= lists[tables[0]][0].keys():
        return lists[tables[0]]
    if len(tables) > 1:
        raise DataError(f"{path} holds several lists of rows ({', '.join(tables)}). Keep one.")
    if len(lists) == len(document) and len({len(value) for value in lists.values()}) == 1:
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    indexes = [list(value) if isinstance(value, dict) else [] for value in document.values()]
    if indexes and all(indexes) and KNOWN_HEADERS.isdisjoint(map(fold, document)):
        return [{"id": key} | row for key, row in document.items()]
    if indexes and indexes[0] and all(index == indexes[0] for index in indexes):
        return [{name: cells[key] for name, cells in document.items()} for key in indexes[0]]
    return [document]


def _row(where: str, value: object) -> Row:
    if not isinstance(value, dict):
        raise DataError(f"{where} holds {excerpt(value)}. Each row must be a JSON object.")
    return Row(where, value)


def _is_whole(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True
