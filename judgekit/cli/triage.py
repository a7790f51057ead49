"""`judgekit triage`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from judgekit.cli.command import Flags, command
from judgekit.cli.finish import finish
from judgekit.cli.flags import ReportFlags
from judgekit.core.options import (
    NOT_FOR_TRIAGE,
    CallOptions,
    FileOptions,
    JudgeOptions,
    TriageOptions,
)


@command
def triage(
    results: Annotated[Path, Argument(help="Results, a run, or a table with a column of grades.")],
    *,
    options: TriageOptions,
    out: Annotated[
        Path | None, Option(metavar="MODES.j2", help="Save the modes as a rubric.")
    ] = None,
    output: ReportFlags,
    source: FileOptions,
    judging: Annotated[JudgeOptions, Flags(JudgeOptions, without=NOT_FOR_TRIAGE)],
    calls: CallOptions,
) -> int:
    """Say what goes wrong, how often, and what to fix first.

    Example:
      judgekit triage results.jsonl --report triage.html

    With no key, it finds the slices in which failures gather. With a language model as --judge, it
    also names the ways of failing, and counts each.
    """
    from judgekit.api.triage import triage_job

    job = triage_job(results, options, judging, calls, source, out)
    return finish(job, output, dry_run=calls.dry_run)
