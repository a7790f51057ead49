"""Rows with named columns, paths into their nested values, and which column holds which field."""

import dataclasses
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from judgekit.core.errors import DataError, excerpt, suggest
from judgekit.core.types import FIELDS, Cause, Json
from judgekit.datasets import limits
from judgekit.datasets.values import nested_in_cell

ALIASES = {column: tuple(each.aliases.split()) for column, each in FIELDS.items()}


def fold(name: str) -> str:
    """A column's name without its case, spacing and punctuation.

    >>> fold(" Expected-Output ") == fold("expected_output") == fold("expectedOutput")
    True
    """
    return re.sub(r"[\W_]", "", name).casefold() or name.strip()


# A single letter, or a word such as `model`, is as likely to be a label as a name in the header.
KNOWN_HEADERS = frozenset(
    fold(name)
    for field, names in ALIASES.items()
    for name in (field, *names)
    if len(name) > 1 and field != "system"
)


_INDEX = re.compile(r"-?[0-9]{1,9}")
_FIELDS = {fold(name): field for field, names in ALIASES.items() for name in (field, *names)}
_FIELDS["messages"] = "messages"


@dataclass(slots=True)
class Row:
    where: str
    """The row's place, for messages: `cases.csv, line 7`."""
    values: Json
    error: str | None = None
    """A failure that the file itself records for this row, such as a provider's status 500."""
    cause: Cause = Cause.UPSTREAM

    @classmethod
    def of(cls, where: str, value: object) -> "Row":
        if not isinstance(value, dict):
            raise DataError(f"{where} holds {excerpt(value)}. Each row must be a JSON object.")
        return cls(where, value)

    def __iter__(self) -> Iterator[Any]:
        """A row unpacks as its place and its values."""
        return iter((self.where, self.values))

    def get(self, column: str) -> Any:
        """The value in a column, or at a path into one; None if this row has none.

        >>> row = Row("line 2", {"a": '{"b": ["x", "y"]}', "c": {"d": 1}, "c.d": 2})
        >>> row.get("a.b.0"), row.get("c.d"), row.get("a.z")
        ('x', 2, None)
        """
        if column in self.values or "." not in column:
            return self.values.get(column)
        value, rest = _follow(self.values, column.split("."))
        return None if rest else value


@dataclass(frozen=True)
class Dataset:
    """A table that can be read many times. A CSV's cells are text; other formats keep types."""

    path: Path | None
    """None for data that was given from Python."""
    columns: tuple[str, ...]
    rows: Callable[[], Iterator[Row]]
    flat: bool = False
    """Whether cells cannot hold lists, so that a list has to be written as JSON text."""
    format: str | None = None
    """The other tool's format that the rows were read from, such as `an Inspect log`."""
    scores: tuple[str, ...] = ()
    """The columns that hold scores which that tool recorded."""
    repeats_answers: bool = False
    """Whether its systems are readings of the same replies, which one mean would count twice."""
    renamed: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """The column that each of that tool's names now means. One ending in a dot starts a path."""

    @classmethod
    def of(cls, path: Path | None, rows: Callable[[], Iterator[Row]]) -> "Dataset":
        """A table of rows that may differ in their keys. It reads them once, to find them all."""
        columns: Json = {}
        for row in rows():
            if not row.values.keys() <= columns.keys():
                columns |= dict.fromkeys(row.values)
                if len(columns) > limits.COLUMNS:
                    raise DataError(
                        f"{path or 'The data'} has more than {limits.COLUMNS:,} different keys."
                    )
        return cls(path, tuple(columns), rows)

    def __iter__(self) -> Iterator[Row]:
        return self.rows()

    @property
    def name(self) -> str:
        """What messages call the table."""
        return "the data" if self.path is None else str(self.path)

    @property
    def folder(self) -> Path | None:
        """The folder that the paths of pictures are relative to, and may not leave."""
        if self.path is None:
            return None
        return self.path if self.path.is_dir() else self.path.parent

    def column(self, name: str, flag: str = "") -> str:
        """The column or the path that the user means by `name`, as `Row.get` takes it.

        A column's case and spacing do not matter. Those of the keys inside it do.
        """
        if name in self.renamed or name in self.columns:
            return self.renamed.get(name, name)
        head, dot, rest = name.partition(".")
        path = self._as_path(self.renamed.get(head + dot, head + dot) + rest)
        fault = None if path is None else self._fault_in(path)
        if path is not None and fault is None:
            return path
        if match := self._named(name):
            return match
        wanted = f"{name!r} for {flag}" if flag else repr(name)
        advice = f"{suggest(name, self.columns)} Its columns are {', '.join(self.columns)}."
        raise DataError(f"{self.name} has no column {wanted}.{fault or advice}")

    def _named(self, name: str) -> str | None:
        if name in self.columns:
            return name
        matches = [column for column in self.columns if fold(column) == fold(name)]
        return matches[0] if len(matches) == 1 else None

    def _as_path(self, name: str) -> str | None:
        """`name` with its column spelled as in the table; None if it starts with no column."""
        steps = name.split(".")
        if any(".".join(steps[:end]) in self.columns for end in range(1, len(steps))):
            return name
        column = self._named(steps[0]) if len(steps) > 1 else None
        return column and ".".join([column, *steps[1:]])

    def _fault_in(self, path: str) -> str | None:
        """None if some row has the path, and otherwise a sentence on how far it leads."""
        steps = path.split(".")
        value, rest = None, steps
        for row in self:
            reached, left = _follow(row.values, steps)
            if not left:
                return None
            if len(left) < len(rest) or (len(left) == len(rest) and value in (None, "")):
                value, rest = reached, left
        if rest is steps:
            return " No row has it."
        if isinstance(value, Mapping) and value:
            keys = [str(key) for key in value]
            found = f"has the keys {', '.join(keys[:40])}.{suggest(rest[0], keys)}"
        elif isinstance(value, list | tuple):
            found = f"is a list of {len(value)}, whose items are numbered from 0."
        else:
            found = f"holds {excerpt(value)}, which has no parts."
        return f" No row has that path: {'.'.join(steps[: -len(rest)])!r} {found}"


