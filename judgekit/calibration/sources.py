"""One file of labels, grades or results, opened as a row for each item."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from judgekit.calibration import layouts
from judgekit.calibration.keys import KEY_COLUMN
from judgekit.calibration.typed import read_label
from judgekit.datasets import ALIASES, Row, Table, as_text, map_columns, read_table
from judgekit.errors import DataError
from judgekit.rubrics import load_rubric
from judgekit.scoring.casefiles import group_name
from judgekit.scoring.resultfiles import DETAILS, read_details, recorded_scale
from judgekit.types import Json, Verdict

OWN_FIELDS = ("rater", "judge", "probability")
PROBABILITY = "sampling_probability"
OTHER_JUDGES = "judgekit_others"
VERDICT_COLUMNS = ("value", "label", "reason", "error", DETAILS, OTHER_JUDGES)
ANSWERS = ("prediction", "answer_a", "answer_b")
_HEADINGS = {"question": "Question", "prediction": "Answer", "answer_a": "Answer a"}
_HEADINGS |= {"answer_b": "Answer b", "reference": "Reference"}
_ITEM_NAMES = ("item", "instance", "task", "example", "unit")
_log = logging.getLogger("judgekit")


def other_verdicts(row: Row) -> Json:
    """By name, the verdicts of the judges after the first in a row of `calibrate --out`."""
    others = row.values.get(OTHER_JUDGES)
    with suppress(ValueError):
        others = json.loads(others) if isinstance(others, str) else others
    found = others.items() if isinstance(others, dict) else ()
    return {name: each if isinstance(each, dict) else {"error": "no grade"} for name, each in found}


class Source:
    """`chosen` maps a field to the user's column. `humans` and `judges` are names they gave."""

    def __init__(
        self,
        path: Path,
        chosen: Mapping[str, str],
        humans: Sequence[str] = (),
        judges: Sequence[str] = (),
        sheet: str | None = None,
    ) -> None:
        expected = [*chosen.values(), *humans, *judges, "human", KEY_COLUMN]
        keyed = layouts.read_keyed(path.expanduser()) if sheet is None else None
        table = keyed or read_table(path, sheet=sheet, expect=expected)
        self.path, self.table, self.keyed = table.path, table, keyed is not None
        if (first := next(iter(self.table), None)) is None:
            raise DataError(f"{path} has no rows.")
        self.details = read_details(first.values, first.where)
        """Empty unless this is a results file."""
        self.scale = recorded_scale(self.details)
        named = None if "scale" in self.details else self.details.get("rubric")
        self.rubric = load_rubric(named) if named else None
        """The built-in rubric that these results were graded with, if any."""
        self.is_sheet = KEY_COLUMN in table.columns
        recorded = {**self.details.get("fields", {}), "id": "id"} if self.details else {}
        self.chosen = {f: c for f, c in {**recorded, **chosen}.items() if not c or self.find(c)}
        self.fields = self._map_fields()
        self.long_labels: str | None = None
        """The column of labels, if the file has a row for each label."""
        self._widen(humans, judges)

    def find(self, name: str) -> str | None:
        with suppress(DataError):
            return self.table.column(name)
        return None

    def rows(self, limit: int | None = None) -> Iterator[tuple[str, Row]]:
        """Each row with its id, which is its number if it has none."""
        column = self.fields.get("id", "")
        for number, row in enumerate(islice(self.table, limit), 1):
            yield group_name(row.values.get(column)) or str(number), row

    def text(self, row: Row, field: str) -> str:
        column = self.fields.get(field)
        return (as_text(row.values.get(column)) or "") if column else ""

    def texts(self, row: Row) -> dict[str, str]:
        return {title: text for f, title in _HEADINGS.items() if (text := self.text(row, f))}

    def answers(self, row: Row) -> list[str]:
        """Without what a spreadsheet may change: spacing, and the guard before a formula."""
        return ["".join(self.text(row, field).split()).lstrip("'")[:4000] for field in ANSWERS]

    def verdict(self, row: Row, details: Json) -> Verdict:
        """The verdict on a row of a results file."""
        texts = {
            name: as_text(row.values.get(name)) or None for name in ("label", "reason", "error")
        }
        value = read_label(row.values.get("value"))
        fits = not isinstance(value, str) and not texts["error"]
        if fits and self.scale and isinstance(value, float):
            fits = self.scale.low <= value <= self.scale.high
        return Verdict.from_dict(details | texts | {"value": value if fits else None})

    @cached_property
    def nested(self) -> dict[str, set[str]]:
        """The names inside each column that holds several labels in a cell."""
        found: dict[str, set[str]] = {}
        for row in self.table:
            for column, cell in row.values.items():
                if isinstance(cell, dict | list) or (isinstance(cell, str) and cell[:1] == "{"):
                    names = (name for name, _, _ in layouts.parts_of(cell) if name)
                    found.setdefault(column, set()).update(names)
        return found

    def _map_fields(self) -> dict[str, str]:
        fields = {f: self.table.column(c) for f, c in self.chosen.items() if c}
        for field in (field for field in ALIASES if field not in self.chosen):
            try:
                found = map_columns(self.table, [field, *self.chosen], self.chosen)
            except DataError:
                # Texts only illustrate the report, so an ambiguous one can be done without.
                if field in ("id", "group"):
                    raise
            else:
                fields |= found
        if "probability" not in self.chosen and (column := self.find(PROBABILITY)):
            fields["probability"] = column
        return fields

    def _widen(self, humans: Sequence[str], judges: Sequence[str]) -> None:
        columns, owners = self.table.columns, dict[str, str]()
        named_humans, named_judges = ([*filter(None, map(self.find, n))] for n in (humans, judges))
        unnamed = [c for c in columns if c not in (*named_humans, *named_judges)]
        rater, judge = (
            self.fields.get(field) if field in self.chosen else layouts.named_like(unnamed, names)
            for field, names in (("rater", layouts.RATER_NAMES), ("judge", ("judge",)))
        )
        verdicts = ("value", "label") if self.details else ()
        free = [c for c in columns if c not in (*named_judges, *verdicts)]
        usual = layouts.named_like(free, ("input_label", "human", *layouts.GRADE_NAMES))
        label = next((c for c in named_humans if c in free), usual)
        if rater and label and len(named_humans) < 2:
            owners[label] = rater
        if judge:
            owners |= dict.fromkeys(named_judges, judge)
        if not owners or self.is_sheet:
            return
        id_ = self.fields.get("id") or layouts.named_like(columns, _ITEM_NAMES)
        item = [id_] if id_ else [self.fields[f] for f in _HEADINGS if f in self.fields]
        asked = "rater" in self.chosen or "judge" in self.chosen
        if not item:
            advice = f"{self.path} has no id to match its labels by. Give --column id=NAME."
            if asked:
                raise DataError(advice)
            _log.warning("%s Each row is read as an item of its own.", advice)
        elif asked or layouts.repeats(self.table, item):
            fixed = [*named_judges, *(self.fields[f] for f in ANSWERS if f in self.fields)]
            self.table = layouts.widened(self.table, item, owners, fixed)
            self.long_labels = label if label in owners else None
            self.fields |= {"id": id_} if id_ else {}

    def only(self, rows: Sequence[int]) -> Table:
        """The table with just these rows, counted from 0."""
        wanted, table = set(rows), self.table
        return replace(table, rows=lambda: (r for n, r in enumerate(table) if n in wanted))
