"""`score` and `compare`, and their async twins."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any, TypedDict, TypeVar, Unpack

from judgekit.datasets import as_list
from judgekit.errors import DataError, ProviderError, RubricError, UsageError, suggest
from judgekit.judges import Judge, JudgeChoice
from judgekit.models import Runtime
from judgekit.options import CallOptions, JudgeOptions
from judgekit.rubrics import Criteria, Rubric, RubricChoice, load_rubric
from judgekit.runs import run_sync
from judgekit.scoring.casefiles import group_name
from judgekit.scoring.cases import CaseMaker
from judgekit.scoring.grading import Grading
from judgekit.scoring.results import Comparison, Scores
from judgekit.types import Case

Column = Iterable[Any]
Results = TypeVar("Results", Scores, Comparison)


class Options(TypedDict, total=False):
    """The keywords that `score` and `compare` share. docs/reference.md describes each."""

    questions: Column | None
    ids: Column | None
    groups: Column | None
    abilities: Column | None
    focus_points: Column | None
    histories: Column | None
    images: Column | None
    contexts: Column | None
    columns: Mapping[str, Column] | None

    api_base: str | None
    api_key_env: str | None
    temperature: float | None
    max_tokens: int | None
    repeats: int
    weighted: bool
    escalate: str | Judge | None
    escalate_below: float
    use_focus_points: bool
    use_turn_judgements: bool

    concurrency: int
    cache: bool | str | os.PathLike[str]
    max_cost: float | None
    prices: Mapping[str, tuple[float, float]]
    timeout: float
    patience: float
    transport: str
    executor: str
    ray_address: str | None
    progress: bool


_FIELD_OF = {
    "preds": "prediction",
    "refs": "reference",
    "a": "answer_a",
    "b": "answer_b",
    "questions": "question",
    "ids": "id",
    "groups": "group",
    "abilities": "ability",
    "focus_points": "focus_points",
    "histories": "history",
    "images": "images",
    "contexts": "context",
}


def score(
    preds: Column,
    refs: Column | None = None,
    rubric: RubricChoice | None = None,
    *,
    criteria: Criteria | None = None,
    judge: JudgeChoice | None = None,
    **options: Unpack[Options],
) -> Scores:
    """Grade each answer. The rubric is `semantic` and the judge is `local` unless others are named.

    A row that cannot be graded has no value and says why. Bad input raises before any call.

    >>> score(["Oslo", "Lima"], ["oslo", ["Quito", "Bogotá"]], rubric="exact").values
    [1.0, 0.0]
    """
    return _warned(run_sync(_score(preds, refs, rubric, criteria, judge, options)))


async def ascore(
    preds: Column,
    refs: Column | None = None,
    rubric: RubricChoice | None = None,
    *,
    criteria: Criteria | None = None,
    judge: JudgeChoice | None = None,
    **options: Unpack[Options],
) -> Scores:
    """`score`, on the caller's event loop."""
    return _warned(await _score(preds, refs, rubric, criteria, judge, options))


def compare(
    a: Column,
    b: Column,
    refs: Column | None = None,
    *,
    rubric: RubricChoice = "pairwise",
    judge: JudgeChoice | None = None,
    swap: bool = True,
    **options: Unpack[Options],
) -> Comparison:
    """Judge each of `a` against its partner in `b`, in both orders unless `swap` is False."""
    return _warned(run_sync(_compare(a, b, refs, rubric, judge, swap, options)))


async def acompare(
    a: Column,
    b: Column,
    refs: Column | None = None,
    *,
    rubric: RubricChoice = "pairwise",
    judge: JudgeChoice | None = None,
    swap: bool = True,
    **options: Unpack[Options],
) -> Comparison:
    """`compare`, on the caller's event loop."""
    return _warned(await _compare(a, b, refs, rubric, judge, swap, options))


async def _score(
    preds: Column,
    refs: Column | None,
    choice: RubricChoice | None,
    criteria: Criteria | None,
    judge: JudgeChoice | None,
    options: Options,
) -> Scores:
    rubric = require_kind(load_rubric(choice, criteria), pairwise=False)
    return await _grade(Scores, rubric, {"preds": preds, "refs": refs}, options, judge=judge)


