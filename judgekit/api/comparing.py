"""`diff` and `rank`, and what they return."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from judgekit.analysis.difference.job import DiffJob
from judgekit.analysis.difference.pairing import PairedTables
from judgekit.analysis.ranking.ballots import SIDES, VOTE_FIELDS
from judgekit.analysis.ranking.board import SystemRank
from judgekit.analysis.ranking.job import RankJob
from judgekit.api.calls import Result, public, run_job
from judgekit.api.inputs import is_path, open_grades
from judgekit.benchmarks.run_file import RunFile
from judgekit.core.errors import UsageError
from judgekit.core.options import CallOptions, DiffOptions, FileOptions, JudgeOptions, RankOptions
from judgekit.core.types import Interval
from judgekit.datasets import by_field, fold, map_columns, refuse_other_orders
from judgekit.grading.scores import Results
from judgekit.models import Runtime
from judgekit.results import JobResult, ResultsFile
from judgekit.results.labels import OWN_FIELDS
from judgekit.rubrics import RubricChoice

_TABLE_KEYS = {fold(name) for name in ("system", "model", *SIDES)}
NamedSource = tuple[str | None, Any]
"""Something that holds grades, votes or answers, with its system's name if it was given one."""


class MetricDiff(NamedTuple):
    difference: float | None
    ci: Interval | None
    verdict: str
    n: int


class Diff(Result):
    """New less old. `difference`, `ci` and `n` are the first metric's; `verdict` is the worst."""

    def __init__(self, result: JobResult) -> None:
        super().__init__(result)
        paired: PairedTables = result.findings
        figure = paired.headline.figure
        self.difference, self.ci, self.n = figure.value, figure.ci, figure.n
        self.verdict: str = paired.verdict
        """better, worse, not worse, inconclusive or unchanged; with no direction, rose or fell."""
        self.metrics = {
            name: MetricDiff(each.figure.value, each.figure.ci, each.verdict, each.figure.n)
            for name, each in paired.metrics.items()
        }
        self.passed = None if paired.objections is None else not paired.objections
        """Whether the gate passes, if `fail_on` was given."""


def _compared(file: ResultsFile) -> ResultsFile:
    """A run is compared on the rows of its own overall figure, so that all commands agree."""
    return file.headline_rows() if isinstance(file, RunFile) else file


def diff_job(old: Any, new: Any, options: DiffOptions, source: FileOptions) -> DiffJob:
    refuse_other_orders({"old": old, "new": new})
    chosen = by_field(source.columns)
    before = _compared(open_grades(old, chosen, source.sheet, "old"))
    after = _compared(open_grades(new, chosen, source.sheet, "new"))
    for file in (before, after):
        map_columns(file.table, ["value"], chosen)
    return DiffJob(before, after, options, source.limit)


@public(DiffOptions, FileOptions, report=None)
def diff(old: Any, new: Any, **options: Any) -> Diff:
    """Tell whether the new results beat the old, on the rows that ask the same.

    Each side is what `score`, `compare` or `evaluate` returned, a results file, a benchmark run,
    a table with `id` and `value` columns, or a list of grades with None for a failure.

    >>> diff([0, 1] * 20, [1, 1] * 20, margin=0.02).verdict
    'better'
    """
    job = diff_job(old, new, DiffOptions.from_keywords(options), FileOptions.from_keywords(options))
    return run_job(Diff, job, options, quiet=not (is_path(old) or is_path(new)))


class Leaderboard(Result):
    """`systems` maps each name to its `value`, `ci`, `n`, `rank`, `rank_ci` and `tied_with`."""

    def __init__(self, result: JobResult) -> None:
        super().__init__(result)
        self.systems: Mapping[str, SystemRank] = result.findings.standings


def rank_job(
    sources: Sequence[NamedSource],
    options: RankOptions,
    rubric: RubricChoice | None,
    judging: JudgeOptions,
    calls: CallOptions,
    source: FileOptions,
    *,
    writes_rows: bool,
) -> RankJob:
    if writes_rows and not judging.judge:
        raise UsageError("--out saves a judge's comparisons. To save the table, use --report.")
    if calls.dry_run and not judging.judge:
        raise UsageError("With no --judge, nothing is called, so leave --dry-run out.")
    refuse_other_orders({name: data for name, data in sources if name})
    chosen, files = by_field(source.columns), []
    for name, data in sources:
        # Each row of votes counts by itself, whoever gave it.
        file = _compared(open_grades(data, {"rater": ""} | chosen, source.sheet, name))
        if not file.is_sheet:
            map_columns(file.table, [*VOTE_FIELDS, *OWN_FIELDS, "value", *chosen], chosen)
        files.append((name, file))
    return RankJob(files, options, judging, rubric, Runtime(calls), source.limit)


@public(RankOptions, FileOptions, JudgeOptions, CallOptions, out=None, report=None)
def rank(data: Any, *, rubric: RubricChoice | None = None, **options: Any) -> Leaderboard:
    """Rank systems by their graded rows, by votes between them, or by a judge's comparisons.

    `data` is a file, a run or a table; a list of files or runs; or a mapping from each system's
    name to its results or its list of grades.

    >>> board = rank({"small": [0, 1, 0] * 20, "large": [1, 1, 1] * 20})
    >>> board.systems["large"].rank_ci
    (1, 1)
    """
    source = FileOptions.from_keywords(options)
    sources = _named_sources(data, by_field(source.columns))
    job = rank_job(
        sources,
        RankOptions.from_keywords(options),
        rubric,
        JudgeOptions.from_keywords(options),
        CallOptions.from_keywords(options),
        source,
        writes_rows=options.get("out") is not None,
    )
    quiet = not any(is_path(each) for _, each in sources)
    return run_job(Leaderboard, job, options, rubric, runtime=job.runtime, quiet=quiet)


def _named_sources(data: Any, chosen: Mapping[str, str]) -> list[NamedSource]:
    """A mapping is a table of columns if one of its keys is a column that names systems."""
    if isinstance(data, Mapping) and not isinstance(data, Results) and data:
        names = {fold(str(name)) for name in data}
        if names.isdisjoint({*_TABLE_KEYS, *map(fold, chosen.values())}):
            return [(str(name), each) for name, each in data.items()]
    if isinstance(data, list | tuple) and data:
        is_row = isinstance(data[0], Mapping) and not isinstance(data[0], Results)
        if not is_row:
            return [(None, each) for each in data]
    return [(None, data)]
