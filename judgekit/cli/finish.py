"""The one function that finishes a command: it saves, prints, warns and picks the exit status."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from judgekit.cli.command import GATE_FAILED, INCOMPLETE, say
from judgekit.cli.flags import ReportFlags
from judgekit.core.errors import RunStopped

if TYPE_CHECKING:
    from judgekit.reports import Report
    from judgekit.results import CommandJob, JobResult, ResultsWriter


def finish(
    job: "CommandJob",
    output: ReportFlags,
    out: Path | None = None,
    *,
    dry_run: bool = False,
    rubrics: Iterable[str] | None = None,
) -> int:
    """`rubrics` are the names that the user gave, which may be files that must not be replaced."""
    from judgekit.datasets import check_outputs
    from judgekit.reports import check_report_path
    from judgekit.results import ResultsWriter

    check_outputs([out, output.report], [*job.inputs, *map(Path, rubrics or ())])
    if output.report:
        check_report_path(output.report)
    writer = ResultsWriter(out) if out else None
    if dry_run:
        writer = None
    try:
        result = job.run(writer)
    except BaseException:  # Such as Ctrl-C. The grades so far are paid for.
        _save_rows(writer, spoilt=True)
        raise
    for notice in result.notices:
        say(notice)
    if dry_run:
        show(result.report, output.as_json)
        return 0
    saved = _save_rows(writer, spoilt=result.spoilt)
    try:
        show(result.report, output.as_json)
    finally:  # A closed pipe must not cost the file.
        if output.report:
            _save_report(output.report, result, follows_rows=bool(writer and writer.replaced))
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


def show(report: "Report", as_json: bool) -> None:
    if as_json:
        # Any other encoding would turn what it lacks into escapes that JSON does not have.
        in_utf8 = (sys.stdout.encoding or "").lower() == "utf-8"
        print(report.json() if in_utf8 else json.dumps(json.loads(report.json()), indent=2), end="")
    else:
        report.print()


def _save_rows(writer: "ResultsWriter | None", *, spoilt: bool) -> bool:
    """False if they could not be written."""
    try:
        if writer:
            _say_where(writer.finish(spoilt=spoilt), writer.path)
    except RunStopped as error:
        say(f"Error: {error}")
        return False
    return True


def _save_report(path: Path, result: "JobResult", *, follows_rows: bool) -> None:
    """A report does not say how many grades it holds, so it is replaced if its rows were."""
    from judgekit.results import destination

    # A name with no extension is added to, and so loses nothing.
    spoilt = result.spoilt and not follows_rows and bool(path.suffix)
    chosen = destination(path, result.scored, spoilt=spoilt)
    if chosen:
        (result.page() if result.page else result.report).save(chosen)
    _say_where(chosen, path)


def _say_where(written: Path | None, asked: Path) -> None:
    if written == asked:
        say(f"Wrote {written}")
    elif written:
        say(f"Wrote {written}, as the run is incomplete, and left {asked} as it was.")
    elif asked.is_file():
        say(f"Left {asked} as it was, since this run gave no grade.")
