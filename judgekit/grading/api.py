"""`score`, `compare` and `evaluate`, and their async twins."""

import logging
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from judgekit.core.errors import ProviderError, UsageError
from judgekit.core.options import (
    CallOptions,
    Count,
    JudgeOptions,
    checked,
    refuse_unknown,
    with_keywords,
)
from judgekit.core.types import FIELDS
from judgekit.datasets import as_table, by_field
from judgekit.execution import run_sync
from judgekit.grading.columns import table_of
from judgekit.grading.job import ScoringJob, require_kind, rubrics_to_score
from judgekit.grading.runner import Cases, Grading
from judgekit.grading.scores import Comparison, Evaluation, FinishedRun, Scores
from judgekit.judges import JudgeChoice
from judgekit.models import Runtime
from judgekit.results import GradedRow
from judgekit.rubrics import Criteria, Rubric, RubricChoice, load_rubric

Column = Iterable[Any]
Returned = TypeVar("Returned", Scores, Comparison, Evaluation)

_PER_ROW = [
    *(
        each.keyword
        for name, each in FIELDS.items()
        if each.kind != "answer" and name != "reference"
    ),
    *("columns", "by"),
]
_documented = with_keywords(JudgeOptions, CallOptions, **dict.fromkeys(_PER_ROW))
_log = logging.getLogger("judgekit")


@_documented
def score(
    preds: Column,
    refs: Column | None = None,
    rubric: RubricChoice | None = None,
    *,
    criteria: Criteria | None = None,
    judge: JudgeChoice | None = None,
    **options: Any,
) -> Scores:
    """Grade each answer. The rubric is `semantic` and the judge is `local` unless others are named.

    A row that cannot be graded has no value and says why. Bad input raises before any call.

    >>> score(["Oslo", "Lima"], ["oslo", ["Quito", "Bogotá"]], rubric="exact").values
    [1.0, 0.0]
    """
    return _warned(run_sync(_score(preds, refs, rubric, criteria, judge, options)))


@_documented
async def ascore(
    preds: Column,
    refs: Column | None = None,
    rubric: RubricChoice | None = None,
    *,
    criteria: Criteria | None = None,
    judge: JudgeChoice | None = None,
    **options: Any,
) -> Scores:
    """`score`, on the caller's event loop."""
    return _warned(await _score(preds, refs, rubric, criteria, judge, options))


@_documented
def compare(
    a: Column,
    b: Column,
    refs: Column | None = None,
    *,
    rubric: RubricChoice = "pairwise",
    judge: JudgeChoice | None = None,
    swap: bool = True,
    **options: Any,
) -> Comparison:
    """Judge each of `a` against its partner in `b`, in both orders unless `swap` is False."""
    return _warned(run_sync(_compare(a, b, refs, rubric, judge, swap, options)))


@_documented
async def acompare(
    a: Column,
    b: Column,
    refs: Column | None = None,
    *,
    rubric: RubricChoice = "pairwise",
    judge: JudgeChoice | None = None,
    swap: bool = True,
    **options: Any,
) -> Comparison:
    """`compare`, on the caller's event loop."""
    return _warned(await _compare(a, b, refs, rubric, judge, swap, options))


@with_keywords(JudgeOptions, CallOptions)
def evaluate(
    data: Any,
    rubrics: RubricChoice | Sequence[RubricChoice] | None = None,
    *,
    criteria: Criteria | None = None,
    judge: JudgeChoice | None = None,
    columns: Mapping[str, str] | None = None,
    by: str | Sequence[str] = (),
    sheet: str | None = None,
    limit: int | None = None,
    **options: Any,
) -> Evaluation:
    """Grade a file, a data frame, a data set or a list of dicts on several rubrics in one pass.

    `columns` names the column or the path of any field that is not under one of its usual names.

    >>> rows = [{"output": "Oslo.", "target": "Oslo"}]
    >>> {name: each.mean for name, each in evaluate(rows, ["exact", "exact-normalized"]).items()}
    {'exact': 0.0, 'exact-normalized': 1.0}
    """
    chosen = by_field(columns)
    slices = checked("by", [by] if isinstance(by, str) else by or (), list[str])
    loaded = rubrics_to_score(rubrics, criteria, JudgeOptions.among(options, judge=judge))
    gradings = _gradings(loaded, options, (), judge=judge)
    expected = [*chosen.values(), *slices, *(name for each in loaded for name in each.columns)]
    table = as_table(data, sheet=sheet, expect=expected)
    job = ScoringJob(
        gradings, table, chosen, by=slices, limit=checked("limit", limit, Count | None)
    )
    line = job.reader.describe_columns(slices)[0]
    _log.warning("%s", line)
    index = data.index[:limit] if hasattr(data, "iloc") else None
    return _warned(run_sync(_finish(Evaluation, job, job.reader.fields, index, [line])))


