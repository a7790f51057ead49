"""`triage`, and what it returns."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from judgekit.analysis.triage.job import TriageJob
from judgekit.analysis.triage.report import Kind, TriageFindings
from judgekit.analysis.triage.slices import FailingSlice
from judgekit.api.calls import Result, public, run_job
from judgekit.api.inputs import is_path, open_grades
from judgekit.api.outputs import Location
from judgekit.core.options import (
    NOT_FOR_TRIAGE,
    CallOptions,
    FileOptions,
    JudgeOptions,
    TriageOptions,
)
from judgekit.datasets import by_field, map_columns
from judgekit.models import Runtime
from judgekit.results import JobResult


class Triage(Result):
    """Where failures gather, in `slices`, and why, in `modes` or else in `groups` of reasons."""

    def __init__(self, result: JobResult) -> None:
        super().__init__(result)
        found: TriageFindings = result.findings
        self.rate = found.failures.rate(found.failures.graded)
        """The share of the graded rows that failed."""
        self.slices: Sequence[FailingSlice] = found.slices
        self.modes: Mapping[str, Kind] = {each.name: each for each in found.modes}
        self.groups: Mapping[str, Kind] = {each.name: each for each in found.groups}
        self.rubric = found.rubric_text
        """The modes as the text of a rubric, which `score` takes."""
        self.cost = found.usage.cost


def triage_job(
    results: Any,
    options: TriageOptions,
    judging: JudgeOptions,
    calls: CallOptions,
    source: FileOptions,
    out: Location | None,
) -> TriageJob:
    chosen = {"rater": "", **by_field(source.columns)}
    file = open_grades(results, chosen, source.sheet)
    map_columns(file.table, ["value", "rater"], chosen)
    path = None if out is None else Path(out)
    return TriageJob(file, options, judging, Runtime(calls), source.limit, path)


@public(TriageOptions, JudgeOptions, CallOptions, FileOptions, without=NOT_FOR_TRIAGE, report=None)
def triage(results: Any, *, out: Location | None = None, **options: Any) -> Triage:
    """Find where failures gather. With a language model as `judge`, name and count their modes.

    >>> rows = [{"score": int(n % 4 > 0), "shop": "north" if n % 4 else "south"} for n in range(80)]
    >>> [each.name for each in triage(rows).slices]
    ['shop: south']
    """
    job = triage_job(
        results,
        TriageOptions.from_keywords(options),
        JudgeOptions.from_keywords(options),
        CallOptions.from_keywords(options),
        FileOptions.from_keywords(options),
        out,
    )
    return run_job(Triage, job, options, runtime=job.runtime, quiet=not is_path(results))
