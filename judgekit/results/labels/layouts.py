"""A file of labels in any of its usual layouts, opened as one row for each item."""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from judgekit.core.errors import DataError, excerpt
from judgekit.core.resources import user_path
from judgekit.core.types import ANSWER_FIELDS, HEADINGS, Json
from judgekit.datasets import (
    ALIASES,
    Dataset,
    Row,
    as_text,
    fold,
    map_columns,
    read_json,
    read_table,
)
from judgekit.datasets.table import KNOWN_HEADERS
from judgekit.results.labels.parsing import read_label, unwrapped
from judgekit.results.labels.sheets import KEY_COLUMN, SheetKey
from judgekit.results.rows import DETAILS, HEADLINE

RATER_NAMES = ("rater", "annotator", "labeller", "labeler", "reviewer", "worker", "coder", "grader")
GRADE_NAMES = ("label", "rating", "score", "grade", "verdict", "value", "annotation", "judgement")
REASON_NAMES = ("reason", "reasoning", "explanation", "rationale", "raw")
OWN_FIELDS = ("rater", "judge", "probability")
"""What `--column` can name in a file of labels, beside the fields of a case."""
PROBABILITY = "sampling_probability"
BY_RATER = "labels by rater and item"
_ITEM_NAMES = ("item", "instance", "task", "example", "unit")


class LabelFile:
    """`chosen` maps a field to the user's column. `humans` and `judges` are names they gave.

    `verdict_columns` are those in which judgekit wrote its own verdict, which are never labels.
    """

    def __init__(
        self,
        table: Dataset,
        chosen: Mapping[str, str],
        humans: Sequence[str] = (),
        judges: Sequence[str] = (),
        verdict_columns: Collection[str] = (),
    ) -> None:
        self.table, self.name, self.verdict_columns = table, table.name, verdict_columns
        self.path = table.path or Path(table.name)
        self.is_sheet = KEY_COLUMN in table.columns
        self.chosen = {field: c for field, c in chosen.items() if not c or self.find(c)}
        self.fields = self._map_fields()
        self.long_labels: str | None = None
        """The column of labels, if the file has a row for each label."""
        self._widen(humans, judges)

    def find(self, name: str) -> str | None:
        with suppress(DataError):
            return self.table.column(name)
        return None

    @cached_property
    def earlier_verdicts(self) -> set[str]:
        """The columns in which results that were graded again keep the verdicts that they had.

        Each grading moves `label` to the first free name of `input_label`, `input_input_label`
        and so on. So the longest names are the verdicts', and any shorter one is the user's own.
        """

        def kept_as(name: str) -> list[str]:
            found = [c for c in self.table.columns if re.fullmatch(f"(input_)+{name}", c)]
            return sorted(found, key=len, reverse=True)

        gradings = len(kept_as(DETAILS))
        return {column for name in HEADLINE for column in kept_as(name)[:gradings]}

    def column_for(self, name: str, flag: str) -> str:
        """A column, a path, or a field's column, as `system` stands for `model`."""
        return self.find(name) or self.fields.get(name) or self.table.column(name, flag)

    def text(self, row: Row, field: str) -> str:
        column = self.fields.get(field)
        return (as_text(row.get(column)) or "") if column else ""

    @cached_property
    def first_key(self) -> SheetKey:
        """Of a label sheet."""
        return SheetKey.of(next(iter(self.table)))

    @cached_property
    def labelled_metric(self) -> str | None:
        return self.first_key.metric if self.is_sheet else None

    def results_path(self) -> Path:
        """Where the results that a label sheet was made from are now."""
        named, folder = Path(self.first_key.results), self.path.parent
        for path in (folder / named, folder / named.name, Path(named.name)):
            if os.path.exists(path):  # noqa: PTH110 (Path raises on a long name)
                return path
        raise DataError(
            f"{self.path} was made from {named}, which is no longer there. Name the results file "
            f"too: judgekit calibrate RESULTS {self.path}"
        )

    @cached_property
    def nested(self) -> dict[str, set[str]]:
        """The names inside each column that holds several labels in a cell."""
        found: dict[str, set[str]] = {}
        for row in self.table:
            for column, cell in row.values.items():
                if isinstance(cell, dict | list) or (isinstance(cell, str) and cell[:1] == "{"):
                    names = (name for name, _, _ in parts_of(cell) if name)
                    found.setdefault(column, set()).update(names)
        return found

    def _map_fields(self) -> dict[str, str]:
        fields = {f: self.table.column(c) for f, c in self.chosen.items() if c}
        for field in ALIASES:
            if field in self.chosen:
                continue
            try:
                fields |= map_columns(self.table, [field, *self.chosen], self.chosen)
            except DataError:
                # Texts only illustrate the report, so an ambiguous one can be done without.
                if field in ("id", "group"):
                    raise
        if "probability" not in self.chosen and (column := self.find(PROBABILITY)):
            fields["probability"] = column
        return fields

    def _widen(self, humans: Sequence[str], judges: Sequence[str]) -> None:
        """Makes a table that has a row for each label into one with a row for each item."""
        columns = self.table.columns
        named_humans = list(filter(None, map(self.find, humans)))
        named_judges = list(filter(None, map(self.find, judges)))
        unnamed = [c for c in columns if c not in (*named_humans, *named_judges)]
        rater, judge = self.fields.get("rater"), self.fields.get("judge")
        if "rater" not in self.chosen:
            rater = named_like(unnamed, RATER_NAMES)
        if "judge" not in self.chosen:
            judge = named_like(unnamed, ["judge"])
        of_judges = (*named_judges, *self.verdict_columns, *self.earlier_verdicts)
        free = [c for c in columns if c not in of_judges]
        usual = named_like(free, ("input_label", "human", *GRADE_NAMES))
        label = next((c for c in named_humans if c in free), usual)
        owners = {}
        if rater and label and len(named_humans) < 2:
            owners[label] = rater
        if judge:
            owners |= dict.fromkeys(named_judges, judge)
        if not owners or self.is_sheet:
            return
        id_ = self.fields.get("id") or named_like(columns, _ITEM_NAMES)
        item = [id_] if id_ else [self.fields[f] for f in HEADINGS if f in self.fields]
        asked = "rater" in self.chosen or "judge" in self.chosen
        if not item:
            # Rows of one rater are all different items. Those of several may be the same ones.
            several = any(_varies(self.table, owner) for owner in owners.values())
            if asked or several:
                field = "rater" if rater in owners.values() else "judge"
                raise DataError(
                    f"{self.path} has no id to match its labels by. Give --column id=NAME, or "
                    f"--column {field}= if each row is an item of its own."
                )
        elif asked or _repeats(self.table, item):
            fixed = [*named_judges, *(self.fields[f] for f in ANSWER_FIELDS if f in self.fields)]
            self.table = _widened(self.table, item, owners, fixed)
            self.long_labels = label if label in owners else None
            if id_:
                self.fields["id"] = id_


