"""`calibrate`, and what it returns."""

import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from judgekit.analysis.calibration.inputs import LabelledFiles
from judgekit.analysis.calibration.job import USUAL_SLICES, CalibrationJob, calibration_result
from judgekit.analysis.calibration.study import Study
from judgekit.api.calls import Result, public, run_job
from judgekit.api.columns import Column, Columns, table_of_columns
from judgekit.api.inputs import is_path, names_a_file, open_labelled
from judgekit.core.errors import DataError, UsageError
from judgekit.core.options import (
    CONVEVAL,
    CalibrationOptions,
    CallOptions,
    FileOptions,
    JudgeOptions,
    LabelOptions,
)
from judgekit.core.types import Figure, Json
from judgekit.datasets import data_frame
from judgekit.models import Runtime
from judgekit.results import GradeTable, JobResult, ReadyJob
from judgekit.results.by_parts import has_part_labels, split_into_parts
from judgekit.rubrics import Criteria, Rubric, RubricChoice, load_rubric

if TYPE_CHECKING:
    import pandas


class Calibration(Result):
    """How well each judge agrees with the raters. Printed, it is the whole report."""

    def __init__(self, result: JobResult) -> None:
        super().__init__(result)
        findings, advice = result.findings
        self.status: str = advice.status
        """For the best judge: good, promising, weak, poor or unknown."""
        self.best: str | None = findings.best
        self.best_value: str | None = findings.best_value
        """The cheapest judge that is shown to be within the margin of the best, if any."""
        self.humans: Mapping[str, Figure] = findings.humans
        self.judges: Mapping[str, Mapping[str, Figure]] = {
            name: found.figures for name, found in findings.judges.items()
        }
        """Each judge's figures by name, as in `judges["judge"]["kappa"].ci`."""

    def to_pandas(self) -> "pandas.DataFrame":
        """One row for each judge and figure."""
        return data_frame(
            {"judge": name, "figure": measure, **figure_cells(figure)}
            for name, figures in self.judges.items()
            for measure, figure in figures.items()
        )


def figure_cells(figure: Figure) -> Json:
    low, high = figure.ci or (None, None)
    return {"value": figure.value, "low": low, "high": high, "n": figure.n, "why": figure.why}


def named_rubric(choice: RubricChoice | None, criteria: Criteria | None) -> Rubric | None:
    return load_rubric(choice, criteria) if choice or criteria else None


def calibration_job(
    given: Sequence[Any],
    labels: LabelOptions,
    options: CalibrationOptions,
    rubric: Rubric | None,
    judging: JudgeOptions,
    calls: CallOptions,
    source: FileOptions,
    *,
    labelled_only: bool,
) -> CalibrationJob:
    with _recording_log() as notes:
        files = open_labelled(given, labels, source, rubric)
        labelled = LabelledFiles(files, labels, source.limit, USUAL_SLICES, rubric)
    return CalibrationJob(
        labelled, options, rubric, judging, Runtime(calls), labelled_only=labelled_only, notes=notes
    )


@contextmanager
def _recording_log() -> Iterator[list[str]]:
    """Keeps a copy of what this thread logs, which is how readers say what they leave out."""
    messages: list[str] = []
    thread = threading.get_ident()

    def keep(record: logging.LogRecord) -> bool:
        if record.thread == thread and record.levelno >= logging.WARNING:
            messages.append(record.getMessage())
        return True

    # A handler would silence the one that Python falls back on, and a filter does not.
    logger = logging.getLogger("judgekit")
    logger.addFilter(keep)
    try:
        yield messages
    finally:
        logger.removeFilter(keep)


@public(
    *(CalibrationOptions, LabelOptions, FileOptions, JudgeOptions, CallOptions),
    without=["swap", *CONVEVAL],
    out=None,
    report=None,
)
def calibrate(
    judges: Any,
    humans: Any = None,
    *,
    groups: Column | None = None,
    probabilities: Column | None = None,
    by: Columns | None = None,
    rubric: RubricChoice | None = None,
    criteria: Criteria | None = None,
    labelled_only: bool = False,
    **options: Any,
) -> Calibration:
    """Compare one judge, or a dict of them, with one rater, or a dict of them.

    A judge is the result of `score` or `compare`, or a grade for each row with None for a failure.
    A rater is a label for each row, with None or a blank where they gave none. `costs` are dollars
    per 1,000 rows, and `mapping` renames labels.

    Or give a file, a list of files or a table, and name columns as the command does, with `human`,
    `judge_column` and `by`. docs/calibration.md has the rest.

    >>> calibrate([1, 1, 0, 0], ["Yes", "no", "FAIL", None]).judges["judge"]["kappa"].value
    0.4
    """
    method = CalibrationOptions.from_keywords(options)
    if files := files_named_by(judges, humans, groups=groups, probabilities=probabilities):
        job = calibration_job(
            files,
            label_options(options, humans, by),
            method,
            named_rubric(rubric, criteria),
            JudgeOptions.from_keywords(options),
            CallOptions.from_keywords(options),
            FileOptions.from_keywords(options),
            labelled_only=labelled_only,
        )
        return run_job(Calibration, job, options, rubric, runtime=job.runtime)
    others = {"rubric": rubric, "criteria": criteria, "labelled_only": labelled_only or None}
    refuse_file_keywords(options | others, [*CalibrationOptions.keywords(), "report"])
    table = table_of_columns(judges, humans, groups, probabilities, by)
    notices: list[str] = []
    if has_part_labels(table):
        table, _, notices = split_into_parts(table)
    study = labelled_study(table, method)
    ready = ReadyJob(lambda: replace(calibration_result(study, notices), notices=notices))
    return run_job(Calibration, ready, options)


def files_named_by(judges: Any, humans: Any, **per_row: object) -> list[Any]:
    """The files or the table that the first argument is. Empty if it is columns of grades."""
    if not (names_a_file(judges) or humans is None or is_path(humans) or _has_ids(humans)):
        return []
    for keyword, value in per_row.items():
        if value is not None:
            raise UsageError(
                f"{keyword} goes with lists of grades and labels. For a file or a table, name its "
                "column with columns=."
            )
    if isinstance(judges, list | tuple) and judges and not isinstance(judges[0], Mapping):
        if not all(map(is_path, judges)):
            raise DataError("Give the labels too, with one for each grade: a list, or a column.")
        return list(judges)
    return [judges, humans] if _has_ids(humans) else [judges]


def _has_ids(humans: Any) -> bool:
    """A frame of labels with a column of ids is joined, as a file of them is."""
    return "id" in getattr(humans, "columns", ())


def label_options(options: Mapping[str, Any], humans: Any, by: object) -> LabelOptions:
    """Beside a file, the second argument stands for `human`."""
    if _has_ids(humans):
        humans = None
    if humans is not None and options.get("human") is not None:
        raise UsageError("The labels are named twice. Give them as human= alone.")
    return LabelOptions.from_keywords({"human": humans, **options, "by": by})


def refuse_file_keywords(options: Mapping[str, Any], allowed: Sequence[str]) -> None:
    for keyword, value in options.items():
        if value is not None and keyword not in allowed:
            raise UsageError(
                f"{keyword} goes with a file or a table, and these are lists of grades and labels. "
                "Leave it out."
            )


def labelled_study(
    table: GradeTable, options: CalibrationOptions, *, allow_other_scale: bool = False
) -> Study:
    study = Study.of(table, options, allow_other_scale=allow_other_scale)
    if not study.labelled.any():
        why = " ".join(study.warnings) or "Label some: judgekit.label chooses which."
        raise DataError(f"No row has a label. {why}")
    return study
