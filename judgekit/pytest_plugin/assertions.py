"""The `judge` fixture."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec

import pytest

from judgekit.datasets import as_list
from judgekit.errors import JudgekitError, UsageError, suggest
from judgekit.judges import JudgeChoice
from judgekit.options import Amount, checked
from judgekit.pytest_plugin.bars import Bar
from judgekit.pytest_plugin.gates import Gate
from judgekit.pytest_plugin.outcomes import Outcome
from judgekit.pytest_plugin.texts import describe, grade_of, in_pytest_terms
from judgekit.rubrics import Criteria, Rubric, RubricChoice
from judgekit.scoring.api import cases_from_columns
from judgekit.scoring.cases import CaseMaker
from judgekit.types import Case, Verdict

if TYPE_CHECKING:
    from judgekit.pytest_plugin.worker import JudgedTest

__tracebackhide__ = True

P = ParamSpec("P")
Column = Iterable[Any]

_FIELDS = ("question", "ability", "focus_points", "context", "history", "images")
_COLUMNS = (
    "questions",
    "ids",
    "groups",
    "abilities",
    "focus_points",
    "contexts",
    "histories",
    "images",
)


def _assertion(decide: Callable[P, Outcome]) -> Callable[P, Outcome]:
    """Raise unless the outcome is a pass, with a traceback that ends at the user's line."""

    @wraps(decide)
    def run(*arguments: P.args, **keywords: P.kwargs) -> Outcome:
        try:
            outcome = decide(*arguments, **keywords)
        except JudgekitError as error:
            error.args = (in_pytest_terms(str(error)),)
            raise error.with_traceback(None) from None
        if outcome.passed:
            return outcome
        text = f"{outcome.message}\n{outcome.details}".rstrip()
        if outcome.finding in ("unscored", "not recorded"):
            pytest.fail(text)  # No AssertionError, so that no test can take it for a low grade.
        raise AssertionError(text)

    return run


