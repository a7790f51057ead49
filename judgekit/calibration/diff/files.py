"""Reading one side of a diff: a results file, or any table with an id and a value."""

import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from judgekit.calibration.typed import plain_id
from judgekit.datasets import Row, Table, as_text, fold, is_missing, map_columns, read_table
from judgekit.errors import DataError, excerpt
from judgekit.rubrics import Level, Scale
from judgekit.scoring.casefiles import group_name
from judgekit.scoring.resultfiles import read_details, recorded_scale
from judgekit.types import Json

_PASS_OR_FAIL = Scale("score", (Level(0), Level(1)))
_NO_VALUE = ("", "nan", "null", "none", "na", "n/a")
_SUMMARIES = ("total", "grandtotal", "sum", "mean", "average")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_TEXT_KEPT = 600
_TEXTS = ("question", "reference", "prediction", "reason")


class Graded(NamedTuple):
    value: float | None
    group: str | None
    question: str
    reference: str
    prediction: str
    reason: str


class Source(NamedTuple):
    """A rubric or a judge, as a results file names it."""

    name: str
    fingerprint: str | None


@dataclass
class Side:
    path: Path
    rows: dict[str, Graded] = field(default_factory=dict)
    scale: Scale | None = None
    rubrics: set[Source] = field(default_factory=set)
    judges: set[Source] = field(default_factory=set)


def read_side(path: Path, chosen: Mapping[str, str], sheet: str | None = None) -> Side:
    """`chosen` maps a field to the column that the user named for it."""
    table = read_table(path, sheet=sheet, expect=["value", *chosen.values()])
    columns = _columns(table, chosen)
    # What judgekit recorded about a verdict says nothing of a value from another column.
    own_values = fold(columns.get("value", "")) == "value"
    side, places = Side(path), dict[str, str]()
    for row in table:
        details = read_details(row.values, row.where)
        if details and own_values:
            _note_sources(side, details, row.where)
        key = _id(row, columns["id"])
        if places.setdefault(key, row.where) != row.where or key in side.rows:
            raise DataError(
                f"{row.where}: the id {excerpt(key)} is a duplicate of the one at {places[key]}. "
                "Rows are joined by id, so each needs its own. Choose another column with "
                "--column id=NAME."
            )
        failed = own_values and bool(group_name(row.values.get("error") or None))
        value = None if failed else _value(row, columns["value"], side.scale)
        group = group_name(row.values.get(columns.get("group", "")))
        if "group" not in chosen:
            group = details.get("group", group)
        moved = details.get("fields", {})
        texts = (row.values.get(columns.get(name) or moved.get(name, name)) for name in _TEXTS)
        side.rows[key] = Graded(value, group, *((as_text(t) or "")[:_TEXT_KEPT] for t in texts))
    if not side.rows:
        raise DataError(f"{path} has no rows.")
    if table.flat and not details and fold(key) in _SUMMARIES:
        raise DataError(
            f"{row.where}: the last row, {excerpt(key)}, looks like a summary of the others. "
            "Delete it, or give it another id."
        )
    return side


def _columns(table: Table, chosen: Mapping[str, str]) -> dict[str, str]:
    # A results file may hold the input's `uid` or `cluster` too, which are then no rivals.
    exact: dict[str, str] = {
        name: name for name in ("id", "value", "group") if name in table.columns
    }
    wanted = ["id", "value", "group", *(name for name in _TEXTS if name in chosen)]
    columns = map_columns(table, wanted, {**exact, **chosen})
    for name in ("id", "value"):
        if name not in columns and table.columns:
            raise DataError(
                f"{table.path} has no {name!r} column. Its columns are "
                f"{', '.join(table.columns)}. Give a file that judgekit wrote with --out, or "
                f"choose a column with --column {name}=NAME."
            )
    return columns


def _note_sources(side: Side, details: Json, where: str) -> None:
    judge_print, rubric_print = details.get("fingerprints") or (None, None)
    if details.get("judge"):
        side.judges.add(Source(details["judge"], judge_print))
    rubric = Source(details.get("rubric") or "", rubric_print)
    if rubric.name and rubric not in side.rubrics:
        side.rubrics.add(rubric)
        scale = recorded_scale(details)
        if side.scale and scale and scale.values != side.scale.values:
            raise DataError(
                f"{where} is graded {scale}, but the rows before it {side.scale}. "
                "Keep each rubric's rows in a file of their own."
            )
        side.scale = scale


def _id(row: Row, column: str) -> str:
    text = group_name(row.values.get(column))
    if text is None:
        raise DataError(f"{row.where} has no id. Rows are joined by id, so each needs one.")
    return plain_id(text)


def _value(row: Row, column: str, scale: Scale | None) -> float | None:
    cell = row.values.get(column)
    text = unicodedata.normalize("NFKC", as_text(cell) or "").strip()
    if is_missing(cell) or text.casefold() in _NO_VALUE:
        return None
    try:
        value = math.nan if _THOUSANDS.fullmatch(text) else float(text.replace(",", "."))
    except ValueError:
        level = (scale or _PASS_OR_FAIL).find(text)
        value = level.value if level else math.nan
    if not abs(value) < 1e100:
        raise DataError(
            f"{row.where}: {excerpt(cell)} in the column {column!r} is not a grade. Write a plain "
            "number, or pass or fail, or leave it blank if the row is unscored."
        )
    if scale and not scale.low - 1e-9 <= value <= scale.high + 1e-9:
        raise DataError(
            f"{row.where}: {excerpt(cell)} is not on the rubric's scale ({scale}). "
            "Leave it blank if the row is unscored."
        )
    return value
