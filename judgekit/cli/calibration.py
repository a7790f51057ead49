"""`judgekit calibrate` and `judgekit label`."""

import shlex
from dataclasses import dataclass, replace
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
    CONVEVAL,
    CalibrationOptions,
    CallOptions,
    JudgeOptions,
)

if TYPE_CHECKING:
    from judgekit.calibration.study import Study

SeedFlag = Annotated[int, Option(min=0, metavar="N", help="Seeds the random draws.")]


@dataclass(frozen=True)
class LabelFlags:
    files: Annotated[
        list[Path],
        Argument(help="Cases, results, labels or filled sheets, to be joined."),
    ]
    human: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A rater's labels, or a pattern as rater_*. Repeatable."),
    ] = None
    judge_column: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A judge's recorded grades. Repeatable.")
    ] = None
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Break the figures down. Repeatable.")
    ] = None
    labelled_only: Annotated[
        bool, Option("--labelled-only", help="Run each --judge on the labelled rows alone.")
    ] = False


def register(app: Typer) -> None:
    app.command("calibrate")(calibrate)
    app.command("label")(label)


@command
def calibrate(
    labels: LabelFlags,
    *,
    method: CalibrationOptions,
    rubric: RubricFlag = None,
    criteria: CriteriaFlag = None,
    out: OutFlag = None,
    output: ReportFlags,
    source: FileFlags,
    judging: Annotated[JudgeOptions, Flags(JudgeOptions, without=["swap", *CONVEVAL])],
    calls: CallOptions,
) -> int:
    """Check judges against human labels, and correct the score.

    Each --judge is run now, on its own; each --judge-column is read from the file. A results file
    brings its own judge. For a table with a row for each label, give --column rater=NAME.
    """
    from judgekit.calibration.advice import advise
    from judgekit.calibration.analysis import analyse
    from judgekit.calibration.filejob import FileCalibration, Request
    from judgekit.calibration.report import calibration_report
    from judgekit.calibration.rowfile import write_rows
    from judgekit.datasets import check_outputs
    from judgekit.models import Runtime
    from judgekit.reports import describe_usage, dollars
    from judgekit.rubrics import load_rubric
    from judgekit.scoring.estimates import dry_run_report

    request = Request(
        files=labels.files,
        humans=labels.human or (),
        columns=labels.judge_column or (),
        judges=judging.judge or (),
        judging=replace(judging, judge=None),
        rubric=load_rubric(rubric, criteria or None) if rubric or criteria else None,
        chosen=source.chosen,
        by=labels.by or (),
        sheet=source.sheet,
        limit=source.limit,
        labelled_only=labels.labelled_only,
        options=method,
    )
    runtime = Runtime(calls)
    job = FileCalibration(request, runtime)
    check_outputs([out, output.report], [*(s.path for s in job.sources), Path(rubric or "")])

    def save(study: "Study", *, stopped: bool) -> None:
        if out and not calls.dry_run and (path := write_rows(out, job, study, stopped=stopped)):
            say(f"Wrote {path}")

    try:
        study = job.run()
    except BaseException:  # Such as Ctrl-C. The grades so far are paid for.
        if job.graded:
            save(job.study(), stopped=True)
        raise
    if calls.dry_run:
        output.show(dry_run_report("the calibration", job.total, job.usage, runtime))
        return 0

    stopped = runtime.stopped
    try:
        findings = analyse(study)
        report = calibration_report(study, findings, advise(study, findings))
        spent = {"cost": job.usage.cost, "stopped": stopped and str(stopped)}
        # A run that stopped with no grade has nothing worth an earlier page.
        deliver = output.show if stopped and not job.graded else output.deliver
        deliver(replace(report, data=report.data | spent))
    finally:
        save(study, stopped=bool(stopped))
    if job.usage.calls:
        say(f"Cost: {dollars(job.usage.cost)} ({describe_usage(job.usage)}).")
    for warning in [*job.notices(), *(findings.warnings if output.as_json else ())]:
        say(f"Warning: {warning}")
    if stopped:
        say(f"Error: the run stopped. {stopped}")
    return INCOMPLETE if any(study.judges[name].failed for name in job.verdicts) else 0


@command
def label(
    results: Annotated[Path, Argument(help="A results file, from --out.")],
    *,
    out: Annotated[
        Path, Option(metavar="SHEET.xlsx", help="The sheet to write: .csv, .tsv or .xlsx.")
    ] = Path("to-label.csv"),
    limit: Annotated[
        int, Option("--limit", "-n", min=1, metavar="N", help="The number of rows to choose.")
    ] = 100,
    human: Annotated[
        list[str] | None, Option(metavar="NAME", help="A blank column for a rater. Repeatable.")
    ] = None,
    show: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Show raters this too. Repeatable.")
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="FIELD=NAME", help="The column that holds a field. Repeatable."),
    ] = None,
    seed: SeedFlag = 0,
    as_json: Annotated[bool, Option("--json", help="Print the outcome as JSON.")] = False,
) -> None:
    """Write a blind sheet of the rows most worth labelling.

    The sheet keeps each row's chance of being chosen, so that `judgekit calibrate SHEET` is fair.
    """
    from judgekit.calibration.labelling import write_labelling_sheet
    from judgekit.calibration.sources import Source
    from judgekit.datasets import check_outputs, map_columns
    from judgekit.reports import Note, Report

    chosen, raters = FileFlags(column).chosen, human or ["human"]
    source = Source(results, chosen)
    map_columns(source.table, (), chosen)
    check_outputs([out], [results])
    sheet = write_labelling_sheet(
        source, out, size=limit, raters=raters, show=show or (), seed=seed
    )
    levels = source.scale.levels if source.scale else ()
    words = ", ".join(level.label for level in levels if level.label) or str(source.scale or "")
    steps = (
        f"Fill in {' and '.join(raters)}{f' ({words})' if words else ''}, from the top down. Then "
        f"run: judgekit calibrate {shlex.quote(str(out))}"
    )
    data = {"sheet": str(out), "n": sheet.of, "chosen": sheet.rows, "columns": sheet.columns}
    title = f"Wrote {sheet.rows:,} of {sheet.of:,} rows to {out}"
    ReportFlags(as_json=as_json).show(Report(title, [Note(steps)], data))
