"""`score`, `compare` and `evaluate`, and their async twins."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from judgekit.api.calls import finish, outputs_of, public
from judgekit.api.inputs import names_a_file
from judgekit.apps.job import AppJob
from judgekit.core.declaring import checked
from judgekit.core.errors import DataError, UsageError
from judgekit.core.options import AppOptions, CallOptions, FileOptions, JudgeOptions
from judgekit.core.types import FIELDS
from judgekit.datasets import as_table, by_field, is_chat
from judgekit.execution import run_sync
from judgekit.grading.columns import table_of
from judgekit.grading.job import ScoringJob, refuse_other_grades, require_kind, rubrics_to_score
from judgekit.grading.runner import Grading
from judgekit.grading.scores import Comparison, Evaluation, FinishedRun, Scores, write_to
from judgekit.judges import JudgeChoice
from judgekit.models import Runtime
from judgekit.results import JobResult
from judgekit.results.history import path_or_past_run
from judgekit.rubrics import Criteria, Rubric, RubricChoice, load_rubric
from judgekit.rubrics.runs import TOOLS

Column = Iterable[Any]
Returned = TypeVar("Returned", Scores, Comparison, Evaluation)

_PER_ROW = [
    each.keyword for name, each in FIELDS.items() if each.kind != "answer" and name != "reference"
]
_RECORDS = JudgeOptions, CallOptions, FileOptions
_KEYWORDS: dict[str, Any] = dict.fromkeys(["by", "out", "report", *_PER_ROW])
_on_lists = public(*_RECORDS, **_KEYWORDS)
_with_an_app = public(*_RECORDS, AppOptions, **_KEYWORDS)


def scoring_job(
    data: Any,
    rubrics: Sequence[Rubric],
    judging: JudgeOptions,
    calls: CallOptions,
    source: FileOptions,
    by: Sequence[str] = (),
    app: AppOptions | None = None,
    *,
    keep_rows: bool = False,
    keep_page: bool = False,
) -> ScoringJob:
    """The job of grading a file or a table, which an `app` may have to answer first."""
    runtime, chosen = Runtime(calls), by_field(source.columns)
    for rubric in rubrics:
        if rubric.scale.categories:
            from judgekit.analysis.triage.modes import check_modes

            check_modes(rubric)
    gradings = [Grading.of(rubric, judging, runtime) for rubric in rubrics]
    expected = [*chosen.values(), *by, *(name for rubric in rubrics for name in rubric.columns)]
    if isinstance(data, str | os.PathLike):
        data = path_or_past_run(Path(data))
    table = as_table(data, sheet=source.sheet, expect=expected)
    refuse_other_grades(table, judging)
    keep = {"keep_rows": keep_rows, "keep_page": keep_page}
    if app and app.model is not None:
        return AppJob(gradings, table, chosen, app, by=by, limit=source.limit, **keep)
    return ScoringJob(gradings, table, chosen, by=by, limit=source.limit, **keep)


def rubric_to_compare(choice: RubricChoice | None) -> Rubric:
    return require_kind(load_rubric(choice, default="pairwise"), pairwise=True)


@_with_an_app
def score(
    preds: Column | os.PathLike[str] | None = None,
    refs: Column | None = None,
    rubric: RubricChoice | None = None,
    *,
    criteria: Criteria | None = None,
    judge: JudgeChoice | None = None,
    **options: Any,
) -> Scores:
    """Grade each answer. The rubric is `semantic` and the judge is `local` unless others are named.

    `preds` may also be the path of a file of rows. With `model`, that app answers the file's
    rows, or the `questions`. A row that cannot be graded has no value and says why. Bad input
    raises before any call.

    >>> score(["Oslo", "Lima"], ["oslo", ["Quito", "Bogotá"]], rubric="exact").values
    [1.0, 0.0]
    """
    call = _score(preds, refs, rubric, criteria, options | {"judge": judge})
    return call.finish(run_sync(call.grade()))


@_with_an_app
async def ascore(
    preds: Column | os.PathLike[str] | None = None,
    refs: Column | None = None,
    rubric: RubricChoice | None = None,
    *,
    criteria: Criteria | None = None,
    judge: JudgeChoice | None = None,
    **options: Any,
) -> Scores:
    """`score`, on the caller's event loop."""
    call = _score(preds, refs, rubric, criteria, options | {"judge": judge})
    return call.finish(await call.grade())


