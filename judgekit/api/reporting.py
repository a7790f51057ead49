"""`report`, and what it returns."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from judgekit.api.calls import Result, public, run_job
from judgekit.api.comparing import Leaderboard
from judgekit.api.inputs import is_path, open_grades
from judgekit.benchmarks.results import BenchResult, ReportJob
from judgekit.benchmarks.run_file import run_folder
from judgekit.benchmarks.several_runs import RunsJob
from judgekit.core.errors import UsageError
from judgekit.core.options import FileOptions, SummaryOptions
from judgekit.core.types import Figure
from judgekit.datasets import by_field, map_columns
from judgekit.grading.recorded import SummaryJob
from judgekit.grading.summary import RunSummary
from judgekit.results import JobResult


class Summary(Result):
    """The figures of grades that were in a file already. `mean` and `ci` are the first metric's."""

    def __init__(self, result: JobResult) -> None:
        super().__init__(result)
        summary: RunSummary = result.findings
        self.metrics: Mapping[str, Figure] = {n: each.mean for n, each in summary.metrics.items()}
        self.mean, self.ci = summary.first.mean.value, summary.first.mean.ci
        self.shares = summary.first.shares
        self.n, self.trials = summary.first.n, summary.first.trials
        self.scored, self.failed = self.n - sum(summary.unscored), summary.unscored.failed
        self.judge_failed, self.system_failed, self.not_applicable = summary.unscored


def report_job(
    given: Sequence[Any],
    judge: str | None,
    options: SummaryOptions,
    source: FileOptions,
    *,
    writes_rows: bool,
) -> SummaryJob | ReportJob | RunsJob:
    """The job for a file of grades, for one run, or for several runs."""
    folders = list(map(_folder_of, given))
    if all(folders):
        if options != SummaryOptions() or source != FileOptions():
            raise UsageError(
                "A run has its benchmark's own report. To slice or cut it, write its rows with "
                "--out, and give that file."
            )
        if writes_rows and len(given) > 1:
            raise UsageError("--out writes the rows of one run. Name only one.")
        distinct = {folder.resolve(): folder for folder in folders if folder}
        results = [BenchResult(folder, judge=judge) for folder in distinct.values()]
        return RunsJob(results) if len(results) > 1 else ReportJob(results[0])

    chosen = {"rater": "", **by_field(source.columns)}
    files = [open_grades(data, chosen, source.sheet) for data in given]
    if len(files) > 1:
        raise UsageError(
            "report takes one file, or several runs. To set files side by side, use diff or rank."
        )
    if judge or writes_rows:
        raise UsageError(
            f"--judge and --out are for a benchmark's run, and {files[0].name} is a table. Choose "
            "its grades with --judge-column NAME, and save the figures with --report."
        )
    map_columns(files[0].table, ["value", "rater"], chosen)
    return SummaryJob(files[0], options.judge_column, options.by, options.mapping, source.limit)


def _folder_of(data: Any) -> Path | None:
    if isinstance(data, BenchResult):
        return data.run
    return run_folder(Path(data)) if is_path(data) else None


@public(SummaryOptions, FileOptions, out=None, report=None)
def report(
    data: Any, *more: Any, judge: str | None = None, **options: Any
) -> Summary | BenchResult | Leaderboard:
    """Summarise a results file, a column of recorded grades, a run, or several runs side by side.

    >>> report({"score": [1, 0, 1, 1]}).mean
    0.75
    """
    given = [data, *more]
    if (
        isinstance(data, list | tuple)
        and data
        and isinstance(data[0], str | PathLike | BenchResult)
    ):
        given = [*data, *more]
    job = report_job(
        given,
        judge,
        SummaryOptions.from_keywords(options),
        FileOptions.from_keywords(options),
        writes_rows=options.get("out") is not None,
    )

    def returned(result: JobResult) -> Summary | BenchResult | Leaderboard:
        if isinstance(job, SummaryJob):
            return Summary(result)
        return Leaderboard(result) if isinstance(job, RunsJob) else job.result

    return run_job(returned, job, options, quiet=not is_path(given[0]))
