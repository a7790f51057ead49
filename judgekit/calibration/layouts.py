"""Other shapes of label files, turned into one row for each item."""

import json
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from judgekit.calibration.typed import read_label
from judgekit.datasets import Row, Table, as_text, fold, read_json
from judgekit.datasets.fields import KNOWN_HEADERS
from judgekit.errors import DataError, excerpt
from judgekit.types import Json

RATER_NAMES = ("rater", "annotator", "labeller", "labeler", "reviewer", "worker", "coder", "grader")
GRADE_NAMES = ("label", "rating", "score", "grade", "verdict", "value", "annotation", "judgement")
REASON_NAMES = ("reason", "reasoning", "explanation", "rationale", "raw")


def named_like(columns: Collection[str], names: Sequence[str]) -> str | None:
    """The column with the first of these names, alone or followed by `id` or `name`."""
    folded = {fold(column): column for column in columns}
    wanted = (fold(name + ending) for name in names for ending in ("", "id", "name"))
    return next((folded[name] for name in wanted if name in folded), None)


def parts_of(cell: object) -> Iterator[tuple[str | None, object, str | None]]:
    """Whose label, the label, and any reason, for each label that a cell holds.

    >>> list(parts_of({"ann": 4, "bo": {"score": 2, "reason": "Vague."}}))
    [('ann', 4, None), ('bo', 2, 'Vague.')]
    """
    if isinstance(cell, str) and cell[:1] in ("{", "["):  # A sheet holds them as JSON text.
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell)
    if not isinstance(cell, list | dict):
        yield None, cell, None
    elif isinstance(cell, list):
        for number, item in enumerate(cell, 1):
            who = isinstance(item, dict) and named_like(item, (*RATER_NAMES, "judge", "name"))
            yield (as_text(item[who]) if who else f"#{number}"), *_with_reason(item)
    elif not named_like(cell, GRADE_NAMES):
        yield from ((name, *_with_reason(item)) for name, item in cell.items())
    else:
        yield None, *_with_reason(cell)


def _with_reason(item: object) -> tuple[object, str | None]:
    if not isinstance(item, dict) or not (grade := named_like(item, GRADE_NAMES)):
        return item, None
    return item[grade], as_text(item.get(named_like(item, REASON_NAMES)))


def read_keyed(path: Path) -> Table | None:
    """The rows of a JSON object that maps raters to items to labels; None for any other file."""
    document = None
    if path.suffix.lower() == ".json" and os.path.isfile(path):  # noqa: PTH113 (a long name)
        with suppress(DataError):  # Perhaps JSON Lines. If not, `read_table` reports the fault.
            document = read_json(path)
    if not isinstance(document, dict) or not all(isinstance(v, dict) for v in document.values()):
        return None
    items: dict[str, Json] = {}
    for name, labels in document.items():
        for item, label in labels.items():
            items.setdefault(item, {})[name] = label
    # There are more items than raters, and neither is named as a case's field is.
    if len(items) <= len(document) or KNOWN_HEADERS & {*map(fold, [*document, *items])}:
        return None
    made = [Row(f"{path}, item {id_}", {"id": id_, **row}) for id_, row in items.items()]
    return Table(path, ("id", *document), lambda: iter(made))


def identity(row: Row, columns: Sequence[str]) -> tuple[str, ...]:
    return tuple((as_text(row.values.get(column)) or "").strip() for column in columns)


def repeats(table: Table, columns: Sequence[str]) -> bool:
    seen = set[int]()
    for count, row in enumerate(table, 1):
        seen.add(hash(identity(row, columns)))
        if len(seen) < count:
            return True
    return False


def widened(
    table: Table, item: Sequence[str], owners: Mapping[str, str], fixed: Sequence[str]
) -> Table:
    """A long table with one row for each item.

    `owners` maps a column of labels to the column that says whose they are. Each such cell becomes
    an object of labels by name. Any other column keeps the item's first value, and
    those in `fixed` may have no other.
    """
    items: dict[tuple[str, ...], Row] = {}
    for row in table:
        if not any(key := identity(row, item)):
            raise DataError(f"{row.where} has no {item[0]}, so its label belongs to no item.")
        if key not in items:
            items[key] = Row(row.where, row.values | {column: {} for column in owners})
        merged = items[key].values
        merged |= {c: v for c, v in row.values.items() if merged.get(c) in (None, "")}
        for column in (column for column in fixed if column not in owners):
            if read_label(row.values.get(column)) not in (None, read_label(merged.get(column))):
                raise DataError(
                    f"{row.where} has another {column} than the first row for {excerpt(key[0])}. "
                    "Name the column that tells the items apart with --column id=NAME, or give "
                    "--column rater= if each row is an item of its own."
                )
        for column, owner in owners.items():
            (who,), label = identity(row, [owner]), row.values.get(column)
            if read_label(label) is None:
                continue
            if not who:
                raise DataError(f"{row.where} has a label, but its {owner} is blank. Fill it in.")
            if read_label(merged[column].setdefault(who, label)) != read_label(label):
                raise DataError(
                    f"{row.where}: {who} labels {excerpt(key[0])} twice, as "
                    f"{excerpt(merged[column][who])} and {excerpt(label)}. Keep one, or name the "
                    "column that tells the items apart with --column id=NAME."
                )
    return replace(table, rows=lambda: iter(items.values()))