def distinct(names: Iterable[str], where: str) -> tuple[str, ...]:
    """The names as a table's columns. One that is given twice is refused."""
    columns = tuple(names)
    if repeated := [name for name, count in Counter(columns).items() if count > 1]:
        raise DataError(f"{where} has two columns named {repeated[0]!r}. Rename one of them.")
    return columns


def first_rows(table: Dataset, count: int = 100) -> Iterator[Row]:
    """Enough rows to tell what a table holds. A fault in them is left for the full reading."""
    with suppress(DataError):
        yield from islice(table, count)


def _follow(value: Any, steps: list[str]) -> tuple[Any, list[str]]:
    """The value as far along a path as it leads, and the steps that are left."""
    while steps:
        if isinstance(value, str):
            value = nested_in_cell(value) or value
        if isinstance(value, Mapping):
            # The longest key wins, since a key may hold a dot itself.
            end = next((n for n in range(len(steps), 0, -1) if ".".join(steps[:n]) in value), 0)
            if not end:
                break
            value = value[".".join(steps[:end])]
            steps = steps[end:]
        elif (
            isinstance(value, list | tuple)
            and _INDEX.fullmatch(steps[0])
            and -len(value) <= int(steps[0]) < len(value)
        ):
            value = value[int(steps[0])]
            steps = steps[1:]
        else:
            break
    return value, steps


def field_of(column: str) -> str | None:
    """The field that a column of this name would be taken for."""
    return _FIELDS.get(fold(column))


def by_field(columns: Mapping[str, str] | None) -> dict[str, str]:
    """The user's choice of a column for each field. A whole chat, `messages`, is a history."""
    if columns is None:
        return {}
    if not isinstance(columns, Mapping) or not all(
        isinstance(name, str) for pair in columns.items() for name in pair
    ):
        raise DataError('columns maps a field to its column\'s name: {"prediction": "output"}.')
    return {"history" if f == "messages" else str(f): str(name) for f, name in columns.items()}


def map_columns(
    table: Dataset, fields: Collection[str], chosen: Mapping[str, str]
) -> dict[str, str]:
    """The column for each of `fields` that the table has. `chosen` holds the user's own choices.

    Choosing an empty name leaves a field without a column. A field's own name wins over an alias.
    """
    for field in chosen:
        if field not in ALIASES and field not in fields:
            raise DataError(
                f"--column {field}=… names no field.{suggest(field, ALIASES)} "
                f"The fields are {', '.join(dict.fromkeys([*ALIASES, *fields]))}."
            )
    mapping = {
        field: table.column(name, f"--column {field}") for field, name in chosen.items() if name
    }
    free = [column for column in table.columns if column not in mapping.values()]
    for field in fields:
        if field in chosen:
            continue
        candidates = _candidates(field, free)
        if len(candidates) > 1:
            raise DataError(
                f"{table.name} has more than one column that could be the {field}: "
                f"{' and '.join(map(repr, candidates))}. Choose one with --column {field}=NAME, "
                "or say what the other is, as in --column reference=NAME."
            )
        if candidates:
            mapping[field] = candidates[0]
    return {field: column for field, column in mapping.items() if field in fields}


def _candidates(field: str, columns: Collection[str]) -> list[str]:
    """The columns that have the field's own name, or else those that have one of its aliases."""
    names = {fold(name) for name in (field, *ALIASES.get(field, ()))}
    found = [column for column in columns if fold(column) in names]
    # `messages` may hold the answer as well, so `history` cannot stand in for it.
    if "messages" in map(field_of, found):
        return found
    if field == "id" and "id" in found:  # judgekit's results have one beside the input's `ID`.
        return ["id"]
    return [column for column in found if fold(column) == fold(field)] or found
