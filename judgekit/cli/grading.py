"""`judgekit score`, `judgekit compare` and `judgekit probe`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from judgekit.cli.command import Flags, command
from judgekit.cli.finish import finish
from judgekit.cli.flags import (
    ByFlag,
    CriteriaFlag,
    FileFlags,
    OutFlag,
    ReportFlags,
    RubricFlag,
    only_one,
)
from judgekit.core.options import CONVEVAL, ESCALATION, CallOptions, JudgeOptions

if TYPE_CHECKING:
    from judgekit.rubrics import Rubric


@dataclass(frozen=True)
class RowFlags:
    file: Annotated[
        Path, Argument(help="CSV, TSV, JSON, JSON Lines, Parquet, xlsx, or another tool's log.")
    ]
    rubric: RubricFlag = None
    by: ByFlag = None
    out: OutFlag = None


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

    Example:
      judgekit score logs.jsonl --rubric faithfulness --out results.jsonl

    The rubric is semantic and the judge is local, unless others are named. Several --rubric flags
    give several metrics in one pass, and several --judge flags make a jury.
    """
    from judgekit.grading.job import rubrics_to_score

    rubrics = rubrics_to_score(rows.rubric, criteria or None, judging)
    return _grade(rubrics, judging, rows, source, output, calls)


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

    Example:
      judgekit compare pairs.csv --judge openai/gpt-5.6-terra --dry-run

    The rubric is pairwise unless another is named. Several --judge flags make a jury.
    """
    from judgekit.grading.job import require_kind
    from judgekit.rubrics import load_rubric

    rubric = load_rubric(only_one("--rubric", rows.rubric), default="pairwise")
    return _grade([require_kind(rubric, pairwise=True)], judging, rows, source, output, calls)


def _grade(
    rubrics: "list[Rubric]",
    judging: JudgeOptions,
    rows: RowFlags,
    source: FileFlags,
    output: ReportFlags,
    calls: CallOptions,
) -> int:
    from judgekit.datasets import read_table
    from judgekit.grading import Grading
    from judgekit.grading.job import ScoringJob
    from judgekit.models import Runtime

    runtime, by = Runtime(calls), rows.by or ()
    gradings = [Grading.of(rubric, judging, runtime) for rubric in rubrics]
    expected = [*source.chosen.values(), *by, *(c for rubric in rubrics for c in rubric.columns)]
    table = read_table(rows.file, sheet=source.sheet, expect=expected)
    job = ScoringJob(
        gradings, table, source.chosen, by=by, limit=source.limit, keep_page=bool(output.report)
    )
    return finish(job, output, rows.out, dry_run=calls.dry_run, rubrics=rows.rubric)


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

    Example:
      judgekit probe answers.csv --judge lexical --limit 50

    Each row is graded about nine times, so start with --limit 50. The rubric is semantic, or
    pairwise for a file of pairs, unless another is named.
    """
    from judgekit.analysis.probes.catalogue import probes_for
    from judgekit.analysis.probes.job import ProbeJob
    from judgekit.datasets import map_columns, read_table
    from judgekit.grading import Grading
    from judgekit.grading.columns import CaseReader
    from judgekit.judges import adapted_rubric, aligned_rubric
    from judgekit.models import Runtime
    from judgekit.rubrics import load_rubric

    own = None if rubric or criteria else aligned_rubric(judging.judge)
    chosen = load_rubric(own or only_one("--rubric", rubric), criteria or None)
    table = read_table(file, sheet=source.sheet, expect=[*source.chosen.values(), *chosen.columns])
    if not (rubric or criteria or own):
        answers = map_columns(table, ["prediction", "answer_a", "answer_b"], source.chosen)
        chosen = load_rubric("pairwise") if {*answers} == {"answer_a", "answer_b"} else chosen
    # An aligned judge may grade on another scale than the rubric's.
    probes = probes_for(adapted_rubric(chosen, judging.judge), only or ())
    grading = Grading.of(chosen, judging, Runtime(calls))
    job = ProbeJob(
        grading, probes, CaseReader(table, [grading.rubric], source.chosen, source.limit)
    )
    return finish(job, output, out, dry_run=calls.dry_run, rubrics=rubric)