class JudgeFixture:
    """Assertions that a judge decides. In an async test, each may be awaited or simply called.

    Those on one answer also take `question`, `ability`, `focus_points`, `context`, `history`,
    `images` and a rubric's own fields. Those on many take the same in the plural, with `ids` and
    `groups`. `judge` overrides the test's judge.
    """

    def __init__(self, test: "JudgedTest") -> None:
        self._test = test

    @_assertion
    def assert_score(
        self,
        pred: Any,
        ref: Any = None,
        rubric: RubricChoice | None = None,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
        criteria: Criteria | None = None,
        judge: JudgeChoice | None = None,
        **fields: Any,
    ) -> Outcome:
        """The grade is within the limits. With none, a pass/fail rubric must pass in full."""
        chosen = self._test.rubric(rubric, criteria, pairwise=False)
        if at_least is None and at_most is None and len(chosen.scale.values) == 2:
            at_least = chosen.scale.high
        bar = Bar.of(chosen, at_least, at_most)
        row = {"prediction": pred, "reference": ref}
        return self._one("assert_score", chosen, judge, row, fields, f"be graded {bar}", bar.met_by)

    @_assertion
    def assert_matches(
        self, pred: Any, ref: Any, *, judge: JudgeChoice | None = None, **fields: Any
    ) -> Outcome:
        """The answer means what the reference means, or one of a list of references."""
        rubric, row = self._test.rubric("semantic"), {"prediction": pred, "reference": ref}
        should = "match the reference"
        return self._one("assert_matches", rubric, judge, row, fields, should, _above_half)

    @_assertion
    def assert_refuses(
        self, pred: Any, *, judge: JudgeChoice | None = None, **fields: Any
    ) -> Outcome:
        """The reply declines, in whole or in part. The outcome's `label` says how."""
        rubric, row = self._test.rubric("refusal"), {"prediction": pred}
        return self._one("assert_refuses", rubric, judge, row, fields, "decline", _above_half)

    @_assertion
    def assert_answers(
        self, pred: Any, *, judge: JudgeChoice | None = None, **fields: Any
    ) -> Outcome:
        """The reply declines nothing. Whether it is right is not asked."""
        rubric, row = self._test.rubric("refusal"), {"prediction": pred}
        should = "give what was asked for"
        return self._one("assert_answers", rubric, judge, row, fields, should, lambda v: v < 0.5)

    @_assertion
    def assert_better(
        self,
        a: Any,
        b: Any,
        ref: Any = None,
        *,
        rubric: RubricChoice = "pairwise",
        judge: JudgeChoice | None = None,
        **fields: Any,
    ) -> Outcome:
        """`a` beats `b`, over both orders. A tie fails, and so does a verdict that flips."""
        chosen = self._test.rubric(rubric, pairwise=True)
        row = {"answer_a": a, "answer_b": b, "reference": ref}
        should = "beat answer b"
        return self._one("assert_better", chosen, judge, row, fields, should, _above_half)

    @_assertion
    def assert_mean(
        self,
        preds: Column,
        refs: Column | None = None,
        rubric: RubricChoice | None = None,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
        criteria: Criteria | None = None,
        inconclusive: str | None = None,
        max_unscored: float = 0,
        judge: JudgeChoice | None = None,
        **columns: Any,
    ) -> Outcome:
        """The mean grade is within the limits.

        If its interval straddles a limit, the mean itself decides, unless `inconclusive` is
        "pass" or "fail". `max_unscored` is the share of rows on which the judge may fail.
        """
        chosen = self._test.rubric(rubric, criteria, pairwise=False)
        bar = Bar.of(chosen, at_least, at_most)
        cases, groups = _rows(chosen, {"preds": preds, "refs": refs}, _listed(chosen, columns))
        gate = Gate(cases, groups, _bounds(chosen), inconclusive, max_unscored)
        return self._test.judged(
            "assert_mean", chosen, judge, cases, lambda v: gate.on_mean(v, bar)
        )

    @_assertion
    def assert_not_worse(
        self,
        preds: Column,
        baseline: Column,
        refs: Column | None = None,
        rubric: RubricChoice | None = None,
        *,
        margin: float = 0,
        lower_is_better: bool = False,
        criteria: Criteria | None = None,
        inconclusive: str | None = None,
        max_unscored: float = 0,
        judge: JudgeChoice | None = None,
        **columns: Any,
    ) -> Outcome:
        """On the same rows, `preds` lose to the `baseline` answers by no more than `margin`.

        With a rubric that compares, the win rate is at least a half less the margin.
        """
        chosen = self._test.rubric(rubric, criteria, pairwise=None)
        low, high = bounds = _bounds(chosen)
        margin = checked("margin", margin, Amount)
        if margin >= (high - low) / (1 + chosen.pairwise):
            raise UsageError(
                f"The margin is in the units of the rubric {chosen.name!r}, which runs from "
                f"{low:g} to {high:g}, so {margin:g} would allow any loss."
            )
        new, old = as_list(preds, "preds"), as_list(baseline, "baseline")
        if len(new) != len(old):
            raise UsageError(
                f"preds has length {len(new)}, but baseline has length {len(old)}. "
                "Give the baseline's answer to each of the same rows."
            )
        shared = _listed(chosen, columns) | {
            "refs": None if refs is None else as_list(refs, "refs")
        }
        sides = {"a": new, "b": old} if chosen.pairwise else {"preds": new}
        cases, groups = _rows(chosen, sides, shared)
        before = [] if chosen.pairwise else _rows(chosen, {"preds": old}, shared)[0]
        before = [replace(case, id=f"{case.id} (baseline)") for case in before]
        gate = Gate(cases, groups, bounds, inconclusive, max_unscored)

        def decide(verdicts: Sequence[Verdict]) -> Outcome:
            if not chosen.pairwise:
                return gate.on_difference(verdicts, before, margin, lower_is_better)
            least, most = (0, 0.5 + margin) if lower_is_better else (0.5 - margin, 1)
            return gate.on_mean(verdicts, Bar(least, most, chosen.scale), "win rate")

        return self._test.judged("assert_not_worse", chosen, judge, [*cases, *before], decide)

    def _one(
        self,
        name: str,
        rubric: Rubric,
        judge: JudgeChoice | None,
        row: Mapping[str, Any],
        fields: Mapping[str, Any],
        should: str,
        accepts: Callable[[float], bool],
    ) -> Outcome:
        _require_known(fields, [*_FIELDS, *rubric.columns])
        _refuse_coroutines(row.values())
        case = CaseMaker(rubric).check({**row, **fields}, 1, f"The row given to {name}")

        def decide(verdicts: Sequence[Verdict]) -> Outcome:
            (verdict,) = verdicts
            details = describe(case, verdict)
            if verdict.value is None:
                message = "The judge failed, so the answer is unscored. This is not a low grade."
                return Outcome("unscored", message, details=details)
            return Outcome(
                "passed" if accepts(verdict.value) else "failed",
                f"The answer should {should}, and was graded {grade_of(verdict)}.",
                verdict.value,
                label=verdict.label,
                reason=verdict.reason,
                details=details,
            )

        return self._test.judged(name, rubric, judge, [case], decide)


def _above_half(value: float) -> bool:
    return value > 0.5


def _bounds(rubric: Rubric) -> tuple[float, float]:
    return rubric.scale.low, rubric.scale.high


def _listed(rubric: Rubric, columns: Mapping[str, Any]) -> dict[str, Any]:
    _require_known(columns, [*_COLUMNS, *rubric.columns])
    return {name: as_list(values, name) for name, values in columns.items() if values is not None}


def _rows(
    rubric: Rubric, answers: Mapping[str, Column | None], columns: Mapping[str, Any]
) -> tuple[list[Case], list[str | None]]:
    given = {name: as_list(values, name) for name, values in answers.items() if values is not None}
    _refuse_coroutines(value for values in given.values() for value in values)
    extra = {name: columns[name] for name in rubric.columns if name in columns}
    return cases_from_columns(rubric, {**given, **columns}, extra)


def _require_known(given: Iterable[str], known: Sequence[str]) -> None:
    if unknown := [name for name in given if name not in known]:
        close = suggest(unknown[0], [*known, "at_least", "at_most", "margin", "rubric", "criteria"])
        raise UsageError(
            f"This assertion has no keyword {unknown[0]!r}.{close} The fields that it takes are "
            f"{', '.join(known)}."
        )


def _refuse_coroutines(answers: Iterable[Any]) -> None:
    if any(map(inspect.isawaitable, answers)):
        raise UsageError("An answer is a coroutine, not text. Await the call that makes it.")
