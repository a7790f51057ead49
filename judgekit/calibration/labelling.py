"""A blind sheet of the rows most worth labelling."""

import math
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from judgekit.calibration.columns import NOTES, pick_raters
from judgekit.calibration.keys import KEY_COLUMN, Key, RowNames
from judgekit.calibration.sources import ANSWERS, VERDICT_COLUMNS, Source
from judgekit.calibration.typed import read_label
from judgekit.datasets import as_text, fold, write_sheet
from judgekit.datasets.sheets import SHEET_SUFFIXES
from judgekit.errors import DataError, UsageError
from judgekit.scoring.resultfiles import read_details
from judgekit.stats.intervals import Floats
from judgekit.stats.sampling import draw_sample, inclusion_probabilities
from judgekit.types import Verdict, digest

_SHOWN = ("history", "context", "images", "question", "reference", "focus_points")
_GRADE_BANDS = 10


class Sheet(NamedTuple):
    rows: int
    of: int
    columns: Sequence[str]


def write_labelling_sheet(
    source: Source, path: Path, *, size: int, raters: Sequence[str], show: Sequence[str], seed: int
) -> Sheet:
    """Rows come in random order, so a sheet that is filled only part of the way is still fair."""
    shown = _shown_columns(source, show)
    _check(source, path, raters, shown)
    verdicts, names, namer = [], [], RowNames()
    for id_, row in source.rows():
        names.append(namer.name(id_, source.answers(row)))
        verdicts.append(_gist(source.verdict(row, read_details(row.values, row.where))))
    chances = inclusion_probabilities(_doubt(verdicts), size)
    order = draw_sample(chances, np.random.default_rng(seed)).tolist()
    results = Path(os.path.relpath(source.path.resolve(), path.resolve().parent)).as_posix()
    draw = digest(seed, size, chances.sum(), chances.std())[:4]
    lines = {index: list[str]() for index in order}
    for index, (id_, row) in enumerate(source.rows()):
        if index in lines:
            texts = [_readable(row.values.get(column)) for column in shown.values()]
            key = Key(names[index], draw, float(chances[index]), results)
            lines[index] = [id_, *texts, *[""] * len(raters), "", str(key)]
    columns = ["id", *shown, *raters, NOTES, KEY_COLUMN]
    write_sheet(path, columns, lines.values())
    return Sheet(len(order), len(names), columns)


def _shown_columns(source: Source, show: Sequence[str]) -> dict[str, str]:
    """Only what the judge saw. Any other column may hold a grade, or name the system."""
    fields = source.fields
    extra = [source.table.column(name, "--show") for name in show]
    extra += filter(None, map(source.find, source.rubric.columns if source.rubric else ()))
    shown = {field: fields[field] for field in _SHOWN if field in fields}
    answers = {field: fields[field] for field in ANSWERS if field in fields}
    already = ("id", *shown.values(), *answers.values())
    return shown | {column: column for column in extra if column not in already} | answers


def _check(source: Source, path: Path, raters: Sequence[str], shown: dict[str, str]) -> None:
    if source.is_sheet:
        raise DataError(
            f"{source.path} is a sheet already. Name the results that it was made from."
        )
    if path.suffix.lower() not in SHEET_SUFFIXES:
        raise UsageError(f"{path} is not a sheet's name. End it in .csv, .tsv or .xlsx.")
    if not shown:
        raise DataError(
            f"{source.path} has no text for a rater to read. Its columns are "
            f"{', '.join(source.table.columns)}. Choose with --column prediction=NAME or --show."
        )
    if telling := [column for column in shown if source.details and column in VERDICT_COLUMNS]:
        raise UsageError(f"{telling[0]!r} is part of the verdict, which raters must not see.")
    taken = {*map(fold, ("id", NOTES, KEY_COLUMN, *shown))}
    # `calibrate` finds the raters' columns by their not being in the results.
    taken |= {f for f in map(fold, source.table.columns) if not f.startswith("human")}
    for name in raters:
        if fold(name) in taken or not name.strip():
            raise UsageError(f"A rater cannot be called {name!r}: the name is taken. Use another.")
        taken.add(fold(name))
    if held := _worth_keeping(path, source):
        raise UsageError(f"{path} already holds {held}. Choose another name with --out.")


def _worth_keeping(path: Path, results: Source) -> str | None:
    """Only a blank sheet may be replaced. Any other table may hold labels under any name."""
    with suppress(UsageError):
        sheet = Source(path, {})
        if not sheet.is_sheet:
            return "other data"
        columns = [pick.column for pick in pick_raters([results, sheet], ())]
        if any(read_label(r.values.get(c)) is not None for r in sheet.table for c in columns):
            return "labels"
    return None


def _gist(verdict: Verdict) -> tuple[float, float, bool]:
    """The grade, the confidence, and whether the judge was at odds with itself."""
    split = bool(verdict.spread) or len({order.label for order in verdict.orders}) > 1
    value, confidence = (math.nan if v is None else v for v in (verdict.value, verdict.confidence))
    return value, confidence, split


def _doubt(verdicts: Sequence[tuple[float, float, bool]]) -> Floats:
    """A guess at the standard deviation of the judge's error on each row, from 0 to 1.

    A poor guess costs precision and never bias, because each row's chance is recorded.
    """
    values, confidence, split = np.array(verdicts, float).T
    scored = ~np.isnan(values)
    if not scored.any():
        return np.ones(len(values))
    low, span = values[scored].min(), np.ptp(values[scored]) or 1
    bands = np.where(scored, ((values - low) / span * _GRADE_BANDS).round(), -1).tolist()
    counts = Counter(bands)
    # A rare grade is more often wrong, and agreement cannot be measured without some of it.
    rarity = np.array([counts[band] for band in bands]) ** -0.5
    doubt = 0.7 * rarity / rarity[scored].max() if len(counts) > 1 else np.full(len(values), 0.7)
    unsure = 2 * np.sqrt((confidence * (1 - confidence)).clip(0))
    doubt = np.where(np.isnan(confidence), doubt, (doubt + unsure) / 2)
    return np.where(scored & (split == 0), doubt, 1.0)


def _readable(cell: object) -> str:
    """A list of texts, such as several references, goes a line each."""
    if isinstance(cell, list) and all(isinstance(item, str) for item in cell):
        return "\n".join(cell)
    return as_text(cell) or ""
