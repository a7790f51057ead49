"""`probe`, and what it returns."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from judgekit.analysis.probes.catalogue import probes_for
from judgekit.analysis.probes.findings import Probing
from judgekit.analysis.probes.job import ProbeJob
from judgekit.api.calls import Result, public, run_job
from judgekit.core.declaring import checked
from judgekit.core.errors import UsageError
from judgekit.core.options import CONVEVAL, CallOptions, FileOptions, JudgeOptions
from judgekit.core.types import Interval
from judgekit.datasets import as_table, by_field, map_columns
from judgekit.grading import Grading
from judgekit.grading.columns import CaseReader
from judgekit.judges import JudgeChoice, adapted_rubric, aligned_rubric
from judgekit.models import Runtime
from judgekit.results import JobResult
from judgekit.rubrics import Criteria, RubricChoice, load_rubric


class ProbeRate(NamedTuple):
    """The share of altered rows that fooled the judge."""

    value: float | None
    ci: Interval | None
    n: int
    finding: str
    """fooled, resisted, unclear or untested."""


class Probes(Result):
    """`probes` maps each probe's name to its rate. `flagged` names those that fooled the judge."""

    def __init__(self, result: JobResult) -> None:
        super().__init__(result)
        probing: Probing = result.findings
        self.probes: Mapping[str, ProbeRate] = {
            each.probe.name: ProbeRate(each.rate.value, each.rate.ci, each.rate.n, each.finding)
            for each in probing.results
        }
        self.flagged = [each.probe.name for each in probing.flagged]
        self.n, self.cost = len(probing.originals), probing.usage.cost


def probe_job(
    data: Any,
    choice: RubricChoice | None,
    criteria: Criteria | None,
    only: Sequence[str],
    judging: JudgeOptions,
    calls: CallOptions,
    source: FileOptions,
) -> ProbeJob:
    chosen = by_field(source.columns)
    if not (choice or criteria):
        choice = aligned_rubric(judging.judge)
    rubric = load_rubric(choice, criteria)
    if rubric.judges_runs:
        raise UsageError(
            f"probe alters a row's answer, and the rubric {rubric.name!r} is about a whole run. To "
            "check its judge, use calibrate."
        )
    table = as_table(data, sheet=source.sheet, expect=[*chosen.values(), *rubric.columns])
    if not (choice or criteria):
        answers = map_columns(table, ["prediction", "answer_a", "answer_b"], chosen)
        if answers.keys() == {"answer_a", "answer_b"}:
            rubric = load_rubric("pairwise")
    # An aligned judge may grade on another scale than the rubric's.
    probes = probes_for(adapted_rubric(rubric, judging.judge), only)
    grading = Grading.of(rubric, judging, Runtime(calls))
    return ProbeJob(grading, probes, CaseReader(table, [grading.rubric], chosen, source.limit))


@public(FileOptions, JudgeOptions, CallOptions, without=["swap", *CONVEVAL], out=None, report=None)
def probe(
    data: Any,
    rubric: RubricChoice | None = None,
    *,
    criteria: Criteria | None = None,
    judge: JudgeChoice | None = None,
    probe: str | Sequence[str] = (),
    **options: Any,
) -> Probes:
    """Try to fool a judge with altered rows of a file or a table. `probe` names the ones to run.

    Each row is graded about ten times, so start with `limit=50`.
    """
    job = probe_job(
        data,
        rubric,
        criteria,
        checked("probe", [probe] if isinstance(probe, str) else probe, list[str]),
        JudgeOptions.from_keywords(options, judge=judge),
        CallOptions.from_keywords(options),
        FileOptions.from_keywords(options),
    )
    return run_job(Probes, job, options, rubric, runtime=job.runtime)
