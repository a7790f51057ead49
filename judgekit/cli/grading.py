"""`judgekit score` and `judgekit compare`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from judgekit.cli.command import INCOMPLETE, Flags, command, say
from judgekit.cli.flags import (
    CriteriaFlag,
    FileFlags,
    OutFlag,
    ReportFlags,
    RubricFlag,
)
from judgekit.options import (
    ESCALATION,
    CallOptions,
    JudgeOptions,
)

if TYPE_CHECKING:
    from judgekit.rubrics import Rubric


@dataclass(frozen=True)
class RowFlags:
    file: Annotated[Path, Argument(help="A CSV, TSV, JSON, JSON Lines or xlsx file.")]
    rubric: RubricFlag = None
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Break the figures down. Repeatable.")
    ] = None
    out: OutFlag = None


def register(app: Typer) -> None:
    app.command("score")(score)
    app.command("compare")(compare)


@command
def score(
    rows: RowFlags,
    *,
    criteria: CriteriaFlag = None,
    output: ReportFlags,
    source: FileFlags,
    judging: Annotated[JudgeOptions, Flags(JudgeOptions, without=["swap"])],
    calls: CallOptions,
) -> int:
    """Grade each row of a file.

    The rubric is semantic and the judge is local, unless others are named.
    Several --judge flags make a jury.
    """
    from judgekit.rubrics import load_rubric
    from judgekit.scoring.api import require_kind

    rubric = require_kind(load_rubric(rows.rubric, criteria or None), pairwise=False)
    return _grade(rubric, judging, rows, source, output, calls)


@command
def compare(
    rows: RowFlags,
    *,
    output: ReportFlags,
    source: FileFlags,
    judging: Annotated[JudgeOptions, Flags(JudgeOptions, without=ESCALATION)],
    calls: CallOptions,
) -> int:
    """Judge answer_a against answer_b, in both orders.

    The rubric is pairwise unless another is named. Several --judge flags make a jury.
    """
    from judgekit.rubrics import load_rubric
    from judgekit.scoring.api import require_kind

    rubric = require_kind(load_rubric(rows.rubric, default="pairwise"), pairwise=True)
    return _grade(rubric, judging, rows, source, output, calls)


def _grade(
    rubric: "Rubric",
    options: "JudgeOptions",
    rows: RowFlags,
    source: FileFlags,
    output: ReportFlags,
    calls: CallOptions,
) -> int:
    from judgekit.datasets import check_outputs, read_table
    from judgekit.models import Runtime
    from judgekit.scoring import Grading
    from judgekit.scoring.casefiles import CaseFile
    from judgekit.scoring.estimates import dry_run_report
    from judgekit.scoring.filejob import FileGrading
    from judgekit.scoring.report import grading_report

    grading = Grading.of(rubric, options, Runtime(calls))
    expected = [*source.chosen.values(), *rubric.columns, *(rows.by or ())]
    table = read_table(rows.file, sheet=source.sheet, expect=expected)
    check_outputs([rows.out, output.report], [rows.file, Path(rows.rubric or "")])
    cases = CaseFile(table, rubric, source.chosen, source.limit)
    job = FileGrading(grading, cases, by=rows.by or (), keep_rows=output.report is not None)
    if calls.dry_run:
        title = f"{rubric.name}, judged by {grading.name}"
        output.show(dry_run_report(title, job.total, job.run().usage, grading.runtime))
        return 0

    try:
        summary = job.run(rows.out)
    finally:
        if job.unsaved:
            say(f"Error: {job.unsaved}")
        elif job.partial:
            say(f"The rows that finished are in {job.partial}.")
    if summary.stopped and not summary.mean.n:  # There is nothing worth an earlier page.
        output.show(grading_report(summary, warnings=False))
    else:
        output.deliver(grading_report(summary, warnings=False), job.page(summary))
    if job.saved:
        say(f"Wrote {rows.out}")
    for warning in summary.warnings:
        say(f"Warning: {warning}")
    if summary.stopped:
        say(f"Error: the run stopped. {summary.stopped}")
    elif summary.failed and output.as_json:
        say(f"Warning: {summary.failed:,} of {summary.n:,} rows are unscored.")
    return INCOMPLETE if summary.failed or job.unsaved else 0