@_on_lists
def compare(
    a: Column | os.PathLike[str],
    b: Column | None = None,
    refs: Column | None = None,
    *,
    rubric: RubricChoice = "pairwise",
    judge: JudgeChoice | None = None,
    swap: bool = True,
    **options: Any,
) -> Comparison:
    """Judge each of `a` against its partner in `b`, in both orders unless `swap` is False.

    `a` may also be the path of a file of pairs.
    """
    call = _compare(a, b, refs, rubric, options | {"judge": judge, "swap": swap})
    return call.finish(run_sync(call.grade()))


@_on_lists
async def acompare(
    a: Column | os.PathLike[str],
    b: Column | None = None,
    refs: Column | None = None,
    *,
    rubric: RubricChoice = "pairwise",
    judge: JudgeChoice | None = None,
    swap: bool = True,
    **options: Any,
) -> Comparison:
    """`compare`, on the caller's event loop."""
    call = _compare(a, b, refs, rubric, options | {"judge": judge, "swap": swap})
    return call.finish(await call.grade())


@public(*_RECORDS, AppOptions, by=(), out=None, report=None)
def evaluate(
    data: Any,
    rubrics: RubricChoice | Sequence[RubricChoice] | None = None,
    *,
    criteria: Criteria | None = None,
    judge: JudgeChoice | None = None,
    **options: Any,
) -> Evaluation:
    """Grade a file, a data frame, a data set or a list of dicts on several rubrics in one pass.

    `columns` names the column or the path of any field that is not under one of its usual names.

    >>> rows = [{"output": "Oslo.", "target": "Oslo"}]
    >>> {name: each.mean for name, each in evaluate(rows, ["exact", "exact-normalized"]).items()}
    {'exact': 0.0, 'exact-normalized': 1.0}
    """
    options["judge"] = judge
    loaded = rubrics_to_score(rubrics, criteria, JudgeOptions.from_keywords(options))
    call = _Scoring(Evaluation, _table_job(data, loaded, options), options, rubrics, data)
    return call.finish(run_sync(call.grade()))


@dataclass
class _Scoring(Generic[Returned]):
    """A checked job, and what to make of its result. `data` is the first argument."""

    kind: type[Returned]
    job: ScoringJob
    options: Mapping[str, Any]
    rubrics: object
    data: Any

    def __post_init__(self) -> None:
        self._outputs = outputs_of(self.job, self.options, self.rubrics)

    async def grade(self) -> JobResult:
        # Arguments may be any objects, so those rows are written afterwards, from their cases.
        writer = None if self.job.from_arguments else self._outputs.writer
        with self._outputs.keeping_rows():
            return self.job.result_of(await self.job.grade(writer))

    def finish(self, result: JobResult) -> Returned:
        job = self.job
        if job.from_arguments:
            result = replace(result, notices=job.reader.notices())
        index = None
        if hasattr(self.data, "iloc"):
            index = self.data.index.repeat(self.options.get("trials") or 1)[: job.total]
        notices = job.notices_on_rows(result.findings) if job.from_arguments else result.notices
        data = {key: result.report.data.get(key) for key in ("notices", "columns")}
        run = FinishedRun(
            result.findings, job.rows, job.cases, job.from_arguments, notices, index, data
        )
        results = self.kind(run)
        if job.from_arguments and self._outputs.writer:
            write_to(self._outputs.writer, results)
        return finish(lambda _: results, result, self._outputs, job.runtime)


def _score(
    preds: Any,
    refs: Column | None,
    choice: RubricChoice | None,
    criteria: Criteria | None,
    options: Mapping[str, Any],
) -> _Scoring[Scores]:
    if isinstance(choice, list | tuple):
        raise UsageError("score takes one rubric. For several, use judgekit.evaluate.")
    named = None if choice is None else load_rubric(choice, criteria)
    (rubric,) = rubrics_to_score(named, criteria, JudgeOptions.from_keywords(options))
    job = _job_of(rubric, {"preds": preds, "refs": refs}, options)
    return _Scoring(Scores, job, options, choice, preds)


