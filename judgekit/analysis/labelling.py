"""A blind sheet of the rows most worth labelling."""

import logging
import math
import os
import shlex
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from judgekit.core.errors import DataError, UsageError
from judgekit.core.options import SheetOptions
from judgekit.core.types import ANSWER_FIELDS, CASE_FIELDS, NoGrade, Unscored, Verdict, digest
from judgekit.datasets import (
    SHEET_SUFFIXES,
    FileKind,
    as_text,
    check_outputs,
    check_replaceable,
    fold,
    is_chat,
    kind_of,
    list_in_cell,
    no_picture,
    read_chat,
    write_sheet,
)
from judgekit.grading.parts_to_label import (
    is_labelled_in_parts,
    part_words,
    parts_to_label,
    require_parts,
)
from judgekit.grading.shown import RowViews
from judgekit.reports import Note, Report, counted
from judgekit.results import JobResult, ResultsFile, ResultsWriter
from judgekit.results.labels import KEY_COLUMN, NOTES, SheetKey, holds_labels, read_label
from judgekit.results.labels.parts import PART_COLUMN, PART_TEXT
from judgekit.results.labels.questions import LabelQuestion
from judgekit.results.labels.store import LabelStore, SheetRecord, store_path
from judgekit.results.row_names import RowNames
from judgekit.results.seen import NAMELESS, SeenRows
from judgekit.stats.intervals import Floats
from judgekit.stats.sampling import draw_sample, inclusion_probabilities

_log = logging.getLogger("judgekit")
_GRADE_BANDS = 10
# A rater reads the background first and the answer last.
_FIRST, _LAST = ("history", "context"), ("question", "reference", "focus_points", "checklist")
_SHOWN = (
    *_FIRST,
    *(name for name in CASE_FIELDS if name not in (*_FIRST, *_LAST, *ANSWER_FIELDS, "ability")),
    *_LAST,
)


