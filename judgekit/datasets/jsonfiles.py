"""JSON and JSON Lines."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from judgekit.datasets import limits
from judgekit.datasets.fields import KNOWN_HEADERS, fold
from judgekit.datasets.table import Row, Table
from judgekit.datasets.textfiles import TextFile
from judgekit.errors import DataError, excerpt
from judgekit.types import Json


def read_json(path: Path) -> Any:
    """A whole JSON file, in any encoding, within the limits on size and nesting."""
    if path.is_file() and path.stat().st_size > limits.JSON_FILE_BYTES:
        raise DataError(f"{path} is over {limits.JSON_FILE_BYTES:,} bytes. Save it as JSON Lines.")
    return parse_json(TextFile(path).read(), path)


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    try:
        value = _decode(text)
    except json.JSONDecodeError as error:
        line = first_line + min(error.lineno, text.rstrip().count("\n") + 1) - 1
        raise DataError(
            f"{path}, line {line}: not valid JSON ({error.msg}, column {error.colno})."
        ) from error
    except RecursionError:
        raise DataError(_too_deep(f"{path}, line {first_line}")) from None
    except ValueError as error:
        raise DataError(f"{path}, line {first_line}: {error}.") from error
    if len(text) > limits.CELL_CHARACTERS or text.count("[") + text.count("{") > limits.NESTING:
        _check_limits(value, f"{path}, line {first_line}")
    return value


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
        records = _records(read_json(path), path)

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


def _object(pairs: list[tuple[str, Any]]) -> Json:
    value = dict(pairs)
    if len(value) < len(pairs):
        for key, item in pairs:
            if value[key] != item:
                raise ValueError(f"an object gives the key {excerpt(key)} two values; keep one")
    return value


_decode = json.JSONDecoder(object_pairs_hook=_object).decode


def _check_limits(value: object, where: str, depth: int = 0) -> None:
    if depth > limits.NESTING:
        raise DataError(_too_deep(where))
    if isinstance(value, str) and len(value) > limits.CELL_CHARACTERS:
        raise DataError(f"{where}: a text is over {limits.CELL_CHARACTERS:,} characters.")
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _check_limits(item, where, depth + 1)


def _too_deep(where: str) -> str:
    return f"{where}: JSON is nested more than {limits.NESTING} levels deep."
