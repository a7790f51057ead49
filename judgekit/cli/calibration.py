"""The commands that read grades: `calibrate`, `align`, `label`, `diff` and `rank`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from judgekit.cli.command import Flags, command
from judgekit.cli.finish import finish
from judgekit.cli.flags import ColumnsOnly, CriteriaFlag, JsonFlag, OutFlag, ReportFlags, RubricFlag
from judgekit.core.options import (
    AGENTS,
    CONVEVAL,
    ESCALATION,
    AlignOptions,
    CalibrationOptions,
    CallOptions,
    DiffOptions,
    FileOptions,
    JudgeOptions,
    LabelOptions,
    RankOptions,
    SheetOptions,
    only_one,
)

LabelledFiles = Annotated[
    list[Path], Argument(help="Cases, results, labels or filled sheets, to be joined.")
]


@command
def calibrate(
    files: LabelledFiles,
    *,
    labels: LabelOptions,
    labelled_only: Annotated[
        bool, Option("--labelled-only", help="Run each --judge on the labelled rows alone.")
    ] = False,
    method: CalibrationOptions,
    rubric: RubricFlag = None,
    criteria: CriteriaFlag = None,
    out: OutFlag = None,
    output: ReportFlags,
    source: FileOptions,
    judging: Annotated[JudgeOptions, Flags(JudgeOptions, without=["swap", *CONVEVAL])],
    calls: CallOptions,
) -> int:
    """Check judges against human labels, and correct the score.

    Example:
      judgekit calibrate results.jsonl --human label --report report.html

    Each --judge is run now, on its own; each --judge-column is read from the file. A results file
    brings its own judge. For a table with a row for each label, give --column rater=NAME.
    """
    from judgekit.api.calibration import calibration_job, named_rubric

    named = named_rubric(only_one("--rubric", rubric), criteria or None)
    job = calibration_job(
        files, labels, method, named, judging, calls, source, labelled_only=labelled_only
    )
    return finish(job, output, out, dry_run=calls.dry_run, rubrics=rubric)


@command
def align(
    files: LabelledFiles,
    *,
    labels: LabelOptions,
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
    source: FileOptions,
    judging: Annotated[JudgeOptions, Flags(JudgeOptions, without=["swap", *CONVEVAL, *ESCALATION])],
    calls: CallOptions,
) -> int:
    """Improve a judge from human labels, and prove the gain.

    Example:
      judgekit align results.jsonl --human label --out judge.json

    Judges and raters are found as in calibrate. Recalibration makes no call. If --judge names a
    language model, examples and guidelines are tried too. --by lets the judge differ by slice.
    """
    from judgekit.api.alignment import align_job
    from judgekit.api.calibration import named_rubric

    named = named_rubric(only_one("--rubric", rubric), criteria or None)
    job = align_job(
        files, labels, options, reading, named, judging, calls, source, out, as_json=output.as_json
    )
    return finish(job, output, dry_run=calls.dry_run, rubrics=rubric)


@command
def label(
    results: Annotated[Path, Argument(help="A results file, from --out.")],
    *,
    out: Annotated[
        Path, Option(metavar="SHEET.xlsx", help="The sheet to write: .csv, .tsv or .xlsx.")
    ] = Path("to-label.csv"),
    options: SheetOptions,
    source: ColumnsOnly,
    as_json: JsonFlag = False,
) -> int:
    """Write a blind sheet of the rows most worth labelling.

    Example:
      judgekit label results.jsonl --limit 100 --out sheet.xlsx

    The sheet keeps each row's chance of being chosen, so that `judgekit calibrate SHEET` is fair.
    """
    from judgekit.api.labelling import label_job

    return finish(label_job(results, out, options, source.columns), ReportFlags(as_json=as_json))


@command
def diff(
    old: Annotated[Path, Argument(help="The baseline: results, a run, or ids and values.")],
    new: Annotated[Path, Argument(help="The same rows, answered by the new system.")],
    *,
    options: DiffOptions,
    output: ReportFlags,
    source: FileOptions,
) -> int:
    """Tell whether the new results beat the old.

    Example:
      judgekit diff old.jsonl new.jsonl --margin 0.02 --fail-on worse

    Rows are paired by id, or else by what was asked. The verdict on each metric is better, worse,
    not worse, unchanged or inconclusive.
    """
    from judgekit.api.comparing import diff_job

    return finish(diff_job(old, new, options, source), output)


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
    source: FileOptions,
    judging: Annotated[
        JudgeOptions, Flags(JudgeOptions, without=[*ESCALATION, *CONVEVAL, *AGENTS])
    ],
    calls: CallOptions,
) -> int:
    """Rank many systems, and say which cannot be told apart.

    Example:
      judgekit rank results.jsonl --report ranking.html

    Graded rows need a system column, or a file for each system. Votes need model_a, model_b and
    winner. With --judge, the systems' answers are compared in pairs first.
    """
    from judgekit.api.comparing import rank_job

    sources, named = [(None, path) for path in files], only_one("--rubric", rubric)
    job = rank_job(sources, options, named, judging, calls, source, writes_rows=bool(out))
    return finish(job, output, out, dry_run=calls.dry_run, rubrics=rubric)