async def _score(
    preds: Column,
    refs: Column | None,
    choice: RubricChoice | None,
    criteria: Criteria | None,
    judge: JudgeChoice | None,
    options: Mapping[str, Any],
) -> Scores:
    if isinstance(choice, list | tuple):
        raise UsageError("score takes one rubric. For several, use judgekit.evaluate.")
    named = None if choice is None else load_rubric(choice, criteria)
    (rubric,) = rubrics_to_score(named, criteria, JudgeOptions.among(options, judge=judge))
    return await _grade(Scores, rubric, {"preds": preds, "refs": refs}, options, judge=judge)


async def _compare(
    a: Column,
    b: Column,
    refs: Column | None,
    choice: RubricChoice,
    judge: JudgeChoice | None,
    swap: bool,
    options: Mapping[str, Any],
) -> Comparison:
    rubric = require_kind(load_rubric(choice, default="pairwise"), pairwise=True)
    inputs = {"a": a, "b": b, "refs": refs}
    return await _grade(Comparison, rubric, inputs, options, judge=judge, swap=swap)


async def _grade(
    kind: type[Returned],
    rubric: Rubric,
    inputs: Mapping[str, Column | None],
    options: Mapping[str, Any],
    **judging: Any,
) -> Returned:
    gradings = _gradings([rubric], options, [*_PER_ROW, *inputs, "rubric"], **judging)
    by = options.get("by")
    slices = (
        by
        if isinstance(by, Mapping)
        else {}
        if by is None
        else {getattr(by, "name", None) or "slice": by}
    )
    extra = options.get("columns") or {}
    table = table_of(
        rubric, {**inputs, **options}, {**slices, **extra} if isinstance(extra, Mapping) else extra
    )
    given = {field: field if field in table.columns else "" for field in (*FIELDS, *rubric.columns)}
    job = ScoringJob(gradings, table, given, by=list(slices), every_field=True)
    first = next(iter(inputs.values()))
    return await _finish(kind, job, None, first.index if hasattr(first, "iloc") else None)  # type: ignore[union-attr]


def _gradings(
    rubrics: Sequence[Rubric], options: Mapping[str, Any], more: Sequence[str], **judging: Any
) -> list[Grading]:
    known = [*more, *JudgeOptions.keywords(), *CallOptions.keywords()]
    refuse_unknown(options, known, "There is no keyword")
    runtime, chosen = Runtime(CallOptions.among(options)), JudgeOptions.among(options, **judging)
    return [Grading.of(rubric, chosen, runtime) for rubric in rubrics]


async def _finish(
    kind: type[Returned],
    job: ScoringJob,
    fields: Mapping[str, str] | None,
    index: object,
    notices: Sequence[str] = (),
) -> Returned:
    rows: list[GradedRow] = []
    cases: list[Cases] = []

    def keep(row: GradedRow, its_cases: Cases) -> None:
        rows.append(row)
        cases.append(its_cases)

    for notice in job.notices:
        _log.warning("%s", notice)
    summary = await job.grade(keep)
    results = kind(FinishedRun(summary, rows, cases, fields, [*notices, *job.notices], index))
    raise_if_refused(job.runtime, results)
    return results


def raise_if_refused(runtime: Runtime, results: object) -> None:
    """In Python, a provider's refusal is an error. Any other stop returns what finished."""
    stop = runtime.stopped
    if isinstance(stop, ProviderError):
        stop.results = results
        raise stop


def _warned(results: Returned) -> Returned:
    stop: list[str] = [f"The run stopped. {results.stopped}"] if results.stopped else []
    for warning in stop + results.warnings:
        warnings.warn(warning, stacklevel=3)
    return results