async def _compare(
    a: Column,
    b: Column,
    refs: Column | None,
    choice: RubricChoice,
    judge: JudgeChoice | None,
    swap: bool,
    options: Options,
) -> Comparison:
    rubric = require_kind(load_rubric(choice, default="pairwise"), pairwise=True)
    inputs = {"a": a, "b": b, "refs": refs}
    return await _grade(Comparison, rubric, inputs, options, judge=judge, swap=swap)


def require_kind(rubric: Rubric, *, pairwise: bool) -> Rubric:
    if rubric.pairwise != pairwise:
        does, verb = ("grades one answer", "score") if pairwise else ("compares two", "compare")
        raise RubricError(f"The rubric {rubric.name!r} {does}. Use it with {verb}.")
    return rubric


async def _grade(
    kind: type[Results],
    rubric: Rubric,
    inputs: Mapping[str, Column | None],
    options: Options,
    **judging: Any,
) -> Results:
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if options.get("cache", True) is None:
        given["cache"] = False
    if unknown := [name for name in options if name not in Options.__annotations__]:
        known = [*Options.__annotations__, *inputs, "rubric", "judge"]
        raise UsageError(f"There is no keyword {unknown[0]!r}.{suggest(unknown[0], known)}")
    runtime = Runtime(CallOptions(**_those_of(CallOptions, given)))
    grading = Grading.of(rubric, JudgeOptions(**_those_of(JudgeOptions, given), **judging), runtime)
    cases, groups = cases_from_columns(rubric, {**inputs, **given}, given.get("columns", {}))
    results = kind(grading, cases, await grading.collect(cases), groups)
    raise_if_refused(runtime, results)
    return results


def raise_if_refused(runtime: Runtime, results: object) -> None:
    """In Python, a provider's refusal is an error. Any other stop returns what finished."""
    stop = runtime.stopped
    if isinstance(stop, ProviderError):
        stop.results = results
        raise stop


def cases_from_columns(
    rubric: Rubric, arguments: Mapping[str, Any], extra: Mapping[str, Column]
) -> tuple[list[Case], list[str | None]]:
    """Checked cases and their groups, from per-row arguments such as `preds` and `questions`."""
    if not isinstance(extra, Mapping):
        raise DataError("columns must map each of the rubric's own inputs to its values.")
    named = {name: arguments[name] for name in _FIELD_OF if arguments.get(name) is not None}
    columns = {name: as_list(values, name) for name, values in {**named, **extra}.items()}
    for field in rubric.requires:
        keyword = next((name for name, its in _FIELD_OF.items() if its == field), None)
        if (keyword or field) not in columns and field not in ("turns", "references"):
            how = f"{keyword}=…" if keyword else f"columns={{{field!r}: …}}"
            raise DataError(f"The rubric {rubric.name!r} needs each row's {field}. Give {how}.")
    (first, rows), *others = columns.items()
    for name, values in others:
        if len(values) != len(rows):
            raise DataError(
                f"{first} has length {len(rows)}, but {name} has length {len(values)}. "
                "Give one of each for every row."
            )
    if not rows:
        raise DataError(f"{first} is empty, so there is nothing to grade.")
    maker, names = CaseMaker(rubric), [_FIELD_OF.get(name, name) for name in columns]
    records = [dict(zip(names, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    cases = [maker.check(row, n + 1, f"The row at index {n}") for n, row in enumerate(records)]
    return cases, [group_name(row.get("group")) for row in records]


def _those_of(record: type[CallOptions | JudgeOptions], given: Mapping[str, Any]) -> dict[str, Any]:
    return {field.name: given[field.name] for field in fields(record) if field.name in given}


def _warned(results: Results) -> Results:
    stop: list[str] = [f"The run stopped. {results.stopped}"] if results.stopped else []
    for warning in stop + results.warnings:
        warnings.warn(warning, stacklevel=3)
    return results
