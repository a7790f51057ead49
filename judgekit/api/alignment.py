"""`align`, and what it returns."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from judgekit.analysis.alignment.job import USUAL_SLICES, AlignJob
from judgekit.analysis.alignment.outcome import AlignmentOutcome
from judgekit.analysis.alignment.report import curve_as_json
from judgekit.analysis.alignment.scores_job import ScoresAlignJob
from judgekit.analysis.calibration.inputs import LabelledFiles
from judgekit.api.calibration import (
    files_named_by,
    label_options,
    named_rubric,
    refuse_file_keywords,
)
from judgekit.api.calls import Result, public, run_job, warn
from judgekit.api.columns import Column, Columns, is_graded, named_columns, table_of_columns
from judgekit.api.inputs import open_labelled
from judgekit.api.outputs import Location
from judgekit.core.errors import DataError, RunStopped, UsageError
from judgekit.core.options import (
    CONVEVAL,
    ESCALATION,
    AlignOptions,
    CalibrationOptions,
    CallOptions,
    FileOptions,
    JudgeOptions,
    LabelOptions,
)
from judgekit.core.types import Json
from judgekit.datasets import as_list, as_text
from judgekit.judges.aligned import AlignedResult
from judgekit.models import Runtime
from judgekit.results import JobResult
from judgekit.rubrics import Criteria, Rubric, RubricChoice

_FOR_LISTS = (AlignOptions, CalibrationOptions, JudgeOptions, CallOptions)


class Alignment(Result, AlignedResult):
    """Whether a better judge was found. If so, it can be saved, or given as `judge=`."""

    def __init__(self, result: JobResult) -> None:
        super().__init__(result)
        outcome: AlignmentOutcome | None = result.findings
        if outcome is None:
            raise RunStopped(result.stopped)
        self.adopted, self.method, self.measure = outcome.adopted, outcome.method, outcome.measure
        self.before, self.after, self.gain = outcome.before, outcome.after, outcome.gain
        self.saved = outcome.saved
        self.cost: float | None = result.report.data["cost"]

    def to_dict(self) -> Json:
        """Everything, as the command's `--json` prints it."""
        return super().to_dict() | {"curve": curve_as_json(self._result.findings)}

    def save(self, path: Location) -> Path | None:
        """Write the judge if the name ends in .json, and otherwise the report.

        A judge that was not adopted is not written, and None is returned.
        """
        if Path(path).suffix.lower() != ".json":
            return super().save(path)
        if self.saved is None:
            warn(f"No gain was shown, so {path} is not written.")
            return None
        return self.saved.write(path)


def align_job(
    given: Sequence[Any],
    labels: LabelOptions,
    options: AlignOptions,
    reading: CalibrationOptions,
    rubric: Rubric | None,
    judging: JudgeOptions,
    calls: CallOptions,
    source: FileOptions,
    out: Path | None,
    *,
    as_json: bool = False,
) -> AlignJob:
    """The job for some files. `as_json` says that its JSON, with the curve, will be printed."""
    files = open_labelled(given, labels, source, rubric)
    labelled = LabelledFiles(files, labels, source.limit, USUAL_SLICES, rubric)
    if labelled.in_parts:
        raise UsageError(
            "align learns from one label for each row, and these are for each step, claim or item. "
            "Name a column of labels for whole rows with --human."
        )
    runtime = Runtime(calls)
    return AlignJob(labelled, options, reading, rubric, judging, runtime, out, with_curve=as_json)


@public(
    *(*_FOR_LISTS, LabelOptions, FileOptions),
    without=["epsilon", "margin", "costs", "swap", *CONVEVAL, *ESCALATION],
    report=None,
)
def align(
    grades: Any,
    labels: Any = None,
    *,
    groups: Column | None = None,
    probabilities: Column | None = None,
    by: Columns | None = None,
    notes: Column | None = None,
    rubric: RubricChoice | None = None,
    criteria: Criteria | None = None,
    out: Location | None = None,
    **options: Any,
) -> Alignment:
    """Improve a judge, or combine a dict of them, from labels. The arguments are `calibrate`'s.

    To try examples and guidelines too, give a file or the result of `score` or `compare`, and name
    its language model again as `judge`, with any of its settings. `notes` are the raters' remarks.

    >>> lenient = [0.6, 0.7, 0.8, 0.9] * 25
    >>> align(lenient, [0, 0, 1, 1] * 25).method
    'threshold'
    """
    settings, reading = (
        AlignOptions.from_keywords(options),
        CalibrationOptions.from_keywords(options),
    )
    judging, calls = JudgeOptions.from_keywords(options), CallOptions.from_keywords(options)
    path = None if out is None else Path(out)
    job: AlignJob | ScoresAlignJob
    files = files_named_by(grades, labels, groups=groups, probabilities=probabilities, notes=notes)
    if files:
        named, source = label_options(options, labels, by), FileOptions.from_keywords(options)
        chosen = named_rubric(rubric, criteria)
        job = align_job(files, named, settings, reading, chosen, judging, calls, source, path)
    else:
        allowed = [*(name for record in _FOR_LISTS for name in record.keywords()), "report"]
        refuse_file_keywords(options | {"rubric": rubric, "criteria": criteria}, allowed)
        table = table_of_columns(grades, labels, groups, probabilities, by)
        graded = {name: c for name, c in named_columns(grades, "judge").items() if is_graded(c)}
        remarks = _remarks(notes, table.size)
        runtime = Runtime(calls)
        job = ScoresAlignJob(table, graded, remarks, settings, reading, judging, runtime, path)
    return run_job(Alignment, job, options, rubric, runtime=job.runtime, quiet=not (files or out))


def _remarks(notes: Column | None, size: int) -> Mapping[int, str]:
    if notes is None:
        return {}
    cells = as_list(notes, "notes")
    if len(cells) != size:
        raise DataError(f"There are {size} rows, but {len(cells)} notes. Give one each.")
    return {row: as_text(note) or "" for row, note in enumerate(cells)}
