"""The commands that read grades: `calibrate`, `align`, `label`, `diff` and `rank`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from judgekit.cli.command import Flags, command
from judgekit.cli.finish import finish
from judgekit.cli.flags import (
    ByFlag,
    ColumnFlag,
    CriteriaFlag,
    FileFlags,
    JsonFlag,
    MetricFlag,
    OutFlag,
    ReportFlags,
    RubricFlag,
    SeedFlag,
    ShowFlag,
    only_one,
)
from judgekit.core.errors import UsageError
from judgekit.core.options import (
    CONVEVAL,
    ESCALATION,
    AlignOptions,
    CalibrationOptions,
    CallOptions,
    DiffOptions,
    JudgeOptions,
    RankOptions,
)

if TYPE_CHECKING:
    from judgekit.analysis.calibration.job import CalibrationRequest


@dataclass(frozen=True)
class LabelFlags:
    files: Annotated[
        list[Path],
        Argument(help="Cases, results, labels or filled sheets, to be joined."),
    ]
    human: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A rater's labels, or a pattern as rater_*. Repeatable."),
    ] = None
    judge_column: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A judge's recorded grades. Repeatable.")
    ] = None
    metric: MetricFlag = None
    by: ByFlag = None


@command
def calibrate(
    labels: LabelFlags,
    *,
    labelled_only: Annotated[
        bool, Option("--labelled-only", help="Run each --judge on the labelled rows alone.")
    ] = False,
    method: CalibrationOptions,
    rubric: RubricFlag = None,
    criteria: CriteriaFlag = None,
    out: OutFlag = None,
    output: ReportFlags,
    source: FileFlags,
    judging: Annotated[JudgeOptions, Flags(JudgeOptions, without=["swap", *CONVEVAL])],
    calls: CallOptions,
) -> int:
    """Check judges against human labels, and correct the score.

    Example:
      judgekit calibrate results.jsonl --human label --report report.html

    Each --judge is run now, on its own; each --judge-column is read from the file. A results file
    brings its own judge. For a table with a row for each label, give --column rater=NAME.
    """
    from judgekit.analysis.calibration.job import CalibrationJob
    from judgekit.models import Runtime

    request = _request(labels, method, rubric, criteria, source, judging, labelled_only)
    job = CalibrationJob(request, Runtime(calls))
    return finish(job, output, out, dry_run=calls.dry_run, rubrics=rubric)


@command
def align(
    labels: LabelFlags,
    *,
    out: Annotated[
        Path | None, Option(metavar="JUDGE.json", help="Save the judge, if it is adopted.")
    ] = None,
    options: AlignOptions,
    reading: Annotated[
        CalibrationOptions, Flags(CalibrationOptions, without=["epsilon", "margin", "costs"])
    ],
    rubric: RubricFlag = None,
    criteria: CriteriaFlag = None,
    output: ReportFlags,
    source: FileFlags,
    judging: Annotated[JudgeOptions, Flags(JudgeOptions, without=["swap", *CONVEVAL, *ESCALATION])],
    calls: CallOptions,
) -> int:
    """Improve a judge from human labels, and prove the gain.

    Example:
      judgekit align results.jsonl --human label --out judge.json

    Judges and raters are found as in calibrate. Recalibration makes no call. If --judge names a
    language model, examples and guidelines are tried too. --by lets the judge differ by slice.
    """
    from judgekit.analysis.alignment.job import AlignJob
    from judgekit.models import Runtime

    request = _request(labels, reading, rubric, criteria, source, judging, labelled_only=True)
    job = AlignJob(request, options, out, Runtime(calls))
    return finish(job, output, dry_run=calls.dry_run, rubrics=rubric)


def _request(
    labels: LabelFlags,
    options: CalibrationOptions,
    rubric: list[str] | None,
    criteria: list[str] | None,
    source: FileFlags,
    judging: JudgeOptions,
    labelled_only: bool,
) -> "CalibrationRequest":
    from judgekit.analysis.calibration.job import CalibrationRequest
    from judgekit.rubrics import load_rubric
    from judgekit.sources import open_path

    named = only_one("--rubric", rubric)
    return CalibrationRequest(
        files=labels.files,
        humans=labels.human or (),
        columns=labels.judge_column or (),
        judging=judging,
        rubric=load_rubric(named, criteria or None) if named or criteria else None,
        metric=only_one("--metric", labels.metric),
        chosen=source.chosen,
        by=labels.by or (),
        sheet=source.sheet,
        limit=source.limit,
        labelled_only=labelled_only,
        options=options,
        open=open_path,
    )


@command
def label(
    results: Annotated[Path, Argument(help="A results file, from --out.")],
    *,
    out: Annotated[
        Path, Option(metavar="SHEET.xlsx", help="The sheet to write: .csv, .tsv or .xlsx.")
    ] = Path("to-label.csv"),
    limit: Annotated[
        int, Option("--limit", "-n", min=1, metavar="N", help="The number of rows to choose.")
    ] = 100,
    human: Annotated[
        list[str] | None, Option(metavar="NAME", help="A blank column for a rater. Repeatable.")
    ] = None,
    show: ShowFlag = None,
    column: ColumnFlag = None,
    metric: MetricFlag = None,
    seed: SeedFlag = 0,
    as_json: JsonFlag = False,
) -> int:
    """Write a blind sheet of the rows most worth labelling.

    Example:
      judgekit label results.jsonl --limit 100 --out sheet.xlsx

    The sheet keeps each row's chance of being chosen, so that `judgekit calibrate SHEET` is fair.
    """
    from judgekit.analysis.labelling import LabelSheetJob
    from judgekit.datasets import map_columns
    from judgekit.results import ResultsFile

    chosen = FileFlags(column).chosen
    file = ResultsFile.open(results, chosen)
    map_columns(file.table, (), chosen)
    job = LabelSheetJob(
        file,
        out,
        metric=only_one("--metric", metric),
        size=limit,
        raters=human or ["human"],
        show=show or (),
        seed=seed,
    )
    return finish(job, ReportFlags(as_json=as_json))


@command
def diff(
    old: Annotated[Path, Argument(help="The baseline: results, a run, or ids and values.")],
    new: Annotated[Path, Argument(help="The same rows, answered by the new system.")],
    *,
    options: DiffOptions,
    output: ReportFlags,
    source: FileFlags,
) -> int:
    """Tell whether the new results beat the old.

    Example:
      judgekit diff old.jsonl new.jsonl --margin 0.02 --fail-on worse

    Rows are paired by id. The verdict on each metric is better, worse, not worse or inconclusive.
    """
    from judgekit.analysis.difference.api import DiffJob
    from judgekit.datasets import map_columns
    from judgekit.sources import open_grades

    files = [open_grades(path, source.chosen, source.sheet) for path in (old, new)]
    for file in files:
        map_columns(file.table, ["value"], source.chosen)
    return finish(DiffJob(files, options, source.limit), output)


@command
def rank(
    files: Annotated[
        list[Path], Argument(help="Graded rows, benchmark runs, votes, or answers to compare.")
    ],
    *,
    options: RankOptions,
    rubric: RubricFlag = None,
    out: OutFlag = None,
    output: ReportFlags,
    source: FileFlags,
    judging: Annotated[JudgeOptions, Flags(JudgeOptions, without=[*ESCALATION, *CONVEVAL])],
    calls: CallOptions,
) -> int:
    """Rank many systems, and say which cannot be told apart.

    Example:
      judgekit rank results.jsonl --report ranking.html

    Graded rows need a system column, or a file for each system. Votes need model_a, model_b and
    winner. With --judge, the systems' answers are compared in pairs first.
    """
    from judgekit.analysis.ranking.api import RankJob, open_inputs
    from judgekit.models import Runtime

    if (out or calls.dry_run) and not judging.judge:
        raise UsageError("--out and --dry-run are for a --judge. To save the table, use --report.")
    inputs = open_inputs([(None, path) for path in files], source.chosen, source.sheet)
    named = only_one("--rubric", rubric)
    job = RankJob(inputs, options, judging, named, Runtime(calls), source.limit)
    return finish(job, output, out, dry_run=calls.dry_run, rubrics=rubric)
