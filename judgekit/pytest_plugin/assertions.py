"""The `judge` fixture."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial, wraps
from typing import Any, ParamSpec

import pytest

from judgekit.analysis.gates import Threshold
from judgekit.core.declaring import checked
from judgekit.core.errors import JudgekitError, UsageError, excerpt, suggest
from judgekit.core.options import Amount, CallMatch, FailOn
from judgekit.core.types import ANSWER_FIELDS, CASE_FIELDS, FIELDS, NoGrade, Verdict
from judgekit.datasets import as_list, refuse_other_orders
from judgekit.judges import JudgeChoice
from judgekit.pytest_plugin.cases import AssertedCaseMaker
from judgekit.pytest_plugin.gates import Gate, bounds_of, threshold_for
from judgekit.pytest_plugin.judged import JudgedTest
from judgekit.pytest_plugin.metrics import decide_each, every_metric, gated_directions, one_metric
from judgekit.pytest_plugin.outcome import Outcome, worst_outcome
from judgekit.pytest_plugin.texts import describe, grade_of, in_pytest_terms
from judgekit.rubrics import Criteria, Rubric, RubricChoice

__tracebackhide__ = True

P = ParamSpec("P")
Column = Iterable[Any]
Rubrics = RubricChoice | Sequence[RubricChoice] | None

_POSITIONAL = (*ANSWER_FIELDS, "reference")
_FIELDS = [name for name in CASE_FIELDS if name not in _POSITIONAL]
_COLUMNS = [each.keyword for name, each in FIELDS.items() if name not in _POSITIONAL]


def _assertion(decide: Callable[P, Outcome]) -> Callable[P, Outcome]:
    """Raise unless the outcome is a pass, with a traceback that ends at the user's line."""

    @wraps(decide)
    def run(*arguments: P.args, **keywords: P.kwargs) -> Outcome:
        try:
            outcome = decide(*arguments, **keywords)
        except JudgekitError as error:
            error.args = tuple(in_pytest_terms(str(text)) for text in error.args)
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
    `images`, `passages` and a rubric's own fields. Those on many take the same in the plural, with
    `ids` and `groups`. `judge` overrides the test's judge.
    """

    def __init__(self, test: JudgedTest) -> None:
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
        chosen = self._test.rubric(rubric, criteria)
        if not chosen.scale.ordered:
            raise UsageError(
                f"The rubric {chosen.name!r} gives a category, and no grade. To limit one's share "
                'of many rows, use assert_mean(…, metric="NAME", at_most=0.1).'
            )
        if at_least is None and at_most is None and len(chosen.scale.values) == 2:
            at_least = chosen.scale.high
        threshold = threshold_for(chosen, at_least, at_most)
        row = {"prediction": pred, "reference": ref}
        return self._one(
            "assert_score", chosen, judge, row, fields, f"be graded {threshold}", threshold.met_by
        )

    @_assertion
    def assert_matches(
        self, pred: Any, ref: Any, *, judge: JudgeChoice | None = None, **fields: Any
    ) -> Outcome:
        """The answer means what the reference means, or one of a list of references."""
        rubric, row = self._test.rubric("semantic"), {"prediction": pred, "reference": ref}
        return self._one("assert_matches", rubric, judge, row, fields, "match the reference")

    @_assertion
    def assert_refuses(
        self, pred: Any, *, judge: JudgeChoice | None = None, **fields: Any
    ) -> Outcome:
        """The reply declines, in whole or in part. The outcome's `label` says how."""
        rubric, row = self._test.rubric("refusal"), {"prediction": pred}
        return self._one("assert_refuses", rubric, judge, row, fields, "decline")

    @_assertion
    def assert_answers(
        self, pred: Any, *, judge: JudgeChoice | None = None, **fields: Any
    ) -> Outcome:
        """The reply declines nothing. Whether it is right is not asked."""
        rubric, row = self._test.rubric("refusal"), {"prediction": pred}
        should = "give what was asked for"
        return self._one("assert_answers", rubric, judge, row, fields, should, lambda v: v < 0.5)

    @_assertion
    def assert_faithful(
        self,
        pred: Any,
        passages: Any = None,
        *,
        at_least: float = 1,
        judge: JudgeChoice | None = None,
        **fields: Any,
    ) -> Outcome:
        """The passages support every claim of the answer, or the share `at_least` of them."""
        rubric, row = self._test.rubric("faithfulness"), {"prediction": pred, "passages": passages}
        should = f"be graded at least {at_least}"
        if at_least == 1:
            should = "have all its claims supported"
        accepts = threshold_for(rubric, at_least, None).met_by
        return self._one("assert_faithful", rubric, judge, row, fields, should, accepts)

    @_assertion
    def assert_checklist(
        self,
        pred: Any,
        checklist: Any,
        *,
        at_least: float = 1,
        judge: JudgeChoice | None = None,
        **fields: Any,
    ) -> Outcome:
        """The answer earns all of the checklist's points, or the share `at_least` of them."""
        rubric, row = self._test.rubric("checklist"), {"prediction": pred, "checklist": checklist}
        should = "earn all of the points" if at_least == 1 else f"be graded at least {at_least}"
        accepts = threshold_for(rubric, at_least, None).met_by
        return self._one("assert_checklist", rubric, judge, row, fields, should, accepts)

    @_assertion
    def assert_goal(
        self, messages: Any, *, tools: Any = None, judge: JudgeChoice | None = None, **fields: Any
    ) -> Outcome:
        """The agent's run, given as chat messages, achieved what the user asked for."""
        rubric, row = self._test.rubric("goal"), {"history": messages, "tools": tools}
        return self._one("assert_goal", rubric, judge, row, fields, "achieve the user's goal")

    @_assertion
    def assert_tool_calls(
        self, messages: Any, expected_calls: Any, *, match: CallMatch = "in-order"
    ) -> Outcome:
        """The run made the expected calls, each a `{name, arguments}`. No judge is asked."""
        rubric = replace(self._test.rubric("tool-calls"), match=checked("match", match, CallMatch))
        row = {"history": messages, "expected_calls": expected_calls}
        return self._one("assert_tool_calls", rubric, None, row, {}, "make the expected calls")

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
        return self._one("assert_better", chosen, judge, row, fields, "beat answer b")

    @_assertion
    def assert_mean(
        self,
        preds: Column,
        refs: Column | None = None,
        rubric: Rubrics = None,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
        criteria: Criteria | None = None,
        metric: str | None = None,
        inconclusive: str | None = None,
        max_unscored: float = 0,
        judge: JudgeChoice | None = None,
        **columns: Any,
    ) -> Outcome:
        """The mean grade is within the limits.

        If its interval straddles a limit, the mean itself decides, unless `inconclusive` is
        "pass" or "fail". `max_unscored` is the share of rows on which the judge may fail.

        With a list of rubrics, each must meet the limits. `metric` picks one rubric or criterion.
        """
        rubrics = self._rubrics(rubric, criteria, pairwise=False)
        if metric is None:
            for each in rubrics:
                if not each.scale.ordered:
                    raise UsageError(f'Choose one of {each.scale} with metric="NAME".')
            metrics = [(each, [each.name]) for each in rubrics]
        else:
            metrics = one_metric(rubrics, metric)
        inputs = _listed([each for each, _ in metrics], columns, preds=preds, refs=refs)
        _check_inconclusive(inconclusive)
        checks = []
        for chosen, names in metrics:
            gate = Gate(chosen, inputs, max_unscored, len(metrics))
            threshold = threshold_for(chosen, at_least, at_most)
            decide = partial(gate.on_mean, threshold=threshold, inconclusive=inconclusive)
            deciders = dict.fromkeys(names, decide)
            checks.append(
                (chosen, gate.cases, partial(decide_each, chosen, deciders, len(metrics)))
            )
        return worst_outcome([self._test.judged("assert_mean", judge, *each) for each in checks])

    @_assertion
    def assert_not_worse(
        self,
        preds: Column,
        baseline: Column,
        refs: Column | None = None,
        rubric: Rubrics = None,
        *,
        margin: float = 0,
        fail_on: FailOn = "worse",
        lower_is_better: bool = False,
        lower: str | Sequence[str] = (),
        higher: str | Sequence[str] = (),
        criteria: Criteria | None = None,
        metric: str | None = None,
        inconclusive: str | None = None,
        max_unscored: float = 0,
        judge: JudgeChoice | None = None,
        **columns: Any,
    ) -> Outcome:
        """On the same rows, `preds` lose to the `baseline` answers by no more than `margin`.

        It is the gate of `judgekit diff --fail-on`, which by default fails on a loss that is more
        than chance. With a rubric that compares, the bar is a win rate of a half less the margin.
        Each rubric and each criterion is checked, unless `metric` picks one. `lower` and `higher`
        name the metrics for which less or more is better, where a rubric does not say.
        """
        rubrics = self._rubrics(rubric, criteria, pairwise=None)
        metrics = [(each, every_metric(each)) for each in rubrics]
        if metric is not None:
            metrics = one_metric(rubrics, metric)
        _check_inconclusive(inconclusive)
        margin = checked("margin", margin, Amount)
        fail_on = checked("fail_on", fail_on, FailOn)
        if inconclusive == "fail":
            if fail_on == "regression":
                raise UsageError('Give inconclusive="fail" or fail_on="regression", not both.')
            fail_on = "inconclusive"
        directions = gated_directions(metrics, lower, higher, lower_is_better)
        metrics = [(each, [n for n in names if n in directions]) for each, names in metrics]
        rubrics = [each for each, _ in metrics]
        inputs = _listed(rubrics, columns, preds=preds, baseline=baseline, refs=refs)
        new, old = inputs.pop("preds"), inputs.pop("baseline")
        if len(new) != len(old):
            raise UsageError(
                f"preds has length {len(new)}, but baseline has length {len(old)}. "
                "Give the baseline's answer to each of the same rows."
            )
        count, checks = sum(len(names) for _, names in metrics), []
        for chosen, names in metrics:
            low, high = bounds_of(chosen)
            greatest_loss = (high - low) / 2 if chosen.pairwise else high - low
            if margin >= greatest_loss:
                raise UsageError(
                    f"The margin is in the units of the rubric {chosen.name!r}, which runs from "
                    f"{low:g} to {high:g}, so {margin:g} would allow any loss."
                )
            answers = {"a": new, "b": old} if chosen.pairwise else {"preds": new}
            gate = Gate(chosen, answers | inputs, max_unscored, count)
            cases = gate.cases
            if chosen.pairwise:
                wants_less = directions[chosen.name] == "lower"
                least, most = (0, 0.5 + margin) if wants_less else (0.5 - margin, 1)
                threshold = Threshold(least, most, (low, high))
                decide = partial(gate.on_win_rate, threshold=threshold, fail_on=fail_on)
                deciders = dict.fromkeys(names, decide)
            else:
                before = Gate(chosen, {"preds": old} | inputs, max_unscored, count).cases
                before = [replace(case, id=f"{case.id} (baseline)") for case in before]
                decide = partial(
                    gate.on_difference, baseline=before, margin=margin, fail_on=fail_on
                )
                deciders = {name: partial(decide, better=directions[name]) for name in names}
                cases = [*cases, *before]
            checks.append((chosen, cases, partial(decide_each, chosen, deciders, count)))
        return worst_outcome([self._test.judged("assert_not_worse", judge, *c) for c in checks])

    def _rubrics(
        self, rubric: Rubrics, criteria: Criteria | None, *, pairwise: bool | None
    ) -> list[Rubric]:
        if not (isinstance(rubric, list | tuple) and rubric):
            return [self._test.rubric(rubric, criteria, pairwise=pairwise)]  # type: ignore[arg-type]
        rubrics = [self._test.rubric(each, pairwise=pairwise) for each in rubric]
        if criteria:
            rubrics.append(self._test.rubric(None, criteria))
        return rubrics

    def _one(
        self,
        name: str,
        rubric: Rubric,
        judge: JudgeChoice | None,
        row: Mapping[str, Any],
        fields: Mapping[str, Any],
        should: str,
        accepts: Callable[[float], bool] = lambda value: value > 0.5,
    ) -> Outcome:
        _require_known(fields, [*_FIELDS, *rubric.columns])
        _refuse_coroutines(row.values())
        case = AssertedCaseMaker(rubric).check({**row, **fields}, 1, f"The row given to {name}")

        def decide(verdicts: Sequence[Verdict]) -> Outcome:
            (verdict,) = verdicts
            details, subject = describe(case, verdict), "run" if rubric.judges_runs else "answer"
            if verdict.no_grade in (NoGrade.NOT_APPLICABLE, NoGrade.SYSTEM_FAILED):
                message = f"The {subject} should {should}, and there is nothing to grade."
                return Outcome("failed", message, reason=verdict.reason, details=details)
            if verdict.value is None:
                message = "The judge failed, so the answer is unscored. This is not a low grade."
                return Outcome("unscored", message, details=details)
            return Outcome(
                "passed" if accepts(verdict.value) else "failed",
                f"The {subject} should {should}, and was graded {grade_of(verdict)}.",
                verdict.value,
                label=verdict.label,
                reason=verdict.reason,
                details=details,
            )

        return self._test.judged(name, judge, rubric, [case], decide)


def _check_inconclusive(choice: object) -> None:
    if choice not in (None, "pass", "fail"):
        raise UsageError(f'inconclusive is "pass" or "fail", not {excerpt(choice)}.')


def _listed(
    rubrics: Sequence[Rubric], columns: Mapping[str, Any], **answers: Any
) -> dict[str, Any]:
    """Each column as a list, since one that is a generator can be read only once."""
    _require_known(columns, [*_COLUMNS, *(name for rubric in rubrics for name in rubric.columns)])
    given = {**answers, **columns}
    refuse_other_orders(given)
    lists = {
        k: as_list(v, k) for k, v in given.items() if v is not None or k in ("preds", "baseline")
    }
    _refuse_coroutines(value for name in answers for value in lists.get(name, ()))
    return lists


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
