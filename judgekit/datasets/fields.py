"""Which column holds which field."""

import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from judgekit.errors import DataError, suggest
from judgekit.types import FIELDS

if TYPE_CHECKING:
    from judgekit.datasets.table import Table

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


def by_field(columns: Mapping[str, str] | None) -> dict[str, str]:
    """The user's choice of a column for each field. A whole chat, `messages`, is a history."""
    pairs = columns.items() if isinstance(columns, Mapping) else [] if columns is None else [(0, 0)]
    if not all(isinstance(name, str) for pair in pairs for name in pair):
        raise DataError('columns maps a field to its column\'s name: {"prediction": "output"}.')
    return {"history" if field == "messages" else str(field): str(name) for field, name in pairs}


def map_columns(
    table: "Table", fields: Collection[str], chosen: Mapping[str, str]
) -> dict[str, str]:
    """The column for each of `fields` that the table has. `chosen` holds the user's own choices.

    Choosing an empty name leaves a field without a column.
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
        names = [fold(name) for name in (field, *ALIASES.get(field, ()))]
        candidates = [column for column in free if fold(column) in names]
        if field in FIELDS and FIELDS[field].added:  # A file that has two was accepted before.
            candidates = sorted(candidates, key=lambda column: names.index(fold(column)))[:1]
        if len(candidates) > 1:
            raise DataError(
                f"{table.name} has more than one column that could be the {field}: "
                f"{' and '.join(map(repr, candidates))}. Choose one with --column {field}=NAME, "
                "or say what the other is, as in --column reference=NAME."
            )
        if candidates:
            mapping[field] = candidates[0]
    return {field: column for field, column in mapping.items() if field in fields}