def open_table(path: Path, sheet: str | None, expect: Sequence[str]) -> Dataset:
    keyed = _read_by_rater(user_path(path)) if sheet is None else None
    return keyed or read_table(path, sheet=sheet, expect=[*expect, "human", "value", KEY_COLUMN])


def column_named(columns: Iterable[str], names: Iterable[str]) -> str | None:
    """The column with the first of these names, in any case and spacing."""
    by_folded = {fold(column): column for column in columns}
    return next((by_folded[name] for name in map(fold, names) if name in by_folded), None)


def named_like(columns: Collection[str], names: Sequence[str]) -> str | None:
    """The column with the first of these names, alone or followed by `id` or `name`."""
    return column_named(columns, (name + ending for name in names for ending in ("", "id", "name")))


def parts_of(cell: object) -> Iterator[tuple[str | None, object, str | None]]:
    """Whose label, the label, and any reason, for each label that a cell holds.

    >>> list(parts_of({"ann": 4, "bo": {"score": 2, "reason": "Vague."}}))
    [('ann', 4, None), ('bo', 2, 'Vague.')]
    """
    cell = unwrapped(cell)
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
    item = unwrapped(item)
    if not isinstance(item, dict) or not (grade := named_like(item, GRADE_NAMES)):
        return item, None
    return item[grade], as_text(item.get(named_like(item, REASON_NAMES)))


def _read_by_rater(path: Path) -> Dataset | None:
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
    return Dataset(path, ("id", *document), lambda: iter(made), format=BY_RATER)


def _identity(row: Row, columns: Sequence[str]) -> tuple[str, ...]:
    return tuple((as_text(row.values.get(column)) or "").strip() for column in columns)


def _varies(table: Dataset, column: str) -> bool:
    return len({_identity(row, [column]) for row in table}) > 1


def _repeats(table: Dataset, columns: Sequence[str]) -> bool:
    seen = set[int]()
    for count, row in enumerate(table, 1):
        seen.add(hash(_identity(row, columns)))
        if len(seen) < count:
            return True
    return False


def _widened(
    table: Dataset, item: Sequence[str], owners: Mapping[str, str], fixed: Sequence[str]
) -> Dataset:
    """A long table with one row for each item.

    `owners` maps a column of labels to the column that says whose they are. Each such cell becomes
    an object of labels by name. Any other column keeps the item's first value, and
    those in `fixed` may have no other.
    """
    items: dict[tuple[str, ...], Row] = {}
    fixed = [column for column in fixed if column not in owners]
    for row in table:
        if not any(key := _identity(row, item)):
            raise DataError(f"{row.where} has no {item[0]}, so its label belongs to no item.")
        if key not in items:
            items[key] = Row(row.where, row.values | {column: {} for column in owners})
        merged = items[key].values
        merged |= {c: v for c, v in row.values.items() if merged.get(c) in (None, "")}
        for column in fixed:
            if read_label(row.values.get(column)) not in (None, read_label(merged.get(column))):
                raise DataError(
                    f"{row.where} has another {column} than the first row for {excerpt(key[0])}. "
                    "Name the column that tells the items apart with --column id=NAME, or give "
                    "--column rater= if each row is an item of its own."
                )
        for column, owner in owners.items():
            (who,), label = _identity(row, [owner]), row.values.get(column)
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