class LabelSheetJob:
    """Rows come in random order, so a sheet that is filled only part of the way is still fair."""

    def __init__(self, file: ResultsFile, path: Path, options: SheetOptions) -> None:
        self._file, self._path = file, path
        self._size, self._seed = options.limit, options.seed
        self._raters = options.human or ("human",)
        self._metric, self.inputs = file.metric(options.metric), [file.path]
        self._shown = self._shown_columns(options.show)
        if options.parts:
            require_parts([self._metric] if self._metric else [])
        self._in_parts = bool(
            self._metric and is_labelled_in_parts(self._metric, asked_for=options.parts)
        )
        check_outputs([path], self.inputs)
        self._check()

    def run(self, writer: ResultsWriter | None) -> JobResult:
        file, path, metric = self._file, self._path, self._metric
        verdicts = []
        namer = RowNames(file)
        for row in file.rows():
            namer.add(row)
            verdicts.append(gist(row.verdicts.get(metric.name if metric else "") or Verdict()))
        names = namer.names
        chances = inclusion_probabilities(doubt_of(verdicts), self._size)
        order = draw_sample(chances, np.random.default_rng(self._seed)).tolist()
        key = SheetKey(
            row="",
            draw=digest(self._seed, self._size, chances.sum(), chances.std(), names)[:4],
            chance=1,
            results=_path_from(path, file.path),
            raters=SheetKey.marks(self._raters),
            metric=metric.name if metric and len(file.metrics) > 1 else "",
        )
        keys = {row: key._replace(row=names[row], chance=float(chances[row])) for row in order}
        columns = self._write(keys)
        self._record(key.draw, names, {names[row] for row in order})
        data = {"sheet": str(path), "n": len(names), "chosen": len(order), "columns": columns}
        title = f"Wrote {len(order):,} of {len(names):,} rows to {path}"
        notes = [Note(self._next_step())]
        if metric:
            unscored = Unscored.of(each.no_grade for each in verdicts)
            data |= unscored.to_dict()
            if any(unscored):
                notes.append(Note(f"Of all the rows, {unscored}.", "muted"))
        return JobResult(report=Report(title, notes, data))

    def _write(self, keys: Mapping[int, SheetKey]) -> list[str]:
        """Writes the rows that have `keys`, in that order, and returns the sheet's columns."""
        metric = self._metric
        views = RowViews(self._file)
        blanks = ["" for _ in (*self._raters, NOTES)]
        lines = {}
        for index, row in enumerate(self._file.rows()):
            if index not in keys:
                continue
            texts = [_readable(row.source.get(column)) for column in self._shown.values()]
            parts: Sequence[Sequence[str]] = [()]
            if metric and self._in_parts:
                parts = parts_to_label(metric, views.case(row), row.verdicts.get(metric.name))
            lines[index] = [[row.id, *texts, *part, *blanks, str(keys[index])] for part in parts]
        of_parts = [PART_COLUMN, PART_TEXT] if self._in_parts else []
        columns = ["id", *self._shown, *of_parts, *self._raters, NOTES, KEY_COLUMN]
        write_sheet(self._path, columns, [line for index in keys for line in lines[index]])
        return columns

    def _record(self, draw: str, names: Sequence[str], drawn: set[str]) -> None:
        """Notes the sheet beside the results, so that any results on these rows find its labels."""
        if self._metric is None:
            return
        store, question = LabelStore(store_path(self._file.path)), LabelQuestion.of(self._metric)
        place = _path_from(store.path, self._path)
        seen = {}
        for rater in self._raters:
            if rater != NAMELESS and (own := SeenRows(rater).names & drawn):
                seen[rater] = sorted(own)
                _log.warning(
                    "%s has seen the verdicts of %s in this sheet, so no figure will use their "
                    "labels for those. Someone else can label them.",
                    *(rater, counted(len(own), "row")),
                )
        record = SheetRecord(place, draw, question.id, " ".join(names), seen, len(drawn))
        try:
            if (store.path, record) not in store.contents.sheets:
                store.add(question, record)
        except UsageError as error:
            _log.warning("%s Name the sheet wherever its labels are wanted.", error)

    def _next_step(self) -> str:
        metric, levels = self._metric, ""
        if metric and (scale := metric.scale):
            levels = ", ".join(level.label for level in scale.levels if level.label) or str(scale)
            if self._in_parts:
                levels = "{} or {}, for the part on each line".format(*part_words(metric))
            elif metric.wording.parts:
                levels = "a share from 0 to 1, or pass or fail for the whole row"
        what = " and ".join(self._raters)
        if metric and len(self._file.metrics) > 1:
            what += f" for {metric.name}"
        if levels:
            what += f" ({levels})"
        command = f"judgekit calibrate {shlex.quote(str(self._path))}"
        return f"Fill in {what}, from the top down. Then run: {command}"

    def _shown_columns(self, show: Sequence[str]) -> dict[str, str]:
        """Only what the judge saw. Any other column may hold a grade, or name the system."""
        file, rubric = self._file, self._file.builtin_rubric(self._metric)
        extra = [file.table.column(name, "--show") for name in show]
        if rubric:
            extra += filter(None, map(file.find, rubric.columns))
        extra += filter(None, map(file.fields.get, file.own_inputs))
        shown = {field: file.fields[field] for field in _SHOWN if field in file.fields}
        answers = {field: file.fields[field] for field in ANSWER_FIELDS if field in file.fields}
        if file.answers_in_chat:
            answers = {"messages": shown.pop("history")}
        already = ("id", *shown.values(), *answers.values())
        return shown | {column: column for column in extra if column not in already} | answers

    def _check(self) -> None:
        source, path, shown = self._file, self._path, self._shown
        if source.is_sheet:
            raise DataError(
                f"{source.path} is a sheet already. Name the results that it was made from."
            )
        if path.suffix.lower() not in SHEET_SUFFIXES:
            raise UsageError(f"{path} is not a sheet's name. End it in .csv, .tsv or .xlsx.")
        if not shown:
            raise DataError(
                f"{source.path} has no text for a rater to read. Its columns are "
                f"{', '.join(source.table.columns)}. Choose with --column prediction=NAME or "
                "--show."
            )
        for column in shown:
            if column in source.table.columns and column not in source.input_columns:
                raise UsageError(f"{column!r} is part of the verdict, which raters must not see.")
        taken = {*map(fold, ("id", NOTES, KEY_COLUMN, *shown))}
        # `calibrate` finds the raters' columns by their not being in the results.
        taken |= {f for f in map(fold, source.table.columns) if not f.startswith("human")}
        for name in self._raters:
            if fold(name) in taken or not name.strip():
                raise UsageError(
                    f"A rater cannot be called {name!r}: the name is taken. Use another."
                )
            taken.add(fold(name))
        check_replaceable(path, FileKind.SHEET)
        given = [column for column in source.input_columns if not holds_labels(column)]
        if kind_of(path) and _is_filled(ResultsFile.open(path, {}), [*shown, *given]):
            raise UsageError(f"{path} already holds labels. Choose another name with --out.")


