"""Finding the rows in a JSON document, whichever way it is laid out."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from judgekit.core.errors import DataError, excerpt
from judgekit.core.types import ANSWER_FIELDS, Json
from judgekit.datasets import limits
from judgekit.datasets.chats import is_chat
from judgekit.datasets.formats import records_in
from judgekit.datasets.table import KNOWN_HEADERS, distinct, field_of, fold
from judgekit.datasets.values import as_list, as_text

_NAMES_FOR_ROWS = ("rows", "data", "results", "records", "samples", "examples", "cases", "items")


def records_of(document: object, path: Path) -> list[Any]:
    """The rows of a JSON document: a list, one case, lists under keys, rows by id, or columns."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        raise DataError(f"{path} holds {excerpt(document)}. It needs a list of objects.")
    if (records := records_in(document, path)) is not None:
        return records
    if _is_split(document):
        return _from_split(document, path)
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    tables = [key for key, value in lists.items() if value and isinstance(value[0], dict)]
    only_lists = len(lists) == len(document)
    are_columns = only_lists and len({len(value) for value in lists.values()}) == 1
    # A column of objects, such as metadata, may stand beside the columns of a case.
    if are_columns and any(field_of(key) for key in lists if key not in tables):
        return from_columns(lists)
    if tables and not only_lists and _is_one_case(document, tables):
        return [document]
    if len(tables) == 1 and not {"role", "content"} <= lists[tables[0]][0].keys():
        return _with_shared_fields(document, tables[0], path)
    if len(tables) > 1:
        if not only_lists or any(value for key, value in lists.items() if key not in tables):
            raise DataError(f"{path} holds several lists of rows ({', '.join(tables)}). Keep one.")
        return _grouped(lists, path)
    if are_columns and not (tables and field_of(tables[0])):
        return from_columns(lists)
    if document and all(value and isinstance(value, dict) for value in document.values()):
        return _from_objects(document)
    return [document]


def from_columns(data: Mapping[Any, Any]) -> list[Json]:
    if any(hasattr(value, "column_names") for value in data.values()):
        raise DataError(
            f"The data has the splits {', '.join(map(str, data))}. "
            f"Give one of them, as in data[{next(iter(data))!r}]."
        )
    columns = {name: as_list(values, f"The column {name!r}") for name, values in data.items()}
    if len({len(values) for values in columns.values()}) > 1:
        counts = ", ".join(f"{len(values)} in {name}" for name, values in columns.items())
        raise DataError(f"Each column needs one value for each row, but there are {counts}.")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _fields_in(rows: Iterable[Any]) -> set[str | None]:
    keys = {key for row in rows if isinstance(row, dict) for key in row}
    return {field_of(key) for key in keys}


def _is_one_case(document: Json, tables: list[str]) -> bool:
    """Whether the document's lists of objects are parts of a case, such as a trace's steps."""
    if any(field_of(key) and is_chat(document[key]) for key in tables):
        return True
    own = {field_of(key) for key in document if key not in tables}
    answered = [key for key in tables if _fields_in(document[key]).intersection(ANSWER_FIELDS)]
    if own.isdisjoint(ANSWER_FIELDS):
        # A question with what was retrieved for it is a case, though it has no answer.
        has_parts = all(field_of(key) in ("passages", "context", "checklist") for key in tables)
        return "question" in own and has_parts and not answered
    if not answered:
        return True
    # Both levels have answers. Beside a list of rows, `output` is a setting, such as a folder.
    if any(fold(key) in _NAMES_FOR_ROWS or field_of(key) in ANSWER_FIELDS for key in answered):
        return False
    return not own.isdisjoint(("id", "question", "reference"))


def _with_shared_fields(document: Json, key: str, path: Path) -> list[Any]:
    """The rows under `key`, with what the document states once for all, such as their question."""
    rows: list[Any] = document[key]
    taken = _fields_in(rows)
    stated = {field_of(name): name for name in document if name != key}
    fields = ["system", "context", "passages"]
    # Without its question, `target` may well name the tested system and not an answer.
    question = document.get(stated.get("question", ""))
    if isinstance(question, str) and taken.isdisjoint(("question", "messages")):
        fields += ["question", "reference"]
    names = [stated[field] for field in fields if field in stated and field not in taken]
    shared = {name: document[name] for name in names}
    if not shared:
        return rows
    limits.Allowance(limits.REPEATED_TEXT, path).use(len(as_text(shared) or "") * len(rows))
    return [shared | row if isinstance(row, dict) else row for row in rows]


def _is_split(document: Json) -> bool:
    """Whether it has names under `columns` and lists of cells under `data`, as pandas can write."""
    data = document.get("data")
    if not (isinstance(document.get("columns"), list) and isinstance(data, list)):
        return False
    return all(isinstance(cells, list) for cells in data)


def _from_split(document: Json, path: Path) -> list[Json]:
    columns = distinct(map(str, document["columns"]), str(path))
    rows = []
    for number, cells in enumerate(document["data"], 1):
        if len(cells) != len(columns):
            raise DataError(
                f"{path}, row {number} has {len(cells)} cells, but there are {len(columns)} "
                "columns. Write the table again."
            )
        rows.append(dict(zip(columns, cells, strict=True)))
    index = document.get("index")
    if isinstance(index, list) and len(index) == len(rows):
        return _with_index(rows, index)
    return rows


def _from_objects(document: dict[str, Json]) -> list[Json]:
    """An object of objects: rows under their ids, or else columns of cells under the rows' ids."""
    index = list(next(iter(document.values())))
    same_keys = all(cells.keys() == set(index) for cells in document.values())
    names_fields = not KNOWN_HEADERS.isdisjoint(map(fold, document))
    numbered_inside = all(map(str.isdecimal, index)) and not all(map(str.isdecimal, document))
    if same_keys and (names_fields or numbered_inside):
        rows = [{name: cells[key] for name, cells in document.items()} for key in index]
        return _with_index(rows, index)
    if names_fields:
        return [document]
    if "id" in _fields_in(document.values()) and all(map(str.isdecimal, document)):
        return list(document.values())
    return [{"id": key} | row for key, row in document.items()]


def _with_index(rows: list[Json], index: Sequence[Any]) -> list[Json]:
    """The rows with a data frame's index as their ids, unless it only counts them."""
    labels = [str(label) for label in index]
    if labels == [str(number) for number in range(len(rows))]:
        return rows
    can_be_id = "id" not in _fields_in(rows) and len(set(labels)) == len(labels)
    column = "id" if can_be_id else "index"
    return [{column: label} | row for label, row in zip(index, rows, strict=True)]


def _grouped(lists: dict[str, list[Any]], path: Path) -> list[Any]:
    """A list for each conversation, which holds its rows or else its messages."""
    fields = _fields_in(row for rows in lists.values() for row in rows)
    if "prediction" not in fields and all(is_chat(rows) for rows in lists.values() if rows):
        return [{"id": key, "messages": messages} for key, messages in lists.items()]
    column = "group"
    if "group" in fields:
        column = "group_key"
        logging.getLogger("judgekit").warning(
            "%s: its rows name their own groups, so each list's key is in the column %s.",
            path,
            column,
        )
    return [
        {column: key} | row if isinstance(row, dict) else row
        for key, rows in lists.items()
        for row in rows
    ]
