"""`judgekit probe`."""

from pathlib import Path
from typing import Annotated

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
    CallOptions,
    JudgeOptions,
)


def register(app: Typer) -> None:
    app.command("probe")(probe)


@command
def probe(
    file: Annotated[Path, Argument(help="Rows as for score, or pairs as for compare.")],
    *,
    rubric: RubricFlag = None,
    criteria: CriteriaFlag = None,
    only: Annotated[
        list[str] | None, Option("--probe", metavar="NAME", help="Run only this one. Repeatable.")
    ] = None,
    out: OutFlag = None,
    output: ReportFlags,
    source: FileFlags,
    judging: Annotated[JudgeOptions, Flags(JudgeOptions, without=["swap", *CONVEVAL])],
    calls: CallOptions,
) -> int:
    """Try to fool the judge with altered rows.

    Each row is graded about nine times, so start with --limit 50. The rubric is semantic, or
    pairwise for a file of pairs, unless another is named.
    """
    from judgekit.calibration.probe.catalog import probes_for
    from judgekit.calibration.probe.job import run_probes, write_trials
    from judgekit.calibration.probe.report import probe_report
    from judgekit.datasets import check_outputs, map_columns, read_table
    from judgekit.models import Runtime
    from judgekit.rubrics import load_rubric
    from judgekit.runs import run_sync
    from judgekit.scoring import Grading
    from judgekit.scoring.casefiles import CaseFile
    from judgekit.scoring.estimates import dry_run_report

    chosen = load_rubric(rubric, criteria or None)
    table = read_table(file, sheet=source.sheet, expect=[*source.chosen.values(), *chosen.columns])
    if not (rubric or criteria):
        answers = map_columns(table, ["prediction", "answer_a", "answer_b"], source.chosen)
        chosen = load_rubric("pairwise") if {*answers} == {"answer_a", "answer_b"} else chosen
    probes = probes_for(chosen, only or ())
    grading = Grading.of(chosen, judging, Runtime(calls))
    check_outputs([out, output.report], [file, Path(rubric or "")])
    rows = CaseFile(table, chosen, source.chosen, source.limit)
    rows.check(grading)
    _, cases, groups = zip(*rows, strict=True)

    probing = run_sync(run_probes(grading, probes, cases, groups))
    if calls.dry_run:
        title = f"the probes of {grading.name} on {chosen.name}"
        output.show(dry_run_report(title, len(cases), probing.usage, grading.runtime))
        return 0
    try:
        if probing.stopped and not any(result.rate.n for result in probing.results):
            output.show(probe_report(probing))  # There is nothing worth an earlier page.
        else:
            output.deliver(probe_report(probing), probe_report(probing, page=True))
    finally:
        if out and (path := write_trials(probing, out)):
            say(f"Wrote {path}")
    for warning in probing.warnings:
        say(f"Warning: {warning}")
    if probing.stopped:
        say(f"Error: the run stopped. {probing.stopped}")
    elif probing.errors:
        say(f"Warning: {probing.errors.total():,} altered rows are unscored. Run again to retry.")
    return INCOMPLETE if probing.errors or probing.stopped else 0