def _path_from(file: Path, target: Path) -> str:
    """How `file` refers to `target`, so that the two can be moved together."""
    return Path(os.path.relpath(target.resolve(), file.resolve().parent)).as_posix()


def _is_filled(sheet: ResultsFile, shown: Collection[str]) -> bool:
    """Whether anyone has written in it. They may have used the notes, or a column of their own."""
    printed = ("id", KEY_COLUMN, PART_COLUMN, PART_TEXT, *shown, *CASE_FIELDS)
    own = [column for column in sheet.table.columns if column not in printed]
    return any(read_label(row.values.get(c)) is not None for row in sheet.table for c in own)


class Gist(NamedTuple):
    """What a verdict says about how much its row needs a label. NaN stands for none."""

    value: float
    confidence: float
    split: bool
    """Whether the judge was at odds with itself."""
    no_grade: NoGrade | None


def gist(verdict: Verdict) -> Gist:
    split = bool(verdict.spread) or len({order.label for order in verdict.orders}) > 1
    value, confidence = (math.nan if v is None else v for v in (verdict.value, verdict.confidence))
    return Gist(value, confidence, split, verdict.no_grade)


def doubt_of(verdicts: Sequence[Gist]) -> Floats:
    """A guess at the standard deviation of the judge's error on each row, from 0 to 1.

    A poor guess costs precision and never bias, because each row's chance is recorded. A row with
    nothing to grade has no doubt. It keeps the least chance that any row has, since the labels
    may later check a judge that does grade it.
    """
    gradable = np.array([each.no_grade in (None, NoGrade.JUDGE_FAILED) for each in verdicts])
    return np.where(gradable, _doubt_of_grades(verdicts), 0.0)


def _doubt_of_grades(verdicts: Sequence[Gist]) -> Floats:
    """It is greatest for a row that has no grade, or on which the judge was split."""
    values = np.array([each.value for each in verdicts], float)
    confidence = np.array([each.confidence for each in verdicts], float)
    split = np.array([each.split for each in verdicts], bool)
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
    return np.where(scored & ~split, doubt, 1.0)


def _readable(cell: object) -> str:
    """A chat reads as a dialogue, and a list of texts goes a line or a paragraph each."""
    items = list_in_cell(cell) if isinstance(cell, str) else cell
    if is_chat(items):
        with suppress(DataError):
            chat = read_chat(items, no_picture)
            lines = []
            for message in chat:
                pictures = ["[picture]" for _ in message.images]
                lines.append(" ".join([f"{message.role}: {message.transcript}", *pictures]))
            return "\n\n".join(lines)
    if isinstance(items, list) and all(isinstance(item, str) for item in items):
        return ("\n\n" if any("\n" in item for item in items) else "\n").join(items)
    return as_text(cell) or ""
