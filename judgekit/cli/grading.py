"""`judgekit score`, `judgekit compare` and `judgekit probe`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from judgekit.cli.command import Flags, command
from judgekit.cli.finish import finish, prints_aside
from judgekit.cli.flags import (
    ByFlag,
    CriteriaFlag,
    OutFlag,
    ReportFlags,
    RubricFlag,
)
from judgekit.core.options import (
    AGENTS,
    CONVEVAL,
    ESCALATION,
    AppOptions,
    CallOptions,
    FileOptions,
    JudgeOptions,
    only_one,
)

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
    source: FileOptions,
    app: AppOptions,
    judging: Annotated[JudgeOptions, Flags(JudgeOptions, without=["swap"])],
    calls: CallOptions,
) -> int:
    """Grade each row of a file.

    Example:
      judgekit score logs.jsonl --rubric faithfulness --out results.jsonl

    The rubric is semantic and the judge is local, unless others are named. Several --rubric flags
    give several metrics in one pass, and several --judge flags make a jury. With --model, your app
    answers each row first.
    """
    from judgekit.grading.job import rubrics_to_score

    rubrics = rubrics_to_score(rows.rubric, criteria or None, judging)
    return _grade(rubrics, judging, rows, source, output, calls, app)


@command
def compare(
    rows: RowFlags,
    *,
    output: ReportFlags,
    source: FileOptions,
    judging: Annotated[JudgeOptions, Flags(JudgeOptions, without=[*ESCALATION, *AGENTS])],
    calls: CallOptions,
) -> int:
    """Judge answer_a against answer_b, in both orders.

    Example:
      judgekit compare pairs.csv --judge openai/gpt-5.6-terra --dry-run

    The rubric is pairwise unless another is named. Several --judge flags make a jury.
    """
    from judgekit.api.grading import rubric_to_compare

    rubric = rubric_to_compare(only_one("--rubric", rows.rubric))
    return _grade([rubric], judging, rows, source, output, calls)


def _grade(
    rubrics: "list[Rubric]",
    judging: JudgeOptions,
    rows: RowFlags,
    source: FileOptions,
    output: ReportFlags,
    calls: CallOptions,
    app: AppOptions | None = None,
) -> int:
    from judgekit.api.grading import scoring_job

    by, keep_page = rows.by or (), bool(output.report)
    with prints_aside():
        job = scoring_job(rows.file, rubrics, judging, calls, source, by, app, keep_page=keep_page)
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
    source: FileOptions,
    judging: Annotated[JudgeOptions, Flags(JudgeOptions, without=["swap", *CONVEVAL, *AGENTS])],
    calls: CallOptions,
) -> int:
    """Try to fool the judge with altered rows.

    Example:
      judgekit probe answers.csv --judge lexical --limit 50

    Each row is graded up to 13 times, so start with --limit 50. The rubric is semantic, or
    pairwise for a file of pairs, unless another is named.
    """
    from judgekit.api.probing import probe_job

    named = only_one("--rubric", rubric)
    job = probe_job(file, named, criteria or None, only or (), judging, calls, source)
    return finish(job, output, out, dry_run=calls.dry_run, rubrics=rubric)