def _compare(
    a: Any, b: Column | None, refs: Column | None, choice: RubricChoice, options: Mapping[str, Any]
) -> _Scoring[Comparison]:
    job = _job_of(rubric_to_compare(choice), {"a": a, "b": b, "refs": refs}, options)
    return _Scoring(Comparison, job, options, choice, a)


def _job_of(rubric: Rubric, inputs: Mapping[str, Any], options: Mapping[str, Any]) -> ScoringJob:
    """The job for a file, if the first input names one, and otherwise for the arguments' rows."""
    (_, first), *others = inputs.items()
    has_app = AppOptions.from_keywords(options).model is not None
    if has_app and first is None:
        return _questions_job(rubric, inputs, options)
    if _holds_runs(first):
        raise DataError(
            "These are whole rows, each with its messages, and not answers. Grade them with "
            "judgekit.evaluate(rows, RUBRIC)."
        )
    if not names_a_file(first) or any(column is not None for _, column in others):
        if has_app:
            raise UsageError("--model makes the answers. Give a file of rows, or questions=[…].")
        return _arguments_job(rubric, inputs, options)
    for keyword in _PER_ROW:
        if options.get(keyword) is not None:
            raise DataError(
                f"{keyword} goes with a list of answers, and {first} is a file. Name the file's "
                "column for it with columns=."
            )
    return _table_job(first, [rubric], options)


def _holds_runs(given: object) -> bool:
    """As an answer, such a row would be shown to the judge whole, with any labels in it."""
    if not isinstance(given, list | tuple):
        return False
    return any(isinstance(each, Mapping) and is_chat(each.get("messages")) for each in given)


def _questions_job(
    rubric: Rubric, inputs: Mapping[str, Any], options: Mapping[str, Any]
) -> ScoringJob:
    slices = _slices(options.get("by"))
    asking = replace(rubric, requires=())
    table = table_of(asking, {**inputs, **options}, {**slices, **(options.get("columns") or {})})
    return _table_job(table, [rubric], {**options, "by": list(slices), "columns": None})


def _table_job(data: Any, rubrics: Sequence[Rubric], options: Mapping[str, Any]) -> ScoringJob:
    by = options.get("by") or ()
    return scoring_job(
        data,
        rubrics,
        JudgeOptions.from_keywords(options),
        CallOptions.from_keywords(options),
        FileOptions.from_keywords(options),
        checked("by", [by] if isinstance(by, str) else by, list[str]),
        AppOptions.from_keywords(options),
        keep_rows=True,
        keep_page=options.get("report") is not None,
    )


def _arguments_job(
    rubric: Rubric, inputs: Mapping[str, Any], options: Mapping[str, Any]
) -> ScoringJob:
    runtime, source = (
        Runtime(CallOptions.from_keywords(options)),
        FileOptions.from_keywords(options),
    )
    grading = Grading.of(rubric, JudgeOptions.from_keywords(options), runtime)
    slices, extra = _slices(options.get("by")), source.columns or {}
    if not isinstance(extra, Mapping):
        raise DataError("columns must map each of the rubric's own inputs to its values.")
    table = table_of(rubric, {**inputs, **options}, {**slices, **extra})
    fields = (
        *FIELDS,
        *rubric.columns,
        *([TOOLS] if rubric.judges_runs and not rubric.rule else []),
    )
    given = {field: field if field in table.columns else "" for field in fields}
    return ScoringJob(
        [grading],
        table,
        given,
        by=list(slices),
        limit=source.limit,
        from_arguments=True,
        keep_rows=True,
        keep_page=options.get("report") is not None,
    )


def _slices(by: Any) -> Mapping[str, Column]:
    if by is None:
        return {}
    if isinstance(by, Mapping):
        return by
    return {getattr(by, "name", None) or "slice": by}
