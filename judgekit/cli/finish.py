"""The one function that finishes a command: it saves, prints, warns and picks the exit status."""

import json
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

from judgekit.cli.command import GATE_FAILED, INCOMPLETE, say
from judgekit.cli.flags import ReportFlags

if TYPE_CHECKING:
    from judgekit.reports import Report
    from judgekit.results import CommandJob


def finish(
    job: "CommandJob",
    output: ReportFlags,
    out: Path | None = None,
    *,
    dry_run: bool = False,
    rubrics: Iterable[str] | None = None,
) -> int:
    """`rubrics` are the names that the user gave, which may be files that must not be replaced."""
    from judgekit.api.outputs import Outputs

    outputs = Outputs(job, say, out, output.report, rubrics=rubrics or (), dry_run=dry_run)
    with prints_aside():
        result = outputs.run()
    for notice in result.notices:
        say(notice)
    if dry_run:
        show(result.report, output.as_json)
        return 0
    saved = outputs.save_rows(incomplete=result.incomplete)
    try:
        show(result.report, output.as_json)
    finally:  # A closed pipe must not cost the file.
        outputs.save_report(result, result.full_report)
    for warning in (*result.warnings, *(result.in_report if output.as_json else ())):
        say(f"Warning: {warning}")
    if result.stopped:
        say(f"Error: the run stopped. {result.stopped}")
    elif result.failed and output.as_json:
        say(f"Warning: {result.failed:,} of {result.failed + result.scored:,} rows are unscored.")
    if result.objections is not None:
        failed = f"The gate failed: {'; '.join(result.objections)}."
        say(failed if result.objections else "The gate passed.")
        return GATE_FAILED if result.objections else 0
    return INCOMPLETE if result.failed or result.stopped or not saved else 0


def prints_aside() -> AbstractContextManager[object]:
    """What the user's own code prints goes to standard error, where it cannot spoil the JSON."""
    return redirect_stdout(sys.stderr)


def show(report: "Report", as_json: bool) -> None:
    if as_json:
        # Any other encoding would turn what it lacks into escapes that JSON does not have.
        in_utf8 = (sys.stdout.encoding or "").lower() == "utf-8"
        print(report.json() if in_utf8 else json.dumps(json.loads(report.json()), indent=2), end="")
    else:
        report.print()
